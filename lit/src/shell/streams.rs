//! Where a command reads and writes, after its redirections.

use std::fs::File;
use std::io::{self, Cursor, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::syntax::Redirection;
use super::{Halt, words};

/// How much of a stream that only goes to the log is kept.
const KEPT_OUTPUT: u64 = 16 << 20;
/// How much of a stream that is needed whole may be held in memory.
pub const MAX_BUFFERED: usize = 1 << 30;

pub enum Input {
    /// All that an in-process command wrote.
    Bytes(Cursor<Vec<u8>>),
    /// A file, or the pipe from a running program.
    File(File),
}

impl Input {
    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self::Bytes(Cursor::new(bytes))
    }

    pub fn pipe(reader: PipeReader) -> Self {
        Self::File(OwnedFd::from(reader).into())
    }

    pub fn reader(&mut self) -> &mut dyn Read {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::File(file) => file,
        }
    }

    pub fn into_stdio(self) -> io::Result<Stdio> {
        match self {
            Self::File(file) => Ok(file.into()),
            Self::Bytes(bytes) if bytes.get_ref().is_empty() => Ok(Stdio::null()),
            Self::Bytes(bytes) => {
                let (reader, mut writer) = io::pipe()?;
                // The program need not read it all.
                thread::Builder::new().spawn(move || drop(writer.write_all(bytes.get_ref())))?;
                Ok(reader.into())
            }
        }
    }
}

#[derive(Clone)]
pub enum Output {
    /// The next command of the pipeline, or the log after the last.
    Onward,
    /// The log, as this command's stderr.
    Log,
    File(Arc<File>),
}

pub struct Streams {
    /// Set if it does not come from the previous command.
    pub stdin: Option<File>,
    pub stdout: Output,
    pub stderr: Output,
    /// The files that were opened for writing.
    pub written: Vec<PathBuf>,
}

impl Streams {
    /// Carries out redirections from left to right.
    pub fn open(redirections: &[Redirection], cwd: &Path) -> Result<Self, Halt> {
        let mut streams = Self { stdin: None, stdout: Output::Onward, stderr: Output::Log, written: Vec::new() };
        for redirection in redirections {
            let operator = redirection.operator.as_str();
            let target = &target(redirection, cwd)?;
            let path = cwd.join(target);
            match (operator, target.as_str()) {
                ("<", _) => streams.stdin = Some(File::open(&path).map_err(|error| cannot_open(&path, error))?),
                ("2>&", "1") | ("2>" | "2>>", "/dev/stdout") => streams.stderr = streams.stdout.clone(),
                (">&", "2") | (">" | ">>", "/dev/stderr") => streams.stdout = streams.stderr.clone(),
                (">" | ">>", "/dev/stdout") | ("2>" | "2>>", "/dev/stderr") | ("2>&", "2") => {}
                (">" | ">>", _) => streams.stdout = streams.create(path, operator)?,
                ("2>" | "2>>", _) => streams.stderr = streams.create(path, operator)?,
                ("&>" | ">&", _) => {
                    streams.stdout = streams.create(path, operator)?;
                    streams.stderr = streams.stdout.clone();
                }
                _ => {
                    return Err(Halt::Refused(format!("the shell does not support `{operator}{target}`")));
                }
            }
        }
        Ok(streams)
    }

    fn create(&mut self, path: PathBuf, operator: &str) -> Result<Output, Halt> {
        let append = operator.ends_with(">>");
        let file = File::options().write(true).create(true).append(append).truncate(!append).open(&path);
        let file = file.map_err(|error| cannot_open(&path, error))?;
        self.written.push(path);
        Ok(Output::File(Arc::new(file)))
    }
}

/// The one name that a redirection leads to.
pub fn target(redirection: &Redirection, cwd: &Path) -> Result<String, Halt> {
    let names = words::expand(&redirection.target, cwd)?;
    let ambiguous = |_| Halt::Refused(format!("`{}` matches several files", redirection.target.text));
    <[String; 1]>::try_from(names).map(|[name]| name).map_err(ambiguous)
}

pub fn cannot_open(path: &Path, error: io::Error) -> Halt {
    Halt::Unresolved(format!("cannot open {}: {error}", path.display()))
}

/// Output for the log.
pub enum Captured {
    Complete(Vec<u8>),
    /// A thread is emptying the pipe, so that its writer never blocks.
    Arriving(JoinHandle<Vec<u8>>),
}

impl Captured {
    pub const NOTHING: Self = Self::Complete(Vec::new());

    /// A stream that `is_needed` is closed once it is past [`MAX_BUFFERED`]. Of any other, the start is kept.
    pub fn pipe(is_needed: bool) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || {
            let mut bytes = Vec::new();
            // After an error, what came before it is all there is to show.
            let limit = if is_needed { MAX_BUFFERED as u64 + 1 } else { KEPT_OUTPUT };
            let _ = (&mut reader).take(limit).read_to_end(&mut bytes);
            if !is_needed {
                let _ = io::copy(&mut reader, &mut io::sink());
            }
            bytes
        })?;
        Ok((Self::Arriving(thread), writer))
    }

    /// Waits for the last writer to close the stream.
    pub fn finish(self) -> Vec<u8> {
        match self {
            Self::Complete(bytes) => bytes,
            Self::Arriving(thread) => thread.join().unwrap_or_default(),
        }
    }
}
