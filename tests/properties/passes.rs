//! The passes give valid code that computes the same values, however they are run.

use std::collections::HashMap;
use std::path::Path;

use regex::{Captures, Regex};

use crate::generator::Form;
use crate::sample::{self, Sample, read, run};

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

/// The pipeline with its trace.
fn traced(sample: &Sample) -> std::process::Command {
    let mut command = sample.rac(&[]);
    command.args(["-debug-only=regalloc", "-run-pass", &pipeline(sample).join(",")]).arg(&sample.file);
    command
}

#[test]
fn any_decisions_may_be_refused() {
    sample::for_each("refusals", |sample| {
        let trace = String::from_utf8(run(&mut traced(sample)).stderr).unwrap();
        let name = |line| str::strip_prefix(line, "\tdecision ")?.strip_suffix(": taken");
        let decisions: Vec<&str> = trace.lines().filter_map(name).collect();
        assert!(decisions.len() >= sample.functions / 2, "the trace names only {} decisions", decisions.len());
        let mut dice = fastrand::Rng::with_seed(sample.seed);
        for percent in [10, 50, 100] {
            // A command line has room for no more.
            let refused = decisions.iter().filter(|_| dice.u8(..100) < percent).take(15_000);
            let flags: Vec<_> = refused.map(|name| format!("-refuse={name}")).collect();
            sample.prove(&sample.file, &sample.transform(&sample.file, &pipeline(sample), &flags));
        }
    });
}

/// The body of each function under its name, with registers and blocks numbered by their first mention.
fn renumbered(file: &Path) -> Vec<(String, String)> {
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
        let (ours, theirs) = (renumbered(&whole), renumbered(&stepped));
        assert_eq!((ours.len(), theirs.len()), (sample.functions, sample.functions));
        let differing: Vec<_> = ours.iter().zip(&theirs).filter(|(a, b)| a != b).map(|(a, _)| &a.0).collect();
        assert!(differing.is_empty(), "{whole:?} and {stepped:?} differ in {differing:?}");
    });
}

#[test]
fn output_does_not_depend_on_threads() {
    sample::for_each("threads", |sample| {
        let [one, many] = ["1", "7"].map(|threads| run(traced(sample).env("RAYON_NUM_THREADS", threads)));
        assert!(one == many, "{:?} prints something else on seven threads", traced(sample));
    });
}
