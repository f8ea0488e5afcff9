//! Auditing llc on files, and on folders of tests.

use std::ffi::OsString;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use rac_lit::{Lit, Process};
use rac_support::Interrupt;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Flags, NO_STEP, report, target_of, with_jobs};
use crate::cli::{files, own_executable};
use crate::llvm::{Compile, Llc, Release};
use crate::support::command::{Host, scratch_folder};
use crate::support::shell_word;
use crate::workflow;
use crate::workflow::audit::{Keeper, LlcRun, Results, llc_runs};

/// lit's folders for the files that tests read and write.
const NOT_TESTS: [&str; 2] = ["Inputs", "Output"];

struct Input {
    /// As the user would name it.
    name: String,
    path: PathBuf,
    is_in_folder: bool,
}

struct Auditor<'a> {
    llc: &'a Llc<'a>,
    /// They come after those of a RUN line, and so win.
    llvm: Option<Release>,
    given: &'a [OsString],
    lit: Lit,
    keeper: Option<Keeper<'a>>,
}

pub fn is_compiled(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll" || extension == "bc" || extension == "mir")
}

pub fn audit(process: &mut Process, flags: &Flags, given: &[OsString]) -> Result<u8, String> {
    let host = Host::of(process);
    let llc = Llc::find(flags.llc.as_deref(), host)?;
    llc.version()?;
    let scratch = scratch_folder(host.cwd, host.env)?;
    let inputs = shard(discover(process, flags, scratch.path())?, flags, host)?;
    let interrupt = flags.keep.as_ref().map(|_| Interrupt::watch()).transpose().map_err(|error| error.to_string())?;
    let keeper = flags.keep.as_ref().zip(interrupt.as_ref()).map(|(folder, it)| Keeper::new(folder, &llc, it));
    let auditor = Auditor { llvm: flags.llvm, llc: &llc, given, lit: Lit::new(own_executable()?), keeper };
    let interrupted = || interrupt.as_ref().and_then(Interrupt::status);

    let bar = if flags.no_progress_bar || inputs.len() < 2 {
        ProgressBar::hidden()
    } else {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left");
        ProgressBar::new(inputs.len() as u64).with_style(style.expect("the template is valid"))
    };
    let audit_one = |(position, input): (usize, &Input)| {
        let results = auditor.audit(input).unwrap_or_else(|message| Results::of_error(&input.name, &message));
        bar.inc(1);
        (position, results)
    };
    let waiting = inputs.iter().enumerate().take_while(|_| interrupted().is_none());
    let mut done: Vec<_> = with_jobs(flags, || waiting.par_bridge().map(audit_one).collect())?;
    bar.finish_and_clear();
    if let Some(status) = interrupted() {
        return Ok(status);
    }
    done.sort_by_key(|(position, _)| *position);
    let mut all = Results::default();
    for (_, results) in done {
        all.add(results);
    }
    if !inputs.is_empty() && all.skipped.len() == inputs.len() {
        return Err("no RUN line has llc run a pass that rac examines".to_string());
    }
    Ok(report(process, flags, &all))
}

fn discover(process: &mut Process, flags: &Flags, scratch: &Path) -> Result<Vec<Input>, String> {
    let mut inputs = Vec::new();
    for path in &flags.inputs {
        let (name, full, earlier) = (files::display_name(path), process.cwd.join(path), inputs.len());
        if path == Path::new("-") || full.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir()) {
            // A stream can be read only once.
            let copy = scratch.join(format!("stream-{earlier}.ll"));
            fs::write(&copy, files::read(process, path)?).map_err(|error| format!("cannot keep {name}: {error}"))?;
            inputs.push(Input { name, path: copy, is_in_folder: false });
        } else if full.is_dir() {
            let kept = flags.keep.as_ref().and_then(|folder| process.cwd.join(folder).canonicalize().ok());
            let is_wanted = |entry: &walkdir::DirEntry| {
                let name = entry.file_name().to_string_lossy();
                let is_kept =
                    || entry.file_type().is_dir() && kept.is_some() && entry.path().canonicalize().ok() == kept;
                entry.depth() == 0 || !name.starts_with('.') && !NOT_TESTS.contains(&&*name) && !is_kept()
            };
            for entry in WalkDir::new(&full).sort_by_file_name().into_iter().filter_entry(is_wanted) {
                let entry = entry.map_err(|error| error.to_string())?;
                if !entry.file_type().is_dir() && is_compiled(entry.path()) {
                    let path = path.join(entry.path().strip_prefix(&full).expect("it is in the folder"));
                    inputs.push(Input { name: path.display().to_string(), path, is_in_folder: true });
                }
            }
            if inputs.len() == earlier {
                return Err(format!("{name} has no .ll, .bc or .mir file"));
            }
        } else {
            inputs.push(Input { name, path: path.clone(), is_in_folder: false });
        }
    }
    Ok(inputs)
}

/// As lit deals them: by name, so that the shards of several machines cover all.
fn shard(mut inputs: Vec<Input>, flags: &Flags, host: Host) -> Result<Vec<Input>, String> {
    let number = |flag: Option<NonZeroUsize>, name: &str| {
        let text = host.var(name).filter(|_| flag.is_none()).map(|text| text.to_string_lossy());
        let parsed = text.map(|text| text.parse().map_err(|_| format!("{name} is '{text}', not a number above 0")));
        Ok::<Option<NonZeroUsize>, String>(parsed.transpose()?.or(flag))
    };
    match (number(flags.num_shards, "LIT_NUM_SHARDS")?, number(flags.run_shard, "LIT_RUN_SHARD")?) {
        (None, None) => Ok(inputs),
        (Some(shards), Some(shard)) if shard <= shards => {
            inputs.sort_by(|first, second| first.name.cmp(&second.name));
            Ok(inputs.into_iter().skip(shard.get() - 1).step_by(shards.get()).collect())
        }
        (Some(shards), Some(_)) => Err(format!("--run-shard must be between 1 and --num-shards, which is {shards}")),
        _ => Err("--num-shards and --run-shard must be given together".to_string()),
    }
}

impl Auditor<'_> {
    fn audit(&self, input: &Input) -> Result<Results, String> {
        let host = self.llc.host;
        let scratch = scratch_folder(host.cwd, host.env)?;
        let mut runs = None;
        if input.is_in_folder || self.given.is_empty() {
            let test = host.cwd.join(&input.path).canonicalize().map_err(|error| error.to_string())?;
            runs = llc_runs(&test, &self.lit, self.llc, scratch.path())?;
        }
        let Some(runs) = runs.filter(|runs| input.is_in_folder || !runs.is_empty()) else {
            return self.compile(input, self.given, &input.path)?.ok_or_else(|| NO_STEP.to_string());
        };
        let (mut all, mut has_looked) = (Results::default(), false);
        for LlcRun { flags, input: path } in runs {
            let flags = [&flags, self.given].concat();
            let results = path.and_then(|path| self.compile(input, &flags, &path)).unwrap_or_else(|message| {
                let which = if flags.is_empty() { String::new() } else { format!("with {}: ", spelled(&flags)) };
                Some(Results::of_error(&input.name, &(which + &message)))
            });
            has_looked |= results.is_some();
            all.add(results.unwrap_or_default());
        }
        if !has_looked {
            all.skipped.push(input.name.clone());
        }
        Ok(all)
    }

    fn compile(&self, input: &Input, flags: &[OsString], path: &Path) -> Result<Option<Results>, String> {
        let mut compile = Compile::with_llc(self.llc, flags, path);
        compile.input.clone_from(&input.name);
        let choice = target_of(&compile, self.llvm, self.llc.host)?;
        workflow::audit::audit(&compile, &choice, &spelled(flags), &|audit| {
            if let Some(keeper) = &self.keeper {
                keeper.keep(audit);
            }
            Ok(())
        })
    }
}

fn spelled(flags: &[OsString]) -> String {
    flags.iter().map(|flag| shell_word(&flag.to_string_lossy()).into_owned()).collect::<Vec<_>>().join(" ")
}
