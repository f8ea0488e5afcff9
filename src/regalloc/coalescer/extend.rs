//! Removing a copy back to where the value came from, by keeping the destination live in between.
//!
//! ```text
//! %a = COPY %b            %a = COPY %b
//! ...               ->    ...
//! %b = COPY %a
//! ```

use super::{Coalescer, Outcome};
use crate::analysis::live::Segment;
use crate::mir::{Function, InstId, Reg, VReg};
use crate::pass::trace;

impl Coalescer<'_, '_, '_> {
    pub(super) fn extend_destination(&mut self, copy: InstId, to: VReg, from: VReg) -> Option<Outcome> {
        let (function, slots, slot) = (&*self.function, &self.live.slots, self.live.slots.of(copy));
        let (source, range) = (&self.live[from].main, &self.live[to].main);
        let read = source.segment_at(slot.early())?;
        let outbound = slots.inst_at(source.def(read.value))?;
        if !function.is_full_copy(outbound) || function.reg_op(outbound, 1).reg != Reg::Virt(to) {
            return None;
        }
        let position = range.position(slots.of(outbound))?;
        let (earlier, later) = (range.segments[position], *range.segments.get(position + 1)?);
        let ends_in_block = !earlier.end.is_base() && slots.block_at(earlier.end) == function.parent(copy);
        if !ends_in_block || later.start != slot.reg() {
            return None;
        }
        let reason = |_: &Function| format!("{from} is a copy of {to}, which can stay live until here");
        if let Some(refused) = self.refusal("extend", copy, reason) {
            return Some(refused);
        }
        trace!(
            self.context.decisions,
            "\tRemoved: {to} still holds the value, and now lives from {} to {}.", earlier.end, later.start
        );
        let is_exact = !self.live[to].has_subranges() && self.function.ops(copy).len() == 2;
        self.erase_copy(copy);
        if is_exact {
            let range = &mut self.live[to].main;
            range.add_segment(Segment { start: earlier.end, end: later.start, value: earlier.value });
            range.merge_values(later.value, earlier.value);
        } else {
            self.repair(to);
        }
        if read.end == slot.reg() || self.live[from].has_subranges() {
            self.shrink(from);
        }
        Some(Outcome::Removed)
    }
}
