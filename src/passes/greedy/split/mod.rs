//! Splitting a piece that cannot have one register throughout.
//!
//! Every split is a minimum cut of the piece's [`Route`], with the rest taken to be in memory. A *region* is the best
//! that can be done with what is free of one register. To *isolate* the busy parts, each leg is charged a rent for
//! the register instead: what is left inside is dense enough to evict others.

mod region;
mod route;
mod spare;
mod strip;

use region::{Search, Wanted};
use route::{Leg, Part, Route};
use strip::Strip;

use super::assign::Allocator;
use super::cut::Graph;
use super::pieces::{PieceId, Plan, saving};
use super::variables::AccessId;
use crate::passes::context::trace;
use crate::target::PhysReg;

/// A piece with more stops than this is not searched for regions until its hot parts have been isolated.
const HUGE: usize = 20_000;
/// Nor is one with more than this, if it is worth less than that share of the instructions that it spans, each taken
/// at the function's mean frequency. A region gains no more than that worth.
const LARGE: usize = 600;
const SLIGHT: f32 = 2e-3;
/// A share of a gain that may be an error of rounding.
const NEGLIGIBLE: f32 = 1e-4;

struct Isolation {
    name: &'static str,
    /// For each instruction that is executed while the register is held.
    rent: f32,
    crosses_blocks: bool,
}

const ISOLATIONS: [Isolation; 3] = [
    Isolation { name: "hot region", rent: 0.02, crosses_blocks: true },
    Isolation { name: "block", rent: 0.02, crosses_blocks: false },
    Isolation { name: "run of instructions", rent: 0.4, crosses_blocks: false },
];

impl Plan {
    pub const WHOLE: Plan = Plan { is_deferred: false, regions: 3, isolation: 0 };
    pub const FINAL: Plan = Plan { is_deferred: false, regions: 0, isolation: ISOLATIONS.len() as u8 };
}

#[derive(Default)]
pub struct Splitter {
    route: Route,
    graph: Graph,
    strip: Strip,
    search: Search,
    /// For each node, what being in a register saves there.
    worths: Vec<f32>,
    /// For each stop, whether the leg after it may be inside.
    is_open: Vec<bool>,
    /// The best solution so far: which nodes are inside, and which legs may be.
    kept: (Vec<bool>, Vec<bool>),
}

/// A way to divide a piece, and what it saves over spilling all of it.
struct Proposal {
    gain: f32,
    reg: Option<PhysReg>,
    parts: Vec<Part>,
}

impl Splitter {
    fn connect(&mut self) {
        self.graph.reset(self.route.nodes);
        self.route.legs.iter().for_each(|leg| self.graph.connect(leg.ends[0], leg.ends[1], [0.0; 2]));
        self.worths.clear();
        self.worths.resize(self.route.nodes, 0.0);
        self.route.stops.iter().for_each(|stop| self.worths[stop.node as usize] += stop.worth);
    }

    /// Solves the route, whose nodes have their bias. `toll` is the share of leaving and entering again that staying
    /// on a leg costs.
    #[inline]
    fn solve(route: &Route, graph: &mut Graph, floor: f32, mut toll: impl FnMut(&Leg) -> f32) -> Option<f32> {
        // The slot is known to be current, as the piece has just been out of its register.
        let mut is_stored = false;
        for (leg, capacity) in route.legs.iter().zip(&mut graph.capacity) {
            let [from, to] = leg.ends.map(|node| node as usize);
            is_stored &= leg.keeps_value;
            if graph.bias[from] == f32::NEG_INFINITY && graph.bias[to] == f32::NEG_INFINITY {
                (*capacity, is_stored) = ([0.0; 2], true);
                continue;
            }
            let (toll, leave) = (toll(leg), if is_stored { 0.0 } else { leg.leave });
            *capacity = [(1.0 - toll) * leave, (1.0 - toll) * leg.enter];
            if toll > 0.0 {
                graph.bias[from] -= toll * leave;
                graph.bias[to] -= toll * leg.enter;
                is_stored |= toll == 1.0;
            }
        }
        graph.solve(floor)
    }

    fn solve_blocked(&mut self, floor: f32) -> Option<f32> {
        Splitter::solve(&self.route, &mut self.graph, floor, |leg| f32::from(!self.is_open[leg.from as usize]))
    }

    fn keep_solution(&mut self) {
        self.kept.0.clear();
        self.kept.0.extend((0..self.route.nodes as u32).map(|node| self.graph.is_inside(node)));
        std::mem::swap(&mut self.kept.1, &mut self.is_open);
    }

    fn parts(&self, accesses: &[AccessId]) -> Vec<Part> {
        self.route.parts(accesses, &self.kept.0, &self.kept.1)
    }
}

impl Allocator<'_, '_, '_> {
    /// Returns whether `id` has been replaced by smaller pieces.
    pub fn split(&mut self, id: PieceId) -> bool {
        let piece = &self.board.pieces[id];
        let plan = Plan { is_deferred: false, ..piece.plan };
        if piece.accesses.is_empty() || plan.regions == 0 && usize::from(plan.isolation) == ISOLATIONS.len() {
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

    fn is_worth_searching(&self, id: PieceId) -> bool {
        let (piece, stops) = (&self.board.pieces[id], self.splitter.route.stops.len());
        let spanned = self.layout.mean_frequency * piece.length as f32 / 4.0;
        stops <= LARGE || stops <= HUGE && piece.worth >= SLIGHT * spanned
    }

    fn survey(&mut self, id: PieceId) {
        self.splitter.route.survey(self.function, self.layout, &self.board, id);
        self.splitter.connect();
    }

    /// `None` if no part of `id` is worth a register at that rent.
    fn isolate(&mut self, id: PieceId, isolation: &Isolation) -> Option<Proposal> {
        let Splitter { route, graph, is_open, .. } = &mut self.splitter;
        graph.bias.fill(0.0);
        for stop in &route.stops {
            let is_barred = stop.is_boundary && !isolation.crosses_blocks;
            graph.bias[stop.node as usize] +=
                if is_barred { f32::NEG_INFINITY } else { stop.worth + stop.wish_cost / 2.0 };
        }
        is_open.clear();
        is_open.resize(route.stops.len(), false);
        let gain = Splitter::solve(route, graph, NEGLIGIBLE * self.board.pieces[id].worth, |leg| {
            let toll = isolation.rent * route.leg_span(leg).instructions() * leg.frequency / (leg.leave + leg.enter);
            is_open[leg.from as usize] = toll < 1.0;
            toll.min(1.0)
        })?;
        self.splitter.keep_solution();
        Some(Proposal { gain, reg: None, parts: self.splitter.parts(&self.board.pieces[id].accesses) })
    }

    /// Replaces `id` by the parts, unless that is refused. `plans` are for those outside and those inside.
    fn divide(&mut self, id: PieceId, proposal: Proposal, kind: &str, plans: [Plan; 2]) -> bool {
        let (board, target, count) = (&self.board, &self.function.target, proposal.parts.len());
        let reason = || {
            let place = proposal.reg.map_or(String::new(), |reg| format!(" for ${}", target.reg_name(reg)));
            format!("{} is cut into {count} by {kind}{place}", board.name(id))
        };
        if !self.context.allows_because(self.function, "split", board.anchor(id), -proposal.gain, reason) {
            return false;
        }
        let variable = self.retire(id);
        let mut made = Vec::with_capacity(count);
        for Part { is_inside, spans, accesses } in proposal.parts {
            let part = self.board.add_part(
                self.function,
                self.layout,
                variable,
                (spans, accesses),
                plans[usize::from(is_inside)],
            );
            let spans = &self.board.pieces[part].shape.spans;
            let from = self.layout.points.show(spans[0].from);
            trace!(
                self.context,
                "\t{} starts at {from}, {}",
                self.board.name(part),
                if is_inside { "inside" } else { "outside" }
            );
            made.push((part, proposal.reg.filter(|_| is_inside)));
        }
        for (part, reg) in made {
            let piece = &self.board.pieces[part];
            match reg
                .filter(|reg| self.orders.of(piece.class).contains(reg) && self.board.matrix.fits(&piece.shape, *reg))
            {
                Some(reg) => self.assign(part, reg, saving(&self.usable_hints(part), reg), "it is the region's"),
                None => self.enqueue(part),
            }
        }
        true
    }
}
