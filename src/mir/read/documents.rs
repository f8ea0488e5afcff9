//! Cutting a file into its YAML documents.

use memchr::memmem;

use super::{Read, fail, split_line};

/// The embedded IR, if the first document is a block of text, and the text of each other document.
/// Either marker, `---` or `...`, ends one document and starts the next.
pub fn split_documents(source: &str) -> Read<(Option<&str>, Vec<&str>)> {
    let markers = markers(source);
    let starts = [0].into_iter().chain(markers.iter().map(|marker| marker + 3));
    let ends = markers.iter().copied().chain([source.len()]);
    let mut documents: Vec<&str> = starts.zip(ends).map(|(start, end)| skip_comments(&source[start..end])).collect();
    refuse_ir(documents[0].trim_ascii_start())?;
    documents.retain(|document| !document.is_empty());
    let mut ir = None;
    if documents.first().is_some_and(|first| first.trim_ascii_start().starts_with('|')) {
        let (text, rest) = up_to_comment(split_line(documents[0]).1);
        let end = &source[source.trim_ascii_end().len()..];
        if !text.trim_ascii().is_empty() && text.as_bytes().as_ptr_range().end == source.as_bytes().as_ptr_range().end {
            return fail(end, "the file ends inside the embedded IR, before any machine function");
        }
        (ir, documents[0]) = (Some(text), skip_comments(rest));
        documents.retain(|document| !document.is_empty());
    }
    Ok((ir, documents))
}

/// Each stretch is searched for the second kind while it is still in the cache.
fn markers(source: &str) -> Vec<usize> {
    let (mut markers, mut searched, dots) = (vec![0], 0, memmem::Finder::new("\n..."));
    for newline in memmem::find_iter(source.as_bytes(), "\n---").chain([source.len()]) {
        markers.extend(dots.find_iter(&source.as_bytes()[searched..newline]).map(|found| searched + found + 1));
        markers.extend((newline < source.len()).then_some(newline + 1));
        searched = newline;
    }
    markers.retain(|&start| starts_with_marker(&source[start..]));
    markers
}

fn starts_with_marker(text: &str) -> bool {
    let rest = text.strip_prefix("---").or(text.strip_prefix("..."));
    rest.is_some_and(|rest| rest.bytes().next().is_none_or(|byte| byte.is_ascii_whitespace()))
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

/// The lines before the first comment at the margin, and the text from there on.
fn up_to_comment(text: &str) -> (&str, &str) {
    let later = || memmem::find(text.as_bytes(), b"\n#").map_or(text.len(), |newline| newline + 1);
    text.split_at(if text.starts_with('#') { 0 } else { later() })
}

fn refuse_ir(text: &str) -> Read<()> {
    let starts = [";", "define ", "declare ", "target ", "source_filename", "@", "%", "module asm"];
    if starts.iter().any(|word| text.starts_with(word)) {
        return fail(text, "this is LLVM IR, not MIR; make MIR from it with `llc -stop-before=register-coalescer`");
    }
    Ok(())
}
