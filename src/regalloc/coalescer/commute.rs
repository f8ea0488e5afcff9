//! Removing a copy by commuting the two-address instruction that defines its source.
//!
//! ```text
//! %a = ADD %a, killed %b         %b = ADD %b, %a
//! %b = COPY %a             ->
//! use %a                         use %b
//! ```

use super::{Coalescer, Outcome};
use crate::analysis::Slot;
use crate::analysis::live::{LiveRange, Segment, Value};
use crate::mir::{Function, InstId, Reg, VReg, print};
use crate::pass::trace;

impl Coalescer<'_, '_, '_> {
    pub(super) fn commute_source_def(&mut self, copy: InstId, to: VReg, from: VReg) -> Option<Outcome> {
        let (function, slot) = (&*self.function, self.live.slots.of(copy));
        let (source, destination) = (&self.live[from].main, &self.live[to].main);
        let value = source.value_at(slot.early())?;
        let def = self.live.slots.inst_at(source.def(value))?;
        let defs = || function.mentions(def, from).filter(|operand| operand.is_def());
        let result = defs().next().filter(|_| defs().any(|operand| operand.sub.is_none()))?;
        let tied = result.tied_to()?;
        let partner = function.commute_partner(def, tied)?;
        let swapped_in = function.ops(def)[partner].as_reg()?;
        let is_possible = (swapped_in.reg, swapped_in.sub) == (Reg::Virt(to), result.sub)
            && destination.query(source.def(value)).is_kill
            && self.can_move_value(from, value, destination, destination.value_at(slot.reg())?);
        let class = function
            .target
            .common_subclass(function.class_of(to)?, function.class_of(from)?)
            .filter(|_| is_possible)?;
        let reason =
            |_: &Function| format!("{from} is computed from the last use of {to}, and so can be computed in {to}");
        if let Some(refused) = self.refusal("commute", copy, reason) {
            return Some(refused);
        }
        self.function.commute(def, tied, partner);
        for operand in self.function.mentions_mut(def, from).filter(|operand| operand.is_def()) {
            operand.reg = to.into();
        }
        self.function.set_class(to, class);
        trace!(self.context.decisions, "\tRemoved by commuting: {}", print::inst(self.function, def));
        let erased = self.move_uses(from, value, to);
        let is_plain = |&copy: &InstId| self.function.ops(copy).len() == 2 && !self.function.all_defs_dead(copy);
        let has_subranges = self.live[to].has_subranges() || self.live[from].has_subranges();
        if has_subranges || self.live[from].main.def(value).is_early() || !erased.iter().all(|(copy, _)| is_plain(copy))
        {
            self.repair(to);
            self.repair(from);
        } else {
            self.move_segments(from, value, to, erased.iter().map(|&(_, slot)| slot));
        }
        Some(Outcome::Removed)
    }

    /// Whether `value` of `reg` can live in the register of `destination`, which holds a copy of it as `copied`.
    fn can_move_value(&self, reg: VReg, value: Value, destination: &LiveRange, copied: Value) -> bool {
        let (function, range) = (&*self.function, &self.live[reg].main);
        let meets_other_value = range.segments.iter().filter(|segment| segment.value == value).any(|segment| {
            let overlapping = destination.segments[destination.find(segment.start)..].iter();
            overlapping.take_while(|other| other.start < segment.end).any(|other| other.value != copied)
        });
        let mut readers = self.live.mentions.operands(function, reg).filter(|&(inst, _, operand)| {
            operand.reads() && self.live.slots.get(inst).is_some_and(|slot| range.value_at(slot) == Some(value))
        });
        let is_bound = readers.any(|(.., operand)| operand.is_def() || operand.tied_to().is_some());
        !meets_other_value && !is_bound && !self.live.feeds_phi(function, range, value)
    }

    /// Gives `value` of `from` to `to`, where it takes in the values that the erased `copies` defined.
    fn move_segments(&mut self, from: VReg, value: Value, to: VReg, copies: impl Iterator<Item = Slot>) {
        let source = &mut self.live[from].main;
        let (def, segments): (_, Vec<_>) =
            (source.def(value), source.segments.iter().copied().filter(|segment| segment.value == value).collect());
        source.remove_value(value);
        let range = &mut self.live[to].main;
        let mut moved = range.add_value(def);
        for slot in copies {
            moved = range.value_at(slot.reg()).map_or(moved, |copied| range.merge_values(copied, moved));
        }
        for segment in segments {
            range.add_segment(Segment { value: moved, ..segment });
        }
    }

    /// Makes the readers of `value` read `to`. Erases the copies that this makes pointless, and returns them with
    /// their slots.
    fn move_uses(&mut self, from: VReg, value: Value, to: VReg) -> Vec<(InstId, Slot)> {
        let mut erased = Vec::new();
        for inst in self.live.mentions.candidates(self.function, from).collect::<Vec<_>>() {
            let slot = self.live.slots.get(inst).unwrap_or_else(|| self.live.slots.before(self.function, inst).dead());
            if self.live[from].main.value_at(slot) != Some(value) {
                continue;
            }
            for operand in
                self.function.mentions_mut(inst, from).filter(|operand| operand.is_use() && !operand.is_undef())
            {
                operand.reg = to.into();
            }
            self.live.mentions.add(to, inst);
            if self.function.is_full_copy(inst)
                && self.function.regs(inst).take(2).all(|operand| operand.reg == Reg::Virt(to))
            {
                erased.push((inst, slot));
                self.erase_copy(inst);
            }
        }
        erased
    }
}
