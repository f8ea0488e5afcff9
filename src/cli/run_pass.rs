//! The default command, and `llc`: read MIR, run passes, print MIR or emit code.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use rac_lit::Process;

use super::arguments::{self, suggestion};
use super::output::{Attempt, FileType};
use super::pass_flags::{PassFlags, TargetFlags};
use super::{COMMANDS, Failure, files, llc_flags};
use crate::emit::{self, Emitter};
use crate::mir::{Function, Module, Source, TargetChoice, print};
use crate::passes::{Outcome, PASSES, Pipeline};
use crate::target::Target;
use crate::workflow::decision_log;

/// A workbench for register allocation on LLVM MIR
#[derive(Parser)]
#[command(name = "rac", version, after_help = more_help(), override_usage = USAGE)]
pub struct Flags {
    /// The MIR file; `-` is stdin
    #[arg(default_value = "-")]
    pub file: PathBuf,
    /// Where the output goes; `-` is stdout
    #[arg(short, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// The language of the input
    #[arg(short = 'x', value_parser = ["mir"], hide = true)]
    language: Option<String>,
    /// What a pipeline that runs to its end writes; `null` is nothing, wherever it stops
    #[arg(long, value_name = "TYPE", default_value = "asm")]
    filetype: FileType,
    /// Leave out of the MIR what reading it would fill in
    #[arg(long)]
    simplify_mir: bool,
    /// Print each pass's time to stderr, summed over the threads
    #[arg(long)]
    time_passes: bool,
    /// Log every decision to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub decisions: Option<PathBuf>,
    /// Print the names of the passes
    #[arg(long)]
    list_passes: bool,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    pub passes: PassFlags,
    #[command(flatten)]
    code: emit::Options,
}

impl Flags {
    /// What the name of the output should end in.
    pub fn extension(&self) -> &'static str {
        match (self.passes.runs_to_end(), self.filetype) {
            (false, _) => "mir",
            (true, FileType::Obj) => "o",
            (true, _) => "s",
        }
    }
}

const USAGE: &str = "\
rac run-pass=PASS,... [FLAGS] [FILE]
       rac -start-before=PASS [FLAGS] [FILE]
       rac COMMAND ...";

const EPILOGUE: &str = "\
`rac COMMAND --help` describes each. Flags take one dash or two, and `=` or a space.

Examples:
  rac run-pass=register-coalescer -debug-only=regalloc test.mir -o out.mir
  rac -start-before=greedy test.mir -o test.s";

fn more_help() -> String {
    let commands: String = COMMANDS.iter().map(|it| format!("  {:<15}{}\n", it.name, it.summary)).collect();
    format!("Commands:\n{commands}\n{EPILOGUE}")
}

/// What became of one function.
struct Done {
    name: String,
    outcome: Outcome,
    /// Its MIR, if that is the output.
    text: Vec<u8>,
    code: Option<emit::Part>,
}

impl Done {
    fn new(mut function: Function, pipeline: &Pipeline, emitter: Option<&Emitter>, flags: &Flags) -> Done {
        let mut outcome = match emitter.map(|emitter| emitter.admit(&function)) {
            Some(Err(refusal)) => Outcome { errors: vec![refusal], ..Outcome::default() },
            _ => pipeline.run(&mut function),
        };
        let (mut text, mut code) = (Vec::new(), None);
        if outcome.errors.is_empty() && flags.filetype != FileType::Null {
            match emitter.map(|emitter| emitter.function(&function)) {
                Some(Ok(part)) => code = Some(part),
                Some(Err(error)) => outcome.errors.push(error),
                None => text = print::function(&function, flags.simplify_mir),
            }
        }
        Done { name: function.name.into_owned(), outcome, text, code }
    }
}

pub fn run(process: &mut Process) -> u8 {
    let args =
        if process.args.is_empty() { vec!["--help".into()] } else { llc_flags::relevant_to_emitting(process.args) };
    arguments::run(
        process,
        &args,
        |process, flags: Flags| {
            if flags.list_passes { list_passes(process) } else { transform(process, &flags) }
        },
    )
}

fn list_passes(process: &mut Process) -> Result<(), Failure> {
    let lines: Vec<_> = PASSES
        .iter()
        .map(|pass| format!("{:<60}{}\n", pass.names().collect::<Vec<_>>().join(", "), pass.title))
        .collect();
    files::write(process, Path::new("-"), lines.iter().map(String::as_bytes))
}

pub fn transform(process: &mut Process, flags: &Flags) -> Result<(), Failure> {
    let pipeline = mistyped_command(process, &flags.file).map_or_else(|| flags.passes.pipeline(), Err);
    let mut pipeline = pipeline.map_err(|message| format!("{}: error: {message}\n", process.name))?;
    pipeline.records_decisions = flags.decisions.is_some();
    let (name, bytes, choice) =
        (files::display_name(&flags.file), files::read(process, &flags.file)?, flags.target.choice());
    let source = Source::new(&name, &bytes)?;
    let module = Module::open(&source, &choice).map_err(|errors| source.read_errors(&errors))?;
    let mut log = unknown_target_names(&module, &choice);
    let attempt = Attempt {
        source: &source,
        module: &module,
        pipeline: &pipeline,
        program: process.name,
        args: process.args,
        file: &flags.file,
    };
    let failure = |error| attempt.failure([&error].into_iter());
    let format = flags.filetype.format().filter(|_| flags.passes.runs_to_end());
    let emitter = format.map(|format| Emitter::new(&module, &flags.code, format)).transpose().map_err(failure)?;
    let functions = module.map_functions(|function| Done::new(function, &pipeline, emitter.as_ref(), flags));
    let functions = functions.map_err(|errors| source.read_errors(&errors))?;
    log.extend(functions.iter().map(|done| done.outcome.log.as_str()));
    let errors = attempt.failure(functions.iter().flat_map(|done| &done.outcome.errors));
    if errors.is_empty() {
        log += &unmet_names(process.name, &pipeline, &functions);
        let losses = emitter.iter().flat_map(|emitter| emitter.warnings(functions.iter().map(|done| &*done.name)));
        log.extend(losses.map(|loss| format!("{name}: warning: {loss}\n")));
    }
    if flags.time_passes {
        log += &timing_report(&pipeline, &functions);
    }
    let _ = process.stderr.write_all(log.as_bytes());
    if let Some(path) = &flags.decisions {
        let text = decision_log::write(functions.iter().flat_map(|done| &done.outcome.decisions));
        files::write(process, path, [&text[..]])?;
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    if let Some(emitter) = emitter {
        let pieces = emitter.finish(&name, functions.into_iter().filter_map(|done| done.code).collect());
        return files::write(process, &flags.output, pieces.map_err(failure)?.iter().map(Vec::as_slice));
    }
    let documents: Vec<_> = functions.iter().map(|done| (done.name.as_str(), &done.text[..])).collect();
    let pieces = if flags.filetype == FileType::Null { Vec::new() } else { print::file(&module, &name, &documents) };
    files::write(process, &flags.output, pieces.iter().map(|piece| &**piece))
}

/// The error for a first argument that is no file, and close to the name of a command.
fn mistyped_command(process: &Process, file: &Path) -> Option<String> {
    let command = suggestion(&file.to_string_lossy(), COMMANDS.iter().map(|command| command.name));
    let is_typo = !command.is_empty() && file.extension().is_none() && !process.cwd.join(file).exists();
    is_typo.then(|| format!("unknown command '{}'{command}", file.display()))
}

/// llc's warnings for a processor or a feature that the target does not have.
fn unknown_target_names(module: &Module, choice: &TargetChoice) -> String {
    let target = Target::of(module.triple.arch);
    let features = choice.features.split(',').map(|item| ("feature", item, target.feature_names()));
    let mut warnings = String::new();
    for (what, item, names) in [("processor", choice.cpu.as_str(), target.cpu_names())].into_iter().chain(features) {
        let name = item.trim_start_matches(['+', '-']);
        if !name.is_empty() && names.find(name).is_none() {
            let _ = writeln!(
                warnings,
                "'{item}' is not a recognized {what} for this target (ignoring {what}){}",
                suggestion(name, names.iter())
            );
        }
    }
    warnings
}

/// Warnings for the names on the command line that matched nothing, as a misspelled one would not.
fn unmet_names(program: &str, pipeline: &Pipeline, functions: &[Done]) -> String {
    let met: rustc_hash::FxHashSet<&String> = functions.iter().flat_map(|done| &done.outcome.met_names).collect();
    let given = pipeline.refusals.names.union(&pipeline.refusals.allowed);
    let mut decisions: Vec<_> = given.filter(|name| !met.contains(name)).map(|name| ("decision", name)).collect();
    decisions.sort();
    let named = pipeline.refusals.functions.iter().chain(&pipeline.watched);
    let absent = named.filter(|&name| functions.iter().all(|done| done.name != *name)).map(|name| ("function", name));
    absent.chain(decisions).map(|(what, name)| format!("{program}: warning: no {what} is named '{name}'\n")).collect()
}

fn timing_report(pipeline: &Pipeline, functions: &[Done]) -> String {
    let seconds = |position: usize| {
        functions.iter().filter_map(|done| done.outcome.times.get(position)).sum::<Duration>().as_secs_f64()
    };
    let total: f64 = (0..pipeline.passes.len()).map(seconds).sum();
    let rule = format!("==={}===\n", "-".repeat(73));
    let mut report = format!("{rule}{:^79}\n{rule}   ---Wall Time---  --- Name ---\n", "Pass execution timing report");
    let rows = pipeline.passes.iter().enumerate().map(|(position, pass)| (seconds(position), pass.title));
    for (time, title) in rows.chain([(total, "Total")]) {
        let _ = writeln!(report, "{time:9.4} ({:5.1}%)  {title}", 100.0 * time / total.max(f64::MIN_POSITIVE));
    }
    report
}
