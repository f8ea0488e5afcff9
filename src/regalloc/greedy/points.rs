//! The positions of a function at which registers are held, and the gaps in which moves may stand.
//!
//! The base point of an instruction is the *gap* before it. A block has an entry for its label, and one for the gap at
//! its end. No code is inserted until all registers are chosen, so positions never change.

use std::fmt;

use index_vec::{IndexVec, index_vec};

use crate::analysis::points::{Point, Span, Spans, append};
use crate::analysis::{Position, Slot, SlotIndexes, live};
use crate::mir::{BlockId, Function, InstId, Place};
use crate::regalloc::execution_mask::MaskChanges;
use crate::regalloc::placement;
use crate::target::Props;

#[derive(Clone, Copy, Default)]
pub struct Bounds {
    pub start: Position,
    /// The first gap after the labels.
    pub first_gap: Position,
    /// The first and the last gap at which all lanes that pass through the block are active.
    pub first_lane_gap: Position,
    pub last_lane_gap: Position,
    /// The first gap before a call or an asm that may leave the block early.
    pub early_exit: Option<Position>,
    /// The gap before the terminators.
    pub last_gap: Position,
    pub end: Position,
    /// Every variable can be moved at each gap from the label to the terminators.
    pub is_plain: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    inst: Option<InstId>,
    block: BlockId,
    /// The slot at which the last instruction or label before this entry's gap is over.
    before: Slot,
}

pub struct Points {
    entries: Vec<Entry>,
    /// The gap of each slot index, and of the end of the function.
    by_index: Vec<Position>,
    pub blocks: IndexVec<BlockId, Bounds>,
}

impl Points {
    /// No instruction may have been added to `slots` or removed.
    pub fn new(function: &Function, slots: &SlotIndexes, masks: &MaskChanges) -> Points {
        let blocks = index_vec![Bounds::default(); function.blocks.len()];
        let most = function.inst_count() + 2 * function.blocks.len() + 1;
        let mut points = Points { entries: Vec::with_capacity(most), by_index: Vec::with_capacity(most), blocks };
        for &block in &function.layout {
            let (start, mut before) = (points.end(), slots.start(block).dead());
            points.by_index.push(start);
            points.entries.push(Entry { inst: None, block, before });
            for inst in function.insts(block) {
                if let Some(slot) = slots.get(inst).filter(|slot| slot.dead() != before) {
                    points.by_index.push(points.end());
                    points.entries.push(Entry { inst: Some(function.bundle_head(inst)), block, before });
                    before = slot.dead();
                }
            }
            points.entries.push(Entry { inst: None, block, before });
            points.blocks[block] = points.bounds(function, masks, block, start);
        }
        points.by_index.push(points.end());
        points
    }

    /// The bounds of the block whose entries are the last.
    fn bounds(&self, function: &Function, masks: &MaskChanges, block: BlockId, start: Position) -> Bounds {
        let end_gap = self.end() - 4;
        let insts =
            (start.next_base().0..end_gap.0).step_by(4).filter_map(|at| Some((Point(at), self.inst(Point(at))?)));
        let terminators = insts.clone().rev().take_while(|&(_, inst)| function.bundle_is(inst, Props::TERMINATOR));
        let last_gap = terminators.last().map_or(end_gap, |(at, _)| at);
        let gap_of = |wanted: InstId| insts.clone().find(|&(_, inst)| inst == wanted).map(|(at, _)| at);
        let exits =
            function.blocks[block].succs.iter().filter_map(|&next| placement::early_exit(function, block, next));
        let early_exit = exits.filter_map(gap_of).min().map(|at| at.min(last_gap));
        let first = insts.clone().find(|&(_, inst)| !function[inst].opcode.is_position());
        let first_gap = first.map_or(end_gap, |(at, _)| at).min(last_gap);
        let first_lane_gap = masks.opening(block).and_then(gap_of).map_or(first_gap, Position::next_base);
        let last_lane_gap = masks.closing(block).and_then(gap_of).map_or(last_gap, |at| at.min(last_gap));
        let is_plain = early_exit.is_none() && first_lane_gap == start.next_base() && last_lane_gap == last_gap;
        Bounds { start, first_gap, first_lane_gap, last_lane_gap, early_exit, last_gap, end: self.end(), is_plain }
    }

    pub fn end(&self) -> Position {
        Point(self.entries.len() as u32 * 4)
    }

    pub fn of(&self, slot: Slot) -> Position {
        self.by_index[slot.entry()] + slot.phase()
    }

    pub fn spans(&self, range: &live::LiveRange) -> Spans {
        let mut spans = Spans::new();
        self.add_spans(range, &mut spans);
        spans
    }

    #[inline]
    pub fn add_spans(&self, range: &live::LiveRange, spans: &mut Spans) {
        spans.reserve_exact(range.segments.len());
        for part in range.segments.iter() {
            append(spans, Span::new(self.of(part.start), self.of(part.end)));
        }
    }

    /// The instruction, or the first of the bundle, that `point` belongs to.
    pub fn inst(&self, point: Position) -> Option<InstId> {
        self.entries[point.entry()].inst
    }

    pub fn block(&self, point: Position) -> BlockId {
        self.entries[point.entry()].block
    }

    pub fn bounds_at(&self, point: Position) -> &Bounds {
        &self.blocks[self.block(point)]
    }

    /// A slot at which the values that reach the gap of `point` are live.
    pub fn slot_before(&self, point: Position) -> Slot {
        self.entries[point.entry()].before
    }

    /// Whether `point` is a gap. A span starts or ends at one only where its variable has been cut.
    pub fn is_gap(&self, point: Position) -> bool {
        point == point.base() && point < self.end() && point != self.bounds_at(point).start
    }

    /// Where the moves of a gap go.
    pub fn place(&self, gap: Position) -> Place {
        Place::before_or_end(self.inst(gap), self.block(gap))
    }

    /// The parts of `span`, each with the block that it lies in.
    pub fn by_block(&self, mut span: Span) -> impl Iterator<Item = (BlockId, Span)> {
        std::iter::from_fn(move || {
            let block = (!span.is_empty()).then(|| self.block(span.start))?;
            let part = Span::new(span.start, span.end.min(self.blocks[block].end));
            span.start = part.end;
            Some((block, part))
        })
    }

    /// `point` as the block and the position in it.
    pub fn show(&self, point: Position) -> impl fmt::Display + use<> {
        let block = self.block(point);
        format!("bb.{}.{}", block.raw(), (point.entry() - self.blocks[block].start.entry()).saturating_sub(1))
    }
}
