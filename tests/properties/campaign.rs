//! Any number of functions through every allocator, with a count of what became of them.
//!
//! The seed of a function also chooses its target, whether lanes are tracked, and how many registers there are. Unlike
//! the other properties this one goes on after a failure, and leaves each failing function in a file of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::generator::{self, AMDGPU, Form, Machine, X86};
use crate::sample::{self, DEFAULT_FUNCTIONS, setting};

/// Two targets, with and without lanes, and three numbers of registers.
const SETUPS: u64 = 12;
/// How many functions share a file.
const BATCH: u64 = 200;
/// One seed in so many also gives a function that is not in SSA form.
const LOWERED_EVERY: u64 = 4;

const PREPARE: &str = "detect-dead-lanes,processimpdefs,livevars,phi-node-elimination,twoaddressinstruction";
const GREEDY: &str = "register-coalescer,rename-independent-subregs,greedy,virtregrewriter,stack-slot-coloring";

/// Each allocator that reads `form`, with the passes that lead from there through it.
fn allocators(form: Form) -> Vec<(&'static str, String)> {
    match form {
        Form::Ssa => vec![
            ("greedy", format!("{PREPARE},{GREEDY}")),
            ("regallocfast", "phi-node-elimination,twoaddressinstruction,regallocfast".into()),
            ("linear-scan", "linear-scan".into()),
        ],
        Form::Lowered => vec![("greedy", GREEDY.into()), ("regallocfast", "regallocfast".into())],
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
enum Fate {
    Proved,
    Wrong,
    Undecided,
    /// A pass reported an error.
    Refused,
    /// The machine verifier objected.
    Invalid,
    Crashed,
}

const FATES: [Fate; 6] = [Fate::Proved, Fate::Wrong, Fate::Undecided, Fate::Refused, Fate::Invalid, Fate::Crashed];

/// One way to allocate.
struct Trial<'t> {
    machine: &'static Machine,
    setup: u64,
    passes: &'t str,
    /// The start of the names of its files.
    stem: PathBuf,
}

impl Trial<'_> {
    fn rac(&self, subcommand: &[&str]) -> Command {
        let mut command = Command::new(sample::binary());
        let tracks_lanes = self.setup / 2 % 2 == 1;
        command.args(subcommand).args(self.machine.flags).arg(format!("-enable-subreg-liveness={tracks_lanes}"));
        command
    }

    /// The worst fate of the functions in `input` and a report of it, unless all are proved.
    fn failure(&self, input: &Path, functions: usize) -> Option<(Fate, String)> {
        let (result, fewest) = (input.with_extension("out.mir"), self.machine.fewest_registers);
        let stress = format!("-stress-regalloc={}", [0, fewest + 2, fewest][(self.setup / 4) as usize]);
        let mut allocate = self.rac(&["-verify-machineinstrs", "-run-pass", self.passes, &stress]);
        let output = allocate.arg(input).arg("-o").arg(&result).output().unwrap();
        let is_invalid = String::from_utf8_lossy(&output.stderr).contains("Bad machine code");
        let report = sample::report(&allocate, &output);
        match output.status.code() {
            Some(0) if !sample::read(&result).contains("noVRegs:         false") => {}
            Some(1) if !is_invalid => return Some((Fate::Refused, report)),
            Some(0 | 1) => return Some((Fate::Invalid, report)),
            _ => return Some((Fate::Crashed, report)),
        }
        let mut verify = self.rac(&["verify"]);
        let output = verify.arg(input).arg(&result).output().unwrap();
        let fate = match output.status.code() {
            Some(0) if output.stdout.starts_with(format!("{functions} proved").as_bytes()) => return None,
            Some(1) => Fate::Wrong,
            Some(2) => Fate::Invalid,
            Some(3) => Fate::Undecided,
            _ => Fate::Crashed,
        };
        Some((fate, report + &sample::report(&verify, &output)))
    }

    /// The fate of each function, which comes with its seed. A batch that fails is halved.
    fn fates(&self, functions: &[(u64, String)]) -> Vec<Fate> {
        let input = self.stem.with_extension(format!("{}.mir", functions[0].0));
        fs::write(&input, functions.iter().map(|(_, text)| text.as_str()).collect::<String>()).unwrap();
        let failure = self.failure(&input, functions.len());
        if let (Some((fate, report)), [_]) = (&failure, functions) {
            println!("{fate:?}: {report}\n");
            return vec![*fate];
        }
        let _ = fs::remove_file(input.with_extension("out.mir"));
        fs::remove_file(input).unwrap();
        match failure {
            None => vec![Fate::Proved; functions.len()],
            Some(_) => functions.chunks(functions.len().div_ceil(2)).flat_map(|half| self.fates(half)).collect(),
        }
    }
}

#[test]
fn every_allocator_is_proved() {
    let first = setting("RAC_TEST_SEED", 0);
    let end = first + setting("RAC_TEST_FUNCTIONS", DEFAULT_FUNCTIONS);
    let folder = sample::fresh_folder("campaign");
    let mut tally: BTreeMap<String, [u64; FATES.len()]> = BTreeMap::new();
    for start in (first..end).step_by((SETUPS * BATCH) as usize) {
        let stop = end.min(start + SETUPS * BATCH);
        for (setup, form) in (0..SETUPS).flat_map(|setup| [(setup, Form::Ssa), (setup, Form::Lowered)]) {
            let machine = [&X86, &AMDGPU][(setup % 2) as usize];
            let period = if form == Form::Ssa { SETUPS } else { SETUPS * LOWERED_EVERY };
            let seeds = (start..stop).filter(|seed| seed % period == setup);
            let functions: Vec<_> = seeds.map(|seed| (seed, generator::function(machine, form, seed))).collect();
            for (allocator, passes) in allocators(form).iter().filter(|_| !functions.is_empty()) {
                let trial = Trial { machine, setup, passes, stem: folder.join(format!("{allocator}-{form:?}")) };
                let counts = tally.entry(format!("{allocator} from {form:?}")).or_default();
                trial.fates(&functions).into_iter().for_each(|fate| counts[fate as usize] += 1);
            }
        }
        println!("{} of {} done", stop - first, end - first);
    }
    for (row, counts) in &tally {
        let cells: Vec<_> = FATES.iter().zip(counts).map(|(fate, count)| format!("{count} {fate:?}")).collect();
        println!("{}", format!("{row}: {}", cells.join(", ")).to_lowercase());
    }
    assert!(tally.values().all(|counts| counts[1..] == [0; 5]), "the functions that failed are in {folder:?}");
}
