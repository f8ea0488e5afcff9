//! What the fuzz targets share: a folder for files, and ways to run a tool in this process.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rac_lit::Process;
use tempfile::TempDir;

/// One for each process.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
    FOLDER.path()
}

pub fn write(name: &str, contents: &[u8]) -> PathBuf {
    let path = folder().join(name);
    std::fs::write(&path, contents).unwrap();
    path
}

/// What comes before the first `separator`, and what comes after it.
pub fn split<'d>(data: &'d [u8], separator: &[u8]) -> (&'d [u8], &'d [u8]) {
    let found = data.windows(separator.len()).position(|window| window == separator);
    found.map_or((data, &[]), |at| (&data[..at], &data[at + separator.len()..]))
}

/// The words of `line` that start with one of `allowed`. No other flag is passed on, so none can name a file.
pub fn flags(line: &[u8], allowed: &[&str]) -> Vec<OsString> {
    let is_allowed = |word: &&str| allowed.iter().any(|flag| word.starts_with(flag));
    String::from_utf8_lossy(line).split_whitespace().filter(is_allowed).map(OsString::from).collect()
}

/// The result of `tool`, its stdout and its stderr.
pub fn run<R>(args: &[OsString], mut stdin: &[u8], tool: impl FnOnce(&mut Process) -> R) -> (R, Vec<u8>, String) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let result = tool(&mut Process {
        name: "fuzz",
        args,
        cwd: folder(),
        env: &BTreeMap::from([("TMPDIR".into(), folder().into())]),
        stdin: &mut stdin,
        stdout: &mut stdout,
        stderr: &mut stderr,
    });
    (result, stdout, String::from_utf8_lossy(&stderr).into_owned())
}

/// FileCheck's status and messages.
pub fn filecheck(flags: &[OsString], checks: &[u8], input: &[u8]) -> (u8, String) {
    let args = [flags, &[write("checks", checks).into()]].concat();
    let (status, _, messages) = run(&args, input, |process| {
        rac_filecheck::run(rac_filecheck::Invocation {
            program: process.name,
            args: process.args,
            cwd: process.cwd,
            env: &|_| None,
            stdin: process.stdin,
            stdout: process.stdout,
            stderr: process.stderr,
            stderr_is_terminal: false,
        })
    });
    (status, messages)
}
