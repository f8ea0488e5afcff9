//! A drop-in for LLVM 22's FileCheck, as a library. Its entry point is [`run`].
//!
//! A run touches nothing but its [`Invocation`] and the files that its arguments name, so any
//! number of runs can share a process.
//!
//! | module | job |
//! | --- | --- |
//! | `command_line`, `options` | the flags |
//! | `driver`, `files` | the steps of a run, its files and its exit status |
//! | `checks` | reads a check file |
//! | `directive`, `pattern`, `number`, `variables` | what it is read into |
//! | `matching` | walks the directives over the input |
//! | `regex` | finds one pattern; knows nothing of directives |
//! | `report`, `console` | diagnostics and the input dump |
//! | `lint` | finds lines that look like directives and are not |

// The steps that every directive takes are `#[inline(always)]`: copying their results from call to call takes longer
// than the steps do.

mod checks;
mod command_line;
mod console;
mod cursor;
mod directive;
mod driver;
mod files;
mod lint;
mod matching;
mod number;
mod options;
mod pattern;
mod regex;
mod report;
mod source;
mod variables;

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;

/// Everything one run of FileCheck may see or touch, apart from the files its arguments name.
pub struct Invocation<'a> {
    /// The name that messages call the tool by, such as `FileCheck`.
    pub program: &'a str,
    /// The arguments after the program name.
    pub args: &'a [OsString],
    /// The folder that relative paths resolve against.
    pub cwd: &'a Path,
    /// Looks up an environment variable.
    pub env: &'a dyn Fn(&str) -> Option<OsString>,
    /// The input, unless `--input-file` names one.
    pub stdin: &'a mut dyn Read,
    /// Takes only help and the version.
    pub stdout: &'a mut dyn Write,
    /// Takes all diagnostics, in one write.
    pub stderr: &'a mut dyn Write,
    /// Diagnostics are coloured by default only on a terminal.
    pub stderr_is_terminal: bool,
}

/// Checks an input against a check file, and returns FileCheck's exit status: 0 if the input
/// passes, 1 if it fails or a flag is wrong, and 2 if the checks or the input cannot be used.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("checks"), "CHECK: r[[#N:]]\nCHECK-NEXT: r[[#N+1]]\n")?;
/// let status = rac_filecheck::run(rac_filecheck::Invocation {
///     program: "FileCheck",
///     args: &["checks".into()],
///     cwd: folder.path(),
///     env: &|_| None,
///     stdin: &mut "load r7\nload r8\n".as_bytes(),
///     stdout: &mut std::io::sink(),
///     stderr: &mut std::io::sink(),
///     stderr_is_terminal: false,
/// });
/// assert_eq!(status, 0);
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn run(invocation: Invocation<'_>) -> u8 {
    driver::run(invocation) as u8
}

/// A description of the flags that [`run`] takes, from which to make shell completions.
pub fn flags() -> clap::Command {
    command_line::described()
}
