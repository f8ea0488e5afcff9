//! A line of flags, a check file, a line `<<<` and an input. FileCheck may fail, but must say why.

#![no_main]

use rac_fuzz::{filecheck, flags, split};

const FLAGS: &[&str] = &[
    "-D",
    "-v",
    "--allow-",
    "--check-prefix",
    "--comment-prefixes=",
    "--dump-input",
    "--enable-var-scope",
    "--ignore-case",
    "--implicit-check-not=",
    "--lint",
    "--match-full-lines",
    "--strict-whitespace",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (line, files) = split(data, b"\n");
    let (checks, input) = split(files, b"<<<\n");
    let (status, messages) = filecheck(&flags(line, FLAGS), checks, input);
    assert!(status == 0 || status <= 2 && !messages.is_empty(), "status {status}: {messages}");
});
