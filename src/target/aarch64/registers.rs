//! AArch64's frame pointer, base pointer and platform registers.

use super::{AArch64, EMULATION_COMPATIBLE, PLATFORM_REGISTER, SANDBOXED};
use crate::target::{
    FrameShape, FunctionFacts, ObjectFormat, RegisterHooks, Reserved, Subtarget, System, VectorWidths,
};

/// How far from the stack pointer, or below the frame pointer, every load and store can reach.
const REACH: u64 = 255;

impl RegisterHooks for AArch64 {
    fn reserve(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        let triple = target.triple;
        let shape = frame_shape(target, function);
        // These systems may walk the chain of frames at any time.
        let is_walked = matches!(triple.system, System::Darwin | System::Windows);
        if shape.has_frame_pointer || function.spares_frame_pointer() || is_walked {
            reserved.add_named(["w29"]);
        }
        if shape.has_base_pointer {
            reserved.add_named(["w19"]);
        }
        if triple.dialect & PLATFORM_REGISTER != 0 {
            reserved.add_named(["w18"]);
        }
        if triple.dialect & EMULATION_COMPATIBLE != 0 {
            reserved.add_named(["w13", "w14", "w23", "w24", "w28"]);
            reserved.add_run("b0", 16..32);
        } else if triple.dialect & SANDBOXED != 0 {
            reserved.add_named(["w25", "w26", "w27", "w28", "w30"]);
        }
        if function.calling_convention() == "graalcc" {
            reserved.add_named(["w27", "w28"]);
        }
        if function.attribute("speculative_load_hardening").is_some() {
            reserved.add_named(["w16"]);
        }
        for number in (1..=28).filter(|number| ![8, 16, 17, 19].contains(number)) {
            if target.has(&format!("reserve-x{number}")) {
                reserved.add_named([format!("w{number}").as_str()]);
            }
        }
        for (feature, name) in [("reserve-lr-for-ra", "w30"), ("sve", "ffr"), ("sme", "za"), ("sme2", "zt0")] {
            if target.has(feature) {
                reserved.add_named([name]);
            }
        }
    }

    fn platform(&self, target: &Subtarget, _: bool) -> String {
        match target.triple.system {
            System::Darwin => "darwin".into(),
            System::Windows => "windows".into(),
            _ => "base".into(),
        }
    }

    fn vector_widths(&self, target: &Subtarget) -> VectorWidths {
        let scalable = target.by_feature(&[("sve", 128), ("sme", 128)]);
        VectorWidths { fixed: target.by_feature(&[("neon", 128)]), scalable }
    }
}

fn frame_shape(target: &Subtarget, function: &dyn FunctionFacts) -> FrameShape {
    let (frame, realigns) = (function.frame(), function.realigns_stack(target));
    let is_marked = |name| function.attribute(name).is_some();
    let has_streaming_body = is_marked("aarch64_pstate_sm_body");
    let is_streaming = has_streaming_body || is_marked("aarch64_pstate_sm_enabled");
    let sizes = ["stackSizeZPR", "stackSizePPR"].map(|key| function.info(&[key]));
    let may_have_scalable_area = sizes == [None, None] || sizes.iter().flatten().any(|&size| size != "0");

    // Past a larger call frame, the stack pointer could not reach the emergency spill slot.
    let has_far_calls = frame.max_call_frame_size.is_none_or(|size| u64::from(size) > REACH);
    // Unwind tables cannot describe a scalable area from the stack pointer while the vector length changes.
    let saves_vector_length = function.info(&["hasStreamingModeChanges"]) == Some("true")
        && (target.triple.system != System::Darwin || target.has("sve"));
    let unwinds_scalable_area = (has_streaming_body || saves_vector_length)
        && may_have_scalable_area
        && has_dwarf_unwind_table(target, function);
    let is_exposed = frame.is_mapped || frame.has_funclets || has_far_calls || unwinds_scalable_area;

    // Where streaming code cannot run every instruction, padding keeps the vector unit's slots apart from the others.
    let has_hazards = target.has("sve") && target.has("sme") && !target.has("sme-fa64");
    let has_hazard_padding = has_hazards && (is_streaming || is_marked("aarch64_pstate_sm_compatible"));
    let has_far_locals = (target.has("sve") || is_streaming) && may_have_scalable_area
        || has_hazard_padding
        || frame.local_frame_size > REACH;
    FrameShape {
        has_frame_pointer: function.has_frame_pointer(realigns || is_exposed),
        realigns,
        has_base_pointer: (frame.has_variable_sized_objects || frame.has_funclets) && (realigns || has_far_locals),
    }
}

fn has_dwarf_unwind_table(target: &Subtarget, function: &dyn FunctionFacts) -> bool {
    let is_marked = |name| function.attribute(name).is_some();
    let is_needed =
        is_marked("uwtable") || is_marked("personality") || !is_marked("nounwind") || target.module.has_debug_info;
    is_needed && target.triple.format != ObjectFormat::Coff
}
