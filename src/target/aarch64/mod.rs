//! AArch64.

mod asm;
mod checker;
mod instructions;
mod registers;

use crate::target::table_file::include_tables;
use crate::target::{
    Description, FunctionFacts, Hooks, ObjectFormat, Opcode, RegisterFile, ResumeHooks, Resuming, Stage, Subtarget,
    System, Triple, TripleWords, WaveHooks, starts_with_any,
};

pub struct AArch64;

static DESCRIPTION: Description = Description {
    register_files: &[
        RegisterFile { clears: true, ..RegisterFile::plain("gpr64all") },
        RegisterFile { clears: true, scalable: true, ..RegisterFile::plain("zpr") },
    ],
    forbids_any_overlap: true,
    saves_in_pairs: true,
    measures_calls_on_reading: true,
    lowered_opcodes: &[("COALESCER_BARRIER", "aarch64-post-coalescer-pass")],
    resuming: Resuming {
        flags: &["-aarch64-min-jump-table-entries=4294967295"],
        optional_passes: &["aarch64-post-coalescer-pass"],
        ..Resuming::STUDIED
    },
    ..Description::new("aarch64", include_tables!())
};

impl Hooks for AArch64 {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn triple(&self, words: TripleWords, plain: Triple) -> Option<Triple> {
        let dialect = match words.arch {
            "aarch64" | "aarch64_be" | "aarch64_32" | "arm64" | "arm64e" | "arm64_32" => plain.dialect,
            "arm64ec" => EMULATION_COMPATIBLE,
            "aarch64_lfi" => SANDBOXED,
            _ => return None,
        };
        let has_platform_register = matches!(plain.system, System::Darwin | System::Windows)
            || starts_with_any(words.system, "fuchsia liteos")
            || starts_with_any(words.environment, "android ohos");
        let dialect = dialect | if has_platform_register { PLATFORM_REGISTER } else { 0 };
        let format = words.native_format(plain.system);
        let ilp32 = match format {
            ObjectFormat::MachO => words.arch.ends_with("_32"),
            _ => format != ObjectFormat::Coff && words.environment.starts_with("gnu_ilp32"),
        };
        Some(Triple { is_big_endian: words.arch.ends_with("_be"), ilp32, format, dialect, ..plain })
    }

    fn layout_name(&self, triple: Triple) -> &'static str {
        if triple.is_big_endian { "aarch64_be" } else { "aarch64" }
    }

    fn defaults(&self, _: Triple) -> (&'static str, &'static str) {
        ("generic", "")
    }

    fn variant(&self, _: &Subtarget) -> &'static str {
        "base"
    }
}

impl ResumeHooks for AArch64 {
    fn loss_of_frame(
        &self,
        _: &Subtarget,
        function: &dyn FunctionFacts,
        has_jump_tables: bool,
    ) -> Option<&'static str> {
        const STREAMING: [&str; 9] = [
            "aarch64_pstate_sm_enabled",
            "aarch64_pstate_sm_compatible",
            "aarch64_pstate_sm_body",
            "aarch64_new_za",
            "aarch64_in_za",
            "aarch64_out_za",
            "aarch64_inout_za",
            "aarch64_preserves_za",
            "aarch64_za_state_agnostic",
        ];
        let has = |name: &str| function.attribute(name).is_some();
        if has_jump_tables {
            return Some("MIR does not hold the size of the entries of AArch64's jump tables");
        }
        if has("sanitize_memtag") {
            return Some("MIR does not hold the base of a tagged stack");
        }
        let passes_vectors = function.signature_has("<vscale") || function.signature_has("aarch64.svcount");
        (passes_vectors || STREAMING.into_iter().any(has)).then_some(SCALABLE)
    }

    fn loss_of_opcode(
        &self,
        target: &Subtarget,
        opcode: Opcode,
        _: Stage,
        names: &dyn Fn(&str) -> bool,
    ) -> Option<&'static str> {
        (target.is_named(opcode, &["MSRpstate", "COALESCER_BARRIER"]) || names("z0") || names("p0")).then_some(SCALABLE)
    }

    fn scales_offset(&self, target: &Subtarget, opcode: Opcode) -> bool {
        target.opcode_name(opcode).ends_with("ui")
    }

    fn tail_call_shift(&self, target: &Subtarget, opcode: Opcode) -> Option<usize> {
        target.is_named(opcode, &["TCRETURN"]).then_some(1)
    }
}

impl WaveHooks for AArch64 {}

const SCALABLE: &str = "MIR does not hold what SVE and SME code must save";

/// The dialect Arm64EC does without the registers that x86-64 has no room for.
const EMULATION_COMPATIBLE: u16 = 1;
/// Lightweight fault isolation keeps its sandbox's addresses in registers.
const SANDBOXED: u16 = 2;
/// Beside any of those: the system keeps `$x18` for itself.
const PLATFORM_REGISTER: u16 = 4;
