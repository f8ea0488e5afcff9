//! A statepoint relocates a pointer where it is, so a tied operand needs a register that the call preserves. The
//! pointers for which there is none are relocated in slots.

use rustc_hash::FxHashMap;

use crate::mir::{Diagnostic, FrameIndex, Function, InstId, Operand, Place, Reg, VReg};
use crate::regalloc::{Orders, in_memory, spill_code};
use crate::target::Opcode;

pub fn relocate_in_slots(function: &mut Function, orders: &Orders) -> Result<(), Diagnostic> {
    let statepoints: Vec<InstId> =
        function.all_insts().filter(|&inst| function[inst].opcode == Opcode::STATEPOINT).collect();
    let mut slots = FxHashMap::default();
    for mut inst in statepoints {
        while let Some(def) = homeless_result(function, orders, inst) {
            let Some((folded, result, slot)) = fold(function, inst, def)? else { break };
            slots.insert(result, slot);
            inst = folded;
        }
    }
    if slots.is_empty() { Ok(()) } else { in_memory::keep_in_slots(function, slots) }
}

/// The index of a result of `inst` for which the others leave no preserved register.
fn homeless_result(function: &Function, orders: &Orders, inst: InstId) -> Option<usize> {
    let mut taken = Vec::new();
    for (index, operand) in function.ops(inst).iter().enumerate() {
        let def = operand.as_reg().filter(|def| def.is_def() && def.tied_to().is_some());
        let Some(class) = def.and_then(|def| function.class_of(def.reg.virt()?)) else { continue };
        let is_free = |&&reg: &&_| {
            !function.mask_clobbers(inst, reg) && !taken.iter().any(|&other| function.target.overlap(other, reg))
        };
        match orders.of(class).iter().find(is_free) {
            Some(&reg) => taken.push(reg),
            None => return Some(index),
        }
    }
    None
}

/// Stores the source of result `def` in a new slot, and makes the statepoint relocate that.
fn fold(function: &mut Function, inst: InstId, def: usize) -> Result<Option<(InstId, VReg, FrameIndex)>, Diagnostic> {
    let result = function.reg_op(inst, def);
    let (Reg::Virt(reg), Some(source)) = (result.reg, result.tied_to()) else { return Ok(None) };
    let (class, used) = (function.class_of(reg).expect("the result has a class"), function.reg_op(inst, source));
    let slot = spill_code::new_slot(function, class);
    let Some(folded) = spill_code::fold(function, inst, &[def, source], slot) else { return Ok(None) };
    let pointer = function.clone_vreg(reg);
    let fill = match used.is_undef() {
        true => function.create(Opcode::IMPLICIT_DEF, &[Operand::def(pointer)], inst),
        false => spill_code::copy(function, pointer, (used.reg, used.sub), inst),
    };
    let store = spill_code::spill(function, pointer.into(), class, slot, false, inst)?;
    for new in [fill, store] {
        function.insert(new, Place::Before(inst));
    }
    spill_code::replace(function, inst, folded);
    Ok(Some((folded, reg, slot)))
}
