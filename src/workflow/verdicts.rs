//! The verdicts as text and as JSON, in the words of the user's own files.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::debug_info::Variable;
use crate::mir::{Ir, Source};
use crate::verify::equivalence::{Finding, Note, Verdict, Warning};

pub struct Judged {
    pub name: String,
    pub verdict: Verdict,
    pub warnings: Vec<Warning>,
    /// Whether AFTER still has some.
    pub has_virtual_registers: bool,
}

impl Judged {
    /// With nothing to remark on.
    pub fn new(name: String, verdict: Verdict) -> Judged {
        Judged { name, verdict, warnings: Vec::new(), has_virtual_registers: false }
    }
}

/// The name in the source program of the variable that a debug instruction calls `node`, or else that text.
pub fn variable_name(ir: Option<&Ir>, node: &str) -> String {
    ir.and_then(|ir| Variable::of(ir, node)).map_or_else(|| node.to_string(), |variable| variable.name)
}

pub struct Report<'a> {
    sources: &'a [Source<'a>; 2],
    functions: &'a [Judged],
    /// Where the lines of each file end, if anything is quoted.
    newlines: [Vec<usize>; 2],
}

/// What reading a file numbers anew: virtual registers, stack objects and blocks.
static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%(?:(?:fixed-)?stack\.\d+|bb\.\d+|(?:ir|ir-block|subreg|const|jump-table)\.|\w+)").expect("a pattern")
});

impl<'a> Report<'a> {
    pub fn new(sources: &'a [Source<'a>; 2], functions: &'a [Judged]) -> Report<'a> {
        let quotes = functions.iter().any(|judged| judged.verdict.finding().is_some() || !judged.warnings.is_empty());
        let newlines = |source: &Source| memchr::memchr_iter(b'\n', source.text().as_bytes()).collect();
        Report {
            sources,
            functions,
            newlines: sources.each_ref().map(|source| if quotes { newlines(source) } else { Vec::new() }),
        }
    }

    /// The functions that are not proved.
    pub fn as_text(&self) -> String {
        let described =
            |judged: &Judged| {
                let finding = judged.verdict.finding()?;
                Some(self.paragraph(
                    &format!("{}: {}: {}", judged.verdict.word(), judged.name, self.reason(finding)),
                    finding,
                ))
            };
        self.functions.iter().filter_map(described).collect()
    }

    /// What is to be said of the functions that are proved.
    pub fn remarks(&self) -> String {
        let mut text = String::new();
        for judged in self.functions {
            for warning in &judged.warnings {
                let variable =
                    warning.variable.as_ref().map_or(String::new(), |name| format!("for the variable '{name}', "));
                let headline = format!("warning: {}: {variable}{}", judged.name, warning.finding.reason);
                text += &self.paragraph(&headline, &warning.finding);
            }
        }
        let is_unfinished = |judged: &&Judged| judged.has_virtual_registers && judged.verdict.finding().is_none();
        let (count, file) = (self.functions.iter().filter(is_unfinished).count(), self.sources[1].name);
        if count > 0 {
            let _ = writeln!(
                text,
                "note: {file} still has virtual registers in {count} of the proved functions; their allocation is not checked"
            );
        }
        text
    }

    pub fn as_json(&self) -> Vec<Value> {
        let describe = |judged: &Judged| {
            let mut object = json!({ "name": judged.name, "verdict": judged.verdict.word() });
            if let Some(finding) = judged.verdict.finding() {
                (object["reason"], object["notes"]) = (self.reason(finding).into(), self.notes_as_json(finding));
            }
            if judged.has_virtual_registers {
                object["virtual_registers"] = true.into();
            }
            if !judged.warnings.is_empty() {
                let warning = |Warning { variable, finding }: &Warning| json!({ "variable": variable, "reason": finding.reason, "notes": self.notes_as_json(finding) });
                object["warnings"] = judged.warnings.iter().map(warning).collect();
            }
            object
        };
        self.functions.iter().map(describe).collect()
    }

    fn notes_as_json(&self, finding: &Finding) -> Value {
        let describe = |note: &Note| {
            let line = self.line_of(note).map(|(number, _)| number);
            json!({ "label": note.label, "file": self.sources[note.side].name, "line": line, "text": self.text(note) })
        };
        finding.notes.iter().map(describe).collect()
    }

    fn paragraph(&self, headline: &str, finding: &Finding) -> String {
        let mut text = format!("{headline}\n");
        for note in &finding.notes {
            let file = self.sources[note.side].name;
            let place = self.line_of(note).map_or(String::new(), |(number, _)| format!("{file}:{number}: "));
            let _ = writeln!(text, "  {:<16}{place}{}", format!("{}:", note.label), self.text(note));
        }
        text
    }

    /// The number and the text of the line that a note points at.
    fn line_of(&self, note: &Note) -> Option<(usize, &'a str)> {
        let (newlines, text) = (&self.newlines[note.side], self.sources[note.side].text());
        let offset = note.offset?;
        let index = newlines.partition_point(|&newline| newline < offset);
        let start = index.checked_sub(1).map_or(0, |previous| newlines[previous] + 1);
        Some((index + 1, text[start..newlines.get(index).copied().unwrap_or(text.len())].trim()))
    }

    fn text(&self, note: &Note) -> String {
        match (note.quote, self.line_of(note)) {
            (Some(start), Some((_, line))) => format!("{}{line}", &note.text[..start]),
            // It speaks of the block whose label that line is.
            (None, Some((_, line))) if line.starts_with("bb.") && note.text.contains(" %bb.") => {
                let words = note.text.rsplit_once(' ').map_or("", |(words, _)| words);
                format!("{words} %{}", line.split([':', ' ']).next().unwrap_or(line))
            }
            _ => note.text.clone(),
        }
    }

    /// The reason, with each register and slot called as the quoted lines call it. Those of AFTER come first.
    fn reason(&self, finding: &Finding) -> String {
        let mut quotes: Vec<&Note> = finding.notes.iter().filter(|note| note.quote.is_some()).collect();
        quotes.sort_by_key(|note| note.label != "after");
        let spelling = |name: &str| {
            quotes.iter().find_map(|note| {
                let position = NUMBERED.find_iter(&note.text).position(|found| found.as_str() == name)?;
                Some(NUMBERED.find_iter(self.line_of(note)?.1).nth(position)?.as_str())
            })
        };
        if !finding.reason.contains('%') {
            return finding.reason.clone();
        }
        NUMBERED
            .replace_all(&finding.reason, |found: &regex::Captures| {
                spelling(&found[0]).unwrap_or(&found[0]).to_string()
            })
            .into_owned()
    }
}
