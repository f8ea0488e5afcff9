//! A drop-in for LLVM's lit that runs its caller's tools in-process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// All that a tool may see of the world. Relative paths are relative to `cwd`.
pub struct Process<'a> {
    /// The file name that the tool was called by, without its folder.
    pub name: &'a str,
    /// The arguments after the name.
    pub args: &'a [OsString],
    pub cwd: &'a Path,
    pub env: &'a BTreeMap<OsString, OsString>,
    pub stdin: &'a mut dyn Read,
    pub stdout: &'a mut dyn Write,
    pub stderr: &'a mut dyn Write,
}

/// A command that can run on a thread. It returns its exit status.
pub type Tool = fn(&mut Process) -> u8;

/// The status by which a tool says that it would have aborted, as `not --crash` expects.
pub const ABORTED: u8 = 134;

/// Refreshes a failing test for `--update-tests`, and says whether it changed the file.
pub type Updater = fn(&Path, &mut Script) -> Result<bool, String>;

#[derive(Debug)]
pub struct Error(String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The test runner, with the tools that it runs in-process.
pub struct Lit {}

#[allow(unused_variables)]
impl Lit {
    pub fn new(executable: PathBuf) -> Self {
        Self {}
    }

    pub fn tool(self, name: &str, tool: Tool) -> Self {
        self
    }

    pub fn updater(self, updater: Updater) -> Self {
        self
    }

    /// Runs lit's command line.
    pub fn main(&self, process: &mut Process) -> u8 {
        todo!()
    }

    /// Reads the RUN lines of a test.
    pub fn script(&self, test: &Path, process: &mut Process) -> Result<Script, Error> {
        todo!()
    }
}

/// The RUN lines of one test, ready to run piece by piece.
pub struct Script {}

#[non_exhaustive]
pub struct Pipeline {
    pub line: usize,
    /// The words of each command, without redirections.
    pub commands: Vec<Vec<String>>,
}

#[allow(unused_variables)]
impl Script {
    pub fn pipelines(&self) -> Vec<Pipeline> {
        todo!()
    }

    /// Runs the first `commands` commands of a pipeline, and returns what the next would read.
    pub fn run(&mut self, pipeline: usize, commands: usize) -> Result<Vec<u8>, Error> {
        todo!()
    }
}

pub fn not(_: &mut Process) -> u8 {
    todo!()
}

pub fn count(_: &mut Process) -> u8 {
    todo!()
}

pub fn split_file(_: &mut Process) -> u8 {
    todo!()
}
