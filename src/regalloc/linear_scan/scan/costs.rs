//! The estimates that guide the scan. A cost is how often the loads, stores and moves in question would run.

use super::Scan;
use super::choose::{Offer, Request};
use crate::analysis::Position;
use crate::analysis::points::spans_after;
use crate::regalloc::linear_scan::Problem;
use crate::regalloc::linear_scan::line::{BlockRange, STEP};
use crate::regalloc::linear_scan::webs::WebId;
use crate::target::PhysReg;

/// Something is likely if it runs at least this often, for each run of the place from which it is seen.
pub const LIKELY: f32 = 0.5;
/// What computing a value again costs, beside loading it.
const REMAT_COST: f32 = 0.5;
/// How many of the blocks and inner loops that use a web are told apart.
const MOST_VISITS: usize = 12;
/// The least distance of a use beyond the current loop.
const BEYOND_LOOP: f32 = 1e6;

impl<'s> Scan<'s, '_, '_> {
    /// The header of the innermost loop at `at`, if `web` is live all round that loop.
    fn loop_around(&self, web: WebId, at: Position) -> Option<&'s BlockRange> {
        let line = &self.problem.line;
        Some(&line[line[line.block_at(at)].header?]).filter(|header| self.problem.webs.covers(web, header.start))
    }

    /// The register in which the next round of the current loop expects `web`.
    pub(super) fn home(&self, web: WebId, at: Position) -> Option<PhysReg> {
        self.assignment[web].at(self.loop_around(web, at).filter(|header| header.start < at)?.start)
    }

    /// Where `web` ends, as seen from `at`. If it dies in this block, its later spans are on other paths.
    pub(super) fn life_end(&self, web: WebId, at: Position) -> Position {
        let Problem { line, webs, .. } = self.problem;
        let end = spans_after(webs.spans(web), at).first().map_or(at, |span| span.end);
        if end < line[line.block_at(at)].end { end } else { webs[web].end() }
    }

    pub(super) fn call_weight(&self, web: WebId, from: Position, to: Position) -> f32 {
        self.problem.webs.call_weight(&self.problem.fixed, web, from, to)
    }

    pub(super) fn reload_cost(&self, web: WebId) -> f32 {
        if self.problem.webs[web].remat.is_some_and(|remat| !remat.loads) { REMAT_COST } else { 1.0 }
    }

    /// What it costs `web` to have no register that survives calls, within the reach of `request`. It is taken to
    /// lose its register at least `losses` times.
    pub(super) fn spill_cost(&self, Request { at, horizon, .. }: Request, web: WebId, losses: f32) -> f32 {
        let (webs, here) = (&self.problem.webs, self.problem.line.move_frequency(at));
        let losses = self.call_weight(web, at, horizon).max(losses);
        let (reads, writes) = webs.weights(web, at.next_base(), horizon);
        let outlives = webs[web].end() > horizon || self.loop_around(web, at).is_some();
        let reloads = losses.min(reads + if outlives { here } else { 0.0 });
        let carried = webs.weights(web, Position::default(), at.next_base()).1;
        let carried = if self.problem.values[webs[web].first].is_phi { here } else { carried.min(here) };
        let stores = if webs[web].remat.is_some() { 0.0 } else { losses.min(writes + carried) };
        reloads * self.reload_cost(web) + stores
    }

    /// What it costs that `offer` does not last.
    pub(super) fn split_cost(&self, request: Request, offer: &Offer) -> f32 {
        let Request { web, at, horizon, .. } = request;
        if offer.until >= horizon {
            0.0
        } else if !self.problem.fixed.survives_calls(offer.reg) && self.call_weight(web, at, horizon) > 0.0 {
            self.spill_cost(request, web, 0.0)
        } else {
            self.problem.line.move_frequency(offer.until)
        }
    }

    /// How often `web` loses the register of `offer` between `from` and `to`.
    pub(super) fn losses(&self, web: WebId, offer: &Offer, from: Position, to: Position) -> f32 {
        if offer.until >= to.min(self.problem.webs[web].end()) {
            return 0.0;
        }
        let calls = if self.problem.fixed.survives_calls(offer.reg) { 0.0 } else { self.call_weight(web, from, to) };
        calls.max(self.problem.line.move_frequency(offer.until))
    }

    /// Whether the web is likely to be read again, after the current step, while it is still in the register.
    pub(super) fn pays(&self, Request { web, at, .. }: Request, offer: &Offer) -> bool {
        let Problem { line, webs, .. } = self.problem;
        let (enough, next) = (LIKELY * line.frequency(at), at.next_base());
        let end = self.life_end(web, at);
        let is_read = webs
            .next_read(web, next)
            .is_some_and(|read| webs.weights(web, next, end).0 >= enough && self.losses(web, offer, at, read) < enough);
        let goes_round = |header: &BlockRange| {
            self.assignment[web].at(header.start) == Some(offer.reg)
                && self.losses(web, offer, at, header.loop_end) < enough
        };
        is_read || end >= line[line.block_at(at)].end && self.loop_around(web, at).is_some_and(goes_round)
    }

    /// Whether a value that can be computed again is better computed at its def than at each use.
    pub(super) fn is_worth_defining(&self, web: WebId, at: Position) -> bool {
        let Problem { line, webs, .. } = self.problem;
        let is_near = |read: Position| line.block_at(read) == line.block_at(at);
        webs.weights(web, at, Position::NONE).0 > 1.01 * line.frequency(at)
            || webs[web].remat.is_some_and(|remat| !remat.loads) && webs.next_read(web, at).is_some_and(is_near)
    }

    /// How often `web` is read in the loop of `header`, and how often written. A loop inside counts once each time that
    /// it is entered, since the web can have a register there for the price of one move.
    pub(super) fn visits(&self, web: WebId, header: &BlockRange) -> (f32, f32) {
        let Problem { line, webs, .. } = self.problem;
        let (mut from, mut reads, mut writes) = (header.start, 0.0, 0.0);
        for _ in 0..MOST_VISITS {
            let Some(next) = webs.uses_around(web, from).1.first().filter(|next| next.pos < header.loop_end) else {
                break;
            };
            let block = &line[line.block_at(next.pos)];
            let around = std::iter::successors(block.header, |&inner| line[inner].outer).map(|inner| &line[inner]);
            let inner = around.take(MOST_VISITS).take_while(|inner| inner.start > header.start).last();
            let (end, most) = inner.map_or((block.end, f32::INFINITY), |inner| (inner.loop_end, inner.entry));
            let found = webs.weights(web, from, end);
            (from, reads, writes) = (end, reads + found.0.min(most), writes + found.1.min(most));
        }
        let rest = webs.weights(web, from, header.loop_end);
        (reads + rest.0, writes + rest.1)
    }

    /// Roughly how many steps run before `web` is read again. It is more for a web that is cheap to give up.
    pub(super) fn distance(&self, web: WebId, at: Position) -> f32 {
        let Problem { line, webs, .. } = self.problem;
        let (block, read) = (&line[line.block_at(at)], webs.next_read(web, at));
        let ahead = || {
            let next = read.unwrap_or(webs[web].end() - 1).max(at);
            line.time(at, next + 1) / line.frequency(next).min(block.frequency)
        };
        let steps = match self.loop_around(web, at) {
            Some(header) if read.is_none_or(|read| read >= block.end) => {
                let (reads, writes) = self.visits(web, header);
                let between = || line.time(header.start, header.loop_end) / (reads + writes);
                ((block.end.0 - at.0) / STEP) as f32
                    + if reads + writes > 0.0 { between() } else { BEYOND_LOOP + ahead() }
            }
            None if read.is_none() && webs[web].remat.is_some() => BEYOND_LOOP,
            _ => ahead(),
        };
        let is_stored = webs.weights(web, Position::default(), Position::NONE).1 < LIKELY * block.frequency;
        match webs[web].remat {
            Some(_) => 2.0 * steps / self.reload_cost(web),
            None if is_stored => 2.0 * steps,
            None => steps,
        }
    }
}
