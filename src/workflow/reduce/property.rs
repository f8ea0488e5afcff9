//! What must stay true of a file while it shrinks, and the running of the command that tells.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use super::search::Stop;
use crate::mir::{Module, Source, TargetChoice};
use crate::support::command::{Ending, Run, UserCommand};
use crate::verify::equivalence::{self, Verdict};

/// Without `--timeout`, a run may take this many times as long as the first, and at least [`LEAST_TIME`].
const PATIENCE: u32 = 10;
const LEAST_TIME: Duration = Duration::from_secs(10);

/// How rac, llc and their runtimes start to say what went wrong.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\b(?i:error): |\*\*\* Bad machine code: |Assertion |UNREACHABLE |panicked at ).*")
        .expect("a pattern")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("a pattern"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Succeeds,
    /// It ends as it did on the input, with the same first error, unless there is a pattern to look for instead.
    Fails,
    /// It succeeds, and the equivalence checker finds the MIR that it writes wrong.
    Wrong,
}

pub struct Property<'p> {
    pub command: UserCommand<'p>,
    pub goal: Goal,
    /// The command's output must match it as well.
    pub pattern: Option<&'p Regex>,
    pub choice: &'p TargetChoice,
    /// How the command failed on the input, once [`Property::calibrate`] has seen it.
    pub failure: Option<String>,
}

/// A candidate for which the property does not hold.
pub struct Rejection {
    /// One line. Numbers in quoted messages are left out, so that like reasons can be counted together.
    pub reason: String,
    /// The end of the command's output, ready for a message.
    pub output: String,
}

impl Property<'_> {
    /// Judges the input, and learns from that run what to expect of later ones.
    pub fn calibrate(&mut self, text: &str, file: &Path) -> Result<Option<Rejection>, Stop> {
        let start = Instant::now();
        let run = self.run(text, file)?;
        self.failure = (self.goal == Goal::Fails).then(|| self.describe(&run, file));
        let rejection = self.rejection(&run, text, file);
        if rejection.is_none() {
            self.command.time_limit.get_or_insert(LEAST_TIME.max(start.elapsed() * PATIENCE));
        }
        Ok(rejection)
    }

    /// Writes `text` to `file` and runs the command on it. `None` if the property holds.
    pub fn judge(&self, text: &str, file: &Path) -> Result<Option<Rejection>, Stop> {
        self.run(text, file).map(|run| self.rejection(&run, text, file))
    }

    fn run(&self, text: &str, file: &Path) -> Result<Run, Stop> {
        fs::write(file, text).map_err(|error| Stop::Failed(format!("cannot write {}: {error}", file.display())))?;
        let mut words = self.command.words.to_vec();
        if self.goal == Goal::Wrong {
            // An error means that no earlier run left one.
            let _ = fs::remove_file(result_of(file));
            words.extend([OsString::from("-o"), result_of(file).into()]);
        }
        let command = UserCommand { words: &words, ..self.command };
        let run = if self.pattern.is_some() { command.run_keeping(file, Source::MAX_BYTES) } else { command.run(file) };
        match run.map_err(Stop::Failed)? {
            Run { ending: Ending::Interrupted(status), .. } => Err(Stop::Interrupted(status)),
            run => Ok(run),
        }
    }

    fn rejection(&self, run: &Run, text: &str, file: &Path) -> Option<Rejection> {
        let succeeded = run.ending == Ending::Exited(0);
        let ends_right = match self.goal {
            Goal::Fails => !succeeded && self.failure == Some(self.describe(run, file)),
            Goal::Succeeds | Goal::Wrong => succeeded,
        };
        let reason = if !ends_right {
            format!("the command {}", ending_and_complaint(run, file))
        } else if self.pattern.is_some_and(|pattern| !pattern.is_match(&run.output)) {
            "the output does not match".to_string()
        } else if self.goal == Goal::Wrong {
            self.find_wrong(text, &result_of(file)).err()?
        } else {
            return None;
        };
        Some(Rejection { reason, output: run.last_lines(10) })
    }

    fn describe(&self, run: &Run, file: &Path) -> String {
        if self.pattern.is_some() { run.ending.to_string() } else { ending_and_complaint(run, file) }
    }

    /// The error says why no function of `result` is shown to differ from its original in `text`.
    fn find_wrong(&self, text: &str, result: &Path) -> Result<(), String> {
        let unreadable = || "the command wrote no MIR that rac can read".to_string();
        let bytes = rac_support::read(result).map_err(|error| match error.kind() {
            ErrorKind::NotFound => unreadable(),
            _ => format!("the command's result cannot be read: {error}"),
        })?;
        let (before, after) = (Source::new("", text.as_bytes())?, Source::new("", &bytes).map_err(|_| unreadable())?);
        let read = |source| Module::open(source, self.choice)?.map_any_functions(|function| function);
        let (before, after) = read(&before).and_then(|before| Ok((before, read(&after)?))).map_err(|_| unreadable())?;
        let is_wrong = after.iter().any(|new| {
            let old = before.iter().find(|old| old.name == new.name);
            old.is_some_and(|old| matches!(equivalence::check(old, new), Verdict::Wrong(_)))
        });
        if is_wrong { Ok(()) } else { Err("the checker finds no function wrong".to_string()) }
    }
}

fn result_of(file: &Path) -> std::path::PathBuf {
    file.with_extension("result.mir")
}

fn ending_and_complaint(run: &Run, file: &Path) -> String {
    let complaint = COMPLAINT.find(&run.output).map(|found| found.as_str().replace(&*file.to_string_lossy(), "{}"));
    complaint.map_or(run.ending.to_string(), |line| format!("{}: {}", run.ending, without_numbers(&line)))
}

/// Registers, blocks and lines are renumbered as a file shrinks, so their numbers tell no two faults apart.
pub fn without_numbers(message: &str) -> String {
    NUMBER.replace_all(message.trim(), "N").into_owned()
}
