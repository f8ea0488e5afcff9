//! What is printed while tests run.

use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};

use super::{STARS, from_folder, shown_name};
use crate::Process;
use crate::discovery::Test;
use crate::error::Result;
use crate::job::Job;
use crate::options::Options;
use crate::shell::quote;
use crate::verdict::Outcome;

pub struct Console<'a> {
    options: &'a Options,
    executable: &'a Path,
    /// It draws on the real stderr, and only if that is a terminal.
    bar: ProgressBar,
    selected: usize,
    pub finished: usize,
    pub failures: usize,
}

impl<'a> Console<'a> {
    pub fn new(options: &'a Options, executable: &'a Path, selected: usize) -> Self {
        let bar = if options.no_progress_bar || Job::current().is_some() {
            ProgressBar::hidden()
        } else {
            let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}");
            ProgressBar::new(selected as u64).with_style(style.expect("the template is valid"))
        };
        Self { options, executable, bar, selected, finished: 0, failures: 0 }
    }

    pub fn announce(&self, discovered: usize, workers: usize, process: &mut Process) -> Result<()> {
        let selected = self.selected;
        let of = if selected < discovered { format!(" of {discovered}") } else { String::new() };
        process.print(format!("-- Testing: {selected}{of} tests, {workers} workers --\n").as_bytes())?;
        self.bar.tick();
        Ok(())
    }

    pub fn result(&mut self, test: &Test, outcome: &Outcome, process: &mut Process) -> Result<()> {
        self.finished += 1;
        if outcome.verdict.is_failure() {
            self.failures += 1;
            self.bar.set_message(format!("{} failed", self.failures));
        }
        self.bar.inc(1);
        let mut text = String::new();
        if self.options.print_result_after.covers(outcome.verdict) {
            text = self.describe(test, outcome, process.cwd);
        }
        text.extend(outcome.update.iter().map(|update| format!("  {update}\n")));
        if text.is_empty() { Ok(()) } else { self.bar.suspend(|| process.print(text.as_bytes())) }
    }

    fn describe(&self, test: &Test, outcome: &Outcome, cwd: &Path) -> String {
        let (name, verdict) = (shown_name(test, self.options, cwd), outcome.verdict);
        let attempts = outcome.attempts.map(|(made, allowed)| format!(", {made} of {allowed} attempts"));
        let (code, attempts) = (verdict.code(), attempts.unwrap_or_default());
        let mut text = format!("{code}: {name} ({} of {}{attempts})\n", self.finished, self.selected);
        if self.options.test_output.covers(verdict) {
            if verdict.is_failure() {
                text += &format!("{STARS} TEST '{name}' FAILED {STARS}\n");
            }
            text += &format!("{}\n{STARS}\n", outcome.log);
        }
        if verdict.is_failure() {
            text += &format!("  to reproduce: {}\n", self.command_for(test, cwd));
        }
        text
    }

    /// A command that runs only this test, with the flags that bear on its verdict.
    fn command_for(&self, test: &Test, cwd: &Path) -> String {
        let options = self.options;
        let mut words = vec![self.executable.display().to_string(), "lit".to_owned(), "-v".to_owned()];
        words.extend(options.params.iter().map(|param| format!("--param={param}")));
        words.extend(options.path.iter().map(|folder| format!("--path={}", folder.display())));
        words.extend(options.timeout.map(|limit| format!("--timeout={}", limit.as_secs_f64())));
        if options.config_prefix != "lit" {
            words.push(format!("--config-prefix={}", options.config_prefix));
        }
        let path = from_folder(&test.suite.home.join(&test.path), cwd);
        words.push(if path.starts_with(['-', '@']) { format!("./{path}") } else { path });
        words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
    }
}

impl Drop for Console<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
