//! What bears on a function's meaning beside its instructions' operands: its header, and the memory operands.
//!
//! An allocation changes none of it, so a difference leaves the function undecided.

use super::literals::{Literals, spill_slot};
use super::program::{Kind, OpId};
use super::rules::Rules;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{FrameFlags, Function, MemOperand, ObjectKind, Operand, Pointer, Properties};
use crate::target::FunctionFacts;

pub fn check_headers([before, after]: [&Function; 2]) -> Checked {
    let is_moved = |key: &&str| {
        let [old, new] = [before, after].map(|function| function.info_registers(key));
        !old.is_empty() && !new.is_empty() && old != new
    };
    let is_placed = |function: &Function| {
        function
            .frame
            .objects
            .iter()
            .any(|object| object.kind == ObjectKind::SpillSlot && object.local_offset.is_some())
    };
    let reason = if !before.target.has_features_of(&after.target) {
        "the functions are for different processors"
    } else if before.calling_convention() != after.calling_convention() || before.callee_saved() != after.callee_saved()
    {
        "the functions have different calling conventions"
    } else if before.target.frame_fields().iter().any(is_moved) {
        "the functions keep their frames in different registers"
    } else if before.is(Properties::EXPOSES_RETURNS_TWICE) && !after.is(Properties::EXPOSES_RETURNS_TWICE) {
        "the function no longer says that a call returns twice"
    } else if is_placed(after) {
        "a spill slot has its place in the frame already, so it may overlap another object"
    } else if after.frame.flags.contains(FrameFlags::CALLEE_SAVED_INFO_VALID) && saves_too_little([before, after]) {
        "the callee-saved registers have been saved already, and one more is written"
    } else {
        return Ok(());
    };
    Finding::new(reason).undecided()
}

fn saves_too_little([before, after]: [&Function; 2]) -> bool {
    let writes = |function: &Function, saved| {
        let mut defs = function.all_insts().flat_map(|inst| function.regs(inst)).filter(|operand| operand.is_def());
        defs.any(|def| def.reg.phys().is_some_and(|reg| function.target.overlap(reg, saved)))
    };
    // A wave's vector registers are saved later than its scalar ones.
    let mut settled = after.callee_saved().iter().filter(|&&saved| !after.target.pieces(saved)[0].whole.is_per_lane());
    settled.any(|&saved| writes(after, saved) && !writes(before, saved))
}

/// Later passes believe a memory operand, so AFTER may promise only what BEFORE does.
pub fn check_memory_operands(rules: &Rules, ops: [OpId; 2]) -> Checked {
    let ([before, after], [old, new]) = (rules.programs.each_ref().map(|program| program.function), rules.ops(ops));
    if new.load.is_none() && new.opcode != after[new.inst].opcode {
        return Ok(());
    }
    for memory in after.mem_operands(new.inst) {
        let has_it =
            |inst| before.mem_operands(inst).iter().any(|known| promises_no_more(rules.literals, known, memory));
        let is_of_slot =
            matches!(memory.pointer, Pointer::Frame(index) if spill_slot(after, &Operand::Frame(index)).is_some());
        // Loads of one address stand for one another, whatever is said of each.
        let is_of_twin = || old.kind != Kind::Effect && rules.programs[0].ops.iter().any(|op| has_it(op.inst));
        if !has_it(old.inst) && !is_of_slot && !is_of_twin() {
            let finding = Finding::new("a memory operand has changed");
            return finding.at(Side::Before, before, old.inst).at(Side::After, after, new.inst).undecided();
        }
    }
    Ok(())
}

/// The numbers of metadata nodes do not count: printing a module may change them.
fn promises_no_more(literals: &Literals, old: &MemOperand, new: &MemOperand) -> bool {
    let is_same_pointer = match (&old.pointer, &new.pointer) {
        (&Pointer::Frame(old), &Pointer::Frame(new)) => literals.same_object(old, new),
        (old, new) => old == new,
    };
    let [old_keys, new_keys] = [old, new].map(|memory| memory.metadata.bytes().filter(|byte| !byte.is_ascii_digit()));
    is_same_pointer
        && (old.flags, old.target_flags, old.offset, old.address_space)
            == (new.flags, new.target_flags, new.offset, new.address_space)
        && (old.ty.map(|ty| ty.bits()), &old.atomic) == (new.ty.map(|ty| ty.bits()), &new.atomic)
        && old.alignment() >= new.alignment()
        && (new.metadata.is_empty() || old.metadata == new.metadata || old_keys.eq(new_keys))
}
