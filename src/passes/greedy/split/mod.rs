//! Splitting a piece that cannot have one register throughout.
//!
//! Every split is a minimum cut of the piece's [`Route`], with the rest taken to be in memory. A *region* is the best
//! that can be done with what is free of one register. To *isolate* the busy parts, each leg is charged a rent for
//! the register instead: what is left inside is dense enough to evict others.

mod route;

use route::{Leg, Part, Route, Stop};

use super::assign::Allocator;
use super::costs;
use super::cut::Graph;
use super::pieces::{PieceId, Plan, saving};
use super::points::Span;
use super::row::Overlay;
use super::variables::AccessId;
use crate::passes::context::trace;
use crate::target::PhysReg;

/// How many registers are tried for a region. They are those that are free at the most valuable stops.
const CANDIDATES: usize = 24;
/// A long piece tries fewer, so that about this many stops are examined.
const SEARCH_SIZE: usize = 60_000;
const FEWEST_CANDIDATES: usize = 4;
/// A piece with more stops than this is not searched for regions until its hot parts have been isolated.
const HUGE: usize = 20_000;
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
    pub const WHOLE: Plan = Plan { is_deferred: false, regions: 4, isolation: 0 };
    pub const FINAL: Plan = Plan { is_deferred: false, regions: 0, isolation: ISOLATIONS.len() as u8 };
}

#[derive(Default)]
pub struct Splitter {
    route: Route,
    graph: Graph,
    /// For each leg, whether it may be inside.
    is_open: Vec<bool>,
    /// The best solution so far: which nodes are inside, and which legs may be.
    kept: (Vec<bool>, Vec<bool>),
    overlay: Overlay,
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
        for leg in &self.route.legs {
            self.graph.connect(self.route.stops[leg.from].node, self.route.stops[leg.from + 1].node, [0.0; 2]);
        }
    }

    /// Solves the route. `toll` is the share of leaving and entering again that staying on a leg costs.
    fn solve(&mut self, worth: impl Fn(&Stop) -> f32, toll: impl Fn(&Leg) -> f32, floor: f32) -> Option<f32> {
        let (Route { stops, legs, .. }, graph) = (&self.route, &mut self.graph);
        graph.bias.fill(0.0);
        stops.iter().for_each(|stop| graph.bias[stop.node as usize] += worth(stop));
        self.is_open.clear();
        // The stop up to which the slot is known to be current, as the piece has just been out of its register.
        let mut stored_until = None;
        for (leg, capacity) in legs.iter().zip(&mut graph.capacity) {
            let (from, to) = (stops[leg.from].node as usize, stops[leg.from + 1].node as usize);
            let is_stored = stored_until == Some(leg.from) && !stops[leg.from].writes;
            let is_idle = graph.bias[from] == f32::NEG_INFINITY && graph.bias[to] == f32::NEG_INFINITY;
            let (toll, leave) =
                (if is_idle { 1.0 } else { toll(leg).min(1.0) }, if is_stored { 0.0 } else { leg.leave });
            graph.bias[from] -= toll * leave;
            graph.bias[to] -= toll * leg.enter;
            *capacity = [(1.0 - toll) * leave, (1.0 - toll) * leg.enter];
            self.is_open.push(toll < 1.0);
            stored_until = (is_stored || toll == 1.0).then_some(leg.from + 1);
        }
        graph.solve(floor)
    }

    fn keep_solution(&mut self) {
        self.kept.0.clear();
        self.kept.0.extend((0..self.route.nodes as u32).map(|node| self.graph.is_inside(node)));
        std::mem::swap(&mut self.kept.1, &mut self.is_open);
    }

    fn parts(&self, accesses: &[AccessId]) -> Vec<Part> {
        self.route.parts(accesses, |node| self.kept.0[node as usize], &self.kept.1)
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
        let is_huge = self.splitter.route.stops.len() > HUGE;
        if plan.regions > 0
            && !is_huge
            && let Some(region) = self.best_region(id, true)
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

    /// Defers, splits or spills `id` if that costs less than the first use of the callee-saved `reg`. Returns whether it did.
    pub fn spare(&mut self, id: PieceId, reg: PhysReg) -> bool {
        let plan = Plan { is_deferred: false, ..self.board.pieces[id].plan };
        self.survey(id);
        let spilled: f32 = self.splitter.route.stops.iter().map(|stop| stop.worth.max(0.0)).sum();
        let region = (plan.regions > 0).then(|| self.best_region(id, false)).flatten();
        let cost = spilled - region.as_ref().map_or(0.0, |region| region.gain);
        if cost >= costs::CALLEE_SAVED {
            return false;
        }
        // Others may yet pay for such a register.
        if !self.board.pieces[id].plan.is_deferred {
            self.defer(id);
            return true;
        }
        let (board, name) = (&self.board, self.function.target.reg_name(reg));
        let reason = || format!("{} costs less in memory than a first use of ${name}", board.name(id));
        if !self.context.allows_because(self.function, "spare", board.anchor(id), cost, reason) {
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

    fn survey(&mut self, id: PieceId) {
        self.splitter.route.survey(self.function, self.layout, &self.board, id);
        self.splitter.connect();
    }

    /// What having `reg` at a stop of `id` saves, or minus infinity if it cannot be had.
    fn worth_in(&self, id: PieceId, reg: PhysReg, fits: impl Fn(Span) -> bool) -> impl Fn(&Stop) -> f32 {
        let (piece, target) = (&self.board.pieces[id], &self.function.target);
        let allows = move |&access: &AccessId| target.class_contains(self.board.variables.accesses[access].class, reg);
        let suits_all = target.class_contains(piece.class, reg);
        move |stop| match fits(stop.span) && (suits_all || piece.accesses[stop.accesses.clone()].iter().all(allows)) {
            true => stop.worth + stop.wish.filter(|&(wished, _)| wished == reg).map_or(0.0, |(_, cost)| cost),
            false => f32::NEG_INFINITY,
        }
    }

    fn fee(&self, reg: PhysReg) -> f32 {
        if self.is_untouched_callee_saved(reg) { costs::CALLEE_SAVED } else { 0.0 }
    }

    /// The registers for a region of `id`, each with the most that it could gain. The most promising comes first.
    fn prospects(&self, id: PieceId, opens_callee_saved: bool) -> Vec<(PhysReg, f32)> {
        let piece = &self.board.pieces[id];
        let valuable: Vec<&Stop> =
            self.splitter.route.stops.iter().filter(|stop| stop.worth > 0.0 || stop.wish.is_some()).collect();
        let ceiling = |reg| {
            let worth = self.worth_in(id, reg, |span| self.board.matrix.fits_within(&piece.shape, span, reg));
            valuable.iter().map(|stop| worth(stop).max(0.0)).sum::<f32>() - self.fee(reg)
        };
        let order = self.orders.of(self.board.variables.all[piece.variable].widest).iter().copied();
        let usable = order.filter(|&reg| opens_callee_saved || !self.is_untouched_callee_saved(reg));
        let mut prospects: Vec<_> = usable.map(|reg| (reg, ceiling(reg))).collect();
        prospects.sort_by(|a, b| b.1.total_cmp(&a.1));
        prospects.truncate(CANDIDATES.min(1 + SEARCH_SIZE / self.splitter.route.stops.len()).max(FEWEST_CANDIDATES));
        prospects
    }

    fn best_region(&mut self, id: PieceId, opens_callee_saved: bool) -> Option<Proposal> {
        let prospects = self.prospects(id, opens_callee_saved);
        let mut splitter = std::mem::take(&mut self.splitter);
        let (piece, mut overlay) = (&self.board.pieces[id], std::mem::take(&mut splitter.overlay));
        let (mut best, mut floor) = (None, NEGLIGIBLE * piece.worth);
        for (reg, ceiling) in prospects {
            if ceiling <= floor {
                break;
            }
            let (fits, fee) = (self.board.matrix.window_test(&piece.shape, reg, &mut overlay), self.fee(reg));
            let toll = |leg: &Leg| f32::from(!fits(leg.span));
            if let Some(gain) = splitter.solve(self.worth_in(id, reg, &fits), toll, floor + fee).map(|gain| gain - fee)
            {
                splitter.keep_solution();
                (best, floor) = (Some((gain, reg)), gain * (1.0 + NEGLIGIBLE));
            }
        }
        self.splitter = Splitter { overlay, ..splitter };
        let (gain, reg) = best?;
        let parts = self.splitter.parts(&self.board.pieces[id].accesses);
        parts.iter().any(|part| part.is_inside).then_some(Proposal { gain, reg: Some(reg), parts })
    }

    /// `None` if no part of `id` is worth a register at that rent.
    fn isolate(&mut self, id: PieceId, isolation: &Isolation) -> Option<Proposal> {
        let worth = |stop: &Stop| match stop.is_boundary && !isolation.crosses_blocks {
            true => f32::NEG_INFINITY,
            false => stop.worth + stop.wish.map_or(0.0, |(_, cost)| cost / 2.0),
        };
        let toll = |leg: &Leg| isolation.rent * leg.span.instructions() * leg.frequency / (leg.leave + leg.enter);
        let gain = self.splitter.solve(worth, toll, NEGLIGIBLE * self.board.pieces[id].worth)?;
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
