//! What rac is under the name `llc`, in a test or through a link.
//!
//! A test that compiles IR with llc is about the whole of that compiler, so the user's llc runs it. All else is rac's
//! default command.

use std::ffi::OsString;
use std::path::Path;

use rac_lit::Process;

use super::{Failure, files, finish, input, llc_flags, run_pass};
use crate::llvm::Llc;
use crate::support::command::{Ending, Host};
use crate::support::flags::split;

/// With one of these, the command is rac's whatever its input is.
const OWN_FLAGS: [&str; 7] = ["run-pass", "passes", "list-passes", "help", "h", "version", "V"];

pub fn run(process: &mut Process) -> u8 {
    let is_own = |word: &OsString| word.to_str().and_then(split).is_some_and(|(name, _)| OWN_FLAGS.contains(&name));
    let named = named_input(process);
    if process.args.iter().any(is_own) || named.is_some_and(|path| !may_be_ir(process, path)) {
        return run_pass::run(process);
    }
    let path = named.unwrap_or(Path::new("-"));
    let bytes = match files::read(process, path) {
        Ok(bytes) => bytes,
        Err(failure) => return finish(process, Err(failure)),
    };
    if input::is_ir(path, &bytes) {
        return hand_over(process, named.is_none().then_some(&bytes)).unwrap_or_else(|it| finish(process, Err(it)));
    }
    let Process { name, args, cwd, env, stdout, stderr, .. } = process;
    run_pass::run(&mut Process { name, args, cwd, env, stdin: &mut &bytes[..], stdout: *stdout, stderr: *stderr })
}

/// The word that names a file and is not the output. A word that is neither flag nor file may be a flag's value.
fn named_input<'p>(process: &Process<'p>) -> Option<&'p Path> {
    let args = process.args;
    let words = args.iter().enumerate().filter(|&(at, _)| at == 0 || args[at - 1] != "-o");
    let plain = words.map(|(_, word)| word).filter(|word| !word.as_encoded_bytes().starts_with(b"-"));
    plain.map(Path::new).find(|path| llc_flags::names_input(process.cwd, path))
}

/// A pipe can be read only once.
fn may_be_ir(process: &Process, path: &Path) -> bool {
    path.extension().is_none_or(|extension| extension != "mir") && process.cwd.join(path).is_file()
}

fn hand_over(process: &mut Process, stdin: Option<&[u8]>) -> Result<u8, Failure> {
    let failure = |cause: String| format!("llc: error: the input is IR, which needs LLVM's llc, but {cause}\n");
    let host = Host::of(process);
    let llc = Llc::find(None, host).map_err(failure)?;
    let captured = host.capture(&llc.path, process.args, stdin).map_err(failure)?;
    let _ = process.stderr.write_all(captured.stderr.as_bytes());
    files::write(process, Path::new("-"), [&captured.stdout[..]])?;
    Ok(match captured.ending {
        Ending::Exited(status) => status as u8,
        _ => rac_lit::ABORTED,
    })
}
