//! Runs FileCheck, ours or LLVM's, on texts held in memory.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// The check file is called `checks`, and the input comes on standard input.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub flags: Vec<String>,
    /// The value of `FILECHECK_OPTS`.
    pub variable: String,
    pub checks: String,
    pub input: String,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub status: u8,
    /// Standard output, then standard error, without blank lines at the end.
    pub output: String,
}

impl Outcome {
    fn new(status: u8, stdout: &[u8], stderr: &[u8]) -> Self {
        let output = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
        Self { status, output: output.trim_end_matches('\n').to_owned() }
    }
}

impl Case {
    pub fn new(flags: &str, checks: impl Into<String>, input: impl Into<String>) -> Self {
        let flags = shlex::split(flags).expect("balanced quotes");
        Self { flags, checks: checks.into(), input: input.into(), ..Self::default() }
    }

    pub fn run(&self) -> Outcome {
        let folder = self.folder();
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let status = rac_filecheck::run(rac_filecheck::Invocation {
            program: "FileCheck",
            args: &self.args(),
            cwd: folder.path(),
            env: &|name| (name == "FILECHECK_OPTS").then(|| self.variable.clone().into()),
            stdin: &mut self.input.as_bytes(),
            stdout: &mut stdout,
            stderr: &mut stderr,
            stderr_is_terminal: false,
        });
        Outcome::new(status, &stdout, &stderr)
    }

    /// `None` if LLVM's FileCheck crashes.
    pub fn run_llvm(&self, filecheck: &Path) -> Option<Outcome> {
        use std::os::unix::process::CommandExt;
        let folder = self.folder();
        let input = folder.path().join("input");
        fs::write(&input, &self.input).unwrap();
        let mut command = Command::new(filecheck);
        command.arg0("FileCheck").args(self.args()).current_dir(&folder);
        command.env("FILECHECK_OPTS", &self.variable).stdin(File::open(input).unwrap());
        let done = command.output().expect("LLVM's FileCheck starts");
        Some(Outcome::new(done.status.code()? as u8, &done.stdout, &done.stderr))
    }

    fn args(&self) -> Vec<OsString> {
        ["checks".into()].into_iter().chain(self.flags.iter().map(OsString::from)).collect()
    }

    fn folder(&self) -> TempDir {
        let folder = TempDir::with_prefix("with space ").unwrap();
        fs::write(folder.path().join("checks"), &self.checks).unwrap();
        folder
    }
}

/// LLVM 22's FileCheck. If there is none, says that `test` is skipped.
pub fn llvm_filecheck(test: &str) -> Option<PathBuf> {
    let stdout = |program: &str, flag: &str| Some(Command::new(program).arg(flag).output().ok()?.stdout);
    let configured = || Some(String::from_utf8(stdout("llvm-config-22", "--bindir")?).ok()?.trim().into());
    let folder = std::env::var_os("LLVM_BIN").map(PathBuf::from).or_else(configured);
    let found = folder.map(|folder| folder.join("FileCheck")).filter(|path| path.exists());
    let found = found.or_else(|| stdout("FileCheck-22", "--version").map(|_| "FileCheck-22".into()));
    if found.is_none() {
        // Not `eprintln!`, which the test harness hides.
        let notice = format!("skipped {test}: no FileCheck of LLVM 22; set LLVM_BIN to its folder\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    found
}
