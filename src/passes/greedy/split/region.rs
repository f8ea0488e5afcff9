//! The search for a *region*: the best that a piece can do with what is free of one register.

use super::route::Stop;
use super::{NEGLIGIBLE, Proposal, Splitter};
use crate::passes::greedy::assign::Allocator;
use crate::passes::greedy::costs;
use crate::passes::greedy::pieces::{Piece, PieceId};
use crate::target::PhysReg;

/// How many registers are tried. They are those that are free at the most valuable stops.
const CANDIDATES: usize = 5;
/// A long piece tries fewer, so that about this many stops are examined.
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
struct Prospect {
    reg: PhysReg,
    /// Where its hits start.
    hits: usize,
    /// What its first use costs, and the most that it could gain after that.
    fee: f32,
    ceiling: f32,
    /// It would save a copy somewhere.
    is_wished: bool,
    /// Every instruction of the piece can take it.
    suits_all: bool,
}

#[derive(Default)]
pub struct Search {
    /// The most promising comes first.
    prospects: Vec<Prospect>,
    hits: Vec<u64>,
    /// The stops that have a wish.
    wishing: Vec<usize>,
    tried: Vec<Prospect>,
}

impl Allocator<'_, '_, '_> {
    pub(super) fn best_region(&mut self, id: PieceId, wanted: Wanted) -> Option<Proposal> {
        let (gain, reg) = self.find_region(id, wanted)?;
        let parts = self.splitter.parts(&self.board.pieces[id].accesses);
        parts.iter().any(|part| part.is_inside).then_some(Proposal { gain, reg: Some(reg), parts })
    }

    /// The gain and the register of a region of the piece that has been surveyed. The splitter keeps its solution.
    fn find_region(&mut self, id: PieceId, wanted: Wanted) -> Option<(f32, PhysReg)> {
        let (mut best, mut floor) = (None, wanted.above.max(NEGLIGIBLE * self.board.pieces[id].worth));
        let mut search = std::mem::take(&mut self.splitter.search);
        self.splitter.strip.lay(&self.splitter.route);
        self.list_prospects(&mut search, id, wanted.opens_callee_saved);
        let most = CANDIDATES.min(1 + SEARCH_SIZE / self.splitter.route.stops.len()).max(FEWEST_CANDIDATES);
        let length = self.splitter.strip.len();
        let hits = |prospect: &Prospect| &search.hits[prospect.hits..][..length];
        search.tried.clear();
        for prospect in &search.prospects {
            if prospect.ceiling <= floor || search.tried.len() == most {
                break;
            }
            let is_as_good = |other: &Prospect| {
                other.suits_all
                    && other.fee <= prospect.fee
                    && hits(other).iter().zip(hits(prospect)).all(|(theirs, ours)| theirs & !ours == 0)
            };
            if !prospect.is_wished && search.tried.iter().any(is_as_good) {
                continue;
            }
            search.tried.push(*prospect);
            self.pose(id, prospect, hits(prospect), &search.wishing);
            if let Some(gain) = self.splitter.solve_blocked(floor + prospect.fee).map(|gain| gain - prospect.fee) {
                self.splitter.keep_solution();
                (best, floor) = (Some((gain, prospect.reg)), gain * (1.0 + NEGLIGIBLE));
            }
        }
        self.splitter.search = search;
        best
    }

    fn list_prospects(&self, search: &mut Search, id: PieceId, opens_callee_saved: bool) {
        let (piece, Splitter { route, strip, .. }) = (&self.board.pieces[id], &self.splitter);
        let Search { prospects, hits, wishing, .. } = search;
        prospects.clear();
        hits.clear();
        wishing.clear();
        let mut total = 0.0;
        for (index, stop) in route.stops.iter().enumerate() {
            total += stop.worth.max(0.0);
            wishing.extend(stop.wish.map(|_| index));
        }
        for &reg in self.orders.of(self.board.variables.all[piece.variable].widest) {
            let fee = if self.is_untouched_callee_saved(reg) { costs::CALLEE_SAVED } else { 0.0 };
            if fee > 0.0 && !opens_callee_saved {
                continue;
            }
            let start = hits.len();
            hits.resize(start + strip.len(), 0);
            self.find_hits(piece, reg, &mut hits[start..]);
            let wished = wishing.iter().map(|&stop| &route.stops[stop]).filter(|stop| stop.wish == Some(reg));
            let bonus = |stop: &Stop| (stop.worth + stop.wish_cost).max(0.0) - stop.worth.max(0.0);
            let ceiling = total - strip.lost(&hits[start..], route) + wished.clone().map(bonus).sum::<f32>() - fee;
            let suits_all = self.function.target.class_contains(piece.class, reg);
            prospects.push(Prospect { reg, hits: start, fee, ceiling, is_wished: wished.count() > 0, suits_all });
        }
        prospects.sort_by(|a, b| b.ceiling.total_cmp(&a.ceiling));
    }

    fn find_hits(&self, piece: &Piece, reg: PhysReg, hits: &mut [u64]) {
        let (matrix, Splitter { route, strip, .. }) = (&self.board.matrix, &self.splitter);
        strip.find_hits(matrix.rows_of(reg), hits);
        let is_free = |stretch| matrix.fits_within(&piece.shape, route.span(stretch), reg);
        if !piece.shape.lanes.is_empty() {
            return strip.excuse(hits, 0..strip.len(), is_free);
        }
        for share in piece.shape.shares.iter().filter(|share| share.whole == reg) {
            let is_shared = |stretch| !route.span(stretch).common(share.span).is_empty();
            strip.excuse(hits, strip.windows_of(share.span), |stretch| is_shared(stretch) && is_free(stretch));
        }
    }

    /// Gives each node what having the register there saves, or minus infinity, and marks the legs that are blocked.
    fn pose(&mut self, id: PieceId, prospect: &Prospect, hits: &[u64], wishing: &[usize]) {
        let Splitter { route, strip, graph, is_open, worths, .. } = &mut self.splitter;
        graph.bias.copy_from_slice(worths);
        for stop in wishing.iter().map(|&stop| &route.stops[stop]).filter(|stop| stop.wish == Some(prospect.reg)) {
            graph.bias[stop.node as usize] += stop.wish_cost;
        }
        is_open.clear();
        is_open.resize(route.stops.len(), true);
        strip.each(hits, |stretch| match stretch % 2 {
            0 => graph.bias[route.stops[stretch / 2].node as usize] = f32::NEG_INFINITY,
            _ => is_open[stretch / 2] = false,
        });
        if prospect.suits_all {
            return;
        }
        let (board, target) = (&self.board, &self.function.target);
        for stop in &route.stops {
            let mut accesses = board.pieces[id].accesses[stop.accesses()].iter();
            if !accesses.all(|&access| target.class_contains(board.variables.accesses[access].class, prospect.reg)) {
                graph.bias[stop.node as usize] = f32::NEG_INFINITY;
            }
        }
    }
}
