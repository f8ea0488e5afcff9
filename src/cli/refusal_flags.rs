//! The flags that refuse decisions.

use clap::Args;
use rustc_hash::FxHashSet;

use super::registry;
use crate::pass::{Pipeline, Refusals};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Decisions")]
pub struct RefusalFlags {
    /// Refuse these decisions, named as -decisions and -debug-only=regalloc show them
    #[arg(long, value_name = "NAME,...")]
    pub refuse: Vec<String>,
    /// Refuse every decision of these kinds
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', value_parser = registry::decision_kinds())]
    pub refuse_kind: Vec<String>,
    /// Refuse every decision in these functions
    #[arg(long, value_name = "FUNCTION,...", value_delimiter = ',')]
    pub refuse_function: Vec<String>,
    /// Refuse every decision of these passes
    #[arg(long, value_name = "PASS,...", value_delimiter = ',')]
    pub refuse_pass: Vec<String>,
    /// Refuse every decision
    #[arg(long)]
    pub refuse_all: bool,
    /// Take these decisions although their kind, function or pass is refused, or all are
    #[arg(long, value_name = "NAME,...")]
    pub allow: Vec<String>,
}

impl RefusalFlags {
    /// `passes` are those of `refuse_pass`.
    pub fn refusals(&self, passes: Vec<&'static str>) -> Refusals {
        Refusals {
            names: self.refuse.iter().flat_map(|list| split_names(list)).collect(),
            kinds: self.refuse_kind.clone(),
            functions: self.refuse_function.clone(),
            passes,
            all: self.refuse_all,
            allowed: self.allow.iter().flat_map(|list| split_names(list)).collect(),
        }
    }

    /// What a command line with both sets of flags means.
    pub fn and(&self, other: &RefusalFlags) -> RefusalFlags {
        RefusalFlags {
            refuse: [&self.refuse[..], &other.refuse].concat(),
            refuse_kind: [&self.refuse_kind[..], &other.refuse_kind].concat(),
            refuse_function: [&self.refuse_function[..], &other.refuse_function].concat(),
            refuse_pass: [&self.refuse_pass[..], &other.refuse_pass].concat(),
            refuse_all: self.refuse_all || other.refuse_all,
            allow: [&self.allow[..], &other.allow].concat(),
        }
    }

    /// The flags as they are typed into a shell or a RUN line.
    pub fn spelled(&self) -> String {
        let lists = [
            ("refuse", &self.refuse),
            ("refuse-kind", &self.refuse_kind),
            ("refuse-function", &self.refuse_function),
            ("refuse-pass", &self.refuse_pass),
            ("allow", &self.allow),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let flags = lists.map(|(flag, list)| format!("-{flag}={}", quoted(list.join(","))));
        self.refuse_all.then(|| "-refuse-all".to_string()).into_iter().chain(flags).collect::<Vec<_>>().join(" ")
    }
}

fn quoted(text: String) -> String {
    let is_plain = text.chars().all(|each| each.is_ascii_alphanumeric() || "-_.,:+".contains(each));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Splits at commas, but for those in the name of a function.
fn split_names(list: &str) -> Vec<String> {
    let starts_name = |piece: &str| piece.split_once(':').is_some_and(|(pass, _)| registry::named(pass).is_some());
    let mut names: Vec<String> = Vec::new();
    for piece in list.split(',') {
        match names.last_mut() {
            Some(last) if starts_name(last) && !last.contains(":bb.") && !starts_name(piece) => {
                last.extend([",", piece])
            }
            _ => names.push(piece.to_string()),
        }
    }
    names
}

/// Warnings for the names on the command line that matched nothing, as a misspelled one would not.
pub fn unmet_names(
    program: &str,
    pipeline: &Pipeline,
    met_names: &FxHashSet<String>,
    functions: &FxHashSet<String>,
) -> String {
    let given = pipeline.refusals.names.union(&pipeline.refusals.allowed);
    let mut decisions: Vec<_> =
        given.filter(|name| !met_names.contains(*name)).map(|name| ("decision", name)).collect();
    decisions.sort();
    let named = pipeline.refusals.functions.iter().chain(&pipeline.watched);
    let absent = named.filter(|&name| !functions.contains(name)).map(|name| ("function", name));
    absent.chain(decisions).map(|(what, name)| format!("{program}: warning: no {what} is named '{name}'\n")).collect()
}
