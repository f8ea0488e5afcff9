//! Removing a copy that is redundant along one of the two edges into its block, by moving it to the other.
//!
//! ```text
//! bb.0: ...                      bb.0: ...
//!                                      %b = COPY %a
//! bb.1: %b = COPY %a       ->    bb.1:
//!       ...                            ...
//!       %a = COPY %b                   %a = COPY %b
//!       branch to bb.1                 branch to bb.1
//! ```

use super::{Coalescer, Outcome};
use crate::analysis::Slot;
use crate::mir::{BlockId, Function, InstId, Operand, Place, Reg, RegFlags, VReg};
use crate::pass::trace;
use crate::regalloc::execution_mask::{is_per_lane, mask_write};
use crate::regalloc::placement;
use crate::target::{MaskWrite, Opcode, SubIdx};

/// Whether `copy` into `to` would run for other lanes at the end of a predecessor. A restore of the mask on the way
/// does no harm, as the lanes that it wakes have come along the other edge.
fn crosses_mask_change(function: &Function, copy: InstId, to: VReg) -> bool {
    let Some(mask) = function.target.execution_mask().filter(|_| is_per_lane(function, to)) else { return false };
    let mut above = function.heads(function.parent(copy)).take_while(|&head| head != copy);
    above.any(|head| mask_write(function, head, mask).is_some_and(|write| write != MaskWrite::Rejoins))
}

impl Coalescer<'_, '_, '_> {
    pub(super) fn sink_into_predecessor(&mut self, copy: InstId, to: VReg, from: VReg) -> Option<Outcome> {
        let (function, slots, slot) = (&*self.function, &self.live.slots, self.live.slots.of(copy));
        let block = &function.blocks[function.parent(copy)];
        let &[first, second] = &block.preds[..] else { return None };
        let (source, start) = (&self.live[from].main, slots.start(function.parent(copy)));
        if placement::is_entered_early(function, function.parent(copy))
            || crosses_mask_change(function, copy, to)
            || source.def(source.value_at(slot.early())?) != start
            || self.live[to].main.overlaps(start, slot.early())
        {
            return None;
        }
        let copies_nothing = function.reg_op(copy, 1).is_undef();
        let new_home = match [first, second].map(|pred| self.ends_with_reverse_copy(pred, to, from, copies_nothing)) {
            [false, false] => return None,
            _ if copies_nothing => return self.drop_undefined(copy, to),
            [true, true] => None,
            [true, false] => Some(self.place_at_end(second, to, from)?),
            [false, true] => Some(self.place_at_end(first, to, from)?),
        };
        let edges = if new_home.is_some() { "one of the two edges" } else { "both edges" };
        let reason = |_: &Function| format!("{to} already holds the value along {edges} into the block");
        if let Some(refused) = self.refusal("sink", copy, reason) {
            return Some(refused);
        }
        if let Some((place, slot)) = new_home {
            let moved = self.function.create(
                Opcode::COPY,
                &[Operand::def(to), Operand::reg(from, SubIdx::NONE, RegFlags::empty())],
                copy,
            );
            self.function.insert(moved, place);
            self.live.slots.place(moved, slot);
            self.live.mentions.note(self.function, moved);
            trace!(
                self.context.decisions,
                "\tMoved to the end of {}: the other edge does not need it.",
                self.function.parent(moved)
            );
        } else {
            trace!(self.context.decisions, "\tRemoved: {to} holds the value along both edges.");
        }
        self.erase_copy(copy);
        self.repair(to);
        self.shrink(from);
        Some(Outcome::Removed)
    }

    /// A copy of `undef` is needed along neither edge. What read its value reads `undef`.
    fn drop_undefined(&mut self, copy: InstId, to: VReg) -> Option<Outcome> {
        let range = &self.live[to].main;
        let value = range
            .value_at(self.live.slots.of(copy).reg())
            .filter(|&value| !self.live.feeds_phi(self.function, range, value))?;
        if let Some(refused) = self.refusal("sink", copy, |_| "it copies an undefined value".to_string()) {
            return Some(refused);
        }
        self.mark_reads_undefined(to, value);
        trace!(self.context.decisions, "\tRemoved: the source is undefined.");
        self.erase_copy(copy);
        self.repair(to);
        Some(Outcome::Removed)
    }

    /// Whether `pred` copies `to` into `from`, and changes neither afterwards.
    fn ends_with_reverse_copy(&self, pred: BlockId, to: VReg, from: VReg, may_be_undef: bool) -> bool {
        let (function, source, end) = (&*self.function, &self.live[from].main, self.live.slots.end(pred));
        let Some(def) = source.value_before(end).map(|value| source.def(value)) else { return false };
        let is_reverse = |inst: InstId| {
            let reads_to =
                || function.reg_op(inst, 1).reg == Reg::Virt(to) && (may_be_undef || function.reg_op(inst, 1).reads());
            function.parent(inst) == pred && function.is_full_copy(inst) && reads_to()
        };
        self.live.slots.inst_at(def).is_some_and(is_reverse)
            && !self.live[to].main.used_values().any(|(_, later)| def < later && later < end)
    }

    /// Where the copy can go in `pred`, which must run no more often than the copy's own block.
    fn place_at_end(&self, pred: BlockId, to: VReg, from: VReg) -> Option<(Place, Slot)> {
        let (function, slots, source) = (&*self.function, &self.live.slots, &self.live[from].main);
        let terminator = function.first_terminator(pred);
        let mut earlier = function
            .insts_rev(pred)
            .filter_map(|inst| slots.get(inst))
            .filter(|&slot| terminator.is_none_or(|first| slot < slots.of(first)));
        let slot = slots.free_after(earlier.next().unwrap_or(slots.start(pred)))?;
        let is_free =
            terminator.is_none_or(|first| !self.live[to].main.overlaps(slots.of(first).early(), slots.end(pred)));
        let has_value =
            terminator.is_none_or(|first| source.value_at(slots.of(first)) == source.value_before(slots.end(pred)));
        (function.blocks[pred].succs.len() == 1 && is_free && has_value)
            .then_some((Place::before_or_end(terminator, pred), slot))
    }
}
