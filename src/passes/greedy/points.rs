//! The points of a function at which registers are held, and the gaps in which moves may stand.
//!
//! Each instruction has four points: the gap before it, and where it writes early, writes, and is over. A block also
//! has four for its label and four for the gap at its end. No code is inserted before the end, so they never change.

use std::fmt;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use crate::analysis::live::LiveRange;
use crate::analysis::{Slot, SlotIndexes};
use crate::mir::{BlockId, Function, InstId, Place};
use crate::passes::allocation::execution_mask::MaskChanges;
use crate::passes::allocation::placement;
use crate::target::Props;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(pub u32);

impl Point {
    pub fn gap(self) -> Point {
        Point(self.0 & !3)
    }

    pub fn early(self) -> Point {
        Point(self.0 & !3 | 1)
    }

    /// Where reads end and writes begin.
    pub fn write(self) -> Point {
        Point(self.0 & !3 | 2)
    }

    pub fn over(self) -> Point {
        Point(self.0 | 3)
    }

    pub fn next_gap(self) -> Point {
        Point(self.gap().0 + 4)
    }

    fn entry(self) -> usize {
        self.0 as usize / 4
    }
}

/// From `from` up to but not including `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub from: Point,
    pub to: Point,
}

/// Sorted, and no two touch.
pub type Spans = SmallVec<[Span; 2]>;

impl Span {
    pub fn new(from: Point, to: Point) -> Span {
        Span { from, to }
    }

    pub fn is_empty(self) -> bool {
        self.from >= self.to
    }

    pub fn contains(self, point: Point) -> bool {
        self.from <= point && point < self.to
    }

    pub fn common(self, other: Span) -> Span {
        Span::new(self.from.max(other.from), self.to.min(other.to))
    }

    pub fn instructions(self) -> f32 {
        (self.to.0 - self.from.0) as f32 / 4.0
    }
}

/// Adds a span that starts no earlier than the last.
#[inline]
pub fn append(spans: &mut Spans, span: Span) {
    match spans.last_mut() {
        _ if span.is_empty() => {}
        Some(last) if span.from <= last.to => last.to = last.to.max(span.to),
        _ => spans.push(span),
    }
}

pub fn sorted(mut all: Vec<Span>) -> Spans {
    let mut spans = Spans::new();
    all.sort_unstable();
    all.into_iter().for_each(|span| append(&mut spans, span));
    spans
}

/// The parts of `spans` that lie in `window`.
pub fn within(spans: &[Span], window: Span) -> impl Iterator<Item = Span> {
    let rest = &spans[spans.partition_point(|span| span.to <= window.from)..];
    rest.iter().take_while(move |span| span.from < window.to).map(move |span| span.common(window))
}

#[derive(Clone, Copy, Default)]
pub struct Bounds {
    pub start: Point,
    /// The first gap after the labels.
    pub first_gap: Point,
    /// The first and the last gap at which all lanes that pass through the block are active.
    pub first_lane_gap: Point,
    pub last_lane_gap: Point,
    /// The first gap before a call or an asm that may leave the block early.
    pub early_exit: Option<Point>,
    /// The gap before the terminators.
    pub last_gap: Point,
    pub end: Point,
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
    by_index: Vec<Point>,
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
    fn bounds(&self, function: &Function, masks: &MaskChanges, block: BlockId, start: Point) -> Bounds {
        let end_gap = Point(self.end().0 - 4);
        let insts =
            (start.next_gap().0..end_gap.0).step_by(4).filter_map(|at| Some((Point(at), self.inst(Point(at))?)));
        let terminators = insts.clone().rev().take_while(|&(_, inst)| function.bundle_is(inst, Props::TERMINATOR));
        let last_gap = terminators.last().map_or(end_gap, |(at, _)| at);
        let gap_of = |wanted: InstId| insts.clone().find(|&(_, inst)| inst == wanted).map(|(at, _)| at);
        let exits =
            function.blocks[block].succs.iter().filter_map(|&next| placement::early_exit(function, block, next));
        let early_exit = exits.filter_map(gap_of).min().map(|at| at.min(last_gap));
        let first = insts.clone().find(|&(_, inst)| !function[inst].opcode.is_position());
        let first_gap = first.map_or(end_gap, |(at, _)| at).min(last_gap);
        let first_lane_gap = masks.opening(block).and_then(gap_of).map_or(first_gap, Point::next_gap);
        let last_lane_gap = masks.closing(block).and_then(gap_of).map_or(last_gap, |at| at.min(last_gap));
        let is_plain = early_exit.is_none() && first_lane_gap == start.next_gap() && last_lane_gap == last_gap;
        Bounds { start, first_gap, first_lane_gap, last_lane_gap, early_exit, last_gap, end: self.end(), is_plain }
    }

    pub fn end(&self) -> Point {
        Point(self.entries.len() as u32 * 4)
    }

    pub fn of(&self, slot: Slot) -> Point {
        let (index, phase) = slot.position();
        Point(self.by_index[index].0 + phase)
    }

    pub fn spans(&self, range: &LiveRange) -> Spans {
        let mut spans = Spans::new();
        self.add_spans(range, &mut spans);
        spans
    }

    #[inline]
    pub fn add_spans(&self, range: &LiveRange, spans: &mut Spans) {
        spans.reserve_exact(range.segments.len());
        range.segments.iter().for_each(|part| append(spans, Span::new(self.of(part.start), self.of(part.end))));
    }

    /// The instruction, or the first of the bundle, that `point` belongs to.
    pub fn inst(&self, point: Point) -> Option<InstId> {
        self.entries[point.entry()].inst
    }

    pub fn block(&self, point: Point) -> BlockId {
        self.entries[point.entry()].block
    }

    pub fn bounds_at(&self, point: Point) -> &Bounds {
        &self.blocks[self.block(point)]
    }

    /// A slot at which the values that reach the gap of `point` are live.
    pub fn slot_before(&self, point: Point) -> Slot {
        self.entries[point.entry()].before
    }

    /// Whether `point` is a gap. A span starts or ends at one only where its variable has been cut.
    pub fn is_gap(&self, point: Point) -> bool {
        point == point.gap() && point < self.end() && point != self.bounds_at(point).start
    }

    /// Where the moves of a gap go.
    pub fn place(&self, gap: Point) -> Place {
        Place::before_or_end(self.inst(gap), self.block(gap))
    }

    /// The parts of `span`, each with the block that it lies in.
    pub fn by_block(&self, mut span: Span) -> impl Iterator<Item = (BlockId, Span)> {
        std::iter::from_fn(move || {
            let block = (!span.is_empty()).then(|| self.block(span.from))?;
            let part = Span::new(span.from, span.to.min(self.blocks[block].end));
            span.from = part.to;
            Some((block, part))
        })
    }

    /// `point` as the block and the position in it.
    pub fn show(&self, point: Point) -> impl fmt::Display + use<> {
        let block = self.block(point);
        format!("bb.{}.{}", block.raw(), (point.entry() - self.blocks[block].start.entry()).saturating_sub(1))
    }
}
