//! What is printed after the last test, in lit's layout.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Results, STARS, shown_name};
use crate::discovery::Test;
use crate::options::Options;
use crate::verdict::Verdict;

const SLOWEST_SHOWN: usize = 20;
const HISTOGRAM_ROWS: usize = 10;
const HISTOGRAM_WIDTH: usize = 40;

type Groups<'a> = BTreeMap<Verdict, Vec<&'a Test>>;

pub fn summary(results: &Results, options: &Options, cwd: &Path) -> String {
    let mut groups = Groups::new();
    for (test, outcome) in &results.outcomes {
        groups.entry(outcome.verdict).or_default().push(test);
    }
    let mut text = if options.time_tests { times(results) } else { String::new() };
    for (verdict, tests) in groups.iter().filter(|(verdict, _)| options.lists(**verdict)) {
        text += &format!("{STARS}\n{} Tests ({}):\n", verdict.label(), tests.len());
        text.extend(tests.iter().map(|test| format!("  {}\n", shown_name(test, options, cwd))));
        text.push('\n');
    }
    if options.terse_summary {
        groups.retain(|verdict, _| verdict.is_failure());
    } else {
        text += &format!("\nTesting Time: {:.2}s\n", results.elapsed.as_secs_f64());
    }
    text + &counts(&groups, results.outcomes.len())
}

fn counts(groups: &Groups, total: usize) -> String {
    let label_width = groups.keys().map(|verdict| verdict.label().len()).max().unwrap_or(0);
    let count_width = groups.values().map(|tests| tests.len().to_string().len()).max().unwrap_or(0);
    let mut text = format!("\nTotal Discovered Tests: {total}\n");
    for (verdict, tests) in groups {
        let (label, count) = (verdict.label(), tests.len());
        let share = count as f64 / total as f64 * 100.0;
        text += &format!("  {label:label_width$}: {count:count_width$} ({share:.2}%)\n");
    }
    text
}

/// The slowest tests, and a histogram.
fn times(results: &Results) -> String {
    let started = results.outcomes.iter().filter(|(_, outcome)| outcome.verdict.was_started());
    let mut times: Vec<_> = started.map(|(test, outcome)| (outcome.elapsed.as_secs_f64(), &test.name)).collect();
    times.sort_by(|a, b| b.0.total_cmp(&a.0));
    let Some(&(longest, _)) = times.first() else {
        return String::new();
    };
    let rule = "-".repeat(74);
    let mut text = format!("Slowest Tests:\n{rule}\n");
    text.extend(times.iter().take(SLOWEST_SHOWN).map(|(seconds, name)| format!("{seconds:.3}s: {name}\n")));
    text += &format!("\nTests Times:\n{rule}\n");
    let step = longest / HISTOGRAM_ROWS as f64;
    let mut rows = [0; HISTOGRAM_ROWS];
    for (seconds, _) in &times {
        rows[((seconds / step) as usize).min(HISTOGRAM_ROWS - 1)] += 1;
    }
    for (row, count) in rows.into_iter().enumerate().rev() {
        let (low, high, total) = (row as f64 * step, (row + 1) as f64 * step, times.len());
        let bar = "*".repeat(count * HISTOGRAM_WIDTH / total);
        text += &format!("[{low:.4}s,{high:.4}s) :: [{bar:HISTOGRAM_WIDTH$}] :: [{count}/{total}]\n");
    }
    text + &rule + "\n"
}
