//! The YAML that MIR files are written in: block and flow collections, and every kind of scalar.
//! Anchors, tags and complex keys are refused.
//!
//! A document becomes one flat list of nodes that borrow their text.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take};
use nom::combinator::recognize;
use nom::multi::many0_count;
use nom::sequence::{delimited, preceded};

use super::lexer::is_name_byte;
use super::{Read, fail, split_line};
use crate::ir::names::leading_number;

const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Empty where a key has no value.
    Plain,
    /// The text includes the quotes.
    Quoted,
    /// After `|`. The text is its lines, indentation included.
    Block,
    Sequence,
    Mapping,
    /// The line that llc writes for most items of `registers:`. The key is its id, and the text its class.
    Register,
}

#[derive(Clone, Copy)]
struct Item<'a> {
    /// Empty in a sequence.
    key: &'a str,
    /// For a collection, an empty slice where it starts.
    text: &'a str,
    kind: Kind,
    /// This item and all inside it, which follow it in the list.
    size: u32,
}

pub struct Document<'a>(Vec<Item<'a>>);

/// A value with the values inside it.
#[derive(Clone, Copy)]
pub struct Node<'d, 'a>(&'d [Item<'a>]);

impl<'d, 'a> Node<'d, 'a> {
    pub fn kind(self) -> Kind {
        self.0[0].kind
    }

    pub fn key(self) -> &'a str {
        self.0[0].key
    }

    pub fn text(self) -> &'a str {
        self.0[0].text
    }

    pub fn children(self) -> impl Iterator<Item = Node<'d, 'a>> + Clone {
        let mut rest = &self.0[1..];
        std::iter::from_fn(move || rest.split_off(..rest.first()?.size as usize).map(Node))
    }
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Read<Document<'a>> {
        let mut scanner =
            Scanner { text, position: 0, line_start: 0, depth: 0, items: Vec::with_capacity(64 + text.len() / 48) };
        scanner.skip_space();
        scanner.block_node("", -1)?;
        scanner.skip_space();
        if !scanner.rest().is_empty() {
            return fail(scanner.rest(), "Unexpected token. Expected Key or Block End");
        }
        Ok(Document(scanner.items))
    }

    pub fn root(&self) -> Node<'_, 'a> {
        Node(&self.0)
    }
}

type Recognized<'a> = nom::IResult<&'a [u8], &'a [u8], ()>;

fn single_quoted(input: &[u8]) -> Recognized<'_> {
    recognize(delimited(tag("'"), many0_count(alt((is_not("'"), tag("''")))), tag("'"))).parse(input)
}

fn double_quoted(input: &[u8]) -> Recognized<'_> {
    recognize(delimited(tag("\""), many0_count(alt((is_not("\"\\"), preceded(tag("\\"), take(1_usize))))), tag("\"")))
        .parse(input)
}

/// How long the start of a plain scalar is that needs no second look.
#[inline]
fn word(input: &[u8]) -> usize {
    input.iter().position(|&byte| !is_name_byte(byte)).unwrap_or(input.len())
}

struct Scanner<'a> {
    text: &'a str,
    position: usize,
    line_start: usize,
    depth: usize,
    items: Vec<Item<'a>>,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn here(&self) -> &'a str {
        &self.text[self.position..self.position]
    }

    /// A newline past the end.
    fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.position + ahead).copied().unwrap_or(b'\n')
    }

    fn at_indicator(&self, indicator: u8) -> bool {
        self.peek(0) == indicator && self.peek(1).is_ascii_whitespace()
    }

    /// -1 at the document's end.
    fn column(&self) -> isize {
        if self.position == self.text.len() { -1 } else { (self.position - self.line_start) as isize }
    }

    fn skip_blanks(&mut self) {
        while matches!(self.peek(0), b' ' | b'\t') {
            self.position += 1;
        }
    }

    /// Skips blanks, comments and newlines.
    #[inline]
    fn skip_space(&mut self) {
        let (bytes, mut position) = (self.text.as_bytes(), self.position);
        while let Some(&byte) = bytes.get(position).filter(|&&byte| byte <= b'#') {
            match byte {
                b' ' | b'\t' => position += 1,
                b'\n' => (position, self.line_start) = (position + 1, position + 1),
                b'#' => position += split_line(&self.text[position..]).0.len(),
                _ => break,
            }
        }
        self.position = position;
    }

    fn leaf(&mut self, key: &'a str, kind: Kind, text: &'a str) {
        self.items.push(Item { key, text, kind, size: 1 });
    }

    fn collection(&mut self, key: &'a str, kind: Kind, fill: impl FnOnce(&mut Self) -> Read<()>) -> Read<()> {
        if self.depth == MAX_DEPTH {
            return fail(self.rest(), format!("YAML is nested deeper than the limit of {MAX_DEPTH}"));
        }
        let index = self.items.len();
        self.leaf(key, kind, self.here());
        self.depth += 1;
        fill(self)?;
        self.depth -= 1;
        self.items[index].size = (self.items.len() - index) as u32;
        Ok(())
    }

    /// A node that starts here, inside a collection whose entries stand at column `parent`.
    fn block_node(&mut self, key: &'a str, parent: isize) -> Read<()> {
        let (start, column) = (self.position, self.column());
        if self.at_indicator(b'-') {
            let lists_registers = self.depth == 1 && column == 2 && key == "registers";
            return self.collection(key, Kind::Sequence, |scanner| scanner.block_sequence(column, lists_registers));
        }
        let is_mapping = !matches!(self.peek(0), b'[' | b'{' | b'|' | b'>') && self.key(false).is_ok();
        self.position = start;
        if is_mapping {
            self.collection(key, Kind::Mapping, |scanner| scanner.block_mapping(column))
        } else {
            self.inline_node(key, parent)
        }
    }

    fn block_sequence(&mut self, column: isize, lists_registers: bool) -> Read<()> {
        while self.column() == column && self.at_indicator(b'-') {
            if lists_registers && self.plain_registers() {
                continue;
            }
            self.position += 1;
            let after_dash = self.here();
            self.skip_space();
            if self.column() <= column {
                self.leaf("", Kind::Plain, after_dash);
            } else {
                self.block_node("", column)?;
            }
            self.skip_space();
        }
        Ok(())
    }

    /// Takes as many lines of [`Kind::Register`] as follow. False if there is none.
    fn plain_registers(&mut self) -> bool {
        let (start, mut line) = (self.position, self.rest());
        while let Some((id, class, rest)) = plain_register(line) {
            self.leaf(id, Kind::Register, class);
            self.position = self.text.len() - rest.len();
            let Some(next) = rest.strip_prefix("\n  ") else { break };
            line = next;
        }
        let has_any = self.position > start;
        if has_any {
            self.skip_space();
        }
        has_any
    }

    fn block_mapping(&mut self, column: isize) -> Read<()> {
        while self.column() == column {
            let key = self.key(false)?;
            let (after_colon, line) = (self.here(), self.line_start);
            self.skip_space();
            if self.line_start == line && self.column() >= 0 {
                self.inline_node(key, column)?;
            } else if self.column() > column || self.column() == column && self.at_indicator(b'-') {
                self.block_node(key, column)?;
            } else {
                self.leaf(key, Kind::Plain, after_colon);
            }
            self.skip_space();
        }
        if self.column() > column { fail(self.rest(), "Unexpected token. Expected Key or Block End") } else { Ok(()) }
    }

    /// A key without its quotes. The colon is skipped.
    #[inline]
    fn key(&mut self, in_flow: bool) -> Read<&'a str> {
        let (start, length) = (self.position, word(&self.text.as_bytes()[self.position..]));
        if self.text.as_bytes()[start + length..].starts_with(b": ") {
            self.position += length + 1;
            return Ok(&self.text[start..start + length]);
        }
        self.any_key(in_flow)
    }

    fn any_key(&mut self, in_flow: bool) -> Read<&'a str> {
        let (kind, text) = self.scalar(in_flow)?;
        self.skip_blanks();
        if self.peek(0) != b':' {
            return fail(text, "Could not find expected : for simple key");
        }
        self.position += 1;
        Ok(if kind == Kind::Quoted { &text[1..text.len() - 1] } else { text })
    }

    fn inline_node(&mut self, key: &'a str, parent: isize) -> Read<()> {
        if !matches!(self.peek(0), b'|' | b'>') {
            return self.flow_node(key, false);
        }
        let text = block_scalar(split_line(self.rest()).1, parent);
        self.position = super::offset_in(self.text, text) + text.len();
        self.line_start = self.position;
        self.leaf(key, Kind::Block, text);
        Ok(())
    }

    #[inline]
    fn flow_node(&mut self, key: &'a str, in_flow: bool) -> Read<()> {
        let rest = &self.text.as_bytes()[self.position..];
        let (kind, length) = if rest.starts_with(b"''") { (Kind::Quoted, 2) } else { (Kind::Plain, word(rest)) };
        if !matches!((rest.get(length), in_flow), (Some(b','), true) | (Some(b'\n'), _)) {
            return self.any_flow_node(key, in_flow);
        }
        self.leaf(key, kind, &self.text[self.position..self.position + length]);
        self.position += length;
        Ok(())
    }

    fn any_flow_node(&mut self, key: &'a str, in_flow: bool) -> Read<()> {
        match self.peek(0) {
            b'[' => self.collection(key, Kind::Sequence, |scanner| {
                scanner.flow_entries(b']', |scanner| scanner.flow_node("", true))
            }),
            b'{' => self.collection(key, Kind::Mapping, |scanner| scanner.flow_entries(b'}', Self::flow_pair)),
            _ => self.scalar(in_flow).map(|(kind, text)| self.leaf(key, kind, text)),
        }
    }

    fn flow_pair(&mut self) -> Read<()> {
        let key = self.key(true)?;
        self.skip_space();
        if !self.at_indicator(b'-') {
            return self.flow_node(key, true);
        }
        // llc writes `fwdArgRegs` as lines with dashes, though it stands in a flow mapping.
        self.collection(key, Kind::Sequence, |scanner| {
            while scanner.at_indicator(b'-') {
                scanner.position += 1;
                scanner.skip_space();
                scanner.flow_node("", true)?;
                scanner.skip_space();
            }
            Ok(())
        })
    }

    fn flow_entries(&mut self, close: u8, entry: impl Fn(&mut Self) -> Read<()>) -> Read<()> {
        let open = self.rest();
        self.position += 1;
        loop {
            self.skip_space();
            while self.peek(0) == b',' {
                self.position += 1;
                self.skip_space();
            }
            if self.peek(0) == close {
                self.position += 1;
                return Ok(());
            }
            if self.column() < 0 {
                return fail(open, format!("Could not find closing {}!", char::from(close)));
            }
            entry(self)?;
            self.skip_space();
            if self.peek(0) != b',' && self.peek(0) != close && self.column() >= 0 {
                return fail(self.rest(), format!("Expected , between entries, or the closing {}", char::from(close)));
            }
        }
    }

    fn scalar(&mut self, in_flow: bool) -> Read<(Kind, &'a str)> {
        let rest = self.rest();
        let quoted = match self.peek(0) {
            b'\'' => single_quoted(rest.as_bytes()),
            b'"' => double_quoted(rest.as_bytes()),
            b'&' | b'*' | b'!' | b'?' => {
                return fail(rest, "YAML anchors, tags and complex keys are not supported; put the text in quotes");
            }
            _ => return Ok((Kind::Plain, self.plain(in_flow))),
        };
        let Ok((_, text)) = quoted else { return fail(rest, "Expected quote at end of scalar") };
        self.position += text.len();
        Ok((Kind::Quoted, &rest[..text.len()]))
    }

    fn plain(&mut self, in_flow: bool) -> &'a str {
        let start = self.position;
        loop {
            self.position += word(&self.text.as_bytes()[self.position..]);
            let is_flow_indicator = |byte| in_flow && matches!(byte, b',' | b'[' | b']' | b'{' | b'}');
            let ends = match self.peek(0) {
                b'\n' => true,
                b':' => self.peek(1).is_ascii_whitespace() || is_flow_indicator(self.peek(1)),
                b' ' | b'\t' => self.peek(1) == b'#',
                byte => is_flow_indicator(byte),
            };
            if ends {
                return self.text[start..self.position].trim_ascii_end();
            }
            self.position += 1;
        }
    }
}

/// The id and the class in a line of [`Kind::Register`], and the text from its newline on.
#[inline(always)]
fn plain_register(line: &str) -> Option<(&str, &str, &str)> {
    let rest = line.strip_prefix("- { id: ")?;
    let (id, rest) = rest.split_at(rest.len() - leading_number(rest.as_bytes())?.1.len());
    let rest = rest.strip_prefix(", class: ").filter(|rest| !rest.starts_with(['-', ',']))?;
    let (class, rest) = rest.split_at(word(rest.as_bytes()));
    let rest = rest.strip_prefix(", preferred-register: '', flags: [  ] }")?;
    rest.starts_with('\n').then_some((id, class, rest))
}

/// Whether every line of `text` starts with a blank, and none has a comment. It is so with a body as llc writes it.
fn is_all_indented(text: &[u8]) -> bool {
    let is_odd = |(&byte, &next): (&u8, &u8)| (byte == b'\n') & (next != b' ') & (next != b'\n') | (next == b'#');
    let mut chunks = text.chunks(512).zip(text.get(1..).unwrap_or_default().chunks(512));
    text.starts_with(b" ") && chunks.all(|(a, b)| !a.iter().zip(b).fold(false, |found, pair| found | is_odd(pair)))
}

/// The lines at the start of `text` that are indented past `parent`, up to a comment less indented than the first.
fn block_scalar(text: &str, parent: isize) -> &str {
    let (bytes, mut first_indent) = (text.as_bytes(), None);
    if parent <= 0 && is_all_indented(bytes) {
        return text;
    }
    let mut starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', bytes).map(|newline| newline + 1));
    let end = starts.find(|&start| {
        let indent = bytes[start..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let Some(&first) = bytes.get(start + indent).filter(|&&first| first != b'\n') else { return false };
        let is_outer_comment = first == b'#' && first_indent.is_none_or(|first_indent| indent < first_indent);
        first_indent.get_or_insert(indent);
        indent as isize <= parent.max(0) || is_outer_comment
    });
    &text[..end.unwrap_or(text.len())]
}
