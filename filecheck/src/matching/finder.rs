//! Looks for one directive's pattern in the input, and keeps the variables that matches define.

use std::cmp::Reverse;
use std::ops::Range;

use crate::directive::{Directive, Kind};
use crate::regex::{Program, Searcher, TooCostly};
use crate::source::Problem;
use crate::variables::{Value, Values, Variable};

/// A match, no match, or the reasons why the pattern cannot be searched for.
pub type Lookup = Result<Option<Range<usize>>, Vec<Problem>>;

pub struct Finder<'a> {
    pub input: &'a [u8],
    pub values: Values<'a>,
    ignore_case: bool,
    searcher: Searcher<'a>,
    /// The latest pattern, with the values that its variables then had.
    program: Program,
}

impl<'a> Finder<'a> {
    pub fn new(input: &'a [u8], values: Values<'a>, ignore_case: bool) -> Self {
        let searcher = Searcher::new(input, ignore_case);
        Self { input, values, ignore_case, searcher, program: Program::default() }
    }

    /// Finds the first match within `range`, and defines the pattern's variables from it.
    #[inline(always)]
    pub fn find(&mut self, directive: &Directive<'a>, range: Range<usize>) -> Lookup {
        if !self.ignore_case
            && let Some(found) = directive.pattern.match_at_once(&self.input[range.clone()])
        {
            return Ok(Some(range.start + found.start..range.start + found.end));
        }
        self.find_by_program(directive, range)
    }

    fn find_by_program(&mut self, directive: &Directive<'a>, range: Range<usize>) -> Lookup {
        self.prepare(directive)?;
        let found = self.search(directive, range)?;
        if found.is_some() {
            self.define_variables(directive);
        }
        Ok(found)
    }

    /// Fixes the pattern that [`Self::search`] looks for.
    pub fn prepare(&mut self, directive: &Directive<'a>) -> Result<&Program, Vec<Problem>> {
        if directive.pattern.is_oversized(&self.values) {
            return Err(Problem::new(directive.at, "the variables of this pattern hold more than 256 MiB").into());
        }
        let mut problems = Vec::new();
        let collect = |_: &mut Program, more| problems.extend(more);
        directive.pattern.compile(&mut self.program, &self.values, self.ignore_case, collect);
        if problems.is_empty() { Ok(&self.program) } else { Err(problems) }
    }

    /// Like [`Self::prepare`], with `stand_in` adding something for each substitution that fails.
    pub fn prepare_loosely(&mut self, directive: &Directive<'a>, stand_in: impl Fn(&mut Program)) {
        let unresolved = |program: &mut Program, _| stand_in(program);
        directive.pattern.compile(&mut self.program, &self.values, self.ignore_case, unresolved);
    }

    /// Searches for the prepared pattern, and leaves the variables alone.
    pub fn search(&mut self, directive: &Directive, range: Range<usize>) -> Lookup {
        if self.program.is_empty() {
            // A pattern of nothing but empty variables matches nowhere.
            return Ok((directive.kind == Kind::EndOfInput).then_some(range.end..range.end));
        }
        let found = self.searcher.find(&self.program, range).map_err(|TooCostly| {
            Problem::new(directive.at, "pattern is too costly to match on this input; simplify it")
        })?;
        // The pattern of CHECK-EMPTY holds the newline before the empty line.
        let skipped = usize::from(directive.kind == Kind::Empty);
        Ok(found.map(|found| found.start + skipped..found.end))
    }

    /// Defines the directive's variables from the latest search, which found it.
    pub fn define_variables(&mut self, directive: &Directive<'a>) {
        for (variable, group) in directive.pattern.definitions() {
            let text = &self.input[self.searcher.group(group.number).unwrap_or_default()];
            let value = group.format.map_or(Value::Text(text), |format| Value::Number(format.read(text)));
            self.values.set(variable, value);
        }
    }

    /// What the latest search, which found the directive, gave each variable, from left to right.
    pub fn captures(&self, directive: &Directive<'a>) -> Vec<(Variable<'a>, Range<usize>)> {
        let mut captures: Vec<_> = directive.pattern.definitions().collect();
        captures.sort_by_key(|(variable, group)| (group.format.is_some(), variable.name, Reverse(group.number)));
        captures.dedup_by_key(|(variable, _)| variable.id);
        let spans =
            captures.into_iter().filter_map(|(variable, group)| Some((variable, self.searcher.group(group.number)?)));
        let mut spans: Vec<_> = spans.collect();
        spans.sort_by_key(|(_, span)| span.start);
        spans
    }
}
