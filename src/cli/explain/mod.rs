//! `rac explain`: the spilled values of two files, of rac's own passes, or of a compiler's command line.

mod inputs;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Parser;
use rac_lit::Process;

use super::arguments::{self, suggestion};
use super::pass_flags::{PassFlags, TargetFlags};
use super::verify::{BAD_INPUT, UNDECIDED, WRONG};
use super::{Failure, files};
use crate::mir::{Function, print};
use crate::verify::equivalence::Verdict;
use crate::workflow::debug_info::SourceLine;
use crate::workflow::explain::spills::Spill;
use crate::workflow::explain::{self, Allocation, Request, report};

const USAGE: &str = "\
rac explain [FLAGS] BEFORE.mir AFTER.mir
       rac explain [FLAGS] [PASS FLAGS] FILE.mir
       rac explain [FLAGS] -- clang|rustc ARGUMENT...";

const EXAMPLES: &str = "\
Examples:
  rac explain -- clang -O2 -g -c a.c
  rac explain --variable=count -run-pass=greedy,virtregrewriter before.mir
  rac explain before.mir after-llc.mir -o better.mir";

/// Say which values were spilled, what that costs, and why
///
/// Only an allocation that is proved can be explained. Exits with 0 if all spills are, 1 if a function with spills is
/// wrong, 2 on bad input, and 3 if one is undecided.
#[derive(Parser)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub struct Flags {
    /// The MIR before allocation; `-` is stdin
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    before: Option<PathBuf>,
    /// The MIR after it [default: what rac's passes make of BEFORE]
    after: Option<PathBuf>,
    /// A command line of clang or rustc, whose allocation is explained. None of its outputs is written
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// Print every spilled value as JSON
    #[arg(long)]
    json: bool,
    /// Explain only these functions
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    function: Vec<String>,
    /// Explain only these source variables, or virtual registers such as %7
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    variable: Vec<String>,
    /// Explain only the values that are declared, stored, loaded or forced out at these lines
    #[arg(long, value_name = "FILE:N,...", value_delimiter = ',', value_parser = source_line)]
    line: Vec<SourceLine>,
    /// Show every value in full, and not just what costs most
    #[arg(long)]
    all: bool,
    /// Write the allocation without the avoidable spills that can go together; it is proved
    #[arg(short, value_name = "FILE", conflicts_with_all = ["command", "variable", "line"])]
    output: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    passes: PassFlags,
}

fn source_line(text: &str) -> Result<SourceLine, &'static str> {
    let parts = text.rsplit_once(':').filter(|(file, _)| !file.is_empty());
    let line = parts.and_then(|(file, line)| Some(SourceLine { file: file.to_string(), line: line.parse().ok()? }));
    line.ok_or("expected a file and a line, as in a.c:12")
}

/// What became of one function.
#[derive(Default)]
struct Done {
    name: String,
    spills: Vec<Spill>,
    /// The status that it asks for, and why it is not explained.
    fault: Option<(u8, String)>,
    /// In BEFORE.
    had_spill_code: bool,
    had_virtual_registers: bool,
    /// Its MIR, for `-o`.
    text: Vec<u8>,
}

impl Flags {
    fn wants(&self, function: &str) -> bool {
        self.function.is_empty() || self.function.iter().any(|name| name == function)
    }

    fn shows(&self, spill: &Spill) -> bool {
        let mut names = spill.variable.iter().chain(&spill.other_variables).chain([&spill.value]);
        (self.variable.is_empty() || names.any(|name| self.variable.contains(name)))
            && (self.line.is_empty() || spill.lines.iter().any(|own| self.line.iter().any(|line| own.matches(line))))
    }

    fn explain(&self, before: &Function, after: &Function, request: Request) -> Done {
        let had_virtual_registers = before.all_insts().any(|inst| before.regs(inst).any(|it| it.reg.virt().is_some()));
        let mut done = Done { name: after.name.to_string(), had_virtual_registers, ..Done::default() };
        done.had_spill_code = !had_virtual_registers && explain::has_spill_code(before);
        let mut improved = None;
        if self.wants(&after.name) && explain::has_spill_code(after) {
            match Allocation::prove(before, after) {
                Ok(_) if !explain::is_rewritten(after) => {
                    let reason = "its spill code has virtual registers; give the MIR from after virtregrewriter";
                    done.fault = Some((BAD_INPUT, reason.to_string()));
                }
                Ok(allocation) => {
                    let explanation = allocation.explain(&Request { improves: self.output.is_some(), ..request });
                    (done.spills, improved) = (explanation.spills, explanation.improved);
                }
                Err(verdict) => {
                    let status = if matches!(verdict, Verdict::Wrong(_)) { WRONG } else { UNDECIDED };
                    let reason = verdict.finding().map_or("", |finding| &finding.reason);
                    done.fault = Some((status, format!("its allocation is {}: {reason}", verdict.word())));
                }
            }
        }
        if self.output.is_some() {
            done.text = print::function(improved.as_ref().unwrap_or(after), false);
        }
        done
    }
}

pub fn run(process: &mut Process) -> u8 {
    let result = match arguments::parse(process, process.args, BAD_INPUT) {
        Ok(flags) => explain(process, &flags),
        Err(status) => return status,
    };
    result.unwrap_or_else(|failure| {
        let _ = process.stderr.write_all(failure.as_bytes());
        BAD_INPUT
    })
}

fn explain(process: &mut Process, flags: &Flags) -> Result<u8, Failure> {
    let program = process.name;
    if flags.passes.names_passes() && (flags.after.is_some() || flags.before.is_none()) {
        return Err(format!("{program}: error: passes run only on a single file\n"));
    }
    if flags.output.as_deref() == Some(Path::new("-")) {
        return Err(format!("{program}: error: -o needs a file, since the report goes to standard output\n"));
    }
    files::keep_apart(process, flags.before.iter().chain(&flags.after).map(PathBuf::as_path), flags.output.as_deref())?;
    let functions = match (&flags.before, &flags.after) {
        (Some(before), Some(after)) => inputs::two_files(process, flags, [before, after])?,
        (Some(file), None) => inputs::own_passes(process, flags, file)?,
        (None, _) => inputs::compiler(process, flags)?,
    };
    let faults = functions.iter().filter_map(|done| Some((&done.name, done.fault.as_ref()?)));
    for (name, (_, reason)) in faults.clone() {
        let _ = writeln!(process.stderr, "{program}: error: {name} is not explained: {reason}");
    }
    let status = faults.map(|(_, &(status, _))| status).min().unwrap_or(0);
    let mut spills: Vec<Spill> = functions.into_iter().flat_map(|done| done.spills).collect();
    if !spills.is_empty() && spills.iter().all(|spill| spill.lines.is_empty() && spill.variable.is_none()) {
        let asks_for_names = flags.variable.iter().any(|name| !name.starts_with('%'));
        if asks_for_names || !flags.line.is_empty() {
            return Err(format!(
                "{program}: error: the code has no debug info to find variables and lines by; add -g\n"
            ));
        }
    }
    spills.retain(|spill| flags.shows(spill));
    spills.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    let text = if flags.json {
        #[derive(serde::Serialize)]
        struct Report {
            spills: Vec<Spill>,
        }
        serde_json::to_string_pretty(&Report { spills }).expect("plain fields are written to memory") + "\n"
    } else {
        let is_whole = flags.all || !(flags.function.is_empty() && flags.variable.is_empty() && flags.line.is_empty());
        let after = flags.after.as_deref().map(|path| path.file_name().map_or(path, Path::new));
        report::render(&spills, &after.map(files::display_name).unwrap_or_default(), is_whole)
    };
    files::write(process, Path::new("-"), [text.as_bytes()])?;
    Ok(status)
}

/// Refuses a name after `--function` that none of `functions` has.
fn check_wanted(program: &str, flags: &Flags, functions: &[Done]) -> Result<(), Failure> {
    let names = functions.iter().map(|done| done.name.as_str());
    match flags.function.iter().find(|&wanted| names.clone().all(|name| name != wanted)) {
        Some(absent) => {
            Err(format!("{program}: error: there is no function '{absent}'{}\n", suggestion(absent, names)))
        }
        None => Ok(()),
    }
}
