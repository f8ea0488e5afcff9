//! Suites and their settings, whether they come from `lit.toml`, from Python or from nowhere.

mod launcher;
mod native;
mod python;
mod scratch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::options::Options;
use crate::process::Environment;
use crate::test_file::Substitution;
use crate::{Lit, Process};
use python::Python;
pub use scratch::temporary_folder;

pub struct Suite {
    pub name: String,
    /// The folder that defines the suite: tests are named on the command line through it.
    pub home: PathBuf,
    pub source_root: PathBuf,
    /// Holds `%t` and the record of the last run, in a tree like that of the sources.
    pub exec_root: PathBuf,
    /// The settings before any `lit.local.cfg`.
    pub config: Arc<Config>,
}

impl Suite {
    pub fn is_native(&self) -> bool {
        self.config.python_handle.is_none()
    }
}

/// The settings of one folder of a suite.
#[derive(Default)]
pub struct Config {
    pub suffixes: Vec<String>,
    /// Files with these endings are tests only if they have a RUN line.
    pub possible_suffixes: Vec<String>,
    pub excludes: Vec<String>,
    /// Tests run only when they are named.
    pub standalone: bool,
    pub unsupported: bool,
    /// The name of a test format that cannot be run.
    pub foreign_format: Option<String>,
    pub features: BTreeSet<String>,
    /// Features that are off here, yet no misspellings.
    pub absent_features: BTreeSet<String>,
    /// The Python files behind these settings, which may name further features.
    pub sources: Vec<PathBuf>,
    /// If there are any, only tests that need one of them run.
    pub limit_to_features: BTreeSet<String>,
    /// Applied in this order, before the standard ones.
    pub substitutions: Vec<Arc<Substitution>>,
    /// How many more rounds of substitution a line may need. With none, there is just one.
    pub recursion_limit: Option<u32>,
    /// Commands that run before each test's own.
    pub preamble: Vec<String>,
    pub environment: Environment,
    /// Command names that mean these files, whatever PATH says.
    pub commands: BTreeMap<String, PathBuf>,
    pub pipefail: bool,
    /// RUN lines go to bash.
    pub external_shell: bool,
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
    /// A group's name, and how many of its tests may run at once, which is at least 1.
    pub parallelism_group: Option<(String, usize)>,
    /// The number by which the Python evaluator knows its own copy.
    python_handle: Option<String>,
}

impl Config {
    /// It has no substitutions and no features.
    pub fn bare(environment: Environment) -> Config {
        Config { environment, pipefail: true, ..Config::default() }
    }
}

/// Loads each suite once.
pub struct Loader<'a> {
    lit: &'a Lit,
    options: &'a Options,
    cwd: &'a Path,
    env: &'a Environment,
    /// By their homes. `None` records a folder that defines no suite.
    suites: HashMap<PathBuf, Option<Arc<Suite>>>,
    /// By their folders: the suites that have no configuration.
    implicit_suites: HashMap<PathBuf, Arc<Suite>>,
    /// By the parent's handle and the `lit.local.cfg`.
    locals: HashMap<(String, PathBuf), Arc<Config>>,
    /// Started on first use.
    python: Option<Python>,
    warnings: Vec<String>,
}

impl<'a> Loader<'a> {
    pub fn new<'p: 'a>(lit: &'a Lit, options: &'a Options, process: &Process<'p>) -> Self {
        Self {
            lit,
            options,
            cwd: process.cwd,
            env: process.env,
            suites: HashMap::new(),
            implicit_suites: HashMap::new(),
            locals: HashMap::new(),
            python: None,
            warnings: Vec::new(),
        }
    }

    /// The suite that a file in `folder` defines.
    pub fn suite_at(&mut self, folder: &Path) -> Result<Option<Arc<Suite>>> {
        if let Some(known) = self.suites.get(folder) {
            return Ok(known.clone());
        }
        let endings = ["toml", "site.cfg.py", "site.cfg", "cfg.py", "cfg"];
        let suite = match self.find(folder, &endings) {
            Some(file) if file.extension().is_some_and(|it| it == "toml") => {
                Some(native::load(self, folder, Some(&file))?)
            }
            Some(file) => Some(self.python()?.suite(folder, &file)?),
            None => None,
        };
        let suite = suite.map(Arc::new);
        self.suites.insert(folder.to_owned(), suite.clone());
        Ok(suite)
    }

    /// The suite of a folder that has no configuration, in it or above it.
    pub fn implicit_suite(&mut self, folder: &Path) -> Result<Arc<Suite>> {
        if !self.implicit_suites.contains_key(folder) {
            let suite = Arc::new(native::load(self, folder, None)?);
            self.implicit_suites.insert(folder.to_owned(), suite);
        }
        Ok(self.implicit_suites[folder].clone())
    }

    /// The settings of `folder`, given those of the folder above.
    pub fn local(&mut self, parent: &Arc<Config>, folder: &Path) -> Result<Arc<Config>> {
        let Some(file) = self.find(folder, &["local.cfg.py", "local.cfg"]) else {
            return Ok(parent.clone());
        };
        let Some(handle) = parent.python_handle.clone() else {
            let file = file.display();
            self.warn(format!("{file} is ignored: its suite is not configured in Python"));
            return Ok(parent.clone());
        };
        let key = (handle, file);
        if !self.locals.contains_key(&key) {
            let config = self.python()?.local(&key.0, &key.1)?;
            self.locals.insert(key.clone(), Arc::new(config));
        }
        Ok(self.locals[&key].clone())
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Passes on the warnings, and what the configurations printed.
    pub fn relay_messages(&mut self, process: &mut Process) {
        if let Some(python) = &mut self.python {
            python.relay_messages(process.stderr);
        }
        if self.options.diagnostic_level >= crate::options::Diagnostics::Warning {
            for warning in self.warnings.drain(..) {
                process.complain(format_args!("lit: warning: {warning}"));
            }
        }
    }

    /// What must outlive the tests: a configuration may clean up when Python exits.
    pub fn into_keepalive(self) -> Keepalive {
        Keepalive { _python: self.python }
    }

    fn find(&self, folder: &Path, endings: &[&str]) -> Option<PathBuf> {
        let prefix = &self.options.config_prefix;
        let mut files = endings.iter().map(|it| folder.join(format!("{prefix}.{it}")));
        // A link that leads nowhere counts, so that the suite does not silently run without its settings.
        files.find(|file| file.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir()))
    }

    fn python(&mut self) -> Result<&mut Python> {
        let python = match self.python.take() {
            Some(python) => python,
            None => Python::start(self)?,
        };
        Ok(self.python.insert(python))
    }
}

pub struct Keepalive {
    _python: Option<Python>,
}
