//! The command line: one file a command. A command sees the world only through a [`Process`], so lit can run it
//! on a thread.

mod arguments;
mod bisect;
mod diff;
mod filecheck;
mod files;
mod functions;
mod lit;
mod llc_flags;
mod output;
mod pass_flags;
mod reduce;
mod refusal_flags;
mod run_pass;
mod stats;
mod update_checks;
mod verify;
mod view;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use rac_lit::{Process, Tool};

/// A message for stderr, which ends the command with status 1.
type Failure = String;

/// The name on the command line, a summary for `--help`, and the command.
const COMMANDS: &[(&str, &str, Tool)] = &[
    ("filecheck", "Check text against CHECK lines, as FileCheck does", filecheck::run),
    ("lit", "Run a suite of tests with RUN lines, as lit does", lit::run),
    ("verify", "Prove that a file after allocation computes what it did before", verify::run),
    ("update-checks", "Write the CHECK lines of MIR tests from what their RUN lines print", update_checks::run),
    ("stats", "Count each function's spill code, and weigh it by block frequency", stats::run),
    ("diff", "Show the spill code that came and went, or where two decision logs part", diff::run),
    ("bisect", "Find the functions or the decisions that make a command fail", bisect::run),
    ("reduce", "Shrink a MIR file for as long as a command finds it interesting", reduce::run),
    ("view", "Write a page that shows code beside its live intervals, before and after each pass", view::run),
];

/// What rac is when it is called through a link of that name.
const LINKS: &[(&str, Tool)] = &[
    ("llc", run_pass::run),
    ("FileCheck", filecheck::run),
    ("lit", lit::run),
    ("llvm-lit", lit::run),
    ("not", rac_lit::not),
    ("count", rac_lit::count),
    ("split-file", rac_lit::split_file),
];

/// Runs rac with the arguments, folder, environment and streams of this process.
pub fn main() -> ExitCode {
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
    if status == rac_lit::ABORTED {
        std::process::abort();
    }
    ExitCode::from(status)
}

/// A first argument that names a command runs it. Anything else is a pass pipeline.
fn rac(process: &mut Process) -> u8 {
    let Some(&(name, _, command)) =
        COMMANDS.iter().find(|(name, ..)| process.args.first().is_some_and(|first| first == name))
    else {
        return run_pass::run(process);
    };
    let Process { args, cwd, env, stdin, stdout, stderr, .. } = process;
    command(&mut Process {
        name: &format!("rac {name}"),
        args: &args[1..],
        cwd,
        env,
        stdin: *stdin,
        stdout: *stdout,
        stderr: *stderr,
    })
}

/// The status for a command's result, whose failure is printed.
fn finish(process: &mut Process, result: Result<(), Failure>) -> u8 {
    let _ = result.as_ref().map_err(|failure| process.stderr.write_all(failure.as_bytes()));
    result.is_err().into()
}
