//! Named texts, and the positions and problems in them.

use std::borrow::Cow;
use std::cell::OnceCell;

use memchr::memmem::Finder;
use memchr::{memchr_iter, memchr2, memrchr2};

/// A check file, an input, or a command-line argument dressed up as a file.
pub struct Source {
    pub name: String,
    pub text: Vec<u8>,
    /// The offset of every newline. Only diagnostics need it.
    newlines: OnceCell<Vec<usize>>,
}

/// A line and a column in bytes, both counted from 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// Something wrong at an offset of a source that the holder knows.
#[derive(Clone, Debug)]
pub struct Problem {
    pub at: usize,
    pub message: String,
}

impl Problem {
    pub fn new(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }
}

impl From<Problem> for Vec<Problem> {
    fn from(problem: Problem) -> Self {
        vec![problem]
    }
}

/// Bytes as they appear in a message.
pub fn show(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

impl Source {
    pub fn new(name: impl Into<String>, text: Vec<u8>) -> Self {
        Self { name: name.into(), text, newlines: OnceCell::new() }
    }

    /// A file as matching sees it: CRLF is LF and, unless strict, a run of blanks is one space.
    pub fn normalized(name: String, mut text: Vec<u8>, strict_whitespace: bool) -> Self {
        drop_first_of(b"\r\n", &mut text);
        if !strict_whitespace {
            for byte in text.iter_mut() {
                *byte = if *byte == b'\t' { b' ' } else { *byte };
            }
            drop_first_of(b"  ", &mut text);
        }
        Self::new(name, text)
    }

    pub fn position(&self, at: usize) -> Position {
        let newlines = self.newlines.get_or_init(|| memchr_iter(b'\n', &self.text).collect());
        let line = newlines.partition_point(|&newline| newline < at) + 1;
        Position { line, column: at - self.line_start(at) + 1 }
    }

    /// Where the line that holds `at` starts. A lone carriage return ends a line too.
    pub fn line_start(&self, at: usize) -> usize {
        memrchr2(b'\n', b'\r', &self.text[..at]).map_or(0, |end| end + 1)
    }

    pub fn line_end(&self, at: usize) -> usize {
        memchr2(b'\n', b'\r', &self.text[at..]).map_or(self.text.len(), |length| at + length)
    }

    pub fn is_utf16(&self) -> bool {
        matches!(self.text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
    }

    /// Names an invisible property of the text that keeps ordinary patterns from matching.
    pub fn encoding_trap(&self) -> Option<&'static str> {
        if self.is_utf16() {
            Some("is in UTF-16; save it as UTF-8")
        } else if self.text.starts_with("\u{feff}".as_bytes()) {
            Some("starts with a byte-order mark, which is matched as text")
        } else if self.text.contains(&b'\r') && !self.text.contains(&b'\n') {
            Some("ends its lines with lone carriage returns, which patterns do not take for newlines")
        } else {
            None
        }
    }
}

/// Drops the first byte of every occurrence of `pair`, overlapping ones included.
fn drop_first_of(pair: &[u8; 2], text: &mut Vec<u8>) {
    let finder = Finder::new(pair);
    let (mut kept, mut at) = (0, 0);
    while at < text.len() {
        let end = finder.find(&text[at..]).map_or(text.len(), |length| at + length);
        if kept < at {
            text.copy_within(at..end, kept);
        }
        kept += end - at;
        at = end + text[end..].windows(2).take_while(|window| window == pair).count();
    }
    text.truncate(kept);
}
