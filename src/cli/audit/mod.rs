//! `rac audit`: the equivalence checker, on the compiles of the user's LLVM.

mod command;
mod inputs;
mod records;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory, FromArgMatches, Parser};
use rac_lit::Process;
use rac_support::flags;

use super::pass_flags::TargetFlags;
use super::{Failure, arguments, files};
use crate::llvm::{Compile, Release, split_llc_words};
use crate::mir::TargetChoice;
use crate::support::command::Host;
use crate::support::flags::for_clap;
use crate::workflow::audit::{Results, Status};
pub use command::{in_own_process, run_as_launcher};

const USAGE: &str = "\
rac audit [OPTIONS] [LLC's FLAGS] <FILE.ll|FILE.bc|FILE.mir|FOLDER>...
       rac audit [OPTIONS] -- <clang|rustc> [ARGUMENT]...
       rac audit [--json] --summary <DIR>";

const EPILOGUE: &str = "\
Any other flag is llc's. In a folder, and for a file that is given no flags, those of each test's RUN lines are taken.
After `--`, the command also does its usual work.

Examples:
  rac audit -mtriple=aarch64 -O2 a.ll
  rac audit --keep=found llvm/test/CodeGen/RISCV
  rac audit -- clang -O2 -g -c a.c
  RAC_AUDIT_RECORD=$PWD/audit make CC='rac audit -- clang' && rac audit --summary=audit";

/// Prove that LLVM's passes from phi elimination through register allocation keep the values of a real compile
///
/// Exits with 0 if all functions are proved, 1 if any is wrong, 2 if it could not look at a compile, and 3 if some are
/// undecided.
#[derive(Parser)]
#[command(override_usage = USAGE, after_help = EPILOGUE)]
pub struct Flags {
    /// The llc to audit [default: $RAC_LLC, else llc or llc-N on the PATH]
    #[arg(long, value_name = "LLC")]
    llc: Option<PathBuf>,
    /// Use the tables of this version of LLVM [default: the compiler's]
    #[arg(long, value_name = "VERSION", value_parser = Release::parse)]
    llvm: Option<Release>,
    /// Print every verdict as JSON
    #[arg(long)]
    json: bool,
    /// Leave a reduced lit test here for each wrong function [default: $RAC_AUDIT_KEEP]
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// After `--`: store the results here, print nothing, and exit as the command does [default: $RAC_AUDIT_RECORD]
    #[arg(long, value_name = "DIR", requires = "command")]
    record: Option<PathBuf>,
    /// Report the results that a build has recorded here
    #[arg(long, value_name = "DIR", conflicts_with_all = ["command", "inputs"])]
    summary: Option<PathBuf>,
    /// How many compilers to run at once [default: the number of processors]
    #[arg(short = 'j', long, visible_alias = "workers", value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Split the files into M shards [default: $LIT_NUM_SHARDS]
    #[arg(long, value_name = "M")]
    num_shards: Option<NonZeroUsize>,
    /// Audit shard N, counted from 1 [default: $LIT_RUN_SHARD]
    #[arg(long, value_name = "N")]
    run_shard: Option<NonZeroUsize>,
    /// Show no progress bar
    #[arg(long)]
    no_progress_bar: bool,
    /// IR, bitcode, MIR, or a folder of them; `-` is IR on stdin
    #[arg(value_name = "FILE", required_unless_present_any = ["command", "summary"], conflicts_with = "command")]
    inputs: Vec<PathBuf>,
    /// The command of clang or rustc
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

const NO_STEP: &str = "the compile runs none of the passes that rac examines";
const COULD_NOT_LOOK: u8 = Status::CouldNotLook as u8;

pub fn run(process: &mut Process) -> u8 {
    let (own, for_llc) = separate(process);
    let flags = match arguments::parse::<Flags>(process, &own, COULD_NOT_LOOK) {
        Ok(flags) => flags,
        Err(status) => return status,
    };
    audit(process, flags, &for_llc).unwrap_or_else(|message| {
        let _ = writeln!(process.stderr, "{}: error: {}", process.name, message.trim_end());
        COULD_NOT_LOOK
    })
}

fn audit(process: &mut Process, mut flags: Flags, for_llc: &[OsString]) -> Result<u8, String> {
    for (folder, variable) in [(&mut flags.keep, "RAC_AUDIT_KEEP"), (&mut flags.record, "RAC_AUDIT_RECORD")] {
        if let Some(path) = Host::of(process).var(variable).map(Path::new).filter(|_| folder.is_none()) {
            if path.is_relative() {
                return Err(format!("{variable} must be an absolute path, since a build compiles in many folders"));
            }
            *folder = Some(path.into());
        }
    }
    match (&flags.summary, for_llc.first()) {
        (_, Some(flag)) if flags.inputs.is_empty() => Err(format!("unexpected argument '{}'", flag.display())),
        (Some(folder), _) => Ok(report(process, &flags, &records::read(process.cwd, folder)?)),
        _ if flags.command.is_empty() => inputs::audit(process, &flags, for_llc),
        _ => command::audit(process, &flags),
    }
}

/// The words for [`Flags`], and llc's flags.
fn separate(process: &Process) -> (Vec<OsString>, Vec<OsString>) {
    let end = process.args.iter().position(|word| word == "--").unwrap_or(process.args.len());
    let (mut own, mut others, command) = (Vec::new(), Vec::new(), Flags::command());
    let mut words = process.args[..end].iter().cloned();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let (name, value) = flags::split(&text).unwrap_or_default();
        let is_job_count = name.strip_prefix('j').is_some_and(|count| count.parse::<usize>().is_ok());
        match known_as(&command, name) {
            Some(flag) => {
                let needs_next = value.is_none() && flag.get_action().takes_values();
                own.push(word);
                own.extend(if needs_next { words.next() } else { None });
            }
            None if is_job_count || name == "h" || name == "help" => own.push(word),
            None => others.push(word),
        }
    }
    let (for_llc, inputs) =
        split_llc_words(&others, |word| inputs::is_compiled(word) || process.cwd.join(word).exists());
    own.extend(inputs.into_iter().map(OsString::from));
    own.extend_from_slice(&process.args[end..]);
    (own, for_llc)
}

fn known_as<'c>(command: &'c clap::Command, name: &str) -> Option<&'c clap::Arg> {
    command.get_arguments().find(|flag| {
        let mut names = flag.get_long().into_iter().chain(flag.get_all_aliases().into_iter().flatten());
        names.any(|long| long == name) || flag.get_short().is_some_and(|short| name == short.to_string())
    })
}

/// How to read the states of `compile`. They name their processor and features themselves, wherever those came from.
pub fn target_of(compile: &Compile, llvm: Option<Release>, host: Host) -> Result<TargetChoice, String> {
    let command = TargetFlags::augment_args(clap::Command::new("llc")).no_binary_name(true).args_override_self(true);
    let bears_on_target = |flag: &String| {
        flags::split(flag).is_some_and(|(name, value)| known_as(&command, name).is_some() && value != Some("native"))
    };
    let words: Vec<OsString> = compile.llc_flags().into_iter().filter(bears_on_target).map(OsString::from).collect();
    let words = for_clap(&command, &words);
    let parsed = command.try_get_matches_from(words).and_then(|matches| TargetFlags::from_arg_matches(&matches));
    let headline = |error: clap::Error| error.to_string().lines().next().unwrap_or("").replace("error: ", "");
    let mut target = parsed.map_err(headline)?;
    target.llvm = llvm;
    Ok(target.choice_for(host, compile.version()?))
}

/// Runs `work` on as many threads as `-j` asks for.
fn with_jobs<R: Send>(flags: &Flags, work: impl FnOnce() -> R + Send) -> Result<R, String> {
    let Some(jobs) = flags.jobs else { return Ok(work()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.get().min(1024)).build();
    Ok(pool.map_err(|error| format!("cannot start {jobs} threads: {error}"))?.install(work))
}

fn rendered(flags: &Flags, results: &Results) -> String {
    if flags.json { results.as_json() } else { results.as_text() }
}

/// Prints the results, and returns the status.
fn report(process: &mut Process, flags: &Flags, results: &Results) -> u8 {
    let _ = process.stderr.write_all(results.complaints(process.name).as_bytes());
    let written: Result<(), Failure> = files::write(process, Path::new("-"), [rendered(flags, results).as_bytes()]);
    match written {
        Ok(()) => results.status() as u8,
        Err(failure) => super::finish(process, Err(failure)) * COULD_NOT_LOOK,
    }
}
