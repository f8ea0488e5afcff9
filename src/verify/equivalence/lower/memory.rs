//! Spills, reloads and folded memory operands. Each side is unfolded, so it does not matter which one folded.

use super::Lowering;
use super::moves::CLEARED;
use crate::mir::{FrameIndex, InstId, Operand, Reg, RegFlags};
use crate::target::{Arg, ExtendingLoad, Fold, Opcode, SubIdx, Transfer};
use crate::verify::equivalence::cells::{ANY_WIDTH, Span};
use crate::verify::equivalence::literals::{spill_slot, uniform_constant};
use crate::verify::equivalence::program::{Content, Input, Inputs, Load, Output};
use crate::verify::equivalence::verdict::Checked;

impl Lowering<'_, '_> {
    /// Lowers an instruction that names a spill slot, or whose load can be split off. False for any other.
    pub(super) fn memory_form(&mut self, inst: InstId) -> Checked<bool> {
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let target = &function.target;
        let mut slots =
            (0..function.ops(inst).len()).filter(|&index| spill_slot(function, &function.ops(inst)[index]).is_some());
        let Some(index) = slots.next() else { return Ok(target.has_memory_forms() && self.split_load(inst)) };
        if matches!(opcode, Opcode::STACKMAP | Opcode::PATCHPOINT | Opcode::STATEPOINT) {
            return self.stack_map(inst).map(|()| true);
        }
        let is_at = |operand: u8| usize::from(operand) == index && slots.clone().next().is_none();
        if let Some(load) = target.hooks.extending_load(target, opcode).filter(|_| is_at(1)) {
            self.extending_reload(inst, &load)?;
        } else if let Some(transfer) = target.transfer(opcode).filter(|transfer| is_at(transfer.slot)) {
            self.spill_or_reload(inst, transfer)?;
        } else if let Some(bits) = target.hooks.pair_transfer(target, opcode).filter(|_| is_at(2)) {
            let both = self.slot(inst, index, 2 * bits, 1)?;
            self.side_defs(inst, None);
            self.move_through_slot(&self.input(inst, 0), Span { len: bits, ..both });
            self.move_through_slot(&self.input(inst, 1), both.skip(bits));
        } else if let Some(fold) = target.folds_into(opcode).find(|fold| is_at(fold.operand)) {
            let span = self.slot(inst, index, self.folded_bits(fold), 1)?;
            let source = Input::Memory { span, at: self.at, suffices: false };
            let middle = fold.stores().then_some(Input::Store(span)).into_iter().chain(fold.loads().then_some(source));
            self.operation(inst, fold.register_form(), self.unfolded(inst, fold, middle));
        } else {
            return self
                .finding(format!("what {} does with a spill slot is not known", target.opcode_name(opcode)))
                .undecided();
        }
        Ok(true)
    }

    fn spill_or_reload(&mut self, inst: InstId, transfer: &Transfer) -> Checked {
        let data = self.input(inst, transfer.data.into());
        let parts = data.as_reg().map(|operand| self.program.cells.parts(operand.reg, operand.sub, ANY_WIDTH));
        let is_scalable = parts.iter().flatten().any(|part| part.whole.file.scalable && part.named == part.whole.bits);
        let span = self.slot(inst, transfer.slot.into(), 8 * u32::from(transfer.bytes), 1 + u32::from(is_scalable))?;
        self.side_defs(inst, None);
        self.move_through_slot(&data, span);
        Ok(())
    }

    /// Reloads a def, or spills a use.
    fn move_through_slot(&mut self, data: &Input, span: Span) {
        if data.is_def() {
            self.transfer(data, &Input::Memory { span, at: self.at, suffices: false }, Some(CLEARED));
        } else {
            self.transfer(&Input::Store(span), data, None);
        }
    }

    fn extending_reload(&mut self, inst: InstId, load: &ExtendingLoad) -> Checked {
        let source = Input::Memory { span: self.slot(inst, 1, load.bits, 1)?, at: self.at, suffices: true };
        let last = match load.last {
            Some(Arg::Imm(value)) => Some(Input::Literal(Operand::Imm(value))),
            Some(Arg::Phys(reg)) => {
                Operand::reg(reg, SubIdx::NONE, RegFlags::empty()).as_reg().map(|&op| self.register(op, None))
            }
            _ => None,
        };
        self.operation(inst, load.opcode, [self.input(inst, 0), source].into_iter().chain(last).collect());
        Ok(())
    }

    /// The `bits` that `inst` touches of the slot in operand `index`. `scale` counts them as scalable registers do.
    fn slot(&self, inst: InstId, index: usize, bits: u32, scale: u32) -> Checked<Span> {
        let (function, target) = (self.function, &self.function.target);
        let offset = target.hooks.slot_offset(&function.view(inst).args[index + 1..function.explicit_count(inst)]);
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
        let alignment = self.demanded_alignment(function[inst].opcode);
        if !(object.alignment | u64::from(offset)).is_multiple_of(alignment) {
            return self.finding(format!("the address in %stack.{id} is not a multiple of {alignment}")).wrong();
        }
        Ok(Span { cell: self.program.cells.slot(id), start: 8 * u32::from(offset), len: bits })
    }

    fn demanded_alignment(&self, opcode: Opcode) -> u64 {
        self.function.target.folds_into(opcode).next().map_or(1, |fold| fold.alignment.into())
    }

    fn folded_bits(&self, fold: &Fold) -> u32 {
        let target = &self.function.target;
        let class = target.operand_class(&target.desc(fold.register_form()).operands()[usize::from(fold.operand)]);
        target.class_bits(class.expect("only operands with a class are folded"))
    }

    /// The operands of `inst`, with `middle` in the place of the address.
    fn unfolded(&self, inst: InstId, fold: &Fold, middle: impl IntoIterator<Item = Input>) -> Inputs {
        let first = usize::from(fold.operand);
        let mut inputs = self.explicit(inst, 0..first);
        inputs.extend(middle);
        inputs.extend(self.explicit(inst, first + Fold::ADDRESS_LEN..self.function.ops(inst).len()));
        inputs
    }

    /// Lowers a load from the program's own memory as the load and, apart, what is done with the bits.
    fn split_load(&mut self, inst: InstId) -> bool {
        let (target, opcode) = (&self.function.target, self.function[inst].opcode);
        if let Some(transfer) = target.transfer(opcode).filter(|transfer| !transfer.stores()) {
            let loaded = self.load(inst, transfer.slot.into(), 8 * u32::from(transfer.bytes), true);
            self.side_defs(inst, None);
            self.transfer(&self.input(inst, transfer.data.into()), &loaded, Some(CLEARED));
        } else if let Some(fold) = target.folds_into(opcode).find(|fold| !fold.stores()) {
            let loaded = self.load(inst, fold.operand.into(), self.folded_bits(fold), false);
            self.operation(inst, fold.register_form(), self.unfolded(inst, fold, [loaded]));
        } else {
            return false;
        }
        true
    }

    fn load(&mut self, inst: InstId, first: usize, bits: u32, is_plain: bool) -> Input {
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let address = self.explicit(inst, first..first + Fold::ADDRESS_LEN);
        let is_fixed = |input: &Input| {
            input
                .as_reg()
                .is_none_or(|operand| matches!(operand.reg, Reg::Phys(reg) if self.before.reserved.contains(reg)))
        };
        let mut entries = function.ops(inst)[first..][..Fold::ADDRESS_LEN].iter();
        let uniform = entries.find_map(|operand| uniform_constant(function, operand, bits));
        let content = uniform.filter(|_| address.iter().all(is_fixed)).map(Content::Constant).unwrap_or_else(|| {
            let load = Load { bits, is_plain, alignment: self.demanded_alignment(opcode) };
            let op = self.push_op(inst, opcode, &address, Some(load), self.kind_of_load(inst));
            Content::Result { op, output: Output::Explicit(0), start: 0 }
        });
        let span = Span { cell: self.program.cells.loaded(), start: 0, len: bits };
        self.write(span, content);
        Input::Memory { span, at: self.now(), suffices: false }
    }
}
