//! Parsing a command's arguments, and reporting what is wrong with them.

use std::any::TypeId;
use std::cell::RefCell;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Parser};
use rac_lit::Process;
use rustc_hash::FxHashMap;

use super::{Failure, files, finish, llc_flags};
use crate::support::flags::for_clap;

thread_local! {
    /// By its type and the name it was called by, each set of flags. Under lit, a thread runs thousands of small commands,
    /// and describing their flags anew would take a tenth of the time.
    static BUILT: RefCell<FxHashMap<(TypeId, String), clap::Command>> = RefCell::default();
}

/// Runs a command whose every failure, bad usage included, is status 1.
pub fn run<Flags: Parser + 'static>(
    process: &mut Process,
    args: &[OsString],
    command: impl FnOnce(&mut Process, Flags) -> Result<(), Failure>,
) -> u8 {
    match parse(process, args, 1) {
        Ok(flags) => {
            let result = command(process, flags);
            finish(process, result)
        }
        Err(status) => status,
    }
}

/// The parsed flags, or the status to exit with once help or an error has been printed.
pub fn parse<Flags: Parser + 'static>(process: &mut Process, args: &[OsString], bad_usage: u8) -> Result<Flags, u8> {
    let matches = BUILT.with_borrow_mut(|built| {
        let build = || Flags::command().bin_name(process.name).no_binary_name(true).args_override_self(true);
        let command = built.entry((TypeId::of::<Flags>(), process.name.to_string())).or_insert_with(build);
        matches(command, args, process.cwd)
    });
    let flags = matches.and_then(|mut matches| Ok(Flags::from_arg_matches_mut(&mut matches)?));
    flags.map_err(|Unparsed { text, is_error, .. }| {
        let result = if is_error { Err(text) } else { files::write(process, Path::new("-"), [text.as_bytes()]) };
        finish(process, result) * bad_usage
    })
}

/// A parser for a command that a suite runs thousands of times. clap fills in each default anew, which is a tenth of the
/// time of a short test. So this one reads only the flags that are given, into a copy of the defaults.
pub struct Quick<Flags> {
    described: clap::Command,
    without_defaults: clap::Command,
    defaults: Flags,
}

impl<Flags: Parser + Clone> Quick<Flags> {
    pub fn new() -> Quick<Flags> {
        let mut described = Flags::command().no_binary_name(true).args_override_self(true);
        let without_default = |flag: Arg| match flag.get_action() {
            ArgAction::SetTrue => flag.action(ArgAction::Set).num_args(0).default_missing_value("true"),
            _ => flag.default_value(None),
        };
        let without_defaults = described.clone().mut_args(without_default);
        let none = described.try_get_matches_from_mut([""; 0]).and_then(|none| Flags::from_arg_matches(&none));
        Quick { described, without_defaults, defaults: none.expect("every flag is optional") }
    }

    /// `None` leaves the arguments to [`parse`], which also has the messages.
    pub fn parse(&mut self, args: &[OsString], cwd: &Path) -> Option<Flags> {
        let args = for_clap(&self.described, &llc_flags::sort(&self.described, args, cwd, None).ok()?);
        let (mut given, mut flags) =
            (self.without_defaults.try_get_matches_from_mut(args).ok()?, self.defaults.clone());
        flags.update_from_arg_matches_mut(&mut given).ok().map(|()| flags)
    }
}

/// An error, or the help that was asked for.
struct Unparsed {
    text: String,
    is_error: bool,
    has_unknown_flag: bool,
}

impl From<clap::Error> for Unparsed {
    fn from(error: clap::Error) -> Unparsed {
        let has_unknown_flag = error.kind() == clap::error::ErrorKind::UnknownArgument;
        Unparsed { text: error.render().to_string(), is_error: error.use_stderr(), has_unknown_flag }
    }
}

/// Only an input can tell whether an unknown flag is an error or llc's, so the flags carry that error along.
fn matches(command: &mut clap::Command, args: &[OsString], cwd: &Path) -> Result<ArgMatches, Unparsed> {
    let mut parse = |unknown: Option<&str>| {
        let chosen = args.first().and_then(|name| command.find_subcommand(name)).unwrap_or(command);
        let sorted =
            if llc_flags::are_in(chosen) { llc_flags::sort(chosen, args, cwd, unknown) } else { Ok(args.to_vec()) };
        let sorted = sorted.map_err(|text| Unparsed { text, is_error: true, has_unknown_flag: false })?;
        let args = for_clap(command, &sorted);
        Ok(command.try_get_matches_from_mut(args)?)
    };
    match parse(None) {
        Err(first @ Unparsed { has_unknown_flag: true, .. }) if llc_flags::may_be_for_llc(args) => {
            parse(Some(&first.text)).map_err(|_| first)
        }
        result => result,
    }
}

/// A time limit.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number above 0".to_string())
}

/// `; did you mean 'x'?`, or nothing if no name is near.
pub fn suggestion<'n>(wrong: &str, names: impl IntoIterator<Item = &'n str>) -> String {
    let scored = names.into_iter().map(|name| (strsim::jaro(wrong, name), name)).filter(|&(score, _)| score > 0.7);
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(String::new(), |(_, name)| format!("; did you mean '{name}'?"))
}
