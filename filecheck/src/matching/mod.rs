//! Walks the directives over the input.
//!
//! CHECK-LABELs are found first and cut the input into blocks, which pass or fail on their own. A
//! block is a series of steps. A step is any NOTs and DAGs, then one directive of an ordered kind.

mod dag;
mod diff;
mod finder;

pub use finder::Finder;

use std::ops::Range;

use crate::checks::Checks;
use crate::directive::{Directive, Kind};
use crate::options::Options;
use crate::report::Reporter;

/// A CHECK-COUNT that has matched the same empty text this often would do so to the end.
const MAX_STALLS: u32 = 100;

/// A check has failed, and that has been reported.
struct Failed;

pub struct Matcher<'a, 'r> {
    pub options: &'a Options,
    pub checks: &'a Checks<'a>,
    pub finder: Finder<'a>,
    pub reporter: Reporter<'a, 'r>,
}

impl<'a> Matcher<'a, '_> {
    /// Tells whether the input passes.
    pub fn run(&mut self) -> bool {
        let (mut start, mut passed) = (0, true);
        let blocks = self.checks.directives.split_inclusive(|directive| directive.kind == Kind::Label);
        for (index, block) in blocks.enumerate() {
            let mut end = self.finder.input.len();
            if let Some(label) = block.last().filter(|last| last.kind == Kind::Label) {
                let Ok(found) = self.expect(label, start..end) else {
                    return false;
                };
                end = found.end;
            }
            if index > 0 && self.options.enable_var_scope {
                self.finder.values.forget_locals();
            }
            passed &= self.block(block, start..end).is_ok();
            start = end;
        }
        passed
    }

    fn block(&mut self, mut directives: &'a [Directive<'a>], mut range: Range<usize>) -> Result<(), Failed> {
        let mut nots = Vec::new();
        while let Some(index) = directives.iter().position(|directive| directive.kind.is_ordered()) {
            let (unordered, onward) = directives.split_at(index);
            nots.extend(&self.checks.implicit_nots);
            if !unordered.is_empty() {
                range.start = self.unordered(unordered, &mut nots, range.clone())?;
            }
            let found = self.ordered(&onward[0], range.clone()).inspect_err(|Failed| {
                if self.options.diff {
                    diff::report(onward, range.clone(), &mut self.finder, &mut self.reporter);
                }
            })?;
            if !nots.is_empty() {
                self.forbid(&mut nots, range.start..found.start)?;
            }
            (directives, range.start) = (&onward[1..], found.end);
        }
        Ok(())
    }

    /// Matches the DAG groups, and the NOTs before each. Adds the NOTs after the last group to
    /// `nots`, and returns where that group ends.
    fn unordered(
        &mut self,
        directives: &'a [Directive<'a>],
        nots: &mut Vec<&'a Directive<'a>>,
        mut range: Range<usize>,
    ) -> Result<usize, Failed> {
        let mut runs = directives.chunk_by(|first, second| first.kind == second.kind).peekable();
        while let Some(run) = runs.next() {
            if run[0].kind == Kind::Not {
                nots.extend(run);
                continue;
            }
            let taken = self.dag_group(run, range.clone())?;
            if self.options.lint {
                let later = runs.peek().copied().unwrap_or_default();
                self.lint_dag_group(&taken, nots.iter().copied().chain(later));
            }
            let extent = taken.extent();
            self.forbid(nots, range.start..extent.start)?;
            range.start = extent.end;
        }
        Ok(range.start)
    }

    /// Matches a directive, on the right line if its kind names one.
    fn ordered(&mut self, directive: &'a Directive<'a>, range: Range<usize>) -> Result<Range<usize>, Failed> {
        let found = self.expect(directive, range.clone())?;
        if directive.kind.is_relative() {
            let mut starts = line_starts(self.finder.input, range.start..found.start);
            let (next_line, another) = (starts.next(), starts.next());
            if another.is_some() || next_line.is_some() == (directive.kind == Kind::Same) {
                self.reporter.wrong_line(directive, found, range.start, next_line);
                return Err(Failed);
            }
        }
        Ok(found)
    }

    /// Finds a directive as often as it counts. Returns the span from the first match to the last.
    #[inline(always)]
    fn expect(&mut self, directive: &'a Directive<'a>, mut range: Range<usize>) -> Result<Range<usize>, Failed> {
        let count = if let Kind::Count(count) = directive.kind { count } else { 1 };
        let (mut start, mut stalls) = (None, 0);
        for nth in 1..=count {
            let found = self.require(directive, nth, range.clone())?;
            self.reporter.found(directive, nth, found.clone(), &self.finder);
            start.get_or_insert(found.start);
            stalls += u32::from(found.end == range.start);
            if stalls == MAX_STALLS {
                break;
            }
            range.start = found.end;
        }
        Ok(start.unwrap_or(range.start)..range.start)
    }

    /// Finds a directive once, or reports that it is missing.
    #[inline(always)]
    fn require(&mut self, directive: &'a Directive<'a>, nth: u32, range: Range<usize>) -> Result<Range<usize>, Failed> {
        let problems = match self.finder.find(directive, range.clone()) {
            Ok(Some(found)) => return Ok(found),
            missing => missing.err().unwrap_or_default(),
        };
        self.reporter.not_found(directive, nth, range, &problems, &self.finder);
        Err(Failed)
    }

    /// Empties `nots`, reporting each that matches within `range`.
    fn forbid(&mut self, nots: &mut Vec<&'a Directive<'a>>, range: Range<usize>) -> Result<(), Failed> {
        let mut passed = true;
        for directive in nots.drain(..) {
            let lookup = self.finder.find(directive, range.clone());
            passed &= matches!(lookup, Ok(None));
            match lookup {
                Ok(Some(found)) => self.reporter.found(directive, 1, found, &self.finder),
                missing => {
                    let problems = missing.err().unwrap_or_default();
                    self.reporter.not_found(directive, 1, range.clone(), &problems, &self.finder);
                }
            }
        }
        passed.then_some(()).ok_or(Failed)
    }
}

/// The offset after each line break in `range`. A break is `\n`, `\r`, or one of each.
fn line_starts(input: &[u8], range: Range<usize>) -> impl Iterator<Item = usize> {
    let (text, mut at) = (&input[..range.end], range.start);
    std::iter::from_fn(move || {
        at += memchr::memchr2(b'\n', b'\r', &text[at..])?;
        at += if matches!(text[at..], [b'\n', b'\r', ..] | [b'\r', b'\n', ..]) { 2 } else { 1 };
        Some(at)
    })
}
