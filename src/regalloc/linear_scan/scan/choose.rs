//! Choosing a register for a web: a hinted one, one that is free for long, or one that another web needs less.

use smallvec::SmallVec;

use super::Scan;
use crate::analysis::Position;
use crate::mir::print;
use crate::regalloc::linear_scan::copies::is_plain_copy;
use crate::regalloc::linear_scan::families::part_of;
use crate::regalloc::linear_scan::fixed::{CellId, cells, first_cell, first_overlap};
use crate::regalloc::linear_scan::line::TIE;
use crate::regalloc::linear_scan::webs::WebId;
use crate::regalloc::linear_scan::{Problem, lower};
use crate::target::{ClassId, Opcode, PhysReg, SubIdx};

/// What saving and restoring one more callee-saved register is taken to cost, in runs of the function.
const SAVE_COST: f32 = 1.0;
/// A hint that does not last is still followed if leaving it later costs less than this many moves now.
const CHEAP_TO_LEAVE: f32 = 0.4;
/// A web gives up its register to one that would otherwise cost this many times as much.
const EVICTION_MARGIN: f32 = 2.0;
/// How many spans of an inactive web are compared with those of another.
const PATIENCE: usize = 16;

pub type Hints = SmallVec<[CellId; 6]>;

#[derive(Clone, Copy)]
pub struct Request {
    pub web: WebId,
    pub at: Position,
    /// A register that is lost before this is of no use.
    pub need: Position,
    /// One that lasts until here is good enough.
    pub horizon: Position,
}

#[derive(Clone, Copy)]
pub struct Offer {
    pub reg: PhysReg,
    /// Where a fixed range or a call takes it away.
    pub limit: Position,
    /// The same, or where an inactive web wants it back if that is earlier.
    pub until: Position,
}

/// A register of an allocation order.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub reg: PhysReg,
    first_cell: u16,
    is_callee_saved: bool,
}

/// For each cell, where the webs start that are hinted to it and could stay there.
pub fn claims(problem: &Problem, cell_count: usize) -> Vec<Vec<Position>> {
    let mut claims = vec![Vec::new(); cell_count];
    for web in problem.webs.all.iter().filter(|web| !web.crosses_calls && web.remat.is_none()) {
        if let Some(hint) = &web.hint {
            claims[hint.cell].push(web.start());
        }
    }
    claims
}

impl<'s> Scan<'s, '_, '_> {
    pub(super) fn candidates(&self, class: ClassId) -> &'s [Candidate] {
        let (orders, target) = (&self.problem.orders, self.target);
        self.candidates[usize::from(class.0)].get_or_init(|| {
            let candidate = |&reg: &PhysReg| {
                let first_cell = first_cell(target, reg)? as u16;
                Some(Candidate { reg, first_cell, is_callee_saved: orders.is_callee_saved(reg) })
            };
            orders.of(class).iter().filter_map(candidate).collect()
        })
    }

    pub(super) fn add_hint(&self, hints: &mut Hints, reg: Option<PhysReg>) {
        if let Some(cell) = reg.and_then(|reg| first_cell(self.target, reg)) {
            hints.push(cell);
        }
    }

    /// Where the web has to be when its loop comes round, where it was last, and where it is going.
    pub(super) fn usual_hints(&self, id: WebId, at: Position) -> Hints {
        let (web, mut hints) = (&self.problem.webs[id], Hints::new());
        if self.states[id].last.is_some() {
            self.add_hint(&mut hints, self.home(id, at));
            self.add_hint(&mut hints, self.states[id].last);
        }
        self.add_hint(&mut hints, web.partner.and_then(|partner| self.states[partner].last));
        if let Some(hint) = web.hint {
            hints.push(hint.cell);
        }
        hints
    }

    /// The same, and the register that the def moves its value from.
    pub(super) fn hints_at_def(&self, web: WebId, at: Position) -> Hints {
        let mut hints = self.usual_hints(web, at);
        if let Some(source) = self.moved_from(web, at).and_then(|reg| first_cell(self.target, reg)) {
            hints.insert(0, source);
            // A move is as cheap now as later, unless it is hotter there or the def can make it for nothing.
            let line = &self.problem.line;
            let moves_anyway =
                |inst| self.function[inst].opcode == Opcode::REG_SEQUENCE || lower::may_convert(self.function, inst);
            let is_urgent = |weight: f32| weight > line.frequency(at) || line.first_inst(at).is_some_and(moves_anyway);
            if let Some(hint) = self.problem.webs[web].hint
                && is_urgent(hint.weight)
            {
                hints.insert(0, hint.cell);
            }
        }
        hints
    }

    fn moved_from(&self, web: WebId, at: Position) -> Option<PhysReg> {
        let (function, Problem { line, values, webs, .. }) = (&*self.function, self.problem);
        let inst = line.first_inst(at)?;
        let source = if is_plain_copy(function, inst) || function[inst].opcode == Opcode::REG_SEQUENCE {
            function.ops(inst).get(1)?.as_reg().copied()?
        } else {
            let is_own = |reg| values.named(reg).is_some_and(|value| webs.of(value) == web);
            let def = function.regs(inst).find(|def| def.is_def() && def.reg.virt().is_some_and(is_own))?;
            function.reg_op(inst, def.tied_to()?)
        };
        source.reg.phys().or_else(|| {
            values.read_by(&source)?;
            let (source, part) = webs.member(self.target, part_of(&source)?);
            self.target.subreg(self.assignment[source].at(at.base() + TIE)?, part)
        })
    }

    /// The best register that is `worth` taking. It is free, or held by webs that are better spilled.
    pub(super) fn choose(
        &mut self,
        request: Request,
        hints: &[CellId],
        worth: impl Fn(&Self, &Offer) -> bool,
    ) -> Option<Offer> {
        let free = self.best_free(request, hints);
        let is_clobbered =
            |offer: &Offer| offer.until < request.horizon && !self.problem.fixed.survives_calls(offer.reg);
        if self.problem.webs[request.web].crosses_calls && free.as_ref().is_none_or(is_clobbered) {
            // One that comes from another register has to move there, and often back.
            let is_moving = self.assignment[request.web].at(request.at).is_some();
            let moves = if is_moving { self.problem.line.move_frequency(request.at) } else { 0.0 };
            let cost = self.spill_cost(request, request.web, 0.0) - moves;
            let rival = |scan: &Self, occupant: WebId| {
                scan.spill_cost(request, occupant, scan.problem.line.move_frequency(request.at))
            };
            let lasts = |scan: &Self, offer: &Offer| offer.limit >= request.horizon && worth(scan, offer);
            let is_safe = |scan: &Self, reg: PhysReg| scan.problem.fixed.survives_calls(reg);
            if let Some(offer) = self.evict_if_cheaper(request, cost, is_safe, rival, lasts) {
                return Some(offer);
            }
        }
        free.filter(|offer| worth(self, offer))
    }

    /// The register, among those that `suits`, whose occupants lose least by leaving it, if that is clearly below
    /// `gain`.
    pub(super) fn evict_if_cheaper(
        &mut self,
        request: Request,
        gain: f32,
        suits: impl Fn(&Self, PhysReg) -> bool,
        loss: impl Fn(&Self, WebId) -> f32,
        worth: impl Fn(&Self, &Offer) -> bool,
    ) -> Option<Offer> {
        let (Request { web, at, need, .. }, mut best, mut least) = (request, None, gain / EVICTION_MARGIN);
        // An occupant has to be brought back at least once.
        (least > self.problem.line.move_frequency(at) / 2.0).then_some(())?;
        for &Candidate { reg, .. } in self.candidates(self.problem.webs[web].class) {
            let occupants = if suits(self, reg) { self.occupants(reg, at) } else { continue };
            let total: f32 = occupants.iter().map(|&occupant| loss(self, occupant)).sum();
            if !occupants.is_empty() && total < least && occupants.iter().all(|&occupant| self.can_evict(occupant, at))
            {
                let limit = self.limit(web, reg, at);
                let offer = Offer { reg, limit, until: limit };
                if limit >= need && worth(self, &offer) {
                    (best, least) = (Some(offer), total);
                }
            }
        }
        let (offer, origin) = (best?, self.problem.webs[web].origin);
        let victims = if self.decisions.is_explaining() { self.occupants(offer.reg, at) } else { Default::default() };
        let reason = || {
            let name = |web: WebId| print::reg(self.function, self.problem.webs[web].name, SubIdx::NONE);
            let (victims, reg) = (victims.into_iter().map(name).collect::<Vec<_>>(), self.target.reg_name(offer.reg));
            format!("{} takes ${reg} at {at} from {}, which loses {least:.2}", name(web), victims.join(", "))
        };
        self.decisions.allows_because(self.function, "evict", origin, gain - least, reason).then_some(offer)
    }

    fn best_free(&mut self, request: Request, hints: &[CellId]) -> Option<Offer> {
        let Request { web, at, horizon, .. } = request;
        let (candidates, end) = (self.candidates(self.problem.webs[web].class), self.life_end(web, at));
        let mut hinted = None;
        for &cell in hints {
            let Some(candidate) = candidates.iter().find(|it| usize::from(it.first_cell) == cell) else { continue };
            match self.offer(request, candidate.reg).filter(|_| !self.is_unsaved(candidate)) {
                Some(offer) if offer.until >= horizon => return Some(offer),
                offer => hinted = hinted.or(offer),
            }
        }
        let line = &self.problem.line;
        let exit_cost = |offer: &Offer| self.split_cost(request, offer).max(line.frequency(offer.until));
        if hinted.is_some_and(|offer| exit_cost(&offer) < CHEAP_TO_LEAVE * line.move_frequency(at)) {
            return hinted;
        }
        let (mut claimed, mut partial, mut unsaved) = (None, hinted, None::<Offer>);
        for candidate in candidates {
            if candidate.is_callee_saved && claimed.is_some() {
                break;
            }
            let Some(offer) = self.offer(request, candidate.reg) else { continue };
            let best = if self.is_unsaved(candidate) {
                &mut unsaved
            } else if offer.until < end {
                &mut partial
            } else if self.is_claimed(candidate.first_cell.into(), at, end) {
                &mut claimed
            } else {
                return Some(offer);
            };
            if best.is_none_or(|best| best.until.min(end) < offer.until.min(end)) {
                *best = Some(offer);
            }
        }
        let Some(partial) = partial.filter(|_| claimed.is_none()) else { return claimed.or(unsaved) };
        let is_better = |offer: &Offer| offer.until > partial.until && self.split_cost(request, &partial) >= SAVE_COST;
        let serves_as_many = |offer: &Offer| {
            self.problem.webs.next_read(web, offer.until).is_none_or(|read| read >= partial.until)
                && partial.until < horizon
                && !self.problem.fixed.survives_calls(partial.reg)
        };
        unsaved.filter(is_better).or(hinted.filter(serves_as_many)).or(Some(partial))
    }

    /// Whether using it would make the function save one more register.
    fn is_unsaved(&self, candidate: &Candidate) -> bool {
        let is_new = |cell: CellId| !self.used.contains(cell) && !self.problem.fixed.is_named(cell);
        candidate.is_callee_saved && cells(self.target, candidate.reg).any(is_new)
    }

    fn is_claimed(&self, cell: CellId, from: Position, to: Position) -> bool {
        let claims = &self.claims[cell];
        claims.get(claims.partition_point(|&start| start <= from)).is_some_and(|&start| start < to)
    }

    /// `None` if `reg` is not free, or not for long enough.
    fn offer(&mut self, Request { web, at, need, .. }: Request, reg: PhysReg) -> Option<Offer> {
        let limit = self.is_free(reg, at).then(|| self.limit(web, reg, at)).filter(|&limit| limit >= need)?;
        let (webs, states, mut until) = (&self.problem.webs, &self.states, limit);
        for cell in cells(self.target, reg) {
            self.inactive[cell]
                .retain(|&(other, reg)| states[other].reg == Some(reg) && states[other].due != Position::NONE);
            for &(other, _) in &self.inactive[cell] {
                if states[other].due < until.min(webs[web].end()) {
                    let overlap = first_overlap(webs.spans(web), webs.spans(other), at, PATIENCE);
                    until = until.min(if overlap < states[other].limit { overlap } else { Position::NONE });
                }
            }
        }
        Some(Offer { reg, limit, until })
    }
}
