//! `count`.

use std::path::Path;

use crate::Process;

const HELP: &str = "\
Succeed if standard input has exactly N lines

Usage: count N

Example:
  # RUN: llc -run-pass=register-coalescer %s -o - | grep COPY | count 2
";

/// `count N`: succeeds if standard input has exactly N lines.
pub fn count(process: &mut Process) -> u8 {
    if let Some(status) = super::answer_help(process, HELP) {
        return status;
    }
    let expected = match process.args {
        [only] => only.to_str().and_then(|it| it.trim_start().parse::<usize>().ok()),
        _ => None,
    };
    let Some(expected) = expected else {
        let name = process.name;
        process.complain(format_args!("usage: {name} <expected line count>"));
        return 2;
    };
    let outcome = process.read(Path::new("-")).map(|input| {
        let found = memchr::memchr_iter(b'\n', &input).count();
        if found != expected {
            process.complain(format_args!("Expected {expected} lines, got {found}."));
        }
        u8::from(found != expected)
    });
    process.finish(outcome)
}
