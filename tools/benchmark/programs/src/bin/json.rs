//! serde_json: reads a nested document and prints it in both styles.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::format;
use serde_json::Value;
use workloads::{Sample, report};

fn value(sample: &mut Sample, depth: usize) -> Value {
    match sample.below(if depth == 0 { 5 } else { 9 }) {
        0 => Value::from(sample.below(2) == 0),
        1 => Value::from(sample.below(2_000_000) as i64 - 1_000_000),
        2 => Value::from(sample.below(1_000_000) as f64 / 997.0),
        3 => Value::from(sample.sentence()),
        4 => Value::from(format!("\"{}\"\t\u{e9}\u{1}\n", sample.word())),
        5 | 6 => (0..sample.below(9)).map(|_| value(sample, depth - 1)).collect(),
        _ => (0..sample.below(12)).map(|_| (sample.word(), value(sample, depth - 1))).collect(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let mut sample = Sample::new(1);
    let mut document: Value = (0..200).map(|_| value(&mut sample, 4)).collect();
    for round in 0..8 {
        let print = if round % 2 == 0 { serde_json::to_string_pretty } else { serde_json::to_string };
        let text = print(&document).unwrap();
        report(&text);
        document = serde_json::from_str(&text).unwrap();
    }
    0
}
