//! The small commands that tests rely on, as in-process tools.

mod cat;
mod count;
mod diff;
mod diff_format;
mod echo;
mod not;
mod split_file;

use std::os::unix::ffi::OsStrExt;

use crate::error::Result;
use crate::{Process, Tool};
pub(crate) use cat::cat;
pub use count::count;
pub(crate) use diff::diff;
pub(crate) use echo::{control_character, lone_echo, piped_echo};
pub(crate) use not::could_not_run;
pub use not::not;
pub use split_file::split_file;

/// The tools that the caller's executable also is, by name.
pub(crate) const EXPORTED: [(&str, Tool); 3] = [("not", not), ("count", count), ("split-file", split_file)];

/// `env` with no command.
pub(crate) fn print_environment(process: &mut Process) -> u8 {
    let lines = process.env.iter().flat_map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\n"]);
    let printed = process.print(&lines.collect::<Vec<_>>().concat());
    process.finish(printed.map(|()| 0))
}

/// Runs a tool whose arguments clap reads, and whose every error is status 1.
fn with_arguments<A: clap::Parser>(process: &mut Process, run: fn(A, &mut Process) -> Result<u8>) -> u8 {
    let words = std::iter::once(process.name.as_ref()).chain(process.args.iter().map(|arg| arg.as_os_str()));
    let outcome = match A::try_parse_from(words) {
        Ok(arguments) => run(arguments, process),
        Err(stop) => process.usage(&stop),
    };
    process.finish(outcome)
}

/// The status of printing `help`, if that is all that the arguments ask for.
fn answer_help(process: &mut Process, help: &str) -> Option<u8> {
    matches!(process.args, [only] if only == "--help" || only == "-help" || only == "-h").then(|| {
        let printed = process.print(help.as_bytes());
        process.finish(printed.map(|()| 0))
    })
}
