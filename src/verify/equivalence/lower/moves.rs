//! Writing registers, and the instructions that only move bits.

use smallvec::SmallVec;

use super::Lowering;
use crate::mir::{InstId, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, SubIdx};
use crate::verify::equivalence::cells::{ANY_WIDTH, Part, Parts, Span};
use crate::verify::equivalence::program::{Content, Input};
use crate::verify::equivalence::verdict::Side;

/// What an instruction that writes the low bits of a register leaves above them, where the target clears those.
pub const CLEARED: Content = Content::Constant(0);

impl Lowering<'_, '_> {
    /// Lowers `COPY` and its kin. False for any other instruction.
    pub(super) fn pseudo_move(&mut self, inst: InstId) -> bool {
        use Opcode as Op;
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let defs = function.regs(inst).filter(|operand| operand.is_def());
        match opcode {
            // It emits no code, so a physical register keeps what it has.
            Op::KILL => defs.filter(|def| def.reg.virt().is_some()).for_each(|def| self.undefine(def)),
            Op::IMPLICIT_DEF | Op::INIT_UNDEF => {
                self.side_defs(inst, None);
                defs.filter(|def| !def.is_implicit()).for_each(|def| self.undefine(def));
            }
            Op::COPY | Op::EXTRACT_SUBREG | Op::INSERT_SUBREG | Op::SUBREG_TO_REG | Op::REG_SEQUENCE => {
                let Some(copies) = self.copies(inst) else { return false };
                self.side_defs(inst, None);
                let to = function.reg_op(inst, 0);
                if matches!(opcode, Op::SUBREG_TO_REG | Op::REG_SEQUENCE) && to.reg.virt().is_some() {
                    self.undefine(&to);
                }
                copies.into_iter().for_each(|(to, from)| self.copy(to, from));
            }
            _ => return false,
        }
        true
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

    /// What a copy leaves above the bits that it writes. It may become a move, which clears them, or vanish. BEFORE
    /// cannot rely on either, unless it says with `SUBREG_TO_REG` that the source's were cleared.
    fn above_copy(&self, to: &Input, from: &Input) -> Option<Content> {
        let Input::Register { operand, at, .. } = *from else { return Some(Content::Undefined) };
        let (&[target], &[source]) = (&self.parts(to)[..], &self.parts(from)[..]) else {
            return Some(Content::Undefined);
        };
        let is_physical = self.program.cells.is_physical(target.span.cell);
        let extends = self.inst.is_some_and(|inst| self.function[inst].opcode == Opcode::SUBREG_TO_REG);
        Some(match self.side {
            _ if operand.is_undef() => Content::Undefined,
            _ if target.span == source.span && is_physical => return None,
            Side::After if is_physical && target.span.len == source.span.len => CLEARED,
            Side::Before if !extends => Content::Undefined,
            _ if (target.span.len, target.whole.bits) != (source.span.end(), source.whole.bits) => Content::Undefined,
            _ => Content::ZeroIfZero { cell: source.span.cell, start: source.span.len, at },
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

    fn parts(&self, input: &Input) -> Parts {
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
            return fill_span(self, span);
        }
        let physical = to.as_reg().and_then(|operand| operand.reg.phys());
        if physical.is_some_and(|reg| self.function.target.is_constant(reg)) {
            return;
        }
        let first = self.now() + 1;
        for part in self.parts(to) {
            rest.inspect(|&rest| self.write_above(part, rest));
            fill_span(self, part.span);
        }
        let is_reserved = |reg| self.before.reserved.contains(reg) || self.function.reserved.contains(reg);
        if physical.is_some_and(is_reserved) && to.as_reg().is_some_and(|operand| !operand.is(RegFlags::IMPLICIT)) {
            self.program.reserved_writes.extend(first..=self.now());
        }
    }

    fn write_above(&mut self, Part { span, whole, named }: Part, rest: Content) {
        if span.start == 0 && named > whole.file.keeps && span.len < whole.bits {
            let content = if whole.file.clears && span.len == named { rest } else { Content::Undefined };
            self.write(Span { start: span.len, len: whole.bits - span.len, ..span }, content);
        }
    }

    pub(super) fn undefine(&mut self, def: &RegOperand) {
        self.undefine_other_lanes(def);
        self.fill(&self.register(*def, None), Some(Content::Undefined), |_, len| (Content::Undefined, len));
    }

    pub(super) fn undefine_other_lanes(&mut self, def: &RegOperand) {
        if let Some(reg) = def.reg.virt().filter(|_| def.is_undef() && def.sub.is_some()) {
            self.program.cells.elements(reg).for_each(|span| self.write(span, Content::Undefined));
        }
    }
}
