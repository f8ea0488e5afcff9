//! Any number of functions through every allocator, judged by the checker and by the interpreter.
//!
//! The seed of a function also chooses its target, whether lanes are tracked, and how many registers there are. Unlike
//! the other properties this one goes on after a failure, and leaves each failing function in a file of its own.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use crate::generator::{self, Form};
use crate::interpreter::{Behaviour, Program};
use crate::sample::{self, setting};
use crate::trial::{Fate, SETUPS, Trial};

const DEFAULT_FUNCTIONS: u64 = 240;
/// How many functions share a file.
const BATCH: u64 = 100;
/// One seed in so many also gives a function that is not in SSA form.
const LOWERED_EVERY: u64 = 4;
/// How often the interpreter runs each function.
const RUNS: u64 = 8;

const FATES: [Fate; 7] =
    [Fate::Proved, Fate::Wrong, Fate::Undecided, Fate::Refused, Fate::Invalid, Fate::Crashed, Fate::Miscompiled];

/// The fate of each function. Each that is not proved is reported.
fn fates(trial: &Trial, folder: &Path, functions: &[&str], behaviours: &[Behaviour]) -> Vec<Fate> {
    let allocations = trial.allocate(folder, functions);
    let pairs = functions.iter().zip(&allocations).filter_map(|(&before, after)| Some([before, after.as_ref().ok()?]));
    let pairs: Vec<[&str; 2]> = pairs.collect();
    let mut verdicts = if pairs.is_empty() { Vec::new() } else { trial.verify(folder, &pairs) }.into_iter();
    let mut fates = Vec::new();
    for ((before, behaviour), allocation) in functions.iter().zip(behaviours).zip(&allocations) {
        let (fate, reason) = match allocation {
            Ok(after) => match (verdicts.next().unwrap(), behaviour.difference(&Program::read(trial.target, after))) {
                ((verdict, _), Some(how)) => (Fate::Miscompiled, format!("{how}; the verdict is {verdict:?}")),
                (verdict, None) => verdict,
            },
            Err(report) => report.clone(),
        };
        if fate != Fate::Proved {
            let commands = trial.keep(folder, before, allocation.as_deref().ok());
            println!("{fate:?} by {}: {}\n{commands}\n", trial.allocator, reason.trim());
        }
        fates.push(fate);
    }
    fates
}

/// Each allocation of the functions that `seeds` has for one setup, under the name of its row.
fn batch(folder: &Path, seeds: std::ops::Range<u64>, setup: u64, form: Form) -> Vec<(String, Vec<Fate>)> {
    let trials = Trial::all(setup, form);
    let period = if form == Form::Ssa { SETUPS } else { SETUPS * LOWERED_EVERY };
    let draw = |seed| generator::function(trials[0].machine, form, seed);
    let functions: Vec<_> = seeds.filter(|seed| seed % period == setup).map(draw).collect();
    let functions: Vec<_> = functions.iter().map(String::as_str).collect();
    if functions.is_empty() {
        return Vec::new();
    }
    let observe = |function: &&str| Behaviour::of(&Program::read(trials[0].target, function), RUNS);
    let behaviours: Vec<_> = functions.iter().map(observe).collect();
    let row =
        |trial: &Trial| (format!("{} from {form:?}", trial.allocator), fates(trial, folder, &functions, &behaviours));
    trials.iter().map(row).collect()
}

#[test]
fn every_allocator_is_proved_and_keeps_behaviour() {
    let first = setting("RAC_TEST_SEED", 0);
    let end = first + setting("RAC_TEST_FUNCTIONS", DEFAULT_FUNCTIONS);
    let folder = sample::fresh_folder("campaign");
    let mut tally: BTreeMap<String, [u64; FATES.len()]> = BTreeMap::new();
    for start in (first..end).step_by((SETUPS * BATCH) as usize) {
        let stop = end.min(start + SETUPS * BATCH);
        let jobs: Vec<_> = (0..SETUPS).flat_map(|setup| [(setup, Form::Ssa), (setup, Form::Lowered)]).collect();
        let rows: Vec<_> =
            jobs.par_iter().flat_map(|&(setup, form)| batch(&folder, start..stop, setup, form)).collect();
        for (row, fates) in rows {
            let counts = tally.entry(row).or_default();
            fates.into_iter().for_each(|fate| counts[fate as usize] += 1);
        }
        println!("{} of {} done", stop - first, end - first);
    }
    for (row, counts) in &tally {
        let cells: Vec<_> = FATES.iter().zip(counts).map(|(fate, count)| format!("{count} {fate:?}")).collect();
        println!("{}", format!("{row}: {}", cells.join(", ")).to_lowercase());
    }
    let is_clean = |counts: &[u64; FATES.len()]| counts[1..].iter().all(|&count| count == 0);
    assert!(tally.values().all(is_clean), "the functions that failed are in {folder:?}");
}
