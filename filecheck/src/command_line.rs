//! Turns LLVM's style of command line into clap's, and clap's complaints into LLVM's words.

use std::any::TypeId;
use std::cell::RefCell;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};

use crate::Invocation;
use crate::options::Options;
use crate::source::show;

thread_local! {
    /// Under lit a thread runs FileCheck thousands of times, and describing the flags is a quarter of a short run.
    static BUILT: RefCell<Option<Command>> = const { RefCell::new(None) };
}

/// Why there are no options to run with.
pub enum Stop {
    /// The text of `--help` or `--version`.
    Information(String),
    Usage(String),
}

/// Reads `FILECHECK_OPTS` and then the arguments.
pub fn parse(invocation: &Invocation) -> Result<Options, Stop> {
    let program = invocation.program;
    let usage = |message: String| Stop::Usage(format!("{program}: {message}\n"));
    let words = words(invocation).map_err(usage)?;
    let read =
        |command: &mut Command, words| rewrite(words, command).map(|words| command.try_get_matches_from_mut(words));
    let matches = if words.iter().any(|word| asks_for_help(word)) {
        read(&mut named(described(), program), words)
    } else {
        BUILT.with_borrow_mut(|built| {
            built.take_if(|command| command.get_bin_name() != Some(program));
            read(built.get_or_insert_with(|| named(for_parsing(), program)), words)
        })
    };
    let matches = matches.map_err(usage)?;
    matches.and_then(|mut matches| Options::from_arg_matches_mut(&mut matches)).map_err(|error| {
        if error.use_stderr() { usage(reword(&error, program)) } else { Stop::Information(error.to_string()) }
    })
}

fn named(command: Command, program: &str) -> Command {
    command.no_binary_name(true).name("FileCheck").bin_name(program)
}

fn for_parsing() -> Command {
    Options::command().mut_args(|arg| if is_switch(&arg) { with_optional_value(arg) } else { arg })
}

/// The flags as help and completions show them, which is clearer without each switch's optional value.
pub fn described() -> Command {
    Options::command().mut_arg("color", |color| color.action(ArgAction::SetTrue))
}

fn asks_for_help(word: &[u8]) -> bool {
    matches!(flag_name(word), Some(b"h" | b"help" | b"help-hidden" | b"help-list" | b"help-list-hidden"))
}

fn is_switch(arg: &Arg) -> bool {
    arg.get_value_parser().type_id() == TypeId::of::<bool>()
}

fn with_optional_value(switch: Arg) -> Arg {
    let is_plain = matches!(switch.get_action(), ArgAction::SetTrue);
    let switch = if is_plain { switch.default_value("0") } else { switch };
    let switch = switch.action(ArgAction::Set).value_parser(truth);
    switch.num_args(0..=1).require_equals(true).default_missing_value("1")
}

fn truth(text: &str) -> Result<bool, &'static str> {
    rac_support::flags::truth(text).ok_or("not a boolean")
}

/// The words of the variable and the arguments, with each `@FILE` replaced by the words in FILE.
fn words(invocation: &Invocation) -> Result<Vec<Vec<u8>>, String> {
    let split = |text: &[u8], place: &str| shlex::bytes::split(text).ok_or(format!("unclosed quote in {place}"));
    let variable = (invocation.env)("FILECHECK_OPTS").unwrap_or_default();
    let mut words = split(variable.as_encoded_bytes(), "FILECHECK_OPTS")?;
    for word in invocation.args.iter().map(|argument| argument.as_encoded_bytes()) {
        let file = word.strip_prefix(b"@").map(|path| invocation.cwd.join(&*show(path)));
        match file.and_then(|file| crate::files::read(&file).ok()) {
            Some(text) => words.extend(split(&plain_lines(&text), &show(word))?),
            None => words.push(word.to_vec()),
        }
    }
    Ok(words)
}

fn plain_lines(text: &[u8]) -> Vec<u8> {
    show(text).trim_start_matches('\u{feff}').replace("\r\n", "\n").into_bytes()
}

/// A flag without its dashes.
fn flag_name(word: &[u8]) -> Option<&[u8]> {
    word.strip_prefix(b"--").or(word.strip_prefix(b"-")).filter(|name| !name.is_empty())
}

/// Spells every flag `--name` or `--name=value`, except for `-D=definition`.
fn rewrite(words: Vec<Vec<u8>>, command: &Command) -> Result<Vec<OsString>, String> {
    let takes_value = |name: &[u8]| {
        let mut flags = command.get_arguments();
        flags.any(|flag| {
            flag.get_long().map(str::as_bytes) == Some(name) && flag.get_action().takes_values() && !is_switch(flag)
        })
    };
    let (mut words, mut rewritten) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let missing = |flag: &str| format!("for the {flag} option: requires a value!");
        rewritten.push(match flag_name(&word) {
            _ if word == b"--" => break,
            _ if asks_for_help(&word) => b"--help".to_vec(),
            None => word,
            Some(b"D") => return Err(missing("-D")),
            Some([b'D', definition @ ..]) => [b"-D=", definition].concat(),
            Some(name) if takes_value(name) => {
                let value = words.next().ok_or_else(|| missing(&format!("--{}", show(name))))?;
                [b"--", name, b"=", &value].concat()
            }
            Some(name) => [b"--", name].concat(),
        });
    }
    Ok(rewritten.into_iter().chain([b"--".to_vec()]).chain(words).map(OsString::from_vec).collect())
}

fn reword(error: &clap::Error, program: &str) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let (argument, value) = (context(ContextKind::InvalidArg), context(ContextKind::InvalidValue));
    let flag = argument.split([' ', '[']).next().unwrap_or_default();
    let complaint = match error.kind() {
        ErrorKind::UnknownArgument if !argument.starts_with('-') => {
            return format!("Too many positional arguments specified! '{argument}' would be a second check file.");
        }
        ErrorKind::UnknownArgument => {
            let unknown = format!("Unknown command line argument '{argument}'.  Try: '{program} --help'");
            return match error.get(ContextKind::SuggestedArg) {
                Some(nearest) => format!("{unknown}\n{program}: Did you mean '{nearest}'?"),
                None => unknown,
            };
        }
        ErrorKind::InvalidValue if context(ContextKind::ValidValue).is_empty() => "requires a value!".to_owned(),
        ErrorKind::InvalidValue => format!("Cannot find option named '{value}'!"),
        ErrorKind::ValueValidation if flag == "--dump-input-context" => {
            format!("'{value}' value invalid for uint argument!")
        }
        ErrorKind::ValueValidation => {
            format!("'{value}' is invalid value for boolean argument! Try 0 or 1")
        }
        kind => return kind.to_string(),
    };
    format!("for the {flag} option: {complaint}")
}
