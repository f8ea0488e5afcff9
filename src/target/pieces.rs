//! Registers as runs of bits. Lanes and units leave out the bits that have no name, such as the top of `$rax`.

use std::cmp::Reverse;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::topics::Topic;
use super::{ClassId, PhysReg, SubIdx, Subtarget, Target, Unit};

/// Registers of one kind that are no tuples and lie in no wider register but a tuple.
#[derive(Clone, Copy)]
pub struct RegisterFile {
    pub class: &'static str,
    /// A write of at most this many bits leaves the other bits of the register alone.
    pub keeps: u32,
    /// Whether an instruction that writes more clears them.
    pub clears: bool,
    /// Whether it fills them with ones, without which the value counts as NaN.
    pub boxes: bool,
    /// Whether the registers may be wider than their class says. They count as twice as wide.
    pub scalable: bool,
    /// Whether each register has a value for each lane of a wave.
    pub per_lane: bool,
}

impl RegisterFile {
    /// One in which no write keeps or clears anything.
    pub(super) const fn plain(class: &'static str) -> RegisterFile {
        RegisterFile { class, keeps: 0, clears: false, boxes: false, scalable: false, per_lane: false }
    }
}

/// A register of a [`RegisterFile`], or a special register. No two overlap.
#[derive(Clone, Copy)]
pub struct Whole {
    pub reg: PhysReg,
    /// Its first unit, which tells it from the others.
    pub unit: Unit,
    pub bits: u32,
    pub file: &'static RegisterFile,
}

impl Whole {
    /// Whether it has a value for each lane of a wave.
    pub fn is_per_lane(self) -> bool {
        self.file.per_lane
    }
}

/// The bits `start..start + len` of a whole register.
#[derive(Clone, Copy)]
pub struct Bits {
    pub whole: Whole,
    pub start: u32,
    pub len: u32,
}

/// What has been worked out for one variant of a target.
pub(super) struct Layout {
    /// By unit. `None` for a special register.
    wholes: Vec<Option<Whole>>,
    /// By register.
    pieces: Vec<OnceLock<Box<[Bits]>>>,
}

impl Subtarget {
    /// The bits of `reg`, lowest first: one piece, or one for each element of a tuple.
    pub fn pieces(&self, reg: PhysReg) -> &'static [Bits] {
        let layout = self.target.layouts[self.answers[Topic::Sizes as usize].0 as usize].get_or_init(|| self.layout());
        layout.pieces[usize::from(reg.0)].get_or_init(|| {
            let whole_of = |unit: Unit| layout.wholes[usize::from(unit.0)].unwrap_or_else(|| self.special(unit));
            let mut wholes: SmallVec<[Whole; 4]> = self.units(reg).map(whole_of).collect();
            wholes.sort_by_key(|whole| whole.unit);
            wholes.dedup_by_key(|whole| whole.unit);
            let mut placed: Vec<_> = wholes.into_iter().map(|whole| self.piece_of(reg, whole)).collect();
            placed.sort_by_key(|&(index, _)| (self.sub_bits(index).0, index));
            let is_special = |piece: &Bits| layout.wholes[usize::from(piece.whole.unit.0)].is_none();
            // A class of tuples may use only the low bits of each element, as x86's pairs of masks do.
            let is_tuple = placed.len() > 1 && placed.iter().all(|(_, piece)| is_special(piece));
            let share = is_tuple.then(|| self.widest_class_bits(reg)).flatten().map(|bits| bits / placed.len() as u32);
            if self.description.register_files.is_empty() {
                for (index, piece) in &mut placed {
                    self.correct_derived(*index, piece);
                }
            }
            placed
                .into_iter()
                .map(|(_, piece)| Bits { len: piece.len.min(share.unwrap_or(u32::MAX)), ..piece })
                .collect()
        })
    }

    /// Classes of flags have a nominal size, which does not count.
    fn widest_class_bits(&self, reg: PhysReg) -> Option<u32> {
        let holders = self.all_classes().filter(|&class| self.class_contains(class, reg));
        holders.map(|class| self.class_bits(class)).max().filter(|&bits| bits >= 8)
    }

    fn layout(&self) -> Layout {
        let mut wholes = vec![None; self.unit_count()];
        let stated = self.description.register_files;
        for file in if stated.is_empty() { self.derived_files().leak() } else { stated } {
            let Some(class) = self.listed(file.class, Target::class) else { continue };
            let bits = self.class_bits(class) << u32::from(file.scalable);
            for &reg in self.members(class) {
                let is_taken = self.units(reg).any(|unit| wholes[usize::from(unit.0)].is_some());
                if is_taken || stated.is_empty() && self.aliases_several(reg) {
                    continue;
                }
                let whole = self.units(reg).next().map(|unit| Whole { reg, unit, bits, file });
                for unit in self.units(reg) {
                    wholes[usize::from(unit.0)] = whole;
                }
            }
        }
        Layout { wholes, pieces: (0..self.reg_names().count()).map(|_| OnceLock::new()).collect() }
    }

    /// The classes that are not of tuples, the widest first, so that a register lies in the widest that has it. LLVM does
    /// not say what a write does to the bits above it. Its passes take them to stay, and so does this.
    fn derived_files(&self) -> Vec<RegisterFile> {
        let is_tuple = |class| {
            self.is_covered_by_subregs(class) && self.members(class).first().is_some_and(|&reg| self.has_elements(reg))
        };
        let mut classes: Vec<ClassId> =
            self.all_classes().filter(|&class| !is_tuple(class) && self.class_bits(class) > 0).collect();
        classes.sort_by_key(|&class| Reverse((self.class_bits(class), self.members(class).len())));
        let file = |&class: &ClassId| RegisterFile { keeps: u32::MAX, ..RegisterFile::plain(self.class_name(class)) };
        classes.iter().map(file).collect()
    }

    /// Whether `reg` is a tuple in all but name: several registers are its aliases, though not its subregisters. So it
    /// is with Hexagon's `$p3_0` and the four predicates.
    fn aliases_several(&self, reg: PhysReg) -> bool {
        let mut aliases =
            self.units(reg).flat_map(|unit| self.unit_roots(unit)).filter(|&root| !self.covers(reg, root));
        aliases.next().is_some_and(|first| aliases.any(|other| other != first))
    }

    /// Whether two subregisters of `reg` can hold a value each.
    fn has_elements(&self, reg: PhysReg) -> bool {
        self.subregs(reg).any(|(_, one)| self.subregs(reg).any(|(_, other)| !self.overlap(one, other)))
    }

    /// Corrects what the classes suggest of a `piece` that a register has at `index`.
    fn correct_derived(&self, index: SubIdx, piece: &mut Bits) {
        // SPARC's pairs have only the low half of each element.
        if index.is_some() {
            piece.len = piece.len.min(self.sub_bits(index).1.into());
        }
        // VE names each half of a register, but a write to one destroys the other.
        if !self.has_elements(piece.whole.reg) {
            piece.start = 0;
        }
    }

    fn special(&self, unit: Unit) -> Whole {
        const FILE: &RegisterFile = &RegisterFile::plain("");
        let reg = self.unit_roots(unit).next().expect("a unit has a root");
        Whole { reg, unit, bits: self.widest_class_bits(reg).unwrap_or(32), file: FILE }
    }

    /// Where `inner` starts in `outer`. An index may serve registers of several widths, as SystemZ's `subreg_h32` does,
    /// and its offset then counts from the narrowest register that holds `inner`.
    fn offset_within(&self, outer: PhysReg, inner: PhysReg) -> u32 {
        let index = self.index_of(outer, inner).unwrap_or_default();
        let shares_index =
            |&(_, middle): &(SubIdx, PhysReg)| middle != inner && self.index_of(middle, inner) == Some(index);
        let middle = self.subregs(outer).find(shares_index).map(|(_, middle)| middle);
        middle.map_or(self.sub_bits(index).0.into(), |middle| {
            self.offset_within(outer, middle) + self.offset_within(middle, inner)
        })
    }

    /// The part of `reg` that lies in `whole`, and the index at which `reg` has it.
    fn piece_of(&self, reg: PhysReg, whole: Whole) -> (SubIdx, Bits) {
        // PowerPC has two names for a general register of 64 bits, and neither is part of the other.
        if !self.covers(whole.reg, reg) && !self.covers(reg, whole.reg) && self.units(reg).eq(self.units(whole.reg)) {
            return (SubIdx::NONE, Bits { whole, start: 0, len: whole.bits });
        }
        let parts = std::iter::once((SubIdx::NONE, reg)).chain(self.subregs(reg)).filter_map(|(index, part)| {
            let inner = self.index_of(whole.reg, part)?;
            let (start, len) = (self.offset_within(whole.reg, part), u32::from(self.sub_bits(inner).1));
            let (start, len) =
                if inner.is_some() && start + len <= whole.bits { (start, len) } else { (0, whole.bits) };
            Some((index, Bits { whole, start, len }))
        });
        let widest = parts.min_by_key(|&(index, piece)| (Reverse(piece.len), index));
        widest.unwrap_or((SubIdx::NONE, Bits { whole, start: 0, len: whole.bits }))
    }
}
