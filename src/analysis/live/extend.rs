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
    /// If the range must enter the block, how far. Otherwise zero, where no block ends.
    live_until: Slot,
    value_in: Option<Value>,
    has_phi: bool,
    /// Of a fresh range: it has a segment in the block.
    has_segment: bool,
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
    /// Each block's place in the layout.
    positions: IndexVec<BlockId, u32>,
    /// For sorting. It is all zero between uses.
    marks: Vec<u64>,
}

impl Scratch {
    pub fn new(function: &Function) -> Scratch {
        let (count, mut positions) = (function.blocks.len(), index_vec![0; function.blocks.len()]);
        for (&block, position) in function.layout.iter().zip(0..) {
            positions[block] = position;
        }
        Scratch {
            states: index_vec![(0, BlockState::default()); count],
            epoch: 0,
            entered: Vec::with_capacity(count),
            added: Vec::with_capacity(count),
            positions,
            marks: vec![0; count / 64 + 1],
        }
    }

    pub fn reset(&mut self) {
        self.epoch += 1;
        self.entered.clear();
    }

    #[inline]
    pub fn state(&mut self, block: BlockId) -> &mut BlockState {
        let (stamp, state) = &mut self.states[block];
        if *stamp != self.epoch {
            (*stamp, *state) = (self.epoch, BlockState::default());
        }
        state
    }

    #[inline]
    fn enter(&mut self, block: BlockId, until: Slot) {
        let state = self.state(block);
        let earlier = state.live_until;
        state.live_until = earlier.max(until);
        if earlier == Slot::default() {
            self.entered.push(block);
        }
    }
}

/// Puts distinct `blocks` in the order of `all`, in which `place` finds each. Setting bits beats comparing.
#[inline]
fn sort_like(blocks: &mut Vec<BlockId>, all: &[BlockId], place: impl Fn(BlockId) -> u32, marks: &mut [u64]) {
    let (mut first, mut last) = (usize::MAX, 0);
    for place in blocks.drain(..).map(|block| place(block) as usize) {
        marks[place / 64] |= 1 << (place % 64);
        (first, last) = (first.min(place / 64), last.max(place / 64));
    }
    for index in first..last + 1 {
        let mut bits = std::mem::take(&mut marks[index]);
        while bits != 0 {
            blocks.push(all[64 * index + bits.trailing_zeros() as usize]);
            bits &= bits - 1;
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
        self.search(function, range, undefs, false).run(points);
    }

    /// Likewise, for a range none of whose segments leaves its block.
    pub(super) fn extend_fresh(
        &mut self,
        function: &Function,
        range: &mut LiveRange,
        points: impl Iterator<Item = Slot>,
    ) {
        self.scratch.reset();
        for segment in &range.segments {
            self.scratch.state(self.slots.block_at(segment.start)).has_segment = true;
        }
        self.search(function, range, &[], true).run(points);
    }

    #[inline]
    fn search<'s>(
        &'s mut self,
        function: &'s Function,
        range: &'s mut LiveRange,
        undefs: &'s [Slot],
        is_fresh: bool,
    ) -> Search<'s> {
        let (slots, dominators, scratch) = (&self.slots, &*self.dominators, &mut self.scratch);
        Search { function, slots, dominators, scratch, range, undefs, is_fresh }
    }
}

struct Search<'s> {
    function: &'s Function<'s>,
    slots: &'s SlotIndexes,
    dominators: &'s Dominators,
    scratch: &'s mut Scratch,
    range: &'s mut LiveRange,
    undefs: &'s [Slot],
    /// The blocks that have a segment are marked.
    is_fresh: bool,
}

impl Search<'_> {
    #[inline]
    fn run(mut self, points: impl IntoIterator<Item = Slot>) {
        for point in points {
            self.reach(self.slots.block_at(point.just_before()), point);
        }
        if self.scratch.entered.is_empty() {
            return;
        }
        let sole_value = self.walk_back();
        if sole_value.is_none() {
            self.place_values();
        }
        self.add_segments(sole_value);
    }

    /// Stretches the last segment in `block` before `point` up to it, or notes that the range must enter the block.
    #[inline(always)]
    fn reach(&mut self, block: BlockId, point: Slot) -> Reach {
        if self.is_fresh && !self.scratch.state(block).has_segment {
            self.scratch.enter(block, point);
            return Reach::Through;
        }
        self.stretch(block, point)
    }

    fn stretch(&mut self, block: BlockId, point: Slot) -> Reach {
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
        let (dominators, Scratch { entered, marks, .. }) = (self.dominators, &mut *self.scratch);
        if dominators.reverse_postorder().len() == self.function.layout.len() {
            sort_like(entered, dominators.reverse_postorder(), |block| dominators.rank(block), marks);
        } else {
            entered.sort_unstable_by_key(|&block| (dominators.rank(block), block));
        }
        // A block has seen the last word of the predecessors that come before it, so only a late change needs a new round.
        let mut is_open = true;
        while std::mem::take(&mut is_open) {
            for index in 0..self.scratch.entered.len() {
                let block = self.scratch.entered[index];
                if !self.scratch.states[block].1.has_phi {
                    let value = self.value_entering(block);
                    let is_earlier = |&next: &BlockId| dominators.rank(next) <= dominators.rank(block);
                    is_open |= std::mem::replace(&mut self.scratch.states[block].1.value_in, value) != value
                        && self.function.blocks[block].succs.iter().any(is_earlier);
                }
            }
        }
    }

    /// Of values whose defs all dominate the block, the lowest def is the true one: the others are left over from
    /// an earlier round.
    #[inline]
    fn value_entering(&mut self, block: BlockId) -> Option<Value> {
        let (mut lowest, mut needs_phi, preds) = (None, false, &self.function.blocks[block].preds[..]);
        if let &[pred] = preds
            && pred != block
            && self.dominators.is_reachable(pred)
            && block != self.function.layout[0]
            && let BlockState { out: Some(Reach::Through), value_in, .. } = self.scratch.states[pred].1
        {
            // What enters the only predecessor dominates that, and so this block too.
            return value_in;
        }
        for &pred in preds {
            let state = &self.scratch.states[pred].1;
            needs_phi |= state.out == Some(Reach::Undefined);
            let Some(value) = (match state.out {
                Some(Reach::Value(value)) => Some(value),
                Some(Reach::Through) => state.value_in,
                _ => None,
            }) else {
                continue;
            };
            if lowest.is_some_and(|(_, _, known)| known == value) {
                continue;
            }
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
        let Scratch { states, entered, added, positions, marks, .. } = self.scratch;
        sort_like(entered, &self.function.layout, |block| positions[block], marks);
        added.clear();
        for &block in entered.iter() {
            let (start, BlockState { live_until: end, value_in, .. }) = (self.slots.start(block), states[block].1);
            let Some(value) = sole_value.or(value_in) else { continue };
            match added.last_mut().filter(|last| last.end == start && last.value == value) {
                Some(last) => last.end = end,
                None => added.push(Segment { start, end, value }),
            }
        }
        self.range.merge_segments(added);
    }
}
