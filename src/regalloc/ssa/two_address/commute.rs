//! Choosing which of the commutable operands is tied to the result.

use super::{Rewriter, Tie};
use crate::mir::{InstId, Reg};
use crate::pass::trace;
use crate::target::{Opcode, Props};

impl Rewriter<'_, '_, '_> {
    /// Returns whether the tied operand has changed.
    pub(super) fn commute(&mut self, inst: InstId, tie: Tie) -> bool {
        let desc = self.function.desc(inst);
        if !desc.is(Props::COMMUTABLE) {
            return false;
        }
        let (result, mut is_commuted) = (self.reg(inst, tie.result), false);
        let mut tied_dies = self.dies_for_good(inst, self.reg(inst, tie.source), true);
        for index in desc.def_count()..desc.operands().len() {
            if !self.function.can_commute(inst, tie.source, index) {
                continue;
            }
            let (tied, other) = (self.reg(inst, tie.source), self.reg(inst, index));
            let other_dies = self.dies_for_good(inst, other, false);
            let is_better =
                other_dies && !tied_dies || self.dies(inst, other) && self.prefers(inst, result, tied, other);
            let reason = || {
                let why =
                    if other_dies && !tied_dies { "the tied one lives on" } else { "suits the nearby copies better" };
                format!("operand {index} dies here, and {why}")
            };
            if is_better
                && other != result
                && other.virt().is_some()
                && self.context.decisions.allows_because(self.function, "commute", inst, None, reason)
            {
                trace!(
                    self.context.decisions,
                    "commuting operands {} and {index} of {}", tie.source, self.function[inst].origin
                );
                self.function.commute(inst, tie.source, index);
                self.hints.set_source(result, self.hints.origin(other).map_or(Reg::None, Reg::Phys));
                (is_commuted, tied_dies) = (true, other_dies);
            }
        }
        is_commuted
    }

    /// Whether `other`, which dies here, is a better register for `result` to share than `tied`. The first reason
    /// that tells them apart decides.
    fn prefers(&self, inst: InstId, result: Reg, tied: Reg, other: Reg) -> bool {
        let tell = |for_other: bool, for_tied: bool| (for_other || for_tied).then_some(for_other);
        let is_unread =
            || tell(self.index.was_read(other), self.index.was_read(tied)).map(|other_is_read| !other_is_read);
        let closes_cycle = || tell(self.is_copy_of(other, result), self.is_copy_of(tied, result));
        let is_younger = || self.index.last_def(tied).is_some_and(|older| self.index.last_def(other) > Some(older));
        self.by_physical_registers(result, tied, other)
            .or_else(is_unread)
            .or_else(closes_cycle)
            .or_else(|| self.by_target(inst))
            .unwrap_or_else(is_younger)
    }

    /// A value that is already where the result must go is best, and one that is elsewhere is worst.
    fn by_physical_registers(&self, result: Reg, tied: Reg, other: Reg) -> Option<bool> {
        let goal = self.hints.goal(result)?;
        let score = |reg: Reg| {
            self.hints.origin(reg).map_or(1, |origin| 2 * u8::from(self.function.target.overlap(origin, goal)))
        };
        let (tied, other) = (score(tied), score(other));
        (tied != other).then_some(other > tied)
    }

    /// Whether a short chain of copies in this block leads from `source` to `reg`, as one does around a loop.
    fn is_copy_of(&self, reg: Reg, source: Reg) -> bool {
        let step = |reg: &Reg| {
            let def = self.index.only_local_def(self.function, reg.virt()?)?;
            (self.function[def].opcode == Opcode::COPY).then(|| self.reg(def, 1))
        };
        let chain = std::iter::successors(step(&reg), step);
        chain.take(self.context.tuning.dataflow_edge_limit.into()).any(|reg| reg == source)
    }

    fn by_target(&self, inst: InstId) -> Option<bool> {
        let function = &*self.function;
        let is_better_untied = |index: usize| {
            let def = self.index.only_def(function, function.ops(inst).get(index)?.as_reg()?.reg)?;
            let is_near = function.parent(def) == function.parent(inst);
            (is_near && function.target.prefers_untied(function[inst].opcode, &function.view(def)))
                .then_some(index == 1)
        };
        is_better_untied(1).or_else(|| is_better_untied(2))
    }
}
