//! A file of random functions, and the commands that run on it.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::generator::{self, AMDGPU, Form, Machine, X86};

pub const DEFAULT_FUNCTIONS: u64 = 50;

pub struct Sample {
    pub machine: &'static Machine,
    pub form: Form,
    pub file: PathBuf,
    pub functions: usize,
    /// For a property's own choices.
    pub seed: u64,
    tracks_lanes: bool,
    folder: PathBuf,
    /// How many files have been made in `folder`.
    files: Cell<usize>,
}

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Calls `property` for each machine and form, with and without the liveness of lanes.
pub fn for_each(name: &str, property: impl Fn(&Sample)) {
    let (seed, count) = (setting("RAC_TEST_SEED", 0), setting("RAC_TEST_FUNCTIONS", DEFAULT_FUNCTIONS));
    for (machine, form) in [&X86, &AMDGPU].into_iter().flat_map(|it| [(it, Form::Ssa), (it, Form::Lowered)]) {
        let text: String = (seed..seed + count).map(|seed| generator::function(machine, form, seed)).collect();
        for tracks_lanes in [false, true] {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
            let _ = fs::remove_dir_all(&folder);
            fs::create_dir_all(&folder).unwrap();
            let (file, functions) = (folder.join(format!("{}-{form:?}.mir", machine.name)), count as usize);
            fs::write(&file, &text).unwrap();
            property(&Sample { machine, form, file, functions, seed, tracks_lanes, folder, files: Cell::new(0) });
        }
    }
}

/// The command must succeed.
pub fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", report(command, &output));
    output
}

/// The command, and the start of what it printed.
pub fn report(command: &Command, output: &Output) -> String {
    let printed = [&output.stderr, &output.stdout].map(|bytes| String::from_utf8_lossy(bytes)).concat();
    let command: String = format!("{command:?}").chars().take(2000).collect();
    format!("{command}\n{}\n{}", output.status, printed.lines().take(40).collect::<Vec<_>>().join("\n"))
}

pub fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap()
}

impl Sample {
    /// With the flags of the sample's target.
    pub fn command(&self, program: &str, subcommand: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(subcommand).args(self.machine.flags).arg(format!("-enable-subreg-liveness={}", self.tracks_lanes));
        command
    }

    pub fn rac(&self, subcommand: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_rac"), subcommand)
    }

    pub fn new_file(&self) -> PathBuf {
        self.folder.join(format!("{}.mir", self.files.replace(self.files.get() + 1)))
    }

    /// Runs `passes` under the machine verifier, and returns the file of the result.
    pub fn transform(&self, input: &Path, passes: &[&str], flags: &[String]) -> PathBuf {
        let (output, passes) = (self.new_file(), format!("-run-pass={}", passes.join(",")));
        run(self.rac(&[]).args([&passes, "-verify-machineinstrs"]).args(flags).arg(input).arg("-o").arg(&output));
        output
    }

    /// `rac verify`'s counts of the functions that are proved, wrong and undecided, and its report.
    pub fn verdicts(&self, before: &Path, after: &Path) -> ([usize; 3], String) {
        let mut command = self.rac(&["verify"]);
        let output = command.arg(before).arg(after).output().unwrap();
        let (stdout, report) = (String::from_utf8_lossy(&output.stdout), report(&command, &output));
        let words = stdout.lines().last().unwrap_or("").split(' ');
        let counts: Vec<usize> = words.filter_map(|word| word.parse().ok()).collect();
        (counts.try_into().unwrap_or_else(|_| panic!("{report}")), report)
    }

    pub fn prove(&self, before: &Path, after: &Path) {
        let (counts, report) = self.verdicts(before, after);
        assert_eq!(counts, [self.functions, 0, 0], "{report}");
    }
}
