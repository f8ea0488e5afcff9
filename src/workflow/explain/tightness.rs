//! How few of some registers are free at each point, and the tightest point of any stretch of code.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;

use super::Allocation;
use crate::target::PhysReg;
use crate::workflow::lines::{self, DEF, EARLY, Point, Span, block_of};

pub struct Tightness {
    /// For each point, how many of the registers are taken or clobbered.
    taken: Vec<u16>,
    /// With more than this taken, the value has no room.
    most_taken: usize,
    /// The points of the calls that clobber any.
    calls: FixedBitSet,
    /// By line.
    frequencies: Vec<f32>,
    /// A segment tree whose leaves are the points. Each node has the tightest point below it. Thousands of values may
    /// be in memory at once, so no stay can afford to look at all its points.
    tree: Vec<Point>,
}

impl Tightness {
    /// For a value that needs `needed` of `registers`.
    pub fn new(allocation: &Allocation, registers: &[PhysReg], needed: usize) -> Tightness {
        let (occupancy, labels) = (&allocation.occupancy, &allocation.lines.labels);
        let (mut busy, mut calls) = (Vec::new(), FixedBitSet::with_capacity(4 * labels.len()));
        for &reg in registers {
            let mut spans: Vec<Span> = occupancy.during(reg, &[[0, Point::MAX]]).map(|taken| taken.span).collect();
            for call in occupancy.calls.iter().filter(|call| !reg.is_in(call.preserved)) {
                spans.push([call.point, call.point + 1]);
                calls.insert(call.point as usize);
            }
            lines::merge(&mut spans);
            busy.append(&mut spans);
        }
        let count = 4 * labels.len();
        let mut tightness = Tightness {
            taken: allocation.lines.counts(busy).into_iter().map(|count| count as u16).collect(),
            most_taken: registers.len().saturating_sub(needed),
            calls,
            frequencies: labels
                .iter()
                .map(|&label| allocation.frequencies[block_of(allocation.after, label)])
                .collect(),
            tree: std::iter::repeat_n(0, count).chain(0..count as Point).collect(),
        };
        for node in (1..count).rev() {
            tightness.tree[node] = tightness.tighter(tightness.tree[2 * node], tightness.tree[2 * node + 1]);
        }
        tightness
    }

    pub fn is_call(&self, point: Point) -> bool {
        self.calls.contains(point as usize)
    }

    /// Of the points that leave no room, the one that runs more often. Otherwise a call goes before another point,
    /// since it leaves the fewest registers to choose from.
    pub fn tighter(&self, a: Point, b: Point) -> Point {
        let rank = |point: Point| {
            // Frequencies are not negative, so their bits sort as they do.
            let (taken, frequency) = (self.taken[point as usize], self.frequencies[point as usize / 4].to_bits());
            let is_within_line = point % 4 == EARLY || point % 4 == DEF;
            let fullness = (usize::from(taken) > self.most_taken).then_some(frequency);
            (is_within_line, fullness, self.is_call(point), taken, frequency, point % 4 == DEF, Reverse(point))
        };
        std::cmp::max_by_key(a, b, |&point| rank(point))
    }

    /// The span must not be empty.
    pub fn tightest(&self, span: Span) -> Point {
        let ([mut left, mut right], mut best) = (span.map(|point| point as usize + self.tree.len() / 2), span[0]);
        while left < right {
            best = self.tighter(best, self.tighter(self.tree[left], self.tree[right - 1]));
            (left, right) = (left.div_ceil(2), right / 2);
        }
        best
    }
}
