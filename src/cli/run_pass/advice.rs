//! What follows a refusal: the commands by which llc finishes the file, or the reason why it would be wrong.

use super::attempt::Attempt;
use crate::backend::resuming;
use crate::mir::{Diagnostic, Function, Properties};
use crate::support::shell_word;

/// Flags with a value that both tools need.
const SHARED: [&str; 10] = [
    "mtriple",
    "march",
    "mcpu",
    "mattr",
    "target-abi",
    "float-abi",
    "frame-pointer",
    "relocation-model",
    "code-model",
    "large-data-threshold",
];
/// Flags that concern only the final output: those with a value, and the switches.
const OF_OUTPUT: [&str; 3] = ["o", "filetype", "x86-asm-syntax"];
const OUTPUT_SWITCHES: [&str; 5] =
    ["asm-verbose", "data-sections", "function-sections", "save-temp-labels", "show-mc-encoding"];

/// Where llc would take over.
enum Handover {
    /// rac allocates first.
    AfterAllocating,
    /// The input is allocated, and this flag starts llc where rac started.
    At(String),
}

impl Attempt<'_> {
    pub(super) fn advice(&self) -> String {
        let Some(handover) = self.handover() else { return String::new() };
        match self.loss(&handover) {
            None => format!("note: llc can finish the file:\n{}", self.commands(&handover)),
            Some(Diagnostic { offset, message, .. }) => {
                self.source.error(&Diagnostic::at(offset, format!("llc cannot finish this file either: {message}")))
            }
        }
    }

    /// `None` for a list of passes, which does not tell where in the pipeline the file stands.
    fn handover(&self) -> Option<Handover> {
        let after_rewriter = format!("-start-after={}", self.module.triple.description().last_rewriter);
        let stretch = self.passes.as_stretch()?;
        match self.passes.start_flag() {
            _ if stretch.allocates() => Some(Handover::AfterAllocating),
            _ if stretch.starts_after_allocation() => Some(Handover::At(after_rewriter)),
            Some((flag, pass)) if self.module.triple.has_backend() && is_named_in_llc(pass) => {
                Some(Handover::At(format!("-{flag}={pass}")))
            }
            _ => None,
        }
    }

    /// The file is read again, so that a run which succeeds pays nothing for this.
    fn loss(&self, handover: &Handover) -> Option<Diagnostic> {
        if let Some(loss) = self.module.triple.loss_on_resuming() {
            return Some(Diagnostic::from(loss.to_string()));
        }
        let unreadable = self.module.source().find("!range <0x").filter(|_| matches!(handover, Handover::At(_)));
        if unreadable.is_some() {
            let message = "llc cannot read this range, though it writes it; `rac -run-pass=none` drops it".to_string();
            return Some(Diagnostic::at(unreadable, message));
        }
        let may_be_early = self.passes.as_stretch().is_some_and(|stretch| stretch.includes_ssa_optimization());
        let loss = |function: Function| {
            let is_early = may_be_early && function.is(Properties::IS_SSA) && !function.vregs.is_empty();
            let message = "rac lacks llc's passes before detect-dead-lanes; if the file has been through them, \
                           say where it stands with -start-before";
            resuming::loss(&function).or_else(|| is_early.then(|| function.error(message)))
        };
        match self.module.map_functions(loss) {
            Ok(losses) => losses.into_iter().flatten().next(),
            Err(errors) => errors.into_iter().next(),
        }
    }

    fn commands(&self, handover: &Handover) -> String {
        let (mut own, mut for_llc) = (vec!["rac".to_string()], Vec::new());
        let mut args = self.args.iter().map(|arg| arg.to_string_lossy().into_owned());
        while let Some(arg) = args.next() {
            let flag = arg.strip_prefix('-').map_or("", |flag| flag.trim_start_matches('-'));
            let name = flag.split('=').next().unwrap_or(flag);
            let (is_shared, is_stop) = (SHARED.contains(&name), name.starts_with("stop-"));
            let is_of_output = OF_OUTPUT.contains(&name) || OUTPUT_SWITCHES.contains(&name);
            let has_value = is_shared || is_stop || OF_OUTPUT.contains(&name);
            let value = if has_value && !arg.contains('=') { args.next() } else { None };
            let words = [arg.clone()].into_iter().chain(value);
            // The output of a run that stops early is named for MIR.
            if is_shared || is_of_output && self.passes.runs_to_end() {
                for_llc.extend(words.clone());
            }
            if !is_of_output && !is_stop {
                own.extend(words);
            }
        }
        if self.module.choice.models.relocation_model.is_none() {
            for_llc.insert(0, "-relocation-model=pic".into());
        }
        let input = self.file.to_string_lossy().into_owned();
        let (start, file, first) = match handover {
            Handover::At(start) => (start.clone(), input, String::new()),
            Handover::AfterAllocating => {
                let stem = input.strip_suffix(".mir").unwrap_or(if input == "-" { "stdin" } else { &input });
                let file = format!("{stem}.allocated.mir");
                own.extend(["-stop-after=virtregrewriter".into(), "-o".into(), file.clone()]);
                (format!("-start-after={}", self.module.triple.description().last_rewriter), file, shell_line(&own))
            }
        };
        // llc goes by the name of a file to tell MIR from IR.
        let language = (!file.ends_with(".mir")).then(|| "-x=mir".to_string());
        let llc: Vec<_> = ["llc".to_string(), start].into_iter().chain(for_llc).chain(language).chain([file]).collect();
        first + &shell_line(&llc)
    }
}

/// llc runs the others too, but its `-start-` flags do not know them.
fn is_named_in_llc(pass: &str) -> bool {
    !["x86-issue-vzero-upper", "x86-indirect-branch-tracking", "postmisched", "machine-outliner"].contains(&pass)
}

fn shell_line(words: &[String]) -> String {
    format!("  {}\n", words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
}
