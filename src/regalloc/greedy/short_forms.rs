//! Choosing among free registers so that an instruction can be encoded in fewer bytes, as RISC-V's compressed ones are.

use super::assign::Allocator;
use super::ranges::RangeId;
use super::variables::Access;
use crate::mir::{Reg, RegOperand};
use crate::target::PhysReg;

/// How many accesses of a live range are asked.
const MOST_ACCESSES: usize = 8;

impl Allocator<'_, '_, '_> {
    /// A free register with which an instruction of `id` writes the register that it reads, and so has a short form.
    pub fn shortening_register(&self, id: RangeId) -> Option<PhysReg> {
        let (function, assignment) = (&*self.function, &self.assignment);
        let range = &assignment.ranges[id];
        let is_free = |reg| {
            self.orders.of(range.class).contains(&reg)
                && !self.is_untouched_callee_saved(reg)
                && assignment.matrix.fits(&range.shape, reg)
        };
        range.accesses.iter().take(MOST_ACCESSES).find_map(|&access| {
            let access = &assignment.variables.accesses[access];
            let form = function.target.short_form(&function.view(access.inst))?;
            let operand = |index: usize| function.ops(access.inst)[index].as_reg().filter(|op| op.sub.is_none());
            let is_own = |index| operand(index).is_some_and(|operand| operand.reg == range.variable.into());
            let is_named = |reg| form.class.is_none_or(|class| function.target.class_contains(class, reg));
            let register = |index| self.register_at(access, operand(index)?);
            let pairs = [(0, 1), (1, 0), (0, 2), (2, 0)].into_iter().take(if form.commutes { 4 } else { 2 });
            let mut others = pairs.filter(|&(own, _)| is_own(own)).filter_map(|(own, other)| {
                let third = register(3 - own - other);
                register(other).filter(|&reg| is_named(reg) && third.is_none_or(is_named))
            });
            others.find(|&reg| is_free(reg))
        })
    }

    /// The register that another operand of the instruction of `access` has so far.
    fn register_at(&self, access: &Access, operand: &RegOperand) -> Option<PhysReg> {
        let Reg::Virt(variable) = operand.reg else { return operand.reg.phys() };
        self.assignment.ranges[self.assignment.variables.access_at(variable, access.at)?.range?].reg
    }
}
