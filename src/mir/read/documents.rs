//! Cutting a file into its YAML documents.

use memchr::memmem;

use super::{Read, fail, offset_in, split_line};

/// The embedded IR, if the first document is a block of text, and the text of each other document.
pub fn split_documents(source: &str) -> Read<(Option<&str>, Vec<&str>)> {
    let starts = [0].into_iter().chain(memmem::find_iter(source.as_bytes(), "\n---").map(|newline| newline + 1));
    let mut markers: Vec<usize> = starts.filter(|&start| is_marker(&source[start..], "---")).collect();
    markers.push(source.len());
    let unmarked = skip_comments(&source[..markers[0]]);
    refuse_ir(unmarked)?;
    let mut ir = None;
    let mut documents = Vec::from_iter((!is_blank(unmarked)).then_some(unmarked));
    for bounds in markers.windows(2) {
        let document = &source[bounds[0] + 3..bounds[1]];
        let content = skip_comments(document);
        if content.trim_ascii_start().starts_with('|') && ir.is_none() && documents.is_empty() {
            let (text, rest) = block_of_text(split_line(content).1);
            ir = Some(text);
            documents.extend((!is_blank(rest)).then(|| skip_end_markers(rest)));
        } else if !is_blank(content) {
            documents.push(content);
        }
    }
    Ok((ir, documents))
}

/// Whether `text` starts with `---` or `...` as a word of its own.
pub fn is_marker(text: &str, marker: &str) -> bool {
    text.strip_prefix(marker).is_some_and(|rest| rest.bytes().next().is_none_or(|byte| byte.is_ascii_whitespace()))
}

/// From the first line that is neither blank nor a comment.
fn skip_comments(mut text: &str) -> &str {
    while !text.is_empty() {
        let (line, rest) = split_line(text);
        if !matches!(line.trim_ascii_start().as_bytes(), [] | [b'#', ..]) {
            break;
        }
        text = rest;
    }
    text
}

fn skip_end_markers(mut text: &str) -> &str {
    text = skip_comments(text);
    while is_marker(text, "...") {
        text = skip_comments(split_line(text).1);
    }
    text
}

pub fn is_blank(text: &str) -> bool {
    skip_end_markers(text).is_empty()
}

/// The lines up to the document's end or a comment at the margin, and the text from there on.
fn block_of_text(text: &str) -> (&str, &str) {
    if text.starts_with('#') || is_marker(text, "...") {
        return text.split_at(0);
    }
    let mut ends = memmem::find_iter(text.as_bytes(), "\n...").map(|newline| newline + 1);
    let end = ends.find(|&start| is_marker(&text[start..], "...")).unwrap_or(text.len());
    text.split_at(memmem::find(&text.as_bytes()[..end], b"\n#").map_or(end, |newline| newline + 1))
}

fn refuse_ir(text: &str) -> Read<()> {
    let starts = [";", "define ", "declare ", "target ", "source_filename", "@", "%", "module asm"];
    let start = text.trim_ascii_start();
    if starts.iter().any(|word| start.starts_with(word)) {
        let advice = "this is LLVM IR, not MIR; make MIR from it with `llc -stop-before=register-coalescer`";
        return fail(&text[offset_in(text, start)..], advice);
    }
    Ok(())
}
