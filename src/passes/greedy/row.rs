//! One row of the interference matrix: for each point, whether a register unit is taken, and by what.

use super::points::{Point, Span};

/// Sixty-four points, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Word {
    /// The code names the unit itself, or a call clobbers it.
    pub fixed: u64,
    /// A fixed value is written.
    pub written: u64,
    /// A piece holds the unit.
    pub held: u64,
    /// The matrix knows which piece. Every held point has such a mark at it, or shortly before it in the same piece.
    pub marked: u64,
}

/// Empty until a bit is set.
#[derive(Clone, Default)]
pub struct Row(Vec<Word>);

/// The indexes of the words that `span` touches, each with the bits that it covers.
#[inline]
fn words(span: Span) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (span.from.0 as usize / 64, (span.to.0 as usize).div_ceil(64));
    (first..if span.is_empty() { first } else { last }).map(move |index| {
        let from = if index == first { !0 << (span.from.0 % 64) } else { !0 };
        let to = if index + 1 == last { !0 >> (span.to.0.wrapping_neg() % 64) } else { !0 };
        (index, from & to)
    })
}

/// A row with one bit for each point, which is valid only where it has been drawn.
#[derive(Default)]
pub struct Overlay(Vec<u64>);

impl Overlay {
    /// Sets the bits of `spans` that are taken in any of `rows`, and clears the others.
    pub fn draw(&mut self, spans: &[Span], rows: &[&Row]) {
        let end = spans.last().map_or(0, |span| span.to.0 as usize / 64 + 1);
        self.0.resize(self.0.len().max(end), 0);
        for span in spans {
            let range = span.from.0 as usize / 64..(span.to.0 as usize).div_ceil(64);
            self.0[range.clone()].fill(0);
            for words in rows.iter().filter_map(|row| row.0.get(range.clone())) {
                self.0[range.clone()].iter_mut().zip(words).for_each(|(bits, word)| *bits |= word.fixed | word.held);
            }
        }
    }

    #[inline]
    pub fn is_clear(&self, span: Span) -> bool {
        words(span).all(|(index, bits)| self.0[index] & bits == 0)
    }
}

impl Row {
    /// Calls `change` on each word of `span`, with the bits that it covers. `end` is the end of the function.
    pub fn update(&mut self, span: Span, end: Point, change: impl Fn(&mut Word, u64)) {
        if self.0.is_empty() {
            self.0.resize(end.0 as usize / 64 + 1, Word::default());
        }
        words(span).for_each(|(index, bits)| change(&mut self.0[index], bits));
    }

    pub fn is_blank(&self) -> bool {
        self.0.is_empty()
    }

    /// The first point of `span` whose bit is set in what `pick` takes from its word.
    #[inline]
    pub fn find(&self, span: Span, pick: impl Fn(&Word) -> u64) -> Option<Point> {
        if self.is_blank() || span.is_empty() {
            return None;
        }
        let (mut index, last) = (span.from.0 as usize / 64, (span.to.0 as usize - 1) / 64);
        let mut bits = pick(&self.0[index]) & !0 << (span.from.0 % 64);
        while bits == 0 && index < last {
            index += 1;
            bits = pick(&self.0[index]);
        }
        Some(Point(index as u32 * 64 + bits.trailing_zeros())).filter(|&found| bits != 0 && found < span.to)
    }

    /// The last mark at or before `point`, if a piece holds that point.
    pub fn mark_of(&self, point: Point) -> Option<Point> {
        let mut index = point.0 as usize / 64;
        let word = self.0.get(index).filter(|word| word.held >> (point.0 % 64) & 1 != 0)?;
        let mut marks = word.marked & !0 >> (63 - point.0 % 64);
        while marks == 0 {
            index -= 1;
            marks = self.0[index].marked;
        }
        Some(Point(index as u32 * 64 + marks.ilog2()))
    }
}
