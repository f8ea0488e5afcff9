//! Finds the directives of a check file, and reads each as far as its colon.

use memchr::memmem::Finder;

use crate::cursor::{Cursor, is_name_byte};
use crate::directive::{Kind, SUFFIXES};
use crate::options::Options;
use crate::source::{Problem, Source, show};

pub fn is_prefix_byte(byte: u8) -> bool {
    is_name_byte(byte) || byte == b'-'
}

/// A directive whose pattern has not been read.
pub struct Heading<'a> {
    pub kind: Kind,
    pub literal: bool,
    pub prefix: &'a str,
    /// Where the prefix starts.
    pub at: usize,
    /// From the colon to the end of the line.
    pub text: Cursor<'a>,
}

struct Prefix<'a> {
    text: &'a str,
    is_comment: bool,
    finder: Finder<'a>,
    /// Its first occurrence since some earlier position of the scanner.
    next: Option<usize>,
}

pub struct Scanner<'a> {
    source: &'a Source,
    /// Longest first, because of two prefixes at one place the longer counts.
    prefixes: Vec<Prefix<'a>>,
    /// The end of the last directive, comment or word that holds a prefix.
    at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a Source, options: &'a Options) -> Self {
        let checks = options.check_prefixes().map(|text| (text, false));
        let comments = options.comment_prefixes().map(|text| (text, true));
        let prefixes = checks.chain(comments).map(|(text, is_comment)| {
            let finder = Finder::new(text);
            Prefix { text, is_comment, next: finder.find(&source.text), finder }
        });
        let mut prefixes: Vec<_> = prefixes.collect();
        prefixes.sort_by_key(|prefix| std::cmp::Reverse(prefix.text.len()));
        Self { source, prefixes, at: 0 }
    }

    pub fn at(&self) -> usize {
        self.at
    }

    /// A line has at most one, and that takes a few bytes.
    pub fn most_directives(&self) -> usize {
        (memchr::memchr_iter(b'\n', &self.source.text).count() + 1).min(self.source.text.len() / 16)
    }

    pub fn next_heading(&mut self) -> Result<Option<Heading<'a>>, Problem> {
        let text = self.source.text.as_slice();
        while let Some((at, prefix, is_comment)) = self.next_prefix() {
            let mut cursor = Cursor::within(text, at + prefix.len()..text.len());
            let mut word = cursor;
            if !text[..at].last().copied().is_some_and(is_prefix_byte) {
                if is_comment && cursor.sees(":") {
                    self.at = self.source.line_end(at);
                    continue;
                }
                if !is_comment && let Some((kind, literal)) = read_kind(&mut cursor, prefix)? {
                    self.at = self.source.line_end(cursor.at());
                    let text = Cursor::within(text, cursor.at()..self.at);
                    return Ok(Some(Heading { kind, literal, prefix, at, text }));
                }
            }
            word.take_while(is_prefix_byte);
            self.at = word.at();
        }
        Ok(None)
    }

    fn next_prefix(&mut self) -> Option<(usize, &'a str, bool)> {
        let rest = &self.source.text[self.at..];
        // One mostly opens the next line, or follows the mark of a comment there.
        if let Some(word) = rest[..rest.len().min(8)].iter().position(|&byte| is_prefix_byte(byte))
            && let Some(prefix) = self.prefixes.iter().find(|prefix| rest[word..].starts_with(prefix.text.as_bytes()))
        {
            return Some((self.at + word, prefix.text, prefix.is_comment));
        }
        let occurrences = self.prefixes.iter_mut().filter_map(|prefix| {
            if prefix.next? < self.at {
                prefix.next = prefix.finder.find(rest).map(|offset| self.at + offset);
            }
            Some((prefix.next?, prefix.text, prefix.is_comment))
        });
        occurrences.min_by_key(|&(at, ..)| at)
    }
}

/// Reads from the end of a prefix to past the colon. Returns the kind, and whether it is literal.
fn read_kind(cursor: &mut Cursor, prefix: &str) -> Result<Option<(Kind, bool)>, Problem> {
    let start = cursor.at() - prefix.len();
    if cursor.eat("-") {
        return read_suffix(cursor, prefix);
    }
    if !cursor.eat("_") {
        return Ok(read_modifiers(cursor).map(|literal| (Kind::Count(1), literal)));
    }
    if let Ok(None) = read_suffix(cursor, prefix) {
        return Ok(None);
    }
    Err(Problem::new(start, format!("misspelled directive '{}'", show(cursor.since(start)))))
}

fn read_suffix(cursor: &mut Cursor, prefix: &str) -> Result<Option<(Kind, bool)>, Problem> {
    if combines_not(*cursor) {
        return Err(Problem::new(cursor.at(), format!("unsupported -NOT combo on prefix '{prefix}'")));
    }
    let kind = if cursor.eat("COUNT-") {
        let invalid = |at| Problem::new(at, format!("invalid count in -COUNT specification on prefix '{prefix}'"));
        Some(Kind::Count(read_count(cursor).ok_or_else(|| invalid(cursor.at()))?))
    } else {
        eat_suffix(cursor)
    };
    Ok(kind.and_then(|kind| Some((kind, read_modifiers(cursor)?))))
}

fn eat_suffix(cursor: &mut Cursor) -> Option<Kind> {
    SUFFIXES.iter().find(|(suffix, _)| cursor.eat(suffix)).map(|&(_, kind)| kind)
}

/// Whether the suffix is like `NOT-DAG:` or `NEXT-NOT:`.
fn combines_not(mut cursor: Cursor) -> bool {
    let first = eat_suffix(&mut cursor);
    let second = cursor.eat("-").then(|| eat_suffix(&mut cursor)).flatten();
    let other = match (first, second) {
        (Some(Kind::Not), Some(other)) | (Some(other), Some(Kind::Not)) => other,
        _ => return false,
    };
    (other.is_relative() || other == Kind::Dag) && cursor.sees(":")
}

/// On failure the cursor is after the number, if there is one.
fn read_count(cursor: &mut Cursor) -> Option<u32> {
    let mut after = *cursor;
    let negative = after.eat("-");
    let count = after.take_number().filter(|&count| i64::try_from(count).is_ok())?;
    *cursor = after;
    let valid = !negative && count > 0 && (cursor.sees(":") || cursor.sees("{"));
    i32::try_from(count).ok().filter(|_| valid).map(i32::unsigned_abs)
}

/// Reads `:` or `{LITERAL}:`, and tells which it was.
#[inline(always)]
pub fn read_modifiers(cursor: &mut Cursor) -> Option<bool> {
    if !cursor.eat("{") {
        return cursor.eat(":").then_some(false);
    }
    loop {
        cursor.skip_blanks();
        cursor.eat("LITERAL").then_some(())?;
        cursor.skip_blanks();
        if !cursor.eat(",") {
            return cursor.eat("}:").then_some(true);
        }
    }
}
