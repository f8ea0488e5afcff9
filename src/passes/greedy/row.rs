//! One row of the interference matrix: for each point, whether a register unit is taken, and by what.

use smallvec::SmallVec;

use super::pieces::PieceId;
use super::points::{Point, Span};

/// A long span has a mark at each multiple of this, so that finding its owner takes a few steps.
const MARK_STRIDE: u32 = 512;

/// Sixty-four points, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Word {
    /// The code names the unit itself, or a call clobbers it.
    pub fixed: u64,
    /// A fixed value is written.
    pub written: u64,
    /// A piece holds the unit.
    pub held: u64,
    /// The row knows which piece. Every held point has such a mark at it, or shortly before it in the same piece.
    pub marked: u64,
}

/// Empty until a bit is set.
#[derive(Clone, Default)]
pub struct Row {
    words: Vec<Word>,
    /// For each word, the piece at each of its marks.
    owners: Vec<SmallVec<[PieceId; 4]>>,
}

/// The indexes of the words that `span` touches, each with the bits that it covers.
#[inline]
pub fn words(span: Span) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (span.from.0 as usize / 64, (span.to.0 as usize).div_ceil(64));
    (first..if span.is_empty() { first } else { last }).map(move |index| {
        let from = if index == first { !0 << (span.from.0 % 64) } else { !0 };
        let to = if index + 1 == last { !0 >> (span.to.0.wrapping_neg() % 64) } else { !0 };
        (index, from & to)
    })
}

/// The word and the bit of each point of `span` that gets a mark.
#[inline]
fn marks(span: Span) -> impl Iterator<Item = (usize, u64)> {
    let later = move |&mark: &u32| Some((mark + 1).next_multiple_of(MARK_STRIDE)).filter(|&next| next < span.to.0);
    std::iter::successors(Some(span.from.0), later).map(|mark| (mark as usize / 64, 1 << (mark % 64)))
}

impl Row {
    pub fn words(&self) -> &[Word] {
        &self.words
    }

    /// Calls `change` on each word of `span`, with the bits that it covers. `end` is the end of the function.
    #[inline]
    pub fn update(&mut self, span: Span, end: Point, change: impl Fn(&mut Word, u64)) {
        if self.words.is_empty() {
            self.words.resize(end.0 as usize / 64 + 1, Word::default());
        }
        words(span).for_each(|(index, bits)| change(&mut self.words[index], bits));
    }

    pub fn hold(&mut self, span: Span, end: Point, owner: PieceId) {
        self.update(span, end, |word, bits| word.held |= bits);
        if self.owners.is_empty() {
            self.owners.resize_with(self.words.len(), SmallVec::new);
        }
        for (index, bit) in marks(span) {
            let marked = &mut self.words[index].marked;
            if *marked & bit == 0 {
                *marked |= bit;
                self.owners[index].insert((*marked & (bit - 1)).count_ones() as usize, owner);
            }
        }
    }

    /// Takes back a [`Row::hold`] of `span`.
    pub fn release(&mut self, span: Span) {
        words(span).for_each(|(index, bits)| self.words[index].held &= !bits);
        for (index, bit) in marks(span) {
            let marked = &mut self.words[index].marked;
            if *marked & bit != 0 {
                *marked &= !bit;
                self.owners[index].remove((*marked & (bit - 1)).count_ones() as usize);
            }
        }
    }

    /// The first point of `span` whose bit is set in what `pick` takes from its word.
    #[inline]
    pub fn find(&self, span: Span, pick: impl Fn(&Word) -> u64) -> Option<Point> {
        let mut index = span.from.0 as usize / 64;
        let mut bits = pick(self.words.get(index)?) & !0 << (span.from.0 % 64);
        while bits == 0 {
            index += 1;
            if index * 64 >= span.to.0 as usize {
                return None;
            }
            bits = pick(&self.words[index]);
        }
        Some(Point(index as u32 * 64 + bits.trailing_zeros())).filter(|&found| found < span.to)
    }

    /// The pieces that hold a point of `span`. One may come more than once.
    pub fn holders(&self, span: Span) -> impl Iterator<Item = PieceId> {
        let next = move |from: Point| self.find(Span::new(Point(from.0 + 1), span.to), |word| word.marked);
        let first = self.mark_of(span.from).or_else(|| next(span.from));
        std::iter::successors(first, move |&mark| next(mark.max(span.from))).map(|mark| {
            let index = mark.0 as usize / 64;
            self.owners[index][(self.words[index].marked & !(!0 << (mark.0 % 64))).count_ones() as usize]
        })
    }

    /// The last mark at or before `point`, if a piece holds that point.
    fn mark_of(&self, point: Point) -> Option<Point> {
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
