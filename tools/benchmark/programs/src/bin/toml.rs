//! toml: reads a configuration and prints it again.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::format;
use alloc::string::{String, ToString};
use workloads::{Sample, report};

fn section(sample: &mut Sample, number: usize) -> String {
    let mut text = format!("\n# {}\n[{}.part{number}]\n", sample.sentence(), sample.word());
    for key in 0..3 + sample.below(8) {
        let value = match sample.below(7) {
            0 => format!("{}_000", 1 + sample.below(9999)),
            1 => format!("{}.{}e-3", sample.below(1000), sample.below(1000)),
            2 => format!("\"{}\\t\\u00e9\"", sample.sentence()),
            3 => format!("'''\n{}\n{}'''", sample.sentence(), sample.sentence()),
            4 => format!("20{:02}-03-{:02}T10:20:30Z", sample.below(100), 1 + sample.below(28)),
            5 => format!("[0x{:x}, true, ['{}', []]]", sample.below(1 << 20), sample.word()),
            _ => format!("{{ name = \"{}\", limits.most = {} }}", sample.word(), sample.below(500)),
        };
        text += &format!("{}-{key} = {value}\n", sample.word());
    }
    text
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let mut sample = Sample::new(2);
    let mut text: String = (0..400).map(|number| section(&mut sample, number)).collect();
    for _ in 0..4 {
        text = text.parse::<toml::Table>().unwrap().to_string();
        report(&text);
    }
    0
}
