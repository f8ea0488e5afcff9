//! Finds the leftmost match of a program, running the machine only where one could start.

use std::ops::Range;

use super::anchor::{Anchor, Lead, anchors, first_bytes};
use super::haystack::Haystack;
use super::machine::{Job, Machine};
use super::memo::TooCostly;
use super::program::{Inst, Program};

type Found = Result<Option<Range<usize>>, TooCostly>;

/// Searches one input, which is shorter than 4 GiB. Ranges are offsets in that input.
pub struct Searcher<'a> {
    input: &'a [u8],
    haystack: Haystack<'a>,
    machine: Machine,
    /// The range of the latest search. The machine's positions count from its start.
    range: Range<usize>,
}

impl<'a> Searcher<'a> {
    pub fn new(input: &'a [u8], ignore_case: bool) -> Self {
        let haystack = Haystack::new(input, ignore_case);
        Self { input, haystack, machine: Machine::default(), range: 0..0 }
    }

    /// The first match within `range`, whose ends count as the ends of lines.
    pub fn find(&mut self, program: &Program, range: Range<usize>) -> Found {
        if let [Inst::Text(_)] = program.code.as_slice() {
            let start = self.haystack.find(&program.literals, range);
            return Ok(start.map(|start| start..start + program.literals.len()));
        }
        self.machine.memo.begin_search(program.rows, range.len());
        self.range = range;
        match anchors(program).min_by_key(|anchor| self.haystack.commonness(anchor.text)) {
            Some(anchor) => self.find_around(program, anchor),
            None => self.find_anywhere(program),
        }
    }

    /// Where a captured group lies in the latest match.
    pub fn group(&self, group: usize) -> Option<Range<usize>> {
        let span = self.machine.group(group)?;
        Some(self.range.start + span.start..self.range.start + span.end)
    }

    fn find_around(&mut self, program: &Program, anchor: Anchor) -> Found {
        // No match starts before `from`.
        let mut from = self.range.start;
        let skip = if let Lead::Bytes(length) = anchor.lead { length } else { 0 };
        while let Some(at) = self.haystack.find(anchor.text, from + skip..self.range.end) {
            let first = match anchor.lead {
                Lead::Bytes(length) => at - length,
                Lead::PartOfLine => memchr::memrchr(b'\n', &self.input[from..at]).map_or(from, |end| from + end + 1),
                Lead::Anything => from,
            };
            from = at - skip + 1;
            if let Some(found) = self.try_starts(program, first..from, |_| true)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn find_anywhere(&mut self, program: &Program) -> Found {
        let Range { start, end } = self.range;
        match first_bytes(program) {
            Some(set) => self.try_starts(program, start..end, |rest| set.contains(rest[0])),
            None => self.try_starts(program, start..end + 1, |_| true),
        }
    }

    fn try_starts(&mut self, program: &Program, starts: Range<usize>, promising: impl Fn(&[u8]) -> bool) -> Found {
        let text = &self.haystack.text()[self.range.clone()];
        let job = Job { program, text, original: &self.input[self.range.clone()] };
        let base = self.range.start;
        for start in starts.filter(|start| promising(&text[start - base..])) {
            if let Some(end) = self.machine.attempt(&job, start - base)? {
                return Ok(Some(start..base + end));
            }
        }
        Ok(None)
    }
}
