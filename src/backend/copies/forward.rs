//! After `b = COPY a`, and while neither changes, reads of `b` read `a`, and further copies between them go.

use super::{as_copy, may_rename};
use crate::backend::units;
use crate::mir::{BlockId, Function, InstId, Operand, RegFlags};
use crate::pass::Decisions;
use crate::target::{Opcode, PhysReg};

#[derive(Clone, Copy)]
struct Known {
    copy: InstId,
    to: PhysReg,
    from: PhysReg,
}

pub struct Forwarder {
    /// The copies whose two registers still hold the same. No two destinations overlap.
    known: Vec<Known>,
    /// By unit, the instruction of this block that is marked as the last to read its present value.
    killers: Vec<Option<InstId>>,
}

impl Forwarder {
    pub fn new(function: &Function) -> Forwarder {
        Forwarder { known: Vec::new(), killers: vec![None; function.target.unit_count()] }
    }

    pub fn sweep(&mut self, function: &mut Function, decisions: &mut Decisions, block: BlockId) {
        self.known.clear();
        self.killers.fill(None);
        let mut cursor = function.blocks[block].first();
        while let Some(inst) = cursor {
            cursor = function.next(inst);
            if function[inst].opcode.is_debug() || self.drop_if_needless(function, decisions, inst) {
                continue;
            }
            for index in 0..function.ops(inst).len() {
                self.forward(function, decisions, inst, index);
            }
            self.step(function, inst);
        }
    }

    /// The register of which `reg` is a copy, with the instruction that made it one.
    fn source_of(&self, function: &Function, reg: PhysReg) -> Option<(PhysReg, InstId)> {
        let target = &function.target;
        self.known
            .iter()
            .find_map(|known| Some((target.subreg(known.from, target.index_of(known.to, reg)?)?, known.copy)))
    }

    fn drop_if_needless(&mut self, function: &mut Function, decisions: &mut Decisions, inst: InstId) -> bool {
        let Some((to, from)) = as_copy(function, inst) else { return false };
        let earlier = [(to, from), (from, to)].into_iter().find_map(|(reg, wanted)| {
            self.source_of(function, reg).filter(|&(source, _)| source == wanted).map(|(_, copy)| copy)
        });
        let Some(earlier) = earlier.filter(|&copy| !function.reg_op(copy, 0).is(RegFlags::DEAD)) else { return false };
        let reason = || "the destination holds the value already".to_string();
        let is_reserved = function.reserved.contains(to) || function.reserved.contains(from);
        let is_undefined = function.reg_op(earlier, 1).is_undef();
        if is_reserved || is_undefined || !decisions.allows_because(function, "erase", inst, None, reason) {
            return false;
        }
        self.revive(function, to);
        function.remove(inst);
        true
    }

    fn forward(&mut self, function: &mut Function, decisions: &mut Decisions, inst: InstId, index: usize) {
        let Operand::Reg(operand) = function.ops(inst)[index] else { return };
        let read = operand.reg.phys().filter(|_| operand.is_use());
        let Some((source, copy)) = read.and_then(|reg| self.source_of(function, reg)) else { return };
        let target = &function.target;
        let is_overwritten = function.regs(inst).any(|def| {
            let overlaps = def.is_def() && def.reg.phys().is_some_and(|reg| target.overlap(reg, source));
            overlaps
                && (def.is(RegFlags::EARLY_CLOBBER) || as_copy(function, inst).is_some() && def.reg != source.into())
        });
        let is_stable = !function.reserved.contains(source) || target.is_constant(source);
        let reason = || format!("${} still holds the value", target.reg_name(source));
        // As in llc, a part of a copied register is only forwarded into another copy.
        let is_whole = function.reg_op(copy, 0).reg == operand.reg || function[inst].opcode == Opcode::COPY;
        if is_overwritten
            || !is_whole
            || !is_stable
            || !may_rename(function, inst, index, source)
            || !decisions.allows_because(function, "forward", inst, None, reason)
        {
            return;
        }
        self.revive(function, source);
        let is_undefined = function.reg_op(copy, 1).is_undef();
        let operand = function.reg_op_mut(inst, index);
        operand.reg = source.into();
        operand.flags -= RegFlags::RENAMABLE;
        operand.flags.set(RegFlags::UNDEF, is_undefined);
        clear_kills(function, inst, source);
    }

    /// The value of `reg` is read again.
    fn revive(&mut self, function: &mut Function, reg: PhysReg) {
        for unit in function.target.units(reg) {
            if let Some(killer) = self.killers[usize::from(unit.0)].take() {
                clear_kills(function, killer, reg);
            }
        }
    }

    fn step(&mut self, function: &Function, inst: InstId) {
        let killed = function.regs(inst).filter(|op| op.is(RegFlags::KILL)).filter_map(|op| op.reg.phys());
        let marks = killed.map(|reg| (reg, Some(inst))).chain(units::written(function, inst).map(|reg| (reg, None)));
        for (reg, killer) in marks {
            for unit in function.target.units(reg) {
                self.killers[usize::from(unit.0)] = killer;
            }
        }
        self.known.retain(|known| ![known.to, known.from].iter().any(|&reg| units::changes(function, inst, reg)));
        if let Some((to, from)) = as_copy(function, inst).filter(|&(_, from)| !units::changes(function, inst, from)) {
            self.known.push(Known { copy: inst, to, from });
        }
    }
}

pub(super) fn clear_kills(function: &mut Function, inst: InstId, reg: PhysReg) {
    let target = function.target.target;
    let operands = function.regs_mut(inst).filter(|op| op.reg.phys().is_some_and(|other| target.overlap(other, reg)));
    for operand in operands {
        operand.flags -= RegFlags::KILL;
    }
}
