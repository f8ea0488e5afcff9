//! ARM's frame pointer and base pointer, and the registers that a platform or a processor lacks.

use super::triples::{Abi, abi, is_old_ios};
use super::{Arm, Mode};
use crate::target::{FunctionFacts, ObjectFormat, RegisterHooks, Reserved, Subtarget, System, VectorWidths};

const BASE_POINTER: &str = "r6";

impl RegisterHooks for Arm {
    fn reserve(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        let (frame, realigns) = (function.frame(), function.realigns_stack(target));
        if function.has_frame_pointer(realigns || selects_fast(target)) || function.spares_frame_pointer() {
            reserved.add_named([frame_pointer(target)]);
        }
        // Thumb's offsets reach little or nothing below the frame pointer.
        let is_out_of_reach = match Mode::of(target) {
            Mode::Arm => false,
            Mode::Thumb1 => moves_stack_pointer(target, function),
            Mode::Thumb2 => frame.has_variable_sized_objects && frame.local_frame_size >= 128,
        };
        if is_out_of_reach || realigns && moves_stack_pointer(target, function) {
            reserved.add_named([BASE_POINTER]);
        }
        let is_old_darwin =
            target.triple.format == ObjectFormat::MachO && !target.has("v6") || is_old_ios(target.triple);
        if target.has("reserve-r9") || target.module.has_static_base || is_old_darwin {
            reserved.add_named(["r9"]);
        }
        if !target.has("d32") {
            reserved.add_run("d0", 16..32);
        }
    }

    fn stack_alignment(&self, target: &Subtarget) -> u64 {
        match abi(target) {
            Abi::Apcs => 4,
            Abi::Aapcs => 8,
            Abi::Aapcs16 => 16,
        }
    }

    fn has_pointers_to_realign(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &Reserved) -> bool {
        reserved.contains(target.known_reg(frame_pointer(target)))
            && (!moves_stack_pointer(target, function) || reserved.contains(target.known_reg(BASE_POINTER)))
    }

    fn platform(&self, target: &Subtarget, _: bool) -> String {
        let system = if target.triple.system == System::Darwin { "darwin" } else { "base" };
        format!("{system}{}", target.by_feature(&[("mclass", "-m")]))
    }

    fn vector_widths(&self, target: &Subtarget) -> VectorWidths {
        VectorWidths { fixed: target.by_feature(&[("neon", 128), ("mve", 128)]), scalable: 0 }
    }
}

/// Whether llc uses FastISel, with which it keeps a frame pointer in every function.
fn selects_fast(target: &Subtarget) -> bool {
    let is_supported = match Mode::of(target) {
        Mode::Thumb1 => false,
        mode => {
            target.triple.format == ObjectFormat::MachO || target.triple.system == System::Linux && mode == Mode::Arm
        }
    };
    target.module.is_unoptimized && target.has("v6") && is_supported
}

fn frame_pointer(target: &Subtarget) -> &'static str {
    match target.triple.system {
        System::Darwin => "r7",
        System::Windows => "r11",
        _ if target.has("thumb-mode") && !target.has("aapcs-frame-chain") => "r7",
        _ => "r11",
    }
}

/// Whether the room for arguments is made at each call. It is, once it would take half of what an offset can reach.
fn moves_stack_pointer(target: &Subtarget, function: &dyn FunctionFacts) -> bool {
    let (frame, half_reach) = (function.frame(), if Mode::of(target) == Mode::Thumb1 { 510 } else { 2047 });
    frame.has_variable_sized_objects || frame.max_call_frame_size.is_some_and(|bytes| bytes >= half_reach)
}
