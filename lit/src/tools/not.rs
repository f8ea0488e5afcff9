//! `not` as a program of its own. In a RUN line the shell does its work.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::Process;
use crate::error::Result;

const HELP: &str = "\
Succeed if a command fails, or with --crash if it crashes

Usage: not [--crash] COMMAND...

Example:
  # RUN: not llc -run-pass=none %s 2>&1 | FileCheck %s
";

/// `not [--crash] COMMAND...`: succeeds if the command fails, or with `--crash` if it crashes.
///
/// The command inherits the real standard streams, not those of `process`: this is for a `main`
/// to call.
pub fn not(process: &mut Process) -> u8 {
    if let Some(status) = super::answer_help(process, HELP) {
        return status;
    }
    let outcome = run(process);
    process.finish(outcome)
}

/// Whether a shell or a loader says with this status that it could not start a program. No test expects that.
pub(crate) fn could_not_run(status: i32) -> bool {
    matches!(status, 126 | 127)
}

fn run(process: &mut Process) -> Result<u8> {
    let expects_crash = process.args.first().is_some_and(|it| it == "--crash");
    let words = &process.args[usize::from(expects_crash)..];
    let (program, args) = words.split_first().ok_or("expected a command")?;
    let mut command = Command::new(program);
    command.args(args).current_dir(process.cwd).env_clear().envs(process.env);
    if expects_crash {
        // An expected crash needs no slow report.
        command.envs([("LLVM_DISABLE_CRASH_REPORT", "1"), ("LLVM_DISABLE_SYMBOLIZATION", "1")]);
    }
    let status = command.status().map_err(|error| format!("unable to run `{}': {error}", program.display()))?;
    match status.signal() {
        Some(signal) if !expects_crash => Err(format!("the command was ended by signal {signal}").into()),
        Some(_) => Ok(0),
        None if status.code().is_some_and(could_not_run) => Err(format!("the command could not run: {status}").into()),
        None => Ok(u8::from(expects_crash || status.success())),
    }
}
