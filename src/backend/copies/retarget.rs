//! `a = OP; ...; b = COPY killed a` becomes `b = OP; ...`.

use smallvec::SmallVec;

use super::{as_copy, may_rename};
use crate::backend::units;
use crate::mir::{BlockId, Function, InstId, Reg, RegFlags};
use crate::pass::Decisions;
use crate::target::PhysReg;

/// Operands, by instruction and index.
type Mentions = SmallVec<[(InstId, usize); 4]>;

/// From the end, so that of a chain of copies none is left.
pub fn sweep(function: &mut Function, decisions: &mut Decisions, block: BlockId) {
    let mut cursor = function.blocks[block].last();
    while let Some(copy) = cursor {
        cursor = function.previous(copy);
        let Some((to, from)) = as_copy(function, copy).filter(|_| function.ops(copy).len() == 2) else { continue };
        let ends_source = function.reg_op(copy, 1).flags.contains(RegFlags::KILL | RegFlags::RENAMABLE);
        if !ends_source || function.reserved.contains(to) || function.reserved.contains(from) {
            continue;
        }
        let Some(mentions) = mentions_of_value(function, copy, to, from) else { continue };
        let reason = || "the copied value can be made in the destination".to_string();
        if decisions.allows_because(function, "retarget", copy, None, reason) {
            let is_renamable = function.reg_op(copy, 0).is(RegFlags::RENAMABLE);
            for (inst, index) in mentions {
                let operand = function.reg_op_mut(inst, index);
                operand.reg = to.into();
                operand.flags.set(RegFlags::RENAMABLE, is_renamable && !operand.is(RegFlags::DEBUG));
            }
            function.remove(copy);
        }
    }
}

/// The def of the value in `from` and its reads up to `copy`, if all can name `to`. The search ends at the latest
/// where `to` was last named, so no instruction is passed more often than there are registers.
fn mentions_of_value(function: &Function, copy: InstId, to: PhysReg, from: PhysReg) -> Option<Mentions> {
    let overlaps = |reg: Reg, other: PhysReg| reg.phys().is_some_and(|reg| function.target.overlap(reg, other));
    let mut mentions = Mentions::new();
    for inst in std::iter::successors(function.previous(copy), |&inst| function.previous(inst)) {
        let operands = function.ops(inst).iter().enumerate().filter_map(|(index, op)| Some((index, op.as_reg()?)));
        if function[inst].opcode.is_debug() {
            mentions.extend(operands.filter(|(_, op)| op.reg == Reg::Phys(from)).map(|(index, _)| (inst, index)));
            continue;
        }
        let is_def = units::changes(function, inst, from);
        let is_early = function.regs(inst).any(|operand| operand.is(RegFlags::EARLY_CLOBBER));
        if units::changes(function, inst, to) || is_def && units::mask(function, inst).is_some() {
            return None;
        }
        for (index, operand) in operands {
            if overlaps(operand.reg, to) && (!is_def || is_early) {
                return None;
            }
            if overlaps(operand.reg, from) && operand.is_def() == is_def {
                let is_movable = operand.reg == Reg::Phys(from) && may_rename(function, inst, index, to);
                mentions.push(is_movable.then_some((inst, index))?);
            }
        }
        if is_def {
            return Some(mentions);
        }
    }
    None
}
