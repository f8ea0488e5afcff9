//! The compiles that a lit test asks of llc.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rac_lit::{Lit, Pipeline, Script};
use rac_support::flags;

use crate::llvm::{Llc, split_llc_words};

pub struct LlcRun {
    pub flags: Vec<OsString>,
    /// The test itself, or what an earlier command has made of it. The error says why that failed.
    pub input: Result<PathBuf, String>,
}

/// The different runs of llc that `test`, an absolute path, expects to succeed. `None` if it has no RUN line. Other
/// commands are run only if llc reads what they make; all that they write is in `scratch`.
pub fn llc_runs(test: &Path, lit: &Lit, llc: &Llc, scratch: &Path) -> Result<Option<Vec<LlcRun>>, String> {
    let text = rac_support::read(test).map_err(|error| error.to_string())?;
    if test.extension().is_some_and(|extension| extension == "bc") || memchr::memmem::find(&text, b"RUN:").is_none() {
        return Ok(None);
    }
    // `opt` and `llvm-as` are to be those of the same LLVM.
    let tools = fs::canonicalize(&llc.path).ok().and_then(|file| Some(file.parent()?.to_path_buf()));
    let mut env = llc.host.env.clone();
    let path = std::env::join_paths(tools.into_iter().chain(llc.host.search_path()));
    env.insert("PATH".into(), path.map_err(|error| error.to_string())?);
    let mut script = lit.bare_script(test, scratch, env).map_err(|error| error.to_string())?;

    let pipelines = script.pipelines();
    let (mut runs, mut prepared) = (Vec::<LlcRun>::new(), 0);
    for (index, pipeline) in pipelines.iter().enumerate() {
        for (place, words) in pipeline.commands.iter().enumerate().filter(|(_, words)| is_llc(&words[0])) {
            let words: Vec<OsString> = words[1..].iter().map(OsString::from).collect();
            let (mut flags, inputs) = split_llc_words(&words, |word| word.is_absolute() || word.extension().is_some());
            let name_of = |flag: &OsString| flags::split(&flag.to_string_lossy()).unwrap_or_default().0.to_string();
            // The new pass manager cannot list its passes, and only some targets can finish a compile with it.
            if flags.iter().any(|flag| matches!(&*name_of(flag), "passes" | "enable-new-pm" | "version" | "help")) {
                continue;
            }
            let is_mir = flags.iter().any(|flag| flag.to_string_lossy().trim_start_matches('-') == "x=mir");
            flags.retain(|flag| name_of(flag) != "o" && name_of(flag) != "x");
            let named = inputs.into_iter().find(|input| input != Path::new("-"));
            let reads_test = match &named {
                Some(input) => input == test,
                None => place == 0 && script.run(index, 0).is_ok_and(|input| input == text),
            };
            let input = if reads_test {
                Ok(test.to_path_buf())
            } else {
                prepare(&mut script, &pipelines[..index], &mut prepared);
                let is_mir =
                    is_mir || named.as_ref().is_some_and(|input| input.extension().is_some_and(|it| it == "mir"));
                let copy = scratch.join(format!("input-{}.{}", runs.len(), if is_mir { "mir" } else { "ll" }));
                let bytes = match named {
                    Some(input) => rac_support::read(&script.folder().join(input)).map_err(|error| error.to_string()),
                    None => script.run(index, place).map_err(|error| error.to_string()),
                };
                let made = bytes.and_then(|bytes| fs::write(&copy, bytes).map_err(|error| error.to_string()));
                made.map(|()| copy).map_err(|cause| format!("the llc of line {} has no input: {cause}", pipeline.line))
            };
            if !runs.iter().any(|run| run.flags == flags && run.input == input) {
                runs.push(LlcRun { flags, input });
            }
        }
    }
    Ok(Some(runs))
}

fn is_llc(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program).trim_start_matches('%');
    name == "llc" || name.starts_with("llc-") || name.starts_with("llc_")
}

/// Runs the pipelines from `done` on for the files that they write. If one that matters fails, llc has no input.
fn prepare(script: &mut Script, pipelines: &[Pipeline], done: &mut usize) {
    for (index, pipeline) in pipelines.iter().enumerate().skip(*done) {
        if !pipeline.commands.iter().flatten().any(|word| word.contains("FileCheck")) {
            let _ = script.run(index, pipeline.commands.len());
        }
    }
    *done = pipelines.len();
}
