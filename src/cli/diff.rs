//! `rac diff`: what changed between two MIR files, or two decision logs.

use std::path::{Path, PathBuf};

use clap::Parser;
use rac_lit::Process;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments::{self, suggestion};
use super::input::{self, Point};
use super::pass_flags::TargetFlags;
use super::{Failure, files, functions};
use crate::mir::{Function, Source, TargetChoice};
use crate::workflow::decision_log;
use crate::workflow::diff::{FunctionDiff, NEW, OLD, logs, report};

const EXAMPLES: &str = "\
Examples:
  rac diff old.mir new.mir
  rac diff --max-increase=2 old.mir new.mir
  rac diff old.jsonl new.jsonl";

/// Show the spill code that came and went between two MIR files, or where two decision logs part
///
/// Renamed registers, slots and blocks and changed kill flags are no difference. Exits with 0 if there is none, 1 if
/// there is, and 2 on bad input.
#[derive(Parser)]
#[command(after_help = EXAMPLES)]
pub struct Flags {
    /// A MIR file from rac or llc, an IR file, or the file of -decisions; `-` is stdin
    old: PathBuf,
    /// Another file of the same sort
    new: PathBuf,
    /// Compare only these functions, and show all their changes
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    function: Vec<String>,
    /// Show every change, and not just those that change the score most
    #[arg(long)]
    all: bool,
    /// Exit with 1 only if the total score has risen by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    max_increase: Option<f64>,
    #[command(flatten)]
    target: TargetFlags,
}

const BAD_INPUT: u8 = 2;
/// Sums of the same terms in another order may differ by this part.
const ROUNDING: f64 = 1e-6;

fn percentage(text: &str) -> Result<f64, String> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("expected a number, 0 or more".to_string())
}

pub fn run(process: &mut Process) -> u8 {
    match arguments::parse::<Flags>(process, process.args, BAD_INPUT).map(|flags| diff(process, &flags)) {
        Ok(Ok(fails)) => fails.into(),
        Ok(Err(failure)) => {
            let _ = process.stderr.write_all(failure.as_bytes());
            BAD_INPUT
        }
        Err(status) => status,
    }
}

/// Whether the status is 1.
fn diff(process: &mut Process, flags: &Flags) -> Result<bool, Failure> {
    let files = [&*flags.old, &flags.new].map(|file| (file, Point::AfterAllocation));
    let ([old, new], choice) = input::read(process, &flags.target, files)?;
    let sources = [old.source()?, new.source()?];
    let comparison = Comparison { program: process.name, flags, names: [&old.name, &new.name], sources: &sources };
    let (text, fails) = match sources.each_ref().map(|source| decision_log::is_log(source.text())) {
        [false, false] => comparison.of_mir(&choice)?,
        [true, true] => comparison.of_logs()?,
        [is_old, _] => {
            let (log, other) = if is_old { (&old.name, &new.name) } else { (&new.name, &old.name) };
            return Err(comparison.error(format!("{log} is a decision log, but {other} is not")));
        }
    };
    files::write(process, Path::new("-"), [text.as_bytes()])?;
    Ok(fails)
}

struct Comparison<'c> {
    program: &'c str,
    flags: &'c Flags,
    names: [&'c str; 2],
    sources: &'c [Source<'c>; 2],
}

impl Comparison<'_> {
    fn error(&self, message: String) -> Failure {
        format!("{}: error: {message}\n", self.program)
    }

    fn is_wanted(&self, function: &str) -> bool {
        self.flags.function.is_empty() || self.flags.function.iter().any(|name| name == function)
    }

    fn check_wanted<'n>(&self, present: impl Iterator<Item = &'n str> + Clone) -> Result<(), Failure> {
        match self.flags.function.iter().find(|&name| present.clone().all(|known| known != name)) {
            Some(name) => {
                Err(self.error(format!("neither file has the function '{name}'{}", suggestion(name, present))))
            }
            None => Ok(()),
        }
    }

    fn of_logs(&self) -> Result<(String, bool), Failure> {
        if self.flags.max_increase.is_some() {
            return Err(self.error("--max-increase needs MIR files: a decision log has no score".to_string()));
        }
        let mut both = [decision_log::read(&self.sources[OLD])?, decision_log::read(&self.sources[NEW])?];
        self.check_wanted(both.iter().flatten().map(|record| record.function.as_str()))?;
        for log in both.iter_mut() {
            log.retain(|record| self.is_wanted(&record.function));
        }
        let text = logs::render([&both[OLD], &both[NEW]], self.names);
        let differs = !text.is_empty();
        Ok((text, differs))
    }

    fn of_mir(&self, choice: &TargetChoice) -> Result<(String, bool), Failure> {
        let read = |side: usize| functions::map(&self.sources[side], choice, |function| function);
        let (old, new) = rayon::join(|| read(OLD), || read(NEW));
        let (old, new) = (old?, new?);
        if old[0].target.triple.arch != new[0].target.triple.arch {
            return Err(self.error(format!("{} and {} are for different targets", self.names[OLD], self.names[NEW])));
        }
        self.check_wanted(old.iter().chain(&new).map(|function| &*function.name))?;
        let diffs = self.pair_up(&old, &new);
        let mut text = report::render(&diffs, self.names, self.flags.all || !self.flags.function.is_empty());
        let Some(percent) = self.flags.max_increase else {
            return Ok((text, diffs.iter().any(FunctionDiff::differs)));
        };
        let [before, after] = report::totals(&diffs).map(|stats| stats.score);
        let is_worse = after > before * (1.0 + percent / 100.0 + ROUNDING);
        if is_worse {
            text += &format!("\nThe score rose from {before:.1} to {after:.1}, which is more than {percent}%.\n");
        }
        Ok((text, is_worse))
    }

    fn pair_up(&self, old: &[Function], new: &[Function]) -> Vec<FunctionDiff> {
        let originals: FxHashMap<&str, _> = old.iter().map(|function| (&*function.name, function)).collect();
        let kept: FxHashSet<&str> = new.iter().map(|function| &*function.name).collect();
        let compare = |function: &Function| match originals.get(&*function.name) {
            Some(original) => FunctionDiff::new([original, function]),
            None => FunctionDiff::lone(function, NEW),
        };
        let mut diffs: Vec<_> = new.par_iter().filter(|function| self.is_wanted(&function.name)).map(compare).collect();
        let gone = old.iter().filter(|function| !kept.contains(&*function.name) && self.is_wanted(&function.name));
        diffs.extend(gone.map(|function| FunctionDiff::lone(function, OLD)));
        diffs
    }
}
