//! Physical registers, their units and subregisters, and call masks.

use bytemuck::{Pod, Zeroable};

use super::table_file::{Names, TableFile, has_bit, slice};
use super::topics::Topic;
use super::{Lanes, Subtarget, Target};

/// Never zero, which is `$noreg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct PhysReg(pub u16);

/// The smallest piece of a register. Two registers overlap when they share a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit(pub u16);

/// A subregister index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubIdx(pub u16);

/// One of the target's named call masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MaskId(pub u16);

impl SubIdx {
    /// The whole register.
    pub const NONE: SubIdx = SubIdx(0);

    pub fn is_some(self) -> bool {
        self.0 != 0
    }

    pub fn is_none(self) -> bool {
        self.0 == 0
    }
}

const CONSTANT: u16 = 1;
const ALLOCATABLE: u16 = 2;
const ALWAYS_RESERVED: u16 = 4;
const ARTIFICIAL: u16 = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RegisterRecord {
    subs: u32,
    units: u32,
    sub_count: u16,
    unit_count: u16,
    first_unit: u16,
    flags: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct SubRecord {
    index: u16,
    /// From the register's number to the subregister's, wrapping.
    delta: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct UnitLanesRecord {
    lanes: u64,
    /// From the register's first unit. Ascending.
    delta: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct UnitRecord {
    /// The second is zero for nearly all units.
    roots: [PhysReg; 2],
    always_reserved: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct IndexRecord {
    lanes: u64,
    compose: u32,
    widen: u32,
    narrow: u32,
    widen_count: u16,
    narrow_count: u16,
    size: u16,
    offset: u16,
    unused: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct LaneMove {
    lanes: u64,
    rotation: u64,
}

pub(super) struct Tables {
    names: Names,
    records: &'static [RegisterRecord],
    subs: &'static [SubRecord],
    unit_lanes: &'static [UnitLanesRecord],
    units: &'static [UnitRecord],
    index_names: Names,
    indexes: &'static [IndexRecord],
    compositions: &'static [u16],
    moves: &'static [LaneMove],
    mask_names: Names,
    masks: &'static [u32],
}

impl Tables {
    pub(super) fn load(file: TableFile) -> Tables {
        Tables {
            names: file.names("reg"),
            records: file.section("reg"),
            subs: file.section("reg.subs"),
            unit_lanes: file.section("reg.units"),
            units: file.section("unit"),
            index_names: file.names("sub"),
            indexes: file.section("sub"),
            compositions: file.section("sub.compose"),
            moves: file.section("sub.moves"),
            mask_names: file.names("mask"),
            masks: file.section("mask"),
        }
    }

    /// A register that the tables lack has no parts, like `$noreg`.
    fn record(&self, reg: PhysReg) -> &'static RegisterRecord {
        self.records.get(usize::from(reg.0)).unwrap_or_else(|| &self.records[0])
    }

    /// An index that the tables lack names the whole register.
    fn index(&self, index: SubIdx) -> &'static IndexRecord {
        self.indexes.get(usize::from(index.0)).unwrap_or_else(|| &self.indexes[0])
    }

    fn move_lanes(&self, start: u32, count: u16, lanes: Lanes) -> Lanes {
        let moves = slice(self.moves, start, count).iter();
        Lanes(moves.fold(0, |moved, step| moved | (lanes.0 & step.lanes).rotate_left(step.rotation as u32)))
    }
}

impl Target {
    /// Lower case, without the `$`. Number zero is `noreg`.
    pub fn reg_names(&self) -> &Names {
        &self.registers.names
    }

    pub fn reg_name(&self, reg: PhysReg) -> &'static str {
        self.registers.names.get(reg.0.into())
    }

    pub fn reg(&self, name: &str) -> Option<PhysReg> {
        self.reg_from_bytes(name.as_bytes())
    }

    #[inline]
    pub fn reg_from_bytes(&self, name: &[u8]) -> Option<PhysReg> {
        self.registers.names.find_bytes(name).filter(|&number| number != 0).map(PhysReg)
    }

    pub fn regs(&self) -> impl Iterator<Item = PhysReg> + use<> {
        (1..self.registers.records.len() as u16).map(PhysReg)
    }

    /// Whether it always reads the same, as a zero register does.
    pub fn is_constant(&self, reg: PhysReg) -> bool {
        self.registers.record(reg).flags & CONSTANT != 0
    }

    pub fn in_allocatable_class(&self, reg: PhysReg) -> bool {
        self.registers.record(reg).flags & ALLOCATABLE != 0
    }

    pub(super) fn always_reserved(&self, reg: PhysReg) -> bool {
        self.registers.record(reg).flags & ALWAYS_RESERVED != 0
    }

    pub(super) fn unit_always_reserved(&self, unit: Unit) -> bool {
        self.registers.units[usize::from(unit.0)].always_reserved != 0
    }

    /// Every subregister at any depth, without `reg` itself.
    pub fn subregs(&self, reg: PhysReg) -> impl Iterator<Item = (SubIdx, PhysReg)> + Clone + use<> {
        let record = self.registers.record(reg);
        let subs = slice(self.registers.subs, record.subs, record.sub_count);
        subs.iter().map(move |sub| (SubIdx(sub.index), PhysReg(reg.0.wrapping_add(sub.delta))))
    }

    #[inline]
    pub fn subreg(&self, reg: PhysReg, index: SubIdx) -> Option<PhysReg> {
        if index.is_none() {
            return Some(reg);
        }
        self.subregs(reg).find(|&(found, _)| found == index).map(|(_, sub)| sub)
    }

    /// The index at which `outer` holds `inner`: [`SubIdx::NONE`] when they are one register.
    pub fn index_of(&self, outer: PhysReg, inner: PhysReg) -> Option<SubIdx> {
        if outer == inner {
            return Some(SubIdx::NONE);
        }
        self.subregs(outer).find(|&(_, sub)| sub == inner).map(|(index, _)| index)
    }

    /// Whether `inner` is `outer` or one of its subregisters.
    pub fn covers(&self, outer: PhysReg, inner: PhysReg) -> bool {
        self.index_of(outer, inner).is_some()
    }

    /// A quick test that is true wherever [`Target::covers`] is.
    #[inline]
    pub(super) fn may_cover(&self, outer: PhysReg, inner: PhysReg) -> bool {
        let (outer, first) = (self.registers.record(outer), self.registers.record(inner).first_unit);
        let reach =
            || slice(self.registers.unit_lanes, outer.units, outer.unit_count).last().map_or(0, |last| last.delta);
        first.checked_sub(outer.first_unit).is_some_and(|delta| u64::from(delta) <= reach())
    }

    pub fn unit_count(&self) -> usize {
        self.registers.units.len()
    }

    /// Each unit of `reg` in ascending order, with the lanes of `reg` that it holds.
    #[inline]
    pub fn unit_lanes(&self, reg: PhysReg) -> impl Iterator<Item = (Unit, Lanes)> + Clone + use<> {
        let record = self.registers.record(reg);
        let units = slice(self.registers.unit_lanes, record.units, record.unit_count);
        units.iter().map(move |unit| (Unit(record.first_unit + unit.delta as u16), Lanes(unit.lanes)))
    }

    #[inline]
    pub fn units(&self, reg: PhysReg) -> impl Iterator<Item = Unit> + Clone + use<> {
        self.unit_lanes(reg).map(|(unit, _)| unit)
    }

    pub fn overlap(&self, a: PhysReg, b: PhysReg) -> bool {
        a == b || self.units(a).any(|unit| self.units(b).any(|other| other == unit))
    }

    /// The smallest registers that hold `unit`.
    pub fn unit_roots(&self, unit: Unit) -> impl Iterator<Item = PhysReg> + use<> {
        self.registers.units[usize::from(unit.0)].roots.into_iter().filter(|root| root.0 != 0)
    }

    /// Whether `unit` only stands for the bits that no subregister has. Registers that share it share a real unit too.
    pub fn is_artificial(&self, unit: Unit) -> bool {
        self.registers.record(self.registers.units[usize::from(unit.0)].roots[0]).flags & ARTIFICIAL != 0
    }

    pub fn unit_name(&self, unit: Unit) -> String {
        self.unit_roots(unit).map(|root| self.reg_name(root).to_uppercase()).collect::<Vec<_>>().join("~")
    }

    pub fn sub_names(&self) -> &Names {
        &self.registers.index_names
    }

    pub fn sub_name(&self, index: SubIdx) -> &'static str {
        self.registers.index_names.get(index.0.into())
    }

    pub fn sub_index(&self, name: &str) -> Option<SubIdx> {
        self.registers.index_names.find(name).map(SubIdx)
    }

    /// All lanes for [`SubIdx::NONE`].
    pub fn sub_lanes(&self, index: SubIdx) -> Lanes {
        Lanes(self.registers.index(index).lanes)
    }

    /// The offset and size in bits. Either is `u16::MAX` where the bits are not one run.
    pub fn sub_bits(&self, index: SubIdx) -> (u16, u16) {
        let record = self.registers.index(index);
        (record.offset, record.size)
    }

    /// The index of subregister `inner` of subregister `outer`.
    #[inline]
    pub fn compose(&self, outer: SubIdx, inner: SubIdx) -> SubIdx {
        if outer.is_none() {
            return inner;
        }
        SubIdx(self.registers.compositions[self.registers.index(outer).compose as usize + usize::from(inner.0)])
    }

    /// Lanes of the subregister at `index`, as lanes of the whole register.
    pub fn widen_lanes(&self, index: SubIdx, lanes: Lanes) -> Lanes {
        let record = self.registers.index(index);
        self.registers.move_lanes(record.widen, record.widen_count, lanes)
    }

    /// Lanes of a whole register, as lanes of its subregister at `index`.
    pub fn narrow_lanes(&self, index: SubIdx, lanes: Lanes) -> Lanes {
        let record = self.registers.index(index);
        self.registers.move_lanes(record.narrow, record.narrow_count, lanes)
    }

    pub fn mask_names(&self) -> &Names {
        &self.registers.mask_names
    }

    /// How many words a register mask has.
    pub fn mask_len(&self) -> usize {
        self.registers.records.len().div_ceil(32)
    }

    /// One bit a register, set for those that a call preserves.
    pub fn mask(&self, mask: MaskId) -> &'static [u32] {
        &self.registers.masks[usize::from(mask.0) * self.mask_len()..][..self.mask_len()]
    }
}

impl Subtarget {
    /// The register that stands for `reg`'s DWARF number in CFI directives, if it has a number.
    pub fn unwind_register(&self, reg: PhysReg) -> Option<PhysReg> {
        Some(PhysReg(*self.settled(Topic::Unwind).get(usize::from(reg.0))?)).filter(|canonical| canonical.0 != 0)
    }
}

impl PhysReg {
    pub fn is_in(self, mask: &[u32]) -> bool {
        has_bit(mask, self.0.into())
    }
}
