//! Splits after which no part is in memory: the parts are in different registers, and copies join them.

use super::{NEGLIGIBLE, Proposal, Splitter};
use crate::mir::Diagnostic;
use crate::regalloc::greedy::assign::Allocator;
use crate::regalloc::greedy::costs;
use crate::regalloc::greedy::ranges::{Plan, RangeId, Rank};
use crate::target::PhysReg;

/// Copies are not worth a search if they are less than this share of all that the function executes.
const SLIGHT: f32 = 1e-3;

impl Allocator<'_, '_, '_> {
    /// Once all live ranges have registers: lets each have a hinted register where that is free, if the copies that
    /// this adds run less often than those that it saves.
    pub fn split_around_hints(&mut self) -> Result<(), Diagnostic> {
        let points = &self.layout.points;
        let least = SLIGHT * self.layout.run_length();
        for id in self.assignment.ranges.indices() {
            let range = &self.assignment.ranges[id];
            let Some(own) = range.reg.filter(|_| range.has_copy || range.has_split_point) else { continue };
            let spans = &range.shape.spans;
            // Within one block, a new copy runs as often as the one that it replaces.
            if points.block(spans[0].start) == points.block(spans[spans.len() - 1].end - 1)
                || range.rank != Rank::Normal
                || self.assignment.variables.all[range.variable].is_confined
            {
                continue;
            }
            let mut hints = self.usable_hints(id);
            hints.retain(|&mut (reg, cost)| {
                cost > least && !self.function.target.overlap(reg, own) && !self.is_untouched_callee_saved(reg)
            });
            if let Some(proposal) = self.best_hint_region(id, own, hints.iter().take(2).map(|&(reg, _)| reg), least) {
                self.divide(id, proposal, "hint", [Plan::FINAL; 2]);
            }
        }
        self.empty_queue()
    }

    fn best_hint_region(
        &mut self,
        id: RangeId,
        own: PhysReg,
        hints: impl Iterator<Item = PhysReg>,
        least: f32,
    ) -> Option<Proposal> {
        let mut hints = hints.peekable();
        hints.peek()?;
        self.survey(id);
        self.splitter.strip.lay(&self.splitter.graph);
        for edge in self.splitter.graph.edges.iter_mut() {
            (edge.leave, edge.enter) = (costs::COPY * edge.frequency, costs::COPY * edge.frequency);
        }
        let (mut best, mut floor) = (None, least / 2.0);
        for reg in hints {
            let mut hits = vec![0; self.splitter.strip.len()];
            self.find_hits(&self.assignment.ranges[id], reg, &mut hits);
            let Splitter { graph, network, .. } = &mut self.splitter;
            network.bias.fill(0.0);
            for site in graph.sites.iter().filter(|site| site.hint == Some(reg) || site.hint == Some(own)) {
                network.bias[site.node as usize] +=
                    if site.hint == Some(reg) { site.hint_cost } else { -site.hint_cost };
            }
            self.splitter.block(&hits);
            if let Some(gain) = self.splitter.solve_blocked(floor) {
                self.splitter.keep_solution();
                (best, floor) = (Some((gain, reg)), gain * (1.0 + NEGLIGIBLE));
            }
        }
        let (gain, reg) = best?;
        let parts = self.splitter.parts(&self.assignment.ranges[id].accesses);
        Some(Proposal { gain, regs: [Some(own), Some(reg)], parts })
    }

    /// Where its instructions need a narrow class, lets `id` wait between them in a free register of a wider one. On
    /// AMDGPU, that keeps a value in an accumulator register. Returns whether it did.
    pub fn split_around_accesses(&mut self, id: RangeId) -> bool {
        let range = &self.assignment.ranges[id];
        let whole = &self.assignment.variables.all[range.variable];
        if whole.widest == range.class || whole.is_confined || !whole.constants.is_empty() || range.accesses.is_empty()
        {
            return false;
        }
        let is_free = |&&reg: &&PhysReg| {
            !self.function.target.class_contains(range.class, reg)
                && !self.is_untouched_callee_saved(reg)
                && self.assignment.matrix.fits(&range.shape, reg)
        };
        let Some(&reg) = self.orders.of(whole.widest).iter().find(is_free) else { return false };
        let gain = range.spill_cost / 2.0;
        self.survey(id);
        let (graph, assignment) = (&self.splitter.graph, &self.assignment);
        let (accesses, mut is_narrow) = (&assignment.ranges[id].accesses, vec![false; graph.nodes]);
        for site in &graph.sites {
            let mut classes =
                accesses[site.accesses()].iter().map(|&access| assignment.variables.accesses[access].class);
            is_narrow[site.node as usize] |= classes.any(|class| !self.function.target.class_contains(class, reg));
        }
        let is_open: Vec<bool> = (0..graph.sites.len()).map(|site| graph.is_next_at_once(site)).collect();
        let parts = graph.parts(accesses, &is_narrow, &is_open);
        parts.len() > 1 && self.divide(id, Proposal { gain, regs: [Some(reg), None], parts }, "class", [Plan::FINAL; 2])
    }
}
