//! The main loop: each live range takes a free register, or evicts lighter live ranges, or is split, or is spilled.

use smallvec::SmallVec;

use super::queue::Queue;
use super::ranges::{Assignment, Hints, Plan, RangeId, Rank, saving};
use super::recolor::shortage_of;
use super::variables::{Access, Layout, Partner};
use super::{costs, spill, split};
use crate::mir::{Diagnostic, Function, print};
use crate::pass::{Decisions, trace};
use crate::regalloc::{Orders, round};
use crate::target::{PhysReg, SubIdx};

/// A live range that would have to evict more than this is split instead.
pub const MOST_VICTIMS: usize = 16;
/// More than any live range weighs.
const TIGHT_WEIGHT: f32 = 1e30;

pub struct Allocator<'x, 'a, 'p> {
    /// Its code does not change until all live ranges have their registers.
    pub function: &'x mut Function<'a>,
    pub decisions: &'x mut Decisions<'p>,
    pub layout: &'x Layout,
    pub orders: &'x Orders,
    pub assignment: Assignment,
    pub queue: Queue,
    pub splitter: split::Splitter,
    pub memory: spill::Memory,
    pub has_short_forms: bool,
}

type Victims = SmallVec<[RangeId; 8]>;

impl Allocator<'_, '_, '_> {
    pub fn run(&mut self, round: Option<usize>) -> Result<(), Diagnostic> {
        self.assignment.ranges.reserve(self.assignment.variables.all.len() * 3 / 2);
        for variable in self.assignment.variables.all.indices() {
            let is_live = !self.assignment.variables.all[variable].shape.spans.is_empty();
            if is_live && round::is_due(self.function, round, variable) {
                let plan = if self.assignment.variables.all[variable].is_confined { Plan::FINAL } else { Plan::WHOLE };
                let id = self.assignment.add_whole(variable, plan);
                self.enqueue(id);
            }
        }
        self.empty_queue()
    }

    pub fn empty_queue(&mut self) -> Result<(), Diagnostic> {
        while let Some(id) = self.queue.pop() {
            self.place(id)?;
        }
        Ok(())
    }

    pub fn enqueue(&mut self, id: RangeId) {
        self.queue.push(self.function, &self.layout.points, self.orders, &self.assignment, id);
    }

    fn place(&mut self, id: RangeId) -> Result<(), Diagnostic> {
        let hints = self.usable_hints(id);
        let (rank, plan) = (self.assignment.ranges[id].rank, self.assignment.ranges[id].plan);
        if let Some(reg) = self.free_register(id, &hints) {
            self.take_or_improve(id, reg, &hints);
            return Ok(());
        }
        if self.make_room(id, &hints) || self.evict_for(id, &hints) || rank != Rank::Normal && self.recolor(id) {
            return Ok(());
        }
        match rank {
            Rank::Minimal => return Err(shortage_of(self.function, &self.assignment, self.orders, id)),
            Rank::Normal if !plan.is_deferred => self.defer(id),
            Rank::Normal if self.split(id) || self.split_around_accesses(id) => {}
            _ => self.spill(id, "no register is free, and no split pays"),
        }
        Ok(())
    }

    pub fn defer(&mut self, id: RangeId) {
        self.assignment.ranges[id].plan.is_deferred = true;
        self.enqueue(id);
    }

    #[inline]
    pub fn usable_hints(&self, id: RangeId) -> Hints {
        let mut hints = self.assignment.hints(self.function, self.layout, id);
        if !hints.is_empty() {
            let order = self.orders.of(self.assignment.ranges[id].class);
            hints.retain(|(reg, _)| order.contains(reg));
        }
        hints
    }

    /// The hinted registers, then the others of the class.
    pub fn candidates<'h>(&'h self, id: RangeId, hints: &'h Hints) -> impl Iterator<Item = PhysReg> + Clone + 'h {
        let others = self.orders.of(self.assignment.ranges[id].class).iter().copied();
        hints.iter().map(|&(reg, _)| reg).chain(others.filter(|reg| hints.iter().all(|(hinted, _)| hinted != reg)))
    }

    /// Whether using `reg` would add a save and a restore to the function.
    pub fn is_untouched_callee_saved(&self, reg: PhysReg) -> bool {
        self.orders.is_callee_saved(reg) && !self.assignment.matrix.is_used(reg)
    }

    pub fn free_register(&self, id: RangeId, hints: &Hints) -> Option<PhysReg> {
        let (shape, matrix) = (&self.assignment.ranges[id].shape, &self.assignment.matrix);
        let (is_clobbered, mut untouched) = (matrix.clobber_test(&shape.spans), None);
        for reg in self.candidates(id, hints).filter(|&reg| !is_clobbered(reg)) {
            if untouched.is_some() && self.is_untouched_callee_saved(reg) || !matrix.fits_but_for_calls(shape, reg) {
                continue;
            }
            if !self.is_untouched_callee_saved(reg) {
                return Some(reg);
            }
            untouched = Some(reg);
        }
        untouched
    }

    /// Assigns the free `reg`, unless a hinted register is easy to clear or `id` is better off without one.
    fn take_or_improve(&mut self, id: RangeId, reg: PhysReg, hints: &Hints) {
        let range = &self.assignment.ranges[id];
        if range.accesses.is_empty() && !self.is_worth_bridging(id, reg, hints) {
            return self.spill(id, "nothing reads it, and the slot is cheaper than copies");
        }
        if let Some(&(hinted, cost)) = hints.first().filter(|&&(_, cost)| cost > saving(hints, reg))
            && !self.assignment.matrix.is_clobbered(hinted, &range.shape.spans)
            && let Some((_, victims)) = self.victims(id, hinted, f32::INFINITY)
            && victims
                .iter()
                .map(|&victim| &self.assignment.ranges[victim])
                .all(|victim| victim.saved == 0.0 && victim.rank == Rank::Normal)
            && let cost = cost - self.saved_by(id, &victims)
            && cost > saving(hints, reg) + 1e-4 * hints[0].1
            && self.evict(id, hinted, &victims, cost)
        {
            return;
        }
        if self.assignment.ranges[id].rank == Rank::Normal && self.is_untouched_callee_saved(reg) && self.spare(id, reg)
        {
            return;
        }
        if self.has_short_forms
            && saving(hints, reg) == 0.0
            && let Some(shorter) = self.shortening_register(id)
        {
            return self.assign(id, shorter, 0.0, "it gives an instruction a short form");
        }
        let reason = if saving(hints, reg) > 0.0 { "it is hinted" } else { "it is free" };
        self.assign(id, reg, saving(hints, reg), reason);
    }

    /// What the copies between `id` and `others` cost. Evicting those from a hinted register takes the hint along.
    fn saved_by(&self, id: RangeId, others: &[RangeId]) -> f32 {
        let accesses = &self.assignment.variables.accesses;
        let own = self.assignment.ranges[id].accesses.iter().map(|&access| &accesses[access]);
        let joins = |copy: &&Access| match copy.partner {
            Partner::Variable { access, .. } => accesses[access].range.is_some_and(|range| others.contains(&range)),
            _ => false,
        };
        let gaps = self.assignment.neighbours(self.layout, id).filter(|(neighbour, _)| others.contains(neighbour));
        let at_gaps = gaps.map(|(_, gap)| self.layout.frequencies[self.layout.points.block(gap)]);
        costs::COPY * own.filter(joins).map(|copy| copy.frequency).chain(at_gaps).sum::<f32>()
    }

    /// Whether a live range without accesses costs less in `reg` than in memory.
    fn is_worth_bridging(&self, id: RangeId, reg: PhysReg, hints: &Hints) -> bool {
        let (variable, variables) = (self.assignment.ranges[id].variable, &self.assignment.variables);
        let mut gain = saving(hints, reg);
        for (neighbour, gap) in self.assignment.neighbours(self.layout, id) {
            let frequency = self.layout.frequencies[self.layout.points.block(gap)];
            let is_before = self.assignment.neighbour(variable, gap, true) == Some(neighbour);
            let saved = variables.move_costs(self.layout, variable, gap, frequency)[usize::from(is_before)];
            gain += saved - frequency * costs::COPY;
        }
        gain > 0.0
    }

    pub fn assign(&mut self, id: RangeId, reg: PhysReg, saved: f32, reason: &str) {
        trace!(self.decisions, "assign {} to {}: {reason}", self.assignment.name(id), self.show(reg));
        self.assignment.assign(id, reg);
        self.assignment.ranges[id].saved = saved;
    }

    pub fn show(&self, reg: PhysReg) -> String {
        print::reg(self.function, reg, SubIdx::NONE)
    }

    fn evict_for(&mut self, id: RangeId, hints: &Hints) -> bool {
        let (mut best, mut least) = (None, f32::INFINITY);
        let length = self.assignment.ranges[id].length as f32 / 4.0 + costs::PADDING;
        let is_clobbered = self.assignment.matrix.clobber_test(&self.assignment.ranges[id].shape.spans);
        for reg in self.candidates(id, hints).filter(move |&reg| !is_clobbered(reg)) {
            let hoped = saving(hints, reg);
            let Some((damage, victims)) = self.victims(id, reg, least + hoped / length) else { continue };
            let saved = if hoped > 0.0 { (hoped - self.saved_by(id, &victims)).max(0.0) } else { 0.0 };
            if damage - saved / length < least {
                (least, best) = (damage - saved / length, Some((reg, victims, saved)));
            }
        }
        best.is_some_and(|(reg, victims, saved)| self.evict(id, reg, &victims, saved))
    }

    /// What `id` would have to evict from `reg`, with their total weight, if it may and that is below `limit`.
    /// No call may clobber `reg` there.
    fn victims(&self, id: RangeId, reg: PhysReg, limit: f32) -> Option<(f32, Victims)> {
        let (range, matrix) = (&self.assignment.ranges[id], &self.assignment.matrix);
        if range.evictions == 0 && range.rank == Rank::Normal {
            return None;
        }
        let (mut damage, mut count) = (0.0, 0);
        let victims = matrix.occupants(&range.shape, reg, |victim| {
            let victim = &self.assignment.ranges[victim];
            count += 1;
            damage += victim.weight + victim.saved / (victim.length as f32 / 4.0 + costs::PADDING);
            damage += if victim.rank == Rank::Normal { 0.0 } else { TIGHT_WEIGHT };
            let is_lighter = victim.rank == Rank::Normal && victim.weight < range.weight && count <= MOST_VICTIMS;
            (is_lighter || victim.rank < range.rank) && damage < limit
        })?;
        (!matrix.is_named(&range.shape, reg)).then_some((damage, victims))
    }

    /// Gives `reg` to `id`, unless that is optional and refused.
    fn evict(&mut self, id: RangeId, reg: PhysReg, victims: &[RangeId], saved: f32) -> bool {
        let (assignment, function) = (&self.assignment, &*self.function);
        let reason = || {
            let weigh =
                |&id: &RangeId| format!("{} (weight {:.3e})", assignment.name(id), assignment.ranges[id].weight);
            let victims: Vec<_> = victims.iter().map(weigh).collect();
            format!("{} takes {} from {}", weigh(&id), print::reg(function, reg, SubIdx::NONE), victims.join(", "))
        };
        let cost: f32 = victims.iter().map(|&victim| assignment.ranges[victim].spill_cost).sum();
        if assignment.ranges[id].rank == Rank::Minimal {
            trace!(self.decisions, "evict: {}", reason());
        } else if !self.decisions.allows_because(function, "evict", assignment.anchor(id), cost, reason) {
            return false;
        }
        self.assignment.ranges[id].evictions = self.assignment.ranges[id].evictions.saturating_sub(1);
        for &victim in victims {
            self.assignment.unassign(victim);
            self.enqueue(victim);
        }
        self.assign(id, reg, saved, "it has been cleared");
        true
    }
}
