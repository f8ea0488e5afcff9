//! A drop-in for LLVM 22's FileCheck, as a library with one entry point: [`run`].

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
    pub stdin: &'a mut dyn Read,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
    /// Diagnostics are coloured by default only on a terminal.
    pub stderr_is_terminal: bool,
}

/// Checks an input against a check file and returns FileCheck's exit status.
pub fn run(invocation: Invocation<'_>) -> u8 {
    let _ = writeln!(invocation.stderr, "{}: error: matching is not implemented", invocation.program);
    2
}
