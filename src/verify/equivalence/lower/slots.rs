//! Which bits of a spill slot an instruction touches, and whether the slot is fit for that.

use super::Lowering;
use crate::mir::{FrameIndex, FrameObject, Function, InstId, MemFlags, MemOperand, Operand, Pointer};
use crate::target::Arg;
use crate::verify::equivalence::cells::Span;
use crate::verify::equivalence::program::Content;
use crate::verify::equivalence::verdict::{Checked, Side};

/// A value that was converted on its way into a slot lies in a range of the cell beyond any real byte, one range for
/// each format. So only a load of the same format finds it.
const FORMAT_RANGE: u32 = 1 << 20;
const ALL_FORMATS: u32 = 1 << 30;

pub fn has_formats(function: &Function) -> bool {
    let names_slot = |inst| function.ops(inst).iter().any(|operand| matches!(operand, Operand::Frame(_)));
    let may_convert = |inst: InstId| function.desc(inst).implicit_uses().len() == 1 && names_slot(inst);
    !function.frame.objects.is_empty()
        && function.all_insts().any(|inst| may_convert(inst) && function.target.converts(function[inst].opcode))
}

impl Lowering<'_, '_> {
    /// The `bits` that `inst` touches of the slot in operand `index`. `scale` counts them as scalable registers do.
    pub(super) fn slot(&self, inst: InstId, index: usize, bits: u32, scale: u32) -> Checked<Span> {
        let function = self.function;
        let args = &function.view(inst).args[..function.explicit_count(inst)];
        let is_data =
            function.target.transfer(function[inst].opcode).is_some_and(|it| usize::from(it.data) == index + 1);
        let is_fixed =
            is_data || !matches!(args.get(index + 1), Some(&Arg::Phys(reg)) if !self.before.reserved.contains(reg));
        let offset = function.target.offset_in_slot(function[inst].opcode, bits, args, index).filter(|_| is_fixed);
        self.slot_at(inst, index, offset, bits).map(|span| Span { len: bits * scale, ..span })
    }

    pub(super) fn slot_at(&self, inst: InstId, index: usize, offset: Option<i64>, bits: u32) -> Checked<Span> {
        let function = self.function;
        let (Operand::Frame(FrameIndex::Stack(id)), Some(offset)) = (function.ops(inst)[index], offset) else {
            return self.finding("the address in a spill slot is not a known constant").undecided();
        };
        let object = &function.frame.objects[id as usize];
        let fits = |offset: &u16| u64::from(*offset) + u64::from(bits.div_ceil(8)) <= object.size;
        let Some(offset) = u16::try_from(offset).ok().filter(fits) else {
            return self
                .finding(format!("the access does not lie within the {} bytes of %stack.{id}", object.size))
                .wrong();
        };
        let span = Span { cell: self.program.cells.slot(id), start: 8 * u32::from(offset), len: bits };
        self.check_stack_id(inst, id, object, span)?;
        self.check_alignment(inst, id, object, span)?;
        if self.side == Side::After {
            self.check_memory_operands(inst, id, span)?;
        }
        // The bits of a cell count from the least significant, which a big-endian machine has in the last byte.
        let last = u32::try_from(8 * object.size).ok().filter(|_| function.target.triple.is_big_endian);
        Ok(last.map_or(span, |bits| Span { start: bits - span.end().next_multiple_of(8), ..span }))
    }

    fn check_stack_id(&self, inst: InstId, id: u32, object: &FrameObject, span: Span) -> Checked {
        let target = &self.function.target;
        let wanted = target.stack_of(self.function[inst].opcode);
        if object.stack_id.starts_with(wanted) {
            return Ok(());
        }
        if wanted == "default" && object.stack_id.starts_with("scalable") {
            if self.function.may_store(inst) || span.end() > target.description.least_vector_bits {
                return self
                    .finding(format!("what this touches of %stack.{id} depends on the vector length"))
                    .undecided();
            }
            return Ok(());
        }
        self.finding(format!("%stack.{id} has the stack id {}, where a {wanted} one is needed", object.stack_id))
            .wrong()
    }

    fn check_alignment(&self, inst: InstId, id: u32, object: &FrameObject, span: Span) -> Checked {
        let (function, target) = (self.function, &self.function.target);
        let alignment = target.demanded_alignment(function[inst].opcode, span.len);
        if !(object.alignment | u64::from(span.start / 8)).is_multiple_of(alignment) {
            return self.finding(format!("the address in %stack.{id} is not a multiple of {alignment}")).wrong();
        }
        if alignment > target.stack_alignment() && !target.can_realign_stack(function, &function.reserved) {
            let reason = format!("the stack cannot be realigned, so %stack.{id} is not aligned to {alignment} bytes");
            return self.finding(reason).wrong();
        }
        Ok(())
    }

    /// The scheduler orders accesses by their memory operands. With none, it takes an access to touch anything.
    fn check_memory_operands(&self, inst: InstId, id: u32, span: Span) -> Checked {
        let memory = self.function.mem_operands(inst);
        let describes = |memory: &MemOperand| {
            let reaches = |bytes: u64| i128::from(memory.offset) + i128::from(bytes) >= i128::from(span.end() / 8);
            let covers = memory.offset <= i64::from(span.start / 8) && memory.ty.is_none_or(|ty| reaches(ty.bytes()));
            !memory.flags.contains(MemFlags::INVARIANT)
                && match memory.pointer {
                    Pointer::Unknown => memory.metadata.is_empty(),
                    Pointer::Frame(index) => index == FrameIndex::Stack(id) && covers,
                    _ => false,
                }
        };
        if memory.is_empty() || memory.iter().any(describes) {
            return Ok(());
        }
        self.finding(format!("the memory operand hides this access to %stack.{id} from later passes")).wrong()
    }

    /// Where the value is that a converting access to `span` moves.
    pub(super) fn in_format(&mut self, span: Span, stores: bool) -> Span {
        if stores {
            self.write(span, Content::Undefined);
        }
        Span { start: span.start + span.len * FORMAT_RANGE, ..span }
    }

    /// A store destroys what was stored in any format.
    pub(super) fn forget_formats(&mut self, span: Span) {
        if self.has_formats && self.program.cells.is_slot(span.cell) {
            self.write(Span { start: FORMAT_RANGE, len: ALL_FORMATS, ..span }, Content::Undefined);
        }
    }
}
