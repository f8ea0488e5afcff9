//! Register classes and how they nest. Classes are numbered so that a class comes before its subclasses.

use bytemuck::{Pod, Zeroable};

use super::table_file::{Names, TableFile, has_bit, slice};
use super::{Lanes, PhysReg, SubIdx, Subtarget, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u16);

/// A register bank of generic MIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BankId(pub u16);

const ALLOCATABLE: u16 = 1;
const DISJOINT_SUBREGISTERS: u16 = 2;
const COVERED_BY_SUBREGISTERS: u16 = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ClassRecord {
    lanes: u64,
    members: u32,
    /// A register set, less its first `first_word` words.
    member_bits: u32,
    subclasses: u32,
    projections: u32,
    with_subregister: u32,
    member_count: u16,
    first_word: u16,
    word_count: u16,
    projection_count: u16,
    flags: u16,
    target_flags: u16,
}

/// The set of classes whose subregister `index` always lies in the class that owns this record.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ProjectionRecord {
    index: u32,
    classes: u32,
}

/// What differs between subtargets.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct VariantRecord {
    bits: u16,
    spill_bytes: u16,
    spill_alignment: u16,
    largest_legal: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Priority {
    priority: u8,
    global: u8,
}

pub(super) struct Tables {
    names: Names,
    titles: Names,
    bank_names: Names,
    records: &'static [ClassRecord],
    lists: &'static [u16],
    sets: &'static [u32],
    projections: &'static [ProjectionRecord],
    priorities: &'static [Priority],
}

impl Tables {
    pub(super) fn load(file: TableFile) -> Tables {
        Tables {
            names: file.names("class"),
            titles: file.names("class.title"),
            bank_names: file.names("bank"),
            records: file.section("class"),
            lists: file.section("class.lists"),
            sets: file.section("class.sets"),
            projections: file.section("class.projections"),
            priorities: file.section("class.priorities"),
        }
    }

    fn record(&self, class: ClassId) -> &'static ClassRecord {
        &self.records[usize::from(class.0)]
    }

    fn class_set(&self, start: u32) -> &'static [u32] {
        slice(self.sets, start, self.records.len().div_ceil(32))
    }

    fn subclasses(&self, class: ClassId) -> &'static [u32] {
        self.class_set(self.record(class).subclasses)
    }

    /// For each index, the classes that hold `class` there. It starts with the empty index and the subclasses.
    fn projections(&self, class: ClassId) -> impl Iterator<Item = (SubIdx, &'static [u32])> {
        let record = self.record(class);
        let proper = slice(self.projections, record.projections, record.projection_count).iter();
        std::iter::once((SubIdx::NONE, self.subclasses(class)))
            .chain(proper.map(|projection| (SubIdx(projection.index as u16), self.class_set(projection.classes))))
    }
}

/// The largest class that is in both sets.
fn first_common(a: &[u32], b: &[u32]) -> Option<ClassId> {
    let (word, common) = a.iter().zip(b).map(|(a, b)| a & b).enumerate().find(|&(_, common)| common != 0)?;
    Some(ClassId(word as u16 * 32 + common.trailing_zeros() as u16))
}

impl Target {
    /// Lower case, as MIR spells them.
    pub fn class_names(&self) -> &Names {
        &self.classes.names
    }

    /// As LLVM's messages and inline-asm comments spell them: `GR32`, `SReg_64`.
    pub fn class_titles(&self) -> &Names {
        &self.classes.titles
    }

    pub fn bank_names(&self) -> &Names {
        &self.classes.bank_names
    }

    pub fn class(&self, name: &str) -> Option<ClassId> {
        self.classes.names.find(name).map(ClassId)
    }

    pub fn class_name(&self, class: ClassId) -> &'static str {
        self.classes.names.get(class.0.into())
    }

    pub fn class_title(&self, class: ClassId) -> &'static str {
        self.classes.titles.get(class.0.into())
    }

    pub fn all_classes(&self) -> impl Iterator<Item = ClassId> + use<> {
        (0..self.classes.records.len() as u16).map(ClassId)
    }

    pub fn members(&self, class: ClassId) -> &'static [PhysReg] {
        let record = self.classes.record(class);
        bytemuck::cast_slice(slice(self.classes.lists, record.members, record.member_count))
    }

    pub fn class_contains(&self, class: ClassId, reg: PhysReg) -> bool {
        let record = self.classes.record(class);
        let words = slice(self.classes.sets, record.member_bits, record.word_count);
        usize::from(reg.0).checked_sub(usize::from(record.first_word) * 32).is_some_and(|bit| has_bit(words, bit))
    }

    pub fn class_lanes(&self, class: ClassId) -> Lanes {
        Lanes(self.classes.record(class).lanes)
    }

    pub fn is_allocatable_class(&self, class: ClassId) -> bool {
        self.classes.record(class).flags & ALLOCATABLE != 0
    }

    /// Below 32. Classes with a higher one are harder to place.
    pub fn allocation_priority(&self, class: ClassId) -> u8 {
        self.classes.priorities[usize::from(class.0)].priority
    }

    /// Whether even its intervals within one block are to be allocated as global ones are, the longest first.
    pub fn has_global_priority(&self, class: ClassId) -> bool {
        self.classes.priorities[usize::from(class.0)].global != 0
    }

    /// Whether two of its subregisters can be live apart, so that tracking lanes tells something.
    pub fn has_disjoint_subregs(&self, class: ClassId) -> bool {
        self.classes.record(class).flags & DISJOINT_SUBREGISTERS != 0
    }

    /// Whether its subregisters together hold all its bits.
    pub fn is_covered_by_subregs(&self, class: ClassId) -> bool {
        self.classes.record(class).flags & COVERED_BY_SUBREGISTERS != 0
    }

    /// Whether `inner` is `outer` or one of its subclasses.
    pub fn is_subclass(&self, inner: ClassId, outer: ClassId) -> bool {
        has_bit(self.classes.subclasses(outer), inner.0.into())
    }

    pub fn common_subclass(&self, a: ClassId, b: ClassId) -> Option<ClassId> {
        if a == b {
            return Some(a);
        }
        first_common(self.classes.subclasses(a), self.classes.subclasses(b))
    }

    /// The register that has `part` at `index`: one of `class`, or `part` itself for [`SubIdx::NONE`].
    pub fn holder(&self, part: PhysReg, index: SubIdx, class: ClassId) -> Option<PhysReg> {
        if index.is_none() { Some(part) } else { self.matching_superreg(part, index, class) }
    }

    /// The register of `class` whose subregister at `index` is `reg`.
    pub fn matching_superreg(&self, reg: PhysReg, index: SubIdx, class: ClassId) -> Option<PhysReg> {
        let holds = |outer: &PhysReg| self.may_cover(*outer, reg) && self.subreg(*outer, index) == Some(reg);
        self.members(class).iter().copied().find(holds)
    }
}

impl Subtarget {
    fn variant_record(&self, class: ClassId) -> &'static VariantRecord {
        bytemuck::cast_ref(&self.sizes[usize::from(class.0)])
    }

    /// The largest subclass in which every register has subregister `index`.
    pub fn class_with_subreg(&self, class: ClassId, index: SubIdx) -> Option<ClassId> {
        let index = self.required_subregister(index);
        let found = self.classes.lists[self.classes.record(class).with_subregister as usize + usize::from(index.0)];
        (found != u16::MAX).then_some(ClassId(found))
    }

    /// The largest subclass of `outer` whose subregisters at `index` all lie in `inner`.
    pub fn matching_superclass(&self, outer: ClassId, inner: ClassId, index: SubIdx) -> Option<ClassId> {
        let (_, holders) = self.classes.projections(inner).find(|&(found, _)| found == index)?;
        first_common(holders, self.classes.subclasses(self.class_with_subreg(outer, index)?))
    }

    pub fn class_bits(&self, class: ClassId) -> u32 {
        self.variant_record(class).bits.into()
    }

    /// The size and the alignment, in bytes, of a slot for a register of `class`.
    pub fn spill_layout(&self, class: ClassId) -> (u64, u64) {
        let record = self.variant_record(class);
        (record.spill_bytes.into(), record.spill_alignment.into())
    }

    /// The largest class that a register of `class` may move to without changing its size or its spills.
    pub fn largest_legal_superclass(&self, class: ClassId) -> ClassId {
        ClassId(self.variant_record(class).largest_legal)
    }

    /// The narrowest class that can hold a register of each class so that their given subregisters coincide,
    /// with the index at which it holds each.
    pub fn common_superclass(&self, a: (ClassId, SubIdx), b: (ClassId, SubIdx)) -> Option<(ClassId, SubIdx, SubIdx)> {
        if self.class_bits(a.0) < self.class_bits(b.0) {
            return self.common_superclass(b, a).map(|(class, at_b, at_a)| (class, at_a, at_b));
        }
        let floor = self.class_bits(a.0);
        let mut best: Option<(ClassId, SubIdx, SubIdx)> = None;
        for (at_a, holds_a) in self.classes.projections(a.0) {
            let meeting = self.compose(at_a, a.1);
            for (at_b, holds_b) in self.classes.projections(b.0).filter(|&(at, _)| self.compose(at, b.1) == meeting) {
                let Some(class) = first_common(holds_a, holds_b) else { continue };
                let bits = self.class_bits(class);
                if bits == floor {
                    return Some((class, at_a, at_b));
                }
                if bits > floor && best.is_none_or(|(best, ..)| bits < self.class_bits(best)) {
                    best = Some((class, at_a, at_b));
                }
            }
        }
        best
    }
}

/// In bits. Zero where the subtarget has no register for vectors of that kind.
#[derive(Clone, Copy)]
pub struct VectorWidths {
    pub fixed: u32,
    /// The least size of a scalable vector.
    pub scalable: u32,
}
