//! A drop-in for LLVM's lit that runs its caller's tools in-process.
//!
//! The caller describes itself with [`Lit`] and hands over a command line:
//!
//! ```no_run
//! use rac_lit::{Lit, Process};
//!
//! fn greet(process: &mut Process) -> u8 {
//!     u8::from(writeln!(process.stdout, "hello").is_err())
//! }
//!
//! # fn main() -> std::io::Result<()> {
//! let lit = Lit::new(std::env::current_exe()?).tool("greet", greet);
//! let status = lit.main(&mut Process {
//!     name: "lit",
//!     args: &["-v".into(), "tests".into()],
//!     cwd: &std::env::current_dir()?,
//!     env: &std::env::vars_os().collect(),
//!     stdin: &mut std::io::stdin(),
//!     stdout: &mut std::io::stdout(),
//!     stderr: &mut std::io::stderr(),
//! });
//! # Ok(()) }
//! ```
//!
//! A run goes through the modules in this order: `options` reads the command line, `discovery`
//! finds tests with the help of `config`, `selection` orders and filters them, `pool` hands each
//! to `execution`, which reads it with `test_file` and runs it in a `shell`, and `report` tells
//! the outcome. `driver` is that list as a function.

mod config;
mod discovery;
mod driver;
mod error;
mod execution;
mod files;
mod history;
mod job;
mod lint;
mod locate;
mod options;
mod panics;
mod pool;
mod process;
mod python_regex;
mod report;
mod script;
mod selection;
mod shell;
mod test_file;
mod tools;
mod verdict;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use error::Error;
pub use process::{ABORTED, Process, Tool};
pub use script::{Pipeline, Script};
pub use tools::{count, not, split_file};

/// Refreshes a failing test for `--update-tests`, and says whether it changed the file.
pub type Updater = fn(&Path, &mut Script) -> Result<bool, String>;

/// A description of the flags that [`Lit::main`] takes, from which to make shell completions.
pub fn flags() -> clap::Command {
    <options::Options as clap::CommandFactory>::command()
}

/// The test runner, with the tools that it runs in-process.
#[derive(Clone)]
pub struct Lit {
    executable: PathBuf,
    /// Always holds `not`, `count` and `split-file`.
    tools: BTreeMap<String, Tool>,
    updater: Option<Updater>,
}

impl Lit {
    /// A runner inside `executable`, an absolute path.
    ///
    /// Called through a link, the executable must be the tool of that name: [`not`], [`count`],
    /// [`split_file`] as `split-file`, and each that is given to [`Lit::tool`]. Reports assume
    /// that `EXECUTABLE lit` runs [`Lit::main`].
    pub fn new(executable: PathBuf) -> Self {
        let tools = tools::EXPORTED.map(|(name, tool)| (name.to_owned(), tool));
        Self { executable, tools: tools.into(), updater: None }
    }

    /// Declares that the executable, called as `name`, does what `tool` does.
    #[must_use]
    pub fn tool(mut self, name: &str, tool: Tool) -> Self {
        self.tools.insert(name.to_owned(), tool);
        self
    }

    /// Sets what `--update-tests` does with a failing test.
    #[must_use]
    pub fn updater(mut self, updater: Updater) -> Self {
        self.updater = Some(updater);
        self
    }

    /// Runs lit's command line and returns its exit status.
    ///
    /// It takes over SIGINT, SIGTERM and SIGHUP, and a tool that never returns keeps its thread,
    /// so the program should exit afterwards. A [`Tool`] may call it too.
    pub fn main(&self, process: &mut Process) -> u8 {
        driver::main(self, process)
    }

    /// Reads the RUN lines of `test` under its suite's configuration. `process` gives the
    /// folder and the environment, and takes the configuration's messages on its stderr.
    pub fn script(&self, test: &Path, process: &mut Process) -> Result<Script, Error> {
        Script::load(self, test, process)
    }

    /// Reads the RUN lines of `test`, an absolute path, without its suite's configuration, which may need a build. Its
    /// commands start in the folder `scratch`, where `%t` is too.
    pub fn bare_script(&self, test: &Path, scratch: &Path, env: BTreeMap<OsString, OsString>) -> Result<Script, Error> {
        Script::bare(self, test, scratch, env)
    }
}
