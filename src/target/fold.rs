//! The opcodes that have a memory operand in the place of a register. The records come from `tools/extractor/fold.h`.

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::spilling::{Piece, pattern};
use super::table_file::TableFile;
use super::{Arg, ClassId, Opcode, Subtarget};

/// An opcode that is another with an address in the place of one register, or of a def and the use tied to it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Fold {
    /// The records are sorted by it.
    memory: u16,
    opcode: u16,
    /// The register operand, and the first operand of the address.
    pub operand: u8,
    loads: u8,
    stores: u8,
    /// What the address must be a multiple of.
    pub alignment: u8,
}

impl Fold {
    pub fn register_form(&self) -> Opcode {
        Opcode(self.opcode)
    }

    pub fn memory_form(&self) -> Opcode {
        Opcode(self.memory)
    }

    pub fn loads(&self) -> bool {
        self.loads != 0
    }

    pub fn stores(&self) -> bool {
        self.stores != 0
    }
}

pub struct Unfolding {
    /// The operands that the load takes over. The loaded register takes their place.
    pub address: Range<usize>,
    pub load: Opcode,
    pub class: ClassId,
    /// The form of the instruction that reads a register.
    pub opcode: Opcode,
}

/// The records, and the indexes into them, each made when it is first needed.
pub(super) struct Tables {
    records: &'static [Fold],
    /// The pattern of what follows a slot in an address.
    address: &'static [u16],
    folds: OnceLock<FxHashMap<(u16, usize), &'static Fold>>,
    foldable: OnceLock<Vec<u16>>,
}

impl Tables {
    pub fn load(file: TableFile) -> Tables {
        let (records, address) = (file.section("fold"), file.section("fold.address"));
        Tables { records, address, folds: OnceLock::new(), foldable: OnceLock::new() }
    }
}

impl Subtarget {
    /// How many operands the address of a memory form has.
    pub fn address_len(&self) -> usize {
        1 + self.folds.address.len() / 2
    }

    /// The operands that follow a slot in the address of its first byte.
    pub fn address_after_slot(&self) -> impl Iterator<Item = Arg> + use<> {
        pattern(self.folds.address).map(|piece| if let Piece::Fixed(arg) = piece { arg } else { Arg::Other })
    }

    /// The memory form of `opcode` that has an address in the place of operand `operand`.
    pub fn fold_of(&self, opcode: Opcode, operand: usize) -> Option<&'static Fold> {
        let index =
            self.target.folds.folds.get_or_init(|| {
                self.folds.records.iter().map(|fold| ((fold.opcode, fold.operand.into()), fold)).collect()
            });
        index.get(&(opcode.0, operand)).copied()
    }

    /// For each opcode, a bit for each of its operands that has a [`Subtarget::fold_of`]. Later opcodes have none.
    pub fn foldable_operands(&self) -> &'static [u16] {
        self.target.folds.foldable.get_or_init(|| {
            let folds = self.folds.records;
            let mut operands = vec![0; folds.iter().map(|fold| usize::from(fold.opcode) + 1).max().unwrap_or(0)];
            for fold in folds.iter() {
                operands[usize::from(fold.opcode)] |= 1 << fold.operand;
            }
            operands
        })
    }

    /// The folds that give `memory`, the plainest first.
    pub fn folds_into(&self, memory: Opcode) -> impl Iterator<Item = &'static Fold> + use<> {
        let folds = self.folds.records;
        let rest = &folds[folds.partition_point(|fold| fold.memory < memory.0)..];
        rest.iter().take_while(move |fold| fold.memory == memory.0)
    }

    /// Whether addresses have [`Subtarget::address_len`] operands, which mean the same under every opcode.
    pub fn has_memory_forms(&self) -> bool {
        !self.folds.records.is_empty()
    }
}
