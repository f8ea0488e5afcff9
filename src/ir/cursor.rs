//! The tokens of LLVM IR.

use super::names;
use crate::support::{Diagnostic, position_in};

pub type Read<T> = Result<T, Diagnostic>;

#[derive(Clone)]
pub struct Cursor<'t> {
    /// The file, which the text may be a slice of.
    source: &'t str,
    /// Empty at the end of the text. A name has its sigil, and a string its quotes.
    pub token: &'t str,
    /// The text from the token on.
    pub rest: &'t str,
}

impl<'t> Cursor<'t> {
    pub fn new(source: &'t str, text: &'t str) -> Self {
        let mut cursor = Cursor { source, token: &text[..0], rest: text };
        cursor.next();
        cursor
    }

    /// Another in the same file.
    pub fn at(&self, text: &'t str) -> Self {
        Cursor::new(self.source, text)
    }

    /// Returns the token that it leaves.
    pub fn next(&mut self) -> &'t str {
        let mut rest = self.rest[self.token.len()..].trim_ascii_start();
        while rest.starts_with(';') {
            rest = rest[rest.find('\n').unwrap_or(rest.len())..].trim_ascii_start();
        }
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"._+-".contains(byte);
        let length = match rest.as_bytes() {
            [b'@' | b'%' | b'$' | b'!' | b'#', ..] | [b'c', b'"', ..] => 1 + names::leading(&rest[1..]).len(),
            [b'"', ..] => names::leading(rest).len(),
            bytes => bytes.iter().copied().take_while(is_word).count(),
        };
        self.rest = rest;
        let length = length.max(rest.chars().next().map_or(0, char::len_utf8));
        std::mem::replace(&mut self.token, &rest[..length])
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.token == token && !self.next().is_empty()
    }

    pub fn expect(&mut self, token: &str) -> Read<()> {
        if self.eat(token) { Ok(()) } else { self.fail(format!("expected '{token}'")) }
    }

    pub fn number(&mut self) -> Read<u64> {
        let number = self.token.parse().or_else(|_| self.fail("expected a number"))?;
        self.next();
        Ok(number)
    }

    /// The text of a quoted string, or of a name after its sigil.
    pub fn text(&mut self) -> Read<String> {
        let bytes = names::decode(self.token.strip_prefix(['@', '$', '!']).unwrap_or(self.token));
        let text = String::from_utf8(bytes.into_owned()).ok().filter(|text| !text.is_empty() && !text.contains('\0'));
        let text = text.map_or_else(|| self.fail("expected a name in UTF-8, without a zero byte"), Ok)?;
        self.next();
        Ok(text)
    }

    /// Passes over the parentheses that start here, if any do.
    pub fn skip_parentheses(&mut self) {
        if self.token == "(" {
            self.skip_term();
        }
    }

    /// Passes over one token, or over the brackets that it opens.
    pub fn skip_term(&mut self) {
        let mut depth = 0;
        loop {
            match self.next() {
                "(" | "[" | "{" | "<" => depth += 1,
                ")" | "]" | "}" | ">" => depth -= 1,
                _ => {}
            }
            if depth <= 0 || self.token.is_empty() {
                return;
            }
        }
    }

    pub(super) fn skip_type(&mut self) {
        self.skip_term();
        while matches!(self.token, "addrspace" | "*" | "(") {
            self.skip_term();
        }
    }

    /// Passes over a constant that has no type before it.
    pub(super) fn skip_value(&mut self) {
        while matches!(self.token, "dso_local_equivalent" | "no_cfi" | "getelementptr" | "inbounds" | "nusw" | "nuw") {
            self.next();
        }
        self.skip_term();
        self.skip_parentheses();
    }

    /// Passes over `!7`, `!{...}` or `!DIFile(...)`.
    pub(super) fn skip_node(&mut self) {
        if self.next() == "!" { self.skip_term() } else { self.skip_parentheses() }
    }

    /// The text that `skip` passes over.
    pub(super) fn span(&mut self, skip: fn(&mut Self)) -> &'t str {
        let start = self.rest;
        skip(self);
        start[..start.len() - self.rest.len()].trim_ascii_end()
    }

    pub fn fail<T>(&self, error: impl Into<Diagnostic>) -> Read<T> {
        Err(Diagnostic::at(position_in(self.source, self.token), error))
    }
}
