//! The scan: one sweep along the line, which gives each web a register, or memory, for each stretch of its life.
//!
//! The *unhandled* webs wait in a queue for the position at which something has to be decided about them. The *active*
//! ones are the occupants of the cells. An *inactive* one is in a hole: others avoid its register if they can, and it
//! gets the register back if it is free when the hole ends. Splitting a web only adds a line to its history.

mod boundaries;
mod choose;
mod costs;
mod crowded;
mod history;
mod spill;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::Problem;
use super::fixed::{CellId, cells};
use super::line::DEF;
use super::ranges::Access;
use super::slots::Slots;
use super::webs::WebId;
use crate::analysis::Position;
use crate::analysis::points::spans_after;
use crate::mir::{Diagnostic, Function, print};
use crate::pass::{Decisions, trace};
use crate::target::{PhysReg, SubIdx, Subtarget};
use choose::{Candidate, Offer, Request};
pub use history::Assignment;
use history::History;

#[derive(Clone)]
struct State {
    /// Its register, if it is active or inactive.
    reg: Option<PhysReg>,
    /// The last register that it had.
    last: Option<PhysReg>,
    /// The first position at which a fixed range or a call takes `reg` away.
    limit: Position,
    /// When it is next due. Entries of the queue for other positions are stale.
    due: Position,
    /// The gap at which it was last put where a successor expects it.
    pinned: Position,
}

/// The cell is free from `until` on.
#[derive(Clone, Copy)]
struct Occupant {
    web: WebId,
    until: Position,
}

struct Scan<'s, 'a, 'p> {
    function: &'s mut Function<'a>,
    decisions: &'s mut Decisions<'p>,
    problem: &'s Problem,
    slots: &'s mut Slots,
    target: &'s Subtarget,
    /// By class.
    candidates: &'s [OnceCell<Box<[Candidate]>>],
    /// By cell: where the webs start that would like to have it. They ascend.
    claims: Vec<Vec<Position>>,
    assignment: Assignment,
    states: IndexVec<WebId, State>,
    unhandled: BinaryHeap<Reverse<(Position, WebId)>>,
    /// By cell.
    active: Vec<Occupant>,
    /// By cell: the webs that will come back to it, with their register. Some have lost it since.
    inactive: Vec<Vec<(WebId, PhysReg)>>,
    /// The cells that have been handed out, so that the function saves them in any case.
    used: FixedBitSet,
    /// The occupants whose cell went to another web in the middle of a step, the latest last.
    displaced: Vec<Occupant>,
}

pub fn run(
    function: &mut Function,
    decisions: &mut Decisions,
    problem: &Problem,
    slots: &mut Slots,
) -> Result<Assignment, Diagnostic> {
    let (target, line, webs) = (function.target, &problem.line, &problem.webs.all);
    let (cell_count, candidates) = (target.unit_count(), vec![OnceCell::new(); target.class_names().count()]);
    let mut scan = Scan {
        target: &target,
        candidates: &candidates,
        claims: choose::claims(problem, cell_count),
        assignment: index_vec![History::default(); webs.len()],
        states: index_vec![State { reg: None, last: None, limit: Position::default(), due: Position::NONE, pinned: Position::NONE }; webs.len()],
        unhandled: BinaryHeap::new(),
        active: vec![Occupant { web: WebId::new(0), until: Position::default() }; cell_count],
        inactive: vec![Vec::new(); cell_count],
        used: FixedBitSet::with_capacity(cell_count),
        displaced: Vec::new(),
        function,
        decisions,
        problem,
        slots,
    };
    let mut unborn = webs.iter_enumerated().filter(|(_, web)| !web.ranges.is_empty()).peekable();
    for &block in &line.blocks {
        scan.displaced.clear();
        scan.enter(block);
        while let Some((id, web)) = unborn.next_if(|(_, web)| web.start() < line[block].end) {
            if web.start() > line[block].start {
                scan.schedule(id, web.start());
            }
        }
        if problem.edges.has_rigid {
            scan.run_until(line[block].closing())?;
            scan.leave(block);
        }
        scan.run_until(line[block].end)?;
    }
    Ok(scan.assignment)
}

impl Scan<'_, '_, '_> {
    fn run_until(&mut self, end: Position) -> Result<(), Diagnostic> {
        while let Some(&Reverse((at, web))) = self.unhandled.peek().filter(|next| next.0.0 < end) {
            self.unhandled.pop();
            if self.states[web].due == at {
                self.states[web].due = Position::NONE;
                self.handle(web, at)?;
            }
        }
        Ok(())
    }

    fn schedule(&mut self, web: WebId, at: Position) {
        if std::mem::replace(&mut self.states[web].due, at) != at && at != Position::NONE {
            self.unhandled.push(Reverse((at, web)));
        }
    }

    /// `web` starts, comes out of a hole, is about to lose its register, or is in memory and has a use.
    fn handle(&mut self, web: WebId, at: Position) -> Result<(), Diagnostic> {
        let State { reg: previous, limit, .. } = self.states[web];
        let horizon = self.life_end(web, at);
        let is_home = |reg: PhysReg| self.home(web, at).is_none_or(|home| home == reg);
        if let Some(reg) = previous.filter(|&reg| limit >= horizon && self.is_free(reg, at) && is_home(reg)) {
            self.occupy(web, at, reg, limit);
            return Ok(());
        }
        self.release(web, at);
        let (mut is_born, mut is_read, mut is_moved, mut need) = (false, false, false, at + 1);
        for each in self.problem.webs.uses_in_step(web, at).filter(|each| each.pos >= at) {
            is_born |= each.access == Access::Write && each.pos == at;
            is_read |= each.access == Access::Read;
            is_moved |= each.access == Access::Move;
            need = need.max(if each.access == Access::Write { at.next_base() } else { each.pos + 1 });
        }
        let request = Request { web, at, need, horizon };
        if is_born {
            return self.define(request);
        }
        if at != at.base() {
            self.spill(web, at);
            return Ok(());
        }
        let hints = self.usual_hints(web, at);
        let is_kept = previous.is_some() && self.problem.webs[web].remat.is_none();
        let worth = |scan: &Self, offer: &Offer| is_kept && offer.until >= request.horizon || scan.pays(request, offer);
        if let Some(offer) = self.choose(request, &hints, worth) {
            self.take(request, offer);
        } else if let Some(reg) = previous.filter(|_| (is_read || is_moved) && limit >= need) {
            self.occupy(web, at, reg, limit);
        } else if is_read && !self.fold(web, at) {
            self.assign_at_any_cost(request, &hints)?;
        } else {
            self.spill(web, at);
        }
        Ok(())
    }

    fn define(&mut self, request: Request) -> Result<(), Diagnostic> {
        let Request { web, at, .. } = request;
        let hints = self.hints_at_def(web, at);
        if self.problem.webs[web].remat.is_some() {
            let is_wanted = self.is_worth_defining(web, at);
            match is_wanted.then(|| self.choose(request, &hints, |scan, offer| scan.pays(request, offer))).flatten() {
                Some(offer) => self.take(request, offer),
                None => self.send_to_memory(web, at, at + 1),
            }
            return Ok(());
        }
        if self.is_updated_in_memory(web, at) {
            if let Some(offer) = self.choose(request, &hints, |scan, offer| scan.pays(request, offer)) {
                self.take(request, offer);
                return Ok(());
            }
            if self.fold(web, at) {
                self.send_to_memory(web, at, at.next_base());
                return Ok(());
            }
        }
        self.assign_at_any_cost(request, &hints)
    }

    /// Finds a register at any price.
    fn assign_at_any_cost(&mut self, request: Request, hints: &[CellId]) -> Result<(), Diagnostic> {
        match self.choose(request, hints, |_, _| true).or_else(|| self.evict_by_next_use(request)) {
            Some(offer) => self.take(request, offer),
            None if self.can_store_copy(request.web, request.at) => {
                self.send_to_memory(request.web, request.at, request.at.next_base());
            }
            None => self.rearrange(request.at)?,
        }
        Ok(())
    }

    fn is_free(&self, reg: PhysReg, at: Position) -> bool {
        cells(self.target, reg).all(|cell| self.active[cell].until <= at)
    }

    fn occupants(&self, reg: PhysReg, at: Position) -> SmallVec<[WebId; 4]> {
        let mut occupants = SmallVec::new();
        for Occupant { web, until } in cells(self.target, reg).map(|cell| self.active[cell]) {
            if until > at && !occupants.contains(&web) {
                occupants.push(web);
            }
        }
        occupants
    }

    /// Whether the step at `at` has no further need for `web` to be in a register.
    fn can_evict(&self, web: WebId, at: Position) -> bool {
        self.problem.webs.uses_in_step(web, at).all(|each| match each.access {
            Access::Read => at >= at.base() + DEF,
            Access::Move => true,
            Access::Write => false,
        })
    }

    /// The first position from `at` on at which `web` cannot be in `reg`, whatever the other webs do.
    fn limit(&self, web: WebId, reg: PhysReg, at: Position) -> Position {
        let Problem { fixed, webs, .. } = self.problem;
        fixed.first_conflict(webs.spans(web), at, reg, webs[web].crosses_calls)
    }

    fn take(&mut self, Request { web, at, .. }: Request, offer: Offer) {
        for occupant in self.occupants(offer.reg, at) {
            trace!(self.decisions, "evicting {} at {at} for {}", self.name(occupant), self.name(web));
            self.spill(occupant, at);
        }
        self.occupy(web, at, offer.reg, offer.limit);
    }

    /// Puts `web`, which is live at `at`, into the free register `reg`.
    fn occupy(&mut self, web: WebId, at: Position, reg: PhysReg, limit: Position) {
        let spans = spans_after(self.problem.webs.spans(web), at);
        let (end, resumes) = (spans[0].end, spans.get(1).map_or(Position::NONE, |next| next.start));
        for cell in cells(self.target, reg) {
            let former = std::mem::replace(&mut self.active[cell], Occupant { web, until: end.min(limit) });
            if former.until > at.base() {
                self.displaced.push(former);
            }
            self.used.insert(cell);
            if resumes < limit && !self.inactive[cell].contains(&(web, reg)) {
                self.inactive[cell].push((web, reg));
            }
        }
        if self.assignment[web].at(at) != Some(reg) {
            trace!(self.decisions, "assigning {} to ${} at {at}", self.name(web), self.target.reg_name(reg));
        }
        self.assignment[web].set(at, Some(reg));
        let state = &mut self.states[web];
        (state.reg, state.last, state.limit) = (Some(reg), Some(reg), limit);
        // A web can go to another register only in a gap, but to memory at any point.
        let expiry = if limit.base() > at { limit.base() } else { limit };
        self.schedule(web, if limit < end { expiry } else { resumes });
    }

    fn release(&mut self, web: WebId, at: Position) {
        for cell in self.states[web].reg.take().into_iter().flat_map(|reg| cells(self.target, reg)) {
            let occupant = &mut self.active[cell];
            if occupant.web == web {
                occupant.until = occupant.until.min(at);
            }
        }
    }

    /// Puts `web` in memory from `from` on. It is due again for the first use that can be served from `next` on.
    fn send_to_memory(&mut self, web: WebId, from: Position, next: Position) {
        self.release(web, from);
        self.assignment[web].set(from, None);
        let uses = self.problem.webs.uses_around(web, next).1.iter();
        let mut dues = uses.map(|each| if each.access == Access::Write { each.pos } else { each.pos.base() });
        self.schedule(web, dues.find(|&due| due >= next).unwrap_or(Position::NONE));
    }

    fn name(&self, web: WebId) -> String {
        print::reg(self.function, self.problem.webs[web].name, SubIdx::NONE)
    }
}
