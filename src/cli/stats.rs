//! `rac stats`: the spill code of each function, and its score.

use std::path::{Path, PathBuf};

use clap::Parser;
use rac_lit::Process;
use serde::Serialize;

use super::input::{self, Point};
use super::pass_flags::TargetFlags;
use super::{Failure, arguments, files, functions};
use crate::workflow::overhead::Stats;
use crate::workflow::table;

/// Count each function's spills, reloads, folds, copies and rematerializations
///
/// The score weighs each by how often its block runs: a load 4, a store 1, a rematerialization 1 and a copy 0.2.
#[derive(Parser)]
#[command(after_help = "Example:\n  llc -run-pass=greedy,virtregrewriter test.mir -o - | rac stats")]
pub struct Flags {
    /// The MIR file, from rac or from llc, or an IR file; `-` is stdin
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Serialize)]
struct Report {
    functions: Vec<Row>,
    total: Stats,
}

#[derive(Serialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    stats: Stats,
}

pub fn run(process: &mut Process) -> u8 {
    arguments::run(process, process.args, report)
}

fn report(process: &mut Process, flags: Flags) -> Result<(), Failure> {
    let ([input], choice) = input::read(process, &flags.target, [(&flags.file, Point::AfterAllocation)])?;
    let source = input.source()?;
    let functions = functions::map(&source, &choice, |function| Row {
        name: function.name.to_string(),
        stats: Stats::of(&function),
    })?;
    let report = Report { total: functions.iter().map(|row| row.stats).sum(), functions };
    let text = if flags.json {
        serde_json::to_string_pretty(&report).expect("plain fields are written to memory") + "\n"
    } else {
        as_table(&report)
    };
    files::write(process, Path::new("-"), [text.as_bytes()])
}

fn as_table(report: &Report) -> String {
    let headings = ["score"].into_iter().chain(Stats::HEADINGS).chain(["function"]).map(String::from).collect();
    let named = report.functions.iter().map(|row| (row.name.as_str(), row.stats)).chain([("(total)", report.total)]);
    let rows = named.map(|(name, stats)| {
        let counts = stats.counts().map(|count| count.to_string());
        [format!("{:.1}", stats.score)].into_iter().chain(counts).chain([name.to_string()]).collect()
    });
    table::render(&[headings].into_iter().chain(rows).collect::<Vec<_>>())
}
