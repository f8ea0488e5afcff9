//! What allocators and the checker must know of a GPU's execution mask: what changes it, and what it governs.

use super::{ClassId, Opcode, Subtarget};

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

/// One lane's bit of a result, from that lane's bits of the inputs.
pub enum Formula {
    Operand(usize),
    /// The execution mask, before the instruction.
    Mask,
    /// It may be either.
    Any,
    Not(&'static Formula),
    And(&'static Formula, &'static Formula),
    Or(&'static Formula, &'static Formula),
    Xor(&'static Formula, &'static Formula),
}

/// What an instruction does to lane masks.
#[derive(Clone, Copy, Default)]
pub struct LaneLogic {
    /// What its first operand gets.
    pub result: Option<&'static Formula>,
    /// What the execution mask gets, if the instruction writes it without naming it as its result.
    pub mask: Option<&'static Formula>,
    /// Whether it switches on lanes for a while that the program's branches have switched off.
    pub borrows_lanes: bool,
    /// The operand whose lanes are switched on from the top of the instruction's block.
    pub wakes_at_top: Option<usize>,
}

/// Which lanes of its vector operands an instruction touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Enabled,
    /// It writes the enabled ones, and a modifier may let it read the others.
    MayReadAll,
    All,
}

impl Subtarget {
    /// Whether a register of the class has a value for each thread, so that a move reaches only those that run.
    pub fn is_per_thread(&self, class: ClassId) -> bool {
        self.members(class).first().is_some_and(|&reg| self.is_vector_register(reg))
    }

    /// The opcode that copies into a virtual register with these `flags`. The only flag is `WWM_REG`, which says that
    /// the inactive lanes hold values too.
    pub fn copy_opcode(&self, flags: u8) -> Opcode {
        if flags == 0 { Opcode::COPY } else { self.copy_of_all_lanes().expect("a target with the flag has the copy") }
    }

    /// The flags of a virtual register whose inactive lanes hold values.
    pub fn whole_wave_flags(&self) -> u8 {
        debug_assert_eq!(self.description.register_flags, ["WWM_REG"]);
        1
    }
}
