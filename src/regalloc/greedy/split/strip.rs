//! Which sites and edges of a graph a register is taken in, for sixty-four points at a time.
//!
//! Each *stretch*, a site or an edge, is a field of bits in the words of the matrix. One addition carries any bit of a
//! field into its top bit, so a register's *hits* are a few words, and comparing two registers is quick.

use std::ops::Range;

use super::graph::SplitGraph;
use crate::analysis::points::{Point, Span};
use crate::regalloc::greedy::row::{self, Row, Word};

/// Site `n` is stretch `2n`, and the edge after it is `2n + 1`.
pub type Stretch = usize;

/// An edge with more words than this has one window for those between its ends, so that the work for a live range
/// does not grow with the code that it merely passes.
const LONG: u32 = 8;

#[derive(Clone, Copy)]
struct Window {
    /// Of the word in a row.
    index: usize,
    /// The same, unless the window stands for a run of words that one edge covers whole.
    last: usize,
    covered: u64,
    /// The last bit that each stretch has in this word.
    tops: u64,
    /// Those of the sites at which a register saves something.
    valued: u64,
}

#[derive(Default)]
pub struct Strip {
    windows: Vec<Window>,
    /// For each window, the stretch at each of its tops. Other entries are stale.
    stretches: Vec<[u32; 64]>,
    /// The windows that stand for runs of words.
    runs: Vec<usize>,
}

fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

impl Strip {
    pub fn lay(&mut self, graph: &SplitGraph) {
        self.windows.clear();
        self.runs.clear();
        let mut window = Window { index: usize::MAX, last: usize::MAX, covered: 0, tops: 0, valued: 0 };
        for (index, site) in graph.sites.iter().enumerate() {
            self.add(&mut window, 2 * index, site.span, site.spill_cost > 0.0);
            if site.has_edge {
                self.add_edge(&mut window, 2 * index + 1, graph.span(2 * index + 1));
            }
        }
        self.windows.extend((window.covered != 0).then_some(window));
    }

    #[inline(always)]
    fn add_edge(&mut self, window: &mut Window, stretch: Stretch, span: Span) {
        if span.end.0.saturating_sub(span.start.0) <= 64 * LONG {
            return self.add(window, stretch, span, false);
        }
        let (first_whole, past_whole) = (span.start.0.div_ceil(64), span.end.0 / 64);
        self.add(window, stretch, Span::new(span.start, Point(64 * (first_whole + 1))), false);
        window.last = past_whole as usize - 1;
        self.runs.push(self.windows.len());
        self.add(window, stretch, Span::new(Point(64 * past_whole), span.end), false);
    }

    /// `window` is the last, and not in the list yet.
    #[inline(always)]
    fn add(&mut self, window: &mut Window, stretch: Stretch, span: Span, is_valued: bool) {
        row::each_word(span, |index, bits| {
            if window.index != index {
                self.begin(std::mem::replace(window, Window { index, last: index, covered: 0, tops: 0, valued: 0 }));
            }
            let top = 63 - bits.leading_zeros() % 64;
            window.covered |= bits;
            window.tops |= 1 << top;
            window.valued |= u64::from(is_valued) << top;
            self.stretches[self.windows.len()][top as usize] = stretch as u32;
        });
    }

    fn begin(&mut self, finished: Window) {
        if finished.covered != 0 {
            self.windows.push(finished);
        }
        if self.stretches.len() <= self.windows.len() {
            self.stretches.push([0; 64]);
        }
    }

    /// How many words the hits of one register have.
    pub fn len(&self) -> usize {
        self.windows.len()
    }

    /// Fills the zeroed `hits` with the stretches in which any of `rows` is taken.
    pub fn find_hits<'r>(&self, rows: impl Iterator<Item = &'r Row> + Clone, hits: &mut [u64]) {
        let rows = rows.map(Row::words).filter(|words| !words.is_empty());
        for words in rows.clone() {
            for (hit, window) in hits.iter_mut().zip(&self.windows) {
                let word = &words[window.index];
                *hit |= word.fixed | word.held;
            }
        }
        for &run in &self.runs {
            let Window { index, last, .. } = self.windows[run];
            let is_taken = |word: &Word| word.fixed | word.held != 0;
            if hits[run] == 0 && rows.clone().any(|words| words[index..=last].iter().any(is_taken)) {
                hits[run] = !0;
            }
        }
        for (hit, &Window { covered, tops, .. }) in hits.iter_mut().zip(&self.windows) {
            let taken = *hit & covered;
            *hit = ((taken & !tops).wrapping_add(!tops) | taken) & tops;
        }
    }

    /// The windows that `span` touches.
    pub fn windows_of(&self, span: Span) -> Range<usize> {
        let first = self.windows.partition_point(|window| window.last < span.start.0 as usize / 64);
        first..first + self.windows[first..].iter().take_while(|window| window.index * 64 < span.end.0 as usize).count()
    }

    /// Takes back the hits in `windows` on the stretches that are free after all.
    pub fn clear_hits(&self, hits: &mut [u64], windows: Range<usize>, is_free: impl Fn(Stretch) -> bool) {
        for window in windows {
            for top in ones(hits[window]).filter(|&top| is_free(self.stretches[window][top] as usize)) {
                hits[window] &= !(1 << top);
            }
        }
    }

    /// The stretches that are hit, in order. A long one may come several times.
    pub fn each(&self, hits: &[u64], mut see: impl FnMut(Stretch)) {
        for (&hit, stretches) in hits.iter().zip(&self.stretches) {
            for top in ones(hit) {
                see(stretches[top] as usize);
            }
        }
    }

    /// The spill cost of the sites that are hit.
    pub fn lost(&self, hits: &[u64], graph: &SplitGraph) -> f32 {
        let (mut lost, mut last) = (0.0, None);
        for ((hit, window), stretches) in hits.iter().zip(&self.windows).zip(&self.stretches) {
            for site in ones(hit & window.valued).map(|top| stretches[top] as usize / 2) {
                if last.replace(site) != Some(site) {
                    lost += graph.sites[site].spill_cost;
                }
            }
        }
        lost
    }
}
