//! The internal shell. It keeps its own folder and environment, so tests can share a process.
//!
//! `syntax` parses a line, `words` expands it, `invocation` works out what each command is, and
//! `pipeline` runs the commands and writes them to the job's log through `transcript`.

mod builtins;
mod invocation;
mod pipeline;
mod streams;
mod syntax;
mod transcript;
mod words;

use std::path::PathBuf;
use std::sync::Arc;

use crate::Lit;
use crate::config::Config;
use crate::discovery::Test;
use crate::job::Job;
use crate::locate::Identity;
use crate::process::Environment;
pub use syntax::{Command, Connective, Pipeline, parse};
pub use transcript::quote;
pub use words::replace_readfiles;

/// The tools that the runner's own executable stands for.
pub struct Toolbox {
    pub lit: Lit,
    identity: Option<Identity>,
    in_process: bool,
}

impl Toolbox {
    pub fn new(lit: &Lit, in_process: bool) -> Self {
        let identity = Identity::of(&lit.executable);
        Self { lit: lit.clone(), identity, in_process }
    }
}

/// An end to the test that neither `not` nor `||` can undo.
pub enum Halt {
    /// The shell refuses the command. That is a failure with status 127.
    Refused(String),
    /// The test cannot be carried out, so nothing is known about its subject.
    Unresolved(String),
    Panicked(String),
    Cancelled,
}

impl Halt {
    pub fn message(&self) -> &str {
        match self {
            Self::Refused(message) | Self::Unresolved(message) | Self::Panicked(message) => message,
            Self::Cancelled => "the test was stopped",
        }
    }
}

pub struct Shell {
    toolbox: Arc<Toolbox>,
    config: Arc<Config>,
    job: Arc<Job>,
    /// Absolute.
    pub cwd: PathBuf,
    pub env: Environment,
    /// What `popd` returns to, innermost last.
    saved_folders: Vec<PathBuf>,
    /// The `umask` and `ulimit` commands so far, for `sh` to run before each program.
    limits: String,
}

impl Shell {
    pub fn new(toolbox: &Arc<Toolbox>, test: &Test, job: &Arc<Job>) -> Self {
        let mut env = test.config.environment.clone();
        env.insert("LIT_CURRENT_TESTCASE".into(), test.name.as_str().into());
        Self {
            toolbox: toolbox.clone(),
            config: test.config.clone(),
            job: job.clone(),
            cwd: test.working_folder(),
            env,
            saved_folders: Vec::new(),
            limits: String::new(),
        }
    }

    /// Runs the pipelines of a line from left to right, and returns the last status.
    pub fn run_line(&mut self, pipelines: &[Pipeline]) -> Result<i32, Halt> {
        let mut status = 0;
        for pipeline in pipelines {
            let runs = match pipeline.connective {
                Connective::Always => true,
                Connective::And => status == 0,
                Connective::Or => status != 0,
            };
            if runs {
                status = self.run_pipeline(&pipeline.commands, pipeline.commands.len())?.0;
            }
        }
        Ok(status)
    }
}
