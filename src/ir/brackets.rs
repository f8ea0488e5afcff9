//! Passing over brackets, strings and comments byte by byte, where a [`Cursor`](super::Cursor)'s tokens are not needed.

/// The depth of brackets after `byte`.
fn nested(depth: usize, byte: u8) -> usize {
    match byte {
        b'(' | b'[' | b'{' | b'<' => depth + 1,
        b')' | b']' | b'}' | b'>' => depth.saturating_sub(1),
        _ => depth,
    }
}

/// The depth of brackets at the end of `text`, which starts at `depth`.
pub(super) fn depth_after(depth: usize, text: &str) -> usize {
    code(text).fold(depth, |depth, (_, byte)| nested(depth, byte))
}

/// The first `wanted` outside brackets and quotes.
pub fn top_level(text: &str, wanted: u8) -> Option<usize> {
    let (mut depth, mut is_quoted) = (0, false);
    for (offset, byte) in text.bytes().enumerate() {
        is_quoted ^= byte == b'"';
        if !is_quoted {
            if byte == wanted && depth == 0 {
                return Some(offset);
            }
            depth = nested(depth, byte);
        }
    }
    None
}

/// `text` cut at the commas outside brackets and quotes. The items keep their blanks.
pub(super) fn items(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = text;
        let end = top_level(rest, b',').unwrap_or(rest.len());
        text = rest.get(end + 1..).unwrap_or("");
        (!rest.trim_ascii().is_empty()).then_some(&rest[..end])
    })
}

/// `text` cut at the blanks outside brackets and quotes.
pub fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = text.trim_ascii_start();
        let word;
        (word, text) = rest.split_at(top_level(rest, b' ').unwrap_or(rest.len()));
        (!word.is_empty()).then_some(word.trim_ascii_end())
    })
}

/// The bytes that are in no string and no comment, with their offsets.
pub(super) fn code(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut closer = None;
    text.bytes().enumerate().filter(move |&(_, byte)| {
        let was_code = closer.is_none();
        closer = match (closer, byte) {
            (None, b'"') => Some(b'"'),
            (None, b';') => Some(b'\n'),
            _ => closer.filter(|&closer| closer != byte),
        };
        was_code && closer.is_none()
    })
}
