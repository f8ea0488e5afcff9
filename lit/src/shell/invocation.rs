//! What a command is, once `env`, `not` and `!` are peeled off and its name is looked up.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::builtins::{self, Builtin};
use super::{Command, Halt, Shell, words};
use crate::locate::{self, Identity};
use crate::process::Environment;
use crate::{Tool, tools};

pub enum Program {
    /// Changes the shell, or is otherwise not allowed in a pipeline.
    Builtin(Builtin),
    InProcess(Tool),
    External(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
enum Negation {
    /// `!`
    Any,
    /// `not`: a crash is not the failure that it expects.
    Failure,
    /// `not` by its path, which is a program and not the shell's own: nor is a command that could not run.
    FailureOfProgram,
    /// `not --crash`
    Crash,
}

pub struct Invocation {
    /// As the user wrote them, after expansion.
    pub words: Vec<String>,
    /// The index in `words` of the program's name.
    start: usize,
    /// Outermost first.
    negations: Vec<Negation>,
    /// Set if `env` changed the shell's.
    env: Option<Environment>,
    pub program: Program,
}

impl Invocation {
    /// `alone` says that the command is the whole pipeline.
    pub fn new(shell: &Shell, command: &Command, alone: bool) -> Result<Self, Halt> {
        let mut call = Self {
            words: Vec::new(),
            start: 0,
            negations: Vec::new(),
            env: None,
            program: Program::InProcess(tools::print_environment),
        };
        for word in &command.words {
            call.words.extend(words::expand(word, &shell.cwd)?);
        }
        while !call.peel(shell, alone)? {}
        if let Program::Builtin(_) = call.program {
            call.check_builtin(command, alone)?;
        }
        Ok(call)
    }

    /// The program's name as it was written.
    pub fn name(&self) -> &str {
        &self.words[self.start]
    }

    pub fn file_name(&self) -> &str {
        self.name().rsplit('/').next().unwrap_or_default()
    }

    pub fn args(&self) -> &[String] {
        &self.words[self.start + 1..]
    }

    pub fn env<'a>(&'a self, shell: &'a Shell) -> &'a Environment {
        self.env.as_ref().unwrap_or(&shell.env)
    }

    /// The command's status, given its program's. A signal is a negative number.
    pub fn status(&self, mut status: i32) -> i32 {
        if status < 0
            && self.negations.iter().any(|it| *it != Negation::Any)
            && !self.negations.contains(&Negation::Crash)
        {
            return 1;
        }
        for negation in self.negations.iter().rev() {
            status = i32::from(match negation {
                Negation::Any => status == 0,
                Negation::Failure => status <= 0,
                Negation::FailureOfProgram => status <= 0 || tools::could_not_run(status),
                Negation::Crash => status >= 0,
            });
        }
        status
    }

    /// Takes one wrapper off the front, or else settles the program and returns true.
    fn peel(&mut self, shell: &Shell, alone: bool) -> Result<bool, Halt> {
        let is_mapped = shell.config.commands.contains_key(self.name());
        let negation = match self.name() {
            "env" if !is_mapped => return Ok(self.peel_env(shell)),
            "!" => Negation::Any,
            "not" if !is_mapped => Negation::Failure,
            name => match builtins::find(name, alone).filter(|_| !is_mapped) {
                Some(program) => {
                    self.program = program;
                    return Ok(true);
                }
                None => match self.locate(shell)? {
                    (_, true) if name == "not" => Negation::Failure,
                    (_, true) if self.file_name() == "not" => Negation::FailureOfProgram,
                    (path, is_own) => {
                        self.program = self.choose_way(shell, path, is_own);
                        return Ok(true);
                    }
                },
            },
        };
        let crash = negation != Negation::Any && self.args().first().is_some_and(|it| it == "--crash");
        if self.args().len() == usize::from(crash) {
            return Err(Halt::Refused(format!("'{}' requires a subcommand", self.name())));
        }
        self.negations.push(if crash { Negation::Crash } else { negation });
        self.start += 1 + usize::from(crash);
        Ok(false)
    }

    /// Returns true if no command follows, so that `env` is the program.
    fn peel_env(&mut self, shell: &Shell) -> bool {
        let env = self.env.get_or_insert_with(|| shell.env.clone());
        let mut words = self.words.iter().enumerate().skip(self.start + 1);
        while let Some((index, word)) = words.next() {
            match (word.as_str(), word.split_once('=')) {
                ("-i", _) => env.clear(),
                ("-u", _) => drop(words.next().and_then(|(_, name)| env.remove(OsStr::new(name)))),
                (_, Some((name, value))) => drop(env.insert(name.into(), value.into())),
                (_, None) => {
                    self.start = index;
                    return false;
                }
            }
        }
        true
    }

    /// The file that the name means, and whether that is the runner's own executable.
    fn locate<'a>(&self, shell: &'a Shell) -> Result<(Cow<'a, Path>, bool), Halt> {
        let (name, toolbox) = (self.name(), &shell.toolbox);
        if let Some(path) = shell.config.commands.get(name) {
            return Ok((path.into(), Identity::of(path) == toolbox.identity));
        }
        let search_path = [self.env(shell), &shell.env].into_iter().find_map(|env| env.get(OsStr::new("PATH")));
        let search_path = search_path.map_or(OsStr::new("/usr/bin:/bin"), |it| it);
        match locate::programs(name, search_path, &shell.cwd).next() {
            Some((path, identity)) => Ok((path.into(), Some(identity) == toolbox.identity)),
            None if tools::EXPORTED.iter().any(|tool| tool.0 == name) => Ok(((&toolbox.lit.executable).into(), true)),
            None => Err(Halt::Refused(format!("'{}': command not found", name.escape_default()))),
        }
    }

    /// A tool needs a process of its own to have limits, or to open its streams by name.
    fn choose_way(&self, shell: &Shell, path: Cow<Path>, is_own: bool) -> Program {
        let names_stream = |arg: &String| ["/dev/std", "/dev/fd/", "/proc/self/"].iter().any(|it| arg.contains(it));
        let fits =
            is_own && shell.toolbox.in_process && shell.limits.is_empty() && !self.args().iter().any(names_stream);
        match shell.toolbox.lit.tools.get(self.file_name()) {
            Some(&tool) if fits => Program::InProcess(tool),
            _ => Program::External(path.into_owned()),
        }
    }

    fn check_builtin(&self, command: &Command, alone: bool) -> Result<(), Halt> {
        let name = self.name();
        let redirects_more = || command.redirections.iter().any(|it| !matches!(&*it.operator, ">" | ">>"));
        Err(Halt::Refused(if self.env.is_some() {
            format!("'env' cannot call '{name}'")
        } else if self.negations.contains(&Negation::Crash) {
            format!("'not --crash' cannot call '{name}'")
        } else if !alone {
            format!("'{name}' cannot be part of a pipeline")
        } else if name.ends_with("echo") && redirects_more() {
            "only the stdout of a lone 'echo' can be redirected".to_owned()
        } else {
            return Ok(());
        }))
    }
}
