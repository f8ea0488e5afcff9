//! What the Rust programs share: a runtime on libc, and their sample text.
//!
//! They do without `std`, whose backtrace printer is larger than most of them and whose hash maps are seeded anew in
//! every run.
#![no_std]

extern crate alloc;

mod runtime;

use alloc::string::String;
use alloc::vec::Vec;

pub use runtime::report;

/// A seeded source of numbers and of words, some far more common than others.
pub struct Sample {
    state: u64,
    words: Vec<String>,
}

impl Sample {
    pub fn new(seed: u64) -> Self {
        let mut sample = Sample { state: seed, words: Vec::new() };
        for _ in 0..1000 {
            let word = (0..2 + sample.below(8)).map(|_| char::from(b'a' + sample.skewed(26) as u8)).collect();
            sample.words.push(word);
        }
        sample
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (((self.state >> 32) * limit as u64) >> 32) as usize
    }

    fn skewed(&mut self, limit: usize) -> usize {
        let bound = 1 + self.below(limit);
        self.below(bound)
    }

    pub fn word(&mut self) -> String {
        let index = self.skewed(self.words.len());
        self.words[index].clone()
    }

    pub fn sentence(&mut self) -> String {
        (0..3 + self.below(9)).map(|_| self.word()).collect::<Vec<_>>().join(" ")
    }
}
