//! `rac reduce`: shrinks a file for as long as a command finds it interesting.

mod emit_test;
mod report;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use rac_lit::Process;
use rac_support::Interrupt;
use regex::{Regex, RegexBuilder};

use super::input::{self, Point};
use super::pass_flags::TargetFlags;
use super::{Failure, arguments, files, finish};
use crate::mir::{Module, TargetChoice};
use crate::support::command::{UserCommand, scratch_folder};
use crate::workflow::reduce::{Candidate, Goal, Property, Search, Size, Stop};
use report::Report;

const EPILOGUE: &str = "\
{} in COMMAND is the candidate file; without one, that is the last argument. `rac` as its first word is this rac.
Without --fails, the command must exit with 0 for a candidate to be kept.

Exit status: 0 if SMALL is reduced, 1 on an error or if the property does not hold for FILE, 130 after Ctrl-C.
SMALL always holds the best file so far, and can be the FILE of another run.

Examples:
  rac reduce big.mir -o small.mir -- ./still-spills.sh {}
  rac reduce big.mir -o crash.mir --fails -- llc -run-pass=greedy -verify-machineinstrs -o /dev/null {}
  rac reduce big.mir -o wrong.mir --wrong -- rac -run-pass=greedy,virtregrewriter {}
  rac reduce big.mir -o test.mir --matches 'from %stack' --emit-test -- rac -run-pass=greedy {}";

/// Shrink a MIR file for as long as a command finds it interesting
#[derive(Parser)]
#[command(after_help = EPILOGUE)]
pub struct Flags {
    /// The MIR or IR file; `-` is stdin
    file: PathBuf,
    /// Where the best file so far is kept
    #[arg(short, value_name = "SMALL")]
    output: PathBuf,
    /// Keep what makes the command fail as it does on FILE: with the same status and first error
    #[arg(long)]
    fails: bool,
    /// Keep what makes the command, given `-o`, write MIR that `rac verify` finds wrong
    #[arg(long, conflicts_with = "fails")]
    wrong: bool,
    /// Keep what makes the command's stdout or stderr match; with --fails, in place of the first error
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = pattern)]
    matches: Option<Regex>,
    /// Make SMALL a lit test that runs llc with these flags [default: those of COMMAND, if that is rac or llc]
    #[arg(long, value_name = "FLAGS", num_args = 0..=1, require_equals = true)]
    emit_test: Option<Option<String>>,
    /// How many candidates to try at once [default: the number of processors]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The time limit of one run [default: ten times what the first took, and at least 10]
    #[arg(long, value_name = "SECONDS", value_parser = arguments::seconds)]
    timeout: Option<Duration>,
    /// Say of each candidate what became of it
    #[arg(short, long)]
    verbose: bool,
    /// The command that judges a candidate
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    target: TargetFlags,
}

fn pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).build()
}

impl Flags {
    fn goal(&self) -> Goal {
        match (self.fails, self.wrong) {
            (true, _) => Goal::Fails,
            (_, true) => Goal::Wrong,
            _ => Goal::Succeeds,
        }
    }
}

pub fn run(process: &mut Process) -> u8 {
    let flags = match arguments::parse::<Flags>(process, process.args, 1) {
        Ok(flags) => flags,
        Err(status) => return status,
    };
    let outcome = match read_input(process, &flags) {
        Ok((input, choice)) => reduce(process, &flags, input, &choice),
        Err(failure) => return finish(process, Err(failure)),
    };
    match outcome {
        Ok(()) => 0,
        Err(Stop::Interrupted(status)) => status,
        Err(Stop::Failed(message)) => {
            finish(process, Err(format!("{}: error: {}\n", process.name, message.trim_end())))
        }
    }
}

struct Input {
    text: String,
    size: Size,
    printed: Candidate,
}

fn read_input(process: &mut Process, flags: &Flags) -> Result<(Input, TargetChoice), Failure> {
    let file = &*flags.file;
    let ([input], mut choice) = input::read(process, &flags.target, [(file, Point::BeforeAllocation)])?;
    let kept = (input.is_from_ir || !files::is_in_place(process, file, &flags.output)).then_some(file);
    files::keep_apart(process, kept.into_iter().chain(flags.command.iter().map(Path::new)), [&*flags.output])?;
    let source = input.source()?;
    // The command is most likely the llc that wrote the file, so every candidate keeps that syntax.
    choice.syntax = choice.syntax.or(Module::open(&source, &choice).ok().map(|module| module.written_by()));
    let (printed, size) = Candidate::first(&source, &choice)?;
    Ok((Input { text: source.text().to_string(), size, printed }, choice))
}

fn reduce(process: &mut Process, flags: &Flags, input: Input, choice: &TargetChoice) -> Result<(), Stop> {
    if flags.output == Path::new("-") {
        return Err(Stop::Failed("-o must name a file, in which the best result so far is kept".to_string()));
    }
    let run_lines = emit_test::run_lines(process, flags).map_err(Stop::Failed)?;
    let (cwd, env, words) = (process.cwd, process.env, command_words(&flags.command)?);
    let interrupt = Interrupt::watch().map_err(|error| Stop::Failed(format!("cannot watch for Ctrl-C: {error}")))?;
    let scratch = scratch_folder(cwd, env).map_err(Stop::Failed)?;
    let jobs = flags.jobs.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get).min(1024);
    let files: Vec<PathBuf> = (0..jobs).map(|job| scratch.path().join(format!("candidate-{job}.mir"))).collect();
    let command = UserCommand { words: &words, cwd, env, time_limit: flags.timeout, interrupt: &interrupt };
    let mut property = Property { command, goal: flags.goal(), pattern: flags.matches.as_ref(), choice, failure: None };

    let mut report = Report::new(process, flags);
    report.line("input", input.size, 0);
    check_input(&mut property, &input, &files[0], &files::display_name(&flags.file))?;
    for failure in property.failure.iter() {
        report.say(&format!("the command {failure}"));
    }
    report.save(&input.printed.text)?;
    let mut search = Search::new(input.printed, &property, &files);
    let outcome = search.run(&mut |event, runs| report.observe(event, runs));
    report.summarize(&search, outcome.is_ok());
    outcome?;
    if let Some(rejection) = property.judge(&search.best.text, &files[0])? {
        let warning = format!("the command is flaky: on a second run with the result, {}", rejection.reason);
        report.say(&format!("{}: warning: {warning}", report.process.name));
    }
    run_lines.map_or(Ok(()), |run_lines| emit_test::finish(&mut report, &(run_lines + &search.best.text)))
}

fn command_words(command: &[OsString]) -> Result<Vec<OsString>, Stop> {
    let mut words = command.to_vec();
    if words[0] == "rac" {
        let own = std::env::current_exe();
        words[0] = own.map_err(|error| Stop::Failed(format!("cannot find its own executable: {error}")))?.into();
    }
    Ok(words)
}

/// The search starts from the input as rac prints it, so the property must hold for that.
fn check_input(property: &mut Property, input: &Input, file: &Path, name: &str) -> Result<(), Stop> {
    let Some(rejection) = property.calibrate(&input.printed.text, file)? else { return Ok(()) };
    let subject = match property.calibrate(&input.text, file)? {
        Some(_) => format!("the property does not hold for {name}"),
        None => format!("the property holds for {name}, but not once rac has printed it, without its comments"),
    };
    Err(Stop::Failed(format!("{subject}: {}\n{}", rejection.reason, rejection.output)))
}
