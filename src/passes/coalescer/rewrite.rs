//! Renaming the operands of a register that has been joined.

use super::Coalescer;
use crate::mir::{Reg, RegFlags, RegOperand, VReg};
use crate::target::{SubIdx, Target};

impl Coalescer<'_, '_, '_> {
    /// Makes every operand of `from` name the subregister `sub` of `to`, whose main range already covers both.
    pub(super) fn move_operands(&mut self, from: VReg, to: VReg, sub: SubIdx) {
        let target = self.function.target.target;
        for inst in self.live.mentions.take(self.function, from) {
            if from == to || self.function.mentions(inst, to).next().is_none() {
                self.live.mentions.push(to, inst);
            }
            // A def that becomes partial keeps the other lanes if they hold anything.
            let keeps_lanes = sub.is_some()
                && (self.function.reads_vreg(inst, from)
                    || self.live.slots.get(inst).is_some_and(|slot| self.live[to].main.is_live_at(slot)));
            for operand in self.function.mentions_mut(inst, from) {
                if sub.is_some() && operand.is_def() {
                    operand.flags.set(RegFlags::UNDEF, !keeps_lanes);
                }
                substitute(target, operand, to.into(), sub);
            }
        }
    }
}

/// Makes `operand` name the same lanes of the subregister `sub` of `reg`.
pub fn substitute(target: &Target, operand: &mut RegOperand, reg: Reg, sub: SubIdx) {
    (operand.reg, operand.sub) = (reg, target.compose(sub, operand.sub));
    if let Reg::Phys(whole) = reg
        && operand.sub.is_some()
    {
        operand.reg = target.subreg(whole, std::mem::take(&mut operand.sub)).map_or(Reg::None, Reg::Phys);
        if operand.is_def() {
            operand.flags -= RegFlags::UNDEF;
        }
    }
}
