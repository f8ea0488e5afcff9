//! `rac target`: the tables that rac takes from the user's LLVM.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use rac_lit::Process;

use super::arguments::{self, suggestion};
use super::{Failure, files};
use crate::llvm::{LlvmConfig, Release, Store};
use crate::support::command::Host;
use crate::target::Target;

const EPILOGUE: &str = "\
Tables are kept in $RAC_TABLES, or else in rac/tables under $XDG_DATA_HOME or ~/.local/share. A command that runs a
compiler takes those of its version. Any other takes the built-in ones, or the newest of a target that is not built in,
unless --llvm=VERSION chooses.

Examples:
  rac target add llvm-config-19 X86 AArch64
  rac target add ~/llvm/build/bin/llvm-config Mips && rac audit --llc ~/llvm/build/bin/llc a.ll
  rac target remove --llvm=19";

/// Add the tables of another LLVM or another target, list them, or remove them
#[derive(Parser)]
#[command(after_help = EPILOGUE)]
pub struct Flags {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Ask an LLVM for the tables of its targets; this needs its headers and a C++ compiler ($CXX, else c++)
    Add {
        /// The llvm-config of an installed LLVM or a build tree, of version 19 or later
        #[arg(value_hint = clap::ValueHint::ExecutablePath)]
        llvm_config: PathBuf,
        /// As `llvm-config --targets-built` names them, in any case [default: all]
        #[arg(value_name = "TARGET")]
        targets: Vec<String>,
        /// A value of -target-abi that only this LLVM has
        #[arg(long)]
        abi: Vec<String>,
    },
    /// Show the built-in tables and the added ones
    List,
    /// Delete added tables
    Remove {
        /// [default: all of the version]
        #[arg(value_name = "TARGET", required_unless_present = "llvm")]
        targets: Vec<String>,
        /// Only those of this version [default: of every version]
        #[arg(long, value_name = "VERSION", value_parser = Release::parse)]
        llvm: Option<Release>,
    },
}

pub fn run(process: &mut Process) -> u8 {
    arguments::run(process, process.args, |process, flags: Flags| {
        let store = Store::of(Host::of(process));
        let done = match flags.action {
            Action::Add { llvm_config, targets, abi } => add(process, &store, &llvm_config, &targets, &abi),
            Action::List => list(process, &store),
            Action::Remove { targets, llvm } => remove(process, &store, &targets, llvm),
        };
        done.map_err(|message| -> Failure { format!("{}: error: {}\n", process.name, message.trim_end()) })
    })
}

fn print(process: &mut Process, text: &str) -> Result<(), String> {
    files::write(process, Path::new("-"), [text.as_bytes()])
}

/// A target that fails does not keep the others from being added.
fn add(process: &mut Process, store: &Store, config: &Path, names: &[String], abis: &[String]) -> Result<(), String> {
    let llvm = LlvmConfig::find(config, Host::of(process))?;
    let version = llvm.version;
    let is_named = |target: &&String| names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(target));
    let targets: Vec<&String> = llvm.targets.iter().filter(is_named).collect();
    if let Some(name) = names.iter().find(|name| !targets.iter().any(|target| name.eq_ignore_ascii_case(target))) {
        let (near, all) = (suggestion(name, llvm.targets.iter().map(String::as_str)), llvm.targets.join(" "));
        return Err(format!("LLVM {version} has no target '{name}'{near}\nnote: it was built with {all}"));
    }
    store.create()?;
    let _ = writeln!(process.stderr, "building the extractor against LLVM {version}");
    let (extractor, mut failures) = (llvm.build()?, Vec::new());
    for (number, target) in (1..).zip(&targets) {
        let _ = writeln!(process.stderr, "[{number}/{}] asking about {target}", targets.len());
        match extractor.extract(target, abis).and_then(|bytes| store.add(&bytes)) {
            Ok(path) => print(process, &format!("added {target} of LLVM {version}: {}\n", path.display()))?,
            Err(failure) => failures.push(failure),
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
}

/// A file that cannot be used is listed too, and is an error.
fn list(process: &mut Process, store: &Store) -> Result<(), String> {
    let (mut text, mut faults) = (String::new(), Vec::new());
    let mut row = |target: &str, version: &str, place: &str| _ = writeln!(text, "{target:<12} {version:<10} {place}");
    row("target", "LLVM", "tables");
    for label in Target::built_in().map(Target::label) {
        row(label.target, label.version, "built in");
    }
    for file in store.files()? {
        row(&file.target, &file.version.to_string(), &file.path.to_string_lossy());
        faults.extend(file.load().err());
    }
    print(process, &text)?;
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}

/// Nothing is removed unless every name matches.
fn remove(process: &mut Process, store: &Store, names: &[String], release: Option<Release>) -> Result<(), String> {
    let mut files = store.files()?;
    files.retain(|file| release.is_none_or(|release| release.accepts(file.version)));
    files.retain(|file| names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(&file.target)));
    let absent = names.iter().find(|name| !files.iter().any(|file| name.eq_ignore_ascii_case(&file.target)));
    if absent.is_some() || files.is_empty() {
        let target = absent.map_or(String::new(), |name| format!(" for '{name}'"));
        let version = release.map_or(String::new(), |release| format!(" of LLVM {release}"));
        return Err(format!("no tables have been added{target}{version}; `rac target list` shows those that have"));
    }
    for file in files {
        file.remove()?;
        print(process, &format!("removed {} of LLVM {}: {}\n", file.target, file.version, file.path.display()))?;
    }
    Ok(())
}
