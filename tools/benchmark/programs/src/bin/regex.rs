//! regex: compiles patterns, and searches a log for their matches and groups.
#![no_std]
#![no_main]

extern crate alloc;

use alloc::format;
use alloc::string::String;
use regex::bytes::RegexBuilder;
use workloads::{Sample, report};

const PATTERNS: [&str; 7] = [
    r"(\d+)\.(\d+)\.(\d+)\.(\d+)",
    r"(\w+)@(\w+)\.(?:org|net)",
    r"(?m)^\d+:(\d\d) .*?(a[b-e]+)\b",
    r"(?i)\b([A-D]{2,4})\s+(\w{5,})",
    r"([a-f][^ ]{3}[g-z]) ",
    r"(?m)(\w+) (\w+)$",
    r"(?s)^(.{40}).*(zz|qq|ab)",
];

fn line(sample: &mut Sample) -> String {
    let (hour, minute, host) = (sample.below(24), sample.below(60), sample.below(256));
    let (user, domain) = (sample.word(), sample.word());
    format!("{hour}:{minute:02} 192.0.2.{host} {user}@{domain}.org {}\n", sample.sentence())
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let mut sample = Sample::new(3);
    let log: String = (0..1200).map(|_| line(&mut sample)).collect();
    for pattern in PATTERNS {
        let regex = RegexBuilder::new(pattern).unicode(false).build().unwrap();
        report(str::from_utf8(&regex.replace_all(log.as_bytes(), b"<$2|$1>")).unwrap());
    }
    for _ in 0..40 {
        let pattern = format!(r"\b(?:{})+\b", sample.sentence().replace(' ', "[a-z]?|"));
        let regex = RegexBuilder::new(&pattern).unicode(false).build().unwrap();
        report(&format!("{}", regex.find_iter(&log.as_bytes()[..20_000]).count()));
    }
    0
}
