//! One row of the interference matrix: for each point, whether a register unit is taken, and by what.

use smallvec::SmallVec;

use super::ranges::RangeId;
use crate::analysis::points::{Point, Position, Span};

/// A long span has a mark at each multiple of this, so that finding its owner takes a few steps.
const MARK_STRIDE: u32 = 512;

/// Sixty-four points, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Word {
    /// The code names the unit itself, or a call clobbers it.
    pub fixed: u64,
    /// A fixed value is written.
    pub written: u64,
    /// A live range holds the unit.
    pub held: u64,
    /// The row knows which live range. Every held point has such a mark at it, or shortly before it in the same live
    /// range.
    pub marked: u64,
}

/// Empty until a bit is set.
#[derive(Clone, Default)]
pub struct Row {
    words: Vec<Word>,
    /// For each word, the live range at each of its marks.
    owners: Vec<SmallVec<[RangeId; 4]>>,
}

/// Shows `see` the index of each word that `span` touches, with the bits that it covers.
#[inline(always)]
pub fn each_word(span: Span, mut see: impl FnMut(usize, u64)) {
    if span.is_empty() {
        return;
    }
    let (mut index, last) = (span.start.0 as usize / 64, (span.end.0 as usize - 1) / 64);
    let mut bits = !0 << (span.start.0 % 64);
    while index < last {
        see(index, bits);
        (index, bits) = (index + 1, !0);
    }
    see(last, bits & !0 >> (span.end.0.wrapping_neg() % 64));
}

/// Shows `see` the word and the bit of each point of `span` that gets a mark.
#[inline(always)]
fn each_mark(span: Span, mut see: impl FnMut(usize, u64)) {
    let mut mark = span.start.0;
    while mark < span.end.0 {
        see(mark as usize / 64, 1 << (mark % 64));
        mark = (mark / MARK_STRIDE + 1) * MARK_STRIDE;
    }
}

impl Row {
    pub fn words(&self) -> &[Word] {
        &self.words
    }

    /// Calls `change` on each word of `span`, with the bits that it covers. `end` is the end of the function.
    #[inline]
    fn update(&mut self, span: Span, end: Position, change: impl Fn(&mut Word, u64)) {
        if self.words.is_empty() {
            self.words.resize(end.0 as usize / 64 + 1, Word::default());
        }
        let words = &mut self.words[..];
        each_word(span, |index, bits| change(&mut words[index], bits));
    }

    /// Takes `span` for the code itself, which may write the unit at its start.
    #[inline]
    pub fn fix(&mut self, span: Span, end: Position, is_written: bool) {
        self.update(span, end, |word, bits| word.fixed |= bits);
        self.words[span.start.0 as usize / 64].written |= u64::from(is_written) << (span.start.0 % 64);
    }

    pub fn hold(&mut self, span: Span, end: Position, owner: RangeId) {
        self.update(span, end, |word, bits| word.held |= bits);
        if self.owners.is_empty() {
            self.owners.resize_with(self.words.len(), SmallVec::new);
        }
        each_mark(span, |index, bit| {
            let (marked, owners) = (&mut self.words[index].marked, &mut self.owners[index]);
            if *marked < bit {
                owners.push(owner);
            } else if *marked & bit == 0 {
                owners.insert((*marked & (bit - 1)).count_ones() as usize, owner);
            }
            *marked |= bit;
        });
    }

    /// Takes back a [`Row::hold`] of `span`.
    pub fn release(&mut self, span: Span) {
        let words = &mut self.words[..];
        each_word(span, |index, bits| words[index].held &= !bits);
        each_mark(span, |index, bit| {
            let marked = &mut words[index].marked;
            if *marked & bit != 0 {
                *marked &= !bit;
                self.owners[index].remove((*marked & (bit - 1)).count_ones() as usize);
            }
        });
    }

    /// The first point of `span` whose bit is set in what `pick` takes from its word.
    #[inline]
    pub fn find(&self, span: Span, pick: impl Fn(&Word) -> u64) -> Option<Position> {
        let mut index = span.start.0 as usize / 64;
        let mut bits = pick(self.words.get(index)?) & !0 << (span.start.0 % 64);
        while bits == 0 {
            index += 1;
            if index * 64 >= span.end.0 as usize {
                return None;
            }
            bits = pick(&self.words[index]);
        }
        Some(Point(index as u32 * 64 + bits.trailing_zeros())).filter(|&found| found < span.end)
    }

    /// The live ranges that hold a point of `span`. One may come more than once.
    pub fn holders(&self, span: Span) -> impl Iterator<Item = RangeId> {
        let next = move |from: Position| self.find(Span::new(from + 1, span.end), |word| word.marked);
        let first = self.mark_of(span.start).or_else(|| next(span.start));
        std::iter::successors(first, move |&mark| next(mark.max(span.start))).map(|mark| {
            let index = mark.0 as usize / 64;
            self.owners[index][(self.words[index].marked & !(!0 << (mark.0 % 64))).count_ones() as usize]
        })
    }

    /// The last mark at or before `point`, if a live range holds that point.
    fn mark_of(&self, point: Position) -> Option<Position> {
        let mut index = point.0 as usize / 64;
        let word = self.words.get(index).filter(|word| word.held >> (point.0 % 64) & 1 != 0)?;
        let mut marks = word.marked & !0 >> (63 - point.0 % 64);
        while marks == 0 {
            index -= 1;
            marks = self.words[index].marked;
        }
        Some(Point(index as u32 * 64 + marks.ilog2()))
    }
}
