//! What an audit has found, in a form that can be printed, stored and added up.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::workflow::table::counted;

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    #[default]
    Proved,
    Undecided,
    Wrong,
}

/// With the values that `rac verify` exits with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Proved = 0,
    Wrong = 1,
    CouldNotLook = 2,
    Undecided = 3,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub(super) functions: Vec<Function>,
    pub errors: Vec<Error>,
    /// Each pass once.
    pub(super) not_examined: Vec<String>,
    /// Code that the compiler adds, and that has no verdict.
    pub(super) left_out: BTreeSet<String>,
    /// The files in which no RUN line has a compile with a pass that can be examined.
    pub skipped: Vec<String>,
}

/// A compile that could not be looked at.
#[derive(Serialize, Deserialize)]
pub struct Error {
    file: String,
    message: String,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    verdict: Grade,
    file: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    flags: String,
    #[serde(flatten)]
    fault: Option<Fault>,
}

#[derive(Serialize, Deserialize)]
pub struct Fault {
    /// It is stored as the function's verdict.
    #[serde(skip)]
    pub grade: Grade,
    pub pass: String,
    pub reason: String,
    pub notes: Vec<Note>,
    pub source: Option<String>,
    pub line: Option<u32>,
    /// The flags with which the compiler writes the two states that the notes quote.
    states: [String; 2],
    /// What `--keep` has left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    label: String,
    file: String,
    pub line: Option<usize>,
    text: String,
}

impl Function {
    pub fn new(name: String, file: &str, flags: &str, fault: Option<Fault>) -> Function {
        let verdict = fault.as_ref().map_or(Grade::Proved, |fault| fault.grade);
        Function { name, verdict, file: file.to_string(), flags: flags.to_string(), fault }
    }
}

impl Fault {
    pub fn new(grade: Grade, pass: &str, reason: String, states: [String; 2]) -> Fault {
        Fault { grade, pass: pass.to_string(), reason, notes: Vec::new(), source: None, line: None, states, kept: None }
    }
}

impl Results {
    pub fn of_error(file: &str, message: &str) -> Results {
        let message = message.trim_end().to_string();
        Results { errors: vec![Error { file: file.to_string(), message }], ..Results::default() }
    }

    pub fn add(&mut self, more: Results) {
        self.functions.extend(more.functions);
        self.errors.extend(more.errors);
        self.left_out.extend(more.left_out);
        self.skipped.extend(more.skipped);
        for pass in more.not_examined {
            if !self.not_examined.contains(&pass) {
                self.not_examined.push(pass);
            }
        }
    }

    /// The files that were compiled.
    pub fn files(&self) -> BTreeSet<String> {
        let names = self.functions.iter().map(|it| &it.file).chain(self.errors.iter().map(|it| &it.file));
        names.cloned().collect()
    }

    /// How many functions are proved, wrong and undecided.
    fn counts(&self) -> [usize; 3] {
        let count = |grade| self.functions.iter().filter(|function| function.verdict == grade).count();
        [Grade::Proved, Grade::Wrong, Grade::Undecided].map(count)
    }

    pub fn status(&self) -> Status {
        match self.counts() {
            [_, wrong, _] if wrong > 0 => Status::Wrong,
            _ if !self.errors.is_empty() => Status::CouldNotLook,
            [_, _, undecided] if undecided > 0 => Status::Undecided,
            _ => Status::Proved,
        }
    }

    /// For stderr.
    pub fn complaints(&self, program: &str) -> String {
        let line = |Error { file, message }: &Error| format!("{program}: error: {file}: {message}\n");
        self.errors.iter().map(line).collect()
    }

    pub fn as_json(&self) -> String {
        let mut object = json!(self);
        for (word, count) in ["proved", "wrong", "undecided"].into_iter().zip(self.counts()) {
            object[word] = count.into();
        }
        format!("{object:#}\n")
    }

    pub fn as_text(&self) -> String {
        let mut text: String = self.functions.iter().filter_map(Function::paragraph).collect();
        if !self.not_examined.is_empty() && !self.functions.is_empty() {
            let code: String = self.left_out.iter().map(|name| format!("{name}, ")).collect();
            let _ = writeln!(text, "not examined: {code}the passes on IR, and {}", self.not_examined.join(" "));
        }
        if !self.skipped.is_empty() {
            let files = counted(self.skipped.len(), "file");
            let _ = writeln!(text, "skipped: {files} whose RUN lines have llc run none of the examined passes");
        }
        if !self.errors.is_empty() {
            let _ = writeln!(text, "could not look at {}", counted(self.errors.len(), "compile"));
        }
        let [proved, wrong, undecided] = self.counts();
        text + &format!("{proved} proved, {wrong} wrong, {undecided} undecided\n")
    }
}

impl Function {
    fn paragraph(&self) -> Option<String> {
        let fault = self.fault.as_ref()?;
        let word = if self.verdict == Grade::Wrong { "wrong" } else { "undecided" };
        let mut text = format!("{word}: {}: in {}: {}\n", self.name, fault.pass, fault.reason);
        let mut row =
            |label: &str, value: &str| _ = writeln!(text, "  {:<16}{}", format!("{label}:"), value.trim_end());
        row("compile", &format!("{} {}", self.file, self.flags));
        if let Some((file, line)) = fault.source.as_ref().zip(fault.line) {
            row("source", &format!("{file}:{line}"));
        }
        for note in &fault.notes {
            let place = note.line.map_or(String::new(), |line| format!("{}:{line}: ", note.file));
            row(&note.label, &(place + &note.text));
        }
        let [before, after] = &fault.states;
        row("states", &format!("before.mir with {before}, after.mir with {after}"));
        if let Some(kept) = &fault.kept {
            row("kept", kept);
        }
        Some(text)
    }
}
