//! Running the user's programs: a compiler for its output, and a COMMAND on a candidate file for `bisect` and `reduce`.
//!
//! No shell sees the words. Each run of a COMMAND leads a process group of its own, which is killed when the run ends, however it
//! ends, so nothing that the command started outlives it.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{self, PipeReader, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rac_lit::Process;
use rac_support::children::{self, Pid};
use rac_support::{Interrupt, Temporary, lock};

const PLACEHOLDER: &[u8] = b"{}";
/// How often a run looks at the clock and for a signal.
const TICK: Duration = Duration::from_millis(20);
/// How long the output may stay open after the run, as it does if a process has left the group.
const GRACE: Duration = Duration::from_millis(200);
const KEPT_BYTES: usize = 1 << 20;

/// The folder and the environment in which programs are found and run.
#[derive(Clone, Copy)]
pub struct Host<'h> {
    pub cwd: &'h Path,
    pub env: &'h BTreeMap<OsString, OsString>,
}

/// All that a program wrote.
pub struct Captured {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl<'h> Host<'h> {
    pub fn of(process: &Process<'h>) -> Host<'h> {
        Host { cwd: process.cwd, env: process.env }
    }

    /// An empty variable counts as not set.
    pub fn var(self, name: &str) -> Option<&'h OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The folders of the PATH.
    pub fn search_path(self) -> impl Iterator<Item = PathBuf> {
        self.var("PATH").into_iter().flat_map(std::env::split_paths).map(move |folder| self.cwd.join(folder))
    }

    /// The programs that a shell could take `name` for, best first.
    pub fn programs(self, name: &Path) -> impl Iterator<Item = PathBuf> {
        let is_path = name.as_os_str().as_bytes().contains(&b'/');
        let folders = if is_path { vec![self.cwd.to_path_buf()] } else { self.search_path().collect() };
        let runs = |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
        folders.into_iter().map(move |folder| folder.join(name)).filter(runs)
    }

    /// Runs a program to its end. The error is that it could not be run at all.
    pub fn capture(self, program: &Path, args: &[impl AsRef<OsStr>], stdin: Option<&[u8]>) -> Result<Captured, String> {
        let mut command = Command::new(program);
        command.args(args).stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = self.finish(command, stdin)?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(Captured { ending: output.status.into(), stdout: output.stdout, stderr })
    }

    /// Runs a program with the streams of rac's own process, but for a `stdin` that rac has read already.
    pub fn run_openly(self, program: &Path, args: &[OsString], stdin: Option<&[u8]>) -> Result<Ending, String> {
        let mut command = Command::new(program);
        command.args(args).stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::inherit() });
        Ok(self.finish(command, stdin)?.status.into())
    }

    fn finish(self, mut command: Command, stdin: Option<&[u8]>) -> Result<Output, String> {
        command.current_dir(self.cwd).env_clear().envs(self.env);
        let output = children::spawn(&mut command, false).and_then(|mut child| {
            std::thread::scope(|scope| {
                if let Some((mut pipe, bytes)) = child.stdin.take().zip(stdin) {
                    // A program may end before it has read everything.
                    scope.spawn(move || _ = pipe.write_all(bytes));
                }
                child.wait_with_output()
            })
        });
        output.map_err(|error| format!("cannot run '{}': {error}", command.get_program().display()))
    }
}

impl Captured {
    /// The error says how `program` ended, and then what it said.
    pub fn succeeded(self, program: &Path) -> Result<Captured, String> {
        if self.ending == Ending::Exited(0) {
            return Ok(self);
        }
        Err(format!("'{}' {}\n{}", program.display(), self.ending, self.stderr).trim_end().to_string())
    }
}

/// Several threads may run it at once.
#[derive(Clone, Copy)]
pub struct UserCommand<'c> {
    /// The program and its arguments; not empty. `{}` in any word is the candidate, which is added last if none has it.
    pub words: &'c [OsString],
    pub cwd: &'c Path,
    pub env: &'c BTreeMap<OsString, OsString>,
    pub time_limit: Option<Duration>,
    pub interrupt: &'c Interrupt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Killed {
        signal: i32,
    },
    TimedOut,
    /// rac was told to stop, so the run says nothing of the candidate. It holds [`Interrupt::status`].
    Interrupted(u8),
}

impl Ending {
    /// As a shell would report it.
    pub fn status(self) -> u8 {
        match self {
            Ending::Exited(status) => status as u8,
            Ending::Killed { signal } => 128 + signal as u8,
            Ending::TimedOut => 124,
            Ending::Interrupted(status) => status,
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Ending {
        status.code().map_or(Ending::Killed { signal: status.signal().unwrap_or(0) }, Ending::Exited)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ending::Exited(status) => write!(f, "exited with {status}"),
            Ending::Killed { signal } => write!(f, "was killed by signal {signal}"),
            Ending::TimedOut => write!(f, "ran out of time"),
            Ending::Interrupted(_) => write!(f, "was interrupted"),
        }
    }
}

pub struct Run {
    pub ending: Ending,
    /// The last mebibyte of stdout and stderr, as they were interleaved.
    pub output: String,
}

impl Run {
    /// The last `count` lines of the output, indented, for a message.
    pub fn last_lines(&self, count: usize) -> String {
        let lines: Vec<&str> = self.output.lines().collect();
        lines[lines.len().saturating_sub(count)..].iter().map(|line| format!("  | {line}\n")).collect()
    }
}

impl UserCommand<'_> {
    /// The error, ready for a message, is that the command could not be run at all.
    pub fn run(&self, candidate: &Path) -> Result<Run, String> {
        self.run_keeping(candidate, KEPT_BYTES)
    }

    /// Like [`UserCommand::run`], for a caller that needs the last `kept_bytes` of the output.
    pub fn run_keeping(&self, candidate: &Path, kept_bytes: usize) -> Result<Run, String> {
        if let Some(status) = self.interrupt.status() {
            return Ok(Run { ending: Ending::Interrupted(status), output: String::new() });
        }
        self.try_run(candidate, kept_bytes)
            .map_err(|error| format!("cannot run '{}': {error}", self.words[0].display()))
    }

    fn try_run(&self, candidate: &Path, kept_bytes: usize) -> io::Result<Run> {
        let (reader, writer) = io::pipe()?;
        let output = Tail(Arc::default(), kept_bytes);
        let closed = output.follow(reader)?;
        let mut child = children::spawn(self.prepare(candidate).stderr(writer.try_clone()?).stdout(writer), true)?;
        let cut_short = self.supervise(&child);
        children::kill(Pid::from_child(&child));
        let status = child.wait()?;
        let _ = closed.recv_timeout(GRACE);
        Ok(Run { ending: cut_short?.unwrap_or(status.into()), output: output.text() })
    }

    fn prepare(&self, candidate: &Path) -> Command {
        let mut command = Command::new(fill_in(&self.words[0], candidate));
        command.args(self.words[1..].iter().map(|word| fill_in(word, candidate)));
        if self.words.iter().all(|word| memchr::memmem::find(word.as_bytes(), PLACEHOLDER).is_none()) {
            command.arg(candidate);
        }
        command.current_dir(self.cwd).env_clear().envs(self.env).stdin(Stdio::null());
        command
    }

    /// Waits, without reaping the child, until it ends or until there is a reason to end it.
    fn supervise(&self, child: &Child) -> io::Result<Option<Ending>> {
        let (pid, start) = (Pid::from_child(child), Instant::now());
        let ended = in_background(move || _ = children::wait(pid))?;
        loop {
            let is_running = ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout);
            let is_late = is_running && self.time_limit.is_some_and(|limit| start.elapsed() > limit);
            let reason = self.interrupt.status().map(Ending::Interrupted).or(is_late.then_some(Ending::TimedOut));
            if reason.is_some() || !is_running {
                return Ok(reason);
            }
        }
    }
}

/// A new folder for candidates, in the caller's `TMPDIR`. It goes when it is dropped.
pub fn scratch_folder(cwd: &Path, env: &BTreeMap<OsString, OsString>) -> Result<Temporary, String> {
    let named = env.get(OsStr::new("TMPDIR")).filter(|folder| !folder.is_empty());
    let parent = named.map_or(PathBuf::from("/tmp"), |folder| cwd.join(folder));
    let folder = Temporary::folder_in(&parent, "rac-");
    folder.map_err(|error| format!("cannot make a folder in {}: {error}", parent.display()))
}

fn fill_in(word: &OsStr, candidate: &Path) -> OsString {
    let (word, mut filled, mut done) = (word.as_bytes(), Vec::new(), 0);
    for start in memchr::memmem::find_iter(word, PLACEHOLDER) {
        filled.extend([&word[done..start], candidate.as_os_str().as_bytes()].concat());
        done = start + PLACEHOLDER.len();
    }
    filled.extend(&word[done..]);
    OsString::from_vec(filled)
}

/// The receiver hears when `work` is done.
fn in_background(work: impl FnOnce() + Send + 'static) -> io::Result<Receiver<()>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        work();
        let _ = sender.send(());
    })?;
    Ok(receiver)
}

/// The last bytes that were written to it, and how many it keeps.
#[derive(Clone)]
struct Tail(Arc<Mutex<VecDeque<u8>>>, usize);

impl Tail {
    fn follow(&self, mut reader: PipeReader) -> io::Result<Receiver<()>> {
        let mut tail = self.clone();
        in_background(move || _ = io::copy(&mut reader, &mut tail))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(lock(&self.0).make_contiguous()).into_owned()
    }
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut kept = lock(&self.0);
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(self.1);
        kept.drain(..excess);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
