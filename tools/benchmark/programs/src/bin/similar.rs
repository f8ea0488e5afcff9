//! similar: compares two versions of a text by lines, words and characters.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::format;
use alloc::string::String;
use similar::DiffableStr;
use similar::algorithms::{Capture, myers};
use workloads::{Sample, report};

fn versions(sample: &mut Sample, lines: usize) -> (String, String) {
    let (mut old, mut new) = (String::new(), String::new());
    for _ in 0..lines {
        let line = sample.sentence() + "\n";
        match sample.below(12) {
            0 => old += &line,
            1 => new += &line,
            kind => {
                old += &line;
                new += &if kind == 2 { line.replacen(' ', " and ", 1) } else { line };
            }
        }
    }
    (old, new)
}

fn compare(old: &[&str], new: &[&str]) {
    let mut changes = Capture::new();
    let Ok(()) = myers::diff(&mut changes, old, 0..old.len(), new, 0..new.len());
    report(&format!("{:?}", changes.ops()));
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let mut sample = Sample::new(4);
    let (old, new) = versions(&mut sample, 4000);
    compare(&old.tokenize_lines(), &new.tokenize_lines());
    let (old, new) = versions(&mut sample, 400);
    compare(&old.tokenize_words(), &new.tokenize_words());
    let (old, new) = versions(&mut sample, 100);
    compare(&old.tokenize_chars(), &new.tokenize_chars());
    0
}
