//! What an instruction does to registers, memory and control, and what it demands of its registers.

use smallvec::SmallVec;

use super::inline_asm::{self, Extra};
use super::{
    FrameFlags, FrameIndex, Function, InstFlags, InstId, MemFlags, MemOperand, Operand, Pointer, Reg, RegFlags,
    RegOperand, VReg,
};
use crate::target::{Arg, ClassId, InstView, Opcode, Props};

impl Function<'_> {
    /// The instruction as the target's hooks see it.
    pub fn view(&self, inst: InstId) -> InstView {
        let arg = |operand: &Operand| match *operand {
            Operand::Reg(op) => match op.reg {
                Reg::None => Arg::NoReg,
                Reg::Phys(reg) => Arg::Phys(reg),
                Reg::Virt(reg) => {
                    Arg::Virt { number: reg.raw(), class: self.class_of(reg), sub: op.sub, undef: op.is_undef() }
                }
            },
            Operand::Imm(value) => Arg::Imm(value),
            _ => Arg::Other,
        };
        InstView { opcode: self[inst].opcode, args: self.ops(inst).iter().map(arg).collect() }
    }

    /// The operands of `inst` that name `reg`.
    pub fn mentions(&self, inst: InstId, reg: VReg) -> impl Iterator<Item = &RegOperand> + Clone {
        self.regs(inst).filter(move |operand| operand.reg == Reg::Virt(reg))
    }

    /// The indexes of the operands of `inst` that name `reg`.
    pub fn operands_naming(&self, inst: InstId, reg: VReg) -> SmallVec<[usize; 4]> {
        let names = |operand: &Operand| operand.as_reg().is_some_and(|operand| operand.reg == Reg::Virt(reg));
        self.ops(inst).iter().enumerate().filter(|(_, operand)| names(operand)).map(|(index, _)| index).collect()
    }

    pub fn mentions_mut(&mut self, inst: InstId, reg: VReg) -> impl Iterator<Item = &mut RegOperand> {
        self.regs_mut(inst).filter(move |operand| operand.reg == Reg::Virt(reg))
    }

    /// Whether `inst` needs the value that `reg` has before it.
    pub fn reads_vreg(&self, inst: InstId, reg: VReg) -> bool {
        let mut mentions = self.mentions(inst, reg);
        let replaces =
            mentions.clone().any(|operand| operand.is_def() && (operand.sub.is_none() || operand.is_undef()));
        mentions.any(|operand| !operand.is_undef() && (operand.is_use() || !replaces))
    }

    pub fn all_defs_dead(&self, inst: InstId) -> bool {
        self.regs(inst).all(|operand| operand.is_use() || operand.is(RegFlags::DEAD))
    }

    /// A `COPY` of one whole register into another.
    pub fn is_full_copy(&self, inst: InstId) -> bool {
        self[inst].opcode == Opcode::COPY && self.reg_op(inst, 0).sub.is_none() && self.reg_op(inst, 1).sub.is_none()
    }

    fn has_effect(&self, inst: InstId, props: Props, asm: Extra) -> bool {
        self.desc(inst).is(props) || inline_asm::extra(self, inst).intersects(asm)
    }

    pub fn may_load(&self, inst: InstId) -> bool {
        self.has_effect(inst, Props::MAY_LOAD, Extra::MAY_LOAD)
    }

    pub fn may_store(&self, inst: InstId) -> bool {
        self.has_effect(inst, Props::MAY_STORE, Extra::MAY_STORE)
    }

    pub fn has_side_effects(&self, inst: InstId) -> bool {
        self.has_effect(inst, Props::SIDE_EFFECTS, Extra::SIDE_EFFECT)
    }

    pub fn may_raise_fp_exception(&self, inst: InstId) -> bool {
        self.desc(inst).is(Props::MAY_RAISE_FP_EXCEPTION) && !self[inst].flags.contains(InstFlags::NO_FP_EXCEPT)
    }

    /// Whether all that `inst` loads is always there to be read and never changes.
    pub fn is_invariant_load(&self, inst: InstId) -> bool {
        let is_invariant = |memory: &MemOperand| {
            let constant = match memory.pointer {
                Pointer::Got | Pointer::JumpTable | Pointer::ConstantPool => true,
                Pointer::Frame(index @ FrameIndex::Fixed(_)) => {
                    self.frame[index].immutable && !self.frame.flags.contains(FrameFlags::HAS_TAIL_CALL)
                }
                _ => false,
            };
            memory.is_unordered()
                && !memory.flags.contains(MemFlags::STORE)
                && (constant || memory.flags.contains(MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE))
        };
        let memory = self.mem_operands(inst);
        self.may_load(inst) && !memory.is_empty() && memory.iter().all(is_invariant)
    }

    /// Whether `inst` does nothing but compute its registers, so that it may move or go. `past_store` says
    /// that memory may change on the way.
    pub fn is_safe_to_move(&self, inst: InstId, past_store: bool) -> bool {
        let opcode = self[inst].opcode;
        let memory = self.mem_operands(inst);
        let ordered = memory.is_empty() || !memory.iter().all(MemOperand::is_unordered);
        let pinned_load = self.may_load(inst) && (ordered || past_store && !self.is_invariant_load(inst));
        let pinned = opcode.is_phi()
            || opcode.is_position()
            || opcode.is_debug()
            || self.desc(inst).is(Props::CALL | Props::TERMINATOR);
        !(pinned
            || pinned_load
            || self.may_store(inst)
            || self.may_raise_fp_exception(inst)
            || self.has_side_effects(inst))
    }

    /// The class that the descriptor or the asm constraint demands of operand `index`, subregister aside.
    pub fn operand_class(&self, inst: InstId, index: usize) -> Option<ClassId> {
        if self[inst].opcode.is_inline_asm() {
            return inline_asm::operand_class(self, inst, index);
        }
        self.target.operand_class(self.desc(inst).operands().get(index)?)
    }

    /// The largest subclass of `class` that the register of operand `index` may have.
    pub fn constrain_by_operand(&self, inst: InstId, index: usize, class: ClassId) -> Option<ClassId> {
        let sub = self.reg_op(inst, index).sub;
        match self.operand_class(inst, index) {
            Some(wanted) => self.target.matching_superclass(class, wanted, sub),
            None => self.target.class_with_subreg(class, sub),
        }
    }
}
