//! `rac lit`, with rac's own commands as its in-process tools.

use rac_lit::{Lit, Process};

use super::{Failure, audit, filecheck, finish, llc, own_executable, update_checks};

pub fn run(process: &mut Process) -> u8 {
    match runner() {
        Ok(lit) => lit.main(process),
        Err(failure) => finish(process, Err(failure)),
    }
}

pub fn runner() -> Result<Lit, Failure> {
    Ok(Lit::new(own_executable()?)
        .tool("rac", rac)
        .tool("llc", llc::run)
        .tool("FileCheck", filecheck::run)
        .updater(update_checks::refresh))
}

fn rac(process: &mut Process) -> u8 {
    let runs_compiler =
        process.args.first().is_some_and(|first| first == "audit") && process.args.contains(&"--".into());
    if runs_compiler { audit::in_own_process(process) } else { super::rac(process) }
}
