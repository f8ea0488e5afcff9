//! Joining a virtual register that has one value with a reserved physical register, such as the stack pointer.

use super::pair::PhysicalPair;
use super::rewrite::substitute;
use super::{Coalescer, Outcome};
use crate::analysis::live::Interval;
use crate::mir::{Function, InstId};
use crate::pass::trace;
use crate::regalloc::physical;
use crate::target::SubIdx;

impl Coalescer<'_, '_, '_> {
    /// `None`, with nothing changed, if the physical register cannot hold the value throughout.
    pub(super) fn join_reserved(&mut self, copy: InstId, pair: PhysicalPair) -> Option<Outcome> {
        let is_constant = self.writers.is_constant(self.function, pair.physical);
        if !is_constant && self.changes_meanwhile(pair)
            || !pair.is_source && !self.can_define_early(copy, pair, is_constant)
        {
            return None;
        }
        let reason = |function: &Function| {
            format!("the reserved ${} can hold {} for all its life", function.target.reg_name(pair.physical), pair.reg)
        };
        if let Some(refused) = self.refusal("join", copy, reason) {
            return Some(refused);
        }
        self.erase_copy(copy);
        let target = self.function.target.target;
        self.live.mentions.update(self.function, pair.reg, |_, operand| {
            substitute(target, operand, pair.physical.into(), SubIdx::NONE)
        });
        self.live[pair.reg] = Interval::default();
        if !pair.is_source {
            self.writers.forget(self.function, pair.physical);
        }
        trace!(self.context.decisions, "\tJoined: {} is the reserved ${}", pair.reg, target.reg_name(pair.physical));
        Some(Outcome::Removed)
    }

    /// Whether the physical register is written, or not reserved in full, while the virtual one is live.
    fn changes_meanwhile(&mut self, pair: PhysicalPair) -> bool {
        let (function, live, range) = (&*self.function, &self.live, &self.live[pair.reg].main);
        let is_live_at =
            |inst: InstId| live.slots.get(inst).is_some_and(|slot| range.overlaps(slot.reg(), slot.dead()));
        let clobbers = |inst: InstId| function.mask_clobbers(inst, pair.physical);
        let is_written = function.target.units(pair.physical).any(|unit| {
            let is_shared = function.target.unit_roots(unit).any(|root| !function.reserved.contains(root));
            is_shared || self.writers.of(function, unit).iter().any(|&writer| is_live_at(writer))
        });
        is_written || live.mask_insts.iter().any(|&call| is_live_at(call) && clobbers(call))
    }

    /// Whether the def of the virtual register may write the physical one, in place of the copy.
    fn can_define_early(&self, copy: InstId, pair: PhysicalPair, is_constant: bool) -> bool {
        let (function, range) = (&*self.function, &self.live[pair.reg].main);
        let mut uses = self.live.mentions.operands(function, pair.reg).filter(|(.., operand)| operand.is_use());
        let def = self.live.sole_block(range).and_then(|_| self.live.slots.inst_at(range.defs[0]));
        let Some(def) = def.filter(|_| uses.nth(1).is_none() && range.is_live_at(self.live.slots.of(copy))) else {
            return false;
        };
        let mut between =
            std::iter::successors(function.next(def), |&inst| function.next(inst)).take_while(|&inst| inst != copy);
        is_constant
            || !between.any(|inst| !function[inst].opcode.is_debug() && physical::reads(function, inst, pair.physical))
    }
}
