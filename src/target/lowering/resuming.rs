//! What a target's passes in llc need, and would not find in MIR that rac has allocated.

use crate::target::triple::System;
use crate::target::{Arch, ClassId, FunctionFacts, Opcode, Subtarget, Triple};

impl Arch {
    /// The pass after which llc's pipeline has allocated all registers, as its `-start-after` names it.
    pub fn last_rewriter(self) -> &'static str {
        match self {
            Arch::X86 | Arch::AArch64 => "virtregrewriter",
            Arch::RiscV => "virtregrewriter,1",
            Arch::Amdgpu => "virtregrewriter,2",
        }
    }

    /// Whether MIR holds all that llc knows of a frame once it is built.
    pub fn resumes_with_frame(self) -> bool {
        self == Arch::X86
    }
}

impl Triple {
    /// Why llc can finish no allocated function of this target.
    pub fn loss_on_resuming(&self) -> Option<&'static str> {
        if self.arch == Arch::Amdgpu {
            return Some(
                "llc saves SGPRs and whole-wave registers between its rounds of allocation, which rac makes one",
            );
        }
        let is_windows = self.system == System::Windows;
        is_windows.then_some("MIR does not hold all that Windows' frames and unwind tables are made from")
    }
}

/// How far a function has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    BeforeFrame,
    WithFrame,
}

const TILES: &str = "llc configures AMX tiles between its rounds of allocation, which rac makes one";
const VECTORS: &str = "llc inserts vsetvli for vector code between its rounds of allocation, which rac makes one";
const SCALABLE: &str = "MIR does not hold what SVE and SME code must save";

impl Subtarget {
    /// Why llc would build a wrong frame for `function`.
    pub fn loss_of_function(&self, function: &dyn FunctionFacts, has_jump_tables: bool) -> Option<&'static str> {
        const PLAIN: [&str; 8] = [
            "",
            "fastcc",
            "coldcc",
            "preserve_mostcc",
            "preserve_allcc",
            "preserve_nonecc",
            "x86_64_sysvcc",
            "aarch64_vector_pcs",
        ];
        const STREAMING: [&str; 6] = [
            "aarch64_pstate_sm_enabled",
            "aarch64_pstate_sm_compatible",
            "aarch64_pstate_sm_body",
            "aarch64_new_za",
            "aarch64_inout_za",
            "aarch64_za_state_agnostic",
        ];
        let has = |name: &str| function.attribute(name).is_some();
        let has_parameter = |name: &str| function.has_parameter_attribute(name);
        let is_aarch64 = self.triple.arch == Arch::AArch64;
        let is_riscv = self.triple.arch == Arch::RiscV;
        let probes_allocas = has("probe-stack") && function.frame().has_variable_sized_objects;
        let needs_thunks = self.triple.arch == Arch::X86
            && (self.has("lvi-cfi") || self.has("retpoline-indirect-calls") && !self.has("retpoline-external-thunk"));
        let losses = [
            (
                !PLAIN.contains(&function.calling_convention()),
                "MIR does not hold all that its calling convention needs",
            ),
            (has("split-stack"), "MIR does not hold the size of the arguments, which a split stack must copy"),
            (has_parameter("swiftasync"), "MIR does not say that the frame holds a Swift context"),
            (needs_thunks, "llc crashes when it makes the thunks of retpolines for a file of MIR"),
            (
                is_riscv && probes_allocas,
                "MIR does not say that the whole frame must be probed before a dynamic alloca",
            ),
            (is_aarch64 && has_jump_tables, "MIR does not hold the size of the entries of AArch64's jump tables"),
            (is_aarch64 && has("sanitize_memtag"), "MIR does not hold the base of a tagged stack"),
            (is_aarch64 && STREAMING.into_iter().any(has), SCALABLE),
        ];
        losses.into_iter().find(|&(holds, _)| holds).map(|(_, loss)| loss)
    }

    /// Why llc would be wrong about a function that has a virtual register of `class`.
    pub fn loss_of_class(&self, class: ClassId) -> Option<&'static str> {
        let name = self.class_name(class);
        match self.triple.arch {
            Arch::X86 if name.starts_with("tile") => Some(TILES),
            Arch::RiscV if name.starts_with('v') => Some(VECTORS),
            Arch::AArch64 if ["zpr", "ppr", "pnr"].iter().any(|start| name.starts_with(start)) => Some(SCALABLE),
            _ => None,
        }
    }

    /// Why llc would be wrong about a function that has `opcode`. `names` tells whether the instruction has a register.
    pub fn loss_of_opcode(&self, opcode: Opcode, stage: Stage, names: &dyn Fn(&str) -> bool) -> Option<&'static str> {
        let name = self.opcode_name(opcode);
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        match (self.triple.arch, stage) {
            (Arch::X86, _) if starts(&["PLDTILECFGV"]) => Some(TILES),
            (Arch::X86, Stage::WithFrame) if name.ends_with("ImmSExti8") => {
                Some("MIR does not say that the red zone is in use, so llc would load a constant by pushing over it")
            }
            (Arch::X86, Stage::WithFrame) => None,
            (Arch::X86, _) if starts(&["PUSH16", "PUSH32", "PUSH64"]) => Some(
                "MIR does not say that a call's arguments are pushed (-no-x86-call-frame-opt makes MIR without pushes)",
            ),
            (Arch::X86, _) if starts(&["RDFLAGS", "WRFLAGS"]) => {
                Some("MIR does not say that the flags are pushed, so llc would use the red zone")
            }
            (Arch::X86, _) if starts(&["EH_SjLj_Setup"]) => {
                Some("MIR does not say where __builtin_setjmp keeps the base pointer")
            }
            (Arch::RiscV, _) if starts(&["PseudoV"]) && !starts(&["PseudoVSET"]) && !names("vtype") => Some(VECTORS),
            (Arch::AArch64, _) if starts(&["MSRpstate", "COALESCER_BARRIER"]) || names("z0") || names("p0") => {
                Some(SCALABLE)
            }
            _ => None,
        }
    }

    /// Whether the offset of an access counts in its own width, and not in bytes.
    pub fn scales_offset(&self, opcode: Opcode) -> bool {
        self.triple.arch == Arch::AArch64 && self.opcode_name(opcode).ends_with("ui")
    }

    /// The operand of a tail call that says how far it moves the stack.
    pub fn tail_call_shift(&self, opcode: Opcode) -> Option<usize> {
        let name = self.opcode_name(opcode);
        name.starts_with("TCRETURN").then_some(if name.starts_with("TCRETURNmi") { 5 } else { 1 })
    }
}
