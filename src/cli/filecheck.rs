//! `rac filecheck`.

use std::ffi::OsStr;
use std::io::IsTerminal;

use rac_filecheck::Invocation;
use rac_lit::Process;

pub fn run(process: &mut Process) -> u8 {
    // Under lit this runs on a worker thread, whose stderr is never the terminal.
    let stderr_is_terminal = std::thread::current().name() == Some("main") && std::io::stderr().is_terminal();
    let env = process.env;
    rac_filecheck::run(Invocation {
        program: process.name,
        args: process.args,
        cwd: process.cwd,
        env: &|name| env.get(OsStr::new(name)).cloned(),
        stdin: process.stdin,
        stdout: process.stdout,
        stderr: process.stderr,
        stderr_is_terminal,
    })
}
