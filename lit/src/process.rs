//! What an in-process tool is given in the place of the operating system's process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{Read, Write};
use std::path::Path;

use crate::error::{At, Result};
use crate::files;

pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// All that a tool may see of the world.
pub struct Process<'a> {
    /// The file name that the tool was called by, without its folder.
    pub name: &'a str,
    /// The arguments after the name.
    pub args: &'a [OsString],
    /// Absolute. Relative paths start here, not in the program's own working folder.
    pub cwd: &'a Path,
    pub env: &'a BTreeMap<OsString, OsString>,
    pub stdin: &'a mut dyn Read,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
}

/// A command that can run on a thread. It returns its exit status, and never exits.
///
/// Rayon work that it starts stays on its thread.
pub type Tool = fn(&mut Process) -> u8;

/// The status by which a tool says that it would have aborted, as `not --crash` expects.
pub const ABORTED: u8 = 134;

impl Process<'_> {
    pub(crate) fn var(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Writes a line to stderr. If that fails there is nowhere left to say so.
    pub(crate) fn complain(&mut self, message: impl Display) {
        let _ = writeln!(self.stderr, "{message}");
    }

    /// The status of a tool whose every error is status 1.
    pub(crate) fn finish(&mut self, outcome: Result<u8>) -> u8 {
        outcome.unwrap_or_else(|error| {
            let name = self.name;
            self.complain(format_args!("{name}: error: {error}"));
            1
        })
    }

    /// Writes to stdout, whose reader is free to leave early.
    pub(crate) fn print(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.stdout.write_all(bytes);
        match written.and_then(|()| self.stdout.flush()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(format!("cannot write to standard output: {error}").into())
            }
            _ => Ok(()),
        }
    }

    /// Answers a command line that clap did not take: with the help it asks for, or an error.
    pub(crate) fn usage(&mut self, stop: &clap::Error) -> Result<u8> {
        let text = stop.to_string();
        if stop.use_stderr() {
            return Err(text.trim_start_matches("error: ").trim_end().into());
        }
        self.print(text.as_bytes()).map(|()| 0)
    }

    /// The bytes of the file `name`, where `-` is stdin.
    pub(crate) fn read(&mut self, name: &Path) -> Result<Vec<u8>> {
        if name != Path::new("-") {
            return files::read(&self.cwd.join(name)).at(name);
        }
        files::read_all(self.stdin, 0).at(name)
    }
}
