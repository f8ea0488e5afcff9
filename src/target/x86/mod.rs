//! x86, in its 64-bit and 32-bit modes.

mod asm;
mod checker;
mod encodings;
mod instructions;
mod lowering;
mod registers;
mod three_address;
mod unfold;

pub use encodings::{Encoding, Form, Role, Syntax};
pub use lowering::{Expansion, Inherited, Lowering, Part, StackEffect, Template, VarargSaves};

use crate::target::table_file::include_tables;
use crate::target::{
    ClassId, Description, FunctionFacts, Hooks, ObjectFormat, Opcode, RegisterFile, ResumeHooks, Resuming, Stage,
    Subtarget, System, Triple, TripleWords, WaveHooks, starts_with_any,
};

pub struct X86;

static DESCRIPTION: Description = Description {
    register_files: &[
        RegisterFile { keeps: 16, clears: true, ..RegisterFile::plain("gr64") },
        RegisterFile { clears: true, ..RegisterFile::plain("vr512") },
    ],
    arch_flags: &[("x86-64", "x86_64"), ("x86", "i386")],
    awkward_registers: &["ah", "bh", "ch", "dh"],
    retargets_jump_tables: true,
    default_info: &[("amxProgModel", "None")],
    resuming: Resuming {
        flags: &["-no-x86-call-frame-opt"],
        shares_base_registers: false,
        keeps_frame: true,
        ..Resuming::STUDIED
    },
    foreign_opcodes: &[("PLDTILECFGV", "x86-pre-tile-config")],
    ..Description::new("x86", include_tables!())
};

impl Hooks for X86 {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn triple(&self, words: TripleWords, plain: Triple) -> Option<Triple> {
        let is_64_bit = match words.arch {
            "x86_64" | "x86_64h" | "amd64" => true,
            "i386" | "i486" | "i586" | "i686" | "i786" | "i886" | "i986" => false,
            _ => return None,
        };
        let ilp32 = is_64_bit && starts_with_any(words.environment, "gnux32 muslx32");
        Some(Triple { is_64_bit, ilp32, format: words.native_format(plain.system), ..plain })
    }

    fn layout_name(&self, triple: Triple) -> &'static str {
        if triple.is_64_bit { "x86_64" } else { "i386" }
    }

    /// Only x86-64 with 64-bit pointers, the System V conventions and ELF files.
    fn has_backend(&self, triple: Triple) -> bool {
        let is_system_v = !matches!(triple.system, System::Darwin | System::Windows | System::Uefi);
        triple.is_64_bit && !triple.ilp32 && is_system_v && triple.format == ObjectFormat::Elf
    }

    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        ("generic", if triple.is_64_bit { "+64bit-mode,+sse2" } else { "+32bit-mode" })
    }

    fn variant(&self, target: &Subtarget) -> &'static str {
        let by_width = match (target.triple.is_64_bit, target.triple.ilp32) {
            (true, false) => ["64", "64-avx512", "64-avx512vl"],
            (true, true) => ["x32", "x32-avx512", "x32-avx512vl"],
            (false, _) => ["32", "32-avx512", "32-avx512vl"],
        };
        by_width[usize::from(target.has("avx512f")) + usize::from(target.has("avx512vl"))]
    }

    fn pointer_class(&self, target: &Subtarget) -> &'static str {
        if target.triple.is_64_bit { "gr64" } else { "gr32" }
    }
}

impl ResumeHooks for X86 {
    fn loss_of_frame(&self, target: &Subtarget, _: &dyn FunctionFacts, _: bool) -> Option<&'static str> {
        let needs_thunks =
            target.has("lvi-cfi") || target.has("retpoline-indirect-calls") && !target.has("retpoline-external-thunk");
        needs_thunks.then_some("llc crashes when it makes the thunks of retpolines for a file of MIR")
    }

    fn loss_of_class(&self, target: &Subtarget, class: ClassId) -> Option<&'static str> {
        target.class_name(class).starts_with("tile").then_some(TILES)
    }

    fn loss_of_opcode(
        &self,
        target: &Subtarget,
        opcode: Opcode,
        stage: Stage,
        _: &dyn Fn(&str) -> bool,
    ) -> Option<&'static str> {
        let name = target.opcode_name(opcode);
        Some(match stage {
            _ if name.starts_with("PLDTILECFGV") => TILES,
            Stage::WithFrame if name.ends_with("ImmSExti8") => {
                "MIR does not say that the red zone is in use, so llc would load a constant by pushing over it"
            }
            Stage::WithFrame => return None,
            _ if matches!(name.get(..6), Some("PUSH16" | "PUSH32" | "PUSH64")) => {
                "MIR does not say that a call's arguments are pushed (-no-x86-call-frame-opt makes MIR without pushes)"
            }
            _ if matches!(name.get(..7), Some("RDFLAGS" | "WRFLAGS")) => {
                "MIR does not say that the flags are pushed, so llc would use the red zone"
            }
            _ if name.starts_with("PLEA") => "MIR does not say that this register stands in for the base pointer",
            _ if name.starts_with("EH_SjLj_Setup") => "MIR does not say where __builtin_setjmp keeps the base pointer",
            _ => return None,
        })
    }

    fn tail_call_shift(&self, target: &Subtarget, opcode: Opcode) -> Option<usize> {
        let name = target.opcode_name(opcode);
        name.starts_with("TCRETURN").then_some(if name.starts_with("TCRETURNmi") { 5 } else { 1 })
    }
}

impl WaveHooks for X86 {}

const TILES: &str = "llc configures AMX tiles from its own allocator's assignment, which MIR does not hold";
