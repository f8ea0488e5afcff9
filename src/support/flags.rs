//! Command lines in LLVM's style: one dash or two, `=` or a space, and switches that take `=0` or `=1`.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Command};
pub use rac_support::flags::{split, truth};

/// `args` as clap spells the flags of `command`.
pub fn for_clap(command: &Command, args: &[OsString]) -> Vec<OsString> {
    let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    let flags = args[..end]
        .iter()
        .filter_map(|arg| arg.to_str().map_or(Some(arg.clone()), |text| respell(command, text).map(Into::into)));
    flags.chain(args[end..].iter().cloned()).collect()
}

/// `None` for a switch that is set to false.
fn respell(command: &Command, arg: &str) -> Option<String> {
    let Some((name, value)) = split(arg) else { return Some(arg.to_string()) };
    let truth = value.map_or(Some(true), truth);
    let is_job_count = name.strip_prefix('j').is_some_and(|count| count.parse::<usize>().is_ok());
    match (long(command, name), truth) {
        (Some(known), Some(truth)) if matches!(known.get_action(), ArgAction::SetTrue) => {
            truth.then(|| format!("--{name}"))
        }
        (Some(known), Some(truth)) if is_boolean(known) => Some(format!("--{name}={truth}")),
        (None, _) if name.len() < 2 || name.starts_with('O') || is_job_count => Some(arg.to_string()),
        _ => Some(format!("--{}", arg.trim_start_matches('-'))),
    }
}

/// The flag of `command` that has this long or short name.
pub fn argument<'c>(command: &'c Command, name: &str) -> Option<&'c Arg> {
    let is_short = |known: &&Arg| known.get_short().is_some_and(|letter| name.chars().eq([letter]));
    long(command, name).or_else(|| command.get_arguments().find(is_short))
}

/// Whether `flag`, which has no `=`, is one of `command` whose value is the next word.
pub fn takes_word(command: &Command, flag: &str) -> bool {
    let known = argument(command, flag.trim_start_matches('-'));
    known.is_some_and(|known| known.get_action().takes_values() && !is_boolean(known) && !known.is_require_equals_set())
}

fn long<'c>(command: &'c Command, name: &str) -> Option<&'c Arg> {
    let answers_to = |known: &&Arg| {
        known.get_long() == Some(name) || known.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
    };
    command.get_arguments().chain(command.get_subcommands().flat_map(Command::get_arguments)).find(answers_to)
}

fn is_boolean(known: &Arg) -> bool {
    known.get_value_names().is_some_and(|names| names == ["BOOL"])
}
