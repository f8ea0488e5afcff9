//! Renaming the operands of a register that has been joined.

use super::Coalescer;
use crate::mir::{Function, InstId, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, SubIdx, Target};

impl Coalescer<'_, '_, '_> {
    /// Makes every operand of `from` name the subregister `sub` of `to`, whose main range already covers both.
    pub(super) fn move_operands(&mut self, from: VReg, to: VReg, sub: SubIdx) {
        if sub.is_none() && from != to {
            return self.live.mentions.rename(self.function, from, to);
        }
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

    /// A join can bring the results of several members of a bundle into `reg`. The later ones keep the lanes of the
    /// earlier.
    pub(super) fn chain_bundled_defs(&mut self, reg: VReg) {
        let bundled =
            self.live.mentions.candidates(self.function, reg).filter(|&inst| self.function[inst].is_inside_bundle());
        for inst in bundled.collect::<Vec<_>>() {
            if !follows_def_in_bundle(self.function, inst, reg) {
                continue;
            }
            for operand in self.function.mentions_mut(inst, reg) {
                if operand.is_def() && operand.sub.is_some() && operand.is_undef() {
                    operand.flags = (operand.flags - RegFlags::UNDEF) | RegFlags::INTERNAL;
                }
            }
        }
    }
}

fn follows_def_in_bundle(function: &Function, inst: InstId, reg: VReg) -> bool {
    let earlier = function.bundle(function.bundle_head(inst)).take_while(|&member| member != inst);
    let mut operations = earlier.filter(|&member| function[member].opcode != Opcode::BUNDLE);
    operations.any(|member| function.mentions(member, reg).any(RegOperand::is_def))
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
