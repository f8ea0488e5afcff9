//! `split-vectors` changes no value: random generic functions are evaluated before and after it.

mod evaluate;
mod generate;
mod value;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sample::{self, DEFAULT_FUNCTIONS, setting};
use value::Type;

/// A file of random functions.
struct Sample {
    file: PathBuf,
    seeds: std::ops::Range<u64>,
    triple: &'static str,
}

impl Sample {
    fn new(name: &str, triple: &'static str, has_capabilities: bool) -> Sample {
        let first = setting("RAC_TEST_SEED", 0);
        let seeds = first..first + setting("RAC_TEST_FUNCTIONS", DEFAULT_FUNCTIONS);
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("vectors-{name}.mir"));
        fs::write(&file, generate::file(seeds.clone(), has_capabilities)).unwrap();
        Sample { file, seeds, triple }
    }

    /// The file of the result, and the trace.
    fn split(&self, flags: &[String]) -> (PathBuf, String) {
        let (mut command, result) = (Command::new(sample::binary()), self.file.with_extension("split.mir"));
        command.args(["-run-pass=split-vectors", "-verify-machineinstrs", "-mtriple", self.triple]).args(flags);
        let output = sample::run(command.arg(&self.file).arg("-o").arg(&result));
        (result, String::from_utf8(output.stderr).unwrap())
    }

    /// The first function that leaves other bits in memory. What was undefined may become anything.
    fn difference(&self, after: &str) -> Option<String> {
        let before = sample::read(&self.file);
        let (before, after) = (bodies(&before), bodies(after));
        assert_eq!([before.len(), after.len()], [self.seeds.clone().count(); 2]);
        self.seeds.clone().zip(before.iter().zip(after)).find_map(|(seed, (before, after))| {
            let [before, after] = [before, after].map(|body| evaluate::run(body, seed, self.triple.ends_with("_be")));
            let bit = before.iter().zip(after).position(|(&before, after)| before.is_some() && before != after)?;
            Some(format!("f{seed} of {} differs at byte {}", self.file.display(), bit / 8))
        })
    }
}

fn bodies(text: &str) -> Vec<&str> {
    text.split("\nbody:").skip(1).map(|rest| rest.split("\n...").next().unwrap()).collect()
}

fn widest_vector(text: &str) -> usize {
    let types = bodies(text).into_iter().flat_map(|body| body.split(":_(<").skip(1));
    types.map(|rest| Type::parse(&format!("<{}", rest.split(')').next().unwrap())).bits()).max().unwrap_or(0)
}

#[test]
fn values_are_kept_and_every_vector_fits() {
    for (triple, bits) in [("aarch64", 128), ("aarch64", 0), ("aarch64_be", 64), ("aarch64", 256)] {
        let sample = Sample::new("fits", triple, true);
        assert!(widest_vector(&sample::read(&sample.file)) > bits);
        let after = sample::read(&sample.split(&[format!("-vector-bits={bits}")]).0);
        assert_eq!(sample.difference(&after), None, "{triple}, {bits} bits");
        assert!(widest_vector(&after) <= bits, "a vector of {} is left wider than {bits}", sample.file.display());
    }
}

#[test]
fn values_are_kept_whatever_is_refused() {
    let sample = Sample::new("refused", "aarch64", true);
    let (_, trace) = sample.split(&["-debug-only=regalloc".to_string()]);
    let names = trace.lines().filter_map(|line| Some(line.trim().strip_prefix("decision ")?.split_once(": ")?.0));
    let mut random = fastrand::Rng::with_seed(sample.seeds.start);
    let some: Vec<_> = random.choose_multiple(names, 3000).iter().map(|name| format!("-refuse={name}")).collect();
    assert!(!some.is_empty());
    for flags in [some, vec!["-refuse-kind=cancel".to_string()]] {
        assert_eq!(sample.difference(&sample::read(&sample.split(&flags).0)), None);
    }
}

#[test]
fn a_wrong_split_is_noticed() {
    let sample = Sample::new("wrong", "aarch64", true);
    let after = sample::read(&sample.split(&[]).0);
    assert!(sample.difference(&after.replace("G_CONSTANT i64 16\n", "G_CONSTANT i64 8\n")).is_some());
}

/// llc would not take the widths of capabilities from the file.
#[test]
fn llc_accepts_the_result() {
    if Command::new("llc-22").arg("--version").output().is_err() {
        return;
    }
    let sample = Sample::new("llc", "aarch64", false);
    for file in [sample.file.clone(), sample.split(&[]).0] {
        sample::run(Command::new("llc-22").args(["-mtriple=aarch64", "-run-pass=none", "-o", "/dev/null"]).arg(file));
    }
}
