//! The command line: one module a command. A command sees the world only through a [`Process`], so lit can run it
//! on a thread.

mod arguments;
mod audit;
mod bisect;
mod completions;
mod diff;
mod explain;
mod filecheck;
mod files;
mod functions;
mod input;
mod links;
mod lit;
mod llc;
mod llc_flags;
mod pass_flags;
mod reduce;
mod refusal_flags;
mod registry;
mod run_pass;
mod stats;
mod target;
mod update_checks;
mod verify;
mod view;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::CommandFactory;
use rac_lit::{Process, Tool};
#[cfg(feature = "fuzzing")]
pub use run_pass::run as run_passes;

use crate::library::Allocator;

/// A message for stderr, which ends the command with status 1.
type Failure = String;

/// What a first argument can name.
struct Command {
    name: &'static str,
    /// For `rac --help`.
    summary: &'static str,
    run: Tool,
    /// For completions.
    flags: fn() -> clap::Command,
}

const COMMANDS: &[Command] = &[
    Command {
        name: "audit",
        summary: "Prove the register allocation of a real compile by llc, clang or rustc",
        run: audit::run,
        flags: audit::Flags::command,
    },
    Command {
        name: "filecheck",
        summary: "Check text against CHECK lines, as FileCheck does",
        run: filecheck::run,
        flags: rac_filecheck::flags,
    },
    Command {
        name: "lit",
        summary: "Run a suite of tests with RUN lines, as lit does",
        run: lit::run,
        flags: rac_lit::flags,
    },
    Command {
        name: "verify",
        summary: "Prove that a file after allocation computes what it did before",
        run: verify::run,
        flags: verify::Flags::command,
    },
    Command {
        name: "explain",
        summary: "Say which values were spilled, what that costs, and why",
        run: explain::run,
        flags: explain::Flags::command,
    },
    Command {
        name: "update-checks",
        summary: "Write the CHECK lines of MIR and IR tests from what their RUN lines print",
        run: update_checks::run,
        flags: update_checks::Flags::command,
    },
    Command {
        name: "stats",
        summary: "Count each function's spill code, and weigh it by block frequency",
        run: stats::run,
        flags: stats::Flags::command,
    },
    Command {
        name: "diff",
        summary: "Show the spill code that came and went, or where two decision logs part",
        run: diff::run,
        flags: diff::Flags::command,
    },
    Command {
        name: "bisect",
        summary: "Find the functions or the decisions that make a command fail",
        run: bisect::run,
        flags: bisect::Flags::command,
    },
    Command {
        name: "reduce",
        summary: "Shrink a MIR file for as long as a command finds it interesting",
        run: reduce::run,
        flags: reduce::Flags::command,
    },
    Command {
        name: "view",
        summary: "Write a page that shows code beside its live intervals, before and after each pass",
        run: view::run,
        flags: view::Flags::command,
    },
    Command {
        name: "target",
        summary: "Add the tables of another LLVM or another target, list them, or remove them",
        run: target::run,
        flags: target::Flags::command,
    },
    Command {
        name: "links",
        summary: "Make the links in a folder through which rac is FileCheck, lit or llc",
        run: links::run,
        flags: links::Flags::command,
    },
    Command {
        name: "completions",
        summary: "Print the completion script for bash, zsh or fish",
        run: completions::run,
        flags: completions::Flags::command,
    },
];

/// What rac is when it is called through a link of that name.
const LINKS: &[(&str, Tool)] = &[
    ("llc", llc::run),
    ("FileCheck", filecheck::run),
    ("lit", lit::run),
    ("llvm-lit", lit::run),
    ("not", rac_lit::not),
    ("count", rac_lit::count),
    ("split-file", rac_lit::split_file),
    ("rac-audit", audit::run_as_launcher),
];

/// Runs rac with the arguments, folder, environment and streams of this process.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// Like [`main`], with more allocators. They are passes like rac's own, for every command.
///
/// ```no_run
/// # fn allocate(allocation: rac::Allocation) -> Result<(), rac::Error> { Err(rac::Error::new("")) }
/// fn main() -> std::process::ExitCode {
///     rac::main_with(&[rac::Allocator::new("mine", "My Register Allocator", allocate)])
/// }
/// ```
///
/// # Panics
///
/// If it is called twice, or a name is taken or has other characters than letters, digits, `-` and `_`.
pub fn main_with(allocators: &[Allocator]) -> ExitCode {
    registry::register(allocators.iter().map(|allocator| allocator.into_pass()).collect());
    // Past `ulimit -f` a write then fails as on a full disk, where the signal would leave a temporary file behind.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let args: Vec<OsString> = std::env::args_os().collect();
    let name = args.first().and_then(|program| Path::new(program).file_name()?.to_str()).unwrap_or("rac");
    let tool = LINKS.iter().find(|(link, _)| *link == name).map_or(rac as Tool, |&(_, tool)| tool);
    let status = tool(&mut Process {
        name,
        args: args.get(1..).unwrap_or_default(),
        cwd: &std::env::current_dir().unwrap_or_default(),
        env: &std::env::vars_os().collect(),
        stdin: &mut std::io::stdin(),
        stdout: &mut std::io::stdout(),
        stderr: &mut std::io::stderr(),
    });
    // A tool that lit has given up on may still be writing one.
    rac_support::remove_temporaries();
    if status == rac_lit::ABORTED {
        std::process::abort();
    }
    ExitCode::from(status)
}

/// A first argument that names a command runs it, and `help WORDS` is `WORDS --help`. Anything else is a pass pipeline.
fn rac(process: &mut Process) -> u8 {
    let Some((first, rest)) = process.args.split_first() else { return run_pass::run(process) };
    if first == "help" {
        return call(rac, process.name, &[rest, &["--help".into()]].concat(), process);
    }
    match COMMANDS.iter().find(|command| first == command.name) {
        Some(command) => call(command.run, &format!("rac {}", command.name), rest, process),
        None => run_pass::run(process),
    }
}

/// Runs `tool` in `process`, under another name and with other arguments.
fn call(tool: Tool, name: &str, args: &[OsString], process: &mut Process) -> u8 {
    let Process { cwd, env, stdin, stdout, stderr, .. } = process;
    tool(&mut Process { name, args, cwd, env, stdin: *stdin, stdout: *stdout, stderr: *stderr })
}

fn own_executable() -> Result<PathBuf, Failure> {
    std::env::current_exe().map_err(|error| format!("rac: error: cannot find its own executable: {error}\n"))
}

/// The status for a command's result, whose failure is printed.
fn finish(process: &mut Process, result: Result<(), Failure>) -> u8 {
    let _ = result.as_ref().map_err(|failure| process.stderr.write_all(failure.as_bytes()));
    result.is_err().into()
}
