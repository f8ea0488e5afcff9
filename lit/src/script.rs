//! The RUN lines of a test, for tools that rewrite it from the output of its commands.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{Config, Keepalive, Loader, Suite};
use crate::discovery::{self, Test};
use crate::error::{Error, Result};
use crate::execution;
use crate::job::Job;
use crate::options::Options;
use crate::process::Environment;
use crate::shell::{self, Halt, Shell, Toolbox};
use crate::test_file::{self, Directives};
use crate::{Lit, Process, locate};

/// The RUN lines of one test, ready to run piece by piece in one shell.
pub struct Script {
    file: PathBuf,
    /// Each with the line on which its RUN line starts.
    pipelines: Vec<(usize, shell::Pipeline)>,
    shell: Shell,
    job: Arc<Job>,
    _configuration: Option<Keepalive>,
}

/// Commands joined by `|`. A RUN line has several if it uses `&&`, `||` or `;`.
#[non_exhaustive]
#[derive(Debug)]
pub struct Pipeline {
    /// The line of the file on which its RUN line starts.
    pub line: usize,
    /// The words of each command: substituted, without quotes and redirections, and never empty.
    pub commands: Vec<Vec<String>>,
}

impl Script {
    pub(crate) fn load(lit: &Lit, file: &Path, process: &mut Process) -> Result<Self> {
        let options = Options::plain();
        let mut loader = Loader::new(lit, &options, process);
        let test = discovery::single(&mut loader, &locate::absolute(process.cwd, file));
        loader.relay_messages(process);
        let mut script = Self::new(&Arc::new(Toolbox::new(lit, true)), &test?, &Arc::default())?;
        script._configuration = Some(loader.into_keepalive());
        Ok(script)
    }

    pub(crate) fn bare(lit: &Lit, file: &Path, scratch: &Path, environment: Environment) -> Result<Self> {
        let config = Arc::new(Config::bare(environment));
        let (home, path) = file.parent().zip(file.file_name()).ok_or("a test is a file")?;
        let (home, source_root, exec_root) = (home.into(), home.into(), scratch.into());
        let suite = Arc::new(Suite { name: String::new(), home, source_root, exec_root, config: config.clone() });
        let test = Test { suite, config, path: path.into(), name: file.display().to_string() };
        let mut script = Self::new(&Arc::new(Toolbox::new(lit, true)), &test, &Arc::default())?;
        script.shell.cwd = scratch.into();
        Ok(script)
    }

    pub(crate) fn new(toolbox: &Arc<Toolbox>, test: &Test, job: &Arc<Job>) -> Result<Self> {
        let file = test.source();
        let mut pipelines = Vec::new();
        for run_line in test_file::run_lines(test, &Directives::read(test)?)? {
            let parsed = execution::parse(test, &run_line)?;
            pipelines.extend(parsed.into_iter().map(|pipeline| (run_line.line, pipeline)));
        }
        execution::make_scratch_folder(test)?;
        let shell = Shell::new(toolbox, test, job);
        Ok(Self { file, pipelines, shell, job: job.clone(), _configuration: None })
    }

    /// The folder in which the next command starts.
    pub fn folder(&self) -> &Path {
        &self.shell.cwd
    }

    /// Whether `word`, in the next command, is a path of the test itself.
    pub fn names_test(&self, word: &str) -> bool {
        let resolved = |path: &Path| path.canonicalize().ok();
        resolved(&self.folder().join(word)).is_some_and(|path| Some(path) == resolved(&self.file))
    }

    /// In the order of the file.
    pub fn pipelines(&self) -> Vec<Pipeline> {
        let words = |command: &shell::Command| command.words.iter().map(|word| word.text.clone()).collect();
        let describe = |(line, pipeline): &(usize, shell::Pipeline)| Pipeline {
            line: *line,
            commands: pipeline.commands.iter().map(words).collect(),
        };
        self.pipelines.iter().map(describe).collect()
    }

    /// Runs the first `commands` commands of the pipeline with the index `pipeline`, and returns
    /// what the next command would read: their output, or the file of its `<`.
    ///
    /// With all the commands, the result is the pipeline's output. Files, `cd` and `export` last
    /// from call to call. If a command fails, the error holds its stderr.
    pub fn run(&mut self, pipeline: usize, commands: usize) -> Result<Vec<u8>, Error> {
        let found = self.pipelines.get(pipeline).filter(|(_, it)| commands <= it.commands.len());
        let (line, pipeline) = found.ok_or("the test has no such command")?;
        let fault = |cause: &str| Error::on_line(&self.file, *line, cause.trim_end());
        let halted = |halt: Halt| fault(halt.message());
        self.job.log().clear();
        let (status, output) = self.shell.run_pipeline(&pipeline.commands, commands).map_err(halted)?;
        if status != 0 {
            return Err(fault(&format!("the RUN line fails\n{}", self.job.log())));
        }
        match pipeline.commands.get(commands) {
            Some(next) => Ok(self.shell.redirected_input(next).map_err(halted)?.unwrap_or(output)),
            None => Ok(output),
        }
    }
}
