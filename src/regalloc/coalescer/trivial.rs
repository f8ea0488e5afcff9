//! Copies that go without a join: dead ones, copies of nothing, and copies of a register to itself.

use super::pair::{Move, VirtualPair};
use super::{Coalescer, Outcome};
use crate::analysis::live::Value;
use crate::mir::{InstId, RegFlags, VReg};
use crate::pass::trace;
use crate::regalloc::dead_defs;
use crate::target::Opcode;

impl Coalescer<'_, '_, '_> {
    /// `None` if the copy is none of these.
    #[inline]
    pub(super) fn remove_trivial(&mut self, copy: InstId, moved: Move, pair: &VirtualPair) -> Option<Outcome> {
        let (from, to) = pair.in_copy_order();
        let is_dead = self.function.reg_op(copy, 0).is(RegFlags::DEAD) && self.function.all_defs_dead(copy);
        let is_undefined = self.reads_nothing(copy, moved, from.reg);
        if !is_dead && !is_undefined && from.reg != to.reg {
            return None;
        }
        let reason = match (is_dead, is_undefined) {
            (true, _) => "nothing reads the result",
            (_, true) => "it copies an undefined value",
            _ => "both sides are one register",
        };
        if let Some(refused) = self.refusal("join", copy, |_| reason.to_string()) {
            return Some(refused);
        }
        if is_dead {
            trace!(self.context.decisions, "\tRemoved: the copy is dead.");
            dead_defs::eliminate(self.function, &mut self.live, vec![copy]);
        } else if is_undefined {
            self.remove_undefined(copy, to.reg);
            return Some(Outcome::Settled);
        } else {
            trace!(self.context.decisions, "\tRemoved: both sides are already one register.");
            self.remove_identity(copy, to.reg);
        }
        Some(Outcome::Removed)
    }

    fn reads_nothing(&self, copy: InstId, moved: Move, from: VReg) -> bool {
        let (interval, slot) = (&self.live[from], self.live.slots.of(copy));
        !interval.live_lanes(slot).overlaps(self.function.target.sub_lanes(moved.from.1))
    }

    /// The register needs a def on every path to a use, so the copy becomes an `IMPLICIT_DEF` unless another
    /// def of the register is right before or after it.
    fn remove_undefined(&mut self, copy: InstId, to: VReg) {
        let (range, slot) = (&self.live[to].main, self.live.slots.of(copy));
        let Some(segment) = range.segment_at(slot.reg()) else { return };
        let has_neighbour = range.is_live_at(slot) || range.is_live_at(segment.end);
        let merges = range.value_at(segment.end).is_some_and(|next| range.is_phi(next));
        if has_neighbour
            && !merges
            && (range.is_live_at(slot) || !self.live.feeds_phi(self.function, range, segment.value))
        {
            trace!(self.context.decisions, "\tRemoved: the source is undefined.");
            if !range.is_live_at(slot) {
                self.mark_reads_undefined(to, segment.value);
            }
            self.live.erase(self.function, copy);
        } else {
            trace!(self.context.decisions, "\tReplaced by IMPLICIT_DEF: the source is undefined.");
            for index in (1..self.function.ops(copy).len()).rev() {
                if self.function.ops(copy)[index].as_reg().is_none_or(|operand| operand.is_use()) {
                    self.function.remove_op(copy, index);
                }
            }
            self.function[copy].opcode = Opcode::IMPLICIT_DEF;
            return;
        }
        self.repair(to);
    }

    /// For a value that loses its def. In a loop, its readers would otherwise come to read a later value.
    pub(super) fn mark_reads_undefined(&mut self, reg: VReg, value: Value) {
        let (range, slots) = (&self.live.intervals[reg].main, &self.live.slots);
        self.live.mentions.update(self.function, reg, |inst, operand| {
            if operand.reads() && slots.get(inst).is_some_and(|slot| range.value_at(slot) == Some(value)) {
                operand.flags |= RegFlags::UNDEF;
            }
        });
    }

    fn remove_identity(&mut self, copy: InstId, reg: VReg) {
        let query = self.live[reg].main.query(self.live.slots.of(copy));
        let has_more_operands = self.function.ops(copy).len() > 2;
        self.erase_copy(copy);
        match (query.value_defined(), query.value_in) {
            (Some(defined), Some(read)) if !self.live[reg].has_subranges() && !has_more_operands => {
                _ = self.live[reg].main.merge_values(defined, read)
            }
            _ => self.repair(reg),
        }
    }

    /// Erases a copy whose two sides the caller looks after. Other registers that it names are brought up to date.
    pub(super) fn erase_copy(&mut self, copy: InstId) {
        self.live.erase(self.function, copy);
        let Some(moved) = Move::of(self.function, copy) else { return };
        for index in 2..self.function.ops(copy).len() {
            let other = self.function.ops(copy)[index]
                .as_reg()
                .map(|operand| operand.reg)
                .filter(|&reg| reg != moved.to.0 && reg != moved.from.0);
            if let Some(reg) = other.and_then(|reg| reg.virt()) {
                self.repair(reg);
            }
        }
    }
}
