//! Hooks for x86, in its 64-bit and 32-bit modes.

use super::triple::System;
use super::{Arg, FunctionFacts, Hooks, InstView, Opcode, PhysReg, Props, Reserved, SubIdx, Subtarget, Triple};

pub struct X86;

impl Hooks for X86 {
    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        ("generic", if triple.is_64_bit { "+64bit-mode,+sse2" } else { "+32bit-mode" })
    }

    fn variant(&self, subtarget: &Subtarget) -> &'static str {
        let by_width = match (subtarget.triple.is_64_bit, subtarget.triple.ilp32) {
            (true, false) => ["64", "64-avx512", "64-avx512vl"],
            (true, true) => ["x32", "x32-avx512", "x32-avx512vl"],
            (false, _) => ["32", "32-avx512", "32-avx512vl"],
        };
        by_width[usize::from(subtarget.has("avx512f")) + usize::from(subtarget.has("avx512vl"))]
    }

    fn pointer_class(&self, subtarget: &Subtarget) -> &'static str {
        if subtarget.triple.is_64_bit { "gr64" } else { "gr32" }
    }

    fn reserve(&self, subtarget: &Subtarget, function: &dyn FunctionFacts, reserved: &mut Reserved) {
        let Triple { is_64_bit, system, .. } = subtarget.triple;
        let stack_alignment = if is_64_bit || system != System::Windows { 16 } else { 4 };
        let frame = function.frame();
        let is_exposed =
            frame.has_opaque_sp_adjustment || frame.is_mapped || frame.has_funclets || frame.unwinds_itself;
        if function.keeps_frame_pointer(stack_alignment) || function.spares_frame_pointer() || is_exposed {
            reserved.add(subtarget.known_reg("rbp"));
        }
        if function.calling_convention() == "graalcc" {
            ["r14", "r15"].into_iter().for_each(|name| reserved.add(subtarget.known_reg(name)));
        }
        if function.realigns_stack(stack_alignment)
            && (frame.has_variable_sized_objects || frame.has_opaque_sp_adjustment)
        {
            reserved.add(subtarget.known_reg(if is_64_bit { "rbx" } else { "esi" }));
        }
        if !is_64_bit {
            for name in ["sil", "dil", "bpl", "sih", "dih", "bph"] {
                reserved.add_alone(subtarget.known_reg(name));
            }
        }
        let limit = |has_more: bool| {
            if !is_64_bit {
                8
            } else if has_more {
                32
            } else {
                16
            }
        };
        for (first, number) in
            [("r8", 8), ("r16", 16)].into_iter().filter(|&(_, number)| number >= limit(subtarget.has("egpr")))
        {
            // Each of these runs of registers is as long as its first number.
            (0..number as u16).for_each(|step| reserved.add(PhysReg(subtarget.known_reg(first).0 + step)));
        }
        reserved.add_class_from("vr512", limit(subtarget.has("avx512f")));
    }

    fn is_rematerializable(&self, subtarget: &Subtarget, inst: &InstView) -> bool {
        let desc = subtarget.desc(inst.opcode);
        let sources = &inst.args[desc.def_count()..desc.operands().len()];
        desc.is(Props::PLAIN_FORM_REMATERIALIZABLE)
            && !sources.iter().any(|arg| matches!(arg, Arg::Phys(_) | Arg::Virt { .. }))
    }

    /// In 32-bit mode only the registers with a high byte have a low one.
    fn required_subregister(&self, subtarget: &Subtarget, index: SubIdx) -> SubIdx {
        let is_low_byte = !subtarget.triple.is_64_bit && subtarget.sub_name(index) == "sub_8bit";
        if is_low_byte { subtarget.sub_index("sub_8bit_hi").unwrap_or(index) } else { index }
    }

    fn without_clobber(&self, subtarget: &Subtarget, opcode: Opcode) -> Option<(Opcode, i64)> {
        let value = match subtarget.opcode_name(opcode) {
            "MOV32r0" => 0,
            "MOV32r1" => 1,
            "MOV32r_1" => -1,
            _ => return None,
        };
        Some((subtarget.opcode("MOV32ri")?, value))
    }

    fn default_info(&self) -> &'static [(&'static str, &'static str)] {
        &[("amxProgModel", "None")]
    }
}
