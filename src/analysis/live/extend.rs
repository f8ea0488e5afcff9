//! Making a range live up to a set of points, with phi values where different values meet.
//!
//! All points are handled together. A backward search finds the blocks that the range must enter. Values then
//! flow forward through those blocks, and a block gets a phi when a value arrives whose def does not strictly
//! dominate it: that is the def's dominance frontier, so the phis are those of pruned SSA.

use index_vec::{IndexVec, index_vec};

use super::{LiveIntervals, LiveRange, Segment, Value};
use crate::analysis::{Dominators, Slot, SlotIndexes};
use crate::mir::{BlockId, Function};

/// What reaches a point from inside its block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Value(Value),
    /// An `undef` def of other lanes comes first.
    Undefined,
    /// Whatever enters the block.
    Through,
}

#[derive(Clone, Copy, Default)]
pub struct BlockState {
    /// What reaches the block's end, once a successor has asked.
    out: Option<Reach>,
    /// If the range must enter the block, how far.
    live_until: Option<Slot>,
    value_in: Option<Value>,
    has_phi: bool,
    /// For the searches of `shrink.rs`.
    pub seen_start: bool,
    pub seen_end: bool,
}

/// Per-block state that costs nothing to reset.
pub struct Scratch {
    /// A state is blank unless its stamp is `epoch`.
    states: IndexVec<BlockId, (u32, BlockState)>,
    epoch: u32,
    entered: Vec<BlockId>,
    added: Vec<Segment>,
}

impl Scratch {
    pub fn new(function: &Function) -> Scratch {
        Scratch {
            states: index_vec![(0, BlockState::default()); function.blocks.len()],
            epoch: 0,
            entered: Vec::new(),
            added: Vec::new(),
        }
    }

    pub fn reset(&mut self) {
        self.epoch += 1;
        self.entered.clear();
    }

    pub fn state(&mut self, block: BlockId) -> &mut BlockState {
        let (stamp, state) = &mut self.states[block];
        if std::mem::replace(stamp, self.epoch) != self.epoch {
            *state = BlockState::default();
        }
        state
    }

    fn enter(&mut self, block: BlockId, until: Slot) {
        let earlier = self.state(block).live_until;
        self.state(block).live_until = earlier.max(Some(until));
        if earlier.is_none() {
            self.entered.push(block);
        }
    }
}

impl LiveIntervals {
    /// Makes `range` live up to each of `points` along every path on which it has a def. A path ends at each of
    /// the sorted `undefs`.
    pub fn extend(
        &mut self,
        function: &Function,
        range: &mut LiveRange,
        points: impl IntoIterator<Item = Slot>,
        undefs: &[Slot],
    ) {
        self.scratch.reset();
        let mut search = Search {
            function,
            slots: &self.slots,
            dominators: &self.dominators,
            scratch: &mut self.scratch,
            range,
            undefs,
        };
        for point in points {
            search.reach(search.slots.block_at(point.just_before()), point);
        }
        if search.scratch.entered.is_empty() {
            return;
        }
        let sole_value = search.walk_back();
        if sole_value.is_none() {
            search.place_values();
        }
        search.add_segments(sole_value);
    }
}

struct Search<'s> {
    function: &'s Function<'s>,
    slots: &'s SlotIndexes,
    dominators: &'s Dominators,
    scratch: &'s mut Scratch,
    range: &'s mut LiveRange,
    undefs: &'s [Slot],
}

impl Search<'_> {
    /// Stretches the last segment in `block` before `point` up to it, or notes that the range must enter the block.
    fn reach(&mut self, block: BlockId, point: Slot) -> Reach {
        let (start, segments) = (self.slots.start(block), &mut self.range.segments);
        let last = segments
            .partition_point(|segment| segment.start < point)
            .checked_sub(1)
            .filter(|&last| segments[last].end > start);
        let gap_start = last.map_or(start, |last| segments[last].end);
        let next_undef = self.undefs.get(self.undefs.partition_point(|&undef| undef < gap_start));
        if next_undef.is_some_and(|&undef| undef < point) {
            return Reach::Undefined;
        }
        let Some(last) = last else {
            self.scratch.enter(block, point);
            return Reach::Through;
        };
        let value = segments[last].value;
        segments[last].end = gap_start.max(point);
        if segments.get(last + 1).is_some_and(|next| next.start == point && next.value == value) {
            segments[last].end = segments.remove(last + 1).end;
        }
        Reach::Value(value)
    }

    /// Finds all blocks to enter. Returns the value that reaches them, if the same one does on every path.
    fn walk_back(&mut self) -> Option<Value> {
        let (mut found, mut is_sole, mut next) = (None, true, 0);
        while let Some(&block) = self.scratch.entered.get(next) {
            next += 1;
            let preds = &self.function.blocks[block].preds;
            is_sole &= !preds.is_empty();
            for &pred in preds {
                if self.scratch.state(pred).out.is_some() {
                    continue;
                }
                let out = self.reach(pred, self.slots.end(pred));
                self.scratch.state(pred).out = Some(out);
                match out {
                    Reach::Value(value) => is_sole &= *found.get_or_insert(value) == value,
                    Reach::Undefined => is_sole = false,
                    Reach::Through => {}
                }
            }
        }
        found.filter(|_| is_sole)
    }

    fn place_values(&mut self) {
        self.scratch
            .entered
            .sort_unstable_by_key(|&block| u64::from(self.dominators.rank(block)) << 32 | u64::from(block.raw()));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for index in 0..self.scratch.entered.len() {
                let block = self.scratch.entered[index];
                if !self.scratch.state(block).has_phi {
                    let value = self.value_entering(block);
                    changed |= std::mem::replace(&mut self.scratch.state(block).value_in, value) != value;
                }
            }
        }
    }

    /// Of values whose defs all dominate the block, the lowest def is the true one: the others are left over from
    /// an earlier round.
    fn value_entering(&mut self, block: BlockId) -> Option<Value> {
        let (mut lowest, mut needs_phi) = (None, false);
        for &pred in &self.function.blocks[block].preds {
            let state = *self.scratch.state(pred);
            needs_phi |= state.out == Some(Reach::Undefined);
            let Some(value) = (match state.out {
                Some(Reach::Value(value)) => Some(value),
                Some(Reach::Through) => state.value_in,
                _ => None,
            }) else {
                continue;
            };
            let def = self.range.def(value);
            let home = self.slots.block_at(def);
            needs_phi |= home == block || !self.dominators.dominates(home, block);
            lowest = lowest.max(Some((self.dominators.rank(home), def, value)));
        }
        let (_, _, value) = lowest?;
        self.scratch.state(block).has_phi = needs_phi;
        Some(if needs_phi { self.range.add_value(self.slots.start(block)) } else { value })
    }

    fn add_segments(&mut self, sole_value: Option<Value>) {
        let Scratch { states, entered, added, .. } = self.scratch;
        added.clear();
        added.extend(entered.iter().filter_map(|&block| {
            let state = &states[block].1;
            Some(Segment {
                start: self.slots.start(block),
                end: state.live_until?,
                value: sole_value.or(state.value_in)?,
            })
        }));
        added.sort_unstable_by_key(|segment| segment.start);
        self.range.merge_segments(added);
    }
}
