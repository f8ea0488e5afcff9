//! The default command, and `llc`: read MIR, run passes, print MIR or emit code.

mod advice;
mod attempt;
mod timing;
mod warnings;

use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};
use rac_lit::Process;

use super::arguments::{self, suggestion};
use super::pass_flags::{PassFlags, TargetFlags};
use super::{COMMANDS, Failure, files, finish, llc_flags, registry};
use crate::backend::emit::{self, Emitter, Format};
use crate::backend::{self, known};
use crate::mir::{Diagnostic, Function, Module, Source, print};
use crate::pass::{Outcome, Pipeline};
use crate::workflow::decision_log;
use attempt::Attempt;
use timing::timing_report;
use warnings::{unknown_target_names, unmet_names};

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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FileType {
    Asm,
    Obj,
    Null,
}

impl FileType {
    fn format(self) -> Option<Format> {
        match self {
            FileType::Asm => Some(Format::Text),
            FileType::Obj => Some(Format::Object),
            FileType::Null => None,
        }
    }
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
        let mut outcome = match admit(&function, emitter, &flags.passes) {
            Err(refusal) => Outcome { errors: vec![refusal], ..Outcome::default() },
            Ok(()) => pipeline.run(&mut function),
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

/// Refuses a function that cannot be emitted, or that needs one of llc's passes that this run would pass over.
fn admit(function: &Function, emitter: Option<&Emitter>, passes: &PassFlags) -> Result<(), Diagnostic> {
    emitter.map_or(Ok(()), |emitter| emitter.admit(function))?;
    let passes_over = |step| passes.as_stretch().is_some_and(|stretch| stretch.includes(step));
    let Some(request) = known::requests(function).find(|request| passes_over(request.pass)) else {
        return Ok(());
    };
    Err(backend::refusal(
        function,
        None,
        &format!("{}, which the attribute {} asks for", request.work, request.attribute),
    ))
}

/// Runs the default command with the arguments of `process`, and returns its exit status.
pub fn run(process: &mut Process) -> u8 {
    let args = match llc_flags::relevant(process.args, true) {
        Ok(_) if process.args.is_empty() => vec!["--help".into()],
        Ok(args) => args,
        Err(failure) => return finish(process, Err(failure)),
    };
    arguments::run(
        process,
        &args,
        |process, flags: Flags| {
            if flags.list_passes { list_passes(process) } else { transform(process, &flags) }
        },
    )
}

fn list_passes(process: &mut Process) -> Result<(), Failure> {
    let lines: Vec<_> = registry::passes()
        .map(|pass| format!("{:<60}{}\n", pass.names().collect::<Vec<_>>().join(", "), pass.title))
        .collect();
    files::write(process, Path::new("-"), lines.iter().map(String::as_bytes))
}

pub fn transform(process: &mut Process, flags: &Flags) -> Result<(), Failure> {
    let pipeline = mistyped_command(process, &flags.file).map_or_else(|| flags.passes.pipeline(), Err);
    let mut pipeline = pipeline.map_err(|message| format!("{}: error: {message}\n", process.name))?;
    pipeline.records_decisions = flags.decisions.is_some();
    files::keep_apart(process, [&*flags.file], flags.decisions.as_deref())?;
    let writes_mir = !flags.passes.runs_to_end() && flags.filetype != FileType::Null;
    let input = (!writes_mir || !files::is_in_place(process, &flags.file, &flags.output)).then_some(&*flags.file);
    files::keep_apart(process, input, flags.decisions.as_deref().into_iter().chain([&*flags.output]))?;
    let (name, bytes, choice) =
        (files::display_name(&flags.file), files::map(process, &flags.file)?, flags.target.choice(process));
    let source = Source::new(&name, &bytes)?;
    let module = Module::open(&source, &choice).map_err(|errors| source.read_errors(&errors))?;
    let attempt = Attempt {
        source: &source,
        module: &module,
        passes: &flags.passes,
        program: process.name,
        args: process.args,
        file: &flags.file,
    };
    let failure = |error| attempt.failure([&error].into_iter());
    let format = flags.filetype.format().filter(|_| flags.passes.runs_to_end());
    let mut log = unknown_target_names(&module, &choice, format.is_some())
        .map_err(|message| format!("{}: error: {message}\n", process.name))?;
    let emitter = format.map(|format| Emitter::new(&module, &flags.code, format)).transpose().map_err(failure)?;
    let functions = module.map_functions(|function| Done::new(function, &pipeline, emitter.as_ref(), flags));
    let functions = functions.map_err(|errors| source.read_errors(&errors))?;
    let steered = pipeline.tuning.steering.check_functions(functions.iter().map(|done| done.name.as_str()));
    steered.map_err(|message| format!("{}: error: {message}\n", process.name))?;
    log.extend(functions.iter().map(|done| done.outcome.log.as_str()));
    let errors = attempt.failure(functions.iter().flat_map(|done| &done.outcome.errors));
    if errors.is_empty() {
        log += &unmet_names(process.name, &pipeline, &functions);
        if emitter.as_ref().is_some_and(Emitter::drops_debug_info) {
            log += &format!("{name}: warning: debug info is dropped: rac emits none\n");
        }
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
    if file.extension().is_some() {
        return None;
    }
    let command = suggestion(&file.to_string_lossy(), COMMANDS.iter().map(|command| command.name));
    let is_typo = !command.is_empty() && !process.cwd.join(file).exists();
    is_typo.then(|| format!("unknown command '{}'{command}", file.display()))
}
