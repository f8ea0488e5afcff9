//! Prints the input with the marks of matching under its lines.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::mark::{Mark, Outcome};
use crate::console::{Console, Style};
use crate::directive::{Directive, Origin};
use crate::options::{DumpFilter, Options};
use crate::source::Source;

/// Left-out lines are shown as this many dots, one below the other.
const ELLIPSIS_HEIGHT: usize = 3;

const LEGEND: &str = "\
The following description was requested by -dump-input=help to
explain the input dump printed by FileCheck.

The dump shows the input with numbered lines, and under each line what the
directives found there. A space stands for the newline at the end of a line.

Options, which FILECHECK_OPTS may hold as well:

  -dump-input=always|fail|never   when to dump
  -dump-input-filter=KIND         all, annotation-full, annotation or error lines
  -dump-input-context=N           how many lines to show around those
  -v, -vv                         mark successes too
  -color                          colour the dump, and this text

Labels and marks:

  - check:7    the result of the directive on line 7 of the check file
  - check:7'1  the second of several results for it
  - not:imp2   the result of the second -implicit-check-not
  - ^~~        a match (with -v)
  - !~~        a match that is forbidden or on the wrong line, or one that a
               CHECK-DAG passed over (with -vv)
  - X~~        the range in which nothing matched: an error, except for a
               CHECK-NOT (with -vv)
  - ?          the text most like a pattern that did not match
  - three dots, one below the other, stand for lines that the filter left out
  - colors ";

/// Explains the dump, for `--dump-input=help`.
pub fn print_legend(console: &mut Console) {
    console.print(LEGEND);
    for (style, meaning, after) in [
        (Style::GREEN, "success", ", "),
        (Style::RED, "error", ", "),
        (Style::MAGENTA, "fuzzy match", ", "),
        (Style::CYAN, "discarded match", ", "),
        (Style::ON_CYAN, "unmatched input", "\n"),
    ] {
        console.styled(style, meaning);
        console.print(after);
    }
}

/// The part of a mark that lies on one line.
struct Underline<'a> {
    mark: &'a Mark<'a>,
    label: &'a str,
    /// Counted from 0. It may reach past the end of the line.
    columns: Range<usize>,
    is_first: bool,
}

#[derive(Default)]
struct Line<'a> {
    /// With its newline.
    text: &'a [u8],
    underlines: Vec<Underline<'a>>,
    shown: bool,
}

pub fn print(console: &mut Console, options: &Options, input: &Source, marks: &[Mark]) {
    let labels = labels(marks);
    let lines = input.text.split_inclusive(|&byte| byte == b'\n');
    let mut lines: Vec<_> = lines.map(|text| Line { text, ..Line::default() }).collect();
    let number_width = lines.len().max(1).to_string().len();
    for (mark, label) in marks.iter().zip(&labels) {
        underline(&mut lines, input, mark, label);
    }
    choose_lines(&mut lines, options.dump_filter(), options.dump_context());

    let check_file = options.check_file.as_deref().unwrap_or("".as_ref()).display();
    console.print(format_args!("\nInput file: {}\nCheck file: {check_file}\n\n", input.name));
    console.print("-dump-input=help explains the following input dump.\n\nInput was:\n<<<<<<\n");
    // LLVM's dump opens with this empty pair, and its tests expect it.
    console.styled(Style::BOLD, "");
    let width = labels.iter().map(String::len).fold(number_width, usize::max) + 3;
    let mut printer = Printer { console, width, shades_unmatched: options.verbosity() > 0 };
    printer.lines(&lines);
    console.print(">>>>>>\n");
}

/// A label for each mark, such as `next:12`, or `next:12'0` if its directive has more marks.
fn labels(marks: &[Mark]) -> Vec<String> {
    let mut counts = FxHashMap::<*const Directive, (usize, usize)>::default();
    for mark in marks.iter() {
        counts.entry(mark.directive).or_default().0 += 1;
    }
    let labels = marks.iter().map(|&Mark { directive, .. }| {
        let (total, seen) = counts.entry(directive).or_default();
        *seen += 1;
        let index = if *total > 1 { format!("'{}", *seen - 1) } else { String::new() };
        let kind = directive.kind.abbreviation();
        match directive.origin {
            Origin::CheckFile => format!("{kind}:{}{index}", directive.source.position(directive.at).line),
            Origin::Flag(number) => format!("{kind}:imp{number}{index}"),
        }
    });
    labels.collect()
}

fn underline<'a>(lines: &mut Vec<Line<'a>>, input: &Source, mark: &'a Mark, label: &'a str) {
    let (start, end) = (input.position(mark.span.start), input.position(mark.span.end));
    let last = if end.line > start.line && end.column == 1 { end.line - 1 } else { end.line };
    if last > lines.len() {
        lines.resize_with(last, Line::default);
    }
    for number in start.line..=last {
        let is_first = number == start.line;
        let from = if is_first { start.column - 1 } else { 0 };
        let to = if number == end.line { (end.column - 1).max(from + 1) } else { usize::MAX };
        lines[number - 1].underlines.push(Underline { mark, label, columns: from..to, is_first });
    }
}

fn choose_lines(lines: &mut [Line], filter: DumpFilter, context: usize) {
    let is_wanted = |underline: &Underline| match filter {
        DumpFilter::All | DumpFilter::AnnotationFull => true,
        DumpFilter::Annotation => underline.is_first,
        DumpFilter::Error => underline.is_first && underline.mark.outcome.is_error(),
    };
    let mut shown_until = 0;
    for index in 0..lines.len() {
        if filter == DumpFilter::All || lines[index].underlines.iter().any(is_wanted) {
            let from = index.saturating_sub(context).max(shown_until);
            shown_until = (index + 1).saturating_add(context).min(lines.len());
            for line in lines[from..shown_until].iter_mut() {
                line.shown = true;
            }
        }
    }
}

struct Printer<'a> {
    console: &'a mut Console,
    /// Of the column of line numbers and labels.
    width: usize,
    shades_unmatched: bool,
}

impl Printer<'_> {
    fn lines(&mut self, lines: &[Line]) {
        let mut first = 1;
        for stretch in lines.chunk_by(|above, below| above.shown == below.shown) {
            let height: usize = stretch.iter().map(|line| 1 + line.underlines.len()).sum();
            if stretch[0].shown || height <= ELLIPSIS_HEIGHT {
                for (line, number) in stretch.iter().zip(first..) {
                    self.line(number, line);
                }
            } else {
                self.ellipsis();
            }
            first += stretch.len();
        }
    }

    fn ellipsis(&mut self) {
        for _ in 0..ELLIPSIS_HEIGHT {
            self.console.styled(Style::GREY, format_args!("{:>1$}", ".", self.width));
            self.console.print('\n');
        }
    }

    fn line(&mut self, number: usize, line: &Line) {
        self.console.styled(Style::GREY, format_args!("{number:>0$}: ", self.width));
        self.text(line);
        for underline in line.underlines.iter() {
            self.underline(underline, line.text.len());
        }
    }

    fn text(&mut self, line: &Line) {
        let shades = self.shades_unmatched && self.console.colored;
        self.console.set_style(Style::BOLD);
        if shades {
            self.console.set_style(Style::ON_CYAN);
        }
        let mut was_matched = false;
        for (column, &byte) in line.text.iter().enumerate() {
            let covers = |underline: &Underline| {
                underline.mark.outcome == Outcome::Matched && underline.columns.contains(&column)
            };
            let matched = shades && line.underlines.iter().any(covers);
            if matched != was_matched {
                self.console.set_style(if matched { Style::PLAIN } else { Style::ON_CYAN });
            }
            was_matched = matched;
            self.console.bytes.push(if byte == b'\n' { b' ' } else { byte });
        }
        self.console.set_style(Style::PLAIN);
        self.console.print('\n');
    }

    fn underline(&mut self, underline: &Underline, line_length: usize) {
        let Underline { mark, label, ref columns, is_first } = *underline;
        let (lead, style, words) = mark.outcome.appearance();
        let (lead, words) = match &mark.note {
            _ if !is_first => ('~', ""),
            Some(note) => (if mark.span.is_empty() { ' ' } else { lead }, note.as_str()),
            None => (lead, words),
        };
        let tail = columns.end.min(line_length).saturating_sub(columns.start + 1);
        let mut row = format!("{}{lead}{}", " ".repeat(columns.start), "~".repeat(tail));
        if !words.is_empty() {
            row += &format!("{} {words}", " ".repeat(line_length.saturating_sub(row.len())));
        }
        self.console.styled(style, format_args!("{label:0$}  {row}\n", self.width));
    }
}
