//! What the user sees of a reduction: its progress on stderr, and the best file so far.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use rac_lit::Process;
use rac_support::replace_with;

use super::Flags;
use crate::workflow::reduce::{Event, Search, Stop};

/// A step that takes longer than this reports as it goes.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// How many reasons for rejection the summary lists.
const REASONS_SHOWN: usize = 8;

pub struct Report<'r, 'p> {
    pub process: &'r mut Process<'p>,
    pub flags: &'r Flags,
    last_line: Instant,
}

impl<'r, 'p> Report<'r, 'p> {
    pub fn new(process: &'r mut Process<'p>, flags: &'r Flags) -> Self {
        Report { process, flags, last_line: Instant::now() }
    }

    pub fn say(&mut self, line: &str) {
        let _ = writeln!(self.process.stderr, "{line}");
        self.last_line = Instant::now();
    }

    pub fn line(&mut self, step: &str, news: impl std::fmt::Display, runs: usize) {
        self.say(&format!("{runs:>6} runs  {step:<18}{news}"));
    }

    pub fn save(&mut self, text: &str) -> Result<(), Stop> {
        let output = &self.flags.output;
        let saved = replace_with(&self.process.cwd.join(output), |file| file.write_all(text.as_bytes()));
        saved.map_err(|error| Stop::Failed(format!("cannot write {}: {error}", output.display())))
    }

    pub fn observe(&mut self, event: Event, runs: usize) -> Result<(), Stop> {
        let is_due = self.flags.verbose || self.last_line.elapsed() > HEARTBEAT;
        match event {
            Event::Finished { step, size } => self.line(step, size, runs),
            Event::Improved { step, best } => {
                self.save(&best.text)?;
                if is_due {
                    self.line(step, format_args!("so far {}", best.size), runs);
                }
            }
            Event::Rejected { step, items, reason } if is_due => {
                self.line(step, format_args!("without {} to {}, {reason}", items.start + 1, items.end), runs);
            }
            Event::Rejected { .. } => {}
        }
        Ok(())
    }

    pub fn summarize(&mut self, search: &Search, is_complete: bool) {
        let mut reasons: Vec<_> = search.reasons.iter().collect();
        reasons.sort_by_key(|&(_, count)| Reverse(count));
        if !reasons.is_empty() {
            self.say("rejected candidates:");
        }
        for (reason, count) in reasons.iter().take(REASONS_SHOWN) {
            self.say(&format!("{count:>6}  {reason}"));
        }
        let others: usize = reasons.iter().skip(REASONS_SHOWN).map(|&(_, count)| count).sum();
        if others > 0 {
            self.say(&format!("{others:>6}  for other reasons, which --verbose shows"));
        }
        let (output, state) = (self.flags.output.display(), if is_complete { "" } else { " is the best so far" });
        self.say(&format!("{output}{state}: {}, after {} runs", search.best.size, search.runs));
    }
}
