//! The unified and the context layout of a diff.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use similar::{Algorithm, DiffOp, DiffTag};

pub struct Side<'a> {
    pub name: PathBuf,
    /// With their line ends.
    pub lines: Vec<Cow<'a, [u8]>>,
}

impl Side<'_> {
    fn print(&self, range: Range<usize>, mark: &str, out: &mut Vec<u8>) {
        for line in &self.lines[range] {
            out.extend([mark.as_bytes(), line].concat());
            if !line.ends_with(b"\n") {
                out.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

/// Groups of nearby changes, none of them empty.
fn hunks(old: &Side, new: &Side, context: usize) -> Vec<Vec<DiffOp>> {
    let changes = similar::capture_diff_slices(Algorithm::Myers, &old.lines, &new.lines);
    similar::group_diff_ops(changes, context.min(old.lines.len()))
}

/// The lines of one side that a hunk covers.
fn extent(hunk: &[DiffOp], side: fn(&DiffOp) -> Range<usize>) -> Range<usize> {
    let start = hunk.first().map_or(0, |op| side(op).start);
    start..start + hunk.iter().map(|op| side(op).len()).sum::<usize>()
}

pub fn unified(old: &Side, new: &Side, context: usize) -> Vec<u8> {
    let span = |range: Range<usize>| match range.len() {
        0 => format!("{},0", range.start),
        1 => range.end.to_string(),
        length => format!("{},{length}", range.start + 1),
    };
    let mut out = format!("--- {}\n+++ {}\n", old.name.display(), new.name.display()).into_bytes();
    for hunk in hunks(old, new, context) {
        let (before, after) = (extent(&hunk, DiffOp::old_range), extent(&hunk, DiffOp::new_range));
        out.extend(format!("@@ -{} +{} @@\n", span(before), span(after)).bytes());
        for op in hunk {
            if op.tag() == DiffTag::Equal {
                old.print(op.old_range(), " ", &mut out);
            } else {
                old.print(op.old_range(), "-", &mut out);
                new.print(op.new_range(), "+", &mut out);
            }
        }
    }
    out
}

pub fn in_context(old: &Side, new: &Side) -> Vec<u8> {
    let mut out = format!("*** {}\n--- {}\n", old.name.display(), new.name.display()).into_bytes();
    for hunk in hunks(old, new, 3) {
        out.extend(b"***************\n");
        half_hunk(old, &hunk, DiffOp::old_range, "***", &mut out);
        half_hunk(new, &hunk, DiffOp::new_range, "---", &mut out);
    }
    out
}

fn half_hunk(side: &Side, hunk: &[DiffOp], range: fn(&DiffOp) -> Range<usize>, rule: &str, out: &mut Vec<u8>) {
    let lines = extent(hunk, range);
    let first = if lines.len() > 1 { format!("{},", lines.start + 1) } else { String::new() };
    out.extend(format!("{rule} {first}{} {rule}{}\n", lines.end, &rule[..1]).bytes());
    if hunk.iter().all(|op| op.tag() == DiffTag::Equal || range(op).is_empty()) {
        return;
    }
    for op in hunk {
        let mark = match op.tag() {
            DiffTag::Equal => "  ",
            DiffTag::Delete => "- ",
            DiffTag::Insert => "+ ",
            DiffTag::Replace => "! ",
        };
        side.print(range(op), mark, out);
    }
}
