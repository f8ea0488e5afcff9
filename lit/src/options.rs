//! The command line, with what the environment and `@FILE` arguments add to it.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, ValueEnum};
use fancy_regex::Regex;

use crate::Process;
use crate::error::{At, Result};
use crate::verdict::Verdict;

/// Which tests something is printed for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Level {
    Off,
    Failed,
    All,
}

impl Level {
    pub fn covers(self, verdict: Verdict) -> bool {
        self == Self::All || self == Self::Failed && verdict.is_failure()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Diagnostics {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Order {
    Lexical,
    Random,
    Smart,
}

const EPILOGUE: &str = "\
Exit status: 0 if no test fails, 1 if one does, 2 if the tests cannot be run.

Examples:
  lit tests                            # run a suite
  lit -v --filter=coalescer tests      # run some of it, and show what failed
  lit --update-tests tests/new.mir     # refresh the generated checks of a failing test";

/// Run tests that are written as RUN lines, as LLVM's lit does
#[derive(Parser)]
#[command(name = "lit", version, args_override_self = true, infer_long_args = true, after_help = EPILOGUE)]
pub struct Options {
    /// Tests, or folders of tests
    #[arg(required = true, value_name = "PATH")]
    pub inputs: Vec<PathBuf>,
    /// Run N tests at a time [default: one for each core]
    #[arg(short = 'j', long, alias = "threads", value_name = "N")]
    pub workers: Option<NonZeroUsize>,
    /// Look for NAME.toml and NAME.cfg.py
    #[arg(long, value_name = "NAME", default_value = "lit")]
    pub config_prefix: String,
    /// Give the configuration a parameter
    #[arg(short = 'D', long = "param", value_name = "NAME=VALUE")]
    pub params: Vec<String>,

    /// Print only failures and a short summary
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
    /// Print a result line only for failures
    #[arg(short, long, help_heading = "Output")]
    succinct: bool,
    /// Print the commands and output of failing tests
    #[arg(short, long, action = ArgAction::Count, help_heading = "Output")]
    #[arg(alias = "echo-all-commands")]
    verbose: u8,
    /// Print the commands and output of all tests
    #[arg(short = 'a', long, help_heading = "Output")]
    show_all: bool,
    /// The tests whose commands and output are printed
    #[arg(long, default_value = "off", help_heading = "Output")]
    pub test_output: Level,
    /// The tests that get a result line
    #[arg(long, default_value = "all", help_heading = "Output")]
    pub print_result_after: Level,
    /// The least grave message to print
    #[arg(long, default_value = "note", help_heading = "Output")]
    pub diagnostic_level: Diagnostics,
    /// Leave the time and the passes out of the summary
    #[arg(long, help_heading = "Output")]
    pub terse_summary: bool,
    #[arg(long, hide = true)]
    no_terse_summary: bool,
    /// Draw no progress bar on a terminal
    #[arg(long, help_heading = "Output")]
    pub no_progress_bar: bool,
    #[arg(long, hide = true)]
    progress_bar: bool,
    /// Name tests by their paths from the working folder
    #[arg(short, long, help_heading = "Output")]
    pub relative_paths: bool,
    /// List the excluded tests in the summary
    #[arg(long, help_heading = "Output")]
    show_excluded: bool,
    /// List the skipped tests in the summary
    #[arg(long, help_heading = "Output")]
    show_skipped: bool,
    /// List the unsupported tests in the summary
    #[arg(long, help_heading = "Output")]
    show_unsupported: bool,
    /// List the passed tests in the summary
    #[arg(long, help_heading = "Output")]
    show_pass: bool,
    /// List the tests that passed on a retry in the summary
    #[arg(long, help_heading = "Output")]
    show_flakypass: bool,
    /// List the expected failures in the summary
    #[arg(long, help_heading = "Output")]
    show_xfail: bool,
    #[arg(long, hide = true)]
    show_xpass: bool,
    /// Print the slowest tests and a histogram of times
    #[arg(long, help_heading = "Output")]
    pub time_tests: bool,
    /// Write the results as JSON
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub xunit_xml_output: Option<PathBuf>,
    /// Put only failures in those files
    #[arg(long, help_heading = "Output")]
    pub report_failures_only: bool,

    /// Put a folder at the front of PATH
    #[arg(long, value_name = "FOLDER", help_heading = "Execution")]
    pub path: Vec<PathBuf>,
    /// Stop a test after this long; 0 is no limit
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Execution")]
    pub timeout: Option<Duration>,
    /// Skip the rest after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Execution")]
    pub max_time: Option<Duration>,
    /// Skip the rest after N failures
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub max_failures: Option<NonZeroUsize>,
    /// Retry a failing test up to N times
    #[arg(long, value_name = "N", help_heading = "Execution")]
    pub max_retries_per_test: Option<u32>,
    /// Read the tests, and pass them without running them
    #[arg(long, help_heading = "Execution")]
    pub no_execute: bool,
    /// Start a process for every tool
    #[arg(long, help_heading = "Execution")]
    pub no_in_process: bool,
    /// Exit with 0 although tests fail
    #[arg(long, help_heading = "Execution")]
    pub ignore_fail: bool,
    /// Refresh the generated checks of failing tests
    #[arg(long, help_heading = "Execution")]
    pub update_tests: bool,
    /// Keep no record of this run for the next one's order
    #[arg(long, help_heading = "Execution")]
    pub skip_test_time_recording: bool,

    /// Run only the tests whose names match
    #[arg(long, value_name = "REGEX", value_parser = name_pattern, help_heading = "Selection")]
    pub filter: Option<Regex>,
    /// Leave out the tests whose names match
    #[arg(long, value_name = "REGEX", value_parser = name_pattern, help_heading = "Selection")]
    pub filter_out: Option<Regex>,
    /// Run only the tests that failed last time
    #[arg(long, help_heading = "Selection")]
    pub filter_failed: bool,
    /// Succeed when the filters leave no test
    #[arg(long, help_heading = "Selection")]
    pub allow_empty_runs: bool,
    /// Run no more than N tests
    #[arg(long, value_name = "N", help_heading = "Selection")]
    pub max_tests: Option<NonZeroUsize>,
    /// The order of tests; smart is failed ones first, then slow ones
    #[arg(long, default_value = "smart", help_heading = "Selection")]
    pub order: Order,
    #[arg(long, hide = true)]
    shuffle: bool,
    #[arg(short, long, hide = true)]
    incremental: bool,
    /// Expect these tests to fail
    #[arg(long, value_name = "TEST;...", value_delimiter = ';', action = ArgAction::Set)]
    #[arg(help_heading = "Selection")]
    pub xfail: Vec<String>,
    /// Expect these tests to pass, whatever their XFAIL lines say
    #[arg(long, value_name = "TEST;...", value_delimiter = ';', action = ArgAction::Set)]
    #[arg(help_heading = "Selection")]
    pub xfail_not: Vec<String>,
    /// Leave out the tests that are expected to fail
    #[arg(long, help_heading = "Selection")]
    pub exclude_xfail: bool,
    /// Split the tests into M shards
    #[arg(long, value_name = "M", requires = "run_shard", help_heading = "Selection")]
    pub num_shards: Option<NonZeroUsize>,
    /// Run shard N, counted from 1
    #[arg(long, value_name = "N", requires = "num_shards", help_heading = "Selection")]
    pub run_shard: Option<NonZeroUsize>,

    /// Report checks that nothing reads and unknown features
    #[arg(long, help_heading = "Instead of running")]
    pub lint: bool,
    /// List the suites
    #[arg(long, help_heading = "Instead of running")]
    pub show_suites: bool,
    /// List the tests
    #[arg(long, help_heading = "Instead of running")]
    pub show_tests: bool,
    /// List the features that tests name
    #[arg(long, help_heading = "Instead of running")]
    pub show_used_features: bool,

    /// Passed to Python configurations.
    #[arg(long, hide = true)]
    pub debug: bool,
    /// Concerns only a format that is refused anyway.
    #[arg(long, alias = "no-gtest-sharding", hide = true)]
    gtest_sharding: bool,
}

/// Flags of LLVM's lit that have no counterpart here.
const REFUSED: [&str; 6] =
    ["--vg", "--vg-leak", "--vg-arg", "--per-test-coverage", "--resultdb-output", "--time-trace-output"];

/// Variables that stand for a flag which the command line may override.
const DEFAULTS: [(&str, &str); 7] = [
    ("LIT_FILTER", "--filter"),
    ("LIT_FILTER_OUT", "--filter-out"),
    ("LIT_XFAIL", "--xfail"),
    ("LIT_XFAIL_NOT", "--xfail-not"),
    ("LIT_NUM_SHARDS", "--num-shards"),
    ("LIT_RUN_SHARD", "--run-shard"),
    ("LIT_MAX_WORKERS", "--workers"),
];

/// An `@FILE` may name others.
const MAX_ARGUMENT_FILES: usize = 1000;

/// The whole command line: defaults from the environment, the arguments, then `LIT_OPTS`.
pub fn words(process: &Process) -> Result<Vec<OsString>> {
    let mut words = vec![OsString::from("lit")];
    for (variable, flag) in DEFAULTS {
        if let Some(value) = process.var(variable).filter(|value| !value.is_empty()) {
            words.push(format!("{flag}={}", value.display()).into());
        }
    }
    let extra = process.var("LIT_OPTS").unwrap_or_default();
    let extra = shlex::split(&extra.to_string_lossy()).ok_or("LIT_OPTS has an unclosed quote")?;
    // The next word is the last.
    let mut pending: Vec<_> = process.args.iter().cloned().chain(extra.into_iter().map(OsString::from)).rev().collect();
    let mut files_read = 0;
    while let Some(word) = pending.pop() {
        let Some(file) = word.to_str().and_then(|word| word.strip_prefix('@')).map(Path::new) else {
            words.push(word);
            continue;
        };
        files_read += 1;
        if files_read > MAX_ARGUMENT_FILES {
            return Err(format!("more than {MAX_ARGUMENT_FILES} files of arguments; does one name itself?")).at(file);
        }
        let text = crate::files::read_text(&process.cwd.join(file)).at(file)?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        pending.extend(lines.filter(|line| !line.is_empty()).map(OsString::from).rev());
    }
    let mut flags = words.iter().filter_map(|word| word.to_str()?.split('=').next());
    match flags.find(|flag| REFUSED.contains(flag)) {
        Some(flag) => Err(format!("{flag} is not supported").into()),
        None => Ok(words),
    }
}

impl Options {
    pub fn from_words(words: Vec<OsString>) -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches_from(words)?;
        let mut options = Self::from_arg_matches(&matches)?;
        options.apply_shorthands(&matches);
        Ok(options)
    }

    /// What a bare `lit` would use.
    pub fn plain() -> Self {
        Self::parse_from(["lit", "."])
    }

    /// Lets the flags that overlap take effect from left to right.
    fn apply_shorthands(&mut self, matches: &ArgMatches) {
        let given = |id: &&str| matches.value_source(id) == Some(clap::parser::ValueSource::CommandLine);
        let mut flags: Vec<_> = matches.ids().map(clap::Id::as_str).filter(given).collect();
        flags.sort_by_key(|id| matches.index_of(id));
        let (logs, results) = (self.test_output, self.print_result_after);
        let diagnostics = self.diagnostic_level;
        (self.test_output, self.print_result_after) = (Level::Off, Level::All);
        for flag in flags {
            match flag {
                "quiet" => {
                    self.test_output = Level::Off;
                    self.print_results(Level::Failed);
                    self.diagnostic_level = Diagnostics::Error;
                    (self.terse_summary, self.no_progress_bar) = (true, true);
                }
                "succinct" => self.print_results(Level::Failed),
                "print_result_after" => self.print_results(results),
                "verbose" => self.print_logs(self.test_output.max(Level::Failed)),
                "show_all" => self.print_logs(Level::All),
                "test_output" => self.print_logs(logs),
                "diagnostic_level" => self.diagnostic_level = diagnostics,
                "terse_summary" | "no_terse_summary" => self.terse_summary = flag == "terse_summary",
                "progress_bar" | "no_progress_bar" => self.no_progress_bar = flag != "progress_bar",
                "shuffle" => self.order = Order::Random,
                _ => {}
            }
        }
    }

    fn print_results(&mut self, level: Level) {
        self.print_result_after = level;
        self.test_output = self.test_output.min(level);
    }

    fn print_logs(&mut self, level: Level) {
        self.test_output = level;
        self.print_result_after = self.print_result_after.max(level);
    }

    /// Whether the summary names the tests that have this verdict.
    pub fn lists(&self, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Excluded => self.show_excluded,
            Verdict::Skipped => self.show_skipped,
            Verdict::Unsupported => self.show_unsupported,
            Verdict::Pass => self.show_pass,
            Verdict::FlakyPass => self.show_flakypass,
            Verdict::XFail => self.show_xfail,
            Verdict::Unresolved | Verdict::Timeout | Verdict::Fail | Verdict::XPass => true,
        }
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.parse().ok();
    let duration = number.and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.ok_or_else(|| "expected a number of seconds, 0 or more".to_owned())
}

fn name_pattern(text: &str) -> Result<Regex, String> {
    crate::python_regex::compile(&format!("(?i){text}"))
}
