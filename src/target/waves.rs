//! What allocators must know of a GPU's execution mask: which instructions change it and how, and what it governs.

use super::{Arg, InstView, Opcode, PhysReg, Subtarget};

/// What an instruction that writes the execution mask does to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskWrite {
    /// It switches on again the lanes that an earlier branch switched off.
    Rejoins,
    /// It switches on lanes that do not belong to the code around it, and saves the mask.
    EntersWholeWave,
    /// It puts a saved mask back.
    Replaces,
    Other,
}

/// Where a branch on the execution mask goes when no lane is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdleBranch {
    Taken,
    NotTaken,
}

/// The field of `machineFunctionInfo` that lists the registers whose inactive lanes the prologue must save.
pub const WHOLE_WAVE_REGISTERS: &str = "wwmReservedRegs";

impl Subtarget {
    /// `inst` must write [`Subtarget::execution_mask`].
    pub fn mask_write(&self, inst: &InstView) -> MaskWrite {
        match self.opcode_name(inst.opcode) {
            "ENTER_STRICT_WWM" | "ENTER_STRICT_WQM" => MaskWrite::EntersWholeWave,
            "S_OR_SAVEEXEC_B32" | "S_OR_SAVEEXEC_B64" | "S_XOR_SAVEEXEC_B32" | "S_XOR_SAVEEXEC_B64"
                if inst.args[1] == Arg::Imm(-1) =>
            {
                MaskWrite::EntersWholeWave
            }
            "SI_END_CF" | "S_OR_B32" | "S_OR_B64" | "S_OR_SAVEEXEC_B32" | "S_OR_SAVEEXEC_B64" => MaskWrite::Rejoins,
            "EXIT_STRICT_WWM" | "EXIT_STRICT_WQM" | "S_MOV_B32" | "S_MOV_B64" | "COPY" => MaskWrite::Replaces,
            _ => MaskWrite::Other,
        }
    }

    /// `None` unless `opcode` branches on whether any lane is active.
    pub fn idle_branch(&self, opcode: Opcode) -> Option<IdleBranch> {
        match self.opcode_name(opcode) {
            "S_CBRANCH_EXECZ" | "SI_IF" | "SI_ELSE" => Some(IdleBranch::Taken),
            "S_CBRANCH_EXECNZ" | "SI_LOOP" | "SI_WATERFALL_LOOP" => Some(IdleBranch::NotTaken),
            _ => None,
        }
    }

    /// Whether `opcode` is a pseudo that is later lowered to a restore of the mask at the top of its block.
    pub fn rejoins_at_block_start(&self, opcode: Opcode) -> bool {
        matches!(self.opcode_name(opcode), "SI_ELSE" | "SI_END_CF")
    }

    /// Whether `reg` holds a value for each lane, on a target that has an execution mask.
    pub fn is_vector_register(&self, reg: PhysReg) -> bool {
        let name = self.reg_name(reg);
        name.starts_with("vgpr") || name.starts_with("agpr")
    }

    /// The opcode that copies into a virtual register with these `flags`. The only flag is `WWM_REG`, which says that
    /// the inactive lanes hold values too.
    pub fn copy_opcode(&self, flags: u8) -> Opcode {
        if flags == 0 { Opcode::COPY } else { self.opcode("WWM_COPY").expect("only AMDGPU has register flags") }
    }

    /// The flags of a virtual register whose inactive lanes hold values.
    pub fn whole_wave_flags(&self) -> u8 {
        debug_assert_eq!(self.hooks.register_flags(), ["WWM_REG"]);
        1
    }
}
