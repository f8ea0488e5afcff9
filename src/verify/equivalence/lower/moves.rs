//! Writing registers, and the instructions that only move bits.

use smallvec::SmallVec;

use super::Lowering;
use crate::mir::{InstId, Reg, RegFlags, RegOperand, print};
use crate::target::{Opcode, SubIdx};
use crate::verify::equivalence::cells::{ANY_WIDTH, Cells, Part, Parts, Span};
use crate::verify::equivalence::program::{Content, Input};
use crate::verify::equivalence::verdict::{Checked, Side};

/// What an instruction that writes the low bits of a register leaves above them, where the target clears those.
pub const CLEARED: Content = Content::Constant(0);
/// What stands above a float in a register that boxes it.
pub const BOX: Content = Content::Constant(-1);

fn is_possible(cells: &Cells, to: &RegOperand, from: &RegOperand) -> bool {
    let [target, source] = [to, from].map(|operand| {
        let part = *cells.parts(operand.reg, operand.sub, ANY_WIDTH).first()?;
        Some((part.whole, part.named))
    });
    from.is_undef() || source.zip(target).is_none_or(|(source, target)| cells.function.target.can_copy(source, target))
}

impl Lowering<'_, '_> {
    /// Lowers `COPY` and its kin. False for any other instruction.
    pub(super) fn pseudo_move(&mut self, inst: InstId) -> Checked<bool> {
        use Opcode as Op;
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let defs = function.regs(inst).filter(|operand| operand.is_def());
        let is_copy =
            matches!(opcode, Op::COPY | Op::EXTRACT_SUBREG | Op::INSERT_SUBREG | Op::SUBREG_TO_REG | Op::REG_SEQUENCE)
                || self.waves.as_ref().is_some_and(|waves| waves.wide_copy == Some(opcode));
        match opcode {
            // It emits no code, so a physical register keeps the bits that it reads.
            Op::KILL => {
                for def in defs {
                    if def.reg.virt().is_some() { self.undefine(def) } else { self.free_unread_bits(inst, def) }
                }
            }
            Op::IMPLICIT_DEF | Op::INIT_UNDEF => {
                self.side_defs(inst, None);
                for def in defs.filter(|def| !def.is_implicit()) {
                    self.undefine(def);
                }
            }
            _ if is_copy => {
                let Some(copies) = self.copies(inst) else { return Ok(false) };
                self.side_defs(inst, None);
                let to = function.reg_op(inst, 0);
                if matches!(opcode, Op::SUBREG_TO_REG | Op::REG_SEQUENCE) && to.reg.virt().is_some() {
                    self.undefine(&to);
                }
                for (to, from) in copies {
                    self.check_copy(&to, &from)?;
                    self.copy(to, from);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A copy needs an instruction that makes it. If BEFORE has one that lacks it too, that is not AFTER's fault.
    fn check_copy(&self, to: &RegOperand, from: &RegOperand) -> Checked {
        let is_examined = match self.side {
            Side::Before => self.waves.is_some(),
            Side::After => self.waves.is_some() || to.reg.phys().is_some() && from.reg.phys().is_some(),
        };
        if !is_examined || is_possible(&self.program.cells, to, from) {
            return Ok(());
        }
        if self.side == Side::Before {
            return self.finding("a copy from a vector register to a scalar one has no meaning").undecided();
        }
        let (before, cells) = (self.before, Cells::new(self.before));
        let mut copies = before.all_insts().filter(|&inst| before[inst].opcode == Opcode::COPY);
        if copies.any(|copy| !is_possible(&cells, &before.reg_op(copy, 0), &before.reg_op(copy, 1))) {
            return Ok(());
        }
        let [from, to] = [from, to].map(|operand| print::reg(self.function, operand.reg, operand.sub));
        self.finding(format!("no instruction copies {from} to {to}")).wrong()
    }

    /// Each destination with its source, or `None` if the operands are not as the opcode wants them.
    fn copies(&self, inst: InstId) -> Option<SmallVec<[(RegOperand, RegOperand); 2]>> {
        let (target, ops) = (&self.function.target, self.function.ops(inst));
        let reg = |index: usize| ops.get(index)?.as_reg().copied();
        let part = |index: usize, sub: usize| {
            let sub = usize::try_from(ops.get(sub)?.as_imm()?).ok().filter(|&sub| sub < target.sub_names().count())?;
            let mut operand = reg(index)?;
            match operand.reg {
                Reg::Phys(whole) => operand.reg = target.subreg(whole, SubIdx(sub as u16))?.into(),
                _ => operand.sub = target.compose(operand.sub, SubIdx(sub as u16)),
            }
            Some(operand).filter(|_| !self.program.cells.parts(operand.reg, operand.sub, ANY_WIDTH).is_empty())
        };
        match self.function[inst].opcode {
            Opcode::EXTRACT_SUBREG => Some([(reg(0)?, part(1, 2)?)].into_iter().collect()),
            Opcode::SUBREG_TO_REG => Some([(part(0, 3)?, reg(2)?)].into_iter().collect()),
            Opcode::INSERT_SUBREG => Some([(reg(0)?, reg(1)?), (part(0, 3)?, reg(2)?)].into()),
            Opcode::REG_SEQUENCE => {
                let sources = (1..self.function.explicit_count(inst)).step_by(2);
                sources.map(|index| Some((part(0, index + 1)?, reg(index)?))).collect()
            }
            _ => Some([(reg(0)?, reg(1)?)].into_iter().collect()),
        }
    }

    pub(super) fn copy(&mut self, to: RegOperand, from: RegOperand) {
        let (to, from) = (self.register(to, None), self.register(from, None));
        let rest = self.above_copy(&to, &from);
        self.transfer(&to, &from, rest);
    }

    /// What a copy leaves above the bits that it writes. It may become a move that clears them or a wider one, or it
    /// may vanish. So they are zero only if they are zero in the source, and BEFORE sees them only through
    /// `SUBREG_TO_REG`.
    fn above_copy(&self, to: &Input, from: &Input) -> Option<Content> {
        let Input::Register { operand, at, .. } = *from else { return Some(Content::Undefined) };
        let (&[target], &[source]) = (&self.parts(to)[..], &self.parts(from)[..]) else {
            return Some(Content::Undefined);
        };
        let is_physical = self.program.cells.is_physical(target.span.cell);
        let is_same_file = target.whole.file.class == source.whole.file.class;
        let (cell, start) = (source.span.cell, source.span.len);
        let extends = |inst| {
            let is_marker = |def: &RegOperand| def.is_def() && def.is_implicit();
            self.function[inst].opcode == Opcode::SUBREG_TO_REG || self.function.regs(inst).any(is_marker)
        };
        let is_hidden = to.as_reg().is_some_and(|operand| operand.sub.is_none());
        Some(match self.side {
            _ if operand.is_undef() => Content::Undefined,
            _ if target.span == source.span && is_physical => return None,
            _ if target.span.len != source.span.end() => Content::Undefined,
            _ if target.whole.file.boxes => {
                if is_same_file {
                    Content::Copy { cell, start, at }
                } else {
                    BOX
                }
            }
            Side::After if is_physical && !is_same_file => CLEARED,
            Side::Before if !is_hidden && !self.inst.is_some_and(extends) => Content::Undefined,
            _ if !is_same_file => Content::Undefined,
            _ => Content::ZeroIfZero { cell, start, at },
        })
    }

    /// Moves as many bits as both have.
    pub(super) fn transfer(&mut self, to: &Input, from: &Input, rest: Option<Content>) {
        let (mut sources, at) = match *from {
            Input::Register { operand, at, .. } if !operand.is_undef() => (self.program.spans(from), at),
            Input::Memory { at, .. } => (self.program.spans(from), at),
            _ => Default::default(),
        };
        sources.reverse();
        self.fill(to, rest, |_, wanted| {
            let Some(Span { cell, start, len }) = sources.pop() else { return (Content::Undefined, wanted) };
            sources.extend((len > wanted).then(|| Span { cell, start: start + wanted, len: len - wanted }));
            (Content::Copy { cell, start, at }, len.min(wanted))
        });
    }

    /// Fills `to` with the lowest `bits` of `from`, again and again.
    pub(super) fn repeat(&mut self, to: &Input, from: &Input, bits: u32) {
        let source = self.program.spans(from).first().copied().zip(from.read_at());
        let content =
            source.map_or(Content::Undefined, |(Span { cell, start, .. }, at)| Content::Copy { cell, start, at });
        self.fill(to, Some(CLEARED), |_, wanted| (content, bits.min(wanted)));
    }

    pub(super) fn parts(&self, input: &Input) -> Parts {
        let Input::Register { operand, width, .. } = *input else { return Default::default() };
        self.program.cells.parts(operand.reg, operand.sub, width)
    }

    /// Writes a def. Told how many bits are done and how many fit, `next` gives the next content and its length.
    /// `rest` is for the bits that the machine writes above those named, if it writes any.
    pub(super) fn fill(&mut self, to: &Input, rest: Option<Content>, mut next: impl FnMut(u32, u32) -> (Content, u32)) {
        let mut done = 0;
        let mut fill_span = |lowering: &mut Self, mut span: Span| {
            while span.len > 0 {
                let (content, len) = next(done, span.len);
                lowering.write(Span { len, ..span }, content);
                (span.start, span.len, done) = (span.start + len, span.len - len, done + len);
            }
        };
        if let Input::Store(span) = *to {
            self.forget_formats(span);
            return fill_span(self, span);
        }
        let physical = to.as_reg().and_then(|operand| operand.reg.phys());
        if physical.is_some_and(|reg| self.function.target.is_constant(reg)) {
            return;
        }
        let first = self.now() + 1;
        for part in self.parts(to) {
            if let Some(rest) = rest {
                self.write_above(part, rest);
            }
            fill_span(self, part.span);
        }
        if physical.is_some_and(|reg| self.is_reserved(reg))
            && to.as_reg().is_some_and(|operand| !operand.is(RegFlags::IMPLICIT))
        {
            self.program.reserved_writes.extend(first..=self.now());
        }
    }

    fn write_above(&mut self, Part { span, whole, named }: Part, rest: Content) {
        if span.start == 0 && named > whole.file.keeps && span.len < whole.bits {
            let is_kept = |inst: InstId| self.function.target.keeps_upper_bits(self.function[inst].opcode, whole);
            let content = match rest {
                CLEARED if whole.file.boxes => BOX,
                _ if whole.file.boxes => rest,
                _ if !whole.file.clears || span.len != named => Content::Undefined,
                CLEARED if self.inst.is_some_and(is_kept) => Content::Undefined,
                _ => rest,
            };
            self.write(Span { start: span.len, len: whole.bits - span.len, ..span }, content);
        } else if span.len < named {
            // The class has fewer bits than its registers, but the write is to all of the one named.
            self.write(Span { start: span.end(), len: named - span.len, ..span }, Content::Undefined);
        }
    }

    pub(super) fn undefine(&mut self, def: &RegOperand) {
        self.undefine_other_lanes(def);
        self.fill(&self.register(*def, None), Some(Content::Undefined), |_, len| (Content::Undefined, len));
    }

    /// The caller has boxed the floats that it passes.
    pub(super) fn box_arguments(&mut self) {
        let before = self.before;
        let live_ins = before.layout.first().into_iter().flat_map(|&entry| &before.blocks[entry].live_ins);
        for piece in live_ins.flat_map(|&(reg, _)| before.target.pieces(reg)).filter(|piece| piece.whole.file.boxes) {
            self.write_above(Part { span: Span::of(piece), whole: piece.whole, named: piece.len }, BOX);
        }
    }

    /// The `dead` flags that liveness does not speak of: the rewriter hands on that of a virtual register, and llc
    /// emits no code for a dead copy even into a reserved one.
    pub(super) fn undefine_dead(&mut self, inst: InstId) {
        let function = self.function;
        for def in function.regs(inst).filter(|def| def.is(RegFlags::DEAD)) {
            let is_lost = match def.reg {
                Reg::Phys(reg) => {
                    let is_copy = function[inst].opcode == Opcode::COPY && !def.is_implicit();
                    is_copy && function.all_defs_dead(inst) && function.reserved.contains(reg)
                }
                _ => !function
                    .regs(inst)
                    .any(|other| other.reg == def.reg && other.is_def() && !other.is(RegFlags::DEAD)),
            };
            if is_lost {
                self.undefine(def);
            }
        }
    }

    pub(super) fn undefine_other_lanes(&mut self, def: &RegOperand) {
        if let Some(reg) = def.reg.virt().filter(|_| def.is_undef() && def.sub.is_some()) {
            for span in self.program.cells.elements(reg) {
                self.write(span, Content::Undefined);
            }
        }
    }
}
