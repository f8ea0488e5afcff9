//! A line of flags, and then a MIR file. What rac prints of a file that it accepts, it must read again, and the text
//! must settle. The passes that the flags name may then fail, but not panic.

#![no_main]

use rac_fuzz::{flags, run, split};

const TARGET_FLAGS: &[&str] = &["-mtriple=", "-mcpu=", "-mattr=", "-enable-subreg-liveness"];
const PASS_FLAGS: &[&str] = &["-run-pass=", "-start-before=", "-regalloc=", "-stress-regalloc=", "-filetype="];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (line, text) = split(data, b"\n");
    let (target, passes) = (flags(line, TARGET_FLAGS), flags(line, PASS_FLAGS));
    let no_pass = [&target[..], &["-run-pass=none".into()]].concat();
    let (status, first, errors) = run(&no_pass, text, rac::run_passes);
    if status != 0 {
        return assert!(errors.contains("error"), "a refusal without a message");
    }
    let reprint = |printed: &[u8]| {
        let (status, again, errors) = run(&no_pass, printed, rac::run_passes);
        assert_eq!(status, 0, "rac cannot read what it printed: {errors}");
        again
    };
    // The second reading may renumber registers, and every reading reverses `fixedStack`.
    let second = reprint(&first);
    assert!(second == first || second == reprint(&reprint(&second)), "the text does not settle");
    if !passes.is_empty() {
        run(&[target, passes].concat(), text, rac::run_passes);
    }
});
