//! One test from its file to its verdict.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use crate::discovery::Test;
use crate::error::{At, Error, Result};
use crate::job::Job;
use crate::options::Options;
use crate::process::Environment;
use crate::shell::{self, Halt, Shell, Toolbox, quote};
use crate::test_file::{self, Condition, Directives, RunLine};
use crate::verdict::{Outcome, Verdict};
use crate::{Script, files};

/// The variables through which programs find a folder for temporary files.
const TEMPORARY_VARIABLES: [&str; 4] = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"];

/// What all the tests of a run share.
pub struct Executor {
    pub options: Arc<Options>,
    pub toolbox: Arc<Toolbox>,
    /// The runner's own environment.
    pub outer_env: Environment,
    /// A folder that is removed after the run.
    pub temporary_folder: Option<PathBuf>,
}

pub fn parse(test: &Test, run_line: &RunLine) -> Result<Vec<shell::Pipeline>> {
    shell::parse(&run_line.text)
        .map_err(|error| Error::on_line(&test.source(), run_line.line, format!("{error} in: {}", run_line.text)))
}

pub fn make_scratch_folder(test: &Test) -> Result<()> {
    let folder = test.scratch_folder();
    if folder.is_dir() { Ok(()) } else { std::fs::create_dir_all(&folder).at(&folder) }
}

impl Executor {
    pub fn execute(&self, test: &Test, job: &Arc<Job>) -> Outcome {
        let mut outcome = self.judge(test, job).unwrap_or_else(|error| Outcome::new(Verdict::Unresolved, error));
        if self.options.update_tests && outcome.verdict == Verdict::Fail {
            outcome.update = self.update(test, job);
        }
        outcome
    }

    fn judge(&self, test: &Test, job: &Arc<Job>) -> Result<Outcome> {
        if test.config.unsupported {
            return Ok(Outcome::new(Verdict::Unsupported, "Test is unsupported"));
        }
        if let Some(format) = &test.config.foreign_format {
            return Err(format!("the test format is {format}, and only lit.formats.ShTest is supported").into());
        }
        let directives = Directives::read(test)?;
        let expects_failure = self.expects_failure(test, &directives);
        if expects_failure && self.options.exclude_xfail {
            return Ok(Outcome::new(Verdict::Excluded, "Test is expected to fail"));
        }
        if let Some(reason) = why_unsupported(test, &directives) {
            return Ok(Outcome::new(Verdict::Unsupported, reason));
        }
        let mut outcome = match self.options.no_execute {
            true => Outcome::new(Verdict::Pass, ""),
            false => self.run_with_retries(test, &directives, job)?,
        };
        outcome.verdict = match outcome.verdict {
            Verdict::Pass if expects_failure => Verdict::XPass,
            Verdict::Fail if expects_failure => Verdict::XFail,
            verdict => verdict,
        };
        Ok(outcome)
    }

    fn expects_failure(&self, test: &Test, directives: &Directives) -> bool {
        let is_in = |list: &[String]| list.iter().any(|it| *it == test.name || test.path.as_os_str() == it.as_str());
        let by_directive = directives.xfail.iter().any(|it| it.holds(&test.config.features));
        (by_directive || is_in(&self.options.xfail)) && !is_in(&self.options.xfail_not)
    }

    fn run_with_retries(&self, test: &Test, directives: &Directives, job: &Arc<Job>) -> Result<Outcome> {
        let run_lines = test_file::run_lines(test, directives)?;
        make_scratch_folder(test)?;
        let steps = match test.config.external_shell {
            true => vec![bash_step(test, &run_lines)?],
            false => run_lines.into_iter().map(|line| Ok((parse(test, &line)?, line))).collect::<Result<_>>()?,
        };
        let retries = directives.retries.or(test.config.retries).or(self.options.max_retries_per_test);
        let allowed = retries.unwrap_or(0).saturating_add(1);
        let mut outcome = self.attempt(test, &steps, job);
        for attempt in 2..=allowed {
            if outcome.verdict != Verdict::Fail {
                break;
            }
            outcome = self.attempt(test, &steps, job);
            outcome.attempts = Some((attempt, allowed));
            if outcome.verdict == Verdict::Pass {
                outcome.verdict = Verdict::FlakyPass;
            }
        }
        Ok(outcome)
    }

    /// Runs the lines in a fresh shell, up to the first that fails.
    fn attempt(&self, test: &Test, steps: &[(Vec<shell::Pipeline>, RunLine)], job: &Arc<Job>) -> Outcome {
        let mut shell = Shell::new(&self.toolbox, test, job);
        if let Some(folder) = &self.temporary_folder {
            shell.env.extend(TEMPORARY_VARIABLES.map(|name| (name.into(), folder.into())));
        }
        for (pipelines, RunLine { line, text }) in steps {
            *job.log() += &match line {
                0 => format!("{text}\n"),
                _ => format!("# RUN: at line {line}\n{text}\n"),
            };
            let cwd = shell.cwd.clone();
            let ended = shell.run_line(pipelines);
            if let Err(halt) = &ended {
                *job.log() += &format!("# error: {}\n", halt.message().replace('\n', "\n# "));
            }
            let (verdict, status) = match ended {
                Ok(0) => continue,
                Ok(status) => (Verdict::Fail, status),
                Err(Halt::Refused(_)) => (Verdict::Fail, 127),
                Err(Halt::Panicked(_)) => (Verdict::Fail, 101),
                Err(Halt::Unresolved(_)) => (Verdict::Unresolved, 1),
                Err(Halt::Cancelled) => (Verdict::Timeout, -9),
            };
            let (cwd, exports) = (cwd.to_string_lossy(), self.exports(&shell.env));
            *job.log() += &format!("# to repeat this line in a shell:\n(cd {}; {exports}{text})\n", quote(&cwd));
            return conclude(verdict, status, job);
        }
        conclude(Verdict::Pass, 0, job)
    }

    /// The commands that bring the user's environment to what the test had added or changed.
    fn exports(&self, env: &Environment) -> String {
        let mut commands = String::new();
        for (name, value) in env {
            let outer = self.outer_env.get(name).map(|it| it.to_string_lossy());
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let is_per_run = TEMPORARY_VARIABLES.contains(&&*name) || name == "LIT_CURRENT_TESTCASE";
            let value = match outer.and_then(|outer| value.strip_suffix(&*outer)) {
                _ if is_per_run => continue,
                Some("") => continue,
                Some(front) if name == "PATH" => format!("{}\"$PATH\"", quote(front)),
                _ => quote(&value).into_owned(),
            };
            commands += &format!("export {}={value}; ", quote(&name));
        }
        commands
    }

    /// Offers a failing test to the caller's updater, and describes what came of it.
    fn update(&self, test: &Test, job: &Arc<Job>) -> Option<String> {
        let updater = self.toolbox.lit.updater?;
        let file = test.source();
        let script = Script::new(&self.toolbox, test, job).map_err(|error| error.to_string());
        match script.and_then(|mut script| updater(&file, &mut script)) {
            Ok(changed) => changed.then(|| format!("updated {}", file.display())),
            Err(error) => Some(format!("cannot update {}: {error}", file.display())),
        }
    }
}

/// Moves the job's log into an outcome.
pub fn conclude(verdict: Verdict, status: i32, job: &Job) -> Outcome {
    let log = std::mem::take(&mut *job.log());
    Outcome::new(verdict, format_args!("Exit Code: {status}\n\nCommand Output (stdout):\n--\n{log}\n--\n"))
}

fn why_unsupported(test: &Test, directives: &Directives) -> Option<String> {
    let (features, limits) = (&test.config.features, &test.config.limit_to_features);
    let listed = |conditions: &[Condition], value| {
        let texts = conditions.iter().filter(|it| it.holds(features) == value).map(|it| it.text.as_str());
        Some(texts.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty())
    };
    if let Some(missing) = listed(&directives.requires, false) {
        return Some(format!("Test requires the following unavailable features: {missing}"));
    }
    if let Some(present) = listed(&directives.unsupported, true) {
        return Some(format!("Test does not support the following features and/or targets: {present}"));
    }
    let needs_none = !limits.is_empty() && {
        let others = features - limits;
        directives.requires.iter().all(|it| it.holds(&others))
    };
    needs_none.then(|| "Test does not require any of the features specified in limit_to_features".to_owned())
}

/// Writes the RUN lines as a script, and returns the one command that has bash run it.
fn bash_step(test: &Test, run_lines: &[RunLine]) -> Result<(Vec<shell::Pipeline>, RunLine)> {
    let mut script = String::from(if test.config.pipefail { "set -o pipefail\n" } else { "" });
    for RunLine { line, text } in run_lines.iter().filter(|it| !it.text.is_empty()) {
        let announcement = format!("RUN: at line {line}: {text}");
        let text = reading_files_in_bash(text);
        script += &format!("printf '%s\\n' {} >&2\n{{ {text}\n}} || exit\n", quote(&announcement));
    }
    let file = test.scratch_file(".script");
    files::replace(&file, script.as_bytes())?;
    let path = file.to_string_lossy().replace('\'', r"'\''");
    let run_line = RunLine { line: 0, text: format!("/usr/bin/env bash '{path}'") };
    Ok((parse(test, &run_line)?, run_line))
}

/// Has bash carry out each `%{readfile:FILE}` of a command, and fail if there is no such file.
fn reading_files_in_bash(command: &str) -> String {
    let mut tests = String::new();
    let Ok(command) = shell::replace_readfiles(command, |file| {
        tests += &format!(" && test -e {file}");
        Ok::<_, Infallible>(format!("$(cat {file})"))
    });
    command + &tests
}
