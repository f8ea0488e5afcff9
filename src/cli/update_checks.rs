//! `rac update-checks`, and what `rac lit --update-tests` does with a failing test.

use std::path::{Path, PathBuf};

use clap::Parser;
use rac_lit::{Lit, Process, Script};

use super::{Failure, arguments, files, lit};
use crate::mir::Source;
use crate::workflow::update_checks::{Selection, Updated, is_generated, update};

const EPILOGUE: &str = "\
A test remembers --only-spills and --filter, so later updates need no flags. In a .ll test, `llc`
means $RAC_LLC or the llc on the PATH, and the checks are those of update_llc_test_checks.py.

Exit status: 0 if every test is now up to date, 1 if one cannot be updated or --check finds one stale.

Example:
  $ head -1 test.mir
  # RUN: llc -run-pass=register-coalescer %s -o - | FileCheck %s
  $ rac update-checks test.mir
  updated test.mir
  $ rac lit test.mir";

/// Write the CHECK lines of MIR and IR tests from what their RUN lines print
#[derive(Parser)]
#[command(after_help = EPILOGUE)]
pub struct Flags {
    /// The tests, which are rewritten in place
    #[arg(required = true, value_name = "TEST")]
    tests: Vec<PathBuf>,
    /// Check only the spills and reloads and their blocks, and forbid any others
    #[arg(long)]
    only_spills: bool,
    /// Check only the lines that match, and forbid any others that do; may be repeated
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    filter: Vec<String>,
    /// Check every line again, in a test that remembers one of those flags
    #[arg(long, conflicts_with_all = ["only_spills", "filter"])]
    all: bool,
    /// Change nothing; show the difference and fail if a test is stale
    #[arg(long)]
    check: bool,
}

pub fn run(process: &mut Process) -> u8 {
    arguments::run(process, process.args, |process, flags| update_all(process, &flags))
}

/// A test that fails does not stop the rest.
fn update_all(process: &mut Process, flags: &Flags) -> Result<(), Failure> {
    let selection = Selection::new(flags.only_spills, &flags.filter);
    let selection = selection.map_err(|message| format!("{}: error: {message}\n", process.name))?;
    let is_given = flags.all || flags.only_spills || !flags.filter.is_empty();
    let runner = lit::runner()?;
    let each = |test: &PathBuf| update_one(process, &runner, test, is_given.then_some(&selection), flags.check).err();
    let failures: Failure = flags.tests.iter().filter_map(each).collect();
    if failures.is_empty() { Ok(()) } else { Err(failures) }
}

fn update_one(
    process: &mut Process,
    runner: &Lit,
    test: &Path,
    selection: Option<&Selection>,
    only_compares: bool,
) -> Result<(), Failure> {
    let (program, name) = (process.name, test.display().to_string());
    let failure = |message: String| format!("{program}: error: {message}\n");
    if name == "-" {
        return Err(failure("a test must be a file, not standard input".to_string()));
    }
    let bytes = files::read(process, test)?;
    let old = decode(&name, &bytes)?;
    let mut script = runner.script(test, process).map_err(|error| failure(error.to_string()))?;
    let Updated { text: new, warnings } = update(test, old, &mut script, selection).map_err(failure)?;
    for warning in warnings {
        let _ = writeln!(process.stderr, "{program}: warning: {warning}");
    }
    if new == old {
        return Ok(());
    }
    if only_compares {
        let diff = similar::TextDiff::from_lines(old, &new).unified_diff().header(&name, "fresh checks").to_string();
        files::write(process, Path::new("-"), [diff.as_bytes()])?;
        return Err(failure(format!("{name}: its checks are stale")));
    }
    files::write(process, test, [new.as_bytes()])?;
    files::write(process, Path::new("-"), [format!("updated {name}\n").as_bytes()])
}

/// The text as it is, with its byte order mark and line ends.
fn decode<'b>(name: &str, bytes: &'b [u8]) -> Result<&'b str, Failure> {
    std::str::from_utf8(bytes).map_err(|_| Source::new(name, bytes).err().unwrap_or_default())
}

/// Checks that were written by hand are left alone.
pub fn refresh(test: &Path, script: &mut Script) -> Result<bool, String> {
    let old = rac_support::read(test).map_err(|error| error.to_string())?;
    if !is_generated(&String::from_utf8_lossy(&old)) {
        return Ok(false);
    }
    let new = update(test, decode(&test.display().to_string(), &old)?, script, None)?.text;
    let is_changed = new.as_bytes() != old;
    if is_changed {
        rac_support::replace_with(test, |file| file.write_all(new.as_bytes())).map_err(|error| error.to_string())?;
    }
    Ok(is_changed)
}
