//! `COPY` and its kin, as the allocator sees them.

use smallvec::SmallVec;

use super::families::{Part, compose, part_of};
use crate::mir::{Function, InstFlags, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Opcode, SubIdx};

pub fn is_bundled(function: &Function, inst: InstId) -> bool {
    function[inst].flags.intersects(InstFlags::BUNDLED_WITH_PREVIOUS | InstFlags::BUNDLED_WITH_NEXT)
}

/// A `COPY` that does nothing else, so that a load may stand for it.
pub fn is_plain_copy(function: &Function, inst: InstId) -> bool {
    function[inst].opcode == Opcode::COPY && function.ops(inst).len() == 2 && !is_bundled(function, inst)
}

/// The subregister index in operand `index`.
pub fn sub_index(function: &Function, inst: InstId, index: usize) -> SubIdx {
    SubIdx(function.ops(inst)[index].as_imm().unwrap_or(0) as u16)
}

/// The subregisters of virtual registers that `inst` names by immediates.
pub fn implied_parts(function: &Function, inst: InstId) -> SmallVec<[Part; 4]> {
    let (owner, indexes) = match function[inst].opcode {
        Opcode::EXTRACT_SUBREG => (1, 2..3),
        Opcode::INSERT_SUBREG | Opcode::SUBREG_TO_REG => (0, 3..4),
        Opcode::REG_SEQUENCE => (0, 2..function.ops(inst).len()),
        _ => return SmallVec::new(),
    };
    let Some((reg, outer)) = part_of(&function.reg_op(inst, owner)) else { return SmallVec::new() };
    indexes.step_by(2).map(|index| (reg, compose(&function.target, outer, sub_index(function, inst, index)))).collect()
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
