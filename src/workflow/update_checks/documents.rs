//! Finds the machine functions in the lines of a test or of a command's output.
//!
//! This looks at the outline alone, so it also serves for targets and syntax that rac's reader refuses.

use std::ops::Range;

/// A YAML document with a `name` and a `body`. Positions are indexes of lines.
pub struct Document<'t> {
    /// Without quotes.
    pub name: &'t str,
    pub name_line: usize,
    /// The lines after `body: |`, without blank ones at the end.
    pub body: Range<usize>,
    /// The indentation of its keys.
    pub indent: usize,
}

pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub fn is_block_label(line: &str) -> bool {
    line.trim_start().strip_prefix("bb.").is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// The lines may have their line ends.
pub fn find<'t>(lines: &[&'t str]) -> Vec<Document<'t>> {
    let is_marker = |line: &&str| line.starts_with("---") || line.starts_with("...");
    let (mut documents, mut start) = (Vec::new(), 0);
    for piece in lines.split(is_marker) {
        let is_ir = start > 0 && lines[start - 1][3..].trim_start().starts_with('|');
        if !is_ir {
            documents.extend(read(lines, start..start + piece.len()));
        }
        start += piece.len() + 1;
    }
    documents
}

fn read<'t>(lines: &[&'t str], range: Range<usize>) -> Option<Document<'t>> {
    let has_content = |&at: &usize| !is_blank(lines[at]) && !lines[at].trim_start().starts_with('#');
    let indent = indent_of(lines[range.clone().find(has_content)?]);
    let value_of = |key: &str| {
        let on_line = |at: usize| lines[at].get(indent..)?.strip_prefix(key)?.trim_start().strip_prefix(':');
        range.clone().filter(|&at| indent_of(lines[at]) == indent).find_map(|at| Some((at, on_line(at)?.trim())))
    };
    let (name_line, name) = value_of("name")?;
    let first = value_of("body").filter(|(_, value)| value.starts_with('|'))?.0 + 1;
    let inside = (first..range.end).filter(|&at| !is_blank(lines[at])).take_while(|&at| indent_of(lines[at]) > indent);
    Some(Document { name: unquoted(name), name_line, body: first..inside.last().map_or(first, |at| at + 1), indent })
}

fn unquoted(value: &str) -> &str {
    let quoted = ['\'', '"'].into_iter().find_map(|quote| value.strip_prefix(quote)?.rsplit_once(quote));
    quoted.or(value.split_once(" #")).map_or(value, |(name, _)| name.trim_end())
}
