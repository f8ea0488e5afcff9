//! Widening register classes again, once the copies that narrowed them are gone.

use super::Coalescer;
use crate::mir::VReg;
use crate::pass::trace;
use crate::target::ClassId;

impl Coalescer<'_, '_, '_> {
    /// Remembers `reg` if a larger class would give the allocator more registers than `class`.
    pub(super) fn note_constraint(&mut self, reg: VReg, class: ClassId) {
        let largest = self.function.target.largest_legal_superclass(class);
        if largest != class && self.count_free(largest) > self.count_free(class) {
            self.constrained.push(reg);
        }
    }

    #[inline]
    pub(super) fn count_free(&mut self, class: ClassId) -> u16 {
        let function = &*self.function;
        let count = || function.target.members(class).iter().filter(|&&reg| !function.reserved.contains(reg)).count();
        *self.free_registers[usize::from(class.0)].get_or_insert_with(|| count() as u16)
    }

    pub(super) fn inflate_classes(&mut self) {
        self.constrained.sort_unstable();
        self.constrained.dedup();
        for reg in std::mem::take(&mut self.constrained) {
            let Some((class, first)) = self.larger_class(reg) else { continue };
            let reason =
                || format!("all instructions that name {reg} accept {}", self.function.target.class_name(class));
            if self.context.decisions.allows_because(self.function, "inflate", first, None, reason) {
                trace!(self.context.decisions, "{reg} inflated to {}", self.function.target.class_title(class));
                self.function.set_class(reg, class);
                if self.live[reg].has_subranges() {
                    self.repair(reg);
                }
            }
        }
    }

    /// The largest class that all operands of `reg` allow, if it is not the present one, and the earliest
    /// instruction to name `reg`.
    fn larger_class(&self, reg: VReg) -> Option<(ClassId, crate::mir::InstId)> {
        let (function, present) = (&*self.function, self.function.class_of(reg)?);
        let mut operands = self.live.mentions.operands(function, reg);
        let first = operands.clone().map(|(inst, ..)| inst).min_by_key(|&inst| function[inst].origin)?;
        let largest = function.target.largest_legal_superclass(present);
        let class = operands.try_fold(largest, |class, (inst, index, _)| {
            function.constrain_by_operand(inst, index, class).filter(|&class| class != present)
        })?;
        function.target.is_allocatable_class(class).then_some((class, first))
    }
}
