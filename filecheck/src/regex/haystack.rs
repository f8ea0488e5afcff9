//! Finds literal text in the input.
//!
//! Most searches end within a few lines. The directives of a large CHECK-DAG group, though, each
//! start over from the same place. Once searches have covered the input many times, it is indexed,
//! which keeps such a group linear.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr_iter, memmem};

/// Within this many bytes, trying each occurrence of a first byte beats preparing a search.
const NEAR: usize = 192;
/// Indexing costs about as much as this many searches of the whole input.
const SCANS_PER_INDEX: usize = 64;
const GRAM: usize = 4;

pub struct Haystack<'a> {
    /// In lower case if case is ignored. Shorter than 4 GiB.
    text: Cow<'a, [u8]>,
    /// Bytes that may still be scanned before the index is built.
    allowance: usize,
    index: Option<GramIndex>,
}

impl<'a> Haystack<'a> {
    pub fn new(text: &'a [u8], ignore_case: bool) -> Self {
        let text = if ignore_case { Cow::Owned(text.to_ascii_lowercase()) } else { text.into() };
        Self { allowance: text.len().saturating_mul(SCANS_PER_INDEX), text, index: None }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// A score that is lower for a needle that is likely to occur less often.
    pub fn commonness(&self, needle: &[u8]) -> usize {
        self.rarest_gram(needle).map_or(usize::MAX - needle.len(), |(_, places)| places.len())
    }

    /// The first occurrence of a non-empty `needle` that lies within `range`.
    pub fn find(&mut self, needle: &[u8], range: Range<usize>) -> Option<usize> {
        let text = &self.text[..range.end];
        let near_end = range.end.min(range.start + NEAR);
        let near = memchr_iter(needle[0], text.get(range.start..near_end)?);
        let found = near.map(|at| range.start + at).find(|&at| text[at..].starts_with(needle));
        let found = found.or_else(|| self.find_far(needle, near_end..range.end));
        if self.index.is_none() {
            let scanned = found.unwrap_or(range.end) - range.start;
            self.allowance = self.allowance.saturating_sub(scanned);
            self.index = (self.allowance == 0).then(|| GramIndex::new(&self.text));
        }
        found
    }

    fn find_far(&self, needle: &[u8], range: Range<usize>) -> Option<usize> {
        let text = &self.text[..range.end];
        let Some((offset, places)) = self.rarest_gram(needle) else {
            return memmem::find(&text[range.start..], needle).map(|at| range.start + at);
        };
        let first = places.partition_point(|&place| (place as usize) < range.start + offset);
        let starts = places[first..].iter().map(|&place| place as usize - offset);
        starts.take_while(|&at| at < range.end).find(|&at| text[at..].starts_with(needle))
    }

    /// The offset in `needle` of its rarest gram, and the places where that gram may be.
    fn rarest_gram(&self, needle: &[u8]) -> Option<(usize, &[u32])> {
        let index = self.index.as_ref()?;
        let grams = needle.windows(GRAM).map(|gram| index.places(gram)).enumerate();
        grams.min_by_key(|(_, places)| places.len())
    }
}

/// Every offset of a text, in buckets by a hash of the four bytes there.
struct GramIndex {
    /// Bucket `b` is `places[bounds[b]..bounds[b + 1]]`, in rising order.
    bounds: Vec<u32>,
    places: Vec<u32>,
    /// There are `1 << bits` buckets.
    bits: u32,
}

impl GramIndex {
    fn new(text: &[u8]) -> Self {
        let bits = (text.len() / 8).max(2).ilog2();
        let mut bounds = vec![0; (1 << bits) + 1];
        for gram in text.windows(GRAM) {
            bounds[bucket(gram, bits)] += 1;
        }
        let mut total = 0;
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }
        // Filling each bucket from its end leaves its bound at its start.
        let mut places = vec![0; total as usize];
        for (place, gram) in text.windows(GRAM).enumerate().rev() {
            let bound = &mut bounds[bucket(gram, bits)];
            *bound -= 1;
            places[*bound as usize] = place as u32;
        }
        Self { bounds, places, bits }
    }

    fn places(&self, gram: &[u8]) -> &[u32] {
        let bucket = bucket(gram, self.bits);
        &self.places[self.bounds[bucket] as usize..self.bounds[bucket + 1] as usize]
    }
}

fn bucket(gram: &[u8], bits: u32) -> usize {
    let word = u32::from_le_bytes([gram[0], gram[1], gram[2], gram[3]]);
    (word.wrapping_mul(0x9e37_79b1) >> (32 - bits)) as usize
}
