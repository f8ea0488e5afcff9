//! `rac audit -- COMMAND`: auditing clang or rustc while it does its usual work.

use std::ffi::OsString;
use std::path::Path;

use rac_lit::Process;
use rac_support::Interrupt;
use rayon::prelude::*;

use super::{COULD_NOT_LOOK, Flags, NO_STEP, records, rendered, report, target_of, with_jobs};
use crate::cli::{call, files, own_executable};
use crate::llvm::{CommandLine, Compile, Llc};
use crate::support::command::Host;
use crate::workflow;
use crate::workflow::audit::{Audit, Keeper, Results};

/// Called as `rac-audit`, for a build that takes a program and no arguments, as Cargo's `RUSTC_WRAPPER` does.
pub fn run_as_launcher(process: &mut Process) -> u8 {
    call(super::run, "rac audit", &[&["--".into()], process.args].concat(), process)
}

/// A command gets the streams of rac's own process, so that it can tell a terminal. On a thread of lit those are not
/// the test's, so there the whole audit moves to a new process.
pub fn in_own_process(process: &mut Process) -> u8 {
    let run = own_executable().and_then(|rac| {
        let stdin = files::read(process, Path::new("-"))?;
        Host::of(process).capture(&rac, process.args, Some(&stdin))
    });
    match run {
        Ok(run) => {
            let _ = process.stdout.write_all(&run.stdout);
            let _ = process.stderr.write_all(run.stderr.as_bytes());
            run.ending.status()
        }
        Err(failure) => crate::cli::finish(process, Err(failure)) * COULD_NOT_LOOK,
    }
}

pub fn audit(process: &mut Process, flags: &Flags) -> Result<u8, String> {
    let (host, words) = (Host::of(process), &flags.command[..]);
    let mut stdin: Option<Vec<u8>> = None;
    let line = CommandLine::read(words, host, &mut || {
        if stdin.is_none() {
            stdin = Some(files::read(process, Path::new("-"))?);
        }
        Ok(stdin.clone().unwrap_or_default())
    });
    let usual_work = || host.run_openly(Path::new(&words[0]), &words[1..], stdin.as_deref()).map(|it| it.status());
    let (status, results, uses_stdout) = match line {
        Ok(line) if line.compiles.is_empty() => return usual_work(),
        Ok(line) if line.has_stages || flags.jobs.is_some_and(|jobs| jobs.get() == 1) => match usual_work()? {
            0 => (0, with_jobs(flags, || audit_all(&line, flags, host))?, line.uses_stdout),
            status => return Ok(status),
        },
        Ok(line) => std::thread::scope(|scope| {
            let work = scope.spawn(usual_work);
            let results = with_jobs(flags, || audit_all(&line, flags, host))?;
            Ok::<_, String>((work.join().expect("it does not panic")?, results, line.uses_stdout))
        })?,
        Err(message) => {
            let may_use_stdout = words.iter().any(|word| word == "-" || word == "-o-" || word == "/dev/stdout");
            (usual_work()?, Ok(Results::of_error(&subject(words), &message)), may_use_stdout)
        }
    };
    let results = match results {
        _ if status != 0 => return Ok(status),
        Ok(results) => results,
        Err(interrupted) => return Ok(interrupted),
    };
    if let Some(folder) = &flags.record {
        records::write(process.cwd, folder, words, &results).map(|()| 0)
    } else if uses_stdout {
        let _ = write!(process.stderr, "{}{}", results.complaints(process.name), rendered(flags, &results));
        Ok(results.status() as u8)
    } else {
        Ok(report(process, flags, &results))
    }
}

/// What a message calls a command whose inputs are not known.
fn subject(words: &[OsString]) -> String {
    let is_source = |word: &&OsString| {
        let extension = Path::new(word).extension().and_then(|extension| extension.to_str());
        matches!(extension, Some("c" | "cc" | "cpp" | "cxx" | "m" | "mm" | "rs"))
    };
    words.iter().find(is_source).unwrap_or(&words[0]).display().to_string()
}

/// The error is the status to exit with after a signal.
fn audit_all(line: &CommandLine, flags: &Flags, host: Host) -> Result<Results, u8> {
    let interrupt = flags.keep.as_ref().and_then(|_| Interrupt::watch().ok());
    let audit_one = |compile: &Compile| {
        let keep = |audit: &mut Audit| {
            if let Some((folder, interrupt)) = flags.keep.as_ref().zip(interrupt.as_ref()) {
                let llc = llc_for(compile, flags, host).map_err(|message| format!("--keep needs llc: {message}"))?;
                Keeper::new(folder, &llc, interrupt).keep(audit);
            }
            Ok(())
        };
        workflow::audit::audit(compile, &target_of(compile, flags.llvm, host)?, "", &keep)?
            .ok_or_else(|| NO_STEP.to_string())
    };
    let each: Vec<_> = line.compiles.par_iter().map(audit_one).collect();
    let mut all = Results::default();
    for (compile, results) in line.compiles.iter().zip(each) {
        all.add(results.unwrap_or_else(|message| Results::of_error(&compile.input, &message)));
    }
    interrupt.and_then(|interrupt| interrupt.status()).map_or(Ok(all), Err)
}

/// The llc that the user names, or else one of the compiler's release if the PATH has it.
fn llc_for<'h>(compile: &Compile, flags: &Flags, host: Host<'h>) -> Result<Llc<'h>, String> {
    let usual = Llc::find(flags.llc.as_deref(), host);
    let major = compile.version()?.major;
    let is_of_release = usual.as_ref().is_ok_and(|llc| llc.version().is_ok_and(|version| version.major == major));
    if is_of_release || flags.llc.is_some() || host.var("RAC_LLC").is_some() {
        return usual;
    }
    Llc::find(Some(Path::new(&format!("llc-{major}"))), host).or(usual)
}
