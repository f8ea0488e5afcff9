//! Reports for other programs: JUnit XML and lit's JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::Results;
use crate::discovery::Test;
use crate::error::{At, Result};
use crate::options::Options;
use crate::verdict::{Outcome, Verdict};
use crate::{Process, files};

type Row<'a> = &'a (&'a Test, Outcome);

/// Refuses a report that would replace a test, a configuration, a file of arguments or the other report.
pub fn check_destinations(tests: &[Test], options: &Options, process: &Process) -> Result<()> {
    let reports: Vec<&PathBuf> = options.output.iter().chain(&options.xunit_xml_output).collect();
    if reports.is_empty() {
        return Ok(());
    }
    let configurations: BTreeSet<&PathBuf> = tests.iter().flat_map(|test| &test.config.sources).collect();
    let suites: BTreeSet<&PathBuf> = tests.iter().map(|test| &test.suite.home).collect();
    let arguments = process.args.iter().filter_map(|word| Some(process.cwd.join(word.to_str()?.strip_prefix('@')?)));
    let mut kept: Vec<PathBuf> = tests.iter().map(Test::source).chain(arguments).collect();
    kept.extend(configurations.into_iter().cloned().chain(suites.into_iter().map(|home| home.join("lit.toml"))));
    for report in reports {
        let path = process.cwd.join(report);
        if let Some(other) = kept.iter().find(|other| files::is_same_file(&path, other)) {
            return Err(format!("the report would overwrite {}; give it another name", other.display())).at(report);
        }
        kept.push(path);
    }
    Ok(())
}

pub fn write_files(results: &Results, options: &Options, cwd: &Path) -> Result<()> {
    let is_wanted = |(_, outcome): &Row| !options.report_failures_only || outcome.verdict.is_failure();
    let rows: Vec<Row> = results.outcomes.iter().filter(is_wanted).collect();
    if let Some(file) = &options.xunit_xml_output {
        let xml = junit(&rows, results.elapsed).to_string().at(file)?;
        files::replace(&cwd.join(file), xml.as_bytes())?;
    }
    if let Some(file) = &options.output {
        files::replace(&cwd.join(file), format!("{:#}\n", lit_json(&rows, results.elapsed)).as_bytes())?;
    }
    Ok(())
}

fn junit(rows: &[Row], elapsed: Duration) -> Report {
    let mut suites = BTreeMap::new();
    for (test, outcome) in rows {
        // Readers of JUnit take a dot for a package's end.
        let name = test.suite.name.replace('.', "-");
        let case = junit_case(&name, test, outcome);
        let suite = suites.entry(name.clone()).or_insert_with(|| TestSuite::new(name));
        suite.set_time(suite.time.unwrap_or_default() + outcome.elapsed).add_test_case(case);
    }
    let mut report = Report::new("lit");
    report.set_time(elapsed).add_test_suites(suites.into_values());
    report
}

fn junit_case(suite: &str, test: &Test, outcome: &Outcome) -> TestCase {
    let status = match outcome.verdict {
        Verdict::Excluded | Verdict::Skipped | Verdict::Unsupported => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(if outcome.log.is_empty() { outcome.verdict.label() } else { &outcome.log });
            status
        }
        verdict if verdict.is_failure() => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_type(verdict.code()).set_description(outcome.log.as_str());
            status
        }
        _ => TestCaseStatus::success(),
    };
    let folder = test.path.parent().unwrap_or(Path::new("")).to_string_lossy().replace('.', "_");
    let class = format!("{suite}.{}", if folder.is_empty() { suite } else { &folder });
    let mut case = TestCase::new(test.path.file_name().unwrap_or_default().display().to_string(), status);
    case.set_classname(class).set_time(outcome.elapsed);
    case
}

fn lit_json(rows: &[Row], elapsed: Duration) -> serde_json::Value {
    let describe = |(test, outcome): Row| {
        json!({
            "code": outcome.verdict.code(),
            "elapsed": outcome.elapsed.as_secs_f64(),
            "name": test.name,
            "output": outcome.log,
        })
    };
    let started = rows.iter().copied().filter(|(_, outcome)| outcome.verdict.was_started());
    json!({
        "__version__": [22, 1, 0],
        "elapsed": elapsed.as_secs_f64(),
        "tests": started.map(describe).collect::<Vec<_>>(),
    })
}
