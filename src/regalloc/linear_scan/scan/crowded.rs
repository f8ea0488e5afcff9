//! A step whose operands are in each other's way. All of them are placed again, by a search.

use smallvec::SmallVec;

use super::Scan;
use crate::analysis::Position;
use crate::analysis::points::Span;
use crate::mir::Diagnostic;
use crate::pass::trace;
use crate::regalloc::linear_scan::Problem;
use crate::regalloc::linear_scan::fixed::{cells, share_cell};
use crate::regalloc::linear_scan::line::{DEF, STEP, USE};
use crate::regalloc::linear_scan::ranges::Access;
use crate::regalloc::linear_scan::webs::WebId;
use crate::regalloc::shortage;
use crate::target::{PhysReg, Subtarget};

/// How many registers the search tries before it calls the step impossible.
const TRIES: usize = 200_000;

/// A web needs a register for a part of the step.
struct Need {
    web: WebId,
    span: Span,
    /// The registers that the fixed ranges leave it.
    choices: Vec<PhysReg>,
}

struct Search<'s> {
    target: &'s Subtarget,
    needs: &'s [Need],
    /// The registers of the first needs.
    chosen: Vec<PhysReg>,
    /// The longest that `chosen` has been.
    best: Vec<PhysReg>,
    tries: usize,
}

impl Search<'_> {
    /// The need that `regs` has given some of `reg` during `span`.
    fn holder(&self, regs: &[PhysReg], reg: PhysReg, span: Span) -> Option<WebId> {
        let clashes = |&(need, &other): &(&Need, &PhysReg)| {
            need.span.start < span.end && span.start < need.span.end && share_cell(self.target, reg, other)
        };
        self.needs.iter().zip(regs).find(clashes).map(|(need, _)| need.web)
    }

    fn complete(&mut self) -> bool {
        if self.chosen.len() > self.best.len() {
            self.best.clone_from(&self.chosen);
        }
        let Some(need) = self.needs.get(self.chosen.len()) else { return true };
        for &reg in &need.choices {
            self.tries += 1;
            if self.tries < TRIES && self.holder(&self.chosen, reg, need.span).is_none() {
                self.chosen.push(reg);
                if self.complete() {
                    return true;
                }
                self.chosen.pop();
            }
        }
        false
    }
}

impl Scan<'_, '_, '_> {
    pub(super) fn rearrange(&mut self, at: Position) -> Result<(), Diagnostic> {
        let at = at.base();
        trace!(self.decisions, "placing all operands of the instruction at {at} again");
        let needs = self.needs(at);
        let mut search = Search { target: self.target, needs: &needs, chosen: Vec::new(), best: Vec::new(), tries: 0 };
        if !search.complete() {
            return Err(self.shortage(at, &search));
        }
        let mut others: Vec<WebId> = search.chosen.iter().flat_map(|&reg| self.occupants(reg, at)).collect();
        others.extend(self.displaced.iter().rev().take_while(|former| former.until > at).map(|former| former.web));
        others.retain(|&web| {
            let history = &self.assignment[web];
            let mut regs = (0..STEP).filter_map(|phase| history.at(at + phase));
            regs.any(|reg| search.chosen.iter().any(|&chosen| share_cell(self.target, reg, chosen)))
        });
        for web in others.into_iter().chain(needs.iter().map(|need| need.web)) {
            self.send_to_memory(web, at, at + STEP);
        }
        let mut placed: Vec<_> = needs.iter().zip(search.chosen.iter().copied()).collect();
        placed.sort_by_key(|(need, _)| need.span.start);
        for (need, reg) in placed {
            let mut limit = self.limit(need.web, reg, need.span.start);
            let rest = Span { start: need.span.end, end: at + STEP };
            let is_replaced = needs.iter().any(|other| other.web == need.web && other.span.start > need.span.start);
            if rest.start < rest.end && (is_replaced || search.holder(&search.chosen, reg, rest).is_some()) {
                limit = rest.start;
            }
            self.occupy(need.web, need.span.start, reg, limit);
        }
        Ok(())
    }

    /// The hardest come first.
    fn needs(&self, at: Position) -> Vec<Need> {
        let (function, Problem { line, values, webs, fixed, orders, .. }) = (&*self.function, self.problem);
        let operands = line.insts(function, at).into_iter().flat_map(|inst| function.regs(inst));
        let mut named: Vec<WebId> = operands.filter_map(|op| Some(webs.of(values.named(op.reg.virt()?)?))).collect();
        named.sort_unstable();
        named.dedup();
        let mut needs = Vec::new();
        for web in named {
            let first = |access| webs.uses_in_step(web, at).find(|each| each.access == access).map(|each| each.pos);
            let def = first(Access::Write).filter(|_| webs[web].remat.is_none());
            let read = first(Access::Read).filter(|_| def != Some(at + USE));
            let spans =
                [read.map(|_| Span { start: at, end: at + DEF }), def.map(|start| Span { start, end: at + STEP })];
            for span in spans.into_iter().flatten() {
                let is_open = |&reg: &PhysReg| fixed.first_conflict(&[span], span.start, reg, true) >= span.end;
                let mut choices: Vec<_> = orders.of(webs[web].class).iter().copied().filter(is_open).collect();
                choices.sort_by_key(|&reg| self.states[web].reg != Some(reg));
                needs.push(Need { web, span, choices });
            }
        }
        let width = |need: &Need| need.choices.first().map_or(1, |&reg| cells(self.target, reg).count());
        needs.sort_by_key(|need| (STEP as usize * need.choices.len() / width(need), need.span.start));
        needs
    }

    fn shortage(&self, at: Position, search: &Search) -> Diagnostic {
        let (Problem { line, webs, orders, .. }, need) = (self.problem, &search.needs[search.best.len()]);
        let occupant = |reg: PhysReg| match search.holder(&search.best, reg, need.span) {
            Some(web) => self.name(web),
            None => "fixed or clobbered".to_string(),
        };
        let insts: SmallVec<_> = line.insts(self.function, at);
        let inst = insts.first().copied().unwrap_or(webs[need.web].origin);
        shortage(self.function, inst, webs[need.web].class, orders, occupant)
    }
}
