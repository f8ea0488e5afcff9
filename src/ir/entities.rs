//! A module cut into its top-level entities, for the tools that move or drop them whole. The IR need not be well formed.

use std::ops::Range;

use super::Cursor;
use super::brackets::depth_after;

const OPENERS: [&str; 11] =
    ["@", "%", "$", "!", "define", "declare", "attributes", "target ", "source_filename", "module ", "uselistorder"];

/// Where each entity stands, without the blanks and the comment lines around it.
pub fn entity_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let (mut start, mut depth) = (0, 0);
    for line in text.split_inclusive('\n') {
        let code = line.trim_ascii();
        let code_start = start + line.len() - line.trim_ascii_start().len();
        start += line.len();
        if code.is_empty() || code.starts_with(';') {
            continue;
        }
        match spans.last_mut() {
            Some(open) if depth > 0 || !OPENERS.iter().any(|word| code.starts_with(word)) => {
                open.end = code_start + code.len();
            }
            _ => spans.push(code_start..code_start + code.len()),
        }
        depth = depth_after(depth, code);
    }
    spans
}

/// The first global that `text` names, as it is spelled there. In an entity that is its own name.
pub fn first_global(text: &str) -> Option<&str> {
    let mut cursor = Cursor::new(text, text);
    let mut tokens = std::iter::repeat_with(|| cursor.next()).take_while(|token| !token.is_empty());
    tokens.find_map(|token| token.strip_prefix('@'))
}
