//! Suites that are configured in Python. One `evaluate.py` serves the whole run; its header
//! describes the messages.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;

use super::{Config, Loader, Suite, launcher};
use crate::error::{At, Result};
use crate::locate;
use crate::test_file::Substitution;

pub struct Python {
    /// Its stdin is a pipe, open until this value is dropped.
    child: Child,
    replies: BufReader<ChildStdout>,
    /// All that the configurations printed.
    messages: File,
    cwd: PathBuf,
}

/// One setting: its name, and two values of which the second is often empty.
type Record = (String, OsString, OsString);

impl Python {
    pub fn start(loader: &Loader) -> Result<Self> {
        let installation = launcher::find(loader);
        let program = Path::new(&installation.python[0]);
        let folder = super::temporary_folder(loader.env);
        let messages = tempfile::tempfile_in(folder).at(folder)?;
        let mut child = Command::new(program)
            .args(&installation.python[1..])
            .args(["-c", include_str!("evaluate.py")])
            .args(arguments(loader, installation.package))
            .current_dir(loader.cwd)
            .env_clear()
            .envs(loader.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(messages.try_clone().at(folder)?)
            .spawn()
            .map_err(|error| format!("cannot start Python for a lit.cfg.py (set LIT_PYTHON): {error}"))
            .at(program)?;
        let replies = BufReader::new(child.stdout.take().ok_or("Python has no stdout")?);
        let cwd = loader.cwd.to_owned();
        Ok(Self { child, replies, messages, cwd })
    }

    pub fn suite(&mut self, home: &Path, file: &Path) -> Result<Suite> {
        let records = self.evaluate("", file).at(file)?;
        let value = |key| records.iter().find(|record| record.0 == key).map(|record| &record.1);
        let root = |key| value(key).map_or(home.to_owned(), |root| locate::absolute(&self.cwd, root));
        Ok(Suite {
            name: value("name").map(|name| name.display().to_string()).unwrap_or_default(),
            home: home.to_owned(),
            source_root: root("source-root"),
            exec_root: root("exec-root"),
            config: Arc::new(settings(records).at(file)?),
        })
    }

    pub fn local(&mut self, parent_handle: &str, file: &Path) -> Result<Config> {
        self.evaluate(parent_handle, file).and_then(settings).at(file)
    }

    pub fn relay_messages(&mut self, to: &mut dyn Write) {
        // Messages that cannot be passed on are no reason to stop.
        let _ = self.messages.rewind();
        let _ = std::io::copy(&mut self.messages, to);
    }

    fn evaluate(&mut self, parent_handle: &str, file: &Path) -> Result<Vec<Record>> {
        let request = [parent_handle.as_bytes(), b"\0", file.as_os_str().as_bytes(), b"\0"];
        if let Some(requests) = &mut self.child.stdin {
            // If Python has gone, the missing reply tells.
            let _ = requests.write_all(&request.concat());
        }
        let mut records = Vec::new();
        loop {
            let record = (self.field()?.display().to_string(), self.field()?, self.field()?);
            if record.0 == "end" {
                return Ok(records);
            }
            records.push(record);
        }
    }

    fn field(&mut self) -> Result<OsString> {
        let mut bytes = Vec::new();
        match (self.replies.read_until(0, &mut bytes), bytes.pop()) {
            (Ok(_), Some(0)) => Ok(OsString::from_vec(bytes)),
            _ => {
                // It may not have finished saying why.
                let _ = self.child.wait();
                Err("Python could not evaluate this configuration".into())
            }
        }
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its stdin first, at which it exits.
        let _ = self.child.wait();
    }
}

/// The command line's share of the settings, as pairs of a name and a value.
fn arguments(loader: &Loader, package: Option<PathBuf>) -> Vec<OsString> {
    let options = loader.options;
    let level = options.diagnostic_level.to_possible_value().unwrap_or_default();
    let timeout = options.timeout.unwrap_or_default().as_secs_f64().ceil();
    let mut pairs: Vec<(&str, OsString)> = vec![
        ("level", level.get_name().into()),
        ("prefix", options.config_prefix.clone().into()),
        ("timeout", timeout.to_string().into()),
    ];
    pairs.extend(package.map(|folder| ("package", folder.into())));
    pairs.extend(options.params.iter().map(|param| ("param", param.into())));
    pairs.extend(options.path.iter().map(|it| ("path", locate::absolute(loader.cwd, it).into())));
    let switches = [("debug", options.debug), ("no-execute", options.no_execute), ("update", options.update_tests)];
    pairs.extend(switches.iter().filter(|it| it.1).map(|it| (it.0, "".into())));
    pairs.into_iter().flat_map(|(name, value)| [name.into(), value]).collect()
}

fn settings(records: Vec<Record>) -> Result<Config> {
    let mut config = Config::default();
    for (key, first, second) in records {
        let text = first.display().to_string();
        match key.as_str() {
            "handle" => config.python_handle = Some(text),
            "suffix" => config.suffixes.push(text),
            "exclude" => config.excludes.push(text),
            "standalone" => config.standalone = true,
            "unsupported" => config.unsupported = true,
            "pipefail" => config.pipefail = true,
            "external-shell" => config.external_shell = true,
            "foreign-format" => config.foreign_format = Some(text),
            "feature" => config.features.extend([text]),
            "limit-to-feature" => config.limit_to_features.extend([text]),
            "source" => config.sources.push(first.into()),
            "preamble" => config.preamble.push(text),
            "environment" => config.environment.extend([(first, second)]),
            "substitution" | "template" => {
                let substitution = Substitution::pattern(text, second.display().to_string(), key == "template");
                config.substitutions.push(Arc::new(substitution));
            }
            "recursion-limit" => config.recursion_limit = Some(number(&key, &first)?),
            "retries" => config.retries = Some(number(&key, &first)?),
            "timeout" => config.timeout = Some(Duration::from_secs(number(&key, &first)?.into())),
            "parallelism-group" => {
                config.parallelism_group = Some((text, number(&key, &second)?.max(1) as usize));
            }
            // The rest describe the suite as a whole.
            _ => {}
        }
    }
    Ok(config)
}

fn number(key: &str, value: &OsStr) -> Result<u32> {
    let text = value.to_string_lossy();
    text.parse().map_err(|_| format!("the {key} must be a whole number, not `{text}`").into())
}
