//! Call frame information: the directives that tell an unwinder where the caller's frame and registers are.

use std::fmt;

use super::dense_id;
use crate::target::{PhysReg, Target};

dense_id!(CfiId, "cfi{}");

/// Each is named after the assembler's `.cfi_` directive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cfi {
    /// The emitter puts this and the next around a function. MIR has neither.
    StartProc,
    EndProc,
    DefCfa(PhysReg, i64),
    DefCfaRegister(PhysReg),
    DefCfaOffset(i64),
    AdjustCfaOffset(i64),
    DefAddressSpaceCfa(PhysReg, i64, u32),
    Offset(PhysReg, i64),
    RelOffset(PhysReg, i64),
    Register(PhysReg, PhysReg),
    Restore(PhysReg),
    Undefined(PhysReg),
    SameValue(PhysReg),
    RememberState,
    RestoreState,
    WindowSave,
    NegateRaSignState,
    NegateRaSignStateWithPc,
    /// Not empty.
    Escape(Box<[u8]>),
}

impl Cfi {
    /// Writes it as MIR and assembly both spell it, but for the `sigil` before a register.
    pub fn spell(&self, target: &Target, sigil: &str, out: &mut impl fmt::Write) -> fmt::Result {
        let name = |reg| target.reg_name(reg);
        match *self {
            Cfi::StartProc => out.write_str("startproc"),
            Cfi::EndProc => out.write_str("endproc"),
            Cfi::DefCfa(reg, offset) => write!(out, "def_cfa {sigil}{}, {offset}", name(reg)),
            Cfi::DefCfaRegister(reg) => write!(out, "def_cfa_register {sigil}{}", name(reg)),
            Cfi::DefCfaOffset(offset) => write!(out, "def_cfa_offset {offset}"),
            Cfi::AdjustCfaOffset(offset) => write!(out, "adjust_cfa_offset {offset}"),
            Cfi::DefAddressSpaceCfa(reg, offset, space) => {
                write!(out, "llvm_def_aspace_cfa {sigil}{}, {offset}, {space}", name(reg))
            }
            Cfi::Offset(reg, offset) => write!(out, "offset {sigil}{}, {offset}", name(reg)),
            Cfi::RelOffset(reg, offset) => write!(out, "rel_offset {sigil}{}, {offset}", name(reg)),
            Cfi::Register(reg, holder) => write!(out, "register {sigil}{}, {sigil}{}", name(reg), name(holder)),
            Cfi::Restore(reg) => write!(out, "restore {sigil}{}", name(reg)),
            Cfi::Undefined(reg) => write!(out, "undefined {sigil}{}", name(reg)),
            Cfi::SameValue(reg) => write!(out, "same_value {sigil}{}", name(reg)),
            Cfi::RememberState => out.write_str("remember_state"),
            Cfi::RestoreState => out.write_str("restore_state"),
            Cfi::WindowSave => out.write_str("window_save"),
            Cfi::NegateRaSignState => out.write_str("negate_ra_sign_state"),
            Cfi::NegateRaSignStateWithPc => out.write_str("negate_ra_sign_state_with_pc"),
            Cfi::Escape(ref bytes) => {
                let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
                write!(out, "escape {}", bytes.join(", "))
            }
        }
    }

    pub fn has_arguments(&self) -> bool {
        use Cfi::*;
        !matches!(
            self,
            StartProc
                | EndProc
                | RememberState
                | RestoreState
                | WindowSave
                | NegateRaSignState
                | NegateRaSignStateWithPc
        )
    }
}
