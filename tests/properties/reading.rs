//! The generator's functions are valid, and survive printing.

use std::process::Command;

use crate::generator::Form;
use crate::sample::{self, Sample, read, run};

const LLC: &str = "llc-22";

/// Intervals have rules of their own, and are not computed in SSA form.
fn validation(sample: &Sample) -> &'static str {
    if sample.form == Form::Ssa { "none" } else { "liveintervals" }
}

#[test]
fn generated_functions_are_valid() {
    sample::for_each("valid", |sample| {
        let printed = read(&sample.transform(&sample.file, &[validation(sample)], &[]));
        assert_eq!(printed.matches("\nname:").count(), sample.functions);
    });
}

#[test]
fn llc_finds_them_valid_too() {
    if Command::new(LLC).arg("--version").output().is_err() {
        return eprintln!("skipped: {LLC} is not installed");
    }
    sample::for_each("llc", |sample| {
        let flags = ["-run-pass", validation(sample), "-verify-machineinstrs", "-o", "/dev/null"];
        run(sample.command(LLC, &[]).args(flags).arg(&sample.file));
    });
}

#[test]
fn printing_is_a_fixed_point() {
    sample::for_each("fixed-point", |sample| {
        let once = sample.transform(&sample.file, &["none"], &[]);
        let twice = sample.transform(&once, &["none"], &[]);
        let functions = |file| read(file).split_once("\nname:").unwrap().1.to_string();
        assert!(functions(&once) == functions(&twice), "{once:?} and {twice:?} differ");
    });
}
