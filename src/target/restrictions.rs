//! Limits on a value's register that its class does not state: x86's high bytes and tiles, and what survives unwinding.

use super::{Arch, ClassId, Opcode, PhysReg, SubIdx, Subtarget};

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
}

impl Subtarget {
    pub fn high_bytes(&self) -> Option<HighBytes> {
        if self.triple.arch != Arch::X86 || !self.triple.is_64_bit {
            return None;
        }
        let class = |name| self.class(name).expect("x86 has the class");
        let names = [("gr8", "gr8_norex"), ("gr16", "gr16_norex"), ("gr32", "gr32_norex"), ("gr64", "gr64_norex")];
        Some(HighBytes {
            class: class("gr8_abcd_h"),
            index: self.sub_index("sub_8bit_hi")?,
            widths: names.map(|(all, plain)| (class(all), class(plain))),
        })
    }

    pub fn tiles(&self) -> Option<Tiles> {
        if self.triple.arch != Arch::X86 {
            return None;
        }
        Some(Tiles { class: self.class("tile")?, configure: self.opcode("PLDTILECFGV")? })
    }

    /// The operands that give the rows and the columns of the tile that `opcode` defines.
    pub fn tile_shape_operands(&self, opcode: Opcode) -> Option<[usize; 2]> {
        let name = self.opcode_name(opcode);
        (name.starts_with("PT") && name.ends_with('V')).then_some([1, 2])
    }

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
