//! The opcodes that spill and reload, and those that have a memory operand in the place of a register.
//!
//! The records come from `tools/extractor/fold.cpp`.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use super::table_file::{self, Names, TableFile, include_table};
use super::{Arch, ClassId, Opcode, Subtarget};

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

impl Subtarget {
    fn fold_file(&self) -> TableFile {
        match self.triple.arch {
            Arch::X86 => include_table!("tables/x86-fold.bin"),
            Arch::AArch64 => include_table!("tables/aarch64-fold.bin"),
            Arch::RiscV => include_table!("tables/riscv-fold.bin"),
            Arch::Amdgpu => include_table!("tables/amdgpu-fold.bin"),
        }
    }

    fn fold_tables(&self) -> (&'static [Transfer], &'static [Fold]) {
        static TABLES: [OnceLock<(&[Transfer], &[Fold])>; 4] = [const { OnceLock::new() }; 4];
        *TABLES[self.triple.arch as usize]
            .get_or_init(|| (self.fold_file().section("transfers"), self.fold_file().section("folds")))
    }

    /// How `level`, as `tools/extractor/fold.cpp` names it, spills or reloads `class`.
    pub(super) fn transfer_at(&self, level: &str, class: ClassId, stores: bool) -> Option<&'static Transfer> {
        type Index = (Names, FxHashMap<(u16, u16, bool), &'static Transfer>);
        static INDEXES: [OnceLock<Index>; 4] = [const { OnceLock::new() }; 4];
        let (levels, index) = INDEXES[self.triple.arch as usize].get_or_init(|| {
            let keyed = self.fold_tables().0.iter().map(|each| ((each.level.into(), each.class, each.stores()), each));
            (self.fold_file().names("level"), keyed.collect())
        });
        index.get(&(levels.find(level)?, class.0, stores)).copied()
    }

    /// The memory form of `opcode` that has an address in the place of operand `operand`.
    pub fn fold_of(&self, opcode: Opcode, operand: usize) -> Option<&'static Fold> {
        static INDEXES: [OnceLock<FxHashMap<(u16, usize), &Fold>>; 4] = [const { OnceLock::new() }; 4];
        let index = INDEXES[self.triple.arch as usize].get_or_init(|| {
            self.fold_tables().1.iter().map(|fold| ((fold.opcode, fold.operand.into()), fold)).collect()
        });
        index.get(&(opcode.0, operand)).copied()
    }

    /// For each opcode, a bit for each of its operands that has a [`Subtarget::fold_of`]. Later opcodes have none.
    pub fn foldable_operands(&self) -> &'static [u16] {
        static INDEXES: [OnceLock<Vec<u16>>; 4] = [const { OnceLock::new() }; 4];
        INDEXES[self.triple.arch as usize].get_or_init(|| {
            let folds = self.fold_tables().1;
            let mut operands = vec![0; folds.iter().map(|fold| usize::from(fold.opcode) + 1).max().unwrap_or(0)];
            folds.iter().for_each(|fold| operands[usize::from(fold.opcode)] |= 1 << fold.operand);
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
