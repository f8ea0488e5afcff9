//! Mending broken hints, once every live range has its register.
//!
//! A live range moves to a register that would save it copies. The few live ranges in its way move to free registers,
//! and its partners follow it. As many of these steps are kept as save the most.

use smallvec::SmallVec;

use super::assign::{Allocator, MOST_VICTIMS};
use super::ranges::{Hints, RangeId, saving};
use super::variables::Partner;
use crate::pass::trace;
use crate::target::PhysReg;

/// How many live ranges may follow the first.
const FOLLOWERS: usize = 8;
/// How many live ranges may be moved out of the way of each.
const BLOCKERS: usize = 3;
/// Room is made for a live range whose spill cost is this share of all that the function executes.
const WORTH_ROOM: f32 = 1e-2;
/// How many times over the live ranges of a function may be examined.
const EFFORT: usize = 40;

#[derive(Default)]
struct Attempt {
    /// Each change, with the register that the live range had before.
    journal: Vec<(RangeId, Option<PhysReg>)>,
    gain: f32,
    /// How many live ranges may be moved out of the way of one.
    most_blockers: usize,
    /// How many spans and accesses have been examined, in all attempts.
    work: usize,
}

impl Allocator<'_, '_, '_> {
    pub fn repair_hints(&mut self) {
        let assigned = self.assignment.ranges.indices().filter(|&id| self.assignment.ranges[id].reg.is_some());
        let budget = EFFORT * assigned.clone().map(|id| self.size(id)).sum::<usize>();
        let mut broken: Vec<(RangeId, PhysReg, f32)> = Vec::new();
        for id in
            assigned.filter(|&id| self.assignment.ranges[id].has_copy || self.assignment.ranges[id].has_split_point)
        {
            let (range, hints) = (&self.assignment.ranges[id], self.usable_hints(id));
            // A lesser hint is left to the partner, who has more to gain from a move.
            let better = hints.iter().take_while(|&&(_, cost)| range.reg.is_none_or(|reg| cost >= saving(&hints, reg)));
            let others = better.filter(|&&(reg, _)| Some(reg) != range.reg).take(2);
            let possible = others.filter(|&&(reg, _)| !self.assignment.matrix.is_barred(&range.shape, reg));
            broken.extend(possible.map(|&(reg, cost)| (id, reg, cost)));
        }
        broken.sort_by(|a, b| b.2.total_cmp(&a.2));
        let mut attempt = Attempt { most_blockers: BLOCKERS, ..Attempt::default() };
        for (id, reg, cost) in broken {
            if attempt.work <= budget && self.assignment.ranges[id].reg != Some(reg) {
                self.repair(id, reg, cost, &mut attempt);
            }
        }
    }

    /// Finds a register for `id` by moving the live ranges in its way to free ones. Returns whether it did.
    pub fn make_room(&mut self, id: RangeId, hints: &Hints) -> bool {
        let range = &self.assignment.ranges[id];
        if range.spill_cost < WORTH_ROOM * self.layout.run_length() {
            return false;
        }
        let (stake, mut attempt) =
            (range.spill_cost / 4.0, Attempt { most_blockers: MOST_VICTIMS, ..Attempt::default() });
        let is_clobbered = self.assignment.matrix.clobber_test(&range.shape.spans);
        let regs: SmallVec<[PhysReg; 16]> = self.candidates(id, hints).filter(move |&reg| !is_clobbered(reg)).collect();
        for reg in regs {
            attempt.gain = 0.0;
            if !self.shift(id, reg, stake, &mut attempt) {
                continue;
            }
            let (name, shown) = (|| self.assignment.name(id), self.function.target.reg_name(reg));
            let reason = || format!("others move to free registers, and {} takes ${shown}", name());
            if attempt.gain >= -stake
                && self.decisions.allows_because(
                    self.function,
                    "room",
                    self.assignment.anchor(id),
                    -attempt.gain,
                    reason,
                )
            {
                trace!(self.decisions, "assign {} to ${shown}: others have made room", name());
                return true;
            }
            self.undo(&mut attempt.journal, 0);
        }
        false
    }

    fn size(&self, id: RangeId) -> usize {
        let range = &self.assignment.ranges[id];
        range.accesses.len() + range.shape.spans.len() + range.length as usize / 256
    }

    /// `cost` is that of the copies that `reg` would save.
    fn repair(&mut self, first: RangeId, reg: PhysReg, cost: f32, attempt: &mut Attempt) {
        // A smaller gain may be an error of rounding.
        let threshold = 1e-3 * cost;
        attempt.journal.clear();
        attempt.gain = 0.0;
        let (mut pending, mut next, mut best) = (SmallVec::<[RangeId; 16]>::from_slice(&[first]), 0, (0.0, 0));
        while let Some(&id) = pending.get(next).filter(|_| next <= FOLLOWERS) {
            next += 1;
            let old = self.assignment.ranges[id].reg;
            let Some(new) = (if id == first { Some(reg) } else { self.following(id, &attempt.journal) }) else {
                continue;
            };
            if !self.shift(id, new, cost, attempt) {
                continue;
            }
            if attempt.gain > best.0 + threshold {
                best = (attempt.gain, attempt.journal.len());
            }
            let overlaps = |other: &RangeId| {
                self.assignment.ranges[*other].reg.zip(old).is_some_and(|(a, b)| self.function.target.overlap(a, b))
            };
            for partner in self.partners(id).filter(overlaps).take(FOLLOWERS) {
                if !pending.contains(&partner) {
                    pending.push(partner);
                }
            }
        }
        self.undo(&mut attempt.journal, best.1);
        if attempt.journal.is_empty() {
            return;
        }
        let (name, shown) = (|| self.assignment.name(first), self.function.target.reg_name(reg));
        let reason = || format!("moving {} to ${shown} saves copies", name());
        if self.decisions.allows_because(self.function, "rehint", self.assignment.anchor(first), -best.0, reason) {
            trace!(self.decisions, "assign {} to ${shown}: it mends a hint", name());
        } else {
            self.undo(&mut attempt.journal, 0);
        }
    }

    /// The live ranges that `id` is copied to or from.
    fn partners(&self, id: RangeId) -> impl Iterator<Item = RangeId> {
        let accesses = &self.assignment.variables.accesses;
        let copied = self.assignment.ranges[id].accesses.iter().filter_map(|&access| match accesses[access].partner {
            Partner::Variable { access, .. } => accesses[access].range,
            _ => None,
        });
        copied.chain(self.assignment.neighbours(self.layout, id).map(|(neighbour, _)| neighbour))
    }

    /// The register in which `id` would be with the first live range of `journal` to have moved.
    fn following(&self, id: RangeId, journal: &[(RangeId, Option<PhysReg>)]) -> Option<PhysReg> {
        let leader = self.assignment.ranges[journal.first()?.0].reg?;
        let mut hinted = self.usable_hints(id).into_iter().map(|(reg, _)| reg);
        hinted.find(|&reg| self.function.target.overlap(reg, leader) && Some(reg) != self.assignment.ranges[id].reg)
    }

    /// Moves `id` to `reg`, and what is in its way elsewhere. If that cannot be done, nothing changes.
    /// A live range whose register saved it more than `stake` is not moved away.
    fn shift(&mut self, id: RangeId, reg: PhysReg, stake: f32, attempt: &mut Attempt) -> bool {
        let (shape, mut count) = (&self.assignment.ranges[id].shape, 0);
        attempt.work += self.size(id);
        if self.is_untouched_callee_saved(reg) || self.assignment.matrix.is_barred(shape, reg) {
            return false;
        }
        let is_few = |other: RangeId| {
            count += 1;
            count <= attempt.most_blockers && other != id && self.assignment.ranges[other].saved <= stake
        };
        let Some(blockers) = self.assignment.matrix.occupants(shape, reg, is_few) else { return false };
        if !blockers.iter().all(|&blocker| self.has_way_out(blocker, id, &blockers)) {
            return false;
        }
        let (mark, gain) = (attempt.journal.len(), attempt.gain);
        for &range in [id].iter().chain(&blockers) {
            let old = self.assignment.unassign(range);
            attempt.journal.push((range, old));
            attempt.gain -=
                old.map_or(0.0, |old| saving(&self.assignment.hints(self.function, self.layout, range), old));
            attempt.work += self.size(range);
        }
        for &range in [id].iter().chain(&blockers) {
            let hints = self.usable_hints(range);
            let found = if range == id { Some(reg) } else { self.free_register(range, &hints) };
            let was_used = |reg| attempt.journal[mark..].iter().any(|&(_, old)| old == Some(reg));
            let Some(new) = found.filter(|&new| !self.is_untouched_callee_saved(new) || was_used(new) || range == id)
            else {
                self.undo(&mut attempt.journal, mark);
                attempt.gain = gain;
                return false;
            };
            self.assignment.assign(range, new);
            attempt.journal.push((range, None));
            attempt.gain += saving(&hints, new);
        }
        true
    }

    /// Whether some register is free for `blocker`, or that of `mover` will be once it and the `blockers` have gone.
    fn has_way_out(&self, blocker: RangeId, mover: RangeId, blockers: &[RangeId]) -> bool {
        let (shape, matrix) = (&self.assignment.ranges[blocker].shape, &self.assignment.matrix);
        let is_leaving = |other| other == mover || blockers.contains(&other);
        let is_vacated = |reg| !matrix.is_barred(shape, reg) && matrix.occupants(shape, reg, is_leaving).is_some();
        self.assignment.ranges[mover].reg.is_some_and(is_vacated)
            || self.free_register(blocker, &Hints::new()).is_some_and(|reg| !self.is_untouched_callee_saved(reg))
    }
}
