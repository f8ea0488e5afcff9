//! The single instructions that moves are made of.

use smallvec::SmallVec;

use super::{Held, Mover};
use crate::mir::{Diagnostic, FrameIndex, InstId, Operand, RegFlags};
use crate::regalloc::linear_scan::line::{STEP, TIE};
use crate::regalloc::linear_scan::locations::{Location, Storage, part_of_reg};
use crate::regalloc::linear_scan::values::ValueId;
use crate::regalloc::rematerialize::Recipe;
use crate::regalloc::spill_code;
use crate::target::{Opcode, PhysReg, SubIdx};

impl Mover<'_, '_> {
    /// A later pass may change any of `regs` in `inst` that the code itself does not name here.
    fn insert(&mut self, inst: InstId, regs: &[PhysReg]) {
        for &reg in regs {
            if !(self.function.reserved.contains(reg) || self.problem.fixed.is_taken(reg, self.at, self.at + STEP)) {
                let operands = self.function.regs_mut(inst).filter(|operand| operand.reg == reg.into());
                for operand in operands {
                    operand.flags |= RegFlags::RENAMABLE;
                }
            }
        }
        self.function[inst].debug_location = None;
        self.function.insert(inst, self.place);
    }

    pub(super) fn undefine(&mut self, reg: PhysReg, origin: InstId) {
        let inst = self.function.create(Opcode::IMPLICIT_DEF, &[Operand::def(reg)], origin);
        self.insert(inst, &[reg]);
    }

    pub(super) fn copy(&mut self, to: PhysReg, from: PhysReg, origin: InstId) {
        if to != from {
            let operands = [Operand::def(to), Operand::reg(from, SubIdx::NONE, RegFlags::empty())];
            let inst = self.function.create(Opcode::COPY, &operands, origin);
            self.insert(inst, &[to, from]);
        }
    }

    pub(super) fn store(&mut self, (reg, class): Held, slot: FrameIndex, origin: InstId) -> Result<(), Diagnostic> {
        let inst = spill_code::spill(self.function, reg.into(), class, slot, false, origin)?;
        self.insert(inst, &[reg]);
        Ok(())
    }

    /// Loads or computes all of the value that `from` is a part of.
    pub(super) fn load(&mut self, from: &Location, whole: PhysReg, origin: InstId) -> Result<(), Diagnostic> {
        let inst = match from.storage {
            Storage::Slot(slot) => spill_code::reload(self.function, whole.into(), from.class, slot, origin)?,
            Storage::Recipe(value) => self.recompute(value, whole),
            Storage::Register(_) | Storage::Undefined => unreachable!("only memory is loaded from"),
        };
        self.insert(inst, &[whole]);
        Ok(())
    }

    /// The def may be rewritten or deleted by now, but still has all its operands.
    fn recompute(&mut self, value: ValueId, whole: PhysReg) -> InstId {
        let (target, def) = (self.function.target, self.problem.values[value].def);
        let part = self.problem.within_value(&target, value, (self.problem.values[value].reg, SubIdx::NONE));
        let (reg, function) = (part_of_reg(&target, whole, part), &mut *self.function);
        let count = self.problem.values[value].remat.map_or(1, |remat| remat.operands);
        let mut operands = SmallVec::<[Operand; 8]>::from_slice(&function.ops(def)[..count]);
        operands[0] = Operand::def(reg);
        let is_live = |reg: PhysReg| self.problem.fixed.is_taken(reg, self.at, self.at + TIE);
        let recipe = Recipe::choose(function, def, &operands, is_live);
        let inst = recipe.expect("a constant has a form that clobbers nothing").build(function, def, &operands);
        if reg != whole {
            function.push_op(inst, Operand::reg(whole, SubIdx::NONE, RegFlags::DEF | RegFlags::IMPLICIT));
        }
        inst
    }
}
