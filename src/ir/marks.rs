//! Finding metadata in text: what starts with `!`, outside strings and comments.

use std::ops::Range;

use super::brackets::code;
use super::names;

/// How deep brackets may nest in a node. Each level is scanned once for every level around it.
const MAX_DEPTH: usize = 32;

/// `!7`, or a node that is spelled out, such as `!{!1, !2}` or `!DIFile(...)`.
#[derive(Clone, Copy)]
pub struct Mark<'a> {
    pub text: &'a str,
    /// The name before the colon in front of it, or nothing.
    pub field: &'a str,
    pub is_distinct: bool,
}

impl Mark<'_> {
    pub fn number(&self) -> Option<u32> {
        self.text[1..].parse().ok()
    }
}

/// The marks of `text` that are inside no other. `None` if a node is not closed, or nests too deep.
pub fn marks(text: &str) -> Option<Vec<Mark<'_>>> {
    let (mut found, mut resume) = (Vec::new(), 0);
    for (start, _) in code(text).filter(|&(_, byte)| byte == b'!') {
        let (rest, word) = (&text[start..], word_after(text, start));
        let length = match rest.as_bytes().get(1 + word.len()) {
            _ if start < resume => continue,
            _ if names::is_number(word) => 1 + word.len(),
            Some(b'{') if word.is_empty() => node_length(rest)?,
            Some(b'(') if !word.is_empty() => node_length(rest)?,
            _ => continue,
        };
        let before = text[resume..start].trim_ascii_end();
        let (before, is_distinct) = before.strip_suffix("distinct").map_or((before, false), |it| (it, true));
        let label = before.trim_ascii_end().strip_suffix(':').unwrap_or("");
        let field = &label[label.trim_end_matches(|each: char| each.is_ascii_alphabetic()).len()..];
        found.push(Mark { text: &rest[..length], field, is_distinct });
        resume = start + length;
    }
    Some(found)
}

/// Each `!7` of `text`, at any depth: where it stands, and its number.
pub fn numbers(text: &str) -> impl Iterator<Item = (Range<usize>, u32)> {
    code(text).filter(|&(_, byte)| byte == b'!').filter_map(|(start, _)| {
        let word = word_after(text, start);
        Some((start..start + 1 + word.len(), word.parse().ok()?))
    })
}

/// The name or number after the `!` at `start`. A string is neither.
fn word_after(text: &str, start: usize) -> &str {
    let rest = &text[start + 1..];
    if rest.starts_with('"') { "" } else { names::leading(rest) }
}

fn node_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    for (offset, byte) in code(text) {
        match byte {
            b'(' | b'{' if depth == MAX_DEPTH => return None,
            b'(' | b'{' => depth += 1,
            b')' | b'}' if depth == 1 => return Some(offset + 1),
            b')' | b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}
