//! The steps of a run, in the order in which their errors take precedence. All I/O is here, apart
//! from the reading of `@FILE` arguments.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::checks::{self, Checks, Definitions, Reader, STRAY_BRACKET};
use crate::command_line::{self, Stop};
use crate::console::Console;
use crate::matching::{Finder, Matcher};
use crate::options::{DumpInput, Options};
use crate::report::{Reporter, dump};
use crate::source::Source;
use crate::variables::Names;
use crate::{Invocation, lint};

/// The searcher keeps offsets in 32 bits.
const MAX_FILE_SIZE: u64 = 1 << 31;

#[derive(Clone, Copy)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    Unusable = 2,
}

pub fn run(mut invocation: Invocation) -> Status {
    let options = match command_line::parse(&invocation) {
        Ok(options) => options,
        Err(Stop::Information(text)) => {
            return end(invocation.stdout, text.as_bytes(), Status::Passed);
        }
        Err(Stop::Usage(text)) => return end(invocation.stderr, text.as_bytes(), Status::Failed),
    };
    if options.dump_input() == DumpInput::Help {
        let mut console = Console::new(options.color.unwrap_or_default());
        dump::print_legend(&mut console);
        return end(invocation.stdout, &console.bytes, Status::Passed);
    }
    let mut console = Console::new(options.color.unwrap_or_else(|| wants_color(&invocation)));
    let result = Driver {
        invocation: &mut invocation,
        options: &options,
        console: &mut console,
    }
    .check();
    end(
        invocation.stderr,
        &console.bytes,
        result.err().unwrap_or(Status::Passed),
    )
}

fn end(stream: &mut dyn Write, output: &[u8], status: Status) -> Status {
    // A reader that has gone away does not change the verdict.
    let _ = stream.write_all(output).and_then(|()| stream.flush());
    status
}

fn wants_color(invocation: &Invocation) -> bool {
    invocation.stderr_is_terminal
        && (invocation.env)("NO_COLOR").is_none_or(|value| value.is_empty())
        && (invocation.env)("TERM").is_some_and(|terminal| terminal != "dumb")
}

/// Each step prints its own errors, and fails with the status to exit with.
struct Driver<'d, 'i> {
    invocation: &'d mut Invocation<'i>,
    options: &'d Options,
    console: &'d mut Console,
}

impl Driver<'_, '_> {
    fn check(&mut self) -> Result<(), Status> {
        let options = self.options;
        let path = options
            .check_file
            .as_deref()
            .ok_or_else(|| self.refuse("<check-file> not specified"))?;
        let defines = options
            .defines
            .iter()
            .map(|define| define.as_encoded_bytes());
        let definitions = Definitions::new(defines).map_err(|message| self.refuse(message))?;
        options
            .validate_prefixes()
            .map_err(|message| self.refuse(format_args!("error: {message}")))?;
        let check_file = self.load(path, "check")?;

        let mut names = Names::default();
        let values = definitions.evaluate(&mut names).map_err(|problems| {
            for problem in problems {
                self.console.errors(&definitions.source, &[problem]);
                self.console.print('\n');
            }
            Status::Unusable
        })?;
        let implicit_nots: Vec<_> = options
            .implicit_check_not
            .iter()
            .map(checks::implicit_not_source)
            .collect();
        let checks = self.read_checks(Reader::new(options, names), &implicit_nots, &check_file)?;

        let input = self.load_input()?;
        let finder = Finder::new(&input.text, values, options.ignore_case);
        let reporter = Reporter::new(options, &input, self.console);
        let mut matcher = Matcher {
            options,
            checks: &checks,
            finder,
            reporter,
        };
        let passed = matcher.run();
        matcher.reporter.finish(passed);
        if passed && self.console.warnings == 0 {
            Ok(())
        } else {
            Err(Status::Failed)
        }
    }

    fn read_checks<'a>(
        &mut self,
        mut reader: Reader<'a>,
        implicit_nots: &'a [Source],
        file: &'a Source,
    ) -> Result<Checks<'a>, Status> {
        for (source, number) in implicit_nots.iter().zip(1..) {
            // LLVM reports a faulty pattern here and goes on without it.
            if let Err(problems) = reader.read_implicit_not(source, number) {
                self.console.errors(source, &problems);
                if self.options.lint {
                    return Err(Status::Unusable);
                }
            }
        }
        let checks = reader.read_file(file).map_err(|problems| {
            self.console.errors(file, &problems);
            let is_stray_bracket = problems
                .iter()
                .any(|problem| problem.message == STRAY_BRACKET);
            if is_stray_bracket {
                Status::Failed
            } else {
                Status::Unusable
            }
        })?;
        if self.options.lint {
            lint::check(file, self.options, self.console);
        }
        let Some(complaint) = checks.unused_prefixes(self.options) else {
            return Ok(checks);
        };
        let trap = file
            .encoding_trap()
            .map(|trap| format!("\nnote: {} {trap}", file.name));
        Err(self.refuse(format_args!(
            "error: {complaint}{}",
            trap.unwrap_or_default()
        )))
    }

    fn load_input(&mut self) -> Result<Source, Status> {
        let input = self.load(
            self.options.input_file.as_deref().unwrap_or("-".as_ref()),
            "input",
        )?;
        if !input.text.is_empty() || self.options.allow_empty {
            return Ok(input);
        }
        let Invocation { program, args, .. } = *self.invocation;
        let arguments: String = args
            .iter()
            .map(|argument| format!(" {}", argument.display()))
            .collect();
        let name = input.name;
        Err(self.refuse(format_args!(
            "FileCheck error: '{name}' is empty.\nFileCheck command line:  {program}{arguments}"
        )))
    }

    /// Reads a file, or standard input for `-`.
    fn load(&mut self, path: &Path, role: &str) -> Result<Source, Status> {
        let (name, text) = if path == Path::new("-") {
            ("<stdin>".to_owned(), read_all(self.invocation.stdin, 0))
        } else {
            let file = std::fs::File::open(self.invocation.cwd.join(path));
            (
                path.display().to_string(),
                file.and_then(|file| read_all(&mut &file, file.metadata()?.len())),
            )
        };
        match text {
            Ok(text) => Ok(Source::normalized(
                name,
                text,
                self.options.strict_whitespace,
            )),
            Err(error) => {
                let cause = error.to_string();
                let cause = cause.split(" (os error").next().unwrap_or_default();
                Err(self.refuse(format_args!("Could not open {role} file '{name}': {cause}")))
            }
        }
    }

    fn refuse(&mut self, message: impl Display) -> Status {
        self.console.print(format_args!("{message}\n"));
        Status::Unusable
    }
}

fn read_all(stream: &mut dyn Read, expected_size: u64) -> io::Result<Vec<u8>> {
    if expected_size < MAX_FILE_SIZE {
        let mut text = Vec::with_capacity(expected_size as usize);
        if (stream.take(MAX_FILE_SIZE).read_to_end(&mut text)? as u64) < MAX_FILE_SIZE {
            return Ok(text);
        }
    }
    Err(io::Error::other("it is 2 GiB or larger"))
}
