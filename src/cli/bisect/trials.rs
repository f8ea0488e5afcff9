//! What both bisections share: running COMMAND on candidates, telling how it goes, and stopping and resuming.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use rac_lit::Process;
use rac_support::{Interrupt, Temporary};

use super::{BAD_INPUT, Exit, NO_ANSWER};
use crate::cli::arguments::seconds;
use crate::support::command::{self, Ending, UserCommand};
use crate::workflow::bisect::search::{self, Answer, Stop, Verdict};
use crate::workflow::table::counted;

#[derive(Args)]
#[command(next_help_heading = "Running COMMAND")]
pub struct TrialFlags {
    /// Stop COMMAND after this long, and call that bad
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Go on from where the same command line was interrupted
    #[arg(long, value_name = "VERDICTS", value_parser = letters)]
    resume: Option<String>,
    /// Exits with 0 for good, 125 for "cannot tell", and anything else for bad; {} is the candidate file
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl TrialFlags {
    /// The words of COMMAND, some of which may name files that it reads.
    pub fn command_files(&self) -> impl Iterator<Item = &Path> {
        self.command.iter().map(Path::new)
    }
}

const SKIP_STATUS: i32 = 125;
/// `--resume` has the first letter of each.
const WORDS: [(Verdict, &str); 3] = [(Verdict::Good, "good"), (Verdict::Bad, "bad"), (Verdict::Skip, "skipped")];
/// How much of the output of a run, and how many suspects, a message shows.
const SHOWN_LINES: usize = 20;

fn letters(text: &str) -> Result<String, String> {
    let is_valid = text.chars().all(|letter| verdict_of(letter).is_some());
    is_valid.then(|| text.to_string()).ok_or("expected the letters g, b and s".to_string())
}

fn verdict_of(letter: char) -> Option<Verdict> {
    WORDS.iter().find(|(_, word)| word.starts_with(letter)).map(|&(verdict, _)| verdict)
}

fn word_for(verdict: Verdict) -> &'static str {
    WORDS.iter().find(|&&(known, _)| known == verdict).map_or("", |&(_, word)| word)
}

/// What is bisected.
pub struct Subject<'s> {
    /// What one suspect is called.
    pub noun: &'s str,
    pub suspects: Vec<&'s str>,
    /// What it means to choose no suspect, and all.
    pub ends: [String; 2],
    /// What to try if the command fails with no suspect.
    pub advice: &'s str,
}

/// A verdict, and the lines that tell what led to it.
pub type Trial = (Verdict, String);

pub struct Trials<'t> {
    flags: &'t TrialFlags,
    interrupt: Interrupt,
    folder: Temporary,
}

impl<'t> Trials<'t> {
    pub fn new(process: &Process, flags: &'t TrialFlags) -> Result<Trials<'t>, Exit> {
        let interrupt = Interrupt::watch().map_err(|error| Exit::error(process, BAD_INPUT, error))?;
        let folder = command::scratch_folder(process.cwd, process.env);
        Ok(Trials { flags, interrupt, folder: folder.map_err(|error| Exit::error(process, BAD_INPUT, error))? })
    }

    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn judge(&self, process: &Process, candidate: &Path) -> Result<Trial, Exit> {
        let (words, time_limit, interrupt) = (&self.flags.command, self.flags.timeout, &self.interrupt);
        let run = UserCommand { words, cwd: process.cwd, env: process.env, time_limit, interrupt }.run(candidate);
        let run = run.map_err(|error| Exit::error(process, BAD_INPUT, error))?;
        let verdict = match run.ending {
            Ending::Interrupted(status) => return Err(Exit { status, message: String::new() }),
            Ending::Exited(0) => Verdict::Good,
            Ending::Exited(SKIP_STATUS) => Verdict::Skip,
            _ => Verdict::Bad,
        };
        Ok((verdict, format!("the command {}\n{}", run.ending, run.last_lines(SHOWN_LINES))))
    }

    /// `test` makes the candidate that has some of the suspects, and judges it.
    pub fn search(
        &self,
        process: &mut Process,
        subject: &Subject,
        mut test: impl FnMut(&mut Process, &[usize]) -> Result<Trial, Exit>,
    ) -> Result<Answer, Exit> {
        let count = subject.suspects.len();
        let mut resumed = self.flags.resume.iter().flat_map(|letters| letters.chars()).filter_map(verdict_of);
        let mut progress = Progress::default();
        let result = search::search(count, |chosen| {
            self.interrupt.status().map_or(Ok(()), |status| Err(Exit { status, message: String::new() }))?;
            let earlier = resumed.next().map(|verdict| Ok((verdict, "--resume says so".to_string())));
            let (verdict, account) = earlier.unwrap_or_else(|| test(process, chosen))?;
            progress.note(chosen, verdict, account);
            let (run, of) = (progress.letters.len(), counted(count, subject.noun));
            let _ = writeln!(process.stderr, "run {run}: {} of {of}: {}", chosen.len(), word_for(verdict));
            Ok(verdict)
        });
        let answer = result.map_err(|stop| self.explain(process, subject, &progress, stop))?;
        for &suspect in &answer.unsure {
            let name = subject.suspects[suspect];
            let _ = writeln!(process.stderr, "warning: without {name} the run is skipped, so it may be innocent");
        }
        Ok(answer)
    }

    fn explain(&self, process: &Process, subject: &Subject, progress: &Progress, stop: Stop<Exit>) -> Exit {
        let Progress { letters, account, .. } = progress;
        let message = match stop {
            Stop::NoGoodEnd => format!("the good end is not good: {}, {account}{}", subject.ends[0], subject.advice),
            Stop::NoBadEnd => format!("the bad end is not bad: {}, {account}", subject.ends[1]),
            Stop::Flaky(verdicts) => {
                let [first, second] = verdicts.map(word_for);
                format!("the command is flaky: one candidate was {first}, and then {second}; the last time {account}")
            }
            Stop::TooManySkips => {
                format!("too many runs were skipped; the last time {account}{}", progress.smallest(subject))
            }
            Stop::Aborted(exit) if self.interrupt.status().is_some() => {
                let resume =
                    if letters.is_empty() { String::new() } else { format!("to go on, add --resume={letters}\n") };
                return Exit { message: format!("interrupted\n{}{resume}", progress.smallest(subject)), ..exit };
            }
            Stop::Aborted(exit) => return exit,
        };
        Exit::error(process, NO_ANSWER, message)
    }
}

#[derive(Default)]
struct Progress {
    /// One for each verdict so far.
    letters: String,
    /// Of the last run.
    account: String,
    smallest_bad: Option<Vec<usize>>,
}

impl Progress {
    fn note(&mut self, chosen: &[usize], verdict: Verdict, account: String) {
        self.letters += &word_for(verdict)[..1];
        self.account = account;
        if verdict == Verdict::Bad && self.smallest_bad.as_ref().is_none_or(|known| chosen.len() < known.len()) {
            self.smallest_bad = Some(chosen.to_vec());
        }
    }

    /// The last suspects of a failing set are the likeliest, since shorter prefixes passed or were not tried.
    fn smallest(&self, subject: &Subject) -> String {
        let Some(set) = &self.smallest_bad else { return String::new() };
        let hidden = set.len().saturating_sub(SHOWN_LINES);
        let names: String = set[hidden..].iter().map(|&suspect| format!("  {}\n", subject.suspects[suspect])).collect();
        let more = if hidden > 0 { "  ...\n" } else { "" };
        format!("the smallest set that was bad has {}:\n{more}{names}", counted(set.len(), subject.noun))
    }
}
