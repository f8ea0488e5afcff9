//! What a target's passes in llc need, and would not find in MIR that rac has allocated.

use super::{FunctionFacts, Subtarget, System, Triple};

pub struct Resuming {
    /// Whether the hooks name all that MIR loses on this target. If not, each compile has to be tried out.
    pub is_studied: bool,
    /// Whether llc may note each sort of spill outside MIR, so that a trial without that sort says nothing of it.
    pub notes_spills: bool,
    /// How many rounds of allocation llc has; the hook `round_of` sorts the registers into them.
    pub rounds: usize,
    /// Why llc cannot finish a function that may have been allocated in one round.
    pub loss_in_one_round: Option<&'static str>,
    /// The flags with which llc makes no code that depends on what MIR does not hold.
    pub flags: &'static [&'static str],
    /// The target's passes between SSA form and allocation that code is right without.
    pub optional_passes: &'static [&'static str],
    /// `requiresVirtualBaseRegisters`.
    pub shares_base_registers: bool,
    /// Whether MIR holds all that llc knows of a frame once it is built.
    pub keeps_frame: bool,
}

impl Resuming {
    pub const UNKNOWN: Resuming = Resuming {
        is_studied: false,
        notes_spills: true,
        rounds: 1,
        loss_in_one_round: None,
        flags: &[],
        optional_passes: &[],
        shares_base_registers: true,
        keeps_frame: false,
    };
    pub const STUDIED: Resuming = Resuming { is_studied: true, notes_spills: false, ..Resuming::UNKNOWN };
}

impl Triple {
    /// Why llc can finish no allocated function of this target.
    pub fn loss_on_resuming(&self) -> Option<&'static str> {
        const WINDOWS: &str = "MIR does not hold all that Windows' frames and unwind tables are made from";
        (self.system == System::Windows).then_some(WINDOWS)
    }
}

/// How far a function has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// All of llc's rounds of allocation are to come, and the passes between them.
    BeforeRounds,
    /// Those passes may have begun to build its frame.
    BetweenRounds,
    BeforeFrame,
    WithFrame,
}

impl Subtarget {
    /// Why llc would build a wrong frame for `function`.
    pub fn loss_of_function(&self, function: &dyn FunctionFacts, has_jump_tables: bool) -> Option<&'static str> {
        const PLAIN: &[&str] = &[
            "",
            "fastcc",
            "coldcc",
            "preserve_mostcc",
            "preserve_allcc",
            "preserve_nonecc",
            "x86_64_sysvcc",
            "aarch64_vector_pcs",
            "riscv_vector_cc",
            "amdgpu_kernel",
            "amdgpu_gfx",
            "amdgpu_cs",
            "amdgpu_es",
            "amdgpu_gs",
            "amdgpu_hs",
            "amdgpu_ls",
            "amdgpu_ps",
            "amdgpu_vs",
        ];
        const WITHOUT_ROOTS: [&str; 3] = ["statepoint-example", "coreclr", "shadow-stack"];
        if self.description.resuming.is_studied && !PLAIN.contains(&function.calling_convention()) {
            Some("MIR does not hold all that its calling convention needs")
        } else if function.attribute("split-stack").is_some() {
            Some("MIR does not hold the size of the arguments, which a split stack must copy")
        } else if function.attribute("gc").is_some_and(|name| !WITHOUT_ROOTS.contains(&name)) {
            Some("MIR does not hold the roots that its garbage collector needs")
        } else if function.has_parameter_attribute("swiftasync") {
            Some("MIR does not say that the frame holds a Swift context")
        } else {
            self.loss_of_frame(function, has_jump_tables)
        }
    }
}
