//! Slot indexes: numbers for the points of a function, in layout order.
//!
//! Each block start and each instruction has an entry of four slots. Entries start out on a grid, with room
//! between them, so a slot is a plain integer and finding its block or instruction takes one lookup.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};

use super::points::{Point, Slot};
use crate::mir::print::{self, Label};
use crate::mir::{BlockId, Diagnostic, Function, InstId};

const GRID: u32 = Slot::STRIDE;
/// The grid must fit in 32 bits.
const MAX_ENTRIES: usize = 1_000_000;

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
        for &block in &function.layout {
            let start = Slot::of_entry(grid.len());
            grid.push((None, block));
            let mut shared = Slot::NONE;
            for inst in function.insts(block) {
                if !function[inst].is_inside_bundle() {
                    shared = Slot::NONE;
                }
                if shared == Slot::NONE && !function[inst].opcode.is_unindexed() {
                    shared = Slot::of_entry(grid.len());
                    grid.push((Some(inst), block));
                }
                of_inst[inst] = shared;
            }
            bounds[block] = (start, Slot::of_entry(grid.len()));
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
    #[inline]
    pub fn inst_at(&self, slot: Slot) -> Option<InstId> {
        if slot.base().0.is_multiple_of(GRID) {
            self.grid.get(slot.entry())?.0
        } else {
            *self.inserted.get(&slot.base())?
        }
    }

    pub fn block_at(&self, slot: Slot) -> BlockId {
        self.grid[slot.entry()].1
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
        (step > 0).then_some(Point(previous.0 + step))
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
    #[inline]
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

    #[inline]
    fn set_entry(&mut self, slot: Slot, inst: Option<InstId>) {
        if slot.0.is_multiple_of(GRID) {
            self.grid[slot.entry()].0 = inst;
        } else {
            self.inserted.insert(slot, inst);
        }
    }
}
