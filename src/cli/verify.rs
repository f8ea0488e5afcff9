//! `rac verify`: the equivalence checker, on two files.

use std::path::{Path, PathBuf};

use clap::Parser;
use rac_lit::Process;
use serde_json::json;

use super::input::{self, Point};
use super::pass_flags::TargetFlags;
use super::{Failure, arguments, files, functions};
use crate::mir::{RegOperand, Source, TargetChoice};
use crate::verify::equivalence;
use crate::workflow::verdicts::{self, Judged, Report};

const EXAMPLE: &str = "\
Example:
  llc -run-pass=greedy,virtregrewriter before.mir -o after.mir
  rac verify before.mir after.mir";

/// Prove that each function of AFTER computes the values that it computes in BEFORE
///
/// Exits with 0 if all are proved, 1 if any is wrong, 2 on bad input, and 3 if some are undecided.
#[derive(Parser)]
#[command(after_help = EXAMPLE)]
pub struct Flags {
    /// The MIR before SSA exit, coalescing or allocation; `-` is stdin
    before: PathBuf,
    /// The MIR after it
    after: PathBuf,
    /// Print every verdict as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: TargetFlags,
}

pub const WRONG: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const UNDECIDED: u8 = 3;

pub fn run(process: &mut Process) -> u8 {
    let flags = match arguments::parse::<Flags>(process, process.args, BAD_INPUT) {
        Ok(flags) => flags,
        Err(status) => return status,
    };
    verify(process, &flags).unwrap_or_else(|failure| {
        let _ = process.stderr.write_all(failure.as_bytes());
        BAD_INPUT
    })
}

fn verify(process: &mut Process, flags: &Flags) -> Result<u8, Failure> {
    let files = [(&*flags.before, Point::BeforeAllocation), (&flags.after, Point::AfterAllocation)];
    let ([before, after], choice) = input::read(process, &flags.target, files)?;
    let sources = [before.source()?, after.source()?];
    let verdicts = judge(process.name, &sources, &choice)?;
    let count = |word: &str| verdicts.iter().filter(|judged| judged.verdict.word() == word).count();
    let (proved, wrong, undecided) = (count("proved"), count("wrong"), count("undecided"));
    let report = Report::new(&sources, &verdicts);
    let _ = process.stderr.write_all(report.remarks().as_bytes());
    let report = if flags.json {
        format!(
            "{:#}\n",
            json!({ "functions": report.as_json(), "proved": proved, "wrong": wrong, "undecided": undecided })
        )
    } else {
        format!("{}{proved} proved, {wrong} wrong, {undecided} undecided\n", report.as_text())
    };
    files::write(process, Path::new("-"), [report.as_bytes()])?;
    Ok(if wrong > 0 { WRONG } else { UNDECIDED * u8::from(undecided > 0) })
}

/// The verdict on each function, in the order of AFTER.
fn judge(program: &str, sources: &[Source; 2], choice: &TargetChoice) -> Result<Vec<Judged>, Failure> {
    let judged = functions::map_pairs(program, sources.each_ref(), choice, |original, function| {
        let (verdict, mut warnings) = equivalence::examine(original, function);
        for variable in warnings.iter_mut().filter_map(|warning| warning.variable.as_mut()) {
            *variable = verdicts::variable_name(function.ir.module.as_deref(), variable);
        }
        let is_virtual = |operand: &RegOperand| operand.reg.virt().is_some();
        let has_virtual_registers = function.all_insts().any(|inst| function.regs(inst).any(is_virtual));
        Judged { name: function.name.to_string(), verdict, warnings, has_virtual_registers }
    });
    Ok(judged?.1)
}
