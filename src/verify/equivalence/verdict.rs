//! What the checker says of a function, and the places that it points at.

use std::ops::{Index, IndexMut};

use crate::mir::{BlockId, Diagnostic, Function, InstId, print};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Before, Side::After];
}

impl<T> Index<Side> for [T; 2] {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self[side as usize]
    }
}

impl<T> IndexMut<Side> for [T; 2] {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self[side as usize]
    }
}

pub enum Verdict {
    Proved,
    Wrong(Finding),
    Undecided(Finding),
}

impl Verdict {
    pub fn word(&self) -> &'static str {
        match self {
            Verdict::Proved => "proved",
            Verdict::Wrong(_) => "wrong",
            Verdict::Undecided(_) => "undecided",
        }
    }

    pub fn finding(&self) -> Option<&Finding> {
        if let Verdict::Wrong(finding) | Verdict::Undecided(finding) = self { Some(finding) } else { None }
    }
}

/// A step of the proof, which may end it.
pub(super) type Checked<T = ()> = Result<T, Box<Verdict>>;

pub struct Finding {
    /// One line.
    pub reason: String,
    pub notes: Vec<Note>,
}

pub struct Note {
    /// `before`, `after`, `expected`, `holds`, `overwritten by` or `through`.
    pub label: &'static str,
    pub side: Side,
    /// Into the source of that side.
    pub offset: Option<usize>,
    pub text: String,
}

impl Finding {
    pub(super) fn new(reason: impl Into<String>) -> Finding {
        Finding { reason: reason.into(), notes: Vec::new() }
    }

    /// What the machine verifier says of AFTER.
    pub(super) fn malformed(fault: Diagnostic) -> Finding {
        let mut lines = fault.message.lines();
        let headline = lines.next().unwrap_or("").trim_matches(['*', ' ']);
        let details: Vec<_> =
            lines.filter(|line| !line.starts_with("- ") || line.starts_with("- instruction")).collect();
        let text = details.join("; ").trim_start_matches("- instruction:").trim().to_string();
        Finding::new(headline).note("after", Side::After, fault.offset, text)
    }

    pub(super) fn note(mut self, label: &'static str, side: Side, offset: Option<usize>, text: String) -> Finding {
        self.notes.push(Note { label, side, offset, text });
        self
    }

    pub(super) fn quote(self, label: &'static str, side: Side, function: &Function, inst: InstId) -> Finding {
        self.note(label, side, Some(function[inst].source_offset as usize), brief(function, inst))
    }

    /// Points at an instruction, under the name of its side.
    pub(super) fn at(self, side: Side, function: &Function, inst: InstId) -> Finding {
        self.quote(["before", "after"][side], side, function, inst)
    }

    pub(super) fn at_blocks(self, functions: [&Function; 2], blocks: [BlockId; 2]) -> Finding {
        Side::BOTH.into_iter().fold(self, |finding, side| {
            let offset = functions[side].blocks[blocks[side]].source_offset.map(|offset| offset as usize);
            finding.note(["before", "after"][side], side, offset, blocks[side].to_string())
        })
    }

    pub(super) fn wrong<T>(self) -> Checked<T> {
        Err(Box::new(Verdict::Wrong(self)))
    }

    pub(super) fn undecided<T>(self) -> Checked<T> {
        Err(Box::new(Verdict::Undecided(self)))
    }
}

/// An instruction without its debug location and memory operands.
pub(super) fn brief(function: &Function, inst: InstId) -> String {
    let text = print::inst(function, inst);
    let end = [" debug-location ", " debug-instr-number ", " :: ("].iter().filter_map(|tail| text.find(tail)).min();
    text[..end.unwrap_or(text.len())].trim_end_matches(',').to_string()
}
