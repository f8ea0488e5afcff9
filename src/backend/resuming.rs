//! Whether llc makes a right program of a function when it takes it up after rac.
//!
//! Two things can be missing: what llc knew of the function and MIR does not hold, and the work of the passes that llc
//! runs between its rounds of allocation.

use rustc_hash::FxHashMap;

use super::units;
use crate::mir::{Diagnostic, FrameFlags, Function, InstFlags, InstId, Operand};
use crate::target::{Props, Stage};

/// The first reason why it would not, at its place.
pub fn loss(function: &Function) -> Option<Diagnostic> {
    let has_frame = function.frame.flags.contains(FrameFlags::CALLEE_SAVED_INFO_VALID);
    let stage = if has_frame { Stage::WithFrame } else { Stage::BeforeFrame };
    let message = |loss: &str| format!("{loss} (in function '{}')", function.name);
    if let Some(loss) = loss_of_whole(function, stage) {
        return Some(function.error(message(loss)));
    }
    function.all_insts().find_map(|inst| Some(function.error_at(inst, message(loss_at(function, inst, stage)?))))
}

fn loss_of_whole(function: &Function, stage: Stage) -> Option<&'static str> {
    let (target, frame) = (&function.target, &function.frame);
    if function.layout.iter().any(|&block| function.blocks[block].is_landing_pad()) {
        return Some("MIR does not hold the table of landing pads, so no exception would be caught");
    }
    if stage == Stage::WithFrame {
        return (!target.description.resumes_with_frame).then_some("MIR does not hold all that llc knows of a frame");
    }
    if frame.stack_protector.is_some() {
        return Some("MIR does not mark the arrays that must lie next to the stack protector's guard");
    }
    if shares_a_base_register(function) {
        return Some("MIR does not say that stack objects are addressed from each other, so llc could part them");
    }
    let classes = function.vregs.indices().filter_map(|reg| function.class_of(reg));
    let has_jump_tables = function.tables.jump_tables.iter().any(|table| !table.is_empty());
    target
        .loss_of_function(function, has_jump_tables)
        .or_else(|| classes.into_iter().find_map(|it| target.loss_of_class(it)))
}

fn loss_at(function: &Function, inst: InstId, stage: Stage) -> Option<&'static str> {
    let (target, opcode) = (&function.target, function[inst].opcode);
    if function[inst].flags.contains(InstFlags::NO_MERGE) {
        return Some("llc cannot read the flag nomerge, though it writes it");
    }
    let annotations = function[inst].annotations.map_or("", |text| &function.texts[text]);
    if ["<mcsymbol >", "<mcsymbol \"\">"].iter().any(|nameless| annotations.contains(nameless)) {
        return Some("this label has lost its name (-save-temp-labels makes MIR that keeps them)");
    }
    let shift = target.tail_call_shift(opcode).and_then(|index| function.ops(inst).get(index)?.as_imm());
    if shift.is_some_and(|bytes| bytes != 0) {
        return Some("MIR does not hold the room that a tail call needs for more arguments");
    }
    let spares_pointers = |mask: &[u32]| {
        let pointers = target.lowering().map(|lowering| [lowering.frame_pointer(), lowering.base_pointer()]);
        pointers.into_iter().flatten().all(|pointer| pointer.is_in(mask) || !function.reserved.contains(pointer))
    };
    if stage == Stage::BeforeFrame && !units::mask(function, inst).is_none_or(spares_pointers) {
        return Some("MIR does not say that a call changes the register that addresses the frame");
    }
    let names = |name: &str| units::named(function, inst).any(|reg| target.reg_name(reg) == name);
    target.loss_of_opcode(opcode, stage, &names)
}

/// In a large frame, llc's `localstackalloc` fixes the order of the objects, puts the address of one in a register,
/// and reaches others at their distances from it. That shows as an access outside the object whose address it uses.
fn shares_a_base_register(function: &Function) -> bool {
    /// Every target reaches all of a smaller block of objects from the stack pointer.
    const LEAST_BLOCK: u64 = 128;
    let frame = &function.frame;
    if frame.local_frame_size < LEAST_BLOCK || frame.objects.iter().filter(|it| it.local_offset.is_some()).count() < 2 {
        return false;
    }
    // After allocation, spills and copies hide where an address goes.
    if function.vregs.is_empty() {
        return true;
    }
    let is_access = |inst: InstId| function.desc(inst).is(Props::MAY_LOAD | Props::MAY_STORE);
    let mut addresses = FxHashMap::default();
    for inst in function.all_insts().filter(|&inst| !is_access(inst)) {
        if let [Operand::Reg(result), Operand::Frame(object), Operand::Imm(offset), ..] = *function.ops(inst) {
            addresses.extend(result.reg.virt().map(|reg| (reg, (frame[object].size, offset))));
        }
    }
    let leaves_object = |inst: InstId, pair: &[Operand]| {
        let [Operand::Reg(base), Operand::Imm(step)] = *pair else { return false };
        let Some(&(size, offset)) = base.reg.virt().and_then(|reg| addresses.get(&reg)) else { return false };
        let width = function.mem_operands(inst).first().and_then(|access| access.ty).map_or(16, |ty| ty.bytes() as i64);
        let unit = if function.target.scales_offset(function[inst].opcode) { width } else { 1 };
        !u64::try_from(offset.saturating_add(step.saturating_mul(unit))).is_ok_and(|position| position < size)
    };
    function.all_insts().any(|inst| is_access(inst) && function.ops(inst).windows(2).any(|it| leaves_object(inst, it)))
}
