//! Slot indexes: numbers for the points of a function, in layout order.
//!
//! Each block start and each instruction has an entry of four slots. Entries start out on a grid, with room
//! between them, so a slot is a plain integer and finding its block or instruction takes one lookup.

use std::collections::BTreeMap;
use std::fmt;

use index_vec::{IndexVec, index_vec};

use crate::mir::print::{self, Label};
use crate::mir::{BlockId, Diagnostic, Function, InstId};

const GRID_SHIFT: u32 = 12;
const GRID: u32 = 1 << GRID_SHIFT;
/// The grid must fit in 32 bits.
const MAX_ENTRIES: usize = 1_000_000;

/// The two low bits say which of an entry's slots it is: `B`, `e`, `r` or `d`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);

impl Slot {
    /// After every other slot. It marks a value that is no longer used.
    pub const NONE: Slot = Slot(u32::MAX);

    /// Where a block starts, or where an instruction has not begun.
    pub fn base(self) -> Slot {
        Slot(self.0 & !3)
    }

    /// Where early clobbers are written.
    pub fn early(self) -> Slot {
        Slot(self.0 & !3 | 1)
    }

    /// Where uses end and defs begin.
    pub fn reg(self) -> Slot {
        Slot(self.0 & !3 | 2)
    }

    /// Where a value that is never read ends.
    pub fn dead(self) -> Slot {
        Slot(self.0 | 3)
    }

    pub fn def(self, is_early_clobber: bool) -> Slot {
        if is_early_clobber { self.early() } else { self.reg() }
    }

    /// A point before this one and after all earlier slots. It is only good for comparing.
    pub fn just_before(self) -> Slot {
        Slot(self.0.saturating_sub(1))
    }

    /// The number of its entry, and which of the entry's four slots it is. Inserted entries have no number.
    pub fn position(self) -> (usize, u32) {
        ((self.0 / GRID) as usize, self.0 & 3)
    }

    pub fn is_base(self) -> bool {
        self == self.base()
    }

    pub fn is_early(self) -> bool {
        self == self.early()
    }

    pub fn is_dead(self) -> bool {
        self == self.dead()
    }

    pub fn same_inst(self, other: Slot) -> bool {
        self.base() == other.base()
    }
}

/// As LLVM numbers them, sixteen to an instruction.
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.0 >> (GRID_SHIFT - 4), ["B", "e", "r", "d"][self.0 as usize & 3])
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub struct SlotIndexes {
    /// The instructions of a bundle share one. Debug instructions have [`Slot::NONE`].
    of_inst: IndexVec<InstId, Slot>,
    /// For each grid point, its instruction if it has one now, and its block.
    grid: Vec<(Option<InstId>, BlockId)>,
    /// The entries between grid points. Like those on the grid, they outlive their instructions.
    inserted: BTreeMap<Slot, Option<InstId>>,
    /// A block ends where the next starts.
    bounds: IndexVec<BlockId, (Slot, Slot)>,
}

impl SlotIndexes {
    pub fn new(function: &Function) -> Result<SlotIndexes, Diagnostic> {
        let mut of_inst = index_vec![Slot::NONE; function.inst_count()];
        let mut grid = Vec::with_capacity(function.inst_count() + function.blocks.len());
        let mut bounds = index_vec![(Slot::NONE, Slot::NONE); function.blocks.len()];
        let point = |entries: usize| Slot((entries as u32).wrapping_mul(GRID));
        for &block in &function.layout {
            let start = point(grid.len());
            grid.push((None, block));
            let mut shared = Slot::NONE;
            for inst in function.insts(block) {
                if !function[inst].is_inside_bundle() {
                    shared = Slot::NONE;
                }
                if shared == Slot::NONE && !function[inst].opcode.is_unindexed() {
                    shared = point(grid.len());
                    grid.push((Some(inst), block));
                }
                of_inst[inst] = shared;
            }
            bounds[block] = (start, point(grid.len()));
        }
        if grid.len() > MAX_ENTRIES {
            return Err(function.error(format!(
                "function '{}' has more instructions and blocks than the limit of {MAX_ENTRIES}",
                function.name
            )));
        }
        Ok(SlotIndexes { of_inst, grid, inserted: BTreeMap::new(), bounds })
    }

    /// The base slot of an instruction that has an index.
    pub fn of(&self, inst: InstId) -> Slot {
        debug_assert!(self.get(inst).is_some());
        self.of_inst[inst]
    }

    pub fn get(&self, inst: InstId) -> Option<Slot> {
        self.of_inst.get(inst).copied().filter(|&slot| slot != Slot::NONE)
    }

    /// `None` at a block's start, and where an instruction has been removed.
    pub fn inst_at(&self, slot: Slot) -> Option<InstId> {
        if slot.base().0.is_multiple_of(GRID) {
            self.grid.get((slot.0 / GRID) as usize)?.0
        } else {
            *self.inserted.get(&slot.base())?
        }
    }

    pub fn block_at(&self, slot: Slot) -> BlockId {
        self.grid[(slot.0 / GRID) as usize].1
    }

    pub fn start(&self, block: BlockId) -> Slot {
        self.bounds[block].0
    }

    pub fn end(&self, block: BlockId) -> Slot {
        self.bounds[block].1
    }

    /// The slot of the nearest indexed instruction before `inst`, or its block's start.
    pub fn before(&self, function: &Function, inst: InstId) -> Slot {
        let mut earlier = std::iter::successors(function.previous(inst), |&inst| function.previous(inst));
        earlier.find_map(|inst| self.get(inst)).unwrap_or(self.start(function.parent(inst)))
    }

    /// The slot of the nearest indexed instruction after `inst`, or its block's end.
    pub fn after(&self, function: &Function, inst: InstId) -> Slot {
        let mut later = std::iter::successors(function.next(inst), |&inst| function.next(inst));
        later.find_map(|inst| self.get(inst)).unwrap_or(self.end(function.parent(inst)))
    }

    /// A free entry right after that of `previous`, unless the room there is used up.
    pub fn free_after(&self, previous: Slot) -> Option<Slot> {
        let previous = previous.base();
        let next_inserted = self.inserted.range(previous.dead()..).next().map_or(u32::MAX, |(slot, _)| slot.0);
        let gap = next_inserted.min((previous.0 / GRID + 1) * GRID) - previous.0;
        // The first two halve the gap, as in LLVM. Later ones take small steps, so that a run of them fits.
        let step = if gap >= GRID / 2 { gap / 2 } else { (gap / 2).min(16) & !3 };
        (step > 0).then_some(Slot(previous.0 + step))
    }

    /// Puts `inst` at `slot`, which is free or whose instruction has been removed.
    pub fn place(&mut self, inst: InstId, slot: Slot) {
        if inst.index() >= self.of_inst.len() {
            self.of_inst.resize(inst.index() + 1, Slot::NONE);
        }
        self.of_inst[inst] = slot.base();
        self.set_entry(slot.base(), Some(inst));
    }

    /// Call it while `inst` is still in its block. The next instruction of its bundle takes over its entry.
    pub fn remove(&mut self, function: &Function, inst: InstId) {
        let Some(slot) = self.get(inst) else { return };
        self.of_inst[inst] = Slot::NONE;
        if self.inst_at(slot) == Some(inst) {
            self.set_entry(slot, function.bundle(inst).nth(1));
        }
    }

    /// The code with its slot indexes.
    pub fn listing(&self, function: &Function) -> String {
        let margin = |label| match label {
            Label::Block(block) => self.start(block).to_string(),
            Label::Inst(inst) => self
                .get(inst)
                .filter(|_| !function[inst].is_inside_bundle())
                .map_or(String::new(), |slot| slot.to_string()),
        };
        print::listing(function, Some(&margin))
    }

    fn set_entry(&mut self, slot: Slot, inst: Option<InstId>) {
        if slot.0.is_multiple_of(GRID) {
            self.grid[(slot.0 / GRID) as usize].0 = inst;
        } else {
            self.inserted.insert(slot, inst);
        }
    }
}
