//! `--emit-test`: making the result a lit test.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rac_lit::Process;

use super::Flags;
use super::report::Report;
use crate::cli::{run_pass, update_checks};
use crate::llvm::Llc;
use crate::support::command::Host;
use crate::workflow::reduce::{Stop, TestKind};

/// What `--emit-test` puts before the result. Flags that would fail in the end are refused now.
pub fn run_lines(process: &mut Process, flags: &Flags) -> Result<Option<String>, String> {
    let llc_flags = match &flags.emit_test {
        None => return Ok(None),
        Some(Some(given)) => shlex::split(given).ok_or("--emit-test has an unclosed quote")?,
        Some(None) => flags_of_llc(&flags.command)
            .ok_or("the command is not rac or llc, so give the test's flags, as in --emit-test=-run-pass=greedy")?,
    };
    let (kind, users_llc) = (TestKind::of(flags.goal()), users_llc(process, &flags.command[0]));
    if kind == TestKind::Checked && users_llc.is_none() {
        let args: Vec<OsString> = llc_flags.iter().map(OsString::from).chain(["-".into()]).collect();
        let (status, errors) = run_quietly(process, run_pass::run, &args);
        if status != 0 {
            return Err(format!(
                "rac cannot write checks for these flags; give others with --emit-test=FLAGS\n{errors}"
            ));
        }
    }
    kind.run_lines(&[vec![users_llc.unwrap_or("llc".to_string())], llc_flags].concat()).map(Some)
}

/// How a RUN line must name `program`, if that is an llc and not rac. Under `rac lit`, a bare `llc` would mean rac.
fn users_llc(process: &Process, program: &OsStr) -> Option<String> {
    let name = Path::new(program).file_name()?.to_str()?;
    let path = Host::of(process).programs(Path::new(program)).next().filter(|_| is_llc(name))?;
    let llc = Llc::find(Some(&path), Host::of(process)).ok()?;
    let is_unambiguous = program == name && name != "llc";
    Some(if is_unambiguous {
        name.to_string()
    } else {
        llc.path.components().collect::<PathBuf>().display().to_string()
    })
}

fn is_llc(name: &str) -> bool {
    name == "llc" || name.starts_with("llc-")
}

/// Saves `text`, which has its RUN lines, and adds the checks.
pub fn finish(report: &mut Report, text: &str) -> Result<(), Stop> {
    report.save(text)?;
    let output = &report.flags.output;
    if TestKind::of(report.flags.goal()) != TestKind::Checked {
        report.say(&format!("{} is a test that fails until the fault is fixed", output.display()));
        return Ok(());
    }
    match run_quietly(report.process, update_checks::run, &["--".into(), output.into()]) {
        (0, _) => Ok(()),
        (_, errors) => Err(Stop::Failed(format!("{} has its RUN line, but no checks\n{errors}", output.display()))),
    }
}

/// The words of a command that is rac or llc, without its input and its output.
fn flags_of_llc(command: &[OsString]) -> Option<Vec<String>> {
    let program = Path::new(&command[0]).file_name()?.to_str()?;
    if program != "rac" && !is_llc(program) {
        return None;
    }
    let (mut words, mut kept) = (command[1..].iter().map(|word| word.to_string_lossy()), Vec::new());
    while let Some(word) = words.next() {
        match &*word {
            "-o" => drop(words.next()),
            _ if word.contains("{}") || word.starts_with("-o=") => {}
            _ if word.starts_with("run-pass") => kept.push(format!("-{word}")),
            _ => kept.push(word.into_owned()),
        }
    }
    Some(kept)
}

/// Runs another command of rac with no input. Returns its status and its stderr.
fn run_quietly(process: &Process, command: rac_lit::Tool, args: &[OsString]) -> (u8, String) {
    let (mut stdin, mut stdout, mut stderr) = (std::io::empty(), std::io::sink(), Vec::new());
    let Process { name, cwd, env, .. } = *process;
    let status =
        command(&mut Process { name, args, cwd, env, stdin: &mut stdin, stdout: &mut stdout, stderr: &mut stderr });
    (status, String::from_utf8_lossy(&stderr).into_owned())
}
