//! The last chance of a live range that cannot shrink: a search for other registers for the like live ranges in its
//! way.

use super::assign::Allocator;
use super::ranges::{Assignment, RangeId, Rank};
use crate::analysis::points::Span;
use crate::mir::{Diagnostic, Function};
use crate::pass::trace;
use crate::regalloc::{Orders, shortage};
use crate::target::PhysReg;

/// How many registers the search may examine, for a minimal range and for a live range that can still be spilled.
const STEPS: (u32, u32) = (3_000_000, 3_000);

struct Search {
    /// Live ranges below this rank are simply evicted.
    rank: Rank,
    /// Each change, with the register that the live range had before.
    journal: Vec<(RangeId, Option<PhysReg>)>,
    /// The live ranges that the search has placed, and so may not move again.
    settled: Vec<RangeId>,
    steps: u32,
}

impl Allocator<'_, '_, '_> {
    /// Returns whether `id` has a register now. If not, nothing has changed.
    pub fn recolor(&mut self, id: RangeId) -> bool {
        let rank = self.assignment.ranges[id].rank;
        let steps = if rank == Rank::Minimal { STEPS.0 } else { STEPS.1 };
        let mut search = Search { rank, journal: Vec::new(), settled: Vec::new(), steps };
        if !self.settle(&mut search, &[id]) {
            return false;
        }
        let mut moved: Vec<RangeId> = search.journal.iter().map(|&(range, _)| range).collect();
        moved.sort_unstable();
        moved.dedup();
        for range in moved {
            let name = |allocator: &Self, range| allocator.assignment.name(range);
            match self.assignment.ranges[range].reg {
                Some(reg) => {
                    trace!(
                        self.decisions,
                        "assign {} to {}: recoloured for {}",
                        name(self, range),
                        self.show(reg),
                        name(self, id)
                    );
                }
                None => {
                    trace!(self.decisions, "evict: {} makes way for {}", name(self, range), name(self, id));
                    self.enqueue(range);
                }
            }
        }
        true
    }

    /// Places all of `pending`, or leaves everything as it was.
    fn settle(&mut self, search: &mut Search, pending: &[RangeId]) -> bool {
        let Some((&id, rest)) = pending.split_first() else { return true };
        let (shape, matrix) = (&self.assignment.ranges[id].shape, &self.assignment.matrix);
        let usable =
            self.orders.of(self.assignment.ranges[id].class).iter().filter(|&&reg| !matrix.is_barred(shape, reg));
        let mut choices: Vec<_> = usable
            .filter_map(|&reg| Some((reg, matrix.occupants(shape, reg, |other| !search.settled.contains(&other))?)))
            .collect();
        search.steps = search.steps.saturating_sub(self.orders.of(self.assignment.ranges[id].class).len() as u32);
        let is_firm = |allocator: &Self, other: RangeId, rank: Rank| allocator.assignment.ranges[other].rank >= rank;
        choices.sort_by_key(|(_, others)| {
            (others.iter().filter(|&&other| is_firm(self, other, search.rank)).count(), others.len())
        });
        for (reg, others) in choices {
            if search.steps == 0 {
                break;
            }
            let mark = search.journal.len();
            search.journal.extend(others.iter().map(|&other| (other, self.assignment.unassign(other))));
            search.journal.push((id, None));
            search.settled.push(id);
            self.assignment.assign(id, reg);
            let mut next: Vec<RangeId> =
                others.into_iter().filter(|&other| is_firm(self, other, search.rank)).collect();
            next.extend(rest);
            next.sort_by_key(|&other| self.orders.of(self.assignment.ranges[other].class).len());
            if self.settle(search, &next) {
                return true;
            }
            search.settled.pop();
            self.undo(&mut search.journal, mark);
        }
        false
    }

    /// Takes back the changes after the first `mark`.
    pub fn undo(&mut self, journal: &mut Vec<(RangeId, Option<PhysReg>)>, mark: usize) {
        for (range, before) in journal.drain(mark..).rev() {
            self.assignment.unassign(range);
            if let Some(reg) = before {
                self.assignment.assign(range, reg);
            }
        }
    }
}

pub fn shortage_of(function: &Function, assignment: &Assignment, orders: &Orders, id: RangeId) -> Diagnostic {
    let (range, matrix) = (&assignment.ranges[id], &assignment.matrix);
    let occupant = |reg: PhysReg| {
        let others = matrix.occupants(&range.shape, reg, |_| true).unwrap_or_default();
        let names: Vec<_> = others.iter().map(|&other| assignment.ranges[other].variable.to_string()).collect();
        let is_clobbered = |span: &Span| matrix.is_clobbered(reg, &[*span]);
        match () {
            () if range.shape.spans.iter().any(is_clobbered) => "clobbered by a call".to_string(),
            () if matrix.is_barred(&range.shape, reg) => "named by the code".to_string(),
            () => names.join(", "),
        }
    };
    shortage(function, assignment.anchor(id), range.class, orders, occupant)
}
