//! `rac completions`: a shell's completion script, made from the flags of every command.

use std::path::Path;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory, Parser, ValueEnum};
use rac_lit::Process;

use super::{COMMANDS, arguments, files, registry, run_pass};
use crate::pipeline::step_names;

const EPILOGUE: &str = "\
Flags complete in their spelling with two dashes, and values after a space.

Examples:
  rac completions bash > ~/.local/share/bash-completion/completions/rac
  rac completions zsh > ~/.zfunc/_rac    # a folder in $fpath
  rac completions fish > ~/.config/fish/completions/rac.fish";

/// Print the script with which a shell completes rac's commands, flags and passes
#[derive(Parser)]
#[command(after_help = EPILOGUE)]
pub struct Flags {
    /// The shell that will read it
    shell: Shell,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub fn run(process: &mut Process) -> u8 {
    arguments::run(process, process.args, |process, flags: Flags| {
        let script = match flags.shell {
            Shell::Bash => generate(clap_complete::Shell::Bash, "rac", pass_runner().subcommands(commands())),
            Shell::Fish => generate(clap_complete::Shell::Fish, "rac", pass_runner().subcommands(commands())),
            Shell::Zsh => zsh_script(),
        };
        files::write(process, Path::new("-"), [script.as_bytes()])
    })
}

fn generate(shell: clap_complete::Shell, name: &str, mut command: Command) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// clap's script for zsh would want the pass runner's file before a command, so each gets a function of its own.
fn zsh_script() -> String {
    let passes = generate(clap_complete::Shell::Zsh, "rac-passes", pass_runner());
    let others = generate(clap_complete::Shell::Zsh, "rac-commands", Command::new("rac").subcommands(commands()));
    let names = COMMANDS.iter().map(|command| command.name).collect::<Vec<_>>().join("|");
    format!(
        r#"#compdef rac

{passes}
{others}
_rac() {{
    if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
        _alternative 'commands:command:_rac-commands_commands' 'files:file:_files'
    elif [[ $words[2] == ({names}|help) ]]; then
        _rac-commands "$@"
    else
        _rac-passes "$@"
    fi
}}

if [ "$funcstack[1]" = "_rac" ]; then
    _rac "$@"
else
    compdef _rac rac
fi
"#
    )
}

fn pass_runner() -> Command {
    with_pass_names(run_pass::Flags::command())
}

fn commands() -> impl Iterator<Item = Command> {
    COMMANDS.iter().map(|command| with_pass_names((command.flags)().name(command.name).about(command.summary)))
}

fn with_pass_names(command: Command) -> Command {
    command.mut_args(offer_passes).mut_subcommands(with_pass_names)
}

/// A name with `<` is left out: it would need quotes, which the scripts do not add.
fn offer_passes(flag: Arg) -> Arg {
    let mut names: Vec<_> = match flag.get_value_names().unwrap_or_default() {
        [list] if list == "PASS,..." => {
            registry::passes().map(|pass| pass.name).filter(|it| !it.contains('<')).collect()
        }
        [bound] if bound == "PASS" => step_names().collect(),
        _ => return flag,
    };
    names.sort_unstable();
    names.dedup();
    flag.value_parser(PossibleValuesParser::new(names))
}
