//! Proves a compile of the user's LLVM, from the states that it passes through.
//!
//! Each state costs a run of the compiler, so adjacent passes are first checked as one step. Only if a function is not
//! proved is the step taken apart, and only that function is checked again.

mod keep;
pub mod parts;
mod place;
mod results;
mod run_lines;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::verdicts::{Judged, Report};
use crate::llvm::{Compile, PassList, Step, Stop};
use crate::mir::{Diagnostic, Module, Source, TargetChoice};
use crate::verify::equivalence::{self, Verdict};
use crate::verify::machine;
pub use keep::Keeper;
use results::{Fault, Function, Grade};
pub use results::{Results, Status};
pub use run_lines::{LlcRun, llc_runs};

/// What reports call the two states of a step.
const STATE_NAMES: [&str; 2] = ["before.mir", "after.mir"];

/// The number of a module of the compile, and of a function in it.
type FunctionId = (usize, usize);

/// A step that is yet to be checked, for these functions or for all.
type Task = (Step, Option<Vec<FunctionId>>);

/// The verdicts on one compile, and the states that they rest on.
pub struct Audit<'a, 'c> {
    compile: &'a Compile<'c>,
    choice: &'a TargetChoice,
    /// The stop before the first step.
    first: Stop,
    /// For each stop, the MIR of each module.
    states: FxHashMap<Stop, Vec<Vec<u8>>>,
    /// For each module.
    names: Vec<Vec<String>>,
    /// The worst that a step has shown of each function, and of those the first.
    faults: FxHashMap<FunctionId, (Step, Fault)>,
    not_examined: Vec<String>,
}

/// The verdicts on `compile`, which `flags` tell from other compiles of the same file. `keep` is shown each audit that
/// has a wrong function. `None` if no pass of the compile can be examined. The error says why it could not be seen.
pub fn audit(
    compile: &Compile,
    choice: &TargetChoice,
    flags: &str,
    keep: &dyn Fn(&mut Audit) -> Result<(), String>,
) -> Result<Option<Results>, String> {
    let passes = compile.passes()?;
    if passes.steps().is_empty() {
        return Ok(None);
    }
    let parts = parts::split(compile);
    let compiles = parts.as_deref().unwrap_or(std::slice::from_ref(compile));
    let audits: Vec<_> = compiles.par_iter().with_max_len(1).map(|each| Audit::run(each, &passes, choice)).collect();
    let (mut results, mut seen) = (Results::default(), FxHashSet::default());
    let is_cut = parts.is_some();
    for audit in audits {
        let mut audit = audit?;
        if let Some(message) = audit.has_wrong().then(|| keep(&mut audit)).and_then(Result::err) {
            results.add(Results::of_error(&compile.input, &message));
        }
        let mut more = audit.into_results(flags, is_cut);
        more.functions.retain(|function| !is_cut || seen.insert(function.name.clone()));
        results.add(more);
    }
    results.left_out.extend(compile.left_out().map(str::to_string));
    Ok(Some(results))
}

impl<'a, 'c> Audit<'a, 'c> {
    fn run(compile: &'a Compile<'c>, passes: &PassList, choice: &'a TargetChoice) -> Result<Self, String> {
        let mut tasks: Vec<Task> = passes.steps().into_iter().map(|step| (step, None)).collect();
        let first = tasks[0].0.before.clone();
        let not_examined = passes.outside_steps().into_iter().map(ToString::to_string).collect();
        let (states, faults) = Default::default();
        let mut audit = Audit { compile, choice, first, states, names: Vec::new(), faults, not_examined };
        audit.fetch(&tasks)?;
        audit.names = audit.names_at(&audit.first)?;
        while !tasks.is_empty() {
            audit.fetch(&tasks)?;
            let found: Result<Vec<_>, String> = tasks.par_iter().map(|task| audit.check(task)).collect();
            let mut finer = Vec::new();
            for ((step, _), faults) in tasks.into_iter().zip(found?) {
                if step.parts.is_empty() {
                    audit.blame(&step, faults);
                } else if !faults.is_empty() {
                    let suspects: Vec<FunctionId> = faults.iter().map(|(id, _)| *id).collect();
                    finer.extend(step.parts.into_iter().map(|part| (part, Some(suspects.clone()))));
                }
            }
            tasks = finer;
        }
        audit.require_repeatable()?;
        audit.find_hidden_faults()?;
        if !audit.has_wrong() {
            audit.states.clear();
        }
        Ok(audit)
    }

    fn has_wrong(&self) -> bool {
        self.faults.values().any(|(_, fault)| fault.grade == Grade::Wrong)
    }

    fn into_results(mut self, flags: &str, is_part: bool) -> Results {
        let mut results = Results { not_examined: self.not_examined, ..Results::default() };
        for (module, names) in self.names.into_iter().enumerate() {
            for (position, name) in names.into_iter().enumerate() {
                let mut fault = self.faults.remove(&(module, position)).map(|(_, fault)| fault);
                // The user cannot have the states of a part, and those of the whole have other lines.
                for note in fault.iter_mut().flat_map(|fault| &mut fault.notes).filter(|_| is_part) {
                    note.line = None;
                }
                results.functions.push(Function::new(name, &self.compile.input, flags, fault));
            }
        }
        results
    }

    /// Runs the compiler to each stop of `tasks` at which it has not been yet.
    fn fetch(&mut self, tasks: &[Task]) -> Result<(), String> {
        let mut stops: Vec<&Stop> = Vec::new();
        for stop in tasks.iter().flat_map(|(step, _)| [&step.before, &step.after]) {
            if !self.states.contains_key(stop) && !stops.contains(&stop) {
                stops.push(stop);
            }
        }
        let fetch_one = |stop: &Stop| Ok((stop.clone(), self.compile.modules(stop)?));
        let fetched: Vec<Result<_, String>> = stops.into_par_iter().with_max_len(1).map(fetch_one).collect();
        self.states.extend(fetched.into_iter().collect::<Result<Vec<_>, _>>()?);
        Ok(())
    }

    fn names_at(&self, stop: &Stop) -> Result<Vec<Vec<String>>, String> {
        let of_module = |mir: &Vec<u8>| {
            let source = Source::new(STATE_NAMES[0], mir)?;
            Ok(self.open(&source, stop)?.names_in_order())
        };
        self.states[stop].iter().map(of_module).collect()
    }

    fn open<'s>(&'s self, source: &'s Source, stop: &Stop) -> Result<Module<'s>, String> {
        Module::open(source, self.choice)
            .map_err(|errors| format!("cannot read the MIR of {}: {}", self.compile.flag_for(stop), headline(&errors)))
    }

    /// The functions that the step does not prove.
    ///
    /// The coalescer may leave lanes that only LLVM's live intervals know to be undefined, and an allocator then reuses
    /// them. MIR does not show that, so a round is not wrong where its result is proved from the first state.
    fn check(&self, task @ (step, _): &Task) -> Result<Vec<(FunctionId, Fault)>, String> {
        let mut faults = self.compare(task)?;
        let is_wrong = |(_, fault): &&(FunctionId, Fault)| fault.grade == Grade::Wrong;
        let wrong: Vec<FunctionId> = faults.iter().filter(is_wrong).map(|(id, _)| *id).collect();
        if step.is_round && step.before != self.first && !wrong.is_empty() {
            let mut so_far = step.clone();
            so_far.before = self.first.clone();
            let unproved = self.compare(&(so_far, Some(wrong)))?;
            let unproved: FxHashSet<FunctionId> = unproved.into_iter().map(|(id, _)| id).collect();
            faults.retain(|(id, fault)| fault.grade != Grade::Wrong || unproved.contains(id));
        }
        Ok(faults)
    }

    /// The functions that the step's own two states do not prove.
    fn compare(&self, (step, chosen): &Task) -> Result<Vec<(FunctionId, Fault)>, String> {
        let (before, after) = (&self.states[&step.before], &self.states[&step.after]);
        if before.len() != self.names.len() || after.len() != self.names.len() {
            return Err(NOT_REPEATABLE.to_string());
        }
        let of_module = |module: usize| {
            let positions: Vec<usize> = match chosen {
                Some(ids) => ids.iter().filter(|id| id.0 == module).map(|id| id.1).collect(),
                None => (0..self.names[module].len()).collect(),
            };
            if positions.is_empty() {
                return Ok(Vec::new());
            }
            let sources = [Source::new(STATE_NAMES[0], &before[module])?, Source::new(STATE_NAMES[1], &after[module])?];
            let faults = self.check_module(step, &sources, &self.names[module], positions)?;
            Ok(faults.into_iter().map(|(position, fault)| ((module, position), fault)).collect())
        };
        let found: Result<Vec<Vec<_>>, String> = (0..self.names.len()).into_par_iter().map(of_module).collect();
        Ok(found?.into_iter().flatten().collect())
    }

    fn check_module(
        &self,
        step: &Step,
        sources: &[Source; 2],
        names: &[String],
        mut positions: Vec<usize>,
    ) -> Result<Vec<(usize, Fault)>, String> {
        let modules = [self.open(&sources[0], &step.before)?, self.open(&sources[1], &step.after)?];
        if modules.iter().any(|module| module.function_count() != names.len()) {
            return Err(NOT_REPEATABLE.to_string());
        }
        // The largest start first, so that no thread is left with one at the end.
        positions.sort_by_key(|&position| Reverse(modules[0].document(position).len()));
        let verdicts: Vec<_> =
            positions.into_iter().par_bridge().map(|position| (position, judge(&modules, position))).collect();

        let states = [&step.before, &step.after].map(|stop| self.compile.flag_for(stop));
        let fault = |verdict, reason| Fault::new(verdict, &step.pass.name, reason, states.clone());
        let (mut faults, mut unproved, mut judged) = (Vec::new(), Vec::new(), Vec::new());
        for (position, verdict) in verdicts {
            match verdict {
                Ok(Verdict::Proved) => {}
                Ok(verdict) => {
                    unproved.push(position);
                    judged.push(Judged::new(names[position].clone(), verdict));
                }
                Err(reason) => faults.push((position, fault(Grade::Undecided, reason))),
            }
        }
        for ((position, judged), mut shown) in
            unproved.into_iter().zip(&judged).zip(Report::new(sources, &judged).as_json())
        {
            let grade = if matches!(judged.verdict, Verdict::Wrong(_)) { Grade::Wrong } else { Grade::Undecided };
            let mut fault = fault(grade, shown["reason"].as_str().unwrap_or_default().to_string());
            fault.notes = serde_json::from_value(shown["notes"].take()).expect("a report has notes");
            let finding = judged.verdict.finding().expect("it is not proved");
            (fault.source, fault.line) = place::in_source(&modules, position, finding).unzip();
            faults.push((position, fault));
        }
        Ok(faults)
    }

    fn blame(&mut self, step: &Step, faults: Vec<(FunctionId, Fault)>) {
        let rank = |step: &Step, fault: &Fault| (fault.grade, Reverse(step.position()));
        for (id, fault) in faults {
            if self.faults.get(&id).is_none_or(|(earlier, known)| rank(step, &fault) > rank(earlier, known)) {
                self.faults.insert(id, (step.clone(), fault));
            }
        }
    }

    /// A later pass of the same step can undo a fault by luck. Where a pass is known to be at fault, its own states are
    /// at hand, so all functions are checked on them.
    fn find_hidden_faults(&mut self) -> Result<(), String> {
        let wrong = self.faults.values().filter(|(_, fault)| fault.grade == Grade::Wrong);
        let guilty: BTreeMap<usize, Step> = wrong.map(|(step, _)| (step.position(), step.clone())).collect();
        for step in guilty.into_values() {
            let mut faults = self.check(&(step.clone(), None))?;
            faults.retain(|(_, fault)| fault.grade == Grade::Wrong);
            self.blame(&step, faults);
        }
        Ok(())
    }

    /// Two states that come from different programs, as a macro can make them, show nothing about the passes between.
    /// Only where their IR differs is the compiler asked for one of them again.
    fn require_repeatable(&self) -> Result<(), String> {
        let ir_of = |mir: &'_ [u8]| mir[..memchr::memmem::find(mir, b"\n...\n").unwrap_or(0)].to_vec();
        let mut seen = Vec::new();
        for (&(module, _), (step, fault)) in &self.faults {
            if fault.grade != Grade::Wrong || seen.contains(&(module, &step.before)) {
                continue;
            }
            seen.push((module, &step.before));
            let before = ir_of(&self.states[&step.before][module]);
            if before != ir_of(&self.states[&step.after][module])
                && self.compile.modules(&step.before)?.get(module).is_none_or(|again| ir_of(again) != before)
            {
                return Err(NOT_REPEATABLE.to_string());
            }
        }
        Ok(())
    }
}

const NOT_REPEATABLE: &str = "each run of the compiler makes another program, so its states cannot be compared";

/// The error is the reason why the checker could not be asked.
fn judge(modules: &[Module; 2], position: usize) -> Result<Verdict, String> {
    let read = |side: usize| {
        modules[side].read_function(position).map_err(|errors| {
            let offset = errors[0].offset.unwrap_or(0).min(modules[side].source().len());
            let line = memchr::memchr_iter(b'\n', &modules[side].source().as_bytes()[..offset]).count() + 1;
            format!("rac cannot read {}:{line}: {}", STATE_NAMES[side], headline(&errors))
        })
    };
    let attempt = || {
        let (before, after) = (read(0)?, read(1)?);
        if before.name != after.name {
            return Err(NOT_REPEATABLE.to_string());
        }
        let malformed = machine::verify_form(&before);
        if !malformed.is_empty() {
            return Err(format!("the input of the pass is malformed: {}", headline(&malformed)));
        }
        Ok(equivalence::check(&before, &after))
    };
    // One function must not cost the user the verdicts of a whole build.
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| Err("rac has failed on this function".to_string()))
}

fn headline(errors: &[Diagnostic]) -> &str {
    errors.first().and_then(|error| error.message.lines().next()).unwrap_or("").trim_matches(['*', ' '])
}
