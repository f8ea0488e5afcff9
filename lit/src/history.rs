//! `.lit_test_times.txt`, in lit's format: a test's seconds, negative if it failed, and its path.

use std::collections::BTreeMap;
use std::path::Path;

use crate::discovery::Test;
use crate::error::Result;
use crate::files;
use crate::verdict::Outcome;

const FILE_NAME: &str = ".lit_test_times.txt";

/// By a suite's exec root, then by a test's path.
pub struct History<'a>(BTreeMap<&'a Path, BTreeMap<String, f64>>);

impl<'a> History<'a> {
    /// The record is only a hint, so what cannot be read counts as absent.
    pub fn load(tests: &'a [Test]) -> Self {
        let mut suites = BTreeMap::new();
        for suite in tests.iter().map(|test| &test.suite) {
            suites.entry(&*suite.exec_root).or_insert_with(|| {
                let read = |root: &Path| files::read_text(&root.join(FILE_NAME));
                let text = read(&suite.exec_root).or_else(|_| read(&suite.source_root));
                text.unwrap_or_default().lines().filter_map(entry).collect()
            });
        }
        Self(suites)
    }

    /// Whether the test failed last time, and how long it took.
    pub fn last_run(&self, test: &Test) -> (bool, f64) {
        let times = self.0.get(&*test.suite.exec_root);
        let time = times.and_then(|times| times.get(&*test.path.to_string_lossy()));
        time.map_or((false, 0.0), |time| (time.is_sign_negative(), time.abs()))
    }

    pub fn record(&mut self, test: &'a Test, outcome: &Outcome) {
        let sign = if outcome.verdict.is_failure() { -1.0 } else { 1.0 };
        let times = self.0.entry(&test.suite.exec_root).or_default();
        times.insert(test.path.display().to_string(), sign * outcome.elapsed.as_secs_f64());
    }

    pub fn save(&self) -> Result<()> {
        self.0.iter().try_for_each(|(root, times)| {
            let lines = times.iter().map(|(path, time)| format!("{time:.6e} {path}\n"));
            files::replace(&root.join(FILE_NAME), lines.collect::<String>().as_bytes())
        })
    }
}

fn entry(line: &str) -> Option<(String, f64)> {
    let (time, path) = line.split_once(' ')?;
    Some((path.to_owned(), time.parse().ok()?))
}
