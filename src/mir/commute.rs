//! Exchanging two register operands of an instruction without changing its result.

use smallvec::SmallVec;

use super::{Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::target::{Commutation, ImmediateEdit};

impl Function<'_> {
    /// The commutations of `inst` that exchange two registers, each of which suits the other's place.
    pub fn commutations(&self, inst: InstId) -> impl Iterator<Item = Commutation> {
        let immediate = move |index: usize| self.ops(inst).get(index)?.as_imm();
        self.target.commutations(self[inst].opcode, immediate).filter(move |commutation| {
            let (a, b) = commutation.pair;
            self.suits(inst, commutation, a, b) && self.suits(inst, commutation, b, a)
        })
    }

    fn suits(&self, inst: InstId, commutation: &Commutation, from: usize, to: usize) -> bool {
        let Some(operand) = self.ops(inst).get(from).and_then(Operand::as_reg) else { return false };
        let wanted = self.target.operand_class(&self.target.desc(commutation.opcode).operands()[to]);
        let Some(wanted) = wanted.filter(|&wanted| Some(wanted) != self.operand_class(inst, from)) else { return true };
        match operand.reg {
            Reg::None => true,
            Reg::Phys(reg) => self.target.class_contains(wanted, reg),
            Reg::Virt(reg) => self
                .class_of(reg)
                .is_some_and(|class| self.target.matching_superclass(class, wanted, operand.sub) == Some(class)),
        }
    }

    fn commutation(&self, inst: InstId, a: usize, b: usize) -> Option<Commutation> {
        self.commutations(inst).find(|commutation| commutation.partner(a) == Some(b))
    }

    /// The operand that operand `index` is best exchanged with: one with another register, if there is a choice.
    pub fn commute_partner(&self, inst: InstId, index: usize) -> Option<usize> {
        let choices = self.commutations(inst).filter_map(|commutation| {
            let partner = commutation.partner(index)?;
            let differs = self.reg_op(inst, partner).reg != self.reg_op(inst, index).reg;
            Some((differs, commutation.is_preferred_for(index), partner))
        });
        choices.max().map(|(_, _, partner)| partner)
    }

    pub fn can_commute(&self, inst: InstId, a: usize, b: usize) -> bool {
        self.commutation(inst, a, b).is_some()
    }

    /// Exchanges operands `a` and `b`, which [`Function::can_commute`]. Flags travel with the registers, and ties
    /// stay in place. A def that already shares the register of its tied operand gets that operand's new register.
    pub fn commute(&mut self, inst: InstId, a: usize, b: usize) {
        let commutation = self.commutation(inst, a, b).expect("operands that commute");
        let (old_a, old_b) = (self.reg_op(inst, a), self.reg_op(inst, b));
        *self.reg_op_mut(inst, a) = RegOperand { tie: old_a.tie, ..old_b };
        *self.reg_op_mut(inst, b) = RegOperand { tie: old_b.tie, ..old_a };
        for (index, old) in [(a, old_a), (b, old_b)] {
            if old.tied_to() == Some(0) && self.reg_op(inst, 0).reg == old.reg {
                self.redefine_as(inst, index);
            }
        }
        for (a, b) in commutation.companions() {
            self.ops_mut(inst).swap(a, b);
        }
        self[inst].opcode = commutation.opcode;
        match commutation.immediate {
            Some(ImmediateEdit::Set { index, value }) => self.ops_mut(inst)[index] = Operand::Imm(value),
            Some(ImmediateEdit::SetTwo { index, values }) => {
                self.ops_mut(inst)[index..][..2].copy_from_slice(&values.map(Operand::Imm))
            }
            Some(ImmediateEdit::Drop { index }) => self.remove_op(inst, index),
            Some(ImmediateEdit::Append { index, value }) => {
                let mut operands = SmallVec::<[Operand; 8]>::from_slice(self.ops(inst));
                operands.insert(index, Operand::Imm(value));
                let shifted = operands.iter_mut().filter_map(Operand::as_reg_mut);
                for operand in shifted.filter(|operand| operand.tied_to() >= Some(index)) {
                    operand.tie += 1;
                }
                self.set_ops(inst, &operands);
            }
            None => {}
        }
    }

    /// Makes `inst` define the register of its tied operand `index`, in its first operand and in the implicit defs
    /// that repeat that one.
    fn redefine_as(&mut self, inst: InstId, index: usize) {
        let (old, new) = (self.reg_op(inst, 0).reg, self.reg_op(inst, index));
        self.reg_op_mut(inst, index).flags -= RegFlags::KILL;
        self.reg_op_mut(inst, 0).sub = new.sub;
        self.reg_op_mut(inst, 0).reg = new.reg;
        let repeats = |operand: &&mut RegOperand| operand.is_def() && operand.is_implicit() && operand.reg == old;
        for operand in self.regs_mut(inst).filter(repeats) {
            operand.reg = new.reg;
        }
    }
}
