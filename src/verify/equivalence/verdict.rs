//! What the checker says of a function, and the places that it points at.

use std::ops::{Index, IndexMut};

use crate::mir::{BlockId, Diagnostic, Function, InstId, print};
use crate::verify::machine::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// A debug instruction that is untrue in a function that is right.
pub struct Warning {
    /// As the instruction names it.
    pub variable: Option<String>,
    pub finding: Finding,
}

pub struct Note {
    /// `before`, `after`, `expected`, `holds`, `overwritten by`, `through`, `off since` or `missed`.
    pub label: &'static str,
    pub side: Side,
    /// Into the source of that side.
    pub offset: Option<usize>,
    pub text: String,
    /// Where in `text` the line at `offset` starts, as rac prints it.
    pub quote: Option<usize>,
}

impl Finding {
    pub(super) fn new(reason: impl Into<String>) -> Finding {
        Finding { reason: reason.into(), notes: Vec::new() }
    }

    /// An error, with the line of the file that it points at.
    pub(super) fn of_line(side: Side, error: Diagnostic) -> Finding {
        let label = ["before", "after"][side];
        let note = Note { label, side, offset: error.offset, text: String::new(), quote: Some(0) };
        Finding { notes: vec![note], ..Finding::new(error.message) }
    }

    /// What the machine verifier says of AFTER.
    pub(super) fn malformed(after: &Function, fault: &Fault) -> Finding {
        let mut reason = format!("Bad machine code: {}", fault.rule);
        for (_, line) in fault.details.iter().filter(|(label, _)| label.is_none()) {
            reason += &format!("; {line}");
        }
        let finding = Finding::new(reason);
        match fault.inst() {
            Some(inst) => finding.at(Side::After, after, inst),
            None => {
                let place = fault.block(after).map_or_else(|| after.name.to_string(), |block| block.to_string());
                finding.note("after", Side::After, Some(fault.offset(after)), place)
            }
        }
    }

    pub(super) fn note(mut self, label: &'static str, side: Side, offset: Option<usize>, text: String) -> Finding {
        self.notes.push(Note { label, side, offset, text, quote: None });
        self
    }

    pub(super) fn quote(self, label: &'static str, side: Side, function: &Function, inst: InstId) -> Finding {
        self.quote_after(label, String::new(), side, function, inst)
    }

    /// Quotes an instruction after some words.
    pub(super) fn quote_after(
        mut self,
        label: &'static str,
        words: String,
        side: Side,
        function: &Function,
        inst: InstId,
    ) -> Finding {
        let (offset, quote) = (Some(function[inst].source_offset as usize), Some(words.len()));
        self.notes.push(Note { label, side, offset, text: words + &brief(function, inst), quote });
        self
    }

    /// Points at an instruction, under the name of its side.
    pub(super) fn at(self, side: Side, function: &Function, inst: InstId) -> Finding {
        self.quote(["before", "after"][side], side, function, inst)
    }

    pub(super) fn at_blocks(self, functions: [&Function; 2], blocks: [BlockId; 2]) -> Finding {
        Side::BOTH.into_iter().fold(self, |mut finding, side| {
            let offset = functions[side].blocks[blocks[side]].source_offset.map(|offset| offset as usize);
            let (label, text) = (["before", "after"][side], blocks[side].to_string());
            finding.notes.push(Note { label, side, offset, text, quote: Some(0) });
            finding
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
fn brief(function: &Function, inst: InstId) -> String {
    let text = print::inst(function, inst);
    let end = [" debug-location ", " debug-instr-number ", " :: ("].iter().filter_map(|tail| text.find(tail)).min();
    text[..end.unwrap_or(text.len())].trim_end_matches(',').to_string()
}
