//! `rac verify` proves no mutant of a right allocation in which the interpreter sees a difference.
//!
//! `RAC_TEST_MUTANTS` sets how many there are. The run goes on after a failure, and leaves each mutant that it should
//! not have proved in a file of its own.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use fastrand::Rng;
use rayon::prelude::*;
use similar::TextDiff;

use crate::generator::{self, Form};
use crate::interpreter::{Behaviour, Program, Reader};
use crate::mutation::{KINDS, Kind, Mutant};
use crate::sample::{self, setting};
use crate::trial::{self, Fate, SETUPS, Trial};

const DEFAULT_MUTANTS: u64 = 12_000;
/// A batch has so many functions, and so many mutants of each.
const FUNCTIONS: usize = 10;
const MUTANTS: usize = 20;
/// A fault in a small function is more likely to show, and is quicker to check.
const LINES: std::ops::Range<usize> = 20..80;
const RUNS: u64 = 8;

/// By the kind of change, whether the interpreter saw a difference, and the verdict.
type Tally = BTreeMap<(Kind, bool, Fate), u64>;

/// A function, and an allocation of it that is proved and behaves as it does.
struct Original {
    before: String,
    after: String,
    behaviour: Behaviour,
}

/// The campaign reports the allocations that are left out here.
fn originals(trial: &Trial, folder: &Path, dice: &mut Rng, count: usize) -> Vec<Original> {
    let draw = || generator::function(trial.machine, trial.form, dice.u64(..1 << 40));
    let is_small = |function: &String| LINES.contains(&function.split_once("\nbody:").unwrap().1.lines().count());
    let functions: Vec<_> = std::iter::repeat_with(draw).filter(is_small).take(count).collect();
    let allocations = trial.allocate(folder, &functions.iter().map(String::as_str).collect::<Vec<_>>());
    let mut originals = Vec::new();
    for (before, after) in functions.into_iter().zip(allocations) {
        let (Ok(after), behaviour) = (after, Behaviour::of(&Program::read(trial.target, &before), RUNS)) else {
            continue;
        };
        if behaviour.difference(&Program::read(trial.target, &after)).is_none() {
            originals.push(Original { before, after, behaviour });
        }
    }
    let pairs: Vec<_> = originals.iter().map(|it| [it.before.as_str(), &it.after]).collect();
    let mut verdicts = trial.verify(folder, &pairs).into_iter();
    originals.retain(|_| verdicts.next().unwrap().0 == Fate::Proved);
    originals
}

struct Case {
    kind: Kind,
    documents: [String; 2],
    /// The document that the second is a mutant of.
    right: Rc<str>,
    difference: Option<String>,
}

fn mutate(trial: &Trial, original: &Original, dice: &mut Rng, cases: &mut Vec<Case>) {
    let (mut right, name) = (Mutant::of(&original.after), trial::name(&original.before));
    if dice.bool() {
        right.drop_liveness_flags();
    }
    let mut reader = Reader::new(trial.target, &right.header);
    let right_document: Rc<str> = right.document(name).into();
    for number in 0..MUTANTS {
        let (kind, mutant) = loop {
            let kind = KINDS[dice.usize(..KINDS.len())];
            if let Some(mutant) = (0..8).find_map(|_| right.mutated(dice, kind)) {
                break (kind, mutant);
            }
        };
        let lines = mutant.lines.iter().map(|line| &**line);
        let is_same_frame = mutant.header == right.header;
        let program =
            if is_same_frame { reader.read(lines) } else { Reader::new(trial.target, &mutant.header).read(lines) };
        let own_name = format!("{name}_{number}");
        let documents = [original.before.replacen(name, &own_name, 1), mutant.document(&own_name)];
        cases.push(Case {
            kind,
            documents,
            right: right_document.clone(),
            difference: original.behaviour.difference(&program),
        });
    }
}

/// Judges `count` mutants of one allocator's work.
fn batch(trial: &Trial, folder: &Path, mut dice: Rng, count: usize) -> Tally {
    let mut cases = Vec::new();
    while cases.len() < count {
        let originals = originals(trial, folder, &mut dice, FUNCTIONS.max((count - cases.len()).div_ceil(MUTANTS)));
        assert!(!originals.is_empty(), "{} allocates no function right", trial.allocator);
        originals.iter().for_each(|original| mutate(trial, original, &mut dice, &mut cases));
    }
    cases.truncate(count);
    let pairs: Vec<_> = cases.iter().map(|case| case.documents.each_ref().map(String::as_str)).collect();
    let mut tally = Tally::new();
    for (case, (fate, reason)) in cases.iter().zip(trial.verify(folder, &pairs)) {
        *tally.entry((case.kind, case.difference.is_some(), fate)).or_default() += 1;
        let complaint = match (fate, &case.difference) {
            (Fate::Proved, Some(difference)) => difference,
            (Fate::Invalid | Fate::Crashed, _) => &reason,
            _ => continue,
        };
        let commands = trial.keep(folder, &case.documents[0], Some(&case.documents[1]));
        let bodies = [&*case.right, &case.documents[1]].map(|document| document.splitn(3, '\n').last().unwrap());
        let change = TextDiff::from_lines(bodies[0], bodies[1]).unified_diff().context_radius(1).to_string();
        println!("{fate:?} after a {:?}: {}\n{change}{commands}\n", case.kind, complaint.trim());
    }
    tally
}

const VERDICTS: [Fate; 3] = [Fate::Proved, Fate::Wrong, Fate::Undecided];

fn count(tally: &Tally, is_wanted: impl Fn(Kind, bool, Fate) -> bool) -> u64 {
    tally.iter().filter(|&(&(kind, differs, fate), _)| is_wanted(kind, differs, fate)).map(|(_, count)| count).sum()
}

fn print(tally: &Tally) {
    println!("{:12}{:^33}{:^33}", "", "a difference is seen", "none is seen");
    println!("{:12}{1}{1}", "", "     proved      wrong  undecided");
    for row in KINDS.map(Some).into_iter().chain([None]) {
        print!("{:12}", row.map_or("all".into(), |kind| format!("{kind:?}").to_lowercase()));
        for column in [true, false].into_iter().flat_map(|differs| VERDICTS.map(|verdict| (differs, verdict))) {
            print!(
                "{:11}",
                count(tally, |kind, differs, fate| row.is_none_or(|it| it == kind) && (differs, fate) == column)
            );
        }
        println!();
    }
}

#[test]
fn no_mutant_that_behaves_otherwise_is_proved() {
    let (seed, mutants) = (setting("RAC_TEST_SEED", 0), setting("RAC_TEST_MUTANTS", DEFAULT_MUTANTS) as usize);
    let folder = sample::fresh_folder("mutants");
    let setups = (0..SETUPS).flat_map(|setup| [(setup, Form::Ssa), (setup, Form::Lowered)]);
    let trials: Vec<_> = setups.flat_map(|(setup, form)| Trial::all(setup, form)).collect();
    // Each trial gets a batch. Larger ones spread the cost of starting rac, until their files grow too large.
    let size = mutants.div_ceil(trials.len()).clamp(1, 10 * FUNCTIONS * MUTANTS);
    let mut dice = Rng::with_seed(seed);
    let starts = (0..mutants).step_by(size).zip(trials.iter().cycle());
    let jobs: Vec<_> = starts.map(|(start, trial)| (trial, dice.fork(), size.min(mutants - start))).collect();
    let tallies: Vec<_> = jobs.into_par_iter().map(|(trial, dice, count)| batch(trial, &folder, dice, count)).collect();
    let mut tally = Tally::new();
    tallies.into_iter().flatten().for_each(|(key, count)| *tally.entry(key).or_default() += count);
    print(&tally);

    let missed = count(&tally, |_, differs, fate| differs && fate == Fate::Proved);
    let unjudged = count(&tally, |_, _, fate| !VERDICTS.contains(&fate));
    assert!(missed + unjudged == 0, "{missed} are wrongly proved and {unjudged} have no verdict; see {folder:?}");
    // Neither a blind interpreter nor a checker that proves nothing must pass.
    for row in KINDS.into_iter().filter(|_| mutants >= DEFAULT_MUTANTS as usize) {
        assert!(count(&tally, |kind, differs, _| kind == row && differs) > 0, "no {row:?} makes a difference");
        assert!(count(&tally, |kind, _, fate| kind == row && fate == Fate::Proved) > 0, "no {row:?} is proved");
    }
}
