//! Shows a failed run of CHECK-NEXT lines as a diff against the input.
//!
//! A pattern that matches an input line nearby stands for that line, and any other for itself. An
//! ordinary diff of the two texts then leaves just the lines that are missing, extra or changed.

use std::ops::Range;

use similar::Algorithm;

use super::Finder;
use crate::directive::{Directive, Kind};
use crate::regex::Regex;
use crate::report::Reporter;

/// How many lines from where it is expected a pattern is looked for.
const REACH: usize = 100;
const CONTEXT: usize = 3;

/// Reports the run that starts with `directives[0]`, if there is one. The previous match ended
/// at the start of `range`.
pub fn report<'a>(directives: &[Directive<'a>], range: Range<usize>, finder: &mut Finder<'a>, reporter: &mut Reporter) {
    if !matches!(directives[0].kind, Kind::Next | Kind::Empty) {
        return;
    }
    let run = directives.iter().take_while(|directive| directive.kind.is_relative());
    let run: Vec<_> = run.filter(|directive| directive.kind != Kind::Same).collect();
    let input = finder.input;
    let lines: Vec<_> = following_lines(input, range).take(2 * run.len() + REACH).collect();

    let values = finder.values.clone();
    let (expected, used) = expected_lines(&run, &lines, finder);
    finder.values = values;

    let actual: Vec<_> = lines.iter().take(used).map(|line| &input[line.clone()]).collect();
    let operations = similar::capture_diff_slices(Algorithm::Myers, &expected, &actual);
    for hunk in similar::group_diff_ops(operations, CONTEXT) {
        let changes = hunk.iter().flat_map(|operation| operation.iter_changes(&expected, &actual));
        let changes: Vec<_> = changes.map(|change| (change.tag(), change.value())).collect();
        let first_directive = run[hunk[0].old_range().start.min(run.len() - 1)];
        let first_line = lines.get(hunk[0].new_range().start).map_or(input.len(), |line| line.start);
        reporter.diff_hunk(first_directive, first_line, &changes);
    }
}

/// The lines of `range` after the one that it starts in.
fn following_lines(input: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = range.start;
    let lines = input[range].split_inclusive(|&byte| byte == b'\n').map(move |line| {
        let content = start..start + line.strip_suffix(b"\n").unwrap_or(line).len();
        start += line.len();
        content
    });
    lines.skip(1)
}

/// The text that each directive stands for, and how many of `lines` the run covers.
fn expected_lines<'a>(
    run: &[&Directive<'a>],
    lines: &[Range<usize>],
    finder: &mut Finder<'a>,
) -> (Vec<&'a [u8]>, usize) {
    // A variable is undefined when the line that defines it has changed. Its uses have not.
    let anything = Regex::parse(b".*", false).ok();
    let (mut expected, mut next, mut used) = (Vec::new(), 0, 0);
    for &directive in run {
        finder.prepare_loosely(directive, |program| anything.iter().for_each(|any| program.push_regex(any)));
        let nearby = (0..REACH).flat_map(|distance| [Some(next + distance), usize::checked_sub(next, distance + 1)]);
        let mut nearby = nearby.flatten().filter(|&index| index < lines.len());
        match nearby.find(|&index| matches_line(directive, lines[index].clone(), finder)) {
            Some(index) => {
                finder.define_variables(directive);
                expected.push(&finder.input[lines[index].clone()]);
                next = index + 1;
            }
            None => {
                let source = directive.source;
                expected.push(&source.text[directive.at..source.line_end(directive.at)]);
                next += 1;
            }
        }
        used = used.max(next);
    }
    (expected, used)
}

fn matches_line(directive: &Directive, line: Range<usize>, finder: &mut Finder) -> bool {
    match directive.kind {
        Kind::Empty => line.is_empty(),
        _ => matches!(finder.search(directive, line), Ok(Some(_))),
    }
}
