//! A line with a regular expression, and then a text. The searcher takes short cuts that depend on a pattern's shape,
//! so the expression must match just when a choice between two copies of it does.

#![no_main]

use rac_fuzz::{filecheck, split};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (regex, text) = split(data, b"\n");
    let verdict = |regex: &[u8]| {
        let checks = [b"CHECK:{{", regex, b"}}"].concat();
        let (status, messages) = filecheck(&["--strict-whitespace".into(), "--dump-input=never".into()], &checks, text);
        (status < 2 && !messages.contains("too costly")).then_some(status)
    };
    let Some(alone) = verdict(regex) else { return };
    // These would end the block or the line, or name a group of the other copy.
    let is_fragile = |pair: &[u8]| pair == b"}}" || pair[0] == b'\\' && pair[1].is_ascii_digit();
    if !regex.windows(2).any(is_fragile) && !regex.contains(&b'\r') && !regex.ends_with(b"}") {
        let doubled = verdict(&[regex, b"|", regex].concat());
        assert!(doubled.is_none_or(|doubled| doubled == alone));
    }
});
