//! The tokens of machine instructions.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_until, take_while, take_while1};
use nom::character::complete::{digit0, digit1, hex_digit1, one_of};
use nom::combinator::{opt, recognize};
use nom::sequence::delimited;

use super::{Read, fail};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    End,
    Newline,
    /// One of `, . = : ( ) { } + - < > !`.
    Mark(u8),
    /// `::`.
    BeforeMemory,
    /// A keyword, an opcode, a class, a type.
    Word,
    Integer,
    Hex,
    Float,
    /// In double quotes, which the value includes.
    String,
    /// An IR constant in backquotes.
    QuotedIr,
    /// `bb.1.name`. The value of this and the next five is the number, with the name if there is one.
    BlockLabel,
    Block,
    Stack,
    FixedStack,
    Constant,
    JumpTable,
    /// `%subreg.name`. The value of this and all that follow is what comes after the sigil.
    SubRegIndex,
    IrBlock,
    IrValue,
    VirtualRegister,
    PhysicalRegister,
    Global,
    External,
    AssemblerSymbol,
    /// `!tbaa`, `!DIExpression`.
    MetadataWord,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub value: &'a str,
}

type Recognized<'a> = nom::IResult<&'a [u8], &'a [u8], ()>;

const IN_REGISTER_NAME: u8 = 1;
const IN_NAME: u8 = 2;
const DIGIT: u8 = 4;

const BYTE_CLASSES: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0;
    while byte < 128_u8 {
        table[byte as usize] = match byte {
            b'0'..=b'9' => IN_REGISTER_NAME | IN_NAME | DIGIT,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'-' | b'$' => IN_REGISTER_NAME | IN_NAME,
            b'.' => IN_NAME,
            _ => 0,
        };
        byte += 1;
    }
    table
};

/// A letter, a digit or one of `_-$.`.
pub fn is_name_byte(byte: u8) -> bool {
    BYTE_CLASSES[usize::from(byte)] & IN_NAME != 0
}

fn name(input: &[u8]) -> Recognized<'_> {
    take_while(is_name_byte)(input)
}

fn register_name(input: &[u8]) -> Recognized<'_> {
    take_while1(|byte: u8| BYTE_CLASSES[usize::from(byte)] & IN_REGISTER_NAME != 0)(input)
}

fn quoted<'a>(quote: &'static str) -> impl FnMut(&'a [u8]) -> Recognized<'a> {
    move |input| {
        recognize(delimited(tag(quote), take_till(|byte| byte == quote.as_bytes()[0] || byte == b'\n'), tag(quote)))
            .parse(input)
    }
}

fn number_and_name(input: &[u8]) -> Recognized<'_> {
    recognize((digit1, opt((tag("."), name)))).parse(input)
}

fn fraction(input: &[u8]) -> Recognized<'_> {
    recognize((tag("."), digit0, opt((one_of("eE"), opt(one_of("+-")), digit1)))).parse(input)
}

fn hex(input: &[u8]) -> Recognized<'_> {
    recognize((alt((tag("0x"), tag("0X"))), opt(one_of("HKLMR")), hex_digit1)).parse(input)
}

fn comment(input: &[u8]) -> Recognized<'_> {
    recognize((tag("/*"), take_until("*/"), tag("*/"))).parse(input)
}

/// How many bytes `recognizer` takes from the start of `text`; zero if it fails.
fn length<'a>(mut recognizer: impl FnMut(&'a [u8]) -> Recognized<'a>, text: &'a str) -> usize {
    recognizer(text.as_bytes()).map_or(0, |(_, taken)| taken.len())
}

/// `text` from its first token on.
#[inline]
fn skip_blanks(mut text: &str) -> &str {
    loop {
        let blanks = text.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
        text = &text[blanks..];
        let skipped = match text.as_bytes() {
            [b';', ..] => super::split_line(text).0.len(),
            [b'/', b'*', ..] => length(comment, text),
            _ => 0,
        };
        if skipped == 0 {
            return text;
        }
        text = &text[skipped..];
    }
}

/// What [`token`] returns, if the token has one of the few shapes that make up most of a file.
#[inline(always)]
pub fn common_token(text: &str) -> Option<(Token<'_>, &str)> {
    let (_, text) = text.split_at_checked(text.bytes().take_while(|&byte| byte == b' ').count())?;
    let bytes = text.as_bytes();
    let run = |start: usize, class: u8| {
        bytes[start..].iter().take_while(|&&byte| BYTE_CLASSES[usize::from(byte)] & class != 0).count()
    };
    let (kind, sigil, value) = match bytes {
        [mark @ (b',' | b'=' | b'(' | b')' | b'.'), ..] => (Kind::Mark(*mark), 1, 0),
        [b'\n', ..] => (Kind::Newline, 1, 0),
        [b'%', b'0'..=b'9', ..] => (Kind::VirtualRegister, 1, run(1, DIGIT)),
        [b'$', ..] => (Kind::PhysicalRegister, 1, run(1, IN_REGISTER_NAME)),
        [b'a' | b'c'..=b'z' | b'A'..=b'Z', ..] => (Kind::Word, 0, run(0, IN_NAME)),
        [b'0'..=b'9', ..] if run(0, IN_NAME) == run(0, DIGIT) => (Kind::Integer, 0, run(0, DIGIT)),
        [b':', b':', ..] => (Kind::BeforeMemory, 2, 0),
        [b':', ..] => (Kind::Mark(b':'), 1, 0),
        [b'!', b'0'..=b'9', ..] => (Kind::Mark(b'!'), 1, 0),
        [b'!', b'a'..=b'z', ..] => (Kind::MetadataWord, 1, run(1, IN_NAME)),
        [b'%', b'i', b'r', b'.', b'0'..=b'9', ..] => (Kind::IrValue, 4, run(4, IN_NAME)),
        [b'%', b'b', b'b', b'.', b'0'..=b'9', ..] if run(4, IN_NAME) == run(4, DIGIT) => {
            (Kind::Block, 4, run(4, DIGIT))
        }
        _ => return None,
    };
    let (text, rest) = text.split_at_checked(sigil + value)?;
    Some((Token { kind, text, value: text.get(sigil..)? }, rest))
}

/// The first token of `text`, and the text after it.
pub fn token(text: &str) -> Read<(Token<'_>, &str)> {
    let text = skip_blanks(text);
    let (kind, sigil, value) = match text.as_bytes() {
        [] => (Kind::End, 0, 0),
        [b'\n', ..] => (Kind::Newline, 1, 0),
        [b'b', b'b', b'.', ..] => block(Kind::BlockLabel, 3, text)?,
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => (Kind::Word, 0, length(name, text)),
        [b'%', b'0'..=b'9', ..] => (Kind::VirtualRegister, 1, length(digit1, &text[1..])),
        [b'%', ..] => percent(text)?,
        [b'$', ..] => (Kind::PhysicalRegister, 1, length(register_name, &text[1..])),
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => number(text),
        [b':', b':', ..] => (Kind::BeforeMemory, 2, 0),
        [b'@', ..] => spelled(Kind::Global, 1, text)?,
        [b'&', ..] => spelled(Kind::External, 1, text)?,
        [b'"', ..] => spelled(Kind::String, 0, text)?,
        [b'!', b'a'..=b'z' | b'A'..=b'Z', ..] => (Kind::MetadataWord, 1, length(name, &text[1..])),
        [b'<', ..] if text.starts_with("<mcsymbol ") => return assembler_symbol(text),
        [b'`', ..] => match length(quoted("`"), text) {
            0 => return fail(text, "end of machine instruction reached before the closing '`'"),
            whole => (Kind::QuotedIr, 0, whole),
        },
        [mark @ (b',' | b'.' | b'=' | b':' | b'(' | b')' | b'{' | b'}' | b'+' | b'-' | b'<' | b'>' | b'!'), ..] => {
            (Kind::Mark(*mark), 1, 0)
        }
        _ => return fail(text, format!("unexpected character '{}'", text.chars().next().unwrap_or(' '))),
    };
    let (text, rest) = text.split_at(sigil + value);
    Ok((Token { kind, text, value: &text[sigil..] }, rest))
}

/// A token's kind, and the lengths of its sigil and of its value.
type Shape = (Kind, usize, usize);

fn number(text: &str) -> Shape {
    let digits = 1 + length(digit0, &text[1..]);
    match text.as_bytes().get(digits) {
        Some(b'.') => (Kind::Float, 0, digits + length(fraction, &text[digits..])),
        Some(b'x' | b'X') if length(hex, text) > 0 => {
            (if text.as_bytes()[2].is_ascii_hexdigit() { Kind::Hex } else { Kind::Float }, 0, length(hex, text))
        }
        _ => (Kind::Integer, 0, digits),
    }
}

fn block(kind: Kind, sigil: usize, text: &str) -> Read<Shape> {
    match length(number_and_name, &text[sigil..]) {
        0 => fail(&text[sigil..], "expected a number after '%bb.'"),
        value => Ok((kind, sigil, value)),
    }
}

/// A name, bare or in quotes.
fn spelled(kind: Kind, sigil: usize, text: &str) -> Read<Shape> {
    let rest = &text[sigil..];
    if !rest.starts_with('"') {
        return Ok((kind, sigil, length(name, rest)));
    }
    match length(quoted("\""), rest) {
        0 => {
            fail(&rest[super::split_line(rest).0.len()..], "end of machine instruction reached before the closing '\"'")
        }
        value => Ok((kind, sigil, value)),
    }
}

fn percent(text: &str) -> Read<Shape> {
    let word = length(register_name, &text[1..]);
    let sigil = word + 2;
    if text[word + 1..].starts_with('.') {
        let numbered = |kind| Some((kind, sigil, length(number_and_name, &text[sigil..]))).filter(|shape| shape.2 > 0);
        let shape = match &text[1..=word] {
            "bb" => Some(block(Kind::Block, sigil, text)?),
            "ir" => Some(spelled(Kind::IrValue, sigil, text)?),
            "ir-block" => Some(spelled(Kind::IrBlock, sigil, text)?),
            "subreg" => Some(spelled(Kind::SubRegIndex, sigil, text)?),
            "stack" => numbered(Kind::Stack),
            "fixed-stack" => numbered(Kind::FixedStack),
            "const" => numbered(Kind::Constant),
            "jump-table" => numbered(Kind::JumpTable),
            _ => None,
        };
        if let Some(shape) = shape {
            return Ok(shape);
        }
    }
    if word == 0 { fail(text, "unexpected character '%'") } else { Ok((Kind::VirtualRegister, 1, word)) }
}

/// llc prints the name without quotes, whatever is in it.
fn assembler_symbol(text: &str) -> Read<(Token<'_>, &str)> {
    let (kind, sigil, value) = spelled(Kind::AssemblerSymbol, "<mcsymbol ".len(), text)?;
    let stop = text[sigil + value..].find(['>', ',', ' ', '\n']).filter(|_| !text[sigil..].starts_with('"'));
    let end = sigil + value + stop.unwrap_or(0);
    match text[end..].strip_prefix('>') {
        Some(rest) => Ok((Token { kind, text: &text[..=end], value: &text[sigil..end] }, rest)),
        None => fail(&text[sigil + value..], "expected the '<mcsymbol ...' to be closed by a '>'"),
    }
}
