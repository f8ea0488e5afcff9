//! `rac view`: a page of code and live intervals, from one file and some passes or from two files.

use std::path::{Path, PathBuf};

use clap::Parser;
use rac_lit::Process;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::arguments::{self, suggestion};
use super::input::{self, Input, Point};
use super::pass_flags::{PassFlags, TargetFlags};
use super::{Failure, files, functions};
use crate::mir::{Function, Source, TargetChoice};
use crate::pipeline::Stretch;
use crate::workflow::view::{self, ColumnRegs, Shown};

const EPILOGUE: &str = "\
The page needs no network. Without passes it shows the files as they are, so they may be llc's.

Exit status: 0 if the page is written, 1 on an error. If a pass fails, the page still shows what came before.

Examples:
  rac view -run-pass=greedy,virtregrewriter --function=luaV_execute lua.mir -o lua.html
  rac view before.mir after-llc.mir -o compared.html";

/// Write a page that shows code beside its live intervals, before and after each pass
#[derive(Parser)]
#[command(after_help = EPILOGUE)]
pub struct Flags {
    /// The MIR or IR file; `-` is stdin
    file: PathBuf,
    /// A later version of it, to show in place of the result of passes
    later: Option<PathBuf>,
    /// Where the page goes; `-` is stdout
    #[arg(short, value_name = "PAGE", default_value = "-")]
    output: PathBuf,
    /// Show only these functions
    #[arg(long, value_name = "FUNCTION,...", value_delimiter = ',')]
    function: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    passes: PassFlags,
}

impl Flags {
    fn shows(&self, function: &Function) -> bool {
        self.function.is_empty() || self.function.iter().any(|name| *name == function.name)
    }
}

pub fn run(process: &mut Process) -> u8 {
    arguments::run(process, process.args, |process, flags| write_page(process, &flags))
}

fn write_page(process: &mut Process, flags: &Flags) -> Result<(), Failure> {
    let program = process.name;
    let failure = |message: String| format!("{program}: error: {message}\n");
    if flags.later.is_some() && flags.passes.names_passes() {
        return Err(failure("give either passes or a second file".to_string()));
    }
    let paths: Vec<&Path> = [&flags.file].into_iter().chain(&flags.later).map(PathBuf::as_path).collect();
    files::keep_apart(process, paths.iter().copied(), [&*flags.output])?;
    let names: Vec<String> = paths.iter().map(|path| files::display_name(path)).collect();
    let first = if flags.passes.names_passes() { Point::Before(&flags.passes) } else { Point::BeforeAllocation };
    let files: Vec<_> = paths.iter().copied().zip([first, Point::AfterAllocation]).collect();
    let (inputs, choice) = input::read_each(process, &flags.target, &files)?;
    let sources: Vec<Source> = inputs.iter().map(Input::source).collect::<Result<_, _>>()?;
    let mut versions: Vec<Vec<Function>> =
        sources.iter().map(|source| read(source, &choice, flags, program)).collect::<Result<_, _>>()?;
    let (shown, errors) = if flags.passes.names_passes() {
        through_passes(process, flags, (&sources[0], inputs[0].rest), versions.remove(0)).map_err(failure)?
    } else {
        (side_by_side(&names, &versions).map_err(failure)?, Failure::new())
    };
    // A page gets passed on, and should not tell where its files lay.
    let title: Vec<&str> = names.iter().map(|name| name.rsplit('/').next().unwrap_or(name)).collect();
    files::write(process, &flags.output, view::page(&title.join(" → "), &shown).iter().map(|piece| piece.as_bytes()))?;
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// The functions to show. There is at least one.
fn read<'a>(
    source: &'a Source,
    choice: &'a TargetChoice,
    flags: &Flags,
    program: &str,
) -> Result<Vec<Function<'a>>, Failure> {
    let all =
        functions::map(source, choice, |function| (function.name.clone(), flags.shows(&function).then_some(function)))?;
    match flags.function.iter().find(|&wanted| all.iter().all(|(name, _)| name != wanted)) {
        Some(absent) => {
            let near = suggestion(absent, all.iter().map(|(name, _)| &**name));
            Err(format!("{program}: error: {} has no function '{absent}'{near}\n", source.name))
        }
        None => Ok(all.into_iter().filter_map(|(_, function)| function).collect()),
    }
}

/// Also returns the errors of the passes.
fn through_passes(
    process: &mut Process,
    flags: &Flags,
    (source, rest): (&Source, Option<Stretch>),
    functions: Vec<Function>,
) -> Result<(Vec<Shown>, Failure), String> {
    let mut pipeline = flags.passes.pipeline_over(rest)?;
    pipeline.records_decisions = true;
    pipeline.tuning.steering.check_functions(functions.iter().map(|function| &*function.name))?;
    let column_regs = ColumnRegs::new(functions[0].target);
    let (shown, outcomes): (Vec<_>, Vec<_>) =
        functions.into_par_iter().map(|mut function| Shown::through(&pipeline, &mut function, &column_regs)).unzip();
    for outcome in outcomes.iter() {
        let _ = process.stderr.write_all(outcome.log.as_bytes());
    }
    let errors = outcomes.iter().flat_map(|outcome| &outcome.errors).take(50).map(|error| source.error(error));
    Ok((shown, errors.collect()))
}

/// A function that only one file has is shown alone.
fn side_by_side(names: &[String], versions: &[Vec<Function>]) -> Result<Vec<Shown>, String> {
    let target = versions[0][0].target;
    if versions.iter().any(|functions| functions[0].target.triple.arch != target.triple.arch) {
        return Err(format!("{} are for different targets; -mtriple sets both", names.join(" and ")));
    }
    let (mut positions, mut groups) = (FxHashMap::default(), Vec::new());
    for (role, functions) in
        (if versions.len() > 1 { &["before", "after"][..] } else { &["input"] }).iter().zip(versions)
    {
        for function in functions {
            let position = *positions.entry(&function.name).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push((*role, function));
        }
    }
    let column_regs = ColumnRegs::new(target);
    Ok(groups.par_iter().map(|group| Shown::of_files(group, &column_regs)).collect())
}
