//! What changed between two allocations of a function, or between two decision logs.
//!
//! `listing` strips a function of the names that an allocator is free to choose, and this file aligns two listings.
//! If they then look alike, `flow` makes sure that the one is the other renamed. `report` ranks and prints.

mod flow;
mod listing;
pub mod logs;
pub mod report;

use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::overhead::{Overhead, Stats};
use crate::mir::{BlockId, Function};
use listing::{Line, Listing};

pub const OLD: usize = 0;
pub const NEW: usize = 1;

pub struct FunctionDiff {
    pub name: String,
    /// Old and new. `None` in the file that lacks the function.
    pub stats: [Option<Stats>; 2],
    pub hunks: Vec<Hunk>,
}

/// The changes to one block.
pub struct Hunk {
    /// Old and new.
    pub blocks: [BlockId; 2],
    /// In the new function.
    pub frequency: f32,
    /// What the changes add to the score.
    pub score: f64,
    pub changes: Vec<Change>,
}

pub struct Change {
    /// [`OLD`] for a line that went, [`NEW`] for one that came.
    pub side: usize,
    /// What kind of line it is, or empty.
    pub tag: &'static str,
    pub text: String,
}

impl FunctionDiff {
    pub fn new(functions: [&Function; 2]) -> FunctionDiff {
        let listings = functions.map(Listing::new);
        let lines = listings.each_ref().map(|listing| &listing.lines[..]);
        let mut hunks = Hunks { listings: &listings, done: Vec::new() };
        if lines[OLD].iter().map(|line| line.shape).eq(lines[NEW].iter().map(|line| line.shape)) {
            for (position, tag) in flow::mismatches(&listings) {
                hunks.add([position..position + 1, position..position + 1], Some(tag));
            }
        } else {
            for ranges in unmatched(lines) {
                hunks.add(ranges, None);
            }
        }
        let stats = listings.each_ref().map(|listing| Some(listing.stats));
        FunctionDiff { name: functions[NEW].name.to_string(), stats, hunks: hunks.done }
    }

    /// Of a function that only the file of `side` has.
    pub fn lone(function: &Function, side: usize) -> FunctionDiff {
        let stats = [OLD, NEW].map(|each| (each == side).then(|| Stats::of(function)));
        FunctionDiff { name: function.name.to_string(), stats, hunks: Vec::new() }
    }

    pub fn differs(&self) -> bool {
        !self.hunks.is_empty() || self.stats.iter().any(Option::is_none)
    }
}

/// The stretches of lines that have no counterpart, in order. The program's own instructions are aligned first, so
/// that it is the spill code that moves round them.
fn unmatched(lines: [&[Line]; 2]) -> Vec<[Range<usize>; 2]> {
    let own = lines.map(|lines| (0..lines.len()).filter(|&at| lines[at].overhead.is_none()).collect::<Vec<_>>());
    let shapes = lines.map(|lines| lines.iter().map(|line| line.shape).collect::<Vec<_>>());
    let [old, new] = [OLD, NEW].map(|side| own[side].iter().map(|&at| shapes[side][at]).collect::<Vec<_>>());
    let ops = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    let anchors = ops.iter().filter(|op| is_equal(op)).flat_map(|op| op.old_range().zip(op.new_range()));
    let anchors = anchors.map(|(old, new)| [own[OLD][old], own[NEW][new]]).chain([lines.map(<[Line]>::len)]);
    let (mut start, mut stretches) = ([0, 0], Vec::new());
    for end in anchors {
        let [old, new] = [OLD, NEW].map(|side| &shapes[side][start[side]..end[side]]);
        if old != new {
            let shift = |side: usize, range: Range<usize>| start[side] + range.start..start[side] + range.end;
            let mut at = [0, 0];
            for op in similar::capture_diff_slices(Algorithm::Myers, old, new) {
                let next = [at[OLD] + op.old_range().len(), at[NEW] + op.new_range().len()];
                stretches.extend((!is_equal(&op)).then(|| [OLD, NEW].map(|side| shift(side, at[side]..next[side]))));
                at = next;
            }
        }
        start = end.map(|at| at + 1);
    }
    stretches
}

fn is_equal(op: &DiffOp) -> bool {
    matches!(op, DiffOp::Equal { .. })
}

struct Hunks<'l> {
    listings: &'l [Listing<'l>; 2],
    done: Vec<Hunk>,
}

impl Hunks<'_> {
    fn add(&mut self, ranges: [Range<usize>; 2], tag: Option<&'static str>) {
        let blocks = [OLD, NEW].map(|side| self.listings[side].block_at(&ranges[side]));
        let mut hunk = self.done.pop_if(|last| last.blocks == blocks).unwrap_or_else(|| Hunk {
            blocks,
            frequency: self.listings[NEW].frequency(blocks[NEW]),
            score: 0.0,
            changes: Vec::new(),
        });
        for (side, range) in ranges.into_iter().enumerate() {
            let listing = &self.listings[side];
            for line in &listing.lines[range] {
                let score = line.overhead.map_or(0.0, Overhead::weight) * f64::from(listing.frequency(line.block));
                hunk.score += if side == NEW { score } else { -score };
                let tag = tag.or(line.overhead.map(Overhead::word)).unwrap_or("");
                hunk.changes.push(Change { side, tag, text: listing.text(line) });
            }
        }
        self.done.push(hunk);
    }
}
