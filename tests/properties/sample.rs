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

/// The rac under test.
pub fn binary() -> String {
    std::env::var("RAC_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_rac").to_string())
}

pub fn fresh_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Calls `property` for each machine and form, with and without the liveness of lanes.
pub fn for_each(name: &str, property: impl Fn(&Sample)) {
    let (seed, count) = (setting("RAC_TEST_SEED", 0), setting("RAC_TEST_FUNCTIONS", DEFAULT_FUNCTIONS));
    for (machine, form) in [&X86, &AMDGPU].into_iter().flat_map(|it| [(it, Form::Ssa), (it, Form::Lowered)]) {
        let text: String = (seed..seed + count).map(|seed| generator::function(machine, form, seed)).collect();
        for tracks_lanes in [false, true] {
            let folder = fresh_folder(name);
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
        self.command(&binary(), subcommand)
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

    /// Each list has the name and the body of every function in one of `files`.
    pub fn assert_alike(&self, ours: Vec<(String, String)>, theirs: Vec<(String, String)>, files: [&PathBuf; 2]) {
        assert_eq!((ours.len(), theirs.len()), (self.functions, self.functions));
        let differing: Vec<_> = ours.iter().zip(&theirs).filter(|(a, b)| a != b).map(|(a, _)| &a.0).collect();
        assert!(differing.is_empty(), "{files:?} differ in {differing:?}");
    }

    fn traced(&self, input: &Path, passes: &[&str], flags: &[String]) -> Command {
        let mut command = self.rac(&[]);
        command.args(["-debug-only=regalloc", "-run-pass", &passes.join(",")]).args(flags).arg(input);
        command
    }

    /// Proves the result of `passes` when a tenth, half and all of their decisions are refused.
    pub fn prove_under_refusals(&self, input: &Path, passes: &[&str], flags: &[String]) {
        let trace = String::from_utf8(run(&mut self.traced(input, passes, flags)).stderr).unwrap();
        let name = |line| Some(str::strip_prefix(line, "\tdecision ")?.split_once(": taken")?.0);
        let decisions: Vec<&str> = trace.lines().filter_map(name).collect();
        assert!(decisions.len() >= self.functions / 2, "the trace names only {} decisions", decisions.len());
        let mut dice = fastrand::Rng::with_seed(self.seed);
        for percent in [10, 50, 100] {
            // A command line has room for no more.
            let refused = decisions.iter().filter(|_| dice.u8(..100) < percent).take(15_000);
            let flags: Vec<_> = refused.map(|name| format!("-refuse={name}")).chain(flags.to_vec()).collect();
            self.prove(input, &self.transform(input, passes, &flags));
        }
    }

    pub fn compare_threads(&self, input: &Path, passes: &[&str], flags: &[String]) {
        let command = || self.traced(input, passes, flags);
        let [one, many] = ["1", "7"].map(|threads| run(command().env("RAYON_NUM_THREADS", threads)));
        assert!(one == many, "{:?} prints something else on seven threads", command());
    }
}
