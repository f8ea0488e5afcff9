//! The report of `-time-passes`, in llc's form.

use std::fmt::Write;
use std::time::Duration;

use crate::pass::{Outcome, Pipeline};

pub(super) fn timing_report(pipeline: &Pipeline, outcomes: &[&Outcome]) -> String {
    let seconds = |position: usize| {
        outcomes.iter().filter_map(|outcome| outcome.times.get(position)).sum::<Duration>().as_secs_f64()
    };
    let total: f64 = (0..pipeline.passes.len()).map(seconds).sum();
    let rule = format!("==={}===\n", "-".repeat(73));
    let mut report = format!("{rule}{:^79}\n{rule}   ---Wall Time---  --- Name ---\n", "Pass execution timing report");
    let rows = pipeline.passes.iter().enumerate().map(|(position, pass)| (seconds(position), pass.title));
    for (time, title) in rows.chain([(total, "Total")]) {
        let _ = writeln!(report, "{time:9.4} ({:5.1}%)  {title}", 100.0 * time / total.max(f64::MIN_POSITIVE));
    }
    report
}
