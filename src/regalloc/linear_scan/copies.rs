//! `COPY` and its kin, as the allocator sees them.

use super::families::compose;
use crate::mir::{Function, InstFlags, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::regalloc::lanes::sub_index;
use crate::target::Opcode;

pub fn is_bundled(function: &Function, inst: InstId) -> bool {
    function[inst].flags.intersects(InstFlags::BUNDLED_WITH_PREVIOUS | InstFlags::BUNDLED_WITH_NEXT)
}

/// A `COPY` that does nothing else, so that a load may stand for it.
pub fn is_plain_copy(function: &Function, inst: InstId) -> bool {
    function[inst].opcode == Opcode::COPY && function.ops(inst).len() == 2 && !is_bundled(function, inst)
}

/// Writes the kin of `COPY` that move one thing as a `COPY`, and a `COPY` of nothing as an `IMPLICIT_DEF`.
pub fn simplify(function: &mut Function, inst: InstId) {
    let target = function.target.target;
    let operand = |index: usize| {
        let RegOperand { reg, sub, flags, .. } = function.reg_op(inst, index);
        RegOperand::new(reg, sub, flags)
    };
    let narrowed = |index: usize, sub: usize, flags: RegFlags| {
        let (whole, sub) = (operand(index), sub_index(function, inst, sub));
        match whole.reg {
            Reg::Phys(reg) if whole.is_use() => Some(RegOperand::new(target.subreg(reg, sub)?, whole.sub, whole.flags)),
            Reg::Virt(reg) => Some(RegOperand::new(reg, compose(target, whole.sub, sub), whole.flags | flags)),
            _ => None,
        }
    };
    let pair = match function[inst].opcode {
        Opcode::COPY if function.ops(inst).len() == 2 && operand(1).is_undef() => Some((operand(0), operand(1))),
        Opcode::EXTRACT_SUBREG => Some(operand(0)).zip(narrowed(1, 2, RegFlags::empty())),
        Opcode::INSERT_SUBREG if operand(2).is_undef() => Some((operand(0), operand(1))),
        Opcode::INSERT_SUBREG if operand(1).is_undef() => narrowed(0, 3, RegFlags::UNDEF).zip(Some(operand(2))),
        Opcode::SUBREG_TO_REG => narrowed(0, 3, RegFlags::UNDEF).zip(Some(operand(2))),
        _ => None,
    };
    let Some((result, source)) = pair else { return };
    let operands = [result, source].map(Operand::Reg);
    function[inst].opcode = if source.is_undef() { Opcode::IMPLICIT_DEF } else { Opcode::COPY };
    function.set_ops(inst, &operands[..if source.is_undef() { 1 } else { 2 }]);
}
