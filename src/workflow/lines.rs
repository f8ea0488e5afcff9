//! A function as numbered lines: the label of each block, and each instruction but the debug ones.

use index_vec::{IndexVec, index_vec};

use crate::mir::print::Label;
use crate::mir::{BlockId, Function, InstId};

/// Four times the number of a line, plus [`EARLY`], [`DEF`] or [`DEAD`]. A block starts at the point of its label.
pub type Point = u32;
/// From one point up to another.
pub type Span = [Point; 2];

/// Where early clobbers are written.
pub const EARLY: Point = 1;
/// Where reads end and values begin.
pub const DEF: Point = 2;
/// Where a value that is never read ends.
pub const DEAD: Point = 3;

pub struct Lines {
    pub labels: Vec<Label>,
    /// A debug instruction has the point of the line below it.
    insts: IndexVec<InstId, Point>,
    blocks: IndexVec<BlockId, Span>,
}

impl Lines {
    pub fn new(function: &Function) -> Lines {
        let mut labels = Vec::with_capacity(function.inst_count() + function.layout.len());
        let (mut insts, mut blocks) = (index_vec![0; function.inst_count()], index_vec![[0; 2]; function.blocks.len()]);
        for &block in &function.layout {
            let start = 4 * labels.len() as Point;
            labels.push(Label::Block(block));
            for inst in function.insts(block) {
                insts[inst] = 4 * labels.len() as Point;
                if !function[inst].opcode.is_unindexed() {
                    insts[inst] += DEF;
                    labels.push(Label::Inst(inst));
                }
            }
            blocks[block] = [start, 4 * labels.len() as Point];
        }
        Lines { labels, insts, blocks }
    }

    /// Where `inst` stops reading and starts writing.
    pub fn point(&self, inst: InstId) -> Point {
        self.insts[inst]
    }

    pub fn label_at(&self, point: Point) -> Label {
        self.labels[point as usize / 4]
    }

    /// From just after `from` until `until` has read its operands, or else to the end of the block.
    pub fn span(&self, function: &Function, from: Label, until: Option<InstId>) -> Span {
        let [top, end] = self.blocks[block_of(function, from)];
        let start = if let Label::Inst(inst) = from { self.point(inst) } else { top };
        [start, until.map_or(end, |inst| self.point(inst))]
    }

    /// For each point, how many of `spans` have it.
    pub fn counts(&self, spans: impl IntoIterator<Item = Span>) -> Vec<u32> {
        let mut counts = vec![0u32; 4 * self.labels.len() + 1];
        for [start, end] in spans.into_iter().filter(|[start, end]| start < end) {
            counts[start as usize] = counts[start as usize].wrapping_add(1);
            counts[end as usize] = counts[end as usize].wrapping_sub(1);
        }
        for point in 1..counts.len() {
            counts[point] = counts[point].wrapping_add(counts[point - 1]);
        }
        counts
    }

    /// The lines that have a point in `span`.
    pub fn within(&self, [start, end]: Span) -> &[Label] {
        &self.labels[start as usize / 4..end.div_ceil(4) as usize]
    }
}

pub fn block_of(function: &Function, label: Label) -> BlockId {
    match label {
        Label::Block(block) => block,
        Label::Inst(inst) => function.parent(inst),
    }
}

/// Sorts `spans`, and joins those that touch.
pub fn merge(spans: &mut Vec<Span>) {
    spans.sort_unstable();
    spans.dedup_by(|next, last| {
        let touches = next[0] <= last[1];
        if touches {
            last[1] = last[1].max(next[1]);
        }
        touches
    });
}

/// What is left of `spans` outside `holes`. Both are sorted and disjoint.
pub fn without(spans: &[Span], holes: &[Span]) -> Vec<Span> {
    let mut rest = Vec::new();
    for &[mut start, end] in spans {
        let first = holes.partition_point(|hole| hole[1] <= start);
        for hole in holes[first..].iter().take_while(|hole| hole[0] < end).chain([&[end, end]]) {
            rest.extend((start < hole[0]).then_some([start, hole[0]]));
            start = hole[1];
        }
    }
    rest
}
