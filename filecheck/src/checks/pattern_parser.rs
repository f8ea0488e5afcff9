//! Reads a directive's text into a pattern: literal text, `{{regexes}}` and `[[blocks]]`.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::numeric::{self, Block};
use crate::cursor::{Cursor, is_blank};
use crate::number::Format;
use crate::options::Options;
use crate::pattern::{Composite, Group, Pattern, Piece, Substitution};
use crate::regex::{GroupSet, LAST_REFERABLE_GROUP, Regex};
use crate::source::Problem;
use crate::variables::{Names, Variable};

/// LLVM exits with 1 for this one fault of a check file, and with 2 for all others.
pub const STRAY_BRACKET: &str = "missing closing \"]\" for regex variable";

/// In pieces and regex nodes, with counted repeats written out. Literal text is not counted.
const MAX_SIZE: usize = 50_000;

type Parsed<T> = Result<T, Vec<Problem>>;

pub struct PatternParser<'a> {
    options: &'a Options,
    names: Names<'a>,
    /// A file uses few distinct regexes many times, so each is parsed once.
    regexes: FxHashMap<&'a [u8], Rc<Regex>>,
    wildcards: FxHashMap<Format, Rc<Regex>>,
    /// Whole patterns repeat too. Those without variables, by their text and `full_line`.
    patterns: FxHashMap<(&'a [u8], bool), Pattern<'a>>,
    /// The rest describes the pattern being read. Its line is `None` on the command line.
    line: Option<usize>,
    pieces: Vec<Piece<'a>>,
    size: usize,
    groups: usize,
    referenced: GroupSet,
}

impl<'a> PatternParser<'a> {
    pub fn new(options: &'a Options, names: Names<'a>) -> Self {
        Self {
            options,
            names,
            regexes: FxHashMap::default(),
            wildcards: FxHashMap::default(),
            patterns: FxHashMap::default(),
            line: None,
            pieces: Vec::new(),
            size: 0,
            groups: 0,
            referenced: GroupSet::default(),
        }
    }

    #[inline(always)]
    pub fn parse(&mut self, text: Cursor<'a>, line: Option<usize>, full_line: bool) -> Parsed<Pattern<'a>> {
        if !full_line && next_opener(text.rest()).is_none() {
            return Ok(Pattern::Fixed(text.rest()));
        }
        let key = (text.rest(), full_line);
        if let Some(pattern) = self.patterns.get(&key) {
            return Ok(pattern.clone());
        }
        let pattern = self.composite(text, line, full_line)?;
        if !pattern.has_variables() {
            self.patterns.insert(key, pattern.clone());
        }
        Ok(pattern)
    }

    #[inline(never)]
    fn composite(&mut self, mut cursor: Cursor<'a>, line: Option<usize>, full_line: bool) -> Parsed<Pattern<'a>> {
        self.begin(line);
        let (before, after) = if self.options.strict_whitespace { ("^", "$") } else { ("^ *", " *$") };
        if full_line {
            self.push_regex(Cursor::new(before.as_bytes()))?;
        }
        let start = cursor.at();
        let last_bar = memchr::memrchr(b'|', cursor.rest()).map(|offset| start + offset);
        while !cursor.is_empty() {
            self.push_next(&mut cursor, last_bar)?;
            if self.size > MAX_SIZE {
                let message = format!("pattern has more than {MAX_SIZE} elements once its repeats are written out");
                return Err(Problem::new(start, message).into());
            }
        }
        if full_line {
            self.push_regex(Cursor::new(after.as_bytes()))?;
        }
        Ok(self.finish())
    }

    /// The pattern of CHECK-EMPTY: a newline with nothing after it on the next line.
    pub fn empty_line(&mut self) -> Parsed<Pattern<'a>> {
        self.begin(None);
        self.push_regex(Cursor::new(b"(\n$)"))?;
        Ok(self.finish())
    }

    fn begin(&mut self, line: Option<usize>) {
        self.pieces.clear();
        self.size = 0;
        (self.line, self.groups, self.referenced) = (line, 0, GroupSet::default());
    }

    fn finish(&mut self) -> Pattern<'a> {
        Pattern::Composite(Rc::new(Composite { pieces: self.pieces.drain(..).collect(), referenced: self.referenced }))
    }

    fn push_next(&mut self, cursor: &mut Cursor<'a>, last_bar: Option<usize>) -> Parsed<()> {
        if cursor.sees("{{") {
            // LLVM makes a group of each regex that has a `|` in it or anywhere after it, and
            // such groups count against the nine that can be referred back to.
            let is_group = last_bar.is_some_and(|bar| bar > cursor.at());
            let text = take_regex(cursor)?;
            if !is_group {
                return self.push_regex(text);
            }
            let regex = self.regex(text)?;
            self.push_group(Piece::Regex(regex), None, None);
        } else if cursor.sees("[[") && !cursor.sees("[[[") {
            let mut block = take_block(cursor)?;
            return if block.eat("#") { self.push_numeric_block(block) } else { self.push_string_block(block) };
        } else {
            let rest = cursor.rest();
            let length = next_opener(&rest[1..]).map_or(rest.len(), |opener| opener + 1);
            self.push(Piece::Text(cursor.take(length).rest()));
        }
        Ok(())
    }

    fn push(&mut self, piece: Piece<'a>) {
        self.account_for(&piece);
        self.pieces.push(piece);
    }

    fn push_group(&mut self, body: Piece<'a>, defines: Option<Variable<'a>>, format: Option<Format>) {
        self.groups += 1;
        let number = self.groups;
        self.account_for(&body);
        self.pieces.push(Piece::Group(Box::new(Group { number, body, defines, format })));
    }

    fn account_for(&mut self, piece: &Piece) {
        self.size += 1;
        if let Piece::Regex(regex) = piece {
            self.size = self.size.saturating_add(regex.size);
            self.groups += regex.groups;
            self.referenced.insert_all(regex.referenced);
        }
    }

    fn push_regex(&mut self, text: Cursor<'a>) -> Parsed<()> {
        let regex = self.regex(text)?;
        self.push(Piece::Regex(regex));
        Ok(())
    }

    fn regex(&mut self, text: Cursor<'a>) -> Result<Rc<Regex>, Problem> {
        if let Some(regex) = self.regexes.get(text.rest()) {
            return Ok(regex.clone());
        }
        let regex = self.new_regex(text.rest(), text.at())?;
        Ok(self.regexes.entry(text.rest()).or_insert(regex).clone())
    }

    fn wildcard(&mut self, format: Format, at: usize) -> Result<Rc<Regex>, Problem> {
        if let Some(regex) = self.wildcards.get(&format) {
            return Ok(regex.clone());
        }
        let regex = self.new_regex(format.wildcard().as_bytes(), at);
        let regex = regex.map_err(|_| Problem::new(at, "a precision above 255 needs an expression"))?;
        Ok(self.wildcards.entry(format).or_insert(regex).clone())
    }

    fn new_regex(&self, text: &[u8], at: usize) -> Result<Rc<Regex>, Problem> {
        let regex = Regex::parse(text, self.options.ignore_case);
        regex.map(Rc::new).map_err(|cause| Problem::new(at, format!("invalid regex: {cause}")))
    }

    fn push_numeric_block(&mut self, text: Cursor<'a>) -> Parsed<()> {
        let Block { format, defines, expression } = numeric::parse_block(text, &mut self.names, self.line)?;
        let body = match expression {
            Some(expression) => {
                Piece::Substitution(Box::new(Substitution::Number { written: text.rest(), expression }))
            }
            None => Piece::Regex(self.wildcard(format, text.at())?),
        };
        match defines {
            Some(_) => self.push_group(body, defines, Some(format)),
            None => self.push(body),
        }
        Ok(())
    }

    fn push_string_block(&mut self, text: Cursor<'a>) -> Parsed<()> {
        let mut rest = text;
        rest.take_while(|byte| byte != b':' && !is_blank(byte));
        if rest.peek().is_some_and(is_blank) {
            return Err(Problem::new(rest.at(), "unexpected whitespace").into());
        }
        let is_definition = !rest.is_empty();
        rest = text;
        let variable = self.names.parse(&mut rest)?;
        if is_definition {
            return self.push_definition(variable, rest);
        }
        let piece = if variable.is_pseudo() {
            let expression = numeric::parse_line_offset(text, &mut self.names, self.line)?;
            Piece::Substitution(Box::new(Substitution::Number { written: text.rest(), expression }))
        } else if rest.is_empty() {
            self.string_use(variable)?
        } else {
            return Err(Problem::new(variable.at, "invalid name in string variable use").into());
        };
        self.push(piece);
        Ok(())
    }

    fn push_definition(&mut self, variable: Variable<'a>, mut rest: Cursor<'a>) -> Parsed<()> {
        if variable.is_pseudo() || !rest.eat(":") {
            return Err(Problem::new(variable.at, "invalid name in string variable definition").into());
        }
        self.names.define_string(variable)?;
        let body = if rest.is_empty() { Piece::Text(b"") } else { Piece::Regex(self.regex(rest)?) };
        self.push_group(body, Some(variable), None);
        Ok(())
    }

    fn string_use(&mut self, variable: Variable<'a>) -> Result<Piece<'a>, Problem> {
        let defining_group = self.pieces.iter().rev().find_map(|piece| match piece {
            Piece::Group(group) if group.format.is_none() && group.defines?.id == variable.id => Some(group.number),
            _ => None,
        });
        match defining_group {
            None => Ok(Piece::Substitution(Box::new(Substitution::String(variable)))),
            Some(group @ ..=LAST_REFERABLE_GROUP) => {
                self.referenced.insert(group);
                Ok(Piece::BackReference(group))
            }
            Some(_) => Err(Problem::new(variable.at, "Can't back-reference more than 9 variables")),
        }
    }
}

/// The offset of the first `{{` or `[[`.
fn next_opener(text: &[u8]) -> Option<usize> {
    // Patterns are too short for `memchr` to pay.
    text.windows(2).position(|pair| pair == b"{{" || pair == b"[[")
}

/// Passes `{{regex}}`, and returns the regex.
fn take_regex<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>, Problem> {
    let at = cursor.at();
    cursor.eat("{{");
    let length = cursor.rest().windows(2).position(|pair| pair == b"}}");
    let length = length.ok_or_else(|| Problem::new(at, "found start of regex string with no end '}}'"))?;
    let regex = cursor.take(length);
    cursor.eat("}}");
    Ok(regex)
}

/// Passes `[[block]]`, in which brackets nest and a backslash escapes, and returns the block.
fn take_block<'a>(cursor: &mut Cursor<'a>) -> Result<Cursor<'a>, Problem> {
    let at = cursor.at();
    cursor.eat("[[");
    let (mut end, mut depth) = (*cursor, 0);
    while depth > 0 || !end.sees("]]") {
        match end.next_byte() {
            None => return Err(Problem::new(at, "Invalid substitution block, no ]] found")),
            Some(b'\\') => drop(end.next_byte()),
            Some(b'[') => depth += 1,
            Some(b']') if depth == 0 => return Err(Problem::new(end.at() - 1, STRAY_BRACKET)),
            Some(b']') => depth -= 1,
            Some(_) => {}
        }
    }
    let block = cursor.take(end.at() - cursor.at());
    cursor.eat("]]");
    Ok(block)
}
