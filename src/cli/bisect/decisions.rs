//! `rac bisect decisions`. A candidate is what the default command writes under more refusals, so the flags that
//! replay the answer are the very flags that found it.

use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use rac_lit::Process;

use super::trials::{Subject, Trial, TrialFlags, Trials};
use super::{BAD_INPUT, Exit};
use crate::cli::arguments::suggestion;
use crate::cli::refusal_flags::RefusalFlags;
use crate::cli::{Failure, files, run_pass};
use crate::mir::Source;
use crate::pass::Record;
use crate::workflow::bisect::search::Verdict;
use crate::workflow::decision_log;

pub const EXAMPLE: &str = "rac bisect decisions -run-pass=register-coalescer test.mir -- ./build-and-run.sh {}";

#[derive(Args)]
#[group(skip)]
#[command(
    about = "Find the fewest decisions that make COMMAND fail when all others are refused",
    after_help = format!("Example:\n  {EXAMPLE}"),
    override_usage = "rac bisect decisions [FLAGS] [FILE] -- COMMAND...",
    disable_version_flag = true,
    mut_arg("output", |arg| arg.help("Write the output under the culprits alone to this file").hide_default_value(true)),
    mut_arg("decisions", |arg| arg.help("Write the log of that run to this file")),
    mut_arg("list_passes", |arg| arg.hide(true))
)]
pub struct Flags {
    /// Suspect only the decisions of these kinds, passes or functions, and leave the others alone
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    among: Vec<String>,
    #[command(flatten)]
    run: run_pass::Flags,
    #[command(flatten)]
    trials: TrialFlags,
}

pub fn bisect(process: &mut Process, Flags { among, run, trials }: Flags) -> Result<(), Exit> {
    let kept_files = [Some(run.output.clone()).filter(|path| path != Path::new("-")), run.decisions.clone()];
    let inputs = [&*run.file].into_iter().chain(trials.command_files());
    files::keep_apart(process, inputs, kept_files.iter().flatten().map(PathBuf::as_path))?;
    let trials = Trials::new(process, &trials)?;
    let mut passes = Passes::new(process, run, &trials)?;
    let (log, failure) = passes.logged_run(process, &RefusalFlags::default())?;
    let scope = scope(&among, &log).map_err(|message| Exit::error(process, BAD_INPUT, message))?;
    let suspects = suspects(&log, &among, &passes.given);
    if suspects.is_empty() {
        let nothing = || Exit::error(process, BAD_INPUT, "the passes take no decision that could be refused");
        return Err(failure.map_or_else(nothing, Exit::from));
    }
    passes.verdict_on_error = if failure.is_some() { Verdict::Bad } else { Verdict::Skip };
    let names = |chosen: &[usize]| chosen.iter().map(|&suspect| suspects[suspect].name.clone()).collect::<Vec<_>>();
    let only = |chosen: &[usize]| RefusalFlags { allow: names(chosen), ..scope.clone() };
    let subject = Subject {
        noun: "decision",
        suspects: suspects.iter().map(|record| record.name.as_str()).collect(),
        ends: [format!("with {}", scope.spelled()), "with every decision taken".to_string()],
        advice: "--among=KIND,PASS,FUNCTION narrows what is refused",
    };
    let culprits = trials.search(process, &subject, |process, chosen| passes.test(process, &only(chosen)))?.culprits;
    let (last_log, last_failure) = passes.logged_run(process, &only(&culprits))?;
    let as_taken = |&culprit: &usize| last_log.iter().find(|record| record.name == suspects[culprit].name);
    report(process, &culprits.iter().filter_map(as_taken).collect::<Vec<_>>(), &only(&culprits))?;
    for (scratch, kept) in [passes.candidate.clone(), passes.log.clone()].iter().zip(kept_files) {
        if let Some(kept) = kept.filter(|_| last_failure.is_none() || *scratch == passes.log) {
            let bytes = files::read(process, scratch)?;
            files::write(process, &kept, [&bytes[..]])?;
        }
    }
    let cure = RefusalFlags { refuse: names(&culprits), ..RefusalFlags::default() };
    let _ = match passes.test(process, &cure)?.0 {
        Verdict::Good => writeln!(process.stderr, "to avoid it, add: {}", cure.spelled()),
        Verdict::Bad => writeln!(process.stderr, "it is bad with only that refused too, so there is another cause"),
        Verdict::Skip => Ok(()),
    };
    Ok(())
}

/// The flags that refuse every suspect.
fn scope(among: &[String], log: &[Record]) -> Result<RefusalFlags, String> {
    let known = || log.iter().flat_map(groups_of);
    if let Some(word) = among.iter().find(|&word| known().all(|group| group != word)) {
        return Err(format!("no decision has '{word}' for its kind, pass or function{}", suggestion(word, known())));
    }
    let [refuse_kind, refuse_pass, refuse_function] = [0, 1, 2].map(|part| {
        among.iter().filter(|&word| log.iter().any(|record| groups_of(record)[part] == word)).cloned().collect()
    });
    Ok(RefusalFlags {
        refuse_kind,
        refuse_pass,
        refuse_function,
        refuse_all: among.is_empty(),
        ..RefusalFlags::default()
    })
}

fn groups_of(record: &Record) -> [&str; 3] {
    [&record.kind, &record.pass, &record.function]
}

/// What the command line refuses or allows stays so.
fn suspects<'l>(log: &'l [Record], among: &[String], given: &RefusalFlags) -> Vec<&'l Record> {
    let allowed = given.refusals(Vec::new()).allowed;
    let is_among = |record| among.is_empty() || among.iter().any(|word| groups_of(record).contains(&word.as_str()));
    log.iter().filter(|&record| record.taken && is_among(record) && !allowed.contains(&record.name)).collect()
}

fn report(process: &mut Process, culprits: &[&Record], replay: &RefusalFlags) -> Result<(), Failure> {
    for record in culprits {
        files::write(process, Path::new("-"), [format!("{}\t{}\n", record.name, record.instruction).as_bytes()])?;
        let _ = writeln!(process.stderr, "  because {}", record.justification());
    }
    let _ = writeln!(process.stderr, "to replay it, add: {}", replay.spelled());
    Ok(())
}

/// The default command, ready to run again and again.
struct Passes<'p> {
    flags: run_pass::Flags,
    /// The refusals of the command line.
    given: RefusalFlags,
    stdin: Vec<u8>,
    candidate: PathBuf,
    log: PathBuf,
    /// If the passes fail with every decision taken, that is the fault to find.
    verdict_on_error: Verdict,
    trials: &'p Trials<'p>,
}

impl<'p> Passes<'p> {
    fn new(process: &mut Process, mut flags: run_pass::Flags, trials: &'p Trials) -> Result<Passes<'p>, Failure> {
        let stdin = if flags.file == Path::new("-") { files::read(process, &flags.file)? } else { Vec::new() };
        let candidate = trials.scratch_file(&format!("candidate.{}", flags.extension()));
        flags.output.clone_from(&candidate);
        let (given, log) = (flags.passes.refusals.clone(), trials.scratch_file("decisions.jsonl"));
        Ok(Passes { flags, given, stdin, candidate, log, verdict_on_error: Verdict::Skip, trials })
    }

    fn run(&mut self, process: &Process, more: &RefusalFlags, is_logged: bool) -> Result<(), Failure> {
        self.flags.passes.refusals = self.given.and(more);
        self.flags.decisions = is_logged.then(|| self.log.clone());
        let Process { name, args, cwd, env, .. } = *process;
        let (stdin, stdout, stderr) = (&mut &self.stdin[..], &mut io::sink(), &mut io::sink());
        run_pass::transform(&mut Process { name, args, cwd, env, stdin, stdout, stderr }, &self.flags)
    }

    /// The decisions, and the error of the passes if they have one. Without a log, they did not even start.
    fn logged_run(
        &mut self,
        process: &mut Process,
        more: &RefusalFlags,
    ) -> Result<(Vec<Record>, Option<Failure>), Failure> {
        let failure = self.run(process, more, true).err();
        let bytes = files::read(process, &self.log).map_err(|unread| failure.clone().unwrap_or(unread))?;
        Ok((decision_log::read(&Source::new("the log", &bytes)?)?, failure))
    }

    fn test(&mut self, process: &Process, more: &RefusalFlags) -> Result<Trial, Exit> {
        match self.run(process, more, false) {
            Ok(()) => self.trials.judge(process, &self.candidate),
            Err(failure) => Ok((self.verdict_on_error, format!("the passes failed\n{failure}"))),
        }
    }
}
