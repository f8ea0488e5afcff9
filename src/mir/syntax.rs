//! What differs between the MIR of LLVM 19 to 23. The reader takes all of them, and the printer asks here.

use super::{InstFlags, Properties};

/// The major version of the LLVM that is to read a file, or that wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Syntax(pub u32);

impl Syntax {
    /// The version for which the targets' descriptions list the fields of `machineFunctionInfo`.
    pub(super) const DESCRIBED: Syntax = Syntax(22);

    /// The key of `property`, given that of the newest version. An older llc works out those that it has no key for.
    pub(super) fn property_key(self, property: Properties, key: &'static str) -> Option<&'static str> {
        match key {
            "hasEHContTarget" if self.0 < 21 => Some("hasEHCatchret"),
            _ if self.0 < 20 && Properties::COMPUTED.contains(property) => None,
            _ => Some(key),
        }
    }

    /// `flags:` in `registers:`, and `calledGlobals:`.
    pub(super) fn has_register_flags_and_called_globals(self) -> bool {
        self.0 >= 20
    }

    /// Whether `savePoint` and `restorePoint` are lists, and not one block or an empty string.
    pub(super) fn lists_save_points(self) -> bool {
        self.0 >= 22
    }

    /// `calleeTypeIds`, `ehscope-entry` and `!noalias.addrspace`, without which a function means the same.
    pub(super) fn has_notes_of_22(self) -> bool {
        self.0 >= 22
    }

    /// `split-from` and `assigned-phys` in `registers:`.
    pub(super) fn has_assignments(self) -> bool {
        self.0 >= 23
    }

    /// Whether `SUBREG_TO_REG` has an immediate before its source.
    pub(super) fn has_subreg_to_reg_immediate(self) -> bool {
        self.0 < 23
    }

    /// Whether the flag words of inline asm are words alone, as in `regdef:GR32`.
    pub(super) fn has_symbolic_asm_flags(self) -> bool {
        self.0 >= 23
    }

    /// Those that its llc cannot read. Each only permits something, so it may be left out.
    pub(super) fn unreadable_flags(self) -> InstFlags {
        let firsts = [
            (InstFlags::SAME_SIGN, 20),
            (InstFlags::NO_UNSIGNED_SIGNED_WRAP, 21),
            (InstFlags::IN_BOUNDS, 22),
            (InstFlags::LIVE_RANGE_SPLIT, 23),
        ];
        firsts.into_iter().filter(|&(_, first)| self.0 < first).map(|(flag, _)| flag).collect()
    }
}
