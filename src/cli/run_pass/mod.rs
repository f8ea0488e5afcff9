//! The default command: read MIR or IR, run passes, print MIR or emit code.

mod handover;
mod legs;
mod timing;
mod warnings;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};

use clap::{Parser, ValueEnum};
use rac_lit::Process;

use super::arguments::{self, Quick, suggestion};
use super::input::{self, Ir, Point};
use super::pass_flags::{PassFlags, TargetFlags};
use super::{COMMANDS, Failure, files, finish, registry};
use crate::backend::emit::{self, Emitter, Format};
use crate::mir::{Module, Source};
use handover::Handover;
use legs::{Halt, Report, Run};
use warnings::unknown_target_names;

/// A workbench for register allocation on LLVM MIR
#[derive(Parser, Clone)]
#[command(name = "rac", version, after_help = more_help(), override_usage = USAGE)]
pub struct Flags {
    /// The MIR or IR file; `-` is stdin
    #[arg(default_value = "-")]
    pub file: PathBuf,
    /// Where the output goes; `-` is stdout
    #[arg(short, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    /// The language of the input, which its content tells anyway
    #[arg(short = 'x', value_parser = ["mir", "ir"], hide = true)]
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
    /// llc's flag, unless that is its default.
    fn flag(self) -> Option<&'static str> {
        match self {
            FileType::Asm => None,
            FileType::Obj => Some("-filetype=obj"),
            FileType::Null => Some("-filetype=null"),
        }
    }
}

impl Flags {
    /// That of the code, if the output is code.
    fn format(&self) -> Option<Format> {
        match self.filetype {
            _ if !self.passes.runs_to_end() => None,
            FileType::Asm => Some(Format::Text),
            FileType::Obj => Some(Format::Object),
            FileType::Null => None,
        }
    }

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
  rac -start-before=greedy test.mir -o test.s
  rac -regalloc=linear-scan test.ll -o test.s";

fn more_help() -> String {
    let commands: String = COMMANDS.iter().map(|it| format!("  {:<15}{}\n", it.name, it.summary)).collect();
    format!("Commands:\n{commands}\n{EPILOGUE}")
}

thread_local! {
    static HAS_RUN: Cell<bool> = const { Cell::new(false) };
    static QUICK: RefCell<Quick<Flags>> = RefCell::new(Quick::new());
}

/// Runs the default command with the arguments of `process`, and returns its exit status.
pub fn run(process: &mut Process) -> u8 {
    let help = ["--help".into()];
    let args = if process.args.is_empty() { &help } else { process.args };
    let command = |process: &mut Process, flags: Flags| match flags.list_passes {
        true => input::refuse_unknown_flags(&flags.target.llc).and_then(|()| list_passes(process)),
        false => transform(process, &flags),
    };
    // Setting the quick parser up pays only on a thread that runs this command again.
    let is_repeated = HAS_RUN.replace(true);
    match is_repeated.then(|| QUICK.with_borrow_mut(|quick| quick.parse(args, process.cwd))).flatten() {
        Some(flags) => {
            let result = command(process, flags);
            finish(process, result)
        }
        None => arguments::run(process, args, command),
    }
}

fn list_passes(process: &mut Process) -> Result<(), Failure> {
    let lines: Vec<_> = registry::passes()
        .map(|pass| format!("{:<60}{}\n", pass.names().collect::<Vec<_>>().join(", "), pass.title))
        .collect();
    files::write(process, Path::new("-"), lines.iter().map(String::as_bytes))
}

pub fn transform(process: &mut Process, flags: &Flags) -> Result<(), Failure> {
    let pipeline = mistyped_command(process, &flags.file).map_or_else(|| flags.passes.pipeline(), Err);
    pipeline.map_err(|message| format!("{}: error: {message}\n", process.name))?;
    files::keep_apart(process, [&*flags.file], flags.decisions.as_deref())?;
    let bytes = files::map(process, &flags.file)?;
    let is_ir = input::is_ir(&flags.file, &bytes);
    let replaces_mir = !is_ir && !flags.passes.runs_to_end() && flags.filetype != FileType::Null;
    let input = (!replaces_mir || !files::is_in_place(process, &flags.file, &flags.output)).then_some(&*flags.file);
    files::keep_apart(process, input, flags.decisions.as_deref().into_iter().chain([&*flags.output]))?;
    let mut run = Run { process, flags, report: Report::default() };
    let result = if is_ir { transform_ir(&mut run, &bytes) } else { transform_mir(&mut run, &bytes) };
    run.flush().and(result)
}

fn transform_mir(run: &mut Run, bytes: &[u8]) -> Result<(), Failure> {
    let flags = run.flags;
    input::refuse_unknown_flags(&flags.target.llc)?;
    let (name, choice, stretch) = (
        files::display_name(&flags.file),
        flags.passes.complete(flags.target.choice(run.process)),
        flags.passes.as_stretch(),
    );
    let source = Source::new(&name, bytes)?;
    let module = Module::open(&source, &choice).map_err(|errors| source.read_errors(&errors))?;
    let warnings = check_target_names(run, &module)?;
    run.report.log.clone_from(&warnings);
    match (run.alone(&source, &module, stretch), stretch) {
        (Ok(()), _) => Ok(()),
        // A list of passes does not tell where in the pipeline the file stands.
        (Err(Halt::Failed(failure)), _) | (Err(Halt::Refused(failure)), None) => Err(failure),
        (Err(Halt::Refused(refusal)), Some(stretch)) => {
            run.report = Report::default();
            run.report.log = warnings;
            Handover::new(run, stretch, &source, &module).resume(&source, &module).map_err(|halt| halt.after(&refusal))
        }
    }
}

fn transform_ir(run: &mut Run, bytes: &[u8]) -> Result<(), Failure> {
    let flags = run.flags;
    let mut ir = Ir::open(run.process, &flags.target, &flags.file, bytes)?;
    ir.choice = flags.passes.complete(ir.choice);
    let source = ir.outline()?;
    let outline = Module::open(&source, &ir.choice).map_err(|errors| source.read_errors(&errors))?;
    // llc has the warnings.
    check_target_names(run, &outline)?;
    let stretch = flags.passes.as_stretch();
    let attempt = match flags.format().and_then(|format| Emitter::new(&outline, &flags.code, format).err()) {
        Some(error) if outline.triple.has_backend() => Err(run.halt(&source, &[&error])),
        // Who compiles IR for another target expects llc to emit it, so that needs no word.
        Some(_) => Err(Halt::Refused(Failure::new())),
        None if stretch.is_some_and(|stretch| handover::is_needed(flags, stretch, &outline)) => {
            Err(Halt::Refused(Failure::new()))
        }
        None => alone_after_llc(run, &ir, &outline),
    };
    match (attempt, stretch) {
        (Ok(()), _) => Ok(()),
        (Err(Halt::Failed(failure)), _) | (Err(Halt::Refused(failure)), None) => Err(failure),
        (Err(Halt::Refused(refusal)), Some(stretch)) => {
            run.report = Report::default();
            Handover::new(run, stretch, &source, &outline).compile(&ir, &outline).map_err(|halt| halt.after(&refusal))
        }
    }
}

/// llc brings the IR to rac's first pass, and rac does the rest.
fn alone_after_llc(run: &mut Run, ir: &Ir, outline: &Module) -> Result<(), Halt> {
    let mut relay = ir.relay(outline)?;
    let (mir, rest) = ir.advance(&mut relay, Point::Before(&run.flags.passes))?;
    run.report.log += &relay.log;
    let source = Source::new(&ir.name, &mir)?;
    let module = Module::open(&source, outline.choice).map_err(|errors| source.read_errors(&errors))?;
    run.alone(&source, &module, rest)
}

fn check_target_names(run: &Run, module: &Module) -> Result<String, Failure> {
    let warnings = unknown_target_names(module, module.choice, run.flags.format().is_some());
    warnings.map_err(|message| format!("{}: error: {message}\n", run.process.name))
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
