//! The passes give valid code that computes the same values, however they are run.

use std::collections::HashMap;
use std::path::Path;

use regex::{Captures, Regex};

use crate::generator::Form;
use crate::sample::{self, Sample, read};

/// The passes from SSA form on, in steps after each of which the file may be printed and read again.
const STEPS: &[&[&str]] = &[
    &["detect-dead-lanes"],
    &["processimpdefs"],
    &["livevars", "phi-node-elimination", "twoaddressinstruction"],
    &["register-coalescer"],
    &["rename-independent-subregs"],
];

fn steps(sample: &Sample) -> &'static [&'static [&'static str]] {
    let coalescer = STEPS.iter().position(|step| step == &["register-coalescer"]).unwrap();
    &STEPS[if sample.form == Form::Ssa { 0 } else { coalescer }..]
}

pub fn pipeline(sample: &Sample) -> Vec<&'static str> {
    steps(sample).concat()
}

#[test]
fn each_step_is_proved() {
    sample::for_each("steps", |sample| {
        steps(sample).iter().fold(sample.file.clone(), |before, step| {
            let after = sample.transform(&before, step, &[]);
            sample.prove(&before, &after);
            after
        });
    });
}

#[test]
fn the_pipeline_is_proved() {
    sample::for_each("pipeline", |sample| {
        sample.prove(&sample.file, &sample.transform(&sample.file, &pipeline(sample), &[]));
    });
}

#[test]
fn any_decisions_may_be_refused() {
    sample::for_each("refusals", |sample| sample.prove_under_refusals(&sample.file, &pipeline(sample), &[]));
}

/// The body of each function under its name, with registers and blocks numbered by their first mention.
pub fn renumbered(file: &Path) -> Vec<(String, String)> {
    let number = Regex::new(r"(%|bb\.)\d+").unwrap();
    let function = |document: &str| {
        let mut numbers = HashMap::new();
        let rename = |found: &Captures| {
            let next = numbers.len();
            format!("{}{}", &found[1], numbers.entry(found[0].to_string()).or_insert(next))
        };
        let body = number.replace_all(document.split_once("\nbody:").unwrap().1, rename).into_owned();
        (document.lines().next().unwrap().trim().to_string(), body)
    };
    read(file).split("\nname:").skip(1).map(function).collect()
}

#[test]
fn the_printed_file_is_the_whole_state() {
    sample::for_each("state", |sample| {
        let whole = sample.transform(&sample.file, &pipeline(sample), &[]);
        let stepped = steps(sample).iter().fold(sample.file.clone(), |file, step| sample.transform(&file, step, &[]));
        sample.assert_alike(renumbered(&whole), renumbered(&stepped), [&whole, &stepped]);
    });
}

#[test]
fn output_does_not_depend_on_threads() {
    sample::for_each("threads", |sample| sample.compare_threads(&sample.file, &pipeline(sample), &[]));
}
