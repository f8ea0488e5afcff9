//! Limits on a value's register that its class does not state: high bytes, tiles, and what survives unwinding.

use super::{ClassId, Opcode, PhysReg, SubIdx, Subtarget};

/// On x86-64, `$ah` and its kin have the codes that mean `$spl` and its kin under a REX prefix. So an instruction that
/// names one must do without the prefix.
#[derive(Clone, Copy)]
pub struct HighBytes {
    pub class: ClassId,
    pub index: SubIdx,
    /// For each width, the general registers, and those of them that need no prefix. The narrowest is first.
    pub widths: [(ClassId, ClassId); 4],
}

/// AMX tiles. A configuration gives each tile register one shape, which all values in it must have.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub class: ClassId,
    /// It loads a configuration, and ends every tile's value.
    pub configure: Opcode,
    /// The pass of llc that writes the configuration.
    pub pass: &'static str,
}

impl Subtarget {
    /// The mask of the registers that reach a landing pad. The unwinder restores those of the platform's C convention,
    /// whatever more the callee would have preserved by returning.
    pub fn unwinder_mask(&self) -> Vec<u32> {
        let saved = self.c_callee_saved();
        let mut mask = vec![0; self.mask_len()];
        let mut preserve = |reg: PhysReg| mask[usize::from(reg.0 / 32)] |= 1 << (reg.0 % 32);
        for &reg in saved {
            preserve(reg);
            for (_, part) in self.subregs(reg) {
                preserve(part);
            }
        }
        mask
    }
}
