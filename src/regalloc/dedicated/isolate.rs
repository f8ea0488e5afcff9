//! Taking just the values of one round out of SSA form, for an allocator that starts from it. A physical register can
//! stand in no phi, and in no tie to another register.

use fixedbitset::FixedBitSet;

use crate::mir::{Diagnostic, Function, InstId, Operand, Place, Properties, Reg, RegFlags, RegOperand, VReg};
use crate::regalloc::execution_mask::{MaskChanges, is_per_lane};
use crate::regalloc::{placement, spill_code};
use crate::target::{Opcode, SubIdx};

/// With `has_ordinary_copies`, a member may pass through a register that is not dedicated.
pub fn from_ssa(function: &mut Function, members: FixedBitSet, has_ordinary_copies: bool) -> Result<(), Diagnostic> {
    let masks = MaskChanges::new(function);
    let insts: Vec<InstId> = function.all_insts().collect();
    // Past that form only `SUBREG_TO_REG` is left, and it may have physical registers.
    let is_ssa = !function.is(Properties::TIES_REWRITTEN);
    let mut isolator = Isolator { function, members, masks, has_ordinary_copies };
    for inst in insts {
        if !isolator.function.regs(inst).any(|operand| isolator.is_member(operand)) {
            continue;
        }
        match isolator.function[inst].opcode {
            Opcode::PHI => isolator.lower_phi(inst),
            Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG if isolator.has_only_members(inst) => {
                isolator.lower_parts(inst)
            }
            Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG | Opcode::EXTRACT_SUBREG => isolator.copy_around(inst)?,
            Opcode::SUBREG_TO_REG if is_ssa && has_ordinary_copies => isolator.copy_around(inst)?,
            _ => isolator.close_ties(inst),
        }
    }
    Ok(())
}

struct Isolator<'i, 'a> {
    function: &'i mut Function<'a>,
    members: FixedBitSet,
    masks: MaskChanges,
    has_ordinary_copies: bool,
}

impl Isolator<'_, '_> {
    fn is_member(&self, operand: &RegOperand) -> bool {
        operand.reg.virt().is_some_and(|reg| self.members.contains(reg.index()))
    }

    fn has_only_members(&self, inst: InstId) -> bool {
        self.function.regs(inst).all(|operand| self.is_member(operand) || operand.is_undef())
    }

    /// Copies `from` into all of `to`, or leaves that undefined if `from` is.
    fn copy(&mut self, to: VReg, from: RegOperand, origin: InstId, place: Place) {
        let inst = match from.is_undef() {
            true => self.function.create(Opcode::IMPLICIT_DEF, &[Operand::def(to)], origin),
            false => spill_code::copy(self.function, to, (from.reg, from.sub), origin),
        };
        self.function.insert(inst, place);
    }

    fn lower_phi(&mut self, phi: InstId) {
        let (result, block) = (self.function.reg_op(phi, 0), self.function.parent(phi));
        let Reg::Virt(reg) = result.reg else { return };
        let per_lane = is_per_lane(self.function, reg);
        // An ordinary phi stays, and gets its dedicated inputs through ordinary registers.
        let own = self.is_member(&result).then(|| self.function.clone_vreg(reg));
        let carrier = own.filter(|_| !self.has_ordinary_copies);
        for index in (1..self.function.ops(phi).len()).step_by(2) {
            let input = self.function.reg_op(phi, index);
            let Operand::Block(pred) = self.function.ops(phi)[index + 1] else { unreachable!("a phi names its edges") };
            if carrier.is_none() && !self.is_member(&input) {
                continue;
            }
            let to = carrier.unwrap_or_else(|| self.function.clone_vreg(reg));
            let exit = placement::bottom(self.function, &self.masks, (pred, block), per_lane);
            self.copy(to, input, phi, Place::before_or_end(exit, pred));
            self.function.ops_mut(phi)[index] = Operand::reg(to, SubIdx::NONE, RegFlags::empty());
        }
        let Some(own) = own else { return };
        let place = placement::top(self.function, &self.masks, block, per_lane);
        self.copy(reg, RegOperand::new(own, SubIdx::NONE, RegFlags::empty()), phi, place);
        match carrier {
            Some(_) => self.function.remove(phi),
            None => self.function.ops_mut(phi)[0] = Operand::def(own),
        }
    }

    /// Gives an instruction that names parts by immediates ordinary registers, which are copied from and to the members.
    fn copy_around(&mut self, inst: InstId) -> Result<(), Diagnostic> {
        for index in 0..self.function.ops(inst).len() {
            let Some(&operand) = self.function.ops(inst)[index].as_reg().filter(|it| self.is_member(it)) else {
                continue;
            };
            let Reg::Virt(reg) = operand.reg else { unreachable!("a member is virtual") };
            if !self.has_ordinary_copies {
                let name = self.function.target.opcode_name(self.function[inst].opcode);
                let message = format!("cannot allocate a whole-wave value in {name}: run twoaddressinstruction first");
                return Err(self.function.error_at(inst, message));
            }
            let local = self.function.clone_vreg(reg);
            let whole = |reg: VReg| RegOperand::new(reg, SubIdx::NONE, RegFlags::empty());
            if operand.is_def() {
                self.copy(reg, whole(local), inst, Place::After(inst));
            } else if !operand.is_undef() {
                self.copy(local, whole(reg), inst, Place::Before(inst));
            }
            let operand = self.function.reg_op_mut(inst, index);
            (operand.reg, operand.flags) = (local.into(), operand.flags - RegFlags::DEAD);
        }
        Ok(())
    }

    /// Both opcodes end in pairs of an input and the part of the result that it becomes.
    fn lower_parts(&mut self, inst: InstId) {
        let Reg::Virt(result) = self.function.reg_op(inst, 0).reg else { return };
        let (rest, first) = match self.function[inst].opcode {
            Opcode::INSERT_SUBREG => (self.function.reg_op(inst, 1), 2),
            _ => (RegOperand::new(result, SubIdx::NONE, RegFlags::UNDEF), 1),
        };
        self.copy(result, rest, inst, Place::Before(inst));
        for index in (first..self.function.ops(inst).len()).step_by(2) {
            let (input, part) = (self.function.reg_op(inst, index), self.function.ops(inst)[index + 1].as_imm());
            if !input.is_undef() {
                self.copy(result, input, inst, Place::Before(inst));
                let copy = self.function.previous(inst).expect("it was just inserted");
                self.function.reg_op_mut(copy, 0).sub = SubIdx(part.unwrap_or(0) as u16);
            }
        }
        self.function.remove(inst);
    }

    fn close_ties(&mut self, inst: InstId) {
        for index in 0..self.function.ops(inst).len() {
            let Some(&used) = self.function.ops(inst)[index].as_reg().filter(|it| it.is_use()) else { continue };
            let Some(def) = used.tied_to().map(|def| self.function.reg_op(inst, def)) else { continue };
            let Reg::Virt(result) = def.reg else { continue };
            if def.reg == used.reg || !self.is_member(&def) && !self.is_member(&used) {
                continue;
            }
            let source = if self.is_member(&def) { result } else { self.function.clone_vreg(result) };
            if !used.is_undef() {
                self.copy(source, used, inst, Place::Before(self.function.bundle_head(inst)));
            }
            let operand = self.function.reg_op_mut(inst, index);
            (operand.reg, operand.sub, operand.flags) = (source.into(), SubIdx::NONE, used.flags - RegFlags::KILL);
        }
    }
}
