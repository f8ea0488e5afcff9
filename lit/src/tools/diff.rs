//! `diff`, with the flags that lit's has. Trouble is status 1, like a difference.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;

use super::diff_format::{self, Side};
use crate::Process;
use crate::error::{At, Result};

/// Compares two files, of which `-` is standard input.
#[derive(clap::Parser)]
#[command(args_override_self = true)]
struct Arguments {
    /// Print a unified diff
    #[arg(short)]
    unified: bool,
    /// Print a unified diff with N lines of context
    #[arg(short = 'U', value_name = "N")]
    context: Option<usize>,
    /// Ignore the amount of white space
    #[arg(short = 'b')]
    ignore_space_change: bool,
    /// Ignore all white space
    #[arg(short = 'w')]
    ignore_all_space: bool,
    /// Ignore lines that start with a match
    #[arg(short = 'I', value_name = "REGEX", allow_hyphen_values = true, value_parser = crate::python_regex::compile)]
    ignore_matching: Option<Regex>,
    /// Read CRLF as LF
    #[arg(long)]
    strip_trailing_cr: bool,
    /// Compare folders
    #[arg(short)]
    recursive: bool,
    old: PathBuf,
    new: PathBuf,
}

pub fn diff(process: &mut Process) -> u8 {
    super::with_arguments(process, |arguments: Arguments, process| {
        let report = match arguments.recursive {
            true if process.cwd.join(&arguments.old).is_file() && process.cwd.join(&arguments.new).is_file() => {
                return Err("-r compares folders, and these are files".into());
            }
            true => arguments.trees(&process.cwd.join(&arguments.old), &process.cwd.join(&arguments.new), process)?,
            false => arguments.files(&arguments.old, &arguments.new, process)?,
        };
        process.print(&report)?;
        Ok(u8::from(!report.is_empty()))
    })
}

impl Arguments {
    /// The differences: nothing if there are none.
    fn files(&self, old: &Path, new: &Path, process: &mut Process) -> Result<Vec<u8>> {
        let (old_text, new_text) = (process.read(old)?, process.read(new)?);
        let (old_lines, new_lines) = match (str::from_utf8(&old_text), str::from_utf8(&new_text)) {
            (Ok(old), Ok(new)) => (self.lines(old)?, self.lines(new)?),
            // As in lit, no flag excuses a difference between files that are not both text.
            _ => (raw_lines(&old_text), raw_lines(&new_text)),
        };
        let side = |path: &Path, lines| Side {
            name: if path == Path::new("-") { path.to_owned() } else { process.cwd.join(path) },
            lines,
        };
        let (old, new) = (side(old, old_lines), side(new, new_lines));
        Ok(match self.context.or(self.unified.then_some(3)) {
            _ if old.lines == new.lines => Vec::new(),
            Some(context) => diff_format::unified(&old, &new, context),
            None => diff_format::in_context(&old, &new),
        })
    }

    /// The lines that count, in the form in which they are compared.
    fn lines<'a>(&self, text: &'a str) -> Result<Vec<Cow<'a, [u8]>>> {
        let mut lines = Vec::new();
        for line in text.split_inclusive('\n') {
            let found = self.ignore_matching.as_ref().map(|pattern| pattern.find(line)).transpose();
            let found = found.map_err(|error| format!("cannot try the pattern of -I: {error}"))?;
            if found.flatten().is_none_or(|found| found.start() > 0) {
                lines.push(self.normalize(line));
            }
        }
        Ok(lines)
    }

    fn normalize<'a>(&self, line: &'a str) -> Cow<'a, [u8]> {
        let ended = |line: &str| Cow::Owned([line, "\n"].concat().into_bytes());
        if self.ignore_all_space || self.ignore_space_change {
            let words: Vec<_> = line.split_whitespace().collect();
            return ended(&words.join(if self.ignore_all_space { "" } else { " " }));
        }
        line.strip_suffix("\r\n").filter(|_| self.strip_trailing_cr).map_or(line.as_bytes().into(), ended)
    }

    fn trees(&self, old: &Path, new: &Path, process: &mut Process) -> Result<Vec<u8>> {
        match (old.is_dir(), new.is_dir()) {
            (false, false) => return self.files(old, new, process),
            (true, true) => {}
            _ => {
                return Ok(format!(
                    "File {} is a {} while file {} is a {}\n",
                    old.display(),
                    kind(old)?,
                    new.display(),
                    kind(new)?
                )
                .into());
            }
        }
        let (old_names, new_names) = (names(old)?, names(new)?);
        let mut report = Vec::new();
        for name in old_names.union(&new_names) {
            let only_in = |folder: &Path| format!("Only in {}: {}\n", folder.display(), name.display()).into();
            report.extend(match (old_names.contains(name), new_names.contains(name)) {
                (true, true) => self.trees(&old.join(name), &new.join(name), process)?,
                (true, false) => only_in(old),
                (false, _) => only_in(new),
            });
        }
        Ok(report)
    }
}

fn raw_lines(bytes: &[u8]) -> Vec<Cow<'_, [u8]>> {
    bytes.split_inclusive(|&byte| byte == b'\n').map(Cow::Borrowed).collect()
}

fn kind(path: &Path) -> Result<&'static str> {
    let metadata = path.metadata().at(path)?;
    Ok(match (metadata.is_dir(), metadata.len()) {
        (true, _) => "directory",
        (false, 0) => "regular empty file",
        (false, _) => "regular file",
    })
}

fn names(folder: &Path) -> Result<BTreeSet<OsString>> {
    let entries = folder.read_dir().at(folder)?;
    entries.map(|entry| entry.map(|it| it.file_name()).at(folder)).collect()
}
