//! Allocates and verifies many functions with one command, and tells what became of each.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::generator::{self, Form, Machine};
use crate::interpreter::{self, Target};
use crate::{sample, tuples};

/// Two targets, with and without lanes, and three numbers of registers.
pub const SETUPS: u64 = 12;

const PREPARE: &str = "detect-dead-lanes,processimpdefs,livevars,phi-node-elimination,twoaddressinstruction";
const GREEDY: &str = "register-coalescer,rename-independent-subregs,greedy,virtregrewriter,stack-slot-coloring";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Fate {
    Proved,
    Wrong,
    Undecided,
    /// A pass reported an error.
    Refused,
    /// The machine verifier objected, or `rac verify` could not read the function.
    Invalid,
    Crashed,
    /// The interpreter saw a difference.
    Miscompiled,
}

/// A fate, with what rac said.
pub type Report = (Fate, String);

/// One way to allocate.
pub struct Trial {
    pub allocator: &'static str,
    pub form: Form,
    pub machine: &'static Machine,
    pub target: &'static Target,
    setup: u64,
    passes: String,
}

impl Trial {
    /// One for each allocator that reads `form`.
    pub fn all(setup: u64, form: Form) -> Vec<Trial> {
        let allocators = match form {
            Form::Ssa => vec![
                ("greedy", format!("{PREPARE},{GREEDY}")),
                ("regallocfast", "phi-node-elimination,twoaddressinstruction,regallocfast".into()),
                ("linear-scan", "linear-scan".into()),
            ],
            Form::Lowered => vec![("greedy", GREEDY.into()), ("regallocfast", "regallocfast".into())],
        };
        let machines = [(&generator::X86, &interpreter::X86), (&generator::AMDGPU, &interpreter::AMDGPU)];
        let (machine, target) = machines[(setup % 2) as usize];
        allocators
            .into_iter()
            .map(|(allocator, passes)| Trial { allocator, form, machine, target, setup, passes })
            .collect()
    }

    fn rac(&self, subcommand: &[&str]) -> Command {
        let mut command = Command::new(sample::binary());
        let tracks_lanes = self.setup / 2 % 2 == 1;
        command.args(subcommand).args(self.machine.flags).arg(format!("-enable-subreg-liveness={tracks_lanes}"));
        // The callers keep all processors busy.
        command.env("RAYON_NUM_THREADS", "1");
        command
    }

    /// For `-stress-regalloc`, to which zero means all.
    fn registers(&self) -> usize {
        [0, self.machine.fewest_registers + 2, self.machine.fewest_registers][(self.setup / 4) as usize]
    }

    /// Whether the passes before greedy leave the function in `input` with no assignment to the trial's registers.
    fn asks_the_impossible(&self, input: &Path) -> bool {
        let Some((passes, _)) = self.passes.split_once(",greedy").filter(|_| self.registers() > 0) else {
            return false;
        };
        let output = self.rac(&["-run-pass", passes]).arg(input).output().unwrap();
        tuples::fewest_registers(&String::from_utf8_lossy(&output.stdout)) > self.registers()
    }

    fn allocation(&self, input: &Path) -> Command {
        let stress = format!("-stress-regalloc={}", self.registers());
        let mut command = self.rac(&["-verify-machineinstrs", "-simplify-mir", "-run-pass", &self.passes, &stress]);
        command.arg(input);
        command
    }

    fn verification(&self, files: &[PathBuf; 2]) -> Command {
        let mut command = self.rac(&["verify"]);
        command.args(files);
        command
    }

    /// The document of each function after allocation. A batch that fails is halved.
    pub fn allocate(&self, folder: &Path, functions: &[&str]) -> Vec<Result<String, Report>> {
        let input = tempfile::NamedTempFile::new_in(folder).unwrap();
        fs::write(&input, functions.concat()).unwrap();
        let output = self.allocation(input.path()).output().unwrap();
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let fate = match output.status.code() {
            Some(0) => {
                let check = |rest: &str| match format!("---\nname:{}\n", rest.trim_end()) {
                    document if document.contains("noVRegs:         true") => Ok(document),
                    _ => Err((Fate::Invalid, "a virtual register is left".to_string())),
                };
                let documents: Vec<_> = stdout.split("\n---\nname:").skip(1).map(check).collect();
                assert_eq!(documents.len(), functions.len(), "{stdout}");
                return documents;
            }
            Some(1) if stderr.contains("Bad machine code") => Fate::Invalid,
            Some(1) => Fate::Refused,
            _ => Fate::Crashed,
        };
        match functions {
            [_] if fate == Fate::Refused && self.asks_the_impossible(input.path()) => {
                Trial { setup: self.setup % 4, passes: self.passes.clone(), ..*self }.allocate(folder, functions)
            }
            [_] => vec![Err((fate, stderr.into_owned()))],
            _ => halves(functions).flat_map(|half| self.allocate(folder, half)).collect(),
        }
    }

    /// The verdict on each pair of documents, before and after. A batch that gets none is halved.
    pub fn verify(&self, folder: &Path, pairs: &[[&str; 2]]) -> Vec<Report> {
        let files = [0, 1].map(|side| {
            let file = tempfile::NamedTempFile::new_in(folder).unwrap();
            fs::write(&file, pairs.iter().map(|pair| pair[side]).collect::<String>()).unwrap();
            file
        });
        let output = self.verification(&files.each_ref().map(|file| file.path().into())).output().unwrap();
        let fate = match output.status.code() {
            Some(0 | 1 | 3) => return verdicts(&String::from_utf8_lossy(&output.stdout), pairs),
            Some(2) => Fate::Invalid,
            _ => Fate::Crashed,
        };
        match pairs {
            [_] => vec![(fate, String::from_utf8_lossy(&output.stderr).into_owned())],
            _ => halves(pairs).flat_map(|half| self.verify(folder, half)).collect(),
        }
    }

    /// Leaves a function in `folder` with its allocation, if it has one. Returns the commands that bear on them.
    pub fn keep(&self, folder: &Path, before: &str, after: Option<&str>) -> String {
        let stem = format!("{}-{:?}-{}", self.allocator, self.form, name(before));
        let files = ["mir", "out.mir"].map(|extension| folder.join(format!("{stem}.{extension}")));
        fs::write(&files[0], before).unwrap();
        let words = |command: Command| format!("{command:?}").replace('"', "");
        let mut commands = words(self.allocation(&files[0]));
        if let Some(after) = after {
            fs::write(&files[1], after).unwrap();
            commands += &format!("\n{}", words(self.verification(&files)));
        }
        commands
    }
}

fn halves<T>(items: &[T]) -> impl Iterator<Item = &[T]> {
    items.chunks(items.len().div_ceil(2))
}

pub fn name(document: &str) -> &str {
    document.split_once("name:").unwrap().1.lines().next().unwrap().trim()
}

/// `rac verify` lists the functions that it does not prove, and counts those that it does.
fn verdicts(report: &str, pairs: &[[&str; 2]]) -> Vec<Report> {
    let mut listed = HashMap::new();
    for line in report.lines() {
        for (word, fate) in [("wrong: ", Fate::Wrong), ("undecided: ", Fate::Undecided)] {
            if let Some((name, reason)) = line.strip_prefix(word).and_then(|rest| rest.split_once(": ")) {
                listed.insert(name, (fate, reason.to_string()));
            }
        }
    }
    let counts = report.lines().last().unwrap_or_default();
    assert!(counts.starts_with(&format!("{} proved", pairs.len() - listed.len())), "{report}");
    pairs.iter().map(|[before, _]| listed.remove(name(before)).unwrap_or((Fate::Proved, String::new()))).collect()
}
