//! Taking registers away: whom to evict, where to split, and folding what is in memory into its user.

use smallvec::SmallVec;

use super::Scan;
use super::choose::{Offer, Request};
use super::costs::LIKELY;
use crate::analysis::Position;
use crate::mir::{Operand, RegOperand};
use crate::pass::trace;
use crate::regalloc::linear_scan::Problem;
use crate::regalloc::linear_scan::copies::is_bundled;
use crate::regalloc::linear_scan::line::{TIE, USE};
use crate::regalloc::linear_scan::ranges::Access;
use crate::regalloc::linear_scan::webs::WebId;
use crate::regalloc::spill_code;
use crate::target::Opcode;

impl Scan<'_, '_, '_> {
    /// The register whose occupants are needed last.
    pub(super) fn evict_by_next_use(&self, Request { web, at, need, .. }: Request) -> Option<Offer> {
        let (mut best, mut farthest) = (None, f32::MIN);
        for reg in self.candidates(self.problem.webs[web].class).iter().map(|candidate| candidate.reg) {
            let occupants = self.occupants(reg, at);
            if occupants.is_empty() || !occupants.iter().all(|&occupant| self.can_evict(occupant, at)) {
                continue;
            }
            let distance = 1.0 / occupants.iter().map(|&occupant| 1.0 / self.distance(occupant, at)).sum::<f32>();
            if best.is_none() || distance > farthest {
                let limit = self.limit(web, reg, at);
                if limit >= need {
                    (best, farthest) = (Some(Offer { reg, limit, until: limit }), distance);
                }
            }
        }
        best
    }

    /// Puts `web` in memory at `at`, or earlier if that is cheaper. The current step must not need it in a register.
    pub(super) fn spill(&mut self, web: WebId, at: Position) {
        let mut from = at;
        if self.assignment[web].at(at).is_some() {
            let (earlier, origin) = (self.split_point(web, at), self.problem.webs[web].origin);
            let reason = || format!("it has no use between {earlier} and {at}, where it loses its register");
            if earlier < at && self.decisions.allows_because(self.function, "split", origin, None, reason) {
                from = earlier;
            }
            trace!(self.decisions, "spilling {} at {from}", self.name(web));
        }
        self.release(web, at);
        self.send_to_memory(web, from, at + 1);
    }

    /// The best place, after its last use, for `web` to leave its register: before a loop, or where paths meet.
    fn split_point(&self, web: WebId, at: Position) -> Position {
        let Problem { line, webs, .. } = self.problem;
        let last = webs.uses_around(web, at).0.last();
        if let Some(def) = last.filter(|last| last.access == Access::Write && webs[web].remat.is_some()) {
            return def.pos;
        }
        let is_idle_from = |start: Position| last.is_none_or(|last| last.pos < start) && webs.covers(web, start);
        let block = line.block_at(at);
        let mut best =
            if is_idle_from(line[block].start) && self.arrives_in_memory(web, block) { line[block].start } else { at };
        let headers = std::iter::successors(line[block].header, |&header| line[header].outer);
        for header in headers.map(|header| &line[header]).take_while(|header| is_idle_from(header.start)) {
            let (reads, writes) = webs.weights(web, header.start, header.loop_end);
            if line.move_frequency(best) <= (header.entry + reads + writes).min(LIKELY * header.frequency) {
                break;
            }
            best = header.start;
        }
        best
    }

    /// Whether the def at `at` is tied to a value of the same web that is in memory.
    pub(super) fn is_updated_in_memory(&self, web: WebId, at: Position) -> bool {
        let before = at.base() + TIE;
        at == at.base() + USE && self.assignment[web].at(before).is_none() && self.problem.webs.covers(web, before)
    }

    /// Whether the def at `at` is a copy that can store its physical source instead.
    pub(super) fn can_store_copy(&self, web: WebId, at: Position) -> bool {
        let stored = self.problem.line.first_inst(at).and_then(|inst| self.problem.stored_copy(self.function, inst));
        stored.is_some_and(|(value, _)| self.problem.webs.of(value) == web)
    }

    /// Replaces the instruction at `at` by one that finds `web` in memory. In a gap, that is for reading only.
    pub(super) fn fold(&mut self, web: WebId, at: Position) -> bool {
        let (function, Problem { line, values, webs, .. }) = (&mut *self.function, self.problem);
        let Some(inst) = line.first_inst(at).filter(|&inst| !is_bundled(function, inst)) else { return false };
        let is_own = |operand: &RegOperand| {
            operand.reg.virt().and_then(|reg| values.named(reg)).is_some_and(|value| webs.of(value) == web)
        };
        let own = |operand: &Operand| operand.as_reg().copied().filter(is_own);
        let operands = function.ops(inst).iter().enumerate().filter(|(_, operand)| own(operand).is_some());
        let operands: SmallVec<[usize; 4]> = operands.map(|(index, _)| index).collect();
        let writes = operands.iter().any(|&index| function.reg_op(inst, index).is_def());
        if operands.is_empty() || writes != (at != at.base()) || function[inst].opcode == Opcode::COPY {
            return false;
        }
        let value = &values[webs[web].first];
        let folded = match webs[web].remat {
            Some(remat) if remat.loads && value.widest == value.reg => {
                spill_code::fold_load(function, inst, &operands, value.def)
            }
            Some(_) => None,
            None => {
                let slot = self.slots.of(function, self.decisions, webs, web);
                spill_code::fold(function, inst, &operands, slot)
            }
        };
        let Some(folded) = folded.filter(|_| self.decisions.allows(function, "fold", inst)) else {
            return false;
        };
        spill_code::replace(function, inst, folded);
        line.replace_first(at, folded);
        trace!(self.decisions, "folding {} into the instruction at {}", self.name(web), at.base());
        true
    }
}
