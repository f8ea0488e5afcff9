//! Keeping virtual registers in their slots throughout: a reload before each read, and a store after each def.
//!
//! Every move then runs under the execution mask of the instruction that it serves, so a slot behaves as the register
//! did, whatever the mask does in between.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::execution_mask::{MaskChanges, is_per_lane};
use super::physical::{self, Writers};
use super::rematerialize::{self, Recipe};
use super::sole_defs::sole_defs;
use super::{debug_values, placement, spill_code};
use crate::analysis::Mentions;
use crate::mir::{BlockId, Diagnostic, FrameIndex, Function, InstId, Operand, Place, RegFlags, VReg};
use crate::pass::Decisions;
use crate::target::{ClassId, Props};

/// Each bundle that names one of `regs` gets a new register in its place, with the same class and flags. Code in SSA
/// form stays so.
pub fn spill_everywhere(function: &mut Function, regs: &[VReg]) -> Result<(), Diagnostic> {
    let slots = new_slots(function, regs);
    keep_in_slots(function, slots)
}

fn new_slots(function: &mut Function, regs: &[VReg]) -> FxHashMap<VReg, FrameIndex> {
    regs.iter().map(|&reg| (reg, spill_code::new_slot(function, class_of(function, reg)))).collect()
}

/// Like [`spill_everywhere`], with the slot of each register given.
pub fn keep_in_slots(function: &mut Function, slots: FxHashMap<VReg, FrameIndex>) -> Result<(), Diagnostic> {
    let masks = MaskChanges::new(function);
    let heads: Vec<InstId> = function.layout.iter().flat_map(|&block| function.heads(block)).collect();
    let (phis, others): (Vec<_>, Vec<_>) = heads.into_iter().partition(|&head| function[head].opcode.is_phi());
    let mut spiller = Spiller { function, slots, masks };
    for head in others {
        spiller.rewrite_bundle(head)?;
    }
    // The stores of phis go in last, so that they come before the reloads at the top of their blocks.
    for &phi in &phis {
        spiller.reload_inputs(phi)?;
    }
    for &phi in &phis {
        spiller.store_result(phi)?;
    }
    Ok(())
}

/// Like [`spill_everywhere`], but an instruction that has a form for it reaches the slot by itself.
pub fn spill_and_fold(function: &mut Function, decisions: &mut Decisions, regs: &[VReg]) -> Result<(), Diagnostic> {
    let slots = new_slots(function, regs);
    for inst in function.all_insts().collect::<Vec<_>>() {
        fold_slots(function, decisions, inst, &slots);
    }
    keep_in_slots(function, slots)
}

/// Like [`spill_and_fold`], for code that has left SSA form. A constant is computed again.
pub fn spill_cheaply(function: &mut Function, decisions: &mut Decisions, regs: &[VReg]) -> Result<(), Diagnostic> {
    let (mentions, defs, mut writers) = (Mentions::new(function), sole_defs(function), Writers::default());
    let mut stored = Vec::new();
    for &reg in regs {
        let insts: Vec<InstId> = mentions.candidates(function, reg).collect();
        // A stack map may record more values than there are registers, and a fold replaces an instruction.
        let is_plain =
            |&inst: &InstId| function.is_placed(inst) && spill_code::first_recorded(function, inst).is_none();
        let constant = defs[reg].filter(|&def| {
            insts.iter().all(is_plain)
                && rematerialize::is_constant(function, def, reg, &mut writers)
                && decisions.allows(function, "remat", def)
        });
        match constant {
            Some(def) => repeat_at_uses(function, (reg, def), &insts),
            None => stored.push(reg),
        }
    }
    spill_and_fold(function, decisions, &stored)
}

fn repeat_at_uses(function: &mut Function, (reg, def): (VReg, InstId), insts: &[InstId]) {
    let mut operands = function.ops(def).to_vec();
    for &inst in insts.iter().filter(|&&inst| inst != def) {
        if function[inst].opcode.is_debug() || !function.reads_vreg(inst, reg) {
            continue;
        }
        let (head, local) = (placement::feeding(function, inst), function.clone_vreg(reg));
        for member in function.bundle(function.bundle_head(inst)).collect::<SmallVec<[_; 2]>>() {
            for operand in function.mentions_mut(member, reg) {
                operand.reg = local.into();
            }
        }
        operands[0] = Operand::def(local);
        let is_live =
            |flags| function.previous(head).is_none_or(|it| !physical::is_surely_dead_after(function, it, flags));
        let recipe = Recipe::choose(function, def, &operands, is_live).expect("a constant can do without clobbers");
        let again = recipe.build(function, def, &operands);
        function.insert(again, Place::Before(head));
    }
    if function.regs(def).skip(1).all(|operand| operand.is_use() || operand.is(RegFlags::DEAD)) {
        function.remove(def);
    }
}

/// An ordinary instruction has room for one address, and a stack map for any number.
fn fold_slots(
    function: &mut Function,
    decisions: &mut Decisions,
    mut inst: InstId,
    slots: &FxHashMap<VReg, FrameIndex>,
) {
    if function[inst].opcode.is_debug() || function.bundle(function.bundle_head(inst)).nth(1).is_some() {
        return;
    }
    let named = function.regs(inst).filter_map(|operand| operand.reg.virt()).filter(|reg| slots.contains_key(reg));
    let takes_many = spill_code::first_recorded(function, inst).is_some();
    for reg in named.collect::<SmallVec<[VReg; 4]>>() {
        let operands = function.operands_naming(inst, reg);
        let folded = if operands.is_empty() { None } else { spill_code::fold(function, inst, &operands, slots[&reg]) };
        let Some(folded) = folded else { continue };
        if takes_many || decisions.allows(function, "fold", inst) {
            spill_code::replace(function, inst, folded);
            inst = folded;
            if !takes_many {
                return;
            }
        }
    }
}

/// Whether a store below the bundle at `head` runs on every way out of it.
pub fn can_store_after(function: &Function, head: InstId) -> bool {
    let block = function.parent(head);
    let leaves_early = |&next: &BlockId| placement::early_exit(function, block, next) == Some(head);
    !function.bundle_is(head, Props::TERMINATOR) && !function.blocks[block].succs.iter().any(leaves_early)
}

fn class_of(function: &Function, reg: VReg) -> ClassId {
    function.class_of(reg).expect("a register that is spilled has a class")
}

struct Spiller<'s, 'a> {
    function: &'s mut Function<'a>,
    slots: FxHashMap<VReg, FrameIndex>,
    masks: MaskChanges,
}

impl Spiller<'_, '_> {
    /// The register in operand `index`, if it is one of those that are spilled, with its slot.
    fn spilled(&self, inst: InstId, index: usize) -> Option<(VReg, FrameIndex)> {
        let reg = self.function.ops(inst)[index].as_reg()?.reg.virt()?;
        Some((reg, *self.slots.get(&reg)?))
    }

    fn rewrite_bundle(&mut self, head: InstId) -> Result<(), Diagnostic> {
        let members: SmallVec<[InstId; 2]> = self.function.bundle(head).collect();
        for &inst in &members {
            for index in 0..self.function.ops(inst).len() {
                let Some((reg, slot)) = self.spilled(inst, index) else { continue };
                if self.function[inst].opcode.is_debug() {
                    debug_values::say_in_slot(self.function, inst, index, slot);
                } else {
                    self.surround(&members, reg, slot)?;
                }
            }
        }
        Ok(())
    }

    fn surround(&mut self, members: &[InstId], reg: VReg, slot: FrameIndex) -> Result<(), Diagnostic> {
        let (function, head) = (&mut *self.function, members[0]);
        let (local, class) = (function.clone_vreg(reg), class_of(function, reg));
        let (mut reads, mut writes) = (false, false);
        for &inst in members.iter() {
            reads |= function.mentions(inst, reg).any(|operand| operand.reads()) && !writes;
            for operand in function.mentions_mut(inst, reg) {
                writes |= operand.is_def() && !operand.is(RegFlags::DEAD);
                operand.reg = local.into();
                operand.flags -= RegFlags::KILL;
            }
        }
        if reads {
            let reload = spill_code::reload(function, local.into(), class, slot, head)?;
            function.insert(reload, Place::Before(placement::feeding(function, head)));
        }
        if writes && !can_store_after(function, head) {
            return Err(
                function.error_at(head, format!("{reg} must be spilled, but control leaves before a store could run"))
            );
        }
        if writes {
            let store = spill_code::spill(function, local.into(), class, slot, true, head)?;
            function.insert(store, Place::After(members[members.len() - 1]));
        }
        Ok(())
    }

    fn reload_inputs(&mut self, phi: InstId) -> Result<(), Diagnostic> {
        for index in (1..self.function.ops(phi).len()).step_by(2) {
            let Some((reg, slot)) = self.spilled(phi, index) else { continue };
            let function = &mut *self.function;
            let Operand::Block(pred) = function.ops(phi)[index + 1] else { unreachable!("a phi names its edges") };
            let local = function.clone_vreg(reg);
            function.reg_op_mut(phi, index).reg = local.into();
            if !function.reg_op(phi, index).is_undef() {
                let exit =
                    placement::bottom(function, &self.masks, (pred, function.parent(phi)), is_per_lane(function, reg));
                let reload = spill_code::reload(function, local.into(), class_of(function, reg), slot, phi)?;
                function.insert(reload, Place::before_or_end(exit, pred));
            }
        }
        Ok(())
    }

    fn store_result(&mut self, phi: InstId) -> Result<(), Diagnostic> {
        let Some((reg, slot)) = self.spilled(phi, 0) else { return Ok(()) };
        let function = &mut *self.function;
        let local = function.clone_vreg(reg);
        let result = function.reg_op_mut(phi, 0);
        (result.reg, result.flags) = (local.into(), result.flags - RegFlags::DEAD);
        let store = spill_code::spill(function, local.into(), class_of(function, reg), slot, true, phi)?;
        let place = placement::top(function, &self.masks, function.parent(phi), is_per_lane(function, reg));
        function.insert(store, place);
        Ok(())
    }
}
