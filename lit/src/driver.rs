//! The course of a run, from the command line to the exit status.

use std::sync::Arc;
use std::time::Instant;

use signal_hook::consts::SIGTERM;

use rac_support::{Interrupt, Temporary};

use crate::config::{self, Loader};
use crate::discovery::{self, Test};
use crate::error::{At, Result};
use crate::execution::Executor;
use crate::history::History;
use crate::job::Job;
use crate::options::{self, Diagnostics, Options};
use crate::pool::Pool;
use crate::report::{self, Console, Results};
use crate::shell::Toolbox;
use crate::verdict::{Outcome, Verdict};
use crate::{Lit, Process, lint, selection};

/// The exit status when the tests could not be run at all.
const TROUBLE: u8 = 2;

pub fn main(lit: &Lit, process: &mut Process) -> u8 {
    let status = options::words(process).and_then(|words| match Options::from_words(words) {
        Ok(options) => dispatch(lit, &Arc::new(options), process),
        Err(stop) => process.usage(&stop),
    });
    status.unwrap_or_else(|error| {
        process.complain(format_args!("lit: error: {error}"));
        TROUBLE
    })
}

fn dispatch(lit: &Lit, options: &Arc<Options>, process: &mut Process) -> Result<u8> {
    if options.update_tests && lit.updater.is_none() {
        return Err("--update-tests is not supported by this program".into());
    }
    let mut loader = Loader::new(lit, options, process);
    let tests = discovery::discover(&mut loader, process.cwd, &options.inputs);
    loader.relay_messages(process);
    let tests: Arc<[Test]> = tests?.into();
    if tests.is_empty() {
        return Err("did not discover any tests for provided path(s)".into());
    }
    if let Some(listing) = report::listing(&tests, options) {
        return process.print(listing.as_bytes()).map(|()| 0);
    }
    report::check_destinations(&tests, options, process)?;
    let history = History::load(&tests);
    let mut selected = selection::select(&tests, options, &history)?;
    if options.lint {
        selected.sort_unstable();
        let findings = lint::findings(&tests, &selected);
        return process.print(findings.as_bytes()).map(|()| u8::from(!findings.is_empty()));
    }
    Run { lit, options, tests: &tests, selected: &selected }.carry_out(history, process)
}

struct Run<'a> {
    lit: &'a Lit,
    options: &'a Arc<Options>,
    tests: &'a Arc<[Test]>,
    selected: &'a [usize],
}

impl<'a> Run<'a> {
    fn carry_out(&self, mut history: History<'a>, process: &mut Process) -> Result<u8> {
        let interruption = Interruption::watch()?;
        let results = self.execute(&interruption, process)?;
        if !self.options.skip_test_time_recording && !self.options.no_execute {
            let started = results.outcomes.iter().filter(|(_, outcome)| outcome.verdict.was_started());
            for (test, outcome) in started {
                history.record(test, outcome);
            }
            if let Err(error) = history.save() {
                self.warn(process, &format!("cannot record the test times: {error}"));
            }
        }
        process.print(report::summary(&results, self.options, process.cwd).as_bytes())?;
        report::write_files(&results, self.options, process.cwd)?;
        let failed = results.outcomes.iter().any(|(_, outcome)| outcome.verdict.is_failure());
        Ok(interruption.status().unwrap_or(u8::from(failed && !self.options.ignore_fail)))
    }

    fn execute(&self, interruption: &Interruption, process: &mut Process) -> Result<Results<'a>> {
        let started = Instant::now();
        let mut outcomes: Vec<_> = self.tests.iter().map(|test| (test, Outcome::new(Verdict::Excluded, ""))).collect();
        for &index in self.selected.iter() {
            outcomes[index].1.verdict = Verdict::Skipped;
        }
        let workers = self.options.workers.or_else(|| std::thread::available_parallelism().ok());
        let workers = workers.map_or(1, usize::from).min(self.selected.len());
        let temporary_folder = temporary_folder(process)?;
        let executor = Executor {
            options: self.options.clone(),
            toolbox: Arc::new(Toolbox::new(self.lit, !self.options.no_in_process)),
            outer_env: process.env.clone(),
            temporary_folder: temporary_folder.as_ref().map(|folder| folder.path().to_owned()),
        };
        let mut console = Console::new(self.options, &self.lit.executable, self.selected.len());
        console.announce(self.tests.len(), workers, process)?;
        let mut pool = Pool::start(executor, self.tests.clone(), self.selected, workers)?;
        while console.finished < self.selected.len() {
            if let Some(reason) = self.reason_to_stop(interruption, console.failures, started) {
                drop(console);
                self.warn(process, &format!("{reason}, skipping remaining tests"));
                break;
            }
            if let Some((index, outcome)) = pool.poll()? {
                console.result(&self.tests[index], &outcome, process)?;
                outcomes[index].1 = outcome;
            }
        }
        Ok(Results { outcomes, elapsed: started.elapsed() })
    }

    fn reason_to_stop(&self, interruption: &Interruption, failures: usize, started: Instant) -> Option<&str> {
        if interruption.status().is_some() {
            Some("interrupted")
        } else if self.options.max_failures.is_some_and(|most| failures >= most.get()) {
            Some("reached maximum number of test failures")
        } else if self.options.max_time.is_some_and(|most| !most.is_zero() && started.elapsed() > most) {
            Some("reached the time limit")
        } else {
            None
        }
    }

    fn warn(&self, process: &mut Process, message: &str) {
        if self.options.diagnostic_level >= Diagnostics::Warning {
            process.complain(format_args!("lit: warning: {message}"));
        }
    }
}

/// A folder for the temporary files of the tests' programs, which often leave them behind.
fn temporary_folder(process: &Process) -> Result<Option<Temporary>> {
    if process.var("LIT_PRESERVES_TMP").is_some() {
        return Ok(None);
    }
    let parent = config::temporary_folder(process.env);
    Temporary::folder_in(parent, "lit-tmp-").map(Some).at(parent)
}

/// What ends a run from outside.
enum Interruption {
    Signal(Interrupt),
    /// The run is a command of another run's test, and ends with it.
    Outer(Arc<Job>),
}

impl Interruption {
    fn watch() -> Result<Self> {
        if let Some(job) = Job::current() {
            return Ok(Self::Outer(job));
        }
        Ok(Self::Signal(Interrupt::watch().map_err(|error| format!("cannot watch for signals: {error}"))?))
    }

    /// The exit status that a shell would report, once the run is to end.
    fn status(&self) -> Option<u8> {
        match self {
            Self::Signal(interrupt) => interrupt.status(),
            Self::Outer(job) => job.is_cancelled().then_some(128 + SIGTERM as u8),
        }
    }
}
