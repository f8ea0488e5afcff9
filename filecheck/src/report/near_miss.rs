//! Guesses where a pattern that did not match was meant to.

use rapidfuzz::distance::levenshtein::{Args, BatchComparator};

use crate::cursor::is_blank;

/// How far into the searched text to look, and how much of a pattern to compare.
const HORIZON: usize = 4096;
/// Costs are in lines passed over. An edit costs this many.
const EDIT_COST: usize = 100;
const MAX_EDITS: usize = 50;

/// The offset in `text` of the best likeness of `sketch`, unless that is at the very start.
pub fn find(sketch: &[u8], text: &[u8]) -> Option<usize> {
    let sketch = &sketch[..sketch.len().min(HORIZON)];
    let comparator = BatchComparator::new(sketch.iter().copied());
    let (mut best, mut best_cost, mut lines) = (None, MAX_EDITS * EDIT_COST, 0);
    for (at, &byte) in text.iter().enumerate().take(HORIZON) {
        lines += usize::from(byte == b'\n');
        if lines >= best_cost {
            break;
        }
        if is_blank(byte) {
            continue;
        }
        let window = &text[at..text.len().min(at + sketch.len())];
        let window = &window[..memchr::memchr(b'\n', window).unwrap_or(window.len())];
        let affordable = Args::default().score_cutoff((best_cost - lines - 1) / EDIT_COST);
        if let Some(edits) = comparator.distance_with_args(window.iter().copied(), &affordable) {
            (best, best_cost) = (Some(at), edits * EDIT_COST + lines);
        }
    }
    best.filter(|&at| at > 0)
}
