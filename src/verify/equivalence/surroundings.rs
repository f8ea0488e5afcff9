//! What bears on a function's meaning beside its instructions' operands: its header, and annotations.
//!
//! An allocation changes none of it, so a difference leaves the function undecided.

use super::literals::{Literals, spill_slot};
use super::program::{Kind, OpId};
use super::rules::Rules;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{FrameFlags, Function, Info, InstFlags, InstId, MemOperand, ObjectKind, Operand, Pointer, Properties};
use crate::target::FunctionFacts;

pub fn check_headers([before, after]: [&Function; 2]) -> Checked {
    let mut fields = before.tables.info.iter().filter(|(key, _)| !before.target.is_allocation_field(key));
    if let Some((key, _)) = fields.find(|field| !keeps(field, &after.tables.info)) {
        return Finding::new(format!("the field {key} of machineFunctionInfo has changed")).undecided();
    }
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
    } else if !after.frame.flags.contains(before.frame.flags) {
        "frameInfo has lost a flag"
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

/// A field that one side leaves out has its default, which llc may have printed on the other.
fn keeps((key, old): &(&str, Info), fields: &[(&str, Info)]) -> bool {
    let mut same_key = fields.iter().filter(|(other, _)| other == key);
    same_key.all(|(_, new)| match (old, new) {
        (Info::Scalar(old), Info::Scalar(new)) => old.trim_matches(['\'', '"']) == new.trim_matches(['\'', '"']),
        (Info::Register(old), Info::Register(new)) => old == new,
        (Info::Map(old), Info::Map(new)) => old.iter().all(|field| keeps(field, new)),
        _ => std::mem::discriminant(old) == std::mem::discriminant(new),
    })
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

/// Later passes believe an instruction's flags and memory operands, so AFTER may promise only what BEFORE does.
pub fn check_annotations(rules: &Rules, ops: [OpId; 2]) -> Checked {
    let ([before, after], [old, new]) = (rules.programs.each_ref().map(|program| program.function), rules.ops(ops));
    let differs = |what: &str| {
        let finding = Finding::new(format!("{what} has changed"));
        finding.at(Side::Before, before, old.inst).at(Side::After, after, new.inst).undecided()
    };
    if before.may_raise_fp_exception(old.inst) && after[new.inst].flags.contains(InstFlags::NO_FP_EXCEPT) {
        return differs("the flag nofpexcept");
    }
    let [old_marks, new_marks] = [(before, old), (after, new)]
        .map(|(function, op)| without_numbers(function[op.inst].annotations.map_or("", |text| &function.texts[text])));
    if old.kind == Kind::Effect && old.load.is_none() && old_marks.ne(new_marks) {
        return differs("a symbol or other annotation of an instruction");
    }
    if new.load.is_none() && new.opcode != after[new.inst].opcode {
        return Ok(());
    }
    // With none at all, an instruction is taken to touch anything.
    let is_hidden =
        old.kind == Kind::Effect && of_program(after, new.inst).count() < of_program(before, old.inst).count();
    if is_hidden && !after.mem_operands(new.inst).is_empty() {
        return differs("a memory operand");
    }
    for memory in of_program(after, new.inst) {
        let has_it =
            |inst| before.mem_operands(inst).iter().any(|known| promises_no_more(rules.literals, known, memory));
        // Loads of one address stand for one another, whatever is said of each.
        let is_of_twin = || old.kind != Kind::Effect && rules.programs[0].ops.iter().any(|op| has_it(op.inst));
        if !has_it(old.inst) && !is_of_twin() {
            return differs("a memory operand");
        }
    }
    Ok(())
}

/// The memory operands of `inst`, less those of the spill slots that it names.
fn of_program<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = &'f MemOperand<'f>> {
    let names_slot = function.ops(inst).iter().any(|operand| spill_slot(function, operand).is_some());
    function.mem_operands(inst).iter().filter(move |memory| match memory.pointer {
        Pointer::Frame(index) => !names_slot || spill_slot(function, &Operand::Frame(index)).is_none(),
        _ => true,
    })
}

/// The numbers of metadata nodes do not count: printing a module may change them.
fn without_numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split('!').map(|piece| piece.trim_start_matches(|each: char| each.is_ascii_digit()))
}

fn promises_no_more(literals: &Literals, old: &MemOperand, new: &MemOperand) -> bool {
    let is_same_pointer = match (&old.pointer, &new.pointer) {
        (&Pointer::Frame(old), &Pointer::Frame(new)) => literals.same_object(old, new),
        (old, new) => old == new,
    };
    is_same_pointer
        && (old.flags, old.target_flags, old.offset, old.address_space)
            == (new.flags, new.target_flags, new.offset, new.address_space)
        && (old.ty.map(|ty| ty.bits()), &old.atomic) == (new.ty.map(|ty| ty.bits()), &new.atomic)
        && old.alignment() >= new.alignment()
        && (new.metadata.is_empty()
            || old.metadata == new.metadata
            || without_numbers(&old.metadata).eq(without_numbers(&new.metadata)))
}
