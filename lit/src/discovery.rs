//! From the paths on the command line to tests, each with its suite and its folder's settings.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use crate::config::{Config, Loader, Suite};
use crate::error::{At, Result};
use crate::{files, locate};

const NEVER_SEARCHED: [&str; 3] = ["Output", ".git", ".svn"];

#[derive(Clone)]
pub struct Test {
    pub suite: Arc<Suite>,
    pub config: Arc<Config>,
    /// From the suite's root.
    pub path: PathBuf,
    /// `suite :: path`
    pub name: String,
}

impl Test {
    fn new(suite: &Arc<Suite>, config: &Arc<Config>, path: &Path) -> Self {
        Self {
            name: format!("{} :: {}", suite.name, path.display()),
            suite: suite.clone(),
            config: config.clone(),
            path: path.to_owned(),
        }
    }

    pub fn source(&self) -> PathBuf {
        self.suite.source_root.join(&self.path)
    }

    fn folder_in(&self, root: &Path) -> PathBuf {
        locate::absolute(root, self.path.parent().unwrap_or(Path::new("")))
    }

    /// Where its commands start.
    pub fn working_folder(&self) -> PathBuf {
        match self.suite.is_native() {
            true => self.folder_in(&self.suite.source_root),
            false => self.folder_in(&self.suite.exec_root),
        }
    }

    pub fn scratch_folder(&self) -> PathBuf {
        self.folder_in(&self.suite.exec_root).join("Output")
    }

    /// A file of its own in the scratch folder. `%t` ends with `.tmp`.
    pub fn scratch_file(&self, ending: &str) -> PathBuf {
        let mut name = self.path.file_name().unwrap_or_default().to_owned();
        name.push(ending);
        self.scratch_folder().join(name)
    }
}

/// The tests under `inputs`, each once, in the order of their names.
pub fn discover(loader: &mut Loader, cwd: &Path, inputs: &[PathBuf]) -> Result<Vec<Test>> {
    let mut search = Search { loader, tests: Vec::new(), visited: HashSet::new() };
    for input in inputs {
        let before = search.tests.len();
        search.visited.clear();
        search.input(&locate::absolute(cwd, input))?;
        if search.tests.len() == before {
            search.loader.warn(format!("input '{}' contained no tests", input.display()));
        }
    }
    let mut tests = search.tests;
    tests.sort_by(|a, b| (&a.name, &a.suite.home).cmp(&(&b.name, &b.suite.home)));
    tests.dedup_by(|a, b| a.name == b.name && a.suite.home == b.suite.home);
    Ok(tests)
}

/// The file at the absolute `path` as a test, whatever its suffix.
pub fn single(loader: &mut Loader, path: &Path) -> Result<Test> {
    let (suite, path) = enclosing_suite(loader, path)?;
    let config = folder_config(loader, &suite, path.parent().unwrap_or(&path))?;
    Ok(Test::new(&suite, &config, &path))
}

/// The nearest suite at or above the absolute `path`, and the rest of the path.
fn enclosing_suite(loader: &mut Loader, path: &Path) -> Result<(Arc<Suite>, PathBuf)> {
    let within = |folder| path.strip_prefix(folder).map(Path::to_owned).at(path);
    for folder in path.ancestors() {
        if let Some(suite) = loader.suite_at(folder)? {
            return Ok((suite, within(folder)?));
        }
    }
    let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(path);
    Ok((loader.implicit_suite(folder)?, within(folder)?))
}

/// The suite's settings after each `lit.local.cfg` on the way to `folder`.
fn folder_config(loader: &mut Loader, suite: &Suite, folder: &Path) -> Result<Arc<Config>> {
    let mut source = suite.source_root.clone();
    let mut config = loader.local(&suite.config, &source)?;
    for name in folder {
        source.push(name);
        config = loader.local(&config, &source)?;
    }
    Ok(config)
}

struct Search<'a, 'b> {
    loader: &'a mut Loader<'b>,
    tests: Vec<Test>,
    /// The homes of the suites that the current input has led to.
    visited: HashSet<PathBuf>,
}

impl Search<'_, '_> {
    fn input(&mut self, path: &Path) -> Result<()> {
        let (suite, path) = enclosing_suite(self.loader, path)?;
        let source = suite.source_root.join(&path);
        if source.is_dir() {
            return self.folder(&suite, &path);
        }
        let config = folder_config(self.loader, &suite, path.parent().unwrap_or(&path))?;
        let any_name = suite.is_native() || config.standalone || config.foreign_format.is_some();
        if source.is_file() && (any_name || is_test(&config, &source)) {
            self.tests.push(Test::new(&suite, &config, &path));
        }
        Ok(())
    }

    fn folder(&mut self, suite: &Arc<Suite>, start: &Path) -> Result<()> {
        self.visited.insert(suite.home.clone());
        // The settings of each folder from `start` down to the current entry.
        let mut configs = vec![folder_config(self.loader, suite, start)?];
        if !self.admit_folder(suite, &configs[0], start) {
            return Ok(());
        }
        let walk = WalkDir::new(suite.source_root.join(start)).follow_links(true);
        let mut walk = walk.min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.unreadable(suite, &configs[error.depth().clamp(1, configs.len()) - 1], &error)?;
                    continue;
                }
            };
            configs.truncate(entry.depth());
            let config = &configs[entry.depth() - 1];
            let path = entry.path().strip_prefix(&suite.source_root).at(entry.path())?;
            if entry.file_type().is_dir() {
                match self.subfolder(suite, config, path)? {
                    Some(config) => configs.push(config),
                    None => walk.skip_current_dir(),
                }
            } else if entry.file_type().is_file() && is_test(config, entry.path()) {
                self.tests.push(Test::new(suite, config, path));
            }
        }
        Ok(())
    }

    /// A run must not pass for want of the tests that it could not see. A link that leads nowhere and has the name of a
    /// test is one, which will say what is wrong with it.
    fn unreadable(&mut self, suite: &Arc<Suite>, config: &Arc<Config>, error: &walkdir::Error) -> Result<()> {
        let Some(file) = error.path().filter(|_| error.loop_ancestor().is_none()) else {
            self.loader.warn(error.to_string());
            return Ok(());
        };
        let name = file.file_name().unwrap_or_default();
        if file.is_dir() && !is_excluded(config, name) && !NEVER_SEARCHED.iter().any(|it| name == *it) {
            return Err(error.to_string().into());
        }
        if is_test(config, file) {
            self.tests.push(Test::new(suite, config, file.strip_prefix(&suite.source_root).at(file)?));
        } else {
            self.loader.warn(error.to_string());
        }
        Ok(())
    }

    /// The settings of a subfolder, if the walk of `suite` is to enter it.
    fn subfolder(&mut self, suite: &Arc<Suite>, parent: &Arc<Config>, path: &Path) -> Result<Option<Arc<Config>>> {
        let source = suite.source_root.join(path);
        let name = path.file_name().unwrap_or_default();
        if NEVER_SEARCHED.iter().any(|it| name == *it) || is_excluded(parent, name) || source == suite.exec_root {
            return Ok(None);
        }
        let nested = match self.loader.suite_at(&suite.exec_root.join(path))? {
            Some(nested) => Some(nested),
            None => self.loader.suite_at(&source)?,
        };
        if let Some(nested) = nested {
            if !self.visited.contains(&nested.home) {
                self.folder(&nested, Path::new(""))?;
            }
            return Ok(None);
        }
        let config = self.loader.local(parent, &source)?;
        Ok(self.admit_folder(suite, &config, path).then_some(config))
    }

    /// Whether to search a folder. One in a foreign format becomes a test that says so.
    fn admit_folder(&mut self, suite: &Arc<Suite>, config: &Arc<Config>, path: &Path) -> bool {
        let is_foreign = config.foreign_format.as_ref().is_some_and(|format| format != "None");
        if is_foreign {
            let is_root = path.as_os_str().is_empty();
            self.tests.push(Test::new(suite, config, if is_root { Path::new(".") } else { path }));
        }
        !is_foreign && !config.standalone
    }
}

fn is_excluded(config: &Config, name: &OsStr) -> bool {
    config.excludes.iter().any(|excluded| name == excluded.as_str())
}

fn is_test(config: &Config, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let text = name.to_string_lossy();
    let ends_with = |suffixes: &[String]| suffixes.iter().any(|suffix| text.ends_with(suffix));
    let has_run_line = || files::read(file).is_ok_and(|bytes| memchr::memmem::find(&bytes, b"RUN:").is_some());
    !text.starts_with('.')
        && !is_excluded(config, name)
        && (ends_with(&config.suffixes) || ends_with(&config.possible_suffixes) && has_run_line())
}
