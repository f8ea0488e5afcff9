//! The order in which live ranges get their turn.
//!
//! Long live ranges go first, as short ones fill the holes. Those inside one block go in the order of the code, which
//! colours them optimally. Live ranges that have failed go last, when all that they must be cut around is in place.

use std::collections::BinaryHeap;

use super::points::Points;
use super::ranges::{Assignment, RangeId, Rank};
use crate::mir::Function;
use crate::regalloc::Orders;

/// A turn is one number, whose lowest bits name the live range. The greatest goes first.
#[derive(Default)]
pub struct Queue(BinaryHeap<u64>);

const RANGE_BITS: u32 = 29;
/// A function has fewer points.
const MEASURE_BITS: u32 = 24;

impl Queue {
    pub fn push(
        &mut self,
        function: &Function,
        points: &Points,
        orders: &Orders,
        assignment: &Assignment,
        id: RangeId,
    ) {
        let range = &assignment.ranges[id];
        let is_fresh = !range.plan.is_deferred && !range.accesses.is_empty();
        let (start, end) = (range.shape.spans[0].start, range.shape.spans[range.shape.spans.len() - 1].end);
        let bounds = points.bounds_at(start);
        let is_local = bounds.start < start && end < bounds.end && range.rank != Rank::Minimal;
        let is_global = !is_local
            || function.target.has_global_priority(range.class)
            || range.length as usize / 4 > 2 * orders.of(range.class).len();
        let wants_register = function.vregs[range.variable].hint.phys().is_some() || range.has_fixed_copy;
        let most_significant_first = [
            (1, is_fresh.into()),
            (1, (is_fresh && wants_register).into()),
            (1, if is_fresh { is_global } else { range.plan.is_deferred }.into()),
            (8, if is_fresh { function.target.allocation_priority(range.class).into() } else { 0 }),
            (MEASURE_BITS, if is_global || !is_fresh { range.length } else { !start.0 }),
            (RANGE_BITS, !id.raw()),
        ];
        let append = |turn: u64, (bits, field): (u32, u32)| turn << bits | u64::from(field & !(!0 << bits));
        self.0.push(most_significant_first.into_iter().fold(0, append));
    }

    pub fn pop(&mut self) -> Option<RangeId> {
        self.0.pop().map(|turn| RangeId::from_raw(!turn as u32 & !(!0 << RANGE_BITS)))
    }
}
