//! `rac bisect functions`.

use std::path::{Path, PathBuf};

use clap::Args;
use rac_lit::Process;

use super::trials::{Subject, TrialFlags, Trials};
use super::{BAD_INPUT, Exit};
use crate::cli::files;
use crate::cli::input::{self, Point};
use crate::cli::pass_flags::TargetFlags;
use crate::mir::{Module, Source, TargetChoice};
use crate::workflow::bisect::mix::{Mixer, Parts};
use crate::workflow::bisect::search::Verdict;

pub const EXAMPLE: &str = "rac bisect functions good.mir bad.mir -- ./build-and-run.sh {}";

/// Find the fewest functions of BAD that make COMMAND fail when they are put into GOOD
#[derive(Args)]
#[command(after_help = format!("Example:\n  {EXAMPLE}"))]
pub struct Flags {
    /// A MIR or IR file on which COMMAND passes
    good: PathBuf,
    /// A MIR file with the same functions, on which it fails
    bad: PathBuf,
    /// Write GOOD, with the culprits from BAD, to this file
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    trials: TrialFlags,
    #[command(flatten)]
    target: TargetFlags,
}

pub fn bisect(process: &mut Process, flags: &Flags) -> Result<(), Exit> {
    let inputs = [&*flags.good, &flags.bad].into_iter().chain(flags.trials.command_files());
    files::keep_apart(process, inputs, flags.output.as_deref())?;
    let files = [&*flags.good, &flags.bad].map(|file| (file, Point::AfterAllocation));
    let (inputs, choice) = input::read(process, &flags.target, files)?;
    let sources = [inputs[0].source()?, inputs[1].source()?];
    let [good, bad] = [&inputs[0].name, &inputs[1].name];
    let parts = [Parts::of(&sources[0])?, Parts::of(&sources[1])?];
    let mixer = Mixer::new(&parts[0], &parts[1]).map_err(|message| Exit::error(process, BAD_INPUT, message))?;
    let all: Vec<usize> = (0..mixer.suspects.len()).collect();
    if all.is_empty() {
        return Err(Exit::error(process, BAD_INPUT, format!("no function differs between {good} and {bad}")));
    }
    if !mixer.shares_ir {
        check_foreign_ir(process, &mixer.mix(&all), &choice, [good, bad])?;
    }
    let trials = Trials::new(process, &flags.trials)?;
    let candidate = trials.scratch_file("candidate.mir");
    let test = |process: &mut Process, chosen: &[usize]| {
        files::write(process, &candidate, [mixer.mix(chosen).as_bytes()])?;
        trials.judge(process, &candidate)
    };
    let subject = Subject {
        noun: "function",
        suspects: mixer.suspects.iter().map(|suspect| suspect.name).collect(),
        ends: [&good, &bad].map(|file| format!("with the functions of {file}")),
        advice: "",
    };
    let culprits = trials.search(process, &subject, test)?.culprits;
    let lines: String = culprits.iter().map(|&culprit| format!("{}\n", subject.suspects[culprit])).collect();
    files::write(process, Path::new("-"), [lines.as_bytes()])?;
    if let Some(output) = &flags.output {
        files::write(process, output, [mixer.mix(&culprits).as_bytes()])?;
    }
    let others: Vec<usize> = all.into_iter().filter(|suspect| !culprits.contains(suspect)).collect();
    if !others.is_empty() && test(process, &others)?.0 == Verdict::Bad {
        let _ = writeln!(process.stderr, "the other functions of {bad} are bad too, so there is another cause");
    }
    Ok(())
}

/// A command would fail on a mixture that cannot be read, and blame the wrong function.
fn check_foreign_ir(
    process: &mut Process,
    mixture: &str,
    choice: &TargetChoice,
    [good, bad]: [&str; 2],
) -> Result<(), Exit> {
    let source = Source::new("the mixture", mixture.as_bytes())?;
    let difference = format!("the IR of {good} and {bad} differs outside its functions");
    if let Err(errors) = Module::open(&source, choice).and_then(|module| module.map_any_functions(drop)) {
        let advice = "make both from one MIR file, with -start-before or -run-pass";
        return Err(Exit::error(
            process,
            BAD_INPUT,
            format!("{difference}; {advice}\n{}", source.read_errors(&errors)),
        ));
    }
    let _ = writeln!(process.stderr, "warning: {difference}; every candidate has that part from {good}");
    Ok(())
}
