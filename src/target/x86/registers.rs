//! x86's frame pointer and base pointer, and the registers that a mode or a processor lacks.

use super::X86;
use crate::target::{
    FrameShape, FunctionFacts, HighBytes, Opcode, PhysReg, RegisterHooks, Reserved, SubIdx, Subtarget, System, Tiles,
    VectorWidths,
};

pub fn frame_shape(target: &Subtarget, function: &dyn FunctionFacts) -> FrameShape {
    let frame = function.frame();
    // A 32-bit processor does not align the stack when it takes an interrupt.
    let is_interrupt = !target.triple.is_64_bit && function.calling_convention() == "x86_intrcc";
    let wants = function.realigns_stack(target) || is_interrupt && function.may_realign_stack();
    let is_exposed = frame.has_opaque_sp_adjustment || frame.is_mapped || frame.has_funclets || frame.unwinds_itself;
    let has_frame_pointer = function.has_frame_pointer(wants || is_exposed);
    let realigns = wants && (has_frame_pointer || function.spares_frame_pointer());
    FrameShape { has_frame_pointer, realigns, has_base_pointer: realigns && moves_stack_pointer(function) }
}

fn moves_stack_pointer(function: &dyn FunctionFacts) -> bool {
    let frame = function.frame();
    frame.has_variable_sized_objects || frame.has_opaque_sp_adjustment
}

fn base_pointer(target: &Subtarget) -> PhysReg {
    target.known_reg(if target.triple.is_64_bit { "rbx" } else { "esi" })
}

impl RegisterHooks for X86 {
    fn reserve(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        let is_64_bit = target.triple.is_64_bit;
        let shape = frame_shape(target, function);
        if shape.has_frame_pointer || function.spares_frame_pointer() {
            reserved.add(target.known_reg("rbp"));
        }
        if shape.has_base_pointer {
            reserved.add(base_pointer(target));
        }
        if function.calling_convention() == "graalcc" {
            reserved.add_named(["r14", "r15"]);
        }
        if !is_64_bit {
            for name in ["sil", "dil", "bpl", "sih", "dih", "bph"] {
                reserved.add_alone(target.known_reg(name));
            }
            reserved.add_run("r8", 0..8);
        }
        if !is_64_bit || !target.has("egpr") {
            reserved.add_run("r16", 0..16);
        }
        let vectors = match (is_64_bit, target.has("avx512f")) {
            (false, _) => 8,
            (true, false) => 16,
            (true, true) => 32,
        };
        reserved.add_class_from("vr512", vectors);
    }

    fn has_pointers_to_realign(&self, target: &Subtarget, function: &dyn FunctionFacts, reserved: &Reserved) -> bool {
        reserved.contains(target.known_reg("ebp"))
            && (!moves_stack_pointer(function) || reserved.contains(base_pointer(target)))
    }

    fn stack_alignment(&self, target: &Subtarget) -> u64 {
        let is_wide = target.triple.is_64_bit || matches!(target.triple.system, System::Darwin | System::Linux);
        target.module.stack_alignment.unwrap_or(if is_wide { 16 } else { 4 })
    }

    fn platform(&self, target: &Subtarget, _: bool) -> String {
        let system = match target.triple.system {
            _ if !target.triple.is_64_bit => "32",
            System::Windows => "windows",
            System::Uefi => "uefi",
            _ => "64",
        };
        format!("{system}{}", target.by_feature(&[("avx512f", "-avx512"), ("avx", "-avx"), ("sse", "-sse")]))
    }

    fn unjudged(&self, target: &Subtarget, feature: &str) -> Option<&'static str> {
        let contradicts = match feature {
            "+64bit-mode" | "-64bit-mode" => target.has("64bit-mode") != target.triple.is_64_bit,
            "+32bit-mode" | "+16bit-mode" => target.triple.is_64_bit,
            _ => false,
        };
        contradicts.then_some("it contradicts the triple")
    }

    fn vector_widths(&self, target: &Subtarget) -> VectorWidths {
        VectorWidths { fixed: target.by_feature(&[("avx512f", 512), ("avx", 256), ("sse", 128)]), scalable: 0 }
    }

    /// In 32-bit mode only the registers with a high byte have a low one.
    fn required_subregister(&self, target: &Subtarget, index: SubIdx) -> SubIdx {
        let is_low_byte = !target.triple.is_64_bit && target.sub_name(index) == "sub_8bit";
        if is_low_byte { target.sub_index("sub_8bit_hi").unwrap_or(index) } else { index }
    }

    fn pads_frames_by_saving(&self, target: &Subtarget) -> bool {
        target.triple.is_64_bit
    }

    fn high_bytes(&self, target: &Subtarget) -> Option<HighBytes> {
        if !target.triple.is_64_bit {
            return None;
        }
        let width = |all, plain| target.class(all).zip(target.class(plain));
        Some(HighBytes {
            class: target.class("gr8_abcd_h")?,
            index: target.sub_index("sub_8bit_hi")?,
            widths: [
                width("gr8", "gr8_norex")?,
                width("gr16", "gr16_norex")?,
                width("gr32", "gr32_norex")?,
                width("gr64", "gr64_norex")?,
            ],
        })
    }

    fn tiles(&self, target: &Subtarget) -> Option<Tiles> {
        Some(Tiles { class: target.class("tile")?, configure: target.opcode("PLDTILECFGV")?, pass: "x86-tile-config" })
    }

    fn tile_shape_operands(&self, target: &Subtarget, opcode: Opcode) -> Option<[usize; 2]> {
        let name = target.opcode_name(opcode);
        (name.starts_with("PT") && name.ends_with('V')).then_some([1, 2])
    }
}
