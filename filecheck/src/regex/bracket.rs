//! Reads bracket expressions such as `[^a-z[:digit:]]`. A backslash is a plain member.

use super::byte_set::ByteSet;
use super::syntax::Parsed;
use crate::cursor::{Cursor, is_blank};

const UNCLOSED: &str = "brackets ([ ]) not balanced";
const BAD_RANGE: &str = "invalid character range";
const BAD_CLASS: &str = "invalid character class";
const BAD_ELEMENT: &str = "invalid collating element";

/// POSIX's names for `[.name.]`: the first byte of a stretch of ASCII, then a word for each of its
/// bytes, with `/` between synonyms.
const BYTE_NAMES: [(u8, &str); 5] = [
    (
        0,
        "NUL SOH STX ETX EOT ENQ ACK BEL/alert BS/backspace HT/tab LF/newline VT/vertical-tab \
         FF/form-feed CR/carriage-return SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC \
         IS4/FS IS3/GS IS2/RS IS1/US",
    ),
    (
        b' ',
        "space exclamation-mark quotation-mark number-sign dollar-sign percent-sign ampersand \
         apostrophe left-parenthesis right-parenthesis asterisk plus-sign comma \
         hyphen/hyphen-minus period/full-stop slash/solidus",
    ),
    (
        b'0',
        "zero one two three four five six seven eight nine colon semicolon less-than-sign \
         equals-sign greater-than-sign question-mark commercial-at",
    ),
    (
        b'[',
        "left-square-bracket backslash/reverse-solidus right-square-bracket \
         circumflex/circumflex-accent underscore/low-line grave-accent",
    ),
    (b'{', "left-brace/left-curly-bracket vertical-line right-brace/right-curly-bracket tilde DEL"),
];

/// Reads what follows the opening `[`, up to and including the closing `]`.
pub fn parse(cursor: &mut Cursor, ignore_case: bool) -> Parsed<ByteSet> {
    let negated = cursor.eat("^");
    let mut set = ByteSet::default();
    if let Some(first @ (b']' | b'-')) = cursor.peek() {
        cursor.next_byte();
        set.insert(first);
    }
    while !cursor.eat("]") {
        if cursor.eat("-]") {
            set.insert(b'-');
            break;
        }
        term(cursor, &mut set)?;
    }
    if ignore_case {
        set = set.with_both_cases();
    }
    Ok(if negated { set.negated() } else { set })
}

fn term(cursor: &mut Cursor, set: &mut ByteSet) -> Parsed<()> {
    if cursor.sees("-") {
        return Err(BAD_RANGE);
    } else if cursor.eat("[:") {
        let member = class(cursor)?;
        set.extend((0..128).filter(member));
    } else if cursor.eat("[=") {
        if cursor.sees("-") || cursor.sees("]") {
            return Err(BAD_ELEMENT);
        }
        set.insert(named_byte(cursor, "=]")?);
    } else {
        let first = symbol(cursor)?;
        let is_range = cursor.rest().len() > 1 && !cursor.sees("-]") && cursor.eat("-");
        let last = if is_range { symbol(cursor)? } else { first };
        if last < first {
            return Err(BAD_RANGE);
        }
        set.extend(first..=last);
    }
    Ok(())
}

fn class(cursor: &mut Cursor) -> Parsed<fn(&u8) -> bool> {
    cursor.peek().ok_or(UNCLOSED)?;
    let member: fn(&u8) -> bool = match cursor.take_while(|byte| byte.is_ascii_alphabetic()) {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |&byte| is_blank(byte),
        b"cntrl" => |&byte| byte != 0 && byte.is_ascii_control(),
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| matches!(byte, b' '..=b'~'),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |byte| matches!(byte, b' ' | b'\t'..=b'\r'),
        b"upper" => u8::is_ascii_uppercase,
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return Err(BAD_CLASS),
    };
    cursor.peek().ok_or(UNCLOSED)?;
    cursor.eat(":]").then_some(member).ok_or(BAD_CLASS)
}

fn symbol(cursor: &mut Cursor) -> Parsed<u8> {
    if cursor.eat("[.") { named_byte(cursor, ".]") } else { cursor.next_byte().ok_or(UNCLOSED) }
}

fn named_byte(cursor: &mut Cursor, closer: &str) -> Parsed<u8> {
    let length = memchr::memmem::find(cursor.rest(), closer.as_bytes()).ok_or(UNCLOSED)?;
    let name = cursor.take(length).rest();
    cursor.eat(closer);
    if let &[byte] = name {
        return Ok(byte);
    }
    let mut known = BYTE_NAMES.iter().flat_map(|(first, names)| names.split(' ').zip(*first..));
    let found = known.find(|(synonyms, _)| synonyms.split('/').any(|word| word.as_bytes() == name));
    found.map(|(_, byte)| byte).ok_or(BAD_ELEMENT)
}
