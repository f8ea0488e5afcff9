//! Command lines in LLVM's style: one dash or two, `=` or a space, and switches that take `=0` or `=1`.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use clap::{Arg, ArgAction, Command, Parser};
use rac_lit::Process;

use super::{Failure, files, finish};

/// Runs a command whose every failure, bad usage included, is status 1.
pub fn run<Flags: Parser>(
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
pub fn parse<Flags: Parser>(process: &mut Process, args: &[OsString], bad_usage: u8) -> Result<Flags, u8> {
    let command = Flags::command().bin_name(process.name).no_binary_name(true).args_override_self(true);
    let args = for_clap(&command, args);
    command.try_get_matches_from(args).and_then(|matches| Flags::from_arg_matches(&matches)).map_err(|error| {
        let text = error.render().to_string();
        let result =
            if error.use_stderr() { Err(text) } else { files::write(process, Path::new("-"), [text.as_bytes()]) };
        finish(process, result) * bad_usage
    })
}

fn for_clap(command: &Command, args: &[OsString]) -> Vec<OsString> {
    let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    let flags = args[..end]
        .iter()
        .filter_map(|arg| arg.to_str().map_or(Some(arg.clone()), |text| respell(command, text).map(Into::into)));
    flags.chain(args[end..].iter().cloned()).collect()
}

/// `None` for a switch that is set to false.
fn respell(command: &Command, arg: &str) -> Option<String> {
    let Some(flag) = arg.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) else {
        return Some(arg.to_string());
    };
    let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    let truth = value.map_or(Some(true), truth);
    let is_job_count = name.strip_prefix('j').is_some_and(|count| count.parse::<usize>().is_ok());
    let answers_to = |known: &&Arg| {
        known.get_long() == Some(name) || known.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
    };
    let mut arguments = command.get_arguments().chain(command.get_subcommands().flat_map(Command::get_arguments));
    match (arguments.find(answers_to), truth) {
        (Some(known), Some(truth)) if matches!(known.get_action(), ArgAction::SetTrue) => {
            truth.then(|| format!("--{name}"))
        }
        (Some(known), Some(truth)) if known.get_value_names().is_some_and(|names| names == ["BOOL"]) => {
            Some(format!("--{name}={truth}"))
        }
        (None, _) if name.len() < 2 || name.starts_with('O') || is_job_count => Some(arg.to_string()),
        _ => Some(format!("--{flag}")),
    }
}

/// The value of a switch, in any of LLVM's spellings.
pub fn truth(value: &str) -> Option<bool> {
    match value {
        "1" | "true" | "True" | "TRUE" => Some(true),
        "0" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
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
