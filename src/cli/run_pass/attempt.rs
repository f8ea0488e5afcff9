//! The errors of a run, with the commands by which llc writes what rac refuses.

use std::ffi::OsString;
use std::path::Path;

use crate::cli::Failure;
use crate::emit;
use crate::mir::{Diagnostic, Module, Source};
use crate::passes::{Pipeline, is_placeless_in_llc};
use crate::workflow::shell_word::shell_word;

/// The run that an error stopped, from which follows how llc can take over.
pub struct Attempt<'r> {
    pub source: &'r Source<'r>,
    pub module: &'r Module<'r>,
    pub pipeline: &'r Pipeline,
    /// The name that rac was called by.
    pub program: &'r str,
    pub args: &'r [OsString],
    pub file: &'r Path,
}

/// Flags that take a value: those that llc needs too, and then those that only concern the final output.
const TARGET_FLAGS: [&str; 4] = ["mtriple", "march", "mcpu", "mattr"];
const OUTPUT_FLAGS: [&str; 4] = ["o", "filetype", "relocation-model", "x86-asm-syntax"];

impl Attempt<'_> {
    pub fn failure<'e>(&self, errors: impl Iterator<Item = &'e Diagnostic> + Clone) -> Failure {
        // The verifier's findings often follow from each other, so the first are enough. A pass's errors do not.
        let shown =
            errors.clone().enumerate().filter(|(count, error)| *count < 50 || !error.message.starts_with("*** Bad"));
        let mut failure: Failure = shown.map(|(_, error)| self.render(error)).collect();
        if errors.into_iter().any(emit::is_refusal) {
            failure += &format!("note: llc can finish the file:\n{}", self.commands());
        }
        failure
    }

    /// Tests that call llc match its `<unknown>:0:0:`, so for them the place follows in a note.
    fn render(&self, error: &Diagnostic) -> String {
        if self.program != "llc" || !is_placeless_in_llc(error) {
            return self.source.error(error);
        }
        let (place, excerpt) = self.source.locate(error.offset);
        let (headline, details) = error.message.split_once('\n').unwrap_or((&error.message, ""));
        format!("error: <unknown>:0:0: {headline}\n{place}: note: at this instruction\n{excerpt}{details}\n")
    }

    /// rac allocates, if that was part of the run, and llc does the rest.
    fn commands(&self) -> String {
        let (mut own, mut for_llc) = (vec!["rac".to_string()], Vec::new());
        let allocates = self
            .pipeline
            .passes
            .iter()
            .any(|pass| ["virtregrewriter", "regallocfast", "linear-scan"].contains(&pass.name));
        let mut args = self.args.iter().map(|arg| arg.to_string_lossy().into_owned());
        while let Some(arg) = args.next() {
            let name =
                arg.strip_prefix('-').map_or("", |flag| flag.trim_start_matches('-').split('=').next().unwrap_or(""));
            let (is_output, is_start) = (OUTPUT_FLAGS.contains(&name), name.starts_with("start-"));
            let has_value = is_output || is_start || TARGET_FLAGS.contains(&name);
            let value = if has_value && !arg.contains('=') { args.next() } else { None };
            let words = [arg.clone()].into_iter().chain(value);
            for_llc.extend(words.clone().filter(|_| has_value && !(is_start && allocates)));
            own.extend(words.filter(|_| !is_output));
        }
        if !for_llc.iter().any(|word| word.contains("-relocation-model")) {
            for_llc.insert(0, "-relocation-model=pic".into());
        }
        let mut file = self.file.to_string_lossy().into_owned();
        if allocates {
            file = format!(
                "{}.allocated.mir",
                file.strip_suffix(".mir").unwrap_or(if file == "-" { "stdin" } else { &file })
            );
            own.extend(["-stop-after=virtregrewriter".into(), "-o".into(), file.clone()]);
            for_llc.insert(0, format!("-start-after={}", self.module.triple.arch.last_rewriter()));
        }
        let llc: Vec<_> = ["llc".to_string()].into_iter().chain(for_llc).chain([file]).collect();
        allocates.then_some(own).into_iter().chain([llc]).map(|words| shell_line(&words)).collect()
    }
}

fn shell_line(words: &[String]) -> String {
    format!("  {}\n", words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
}
