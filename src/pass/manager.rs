//! Running a list of passes on one function, with the verification, dumps and timing around them.

use std::time::{Duration, Instant};

use super::{Context, Pass, Record, Refusals, Traits, Tuning, trace};
use crate::mir::{Diagnostic, Function, Properties, inline_asm, print};
use crate::verify::equivalence::{self, Verdict};
use crate::verify::machine;

pub struct Pipeline {
    pub passes: Vec<&'static Pass>,
    pub tuning: Tuning,
    pub refusals: Refusals,
    /// The names of the passes to verify the function after.
    pub verify_after: Vec<&'static str>,
    /// Whether the equivalence checker runs after each pass that it covers.
    pub verify_regalloc: bool,
    pub print_before: Vec<&'static str>,
    pub print_after: Vec<&'static str>,
    pub trace: bool,
    /// Whether [`Outcome::decisions`] is filled.
    pub records_decisions: bool,
    /// The functions that dumps and the trace are limited to. Empty means all.
    pub watched: Vec<String>,
}

#[derive(Default)]
pub struct Outcome {
    /// The trace and the dumps.
    pub log: String,
    /// If there are any, the function is not to be used.
    pub errors: Vec<Diagnostic>,
    /// For each pass that ran.
    pub times: Vec<Duration>,
    /// The names of [`Refusals`] that were met.
    pub met_names: Vec<String>,
    /// In the order in which they were asked for.
    pub decisions: Vec<Record>,
}

type Observer<'o, 'a> = &'o mut dyn FnMut(&'static Pass, &Function<'a>, &[Record]);

impl Pipeline {
    /// The input is verified first, so that no pass meets malformed code.
    pub fn run(&self, function: &mut Function) -> Outcome {
        self.run_observed(function, &mut |_, _, _| {})
    }

    /// Like [`Pipeline::run`]. After each pass that succeeds, `observer` sees the function and the decisions so far.
    pub fn run_observed<'a>(&self, function: &mut Function<'a>, observer: Observer<'_, 'a>) -> Outcome {
        let is_watched = self.watched.is_empty() || self.watched.iter().any(|name| *name == function.name);
        let mut context = Context::new(&self.tuning, &self.refusals, self.trace && is_watched);
        context.decisions.records = self.records_decisions.then(Vec::new);
        context.ends_allocated = self.passes.iter().any(|pass| pass.traits.contains(Traits::ENDS_ALLOCATED));
        let mut times = Vec::new();
        let mut errors = self.verify_input(function);
        for pass in &self.passes {
            if errors.is_empty() && !pass.traits.contains(Traits::TAKES_CONSTRAINT_STRINGS) {
                errors = inline_asm::refusals(function, pass.name);
            }
            if errors.is_empty() && function.layout.len() > 1 && !function.target.can_jump() {
                let (pass, name) = (pass.name, &function.name);
                let message = format!("{pass} cannot run on '{name}': the target's tables have no jump");
                errors.push(Diagnostic::at(Some(function.source_offset as usize), message));
            }
            if !errors.is_empty() {
                break;
            }
            if is_watched && self.print_before.contains(&pass.name) {
                dump("Before", pass, function, &mut context);
            }
            function.tables.assignments.clear();
            // The user's choice may break a rule that interference does not show, such as which registers the unwinder
            // restores. The checker knows them all.
            let forced =
                self.tuning.steering.of(&function.name).pop().filter(|_| pass.traits.contains(Traits::ALLOCATES));
            let is_proved = self.verify_regalloc && pass.traits.contains(Traits::PROVED) || forced.is_some();
            let original = is_proved.then(|| function.clone());
            let start = Instant::now();
            (context.decisions.pass, context.decisions.own_kinds) = (pass.name, pass.kinds);
            errors.extend((pass.run)(function, &mut context).err());
            errors.append(&mut context.errors);
            context.analyses.is_assigned = pass.traits.contains(Traits::ASSIGNS);
            if !pass.traits.contains(Traits::KEEPS_INTERVALS) {
                context.analyses.intervals = None;
            }
            times.push(start.elapsed());
            if errors.is_empty() {
                observer(pass, function, context.decisions.records.as_deref().unwrap_or_default());
            }
            if errors.is_empty() && is_watched && self.print_after.contains(&pass.name) {
                dump("After", pass, function, &mut context);
            }
            if errors.is_empty() && self.verify_after.contains(&pass.name) {
                errors = machine::verify(function, context.analyses.intervals.as_ref());
                for error in errors.iter_mut() {
                    error.message += &format!("\n- after pass:  {}", pass.name);
                }
            }
            if let Some(original) = original.filter(|_| errors.is_empty()) {
                errors.extend(prove(&original, function, pass, &mut context));
                if let Some((error, forced)) = errors.first_mut().zip(forced) {
                    error.message = format!("{forced}: {}", error.message);
                }
            }
        }
        let decisions = context.decisions.records.unwrap_or_default();
        Outcome { log: context.decisions.log, errors, times, met_names: context.decisions.met_names, decisions }
    }

    /// A function may say that it is malformed. It can then be printed, but no pass may touch it.
    fn verify_input(&self, function: &Function) -> Vec<Diagnostic> {
        if let Some(unknown) = function.first_unknown() {
            vec![unknown]
        } else if let Some(feature) = function.unknown_reservation.filter(|_| !self.passes.is_empty()) {
            let reason = "the target has no such feature";
            vec![function.error(format!(
                "rac cannot tell which registers a function has with the feature '{feature}': {reason}"
            ))]
        } else if function.is(Properties::FAILS_VERIFICATION) && self.passes.is_empty() {
            Vec::new()
        } else if self.verify_after.is_empty() {
            machine::verify_input(function)
        } else {
            machine::verify(function, None)
        }
    }
}

/// The error if `pass` is shown to have changed what the function computes.
fn prove(before: &Function, after: &Function, pass: &Pass, context: &mut Context) -> Option<Diagnostic> {
    let finding = match equivalence::check(before, after) {
        Verdict::Proved => {
            trace!(context.decisions, "{} is proved after {}", after.name, pass.name);
            return None;
        }
        Verdict::Undecided(finding) => {
            trace!(context.decisions, "{} is undecided after {}: {}", after.name, pass.name, finding.reason);
            return None;
        }
        Verdict::Wrong(finding) => finding,
    };
    let notes = finding.notes.iter().map(|note| format!("\n- {:<16}{}", format!("{}:", note.label), note.text));
    let message =
        format!("{} is wrong after {}: {}{}", after.name, pass.name, finding.reason, notes.collect::<String>());
    let offset = finding.notes.iter().find_map(|note| note.offset).or(Some(after.source_offset as usize));
    Some(Diagnostic::at(offset, message))
}

fn dump(when: &str, pass: &Pass, function: &Function, context: &mut Context) {
    let listing = context
        .analyses
        .intervals
        .as_ref()
        .map_or_else(|| print::listing(function, None), |live| live.slots.listing(function));
    context.decisions.log += &format!("# *** IR Dump {when} {} ({}) ***:\n{listing}", pass.title, pass.name);
}
