//! A reading position in a text, shared by every parser of the crate.

use std::ops::Range;

/// A view of part of a text that remembers its offset in the whole, for diagnostics.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// The whole text up to the end of the view.
    text: &'a [u8],
    /// At most `text.len()`.
    at: usize,
}

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Whether `byte` may stand in a variable's name or a regular expression's word.
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    pub fn within(text: &'a [u8], range: Range<usize>) -> Self {
        Self { text: &text[..range.end], at: range.start }
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The text passed since the offset `start`.
    pub fn since(&self, start: usize) -> &'a [u8] {
        &self.text[start..self.at]
    }

    pub fn is_empty(&self) -> bool {
        self.at == self.text.len()
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    pub fn sees(&self, expected: &str) -> bool {
        self.rest().starts_with(expected.as_bytes())
    }

    pub fn find(&self, byte: u8) -> Option<usize> {
        memchr::memchr(byte, self.rest())
    }

    pub fn next_byte(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    /// Passes `expected` if it comes next.
    pub fn eat(&mut self, expected: &str) -> bool {
        let found = self.sees(expected);
        if found {
            self.at += expected.len();
        }
        found
    }

    /// Passes `length` bytes, and returns a view of just those.
    pub fn take(&mut self, length: usize) -> Self {
        let taken = Self::within(self.text, self.at..self.at + length);
        self.at += length;
        taken
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        self.take(length).rest()
    }

    /// Reads a decimal number, which saturates.
    pub fn take_number(&mut self) -> Option<usize> {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let digits = digits.iter().map(|digit| usize::from(digit - b'0'));
        digits.reduce(|number, digit| number.saturating_mul(10).saturating_add(digit))
    }

    pub fn skip_blanks(&mut self) {
        self.take_while(is_blank);
    }

    /// Drops the blanks at the end of the view.
    pub fn trim_end(&mut self) {
        let blanks = self.rest().iter().rev().take_while(|&&byte| is_blank(byte)).count();
        self.text = &self.text[..self.text.len() - blanks];
    }
}
