//! The opcodes that spill and reload, and those that have a memory operand in the place of a register.
//!
//! The records come from `tools/extractor/fold.cpp`.

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::table_file::Names;
use super::{ClassId, Opcode, Subtarget};

/// How one level of the target spills or reloads one class.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Transfer {
    /// The records are sorted by it.
    opcode: u16,
    class: u16,
    pub bytes: u16,
    level: u8,
    stores: u8,
    /// The operand that is stored or loaded.
    pub data: u8,
    /// The operand that names the slot.
    pub slot: u8,
}

impl Transfer {
    pub fn opcode(&self) -> Opcode {
        Opcode(self.opcode)
    }

    pub fn stores(&self) -> bool {
        self.stores != 0
    }
}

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
    /// How many operands the address has.
    pub const ADDRESS_LEN: usize = 5;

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

/// The records and the indexes into them, each made when it is first needed.
#[derive(Default)]
pub(super) struct Tables {
    records: OnceLock<(&'static [Transfer], &'static [Fold])>,
    transfers: OnceLock<(Names, TransferIndex)>,
    folds: OnceLock<FxHashMap<(u16, usize), &'static Fold>>,
    foldable: OnceLock<Vec<u16>>,
}

/// By level, class, and whether it stores.
type TransferIndex = FxHashMap<(u16, u16, bool), &'static Transfer>;

impl Subtarget {
    fn fold_tables(&self) -> (&'static [Transfer], &'static [Fold]) {
        let file = self.description.tables.fold;
        *self.target.folds.records.get_or_init(|| (file.section("transfers"), file.section("folds")))
    }

    /// How `level`, as `tools/extractor/fold.cpp` names it, spills or reloads `class`.
    pub(super) fn transfer_at(&self, level: &str, class: ClassId, stores: bool) -> Option<&'static Transfer> {
        let (levels, index) = self.target.folds.transfers.get_or_init(|| {
            let keyed = self.fold_tables().0.iter().map(|each| ((each.level.into(), each.class, each.stores()), each));
            (self.description.tables.fold.names("level"), keyed.collect())
        });
        index.get(&(levels.find(level)?, class.0, stores)).copied()
    }

    /// The memory form of `opcode` that has an address in the place of operand `operand`.
    pub fn fold_of(&self, opcode: Opcode, operand: usize) -> Option<&'static Fold> {
        let index = self.target.folds.folds.get_or_init(|| {
            self.fold_tables().1.iter().map(|fold| ((fold.opcode, fold.operand.into()), fold)).collect()
        });
        index.get(&(opcode.0, operand)).copied()
    }

    /// For each opcode, a bit for each of its operands that has a [`Subtarget::fold_of`]. Later opcodes have none.
    pub fn foldable_operands(&self) -> &'static [u16] {
        self.target.folds.foldable.get_or_init(|| {
            let folds = self.fold_tables().1;
            let mut operands = vec![0; folds.iter().map(|fold| usize::from(fold.opcode) + 1).max().unwrap_or(0)];
            for fold in folds.iter() {
                operands[usize::from(fold.opcode)] |= 1 << fold.operand;
            }
            operands
        })
    }

    /// What `opcode` moves, if some level of the target spills or reloads with it.
    pub fn transfer(&self, opcode: Opcode) -> Option<&'static Transfer> {
        let (transfers, _) = self.fold_tables();
        transfers.get(transfers.partition_point(|each| each.opcode < opcode.0)).filter(|each| each.opcode == opcode.0)
    }

    /// The folds that give `memory`, the plainest first.
    pub fn folds_into(&self, memory: Opcode) -> impl Iterator<Item = &'static Fold> + use<> {
        let (_, folds) = self.fold_tables();
        let rest = &folds[folds.partition_point(|fold| fold.memory < memory.0)..];
        rest.iter().take_while(move |fold| fold.memory == memory.0)
    }

    /// Whether addresses have [`Fold::ADDRESS_LEN`] operands, which mean the same under every opcode.
    pub fn has_memory_forms(&self) -> bool {
        !self.fold_tables().1.is_empty()
    }
}
