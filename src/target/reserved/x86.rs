//! x86's frame pointer and base pointer, and the registers that a mode or a processor lacks.

use super::{FrameShape, Reserved};
use crate::target::{FunctionFacts, PhysReg, Subtarget};

impl FrameShape {
    pub(in crate::target) fn of_x86(subtarget: &Subtarget, function: &dyn FunctionFacts) -> FrameShape {
        let frame = function.frame();
        // A 32-bit processor does not align the stack when it takes an interrupt.
        let is_interrupt = !subtarget.triple.is_64_bit && function.calling_convention() == "x86_intrcc";
        let wants = function.realigns_stack(subtarget) || is_interrupt && function.may_realign_stack();
        let is_exposed =
            frame.has_opaque_sp_adjustment || frame.is_mapped || frame.has_funclets || frame.unwinds_itself;
        let has_frame_pointer = function.has_frame_pointer(wants || is_exposed);
        let realigns = wants && (has_frame_pointer || function.spares_frame_pointer());
        FrameShape { has_frame_pointer, realigns, has_base_pointer: realigns && moves_stack_pointer(function) }
    }
}

fn moves_stack_pointer(function: &dyn FunctionFacts) -> bool {
    let frame = function.frame();
    frame.has_variable_sized_objects || frame.has_opaque_sp_adjustment
}

fn base_pointer(subtarget: &Subtarget) -> PhysReg {
    subtarget.known_reg(if subtarget.triple.is_64_bit { "rbx" } else { "esi" })
}

/// Whether the registers that a realigned frame would need are reserved.
pub fn has_pointers_to_realign(subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &Reserved) -> bool {
    reserved.contains(subtarget.known_reg("ebp"))
        && (!moves_stack_pointer(function) || reserved.contains(base_pointer(subtarget)))
}

pub fn reserve(subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
    let is_64_bit = subtarget.triple.is_64_bit;
    let shape = FrameShape::of_x86(subtarget, function);
    if shape.has_frame_pointer || function.spares_frame_pointer() {
        reserved.add(subtarget.known_reg("rbp"));
    }
    if shape.has_base_pointer {
        reserved.add(base_pointer(subtarget));
    }
    if function.calling_convention() == "graalcc" {
        reserved.add_named(["r14", "r15"]);
    }
    if !is_64_bit {
        for name in ["sil", "dil", "bpl", "sih", "dih", "bph"] {
            reserved.add_alone(subtarget.known_reg(name));
        }
        reserved.add_run("r8", 0..8);
    }
    if !is_64_bit || !subtarget.has("egpr") {
        reserved.add_run("r16", 0..16);
    }
    let vectors = match (is_64_bit, subtarget.has("avx512f")) {
        (false, _) => 8,
        (true, false) => 16,
        (true, true) => 32,
    };
    reserved.add_class_from("vr512", vectors);
}
