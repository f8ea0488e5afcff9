//! RISC-V.

mod asm;
mod checker;
mod instructions;
mod registers;

use crate::target::table_file::include_tables;
use crate::target::{
    ClassId, Description, FunctionFacts, Hooks, Opcode, PhysReg, RegisterFile, ResumeHooks, Resuming, Stage, Subtarget,
    Triple, TripleWords, WaveHooks, starts_with_any,
};

pub struct RiscV;

static DESCRIPTION: Description = Description {
    register_files: &[
        RegisterFile::plain("gpr"),
        RegisterFile { boxes: true, ..RegisterFile::plain("fpr128") },
        RegisterFile { boxes: true, ..RegisterFile::plain("fpr64") },
        RegisterFile::plain("vr"),
    ],
    forbids_any_overlap: true,
    least_vector_bits: 64,
    abis: &["ilp32", "ilp32e", "ilp32f", "ilp32d", "lp64", "lp64e", "lp64f", "lp64d"],
    default_info: &[("varArgsFrameIndex", "0"), ("varArgsSaveSize", "0")],
    resuming: Resuming { rounds: 2, ..Resuming::STUDIED },
    foreign_opcodes: &[("PseudoVSETVL", "riscv-insert-vsetvli"), ("PseudoVSETIVL", "riscv-insert-vsetvli")],
    ..Description::new("riscv", include_tables!())
};

impl Hooks for RiscV {
    fn description(&self) -> &'static Description {
        &DESCRIPTION
    }

    fn triple(&self, words: TripleWords, plain: Triple) -> Option<Triple> {
        matches!(words.arch, "riscv64" | "riscv32").then_some(Triple { is_64_bit: words.arch == "riscv64", ..plain })
    }

    fn layout_name(&self, triple: Triple) -> &'static str {
        if triple.is_64_bit { "riscv64" } else { "riscv32" }
    }

    fn defaults(&self, triple: Triple) -> (&'static str, &'static str) {
        (if triple.is_64_bit { "generic-rv64" } else { "generic-rv32" }, "")
    }

    fn variant(&self, target: &Subtarget) -> &'static str {
        if target.triple.is_64_bit { "64" } else { "32" }
    }
}

impl ResumeHooks for RiscV {
    fn loss_of_frame(&self, _: &Subtarget, function: &dyn FunctionFacts, _: bool) -> Option<&'static str> {
        let probes_allocas = function.attribute("probe-stack").is_some() && function.frame().has_variable_sized_objects;
        probes_allocas.then_some("MIR does not say that the whole frame must be probed before a dynamic alloca")
    }

    fn round_of(&self, target: &Subtarget, class: ClassId, _: u8) -> usize {
        usize::from(!target.members(class).first().is_some_and(|&reg| is_vector(target, reg)))
    }

    /// The dynamic linker must not bind such a function lazily, which would change vector registers.
    fn mark_for_passing(&self, target: &Subtarget, reg: PhysReg) -> Option<&'static str> {
        is_vector(target, reg).then_some(".variant_cc")
    }

    fn loss_of_opcode(
        &self,
        target: &Subtarget,
        opcode: Opcode,
        stage: Stage,
        names: &dyn Fn(&str) -> bool,
    ) -> Option<&'static str> {
        let name = target.opcode_name(opcode);
        let is_typed = name.strip_prefix("PseudoV").is_some_and(|rest| !starts_with_any(rest, "SET SPILL RELOAD"));
        match (stage, is_typed) {
            (Stage::BeforeRounds, true) if names("vtype") => {
                Some("this vector code has its vsetvli already, so start at the second round, as with greedy,1")
            }
            (Stage::BeforeRounds, _) => None,
            (_, true) if !names("vtype") => {
                Some("this vector code lacks vsetvli, which llc inserts between its rounds of allocation")
            }
            _ => None,
        }
    }
}

impl WaveHooks for RiscV {}

fn is_vector(target: &Subtarget, reg: PhysReg) -> bool {
    target.reg_name(reg).strip_prefix('v').is_some_and(|rest| rest.starts_with(|each: char| each.is_ascii_digit()))
}
