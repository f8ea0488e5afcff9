//! Which registers `copyPhysReg` can copy to which. The records come from `tools/extractor/copies.h`.

use super::table_file::TableFile;
use super::{Target, Unit};

pub(super) struct Tables {
    /// By unit. Registers of one kind can be copied to each other.
    kinds: &'static [u16],
    /// Sorted, each as `source << 16 | destination`.
    pairs: &'static [u32],
}

impl Tables {
    pub fn load(file: TableFile) -> Tables {
        Tables { kinds: file.section("copy.kinds"), pairs: file.section("copy.pairs") }
    }
}

impl Target {
    /// Whether some subtarget copies a register that has the unit `from` to one that has `to`. Only for a surveyed target.
    pub(super) fn has_copy(&self, from: Unit, to: Unit) -> bool {
        let [from, to] = [from, to].map(|unit| u32::from(self.copies.kinds[usize::from(unit.0)]));
        from == to || self.copies.pairs.binary_search(&(from << 16 | to)).is_ok()
    }
}
