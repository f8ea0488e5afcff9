//! Bringing an interval and the flags of its operands back in line with code that has changed.

use super::LiveIntervals;
use crate::analysis::Slot;
use crate::mir::{Function, InstId, RegFlags, RegOperand, VReg};

impl LiveIntervals {
    /// Recomputes the interval of `reg` after its instructions have changed, and makes the flags agree with it:
    /// what reads no value becomes `undef`, and exactly the defs that nothing reads are dead. Values that have fallen
    /// apart get new registers.
    pub fn repair(&mut self, function: &mut Function, reg: VReg) {
        self.mentions.prune(function, reg);
        self.recompute(function, reg);
        if self.mark_undefined_reads(function, reg) {
            self.recompute(function, reg);
        }
        self.revive_defs(function, reg);
        self.mark_dead_values(function, reg, &mut Vec::new());
        self.split_components(function, reg);
    }

    /// Repairs each register with a read of only lanes that hold nothing, as a `REG_SEQUENCE` of `undef` leaves them.
    pub fn flag_reads_of_missing_lanes(&mut self, function: &mut Function) {
        for reg in self.intervals.indices() {
            let is_missing = |(inst, _, operand): (InstId, usize, RegOperand)| {
                let lanes = function.target.sub_lanes(operand.sub);
                let is_read = operand.is_use() && operand.reads() && !function[inst].opcode.is_phi();
                is_read && self.slots.get(inst).is_some_and(|slot| !self[reg].is_any_live(lanes, slot))
            };
            if self[reg].has_subranges() && self.mentions.operands(function, reg).any(is_missing) {
                self.repair(function, reg);
            }
        }
    }

    /// Returns whether there were any. A partial def reads whatever reaches it, needed later or not.
    fn mark_undefined_reads(&mut self, function: &mut Function, reg: VReg) -> bool {
        let (interval, slots, target) = (&self.intervals[reg], &self.slots, function.target.target);
        let mut found = false;
        self.mentions.update(function, reg, |inst, operand| {
            let Some(slot) = slots.get(inst).filter(|_| operand.reads()) else { return };
            let is_reached = match operand.is_def() {
                true => interval.main.is_live_at(slot),
                false => interval.is_any_live(target.sub_lanes(operand.sub), slot),
            };
            if !is_reached {
                operand.flags |= RegFlags::UNDEF;
                found = true;
            }
        });
        found
    }

    /// Clears the dead flag of each def whose value is read.
    pub fn revive_defs(&mut self, function: &mut Function, reg: VReg) {
        let (interval, slots, target) = (&self.intervals[reg], &self.slots, function.target.target);
        self.mentions.update(function, reg, |inst, operand| {
            let is_read = |slot: Slot| interval.is_any_live(target.sub_lanes(operand.sub), slot.dead());
            if operand.is(RegFlags::DEAD) && slots.get(inst).is_some_and(is_read) {
                operand.flags -= RegFlags::DEAD;
            }
        });
    }
}
