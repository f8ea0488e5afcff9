//! Sparing a callee-saved register. Its first use costs a save and a restore, which a live range may do without.

use super::Proposal;
use super::region::Wanted;
use crate::analysis::points::Span;
use crate::regalloc::greedy::assign::Allocator;
use crate::regalloc::greedy::costs;
use crate::regalloc::greedy::ranges::{Plan, RangeId};
use crate::regalloc::greedy::variables::{AccessId, Partner};
use crate::target::PhysReg;

/// By this much the probabilities are taken to overrate a call that need not run.
const DOUBT: f32 = 3.0;
/// In instructions for each call of the function.
const LONG_RUN: f32 = 1000.0;
/// Code is hot if it runs more often than this for each call of the function.
const HOT: f32 = 4.0;

impl Allocator<'_, '_, '_> {
    /// Defers, splits or spills `id` if that costs less than the first use of `reg`. Returns whether it did.
    pub fn spare(&mut self, id: RangeId, reg: PhysReg) -> bool {
        let price = self.next_save_cost(id);
        if price == 0.0 || self.is_next_save_free() {
            return false;
        }
        let range = &self.assignment.ranges[id];
        let plan = Plan { is_deferred: false, ..range.plan };
        // It waits first, as others may yet pay for such a register.
        if !range.plan.is_deferred {
            let may_be_cheaper = self.may_do_without(id, price);
            if may_be_cheaper {
                self.defer(id);
            }
            return may_be_cheaper;
        }
        // What costs less than one instruction in memory is not worth a search.
        let (cost, region) =
            if range.spill_cost < costs::COPY { (range.spill_cost, None) } else { self.do_without(id, price) };
        // A formula is priced as repeated, but it is reloaded wherever its inputs end up without registers.
        let is_formula = self.assignment.variables.all[self.assignment.ranges[id].variable].formula.is_some();
        let is_surely_cheap = cost < costs::CALLEE_SAVED && !is_formula;
        if cost >= price || !is_surely_cheap && self.leaves_hot_spill_code(id, region.as_ref()) {
            return false;
        }
        let (assignment, name) = (&self.assignment, self.function.target.reg_name(reg));
        let reason = || format!("{} costs less in memory than a first use of ${name}", assignment.name(id));
        if !self.decisions.allows_because(self.function, "spare", assignment.anchor(id), cost, reason) {
            return false;
        }
        match region {
            Some(region) => self.divide(id, region, "region", [Plan { regions: plan.regions - 1, ..plan }; 2]),
            None => {
                self.spill(id, "it spares a callee-saved register");
                true
            }
        }
    }

    /// What `id` may cost in memory before it makes the first use of a callee-saved register.
    ///
    /// Branch probabilities are mostly guesses. They underrate the loops in which registers run out, so a live range
    /// that crosses no call takes the register. They overrate the paths with calls, which often handle the rare case.
    /// That matters only in a function so short that its saves do.
    pub(super) fn next_save_cost(&self, id: RangeId) -> f32 {
        let (function, assignment, layout) = (&*self.function, &self.assignment, self.layout);
        let mut calls = assignment.matrix.calls_in(&assignment.ranges[id].shape.spans).peekable();
        if calls.peek().is_none() {
            return 0.0;
        }
        let always_runs = |call| (layout.frequencies[layout.points.block(call)] - 1.0).abs() < 0.01;
        let doubt = if layout.run_length() > LONG_RUN || calls.any(always_runs) { 1.0 } else { DOUBT };
        let class = assignment.variables.all[assignment.ranges[id].variable].widest;
        let saved = function.target.members(class).iter().filter(|&&reg| {
            self.orders.is_callee_saved(reg) && (assignment.matrix.is_used(reg) || function.reserved.contains(reg))
        });
        let completes_pair = function.target.description.saves_in_pairs && saved.count() % 2 == 1;
        doubt * if completes_pair { costs::SECOND_OF_PAIR } else { costs::CALLEE_SAVED }
    }

    /// Whether `id` would be stored or loaded in a hot loop, if only `region` stayed in a register. No doubt about
    /// calls excuses that.
    fn leaves_hot_spill_code(&self, id: RangeId, region: Option<&Proposal>) -> bool {
        let (layout, range, variables) = (self.layout, &self.assignment.ranges[id], &self.assignment.variables);
        let at_gap =
            |point| if layout.points.is_gap(point) { layout.frequencies[layout.points.block(point)] } else { 0.0 };
        let is_hot = |accesses: &[AccessId], spans: &[Span]| {
            // One store may serve all the ways into memory.
            let stores: f32 = spans.iter().map(|span| at_gap(span.start)).sum();
            stores.min(variables.all[range.variable].write_frequency) > HOT
                || spans.iter().any(|span| at_gap(span.end) > HOT)
                || accesses.iter().any(|&access| variables.accesses[access].frequency > HOT)
        };
        match region {
            Some(region) => region.parts.iter().any(|part| !part.is_inside && is_hot(&part.accesses, &part.spans)),
            None => is_hot(&range.accesses, &range.shape.spans),
        }
    }

    /// A function that always calls must keep the stack aligned. While it has nothing else in its frame, the first
    /// register that it saves takes the place of the padding.
    fn is_next_save_free(&self) -> bool {
        let (function, matrix) = (&*self.function, &self.assignment.matrix);
        function.target.pads_frames_by_saving()
            && function.frame.objects.is_empty()
            && self.layout.live.mask_insts.first().is_some_and(|&call| function.parent(call) == function.layout[0])
            && !function.callee_saved().iter().any(|&reg| matrix.is_used(reg))
    }

    /// The least that `id` costs with no new callee-saved register, and the region for that, unless it is spilled.
    fn do_without(&mut self, id: RangeId, price: f32) -> (f32, Option<Proposal>) {
        self.survey(id);
        let spilled: f32 = self.splitter.graph.sites.iter().map(|site| site.spill_cost.max(0.0)).sum();
        let wanted = Wanted { above: spilled - price, opens_callee_saved: false };
        let region = (self.assignment.ranges[id].plan.regions > 0).then(|| self.best_region(id, wanted)).flatten();
        (spilled - region.as_ref().map_or(0.0, |region| region.gain), region)
    }

    /// A quick guess whether memory is cheaper for `id` than a callee-saved register with the copies that that needs:
    /// throughout, or across its calls. Of the calls between two accesses, only the most frequent counts.
    fn may_do_without(&self, id: RangeId, price: f32) -> bool {
        let (range, variables) = (&self.assignment.ranges[id], &self.assignment.variables);
        let accesses = range.accesses.iter().map(|&access| &variables.accesses[access]);
        let copies = accesses.clone().filter(|access| matches!(access.partner, Partner::Fixed(_)));
        let price = price + copies.map(|copy| costs::COPY * copy.frequency).sum::<f32>();
        if range.spill_cost < price || range.plan.regions == 0 {
            return range.spill_cost < price;
        }
        let mut later = accesses.peekable();
        let (mut stores, mut fills, mut pending) = (0.0f32, 0.0, [0.0f32; 2]);
        for call in self.assignment.matrix.calls_in(&range.shape.spans) {
            while later.next_if(|access| access.at < call).is_some() {
                let [store, fill] = std::mem::take(&mut pending);
                (stores, fills) = (stores + store, fills + fill);
            }
            let frequency = self.layout.frequencies[self.layout.points.block(call)];
            let [store, fill] = variables.move_costs(self.layout, range.variable, call, frequency);
            pending = [pending[0].max(store), pending[1].max(fill)];
            let at_defs = costs::STORE * variables.all[range.variable].write_frequency;
            if (stores + pending[0]).min(at_defs) + fills + pending[1] >= price {
                return false;
            }
        }
        true
    }
}
