//! How a spill or a reload is written.

use smallvec::{SmallVec, smallvec};

use super::{Arg, ClassId, FunctionFacts, Opcode, PhysReg, SubIdx, Subtarget};

/// One instruction that spills or reloads: the register and the slot in either order, then the rest.
pub struct SpillForm {
    pub opcode: Opcode,
    /// Whether the slot comes before the register.
    pub slot_is_first: bool,
    /// The subregisters that stand, side by side, for the register.
    pub parts: SmallVec<[SubIdx; 2]>,
    /// The operands that follow the slot.
    pub address: SmallVec<[Arg; 4]>,
    /// An implicit use beyond the descriptor's.
    pub extra_use: Option<PhysReg>,
    /// The class that the register must have, if that is narrower than the descriptor says.
    pub class: Option<ClassId>,
    /// Whether the memory operand's size is a multiple of the vector length.
    pub is_scalable: bool,
    /// The field of `machineFunctionInfo` that a spill makes true.
    pub info_flag: Option<&'static str>,
    pub has_location: bool,
}

/// What is spilled or reloaded.
pub struct Spilled {
    pub reg: Option<PhysReg>,
    pub class: ClassId,
    /// Its flags in `registers:`.
    pub flags: u8,
}

impl Subtarget {
    pub(super) fn is_within(&self, class: ClassId, outer: &str) -> bool {
        self.class(outer).is_some_and(|outer| self.is_subclass(class, outer))
    }

    /// The name of the opcode that spills `class`, or nothing.
    pub(super) fn spill_name(&self, class: ClassId) -> &'static str {
        self.plain_form(class, true, u64::MAX).map_or("", |form| self.opcode_name(form.opcode))
    }

    /// How to store or load `reg` of `class`, whose flags in `registers:` are `flags`, at a slot with `alignment`.
    pub fn spill_form(
        &self,
        function: &dyn FunctionFacts,
        (reg, class, flags): (Option<PhysReg>, ClassId, u8),
        stores: bool,
        alignment: u64,
    ) -> Option<SpillForm> {
        self.finish_spill(self.plain_form(class, stores, alignment)?, function, Spilled { reg, class, flags })
    }

    /// What the tables say, with zero for the rest of the address.
    fn plain_form(&self, class: ClassId, stores: bool, alignment: u64) -> Option<SpillForm> {
        let level = self.spill_level(class, alignment);
        let (opcode, slot_is_first, parts) = match self.transfer_at(level, class, stores) {
            Some(transfer) => (transfer.opcode(), transfer.slot < transfer.data, smallvec![SubIdx::NONE]),
            None => self.pair_form(class, stores).map(|(opcode, parts)| (opcode, false, parts))?,
        };
        let address = smallvec![Arg::Imm(0); self.desc(opcode).operands().len() - parts.len() - 1];
        let (extra_use, class, info_flag) = (None, None, None);
        let (is_scalable, has_location) = (false, false);
        Some(SpillForm {
            opcode,
            slot_is_first,
            parts,
            address,
            extra_use,
            class,
            is_scalable,
            info_flag,
            has_location,
        })
    }
}
