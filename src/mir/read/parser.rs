//! The state of reading one function: the current token, and what the numbers and names in the text stand for.

use std::borrow::Cow;
use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{self, Kind, Token};
use super::{Fault, Read, fail, offset_in};
use crate::ir::{IrFunction, Locals};
use crate::mir::unknown::Keys;
use crate::mir::{BlockId, FrameIndex, Function, Module, Operand, VReg};

/// From the numbers that a file uses to dense ids. It takes no more room for a huge number than for a small one.
pub struct Numbering<Id> {
    /// Numbers that arrived in order from zero, as llc writes them.
    dense: Vec<Id>,
    sparse: FxHashMap<u32, Id>,
}

impl<Id> Default for Numbering<Id> {
    fn default() -> Self {
        Numbering { dense: Vec::new(), sparse: FxHashMap::default() }
    }
}

impl<Id: Copy> Numbering<Id> {
    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<Id> {
        let sparse = || if self.sparse.is_empty() { None } else { self.get_sparse(number) };
        self.dense.get(number as usize).copied().or_else(sparse)
    }

    #[inline(never)]
    fn get_sparse(&self, number: u32) -> Option<Id> {
        self.sparse.get(&number).copied()
    }

    /// False, with nothing changed, if the number is taken.
    #[inline(always)]
    pub fn insert(&mut self, number: u32, id: Id) -> bool {
        let is_new = self.get(number).is_none();
        if is_new && number as usize == self.dense.len() {
            self.dense.push(id);
        } else if is_new {
            self.sparse.insert(number, id);
        }
        is_new
    }
}

#[derive(Default)]
pub struct Scope<'a> {
    pub vregs: Numbering<VReg>,
    pub named_vregs: FxHashMap<&'a str, VReg>,
    pub blocks: Numbering<BlockId>,
    pub fixed_objects: Numbering<FrameIndex>,
    pub stack_objects: Numbering<FrameIndex>,
    pub constants: Numbering<u32>,
    pub jump_tables: Numbering<u32>,
    pub machine_metadata: FxHashSet<u32>,
    /// The variables of each frame object but its first.
    pub sharing_variables: Vec<(FrameIndex, [Cow<'a, str>; 3])>,
}

pub struct Parser<'m, 'a> {
    pub module: &'m Module<'a>,
    pub function: Function<'a>,
    pub ir_function: IrFunction<'a>,
    locals: OnceCell<Locals<'a>>,
    pub scope: Scope<'a>,
    pub token: Token<'a>,
    /// The text after `token`.
    pub rest: &'a str,
    /// The text after the token before `token`.
    pub after_previous: &'a str,
    /// The operands of the instruction being read, each with a text that starts where it does, and the ties that it
    /// spells out.
    pub operands: Vec<(Operand, &'a str)>,
    pub ties: Vec<(usize, u32)>,
    /// Whether reading goes on past a name that rac does not know.
    pub takes_unknown: bool,
    /// Those of the mapping being read.
    pub unknown_keys: Keys<'a>,
    /// Whether the header has the keys that only llc bothers to write. Then every successor is listed, too.
    pub is_unabridged: bool,
}

impl<'m, 'a> Parser<'m, 'a> {
    pub fn new(module: &'m Module<'a>, function: Function<'a>, ir_function: IrFunction<'a>) -> Self {
        Parser {
            module,
            function,
            ir_function,
            locals: OnceCell::new(),
            scope: Scope::default(),
            token: Token { kind: Kind::End, text: "", value: "" },
            rest: "",
            after_previous: "",
            operands: Vec::new(),
            ties: Vec::new(),
            takes_unknown: false,
            unknown_keys: Keys::new(),
            is_unabridged: false,
        }
    }

    pub fn locals(&self) -> &Locals<'a> {
        self.locals.get_or_init(|| self.ir_function.locals())
    }

    pub fn offset_of(&self, text: &str) -> u32 {
        offset_in(self.module.source, text) as u32
    }

    /// Starts on another piece of the source.
    pub fn start(&mut self, text: &'a str) -> Read<()> {
        self.rest = text;
        self.advance()
    }

    /// Reads all of `text`, which is the value of a YAML key, as one `what`.
    pub fn whole<T>(&mut self, text: &'a str, what: &str, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        self.start(text)?;
        let value = read(self)?;
        if self.token.kind == Kind::End {
            Ok(value)
        } else {
            self.fail(format!("expected end of string after the {what}"))
        }
    }

    #[inline(never)]
    pub fn advance(&mut self) -> Read<()> {
        self.after_previous = self.rest;
        let Some(next) = lexer::common_token(self.rest) else { return self.advance_slowly() };
        (self.token, self.rest) = next;
        Ok(())
    }

    #[inline(never)]
    fn advance_slowly(&mut self) -> Read<()> {
        (self.token, self.rest) = lexer::token(self.rest)?;
        Ok(())
    }

    /// The text from the current token on.
    pub fn ahead(&self) -> &'a str {
        &self.module.source
            [self.offset_of(self.token.text) as usize..self.offset_of(self.rest) as usize + self.rest.len()]
    }

    /// The source from the start of `first` to the end of the last token read.
    pub fn since(&self, first: &str) -> &'a str {
        &self.module.source[self.offset_of(first) as usize..self.offset_of(self.after_previous) as usize]
    }

    /// `text`, borrowed if the source since `first` says the same.
    pub fn spelled_since(&self, first: &str, text: String) -> Cow<'a, str> {
        if self.since(first) == text { self.since(first).into() } else { text.into() }
    }

    pub fn fail<T>(&self, message: impl Into<String>) -> Read<T> {
        fail(self.token.text, message)
    }

    #[inline]
    pub fn at(&self, mark: u8) -> bool {
        self.token.kind == Kind::Mark(mark)
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.token.kind, Kind::Newline | Kind::End)
    }

    /// The current token if it is a word, else nothing.
    #[inline]
    pub fn word(&self) -> &'a str {
        if self.token.kind == Kind::Word { self.token.text } else { "" }
    }

    #[inline]
    pub fn eat(&mut self, mark: u8) -> Read<bool> {
        if self.at(mark) { self.advance().map(|()| true) } else { Ok(false) }
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> Read<bool> {
        if self.word() == word { self.advance().map(|()| true) } else { Ok(false) }
    }

    #[inline]
    pub fn expect(&mut self, mark: u8) -> Read<()> {
        if self.at(mark) { self.advance() } else { Err(self.missing(mark)) }
    }

    #[cold]
    fn missing(&self, mark: u8) -> Fault {
        Fault::new(self.token.text, format!("expected '{}'", char::from(mark)))
    }

    #[inline]
    pub fn expect_or(&mut self, mark: u8, message: &str) -> Read<()> {
        if self.eat(mark)? { Ok(()) } else { self.fail(message) }
    }

    /// The value of a token of `kind`.
    pub fn take(&mut self, kind: Kind, message: &str) -> Read<&'a str> {
        let value = self.token.value;
        if self.token.kind == kind { self.advance().map(|()| value) } else { self.fail(message) }
    }

    /// The current token's number, and the name after it. The token stays.
    pub fn numbered(&self) -> Read<(u32, &'a str)> {
        let (digits, rest) = self.token.value.split_at(self.token.value.bytes().take_while(u8::is_ascii_digit).count());
        let name = rest.strip_prefix('.').unwrap_or(rest);
        digits.parse().map_or_else(|_| self.fail("expected 32-bit integer (too large)"), |number| Ok((number, name)))
    }

    /// A decimal or hexadecimal number without a sign.
    pub fn unsigned64(&mut self, message: &str) -> Read<u64> {
        let value = match self.token.kind {
            Kind::Integer if !self.token.text.starts_with('-') => self.token.text.parse(),
            Kind::Hex => u64::from_str_radix(&self.token.text[2..], 16),
            _ => return self.fail(message),
        };
        let Ok(value) = value else { return self.fail("expected 64-bit integer (too large)") };
        self.advance().map(|()| value)
    }

    pub fn unsigned(&mut self, message: &str) -> Read<u32> {
        let at = self.token.text;
        u32::try_from(self.unsigned64(message)?).or_else(|_| fail(at, "expected 32-bit integer (too large)"))
    }

    /// The number after `align` or `basealign`, which is the current token.
    pub fn alignment(&mut self) -> Read<u64> {
        self.advance()?;
        let value = self.unsigned64("expected an integer literal after 'align'")?;
        if value.is_power_of_two() { Ok(value) } else { self.fail("expected a power-of-2 literal after 'align'") }
    }

    /// ` + 8`, ` - 8` or nothing.
    pub fn offset(&mut self) -> Read<i64> {
        let sign = self.token.text;
        if !self.eat(b'+')? && !self.eat(b'-')? {
            return Ok(0);
        }
        let expectation = ["expected an integer literal after '+'", "expected an integer literal after '-'"];
        let digits = self.take(Kind::Integer, expectation[usize::from(sign == "-")])?;
        let value = digits
            .parse::<i128>()
            .ok()
            .and_then(|value| i64::try_from(if sign == "-" { value.checked_neg()? } else { value }).ok());
        value.map_or_else(|| fail(digits, "expected 64-bit integer (too large)"), Ok)
    }

    /// Steps over a block's or a stack object's name that llc wrote with blanks and no quotes, if `name` is there.
    /// The current token must end with the `written` part of it.
    pub fn skip_rest_of_name(&mut self, written: &str, name: &str) -> bool {
        let rest = name.strip_prefix(written).and_then(|missing| self.rest.strip_prefix(missing));
        rest.map(|rest| self.rest = rest).is_some()
    }
}
