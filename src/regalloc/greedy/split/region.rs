//! The search for a *region*: the best that a live range can do with what is free of one register.

use super::graph::Site;
use super::{NEGLIGIBLE, Proposal, Splitter};
use crate::regalloc::greedy::assign::Allocator;
use crate::regalloc::greedy::ranges::{LiveRange, RangeId};
use crate::target::PhysReg;

/// How many registers are tried. They are those that are free at the most valuable sites.
const CANDIDATES: usize = 5;
/// A long live range tries fewer, so that about this many sites are examined.
const SEARCH_SIZE: usize = 4_000;
const FEWEST_CANDIDATES: usize = 2;

/// Which regions count.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// They gain more than this.
    pub above: f32,
    pub opens_callee_saved: bool,
}

#[derive(Clone, Copy)]
struct Candidate {
    reg: PhysReg,
    /// Where its hits start.
    hits: usize,
    /// What its first use costs, and the most that it could gain after that.
    first_use_cost: f32,
    ceiling: f32,
    /// It would save a copy somewhere.
    is_hinted: bool,
    /// Every instruction of the live range can take it.
    suits_all: bool,
}

#[derive(Default)]
pub struct Search {
    /// The most promising comes first.
    candidates: Vec<Candidate>,
    hits: Vec<u64>,
    /// The sites that have a hint.
    hinted_sites: Vec<usize>,
    tried: Vec<Candidate>,
}

impl Allocator<'_, '_, '_> {
    pub(super) fn best_region(&mut self, id: RangeId, wanted: Wanted) -> Option<Proposal> {
        let (gain, reg) = self.find_region(id, wanted)?;
        let parts = self.splitter.parts(&self.assignment.ranges[id].accesses);
        parts.iter().any(|part| part.is_inside).then_some(Proposal { gain, regs: [None, Some(reg)], parts })
    }

    /// The gain and the register of a region of the live range that has been surveyed. The splitter keeps its solution.
    fn find_region(&mut self, id: RangeId, wanted: Wanted) -> Option<(f32, PhysReg)> {
        let (mut best, mut floor) = (None, wanted.above.max(NEGLIGIBLE * self.assignment.ranges[id].spill_cost));
        let mut search = std::mem::take(&mut self.splitter.search);
        self.splitter.strip.lay(&self.splitter.graph);
        self.list_candidates(&mut search, id, wanted.opens_callee_saved);
        let most = CANDIDATES.min(1 + SEARCH_SIZE / self.splitter.graph.sites.len()).max(FEWEST_CANDIDATES);
        let length = self.splitter.strip.len();
        let hits = |candidate: &Candidate| &search.hits[candidate.hits..][..length];
        search.tried.clear();
        for candidate in &search.candidates {
            if candidate.ceiling <= floor || search.tried.len() == most {
                break;
            }
            let is_as_good = |other: &Candidate| {
                other.suits_all
                    && other.first_use_cost <= candidate.first_use_cost
                    && hits(other).iter().zip(hits(candidate)).all(|(theirs, ours)| theirs & !ours == 0)
            };
            if !candidate.is_hinted && search.tried.iter().any(is_as_good) {
                continue;
            }
            search.tried.push(*candidate);
            self.set_up_cut(id, candidate, hits(candidate), &search.hinted_sites);
            if let Some(gain) = self
                .splitter
                .solve_blocked(floor + candidate.first_use_cost)
                .map(|gain| gain - candidate.first_use_cost)
            {
                self.splitter.keep_solution();
                (best, floor) = (Some((gain, candidate.reg)), gain * (1.0 + NEGLIGIBLE));
            }
        }
        self.splitter.search = search;
        best
    }

    fn list_candidates(&self, search: &mut Search, id: RangeId, opens_callee_saved: bool) {
        let (range, Splitter { graph, strip, .. }) = (&self.assignment.ranges[id], &self.splitter);
        let Search { candidates, hits, hinted_sites, .. } = search;
        candidates.clear();
        hits.clear();
        hinted_sites.clear();
        let (mut total, save_cost) = (0.0, self.next_save_cost(id));
        for (index, site) in graph.sites.iter().enumerate() {
            total += site.spill_cost.max(0.0);
            hinted_sites.extend(site.hint.map(|_| index));
        }
        for &reg in self.orders.of(self.assignment.variables.all[range.variable].widest) {
            let first_use_cost = if self.is_untouched_callee_saved(reg) { save_cost } else { 0.0 };
            if first_use_cost > 0.0 && !opens_callee_saved {
                continue;
            }
            let start = hits.len();
            hits.resize(start + strip.len(), 0);
            self.find_hits(range, reg, &mut hits[start..]);
            let hinted = hinted_sites.iter().map(|&site| &graph.sites[site]).filter(|site| site.hint == Some(reg));
            let bonus = |site: &Site| (site.spill_cost + site.hint_cost).max(0.0) - site.spill_cost.max(0.0);
            let ceiling =
                total - strip.lost(&hits[start..], graph) + hinted.clone().map(bonus).sum::<f32>() - first_use_cost;
            let suits_all = self.function.target.class_contains(range.class, reg);
            candidates.push(Candidate {
                reg,
                hits: start,
                first_use_cost,
                ceiling,
                is_hinted: hinted.count() > 0,
                suits_all,
            });
        }
        candidates.sort_by(|a, b| b.ceiling.total_cmp(&a.ceiling));
    }

    pub(super) fn find_hits(&self, range: &LiveRange, reg: PhysReg, hits: &mut [u64]) {
        let (matrix, Splitter { graph, strip, .. }) = (&self.assignment.matrix, &self.splitter);
        strip.find_hits(matrix.rows_of(reg), hits);
        let is_free = |stretch| matrix.fits_within(&range.shape, graph.span(stretch), reg);
        if !range.shape.lanes.is_empty() {
            return strip.clear_hits(hits, 0..strip.len(), is_free);
        }
        for share in range.shape.shares.iter().filter(|share| share.whole == reg) {
            let is_shared = |stretch| !graph.span(stretch).common(share.span).is_empty();
            strip.clear_hits(hits, strip.windows_of(share.span), |stretch| is_shared(stretch) && is_free(stretch));
        }
    }

    /// Gives each node what having the register there saves, or minus infinity, and marks the edges that are blocked.
    fn set_up_cut(&mut self, id: RangeId, candidate: &Candidate, hits: &[u64], hinted_sites: &[usize]) {
        let Splitter { graph, network, spill_costs, .. } = &mut self.splitter;
        network.bias.copy_from_slice(spill_costs);
        for site in hinted_sites.iter().map(|&site| &graph.sites[site]).filter(|site| site.hint == Some(candidate.reg))
        {
            network.bias[site.node as usize] += site.hint_cost;
        }
        self.splitter.block(hits);
        if candidate.suits_all {
            return;
        }
        let (assignment, target) = (&self.assignment, &self.function.target);
        let Splitter { graph, network, .. } = &mut self.splitter;
        for site in &graph.sites {
            let mut accesses = assignment.ranges[id].accesses[site.accesses()].iter();
            if !accesses
                .all(|&access| target.class_contains(assignment.variables.accesses[access].class, candidate.reg))
            {
                network.bias[site.node as usize] = f32::NEG_INFINITY;
            }
        }
    }
}
