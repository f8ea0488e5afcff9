//! `rac links`: the links through which rac is FileCheck, lit and their small helpers, or llc.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use clap::Parser;
use clap::builder::PossibleValuesParser;
use rac_lit::Process;
use rac_support::Temporary;

use super::{Failure, LINKS, arguments, files, own_executable};

const EPILOGUE: &str = "\
The links llc and rac-audit are made only if they are named. With llc, a suite tests rac's passes and not your llc.
rac-audit is `rac audit --`, for Cargo's RUSTC_WRAPPER.

It is safe to repeat, and a link to another rac is turned to this one. If anything else has the name of a tool, such
as a real llc, nothing is changed and the status is 1.

Examples:
  rac links ~/rac-tools && PATH=~/rac-tools:$PATH lit tests
  rac links ~/rac-tools llc";

/// Make the links in a folder through which rac is FileCheck, lit and their helpers, or llc
#[derive(Parser)]
#[command(after_help = EPILOGUE)]
pub struct Flags {
    /// Where the links go; it is made if it is missing
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
    /// The links to make [default: all but llc and rac-audit]
    #[arg(value_name = "TOOL", value_parser = PossibleValuesParser::new(LINKS.iter().map(|link| link.0)))]
    tools: Vec<String>,
}

const ONLY_IF_NAMED: [&str; 2] = ["llc", "rac-audit"];

/// What stands where a link should be.
#[derive(Clone, Copy, PartialEq)]
enum Occupant {
    Nothing,
    ThisRac,
    /// A link to a file named `rac`, which may be gone.
    OtherRac,
    Stranger,
}

pub fn run(process: &mut Process) -> u8 {
    arguments::run(process, process.args, make_links)
}

fn make_links(process: &mut Process, flags: Flags) -> Result<(), Failure> {
    let (program, executable, folder) = (process.name, own_executable()?, process.cwd.join(&flags.folder));
    let failure = |path: &Path, error: io::Error| format!("{program}: error: {}: {error}\n", path.display());
    fs::create_dir_all(&folder).map_err(|error| failure(&flags.folder, error))?;
    let is_wanted = |name: &&str| {
        flags.tools.is_empty() && !ONLY_IF_NAMED.contains(name) || flags.tools.iter().any(|tool| tool == name)
    };
    let mut places = Vec::new();
    for name in LINKS.iter().map(|link| link.0).filter(is_wanted) {
        let (path, shown) = (folder.join(name), flags.folder.join(name));
        places.push((occupant(&path, &executable).map_err(|error| failure(&shown, error))?, path, shown));
    }
    let refusals: String = (places.iter().filter(|place| place.0 == Occupant::Stranger))
        .map(|(.., shown)| format!("{program}: error: {} exists and is not a link to rac\n", shown.display()))
        .collect();
    if !refusals.is_empty() {
        return Err(refusals + "note: no link was made; choose another folder, or name the tools to link\n");
    }
    let mut report = String::new();
    for (occupant, path, shown) in places {
        link(&executable, &path, occupant).map_err(|error| failure(&shown, error))?;
        report += &format!("{} -> {}\n", shown.display(), executable.display());
    }
    files::write(process, Path::new("-"), [report.as_bytes()])
}

fn occupant(path: &Path, executable: &Path) -> io::Result<Occupant> {
    match fs::read_link(path) {
        Ok(_) if fs::canonicalize(path).ok() == Some(fs::canonicalize(executable)?) => Ok(Occupant::ThisRac),
        Ok(target) if target.ends_with("rac") => Ok(Occupant::OtherRac),
        Ok(_) => Ok(Occupant::Stranger),
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(Occupant::Stranger),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Occupant::Nothing),
        Err(error) => Err(error),
    }
}

fn link(executable: &Path, path: &Path, occupant: Occupant) -> io::Result<()> {
    match occupant {
        Occupant::ThisRac => Ok(()),
        Occupant::OtherRac => Temporary::link_in(path.parent().unwrap_or(path), executable)?.persist(path),
        // `symlink` replaces nothing.
        Occupant::Nothing | Occupant::Stranger => symlink(executable, path),
    }
}
