//! Output for people: colours, and diagnostics with their source line and a caret.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

use crate::source::{Problem, Source};

const TAB_STOP: usize = 8;
/// After this much output no more source lines are shown, as many faults on one long line would fill the memory.
const MAX_ECHOED: usize = 16 << 20;

/// The parameters of a terminal's "select graphic rendition" sequence.
#[derive(Clone, Copy)]
pub struct Style(&'static str);

impl Style {
    pub const PLAIN: Self = Self("0");
    pub const BOLD: Self = Self("1");
    pub const GREY: Self = Self("0;1;30");
    pub const RED: Self = Self("0;1;31");
    pub const GREEN: Self = Self("0;1;32");
    const BLUE: Self = Self("0;1;34");
    pub const MAGENTA: Self = Self("0;1;35");
    pub const CYAN: Self = Self("0;1;36");
    pub const ON_CYAN: Self = Self("0;1;46");
}

#[derive(Clone, Copy)]
pub enum Severity {
    Error,
    Warning,
    Remark,
    Note,
}

/// Collects output, which is written out in one piece when the run ends.
pub struct Console {
    pub bytes: Vec<u8>,
    pub colored: bool,
    /// How many warnings have been printed.
    pub warnings: usize,
}

impl Console {
    pub fn new(colored: bool) -> Self {
        Self { bytes: Vec::new(), colored, warnings: 0 }
    }

    pub fn print(&mut self, text: impl Display) {
        write!(self.bytes, "{text}").expect("writing to memory cannot fail");
    }

    pub fn set_style(&mut self, style: Style) {
        if self.colored {
            self.print(format_args!("\x1b[{}m", style.0));
        }
    }

    pub fn styled(&mut self, style: Style, text: impl Display) {
        self.set_style(style);
        self.print(text);
        self.set_style(Style::PLAIN);
    }

    pub fn errors(&mut self, source: &Source, problems: &[Problem]) {
        for Problem { at, message } in problems {
            self.diagnostic(Severity::Error, source, *at..*at, message);
        }
    }

    /// Prints a message, then the line where `span` starts with the span underlined.
    pub fn diagnostic(&mut self, severity: Severity, source: &Source, span: Range<usize>, message: impl Display) {
        let (style, word) = match severity {
            Severity::Error => (Style::RED, "error: "),
            Severity::Warning => (Style::MAGENTA, "warning: "),
            Severity::Remark => (Style::BLUE, "remark: "),
            Severity::Note => (Style::GREY, "note: "),
        };
        self.warnings += usize::from(matches!(severity, Severity::Warning));
        let position = source.position(span.start);
        self.styled(Style::BOLD, format_args!("{}:{}:{}: ", source.name, position.line, position.column));
        self.styled(style, word);
        self.styled(Style::BOLD, format_args!("{message}\n"));
        if self.bytes.len() > MAX_ECHOED {
            return;
        }
        let start = source.line_start(span.start);
        let line = &source.text[start..source.line_end(span.start)];
        self.print_aligned(line, line.iter().map(|&byte| if byte == b'\t' { b' ' } else { byte }));
        // Outside ASCII, bytes are not columns, and a caret would point at the wrong place.
        if line.is_ascii() {
            self.underline(line, span.start - start..line.len().min(span.end - start));
        }
    }

    fn underline(&mut self, line: &[u8], span: Range<usize>) {
        let mut marks = vec![b' '; span.start];
        marks.push(b'^');
        marks.resize(span.end.max(marks.len()), b'~');
        self.set_style(Style::GREEN);
        self.print_aligned(line, marks.into_iter());
        self.set_style(Style::PLAIN);
    }

    /// Prints a line of `cells`, repeating each that stands for a tab in `line` up to a tab stop.
    fn print_aligned(&mut self, line: &[u8], cells: impl Iterator<Item = u8>) {
        let start = self.bytes.len();
        for (index, cell) in cells.enumerate() {
            let column = self.bytes.len() - start;
            let width = if line.get(index) == Some(&b'\t') { TAB_STOP - column % TAB_STOP } else { 1 };
            self.bytes.extend(std::iter::repeat_n(cell, width));
        }
        self.bytes.push(b'\n');
    }
}
