//! How LLVM spells names: bare where it can, else in quotes with `\XX` escapes.

use std::borrow::Cow;
use std::fmt::Write;

/// A sigil, and a name as llc spells it.
pub type Name<'t> = (u8, Cow<'t, str>);

#[inline]
fn is_bare(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_')
}

/// The name, quoted or not, that `text` starts with.
#[inline]
pub fn leading(text: &str) -> &str {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map_or(0, |close| close + 2),
        None => text.bytes().take_while(|&byte| is_bare(byte) || byte == b'$').count(),
    };
    &text[..end]
}

/// A decimal number that surely fits, and what follows it.
#[inline(always)]
pub fn leading_number(text: &[u8]) -> Option<(u32, &[u8])> {
    let (mut value, mut rest) = (0_u32, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (value, rest) = (value.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')), after);
    }
    (1..=9).contains(&(text.len() - rest.len())).then_some((value, rest))
}

/// Whether a spelling is the number of an unnamed value.
pub fn is_number(spelling: &str) -> bool {
    !spelling.is_empty() && spelling.bytes().all(|byte| byte.is_ascii_digit())
}

/// The bytes of the name that `spelling` stands for.
pub fn decode(spelling: &str) -> Cow<'_, [u8]> {
    let Some(mut rest) = spelling.strip_prefix('"').and_then(|quoted| quoted.strip_suffix('"')).map(str::as_bytes)
    else {
        return spelling.as_bytes().into();
    };
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut name = Vec::new();
    while let [first, after @ ..] = rest {
        let (byte, length) = match (first, after.first().and_then(digit), after.get(1).and_then(digit)) {
            (b'\\', Some(high), Some(low)) => ((high * 16 + low) as u8, 3),
            (b'\\', ..) if after.starts_with(b"\\") => (b'\\', 2),
            _ => (*first, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
    name.into()
}

fn needs_quotes(name: &[u8]) -> bool {
    name.first().is_none_or(u8::is_ascii_digit) || !name.iter().all(|&byte| is_bare(byte))
}

/// How llc spells the name with these bytes.
pub fn encode(name: &[u8]) -> String {
    if needs_quotes(name) { quote(name) } else { String::from_utf8_lossy(name).into_owned() }
}

pub fn quote(name: &[u8]) -> String {
    let mut spelling = String::from('"');
    for &byte in name {
        match byte {
            b'\\' => spelling.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => spelling.push(byte.into()),
            _ => write!(spelling, "\\{byte:02X}").expect("writing to a string"),
        }
    }
    spelling + "\""
}

/// How llc spells the name or number that `spelling` stands for.
pub fn canonical(spelling: &str) -> Cow<'_, str> {
    if !needs_quotes(spelling.as_bytes()) || is_number(spelling) {
        spelling.into()
    } else {
        encode(&decode(spelling)).into()
    }
}

/// Whether a name can follow `bb.N.` or `%stack.N.`, where there are no quotes.
pub fn fits_in_label(name: &[u8]) -> bool {
    name.iter().all(|&byte| is_bare(byte) || byte == b'$')
}

/// Every name after a sigil. Those in strings and comments count too, which only keeps more than is needed.
pub fn mentions(text: &str) -> impl Iterator<Item = Name<'_>> {
    let sigils = text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'@' | b'%' | b'$' | b'!' | b'#'));
    let named = sigils.map(|(offset, sigil)| (sigil, leading(&text[offset + 1..])));
    named.filter(|(_, name)| !name.is_empty()).map(|(sigil, name)| (sigil, canonical(name)))
}
