//! Splitting a live range that cannot have one register throughout.
//!
//! Every split is a minimum cut of the live range's [`SplitGraph`], with the rest taken to be in memory. A *region* is
//! the best that can be done with what is free of one register. To *isolate* the busy parts, each edge is charged a
//! holding cost for the register instead: what is left inside is dense enough to evict others.

mod copies;
mod graph;
mod region;
mod spare;
mod strip;

use graph::{Edge, Part, SplitGraph};
use region::{Search, Wanted};
use strip::Strip;

use super::assign::Allocator;
use super::cut::Network;
use super::ranges::{Plan, RangeId, saving};
use super::variables::AccessId;
use crate::pass::trace;
use crate::target::PhysReg;

/// A live range with more sites than this is not searched for regions until its hot parts have been isolated.
const HUGE: usize = 20_000;
/// Nor is one with more than this, if it is worth less than that share of the instructions that it spans, each taken
/// at the function's mean frequency. A region gains no more than that spill cost.
const LARGE: usize = 600;
const SLIGHT: f32 = 2e-3;
/// A share of a gain that may be an error of rounding.
const NEGLIGIBLE: f32 = 1e-4;

struct Isolation {
    name: &'static str,
    /// For each instruction that is executed while the register is held.
    holding_cost: f32,
    crosses_blocks: bool,
}

const ISOLATIONS: [Isolation; 3] = [
    Isolation { name: "hot region", holding_cost: 0.02, crosses_blocks: true },
    Isolation { name: "block", holding_cost: 0.02, crosses_blocks: false },
    Isolation { name: "run of instructions", holding_cost: 0.4, crosses_blocks: false },
];

impl Plan {
    pub const WHOLE: Plan = Plan { is_deferred: false, regions: 3, isolation: 0 };
    pub const FINAL: Plan = Plan { is_deferred: false, regions: 0, isolation: ISOLATIONS.len() as u8 };
}

#[derive(Default)]
pub struct Splitter {
    graph: SplitGraph,
    network: Network,
    strip: Strip,
    search: Search,
    /// For each node, what being in a register saves there.
    spill_costs: Vec<f32>,
    /// For each site, whether the edge after it may be inside.
    is_open: Vec<bool>,
    /// The best solution so far: which nodes are inside, and which edges may be.
    kept: (Vec<bool>, Vec<bool>),
}

/// A way to divide a live range, and what it saves over spilling all of it.
struct Proposal {
    gain: f32,
    /// The registers that are free for the parts outside, and for those inside.
    regs: [Option<PhysReg>; 2],
    parts: Vec<Part>,
}

impl Splitter {
    fn connect(&mut self) {
        self.network.reset(self.graph.nodes);
        for edge in self.graph.edges.iter() {
            self.network.connect(edge.ends[0], edge.ends[1], [0.0; 2]);
        }
        self.spill_costs.clear();
        self.spill_costs.resize(self.graph.nodes, 0.0);
        for site in self.graph.sites.iter() {
            self.spill_costs[site.node as usize] += site.spill_cost;
        }
    }

    /// Solves the graph, whose nodes have their bias. `share` is the part of leaving and entering again that staying
    /// on an edge costs.
    #[inline]
    fn solve(
        graph: &SplitGraph,
        network: &mut Network,
        floor: f32,
        mut share: impl FnMut(&Edge) -> f32,
    ) -> Option<f32> {
        // The slot is known to be current, as the live range has just been out of its register.
        let mut is_stored = false;
        for (edge, capacity) in graph.edges.iter().zip(&mut network.capacity) {
            let [from, to] = edge.ends.map(|node| node as usize);
            is_stored &= edge.keeps_value;
            if network.bias[from] == f32::NEG_INFINITY && network.bias[to] == f32::NEG_INFINITY {
                (*capacity, is_stored) = ([0.0; 2], true);
                continue;
            }
            let (share, leave) = (share(edge), if is_stored { 0.0 } else { edge.leave });
            *capacity = [(1.0 - share) * leave, (1.0 - share) * edge.enter];
            if share > 0.0 {
                network.bias[from] -= share * leave;
                network.bias[to] -= share * edge.enter;
                is_stored |= share == 1.0;
            }
        }
        network.solve(floor)
    }

    /// Bars the nodes that a register is taken at, and closes the edges on which it is.
    fn block(&mut self, hits: &[u64]) {
        let Splitter { graph, strip, network, is_open, .. } = self;
        is_open.clear();
        is_open.resize(graph.sites.len(), true);
        strip.each(hits, |stretch| match stretch % 2 {
            0 => network.bias[graph.sites[stretch / 2].node as usize] = f32::NEG_INFINITY,
            _ => is_open[stretch / 2] = false,
        });
    }

    fn solve_blocked(&mut self, floor: f32) -> Option<f32> {
        Splitter::solve(&self.graph, &mut self.network, floor, |edge| f32::from(!self.is_open[edge.from as usize]))
    }

    fn keep_solution(&mut self) {
        self.kept.0.clear();
        self.kept.0.extend((0..self.graph.nodes as u32).map(|node| self.network.is_inside(node)));
        std::mem::swap(&mut self.kept.1, &mut self.is_open);
    }

    fn parts(&self, accesses: &[AccessId]) -> Vec<Part> {
        self.graph.parts(accesses, &self.kept.0, &self.kept.1)
    }
}

impl Allocator<'_, '_, '_> {
    /// Returns whether `id` has been replaced by smaller live ranges.
    pub fn split(&mut self, id: RangeId) -> bool {
        let range = &self.assignment.ranges[id];
        let plan = Plan { is_deferred: false, ..range.plan };
        if range.accesses.is_empty() || plan.regions == 0 && usize::from(plan.isolation) == ISOLATIONS.len() {
            return false;
        }
        self.survey(id);
        if plan.regions > 0
            && self.is_worth_searching(id)
            && let Some(region) = self.best_region(id, Wanted { above: 0.0, opens_callee_saved: true })
            && self.divide(id, region, "region", [Plan { regions: plan.regions - 1, ..plan }; 2])
        {
            return true;
        }
        for (isolation, next) in ISOLATIONS.iter().zip(1..).skip(plan.isolation.into()) {
            let Some(proposal) = self.isolate(id, isolation) else { return false };
            let plans = [Plan::FINAL, Plan { regions: plan.regions.max(1), isolation: next, ..plan }];
            if proposal.parts.len() > 1 && self.divide(id, proposal, isolation.name, plans) {
                return true;
            }
        }
        false
    }

    fn is_worth_searching(&self, id: RangeId) -> bool {
        let (range, sites) = (&self.assignment.ranges[id], self.splitter.graph.sites.len());
        let spanned = self.layout.mean_frequency * range.length as f32 / 4.0;
        sites <= LARGE || sites <= HUGE && range.spill_cost >= SLIGHT * spanned
    }

    fn survey(&mut self, id: RangeId) {
        self.splitter.graph.survey(self.function, self.layout, &self.assignment, id);
        self.splitter.connect();
    }

    /// `None` if no part of `id` is worth a register at that holding cost.
    fn isolate(&mut self, id: RangeId, isolation: &Isolation) -> Option<Proposal> {
        let Splitter { graph, network, is_open, .. } = &mut self.splitter;
        network.bias.fill(0.0);
        for site in &graph.sites {
            let is_barred = site.is_boundary && !isolation.crosses_blocks;
            network.bias[site.node as usize] +=
                if is_barred { f32::NEG_INFINITY } else { site.spill_cost + site.hint_cost / 2.0 };
        }
        is_open.clear();
        is_open.resize(graph.sites.len(), false);
        let gain = Splitter::solve(graph, network, NEGLIGIBLE * self.assignment.ranges[id].spill_cost, |edge| {
            let share = isolation.holding_cost * graph.edge_span(edge).instructions() * edge.frequency
                / (edge.leave + edge.enter);
            is_open[edge.from as usize] = share < 1.0;
            share.min(1.0)
        })?;
        self.splitter.keep_solution();
        Some(Proposal { gain, regs: [None; 2], parts: self.splitter.parts(&self.assignment.ranges[id].accesses) })
    }

    /// Replaces `id` by the parts, unless that is refused. `plans` are for those outside and those inside.
    fn divide(&mut self, id: RangeId, proposal: Proposal, kind: &str, plans: [Plan; 2]) -> bool {
        let (assignment, target, count) = (&self.assignment, &self.function.target, proposal.parts.len());
        let reason = || {
            let place = proposal.regs[1]
                .or(proposal.regs[0])
                .map_or(String::new(), |reg| format!(" for ${}", target.reg_name(reg)));
            format!("{} is cut into {count} by {kind}{place}", assignment.name(id))
        };
        if !self.decisions.allows_because(self.function, "split", assignment.anchor(id), -proposal.gain, reason) {
            return false;
        }
        self.assignment.unassign(id);
        let variable = self.retire(id);
        let mut made = Vec::with_capacity(count);
        for Part { is_inside, spans, accesses } in proposal.parts {
            let part = self.assignment.add_part(
                self.function,
                self.layout,
                variable,
                (spans, accesses),
                plans[usize::from(is_inside)],
            );
            let spans = &self.assignment.ranges[part].shape.spans;
            let from = self.layout.points.show(spans[0].start);
            trace!(
                self.decisions,
                "\t{} starts at {from}, {}",
                self.assignment.name(part),
                if is_inside { "inside" } else { "outside" }
            );
            made.push((part, proposal.regs[usize::from(is_inside)]));
        }
        for (part, reg) in made {
            let range = &self.assignment.ranges[part];
            match reg.filter(|reg| {
                self.orders.of(range.class).contains(reg) && self.assignment.matrix.fits(&range.shape, *reg)
            }) {
                Some(reg) => self.assign(part, reg, saving(&self.usable_hints(part), reg), "it is the region's"),
                None => self.enqueue(part),
            }
        }
        true
    }
}
