//! The steps of a run, in the order in which their errors take precedence.

use std::fmt::Display;
use std::io::{self, Write};
use std::thread;

use crate::checks::{self, Checks, Definitions, Reader, STRAY_BRACKET};
use crate::command_line::{self, Stop};
use crate::console::Console;
use crate::files::Loader;
use crate::matching::{Finder, Matcher};
use crate::options::{DumpInput, Options};
use crate::report::{Reporter, dump};
use crate::source::Source;
use crate::variables::{Names, Values};
use crate::{Invocation, lint};

#[derive(Clone, Copy)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    Unusable = 2,
}

pub fn run(mut invocation: Invocation) -> Status {
    let options = match command_line::parse(&invocation) {
        Ok(options) => options,
        Err(Stop::Information(text)) => return inform(&mut invocation, text.as_bytes()),
        Err(Stop::Usage(text)) => return end(invocation.stderr, text.as_bytes(), Status::Failed),
    };
    if options.dump_input() == DumpInput::Help {
        let mut console = Console::new(options.color.unwrap_or_default());
        dump::print_legend(&mut console);
        return inform(&mut invocation, &console.bytes);
    }
    let mut console = Console::new(options.color.unwrap_or_else(|| wants_color(&invocation)));
    let loader = Loader { cwd: invocation.cwd, strict_whitespace: options.strict_whitespace };
    let mut driver = Driver { invocation: &mut invocation, options: &options, loader, console: &mut console };
    let path = options.input_file();
    let result = thread::scope(|scope| {
        let load = || loader.load(path, &mut io::empty(), "input");
        driver.check(loader.is_large_file(path).then(|| scope.spawn(load)))
    });
    end(invocation.stderr, &console.bytes, result.err().unwrap_or(Status::Passed))
}

/// Prints help, whose reader is free to leave early.
fn inform(invocation: &mut Invocation, text: &[u8]) -> Status {
    match invocation.stdout.write_all(text).and_then(|()| invocation.stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let message = format!("{}: error: cannot write to standard output: {error}\n", invocation.program);
            end(invocation.stderr, message.as_bytes(), Status::Unusable)
        }
        _ => Status::Passed,
    }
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
    loader: Loader<'d>,
    console: &'d mut Console,
}

/// A large input file, which is read while the checks are.
type EarlyInput<'scope> = Option<thread::ScopedJoinHandle<'scope, Result<Source, String>>>;

impl Driver<'_, '_> {
    fn check(&mut self, early_input: EarlyInput) -> Result<(), Status> {
        let options = self.options;
        let Some(path) = &options.check_file else {
            return Err(self.refuse("<check-file> not specified"));
        };
        let defines = options.defines.iter().map(|flag| flag.as_encoded_bytes());
        let definitions = Definitions::new(defines).map_err(|message| self.refuse(message))?;
        let validity = options.validate_prefixes();
        validity.map_err(|message| self.refuse(format_args!("error: {message}")))?;
        let check_file = self.loader.load(path, self.invocation.stdin, "check");
        let check_file = check_file.map_err(|message| self.refuse(message))?;

        let mut names = Names::default();
        let values = self.define(&definitions, &mut names)?;
        let patterns = options.implicit_check_not.iter();
        let implicit_nots: Vec<_> = patterns.map(checks::implicit_not_source).collect();
        let checks = self.read_checks(Reader::new(options, names), &implicit_nots, &check_file)?;

        let input = self.load_input(early_input)?;
        let finder = Finder::new(&input.text, values, options.ignore_case);
        let reporter = Reporter::new(options, &input, self.console);
        let mut matcher = Matcher { options, checks: &checks, finder, reporter };
        let passed = matcher.run();
        matcher.reporter.finish(passed);
        let is_clean = passed && self.console.warnings == 0;
        is_clean.then_some(()).ok_or(Status::Failed)
    }

    fn define<'a>(&mut self, definitions: &'a Definitions, names: &mut Names<'a>) -> Result<Values<'a>, Status> {
        definitions.evaluate(names).map_err(|problems| {
            for problem in problems {
                self.console.errors(&definitions.source, &[problem]);
                self.console.print('\n');
            }
            Status::Unusable
        })
    }

    fn read_checks<'a>(
        &mut self,
        mut reader: Reader<'a>,
        implicit_nots: &'a [Source],
        file: &'a Source,
    ) -> Result<Checks<'a>, Status> {
        for (source, number) in implicit_nots.iter().zip(1..) {
            // LLVM reports a faulty pattern here and goes on.
            if let Err(problems) = reader.read_implicit_not(source, number) {
                self.console.errors(source, &problems);
                if self.options.lint {
                    return Err(Status::Unusable);
                }
            }
        }
        let checks = reader.read_file(file).map_err(|problems| {
            self.console.errors(file, &problems);
            let is_stray_bracket = problems.iter().any(|problem| problem.message == STRAY_BRACKET);
            if is_stray_bracket { Status::Failed } else { Status::Unusable }
        })?;
        if self.options.lint {
            lint::check(file, self.options, self.console);
        }
        let Some(complaint) = checks.unused_prefixes(self.options) else {
            return Ok(checks);
        };
        let trap = file.encoding_trap().filter(|_| file.is_utf16()).map(|trap| format!("\nnote: {} {trap}", file.name));
        Err(self.refuse(format_args!("error: {complaint}{}", trap.unwrap_or_default())))
    }

    fn load_input(&mut self, early_input: EarlyInput) -> Result<Source, Status> {
        let input = match early_input {
            Some(reader) => reader.join().expect("reading a file does not panic"),
            None => self.loader.load(self.options.input_file(), self.invocation.stdin, "input"),
        };
        let input = input.map_err(|message| self.refuse(message))?;
        if !input.text.is_empty() || self.options.allow_empty {
            return Ok(input);
        }
        let Invocation { program, args, .. } = *self.invocation;
        let arguments: String = args.iter().map(|argument| format!(" {}", argument.display())).collect();
        let name = input.name;
        Err(self
            .refuse(format_args!("FileCheck error: '{name}' is empty.\nFileCheck command line:  {program}{arguments}")))
    }

    fn refuse(&mut self, message: impl Display) -> Status {
        self.console.print(format_args!("{message}\n"));
        Status::Unusable
    }
}
