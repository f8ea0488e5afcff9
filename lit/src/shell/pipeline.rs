//! Runs a pipeline that may mix in-process tools and programs.
//!
//! Commands start from left to right. A program runs on beside the rest and writes to a pipe. An
//! in-process tool runs to its end at once and writes to memory, so it never waits for a later
//! command, and the pipeline cannot deadlock.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal};

use super::builtins::{Builtin, Fault};
use super::invocation::{Invocation, Program};
use super::streams::{self, Captured, Input, MAX_BUFFERED, Output, Streams};
use super::{Command, Halt, Shell, transcript};
use crate::job::Job;
use crate::{ABORTED, Process, Tool, files, panics};

/// How much a program may write after its reader has left, before it gets SIGPIPE.
const MAX_UNREAD: u64 = 16 << 20;

/// Who reads what a command writes to `Output::Onward`.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    NextCommand,
    /// The caller, in the place of the commands that it does not run.
    Caller,
    Log,
}

/// A command that has been started.
struct Stage {
    /// Its status; or the program that has yet to give one.
    status: Result<i32, Pid>,
    /// Empty if its output went on to another command.
    stdout: Captured,
    stderr: Captured,
    /// Our own end of a program's pipe to the next command. It spares the program a SIGPIPE
    /// that would depend on timing.
    unread: Option<File>,
    written: Vec<PathBuf>,
}

impl Shell {
    /// Runs the first `count` commands. Returns their status, and what they wrote for the next.
    pub fn run_pipeline(&mut self, commands: &[Command], count: usize) -> Result<(i32, Vec<u8>), Halt> {
        let invocation = |command| Invocation::new(self, command, commands.len() == 1);
        let calls = commands[..count].iter().map(invocation).collect::<Result<Vec<_>, _>>()?;
        let mut stages = Vec::new();
        let mut input = Input::bytes(Vec::new());
        for (index, (call, command)) in calls.iter().zip(commands).enumerate() {
            let mut streams = Streams::open(&command.redirections, &self.cwd)?;
            let stdin = streams.stdin.take().map_or(input, Input::File);
            let reader = match index + 1 {
                next if next < count => Reader::NextCommand,
                next if next < commands.len() => Reader::Caller,
                _ => Reader::Log,
            };
            let (mut stage, onward) = self.start(call, stdin, &streams, reader)?;
            stage.written = streams.written;
            stages.push(stage);
            input = onward;
        }
        self.finish(&calls, stages)
    }

    /// The file that `command` reads in the place of a pipe, if any.
    pub fn redirected_input(&self, command: &Command) -> Result<Option<Vec<u8>>, Halt> {
        let Some(redirection) = command.redirections.iter().rfind(|it| it.operator == "<") else {
            return Ok(None);
        };
        let path = self.cwd.join(streams::target(redirection, &self.cwd)?);
        files::read(&path).map(Some).map_err(|error| streams::cannot_open(&path, error))
    }

    /// Starts one command, and returns the next one's input with it.
    fn start(
        &mut self,
        call: &Invocation,
        stdin: Input,
        streams: &Streams,
        reader: Reader,
    ) -> Result<(Stage, Input), Halt> {
        if self.job.is_cancelled() {
            return Err(Halt::Cancelled);
        }
        let buffers = Buffers::default();
        let status = match &call.program {
            Program::Builtin(builtin) => self.run_builtin(*builtin, call, streams, &buffers)?,
            Program::InProcess(tool) => self.run_tool(*tool, call, stdin, streams, &buffers)?,
            Program::External(path) => {
                let cannot_start = |error| {
                    let (path, cwd) = (path.display(), self.cwd.display());
                    Halt::Refused(format!("cannot start {path} in {cwd}: {error}"))
                };
                return self.spawn(path, call, stdin, streams, reader).map_err(cannot_start);
            }
        };
        let mut onward = buffers.onward.take();
        let stage = Stage {
            status: Ok(status),
            stdout: if reader != Reader::NextCommand {
                Captured::Complete(std::mem::take(&mut onward))
            } else {
                Captured::NOTHING
            },
            stderr: Captured::Complete(buffers.log.take()),
            unread: None,
            written: Vec::new(),
        };
        Ok((stage, Input::bytes(onward)))
    }

    fn run_builtin(
        &mut self,
        builtin: Builtin,
        call: &Invocation,
        streams: &Streams,
        buffers: &Buffers,
    ) -> Result<i32, Halt> {
        let (status, output, bytes) = match builtin(self, call.args()) {
            Ok(bytes) => (0, &streams.stdout, bytes),
            Err(Fault::Failed(message)) => (1, &streams.stderr, message.into_bytes()),
            Err(Fault::Usage(message)) => {
                return Err(Halt::Refused(format!("'{}' {message}", call.name())));
            }
        };
        let written = Sink { output, buffers, job: &self.job }.write_all(&bytes);
        written.map_err(|error| Halt::Unresolved(format!("'{}' cannot write: {error}", call.name())))?;
        Ok(status)
    }

    fn run_tool(
        &self,
        tool: Tool,
        call: &Invocation,
        mut stdin: Input,
        streams: &Streams,
        buffers: &Buffers,
    ) -> Result<i32, Halt> {
        // A program could not start there either.
        if !self.cwd.is_dir() {
            return Err(Halt::Refused(format!("cannot start '{}': {} is no folder", call.name(), self.cwd.display())));
        }
        let args: Vec<OsString> = call.args().iter().map(OsString::from).collect();
        let sink = |output| Sink { output, buffers, job: &self.job };
        let mut process = Process {
            name: call.file_name(),
            args: &args,
            cwd: &self.cwd,
            env: call.env(self),
            stdin: stdin.reader(),
            stdout: &mut sink(&streams.stdout),
            stderr: &mut sink(&streams.stderr),
        };
        match panics::catch(|| tool(&mut process)) {
            Ok(ABORTED) => Ok(-Signal::ABORT.as_raw()),
            Ok(status) => Ok(status.into()),
            Err(panic) => {
                transcript::block(&mut self.job.log(), "command stderr", &buffers.log.borrow());
                Err(Halt::Panicked(format!("'{}' {panic}", call.name())))
            }
        }
    }

    fn spawn(
        &self,
        path: &Path,
        call: &Invocation,
        stdin: Input,
        streams: &Streams,
        reader: Reader,
    ) -> io::Result<(Stage, Input)> {
        let (stderr, to_log) = Captured::pipe(false)?;
        let (stdout, mut next, onward) = if reader != Reader::NextCommand {
            let (stdout, writer) = Captured::pipe(reader == Reader::Caller)?;
            (stdout, Input::bytes(Vec::new()), writer)
        } else {
            let (reader, writer) = io::pipe()?;
            (Captured::NOTHING, Input::pipe(reader), writer)
        };
        let stdio = |output: &Output| match output {
            Output::Onward => onward.try_clone().map(Stdio::from),
            Output::Log => to_log.try_clone().map(Stdio::from),
            Output::File(file) => file.try_clone().map(Stdio::from),
        };
        let mut command = self.program(path, call);
        command.stdin(stdin.into_stdio()?).stdout(stdio(&streams.stdout)?).stderr(stdio(&streams.stderr)?);
        let unread = match &mut next {
            Input::File(pipe) => Some(pipe.try_clone()?),
            Input::Bytes(_) => None,
        };
        let status = Err(self.job.spawn(command)?);
        Ok((Stage { status, stdout, stderr, unread, written: Vec::new() }, next))
    }

    fn program(&self, path: &Path, call: &Invocation) -> std::process::Command {
        let mut command;
        if self.limits.is_empty() {
            command = std::process::Command::new(path);
            let is_mapped = self.config.commands.contains_key(call.name());
            command.arg0(if is_mapped { path } else { Path::new(call.name()) });
        } else {
            command = std::process::Command::new("/bin/sh");
            command.arg("-c").arg(format!(r#"{}exec "$0" "$@""#, self.limits)).arg(path);
        }
        command.args(call.args()).current_dir(&self.cwd).env_clear().envs(call.env(self));
        command
    }

    /// Waits for the commands, readers before their writers, and logs them.
    fn finish(&self, calls: &[Invocation], mut stages: Vec<Stage>) -> Result<(i32, Vec<u8>), Halt> {
        let lost = |error| Halt::Unresolved(format!("lost track of a command: {error}"));
        let mut statuses = vec![0; stages.len()];
        for (stage, status) in stages.iter_mut().zip(&mut statuses).rev() {
            if let Some(pipe) = stage.unread.take() {
                io::copy(&mut pipe.take(MAX_UNREAD), &mut io::sink()).map_err(lost)?;
            }
            *status = stage.status.or_else(rac_support::children::wait).map_err(lost)?;
        }
        let (mut overall, mut stdout) = (0, Vec::new());
        for ((call, stage), own_status) in calls.iter().zip(stages).zip(statuses) {
            stdout = stage.stdout.finish();
            if stdout.len() > MAX_BUFFERED {
                return Err(Halt::Unresolved(format!("'{}' writes more than 1 GiB", call.name())));
            }
            let status = call.status(own_status);
            let entry = transcript::Entry {
                words: &call.words,
                stdout: &stdout,
                stderr: &stage.stderr.finish(),
                written: &stage.written,
                signal: (own_status < 0).then_some(-own_status),
                status,
            };
            entry.write(&mut self.job.log());
            if status != 0 || !self.config.pipefail {
                overall = status;
            }
        }
        if self.job.is_cancelled() { Err(Halt::Cancelled) } else { Ok((overall, stdout)) }
    }
}

/// What an in-process command has written to `Output::Onward` and `Output::Log`.
#[derive(Default)]
struct Buffers {
    onward: RefCell<Vec<u8>>,
    log: RefCell<Vec<u8>>,
}

/// An output stream of an in-process command. It fails once the test is stopped.
struct Sink<'a> {
    output: &'a Output,
    buffers: &'a Buffers,
    job: &'a Job,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let buffer = match self.output {
            _ if self.job.is_cancelled() => {
                return Err(io::Error::other(Halt::Cancelled.message()));
            }
            Output::File(file) => return file.as_ref().write(bytes),
            Output::Onward => &self.buffers.onward,
            Output::Log => &self.buffers.log,
        };
        if buffer.borrow().len() > MAX_BUFFERED {
            return Err(io::Error::other("more than 1 GiB of output"));
        }
        buffer.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
