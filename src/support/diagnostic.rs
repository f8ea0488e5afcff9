//! The input text, and errors that point into it.

use std::borrow::Cow;

/// The text of one file, as if it had been saved with LF line ends and no byte order mark.
pub struct Source<'a> {
    pub name: &'a str,
    text: Cow<'a, str>,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Into the source's text. `None` for a fault of a whole function or file.
    pub offset: Option<usize>,
    pub message: String,
    pub kind: ErrorKind,
}

/// All that a caller may act on. A message is only ever shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Other,
    /// The input is sound but beyond rac, so that llc might take over.
    Unsupported,
    /// A finding of the machine verifier.
    BadMachineCode,
    /// A shortage of registers for which llc names no place.
    OutOfRegisters,
}

impl Diagnostic {
    /// One that has no place yet.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Diagnostic {
        Diagnostic { offset: None, message: message.into(), kind }
    }

    /// A message, or a diagnostic that keeps its kind, with a place.
    pub fn at(offset: Option<usize>, error: impl Into<Diagnostic>) -> Diagnostic {
        Diagnostic { offset, ..error.into() }
    }
}

impl<Message: Into<String>> From<Message> for Diagnostic {
    fn from(message: Message) -> Diagnostic {
        Diagnostic::new(ErrorKind::Other, message)
    }
}

impl<'a> Source<'a> {
    /// Offsets into the text are 32 bits wide, so no caller may read more.
    pub const MAX_BYTES: usize = 1 << 30;

    /// The error is ready to print.
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Result<Source<'a>, String> {
        let text = std::str::from_utf8(bytes).map_err(|fault| {
            let (line, column) = line_and_column(&bytes[..fault.valid_up_to()]);
            format!(
                "error: {name}:{line}:{column}: byte {:#04x} is not UTF-8; save the file as UTF-8\n",
                bytes[fault.valid_up_to()]
            )
        })?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let text = if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n"))
        } else {
            Cow::Borrowed(text)
        };
        Ok(Source { name, text })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// `error: file:line:col: message`, the form in which llc reports what it cannot read.
    pub fn read_errors(&self, diagnostics: &[Diagnostic]) -> String {
        let render = |diagnostic: &Diagnostic| {
            let (place, excerpt) = self.locate(diagnostic.offset);
            let (headline, details) = diagnostic.message.split_once("\nnote: ").unwrap_or((&diagnostic.message, ""));
            let note = if details.is_empty() { String::new() } else { format!("note: {details}\n") };
            format!("error: {place}: {headline}\n{excerpt}{note}")
        };
        diagnostics.iter().map(render).collect()
    }

    /// `file:line:col: error: message`, for what the verifier or a pass finds. Further lines of the message
    /// follow the caret.
    pub fn error(&self, diagnostic: &Diagnostic) -> String {
        let (place, excerpt) = self.locate(diagnostic.offset);
        let (headline, details) = diagnostic.message.split_once('\n').unwrap_or((&diagnostic.message, ""));
        format!("{place}: error: {headline}\n{excerpt}{details}{}", if details.is_empty() { "" } else { "\n" })
    }

    /// `file:line:col`, and the line with a caret under it.
    pub fn locate(&self, offset: Option<usize>) -> (String, String) {
        let Some((before, after)) = offset.and_then(|offset| self.text.split_at_checked(offset)) else {
            return (self.name.to_string(), String::new());
        };
        let (line, column) = line_and_column(before.as_bytes());
        let (left, right) = (&before[before.len() + 1 - column..], after.lines().next().unwrap_or(""));
        let padding: String = left.chars().map(|each| if each == '\t' { '\t' } else { ' ' }).collect();
        (format!("{}:{line}:{column}", self.name), format!("{left}{right}\n{padding}^\n"))
    }
}

/// Where `text` stands in `source`, if it is a slice of it.
pub fn position_in(source: &str, text: &str) -> Option<usize> {
    text.as_ptr().addr().checked_sub(source.as_ptr().addr()).filter(|&offset| offset <= source.len())
}

/// Where the byte after `before` stands, counting from 1.
fn line_and_column(before: &[u8]) -> (usize, usize) {
    let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    (memchr::memchr_iter(b'\n', before).count() + 1, before.len() - line_start + 1)
}
