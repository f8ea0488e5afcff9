//! Tells what matching finds: as diagnostics at once, and as marks for the input dump afterwards.
//!
//! Errors go to both. What `-v` and `-vv` add goes only to the dump, unless that is turned off.

pub mod dump;
mod mark;
mod near_miss;

use std::fmt::Display;
use std::ops::Range;

use similar::ChangeTag;

use crate::console::{Console, Severity, Style};
use crate::directive::{Directive, Kind};
use crate::matching::Finder;
use crate::options::{DumpInput, Options};
use crate::source::{Problem, Source, show};
use mark::{Mark, Outcome};

pub struct Reporter<'a, 'r> {
    options: &'a Options,
    input: &'a Source,
    console: &'r mut Console,
    /// In the order of their finding.
    marks: Vec<Mark<'a>>,
}

impl<'a, 'r> Reporter<'a, 'r> {
    pub fn new(options: &'a Options, input: &'a Source, console: &'r mut Console) -> Self {
        Self { options, input, console, marks: Vec::new() }
    }

    /// Ends the report, with the input dump if the options ask for it.
    pub fn finish(self, passed: bool) {
        if !passed && let Some(trap) = self.input.encoding_trap() {
            self.console.print(format_args!("note: {} {trap}\n", self.input.name));
        }
        if self.options.dump_input() == DumpInput::Always || (!passed && self.keeps_marks()) {
            dump::print(self.console, self.options, self.input, &self.marks);
        }
    }

    /// Reports the `nth` match of a directive, which is the finder's latest.
    #[inline]
    pub fn found(&mut self, directive: &'a Directive<'a>, nth: u32, span: Range<usize>, finder: &Finder<'a>) {
        let outcome = if directive.kind == Kind::Not { Outcome::Forbidden } else { Outcome::Matched };
        let verbosity = if directive.kind == Kind::EndOfInput { 2 } else { 1 };
        if outcome.is_error() || self.options.verbosity() >= verbosity {
            self.describe_match(directive, nth, outcome, span, finder);
        }
    }

    #[cold]
    fn describe_match(
        &mut self,
        directive: &'a Directive<'a>,
        nth: u32,
        outcome: Outcome,
        span: Range<usize>,
        finder: &Finder<'a>,
    ) {
        self.mark(directive, outcome, span.clone(), None);
        if self.prints(outcome) {
            self.headline(directive, nth, outcome, "found");
            self.note(span.clone(), "found here");
        }
        self.substitutions(directive, outcome, span.start, finder);
        for (variable, span) in finder.captures(directive) {
            self.detail(directive, outcome, span, format!("captured var \"{}\"", show(variable.name)));
        }
    }

    /// Reports that `range` does not hold the `nth` match, or that `problems` prevented the search.
    pub fn not_found(
        &mut self,
        directive: &'a Directive<'a>,
        nth: u32,
        range: Range<usize>,
        problems: &[Problem],
        finder: &Finder<'a>,
    ) {
        let outcome = match directive.kind {
            _ if !problems.is_empty() => Outcome::InvalidPattern,
            Kind::Not if self.options.verbosity() < 2 => return,
            Kind::Not => Outcome::Absent,
            _ => Outcome::Missing,
        };
        let start = range.start..range.start;
        self.mark(directive, outcome, range.clone(), None);
        self.console.errors(directive.source, problems);
        for problem in problems {
            self.mark(directive, outcome, start.clone(), Some(problem.message.clone()));
        }
        if problems.is_empty() && self.prints(outcome) {
            self.headline(directive, nth, outcome, "not found");
            self.note(start, "scanning from here");
        }
        self.substitutions(directive, outcome, range.start, finder);
        if directive.kind != Kind::Not {
            self.near_miss(directive, range);
        }
    }

    /// Reports that the match just found is on the wrong line. `next_line` is the start of the
    /// line after the previous match, unless both matches share a line.
    pub fn wrong_line(
        &mut self,
        directive: &'a Directive<'a>,
        span: Range<usize>,
        previous_end: usize,
        next_line: Option<usize>,
    ) {
        let (complaint, skipped_line) = match (directive.kind, next_line) {
            (Kind::Same, _) => ("is not on the same line as the previous match", None),
            (_, None) => ("is on the same line as previous match", None),
            (_, Some(_)) => ("is not on the line after the previous match", next_line),
        };
        let suffix = directive.kind.suffix().unwrap_or_default();
        self.at_directive(Severity::Error, directive, format_args!("{}-{suffix}: {complaint}", directive.prefix));
        self.note(span.start..span.start, "'next' match was here");
        self.note(previous_end..previous_end, "previous match ended here");
        if let Some(start) = skipped_line {
            self.note(start..start, "non-matching line after previous match is here");
        }
        if self.options.verbosity() == 0 {
            self.mark(directive, Outcome::WrongLine, span, None);
        }
        self.revise(directive, Outcome::WrongLine);
    }

    /// Reports that the match just reported overlaps `obstacle`.
    pub fn discarded(&mut self, directive: &Directive, obstacle: Range<usize>) {
        if self.prints(Outcome::Discarded) {
            self.note(obstacle, "match discarded, overlaps earlier DAG match here");
        }
        self.revise(directive, Outcome::Discarded);
    }

    pub fn hidden_in_dag_group(&mut self, directive: &Directive, span: Range<usize>) {
        let message = "excluded string lies inside a DAG group, where it is not looked for";
        self.at_directive(Severity::Warning, directive, format_args!("{directive}: {message}"));
        self.note(span, "found here");
    }

    /// Prints part of a diff, which starts at `directive` and at the offset `at` of the input.
    pub fn diff_hunk(&mut self, directive: &Directive, at: usize, changes: &[(ChangeTag, &[u8])]) {
        let sides = [(directive.source, directive.at), (self.input, at)];
        let [expected, actual] = sides.map(|(source, at)| format!("{}:{}", source.name, source.position(at).line));
        self.console.styled(Style::CYAN, format_args!("@@ -{expected} +{actual} @@\n"));
        for &(tag, line) in changes {
            let style = match tag {
                ChangeTag::Equal => Style::PLAIN,
                ChangeTag::Delete => Style::RED,
                ChangeTag::Insert => Style::GREEN,
            };
            self.console.styled(style, format_args!("{tag}{}\n", show(line)));
        }
    }

    fn keeps_marks(&self) -> bool {
        self.options.dump_input() != DumpInput::Never
    }

    fn prints(&self, outcome: Outcome) -> bool {
        outcome.is_error() || !self.keeps_marks()
    }

    fn mark(&mut self, directive: &'a Directive<'a>, outcome: Outcome, span: Range<usize>, note: Option<String>) {
        if self.keeps_marks() {
            self.marks.push(Mark { directive, outcome, span, note });
        }
    }

    /// Changes the outcome of the directive's latest match, with its details.
    fn revise(&mut self, directive: &Directive, outcome: Outcome) {
        let is_stale = |mark: &&mut Mark| std::ptr::eq(mark.directive, directive) && mark.outcome != outcome;
        for mark in self.marks.iter_mut().rev().take_while(is_stale) {
            mark.outcome = outcome;
        }
    }

    fn headline(&mut self, directive: &Directive, nth: u32, outcome: Outcome, result: &str) {
        let severity = if outcome.is_error() { Severity::Error } else { Severity::Remark };
        let role = if directive.kind == Kind::Not { "excluded" } else { "expected" };
        let mut message = format!("{directive}: {role} string {result} in input");
        if let Kind::Count(count @ 2..) = directive.kind {
            message += &format!(" ({nth} out of {count})");
        }
        self.at_directive(severity, directive, message);
    }

    fn at_directive(&mut self, severity: Severity, directive: &Directive, message: impl Display) {
        self.console.diagnostic(severity, directive.source, directive.at..directive.at, message);
    }

    fn note(&mut self, span: Range<usize>, message: &str) {
        self.console.diagnostic(Severity::Note, self.input, span, message);
    }

    fn detail(&mut self, directive: &'a Directive<'a>, outcome: Outcome, span: Range<usize>, note: String) {
        if self.prints(outcome) {
            self.note(span.clone(), &note);
        }
        self.mark(directive, outcome, span, Some(note));
    }

    fn substitutions(&mut self, directive: &'a Directive<'a>, outcome: Outcome, at: usize, finder: &Finder<'a>) {
        if directive.pattern.is_oversized(&finder.values) {
            return;
        }
        for substitution in directive.pattern.substitutions() {
            if let Ok(value) = substitution.value(&finder.values) {
                let note = format!("with \"{}\" equal to {}", escape(substitution.written()), quote(&value));
                self.detail(directive, outcome, at..at, note);
            }
        }
    }

    fn near_miss(&mut self, directive: &'a Directive<'a>, range: Range<usize>) {
        let searched = &self.input.text[range.clone()];
        if let Some(offset) = near_miss::find(&directive.pattern.sketch(), searched) {
            let span = range.start + offset..range.start + offset;
            self.note(span.clone(), "possible intended match here");
            self.mark(directive, Outcome::NearMiss, span, None);
        }
    }
}

/// A value in quotes, with escapes only if it would be unreadable without.
fn quote(value: &[u8]) -> String {
    if value.iter().all(|&byte| matches!(byte, b' '..=b'~') && byte != b'"') {
        format!("\"{}\"", show(value))
    } else {
        format!("\"{}\" (escaped value)", escape(value))
    }
}

fn escape(text: &[u8]) -> String {
    let escaped = text.iter().map(|&byte| match byte {
        b'\\' | b'"' | b'\t' | b'\n' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    escaped.collect()
}
