//! The two kinds of `echo`. lit has its own for a lone command, and uses GNU's in a pipeline.

use crate::Process;

/// The byte that a backslash and `letter` stand for in C.
pub fn control_character(letter: char) -> Option<u8> {
    Some(b"\x07\x08\x0c\n\r\t\x0b\\"[r"abfnrtv\".find(letter)?])
}

/// Flags are `-e` and `-n`, one to a word. Escapes are Python's: a number is a code point.
pub fn lone_echo(args: &[String]) -> Vec<u8> {
    let (flags, words) = args.split_at(args.iter().take_while(|it| *it == "-e" || *it == "-n").count());
    let has = |flag| flags.iter().any(|it| it == flag);
    let unescaped = |word: &String| {
        if has("-e") { unescape(word, python_escape).0 } else { word.clone().into_bytes() }
    };
    let mut output = words.iter().map(unescaped).collect::<Vec<_>>().join(&b' ');
    output.extend((!has("-n")).then_some(b'\n'));
    output
}

/// Flags are any mix of `e`, `E` and `n`. In an escape, a number is a byte.
pub fn piped_echo(process: &mut Process) -> u8 {
    let args: Vec<_> = process.args.iter().map(|arg| arg.to_string_lossy()).collect();
    let is_flags = |it: &str| it.len() > 1 && it.starts_with('-') && it[1..].chars().all(|c| "eEn".contains(c));
    let (flags, words) = args.split_at(args.iter().take_while(|it| is_flags(it)).count());
    let (flags, text) = (flags.concat(), words.join(" "));
    let (mut output, cut_short) = match flags.rfind('e') > flags.rfind('E') {
        true => unescape(&text, gnu_escape),
        false => (text.into_bytes(), false),
    };
    output.extend((!cut_short && !flags.contains('n')).then_some(b'\n'));
    let printed = process.print(&output);
    process.finish(printed.map(|()| 0))
}

enum Escape<'a> {
    /// What it stands for, and the text after it.
    Bytes(Vec<u8>, &'a str),
    /// Nothing more is printed.
    Stop,
}

/// Also says whether an escape cut the output short. An unknown escape stays as it is.
fn unescape(mut text: &str, escape: fn(&str) -> Option<Escape>) -> (Vec<u8>, bool) {
    let mut output = Vec::new();
    while let Some((before, after)) = text.split_once('\\') {
        output.extend(before.bytes());
        let common = after.chars().next().and_then(control_character);
        match common.map(|byte| Escape::Bytes(vec![byte], &after[1..])).or_else(|| escape(after)) {
            Some(Escape::Stop) => return (output, true),
            Some(Escape::Bytes(bytes, after)) => {
                output.extend(bytes);
                text = after;
            }
            None => {
                output.push(b'\\');
                text = after;
            }
        }
    }
    output.extend(text.bytes());
    (output, false)
}

fn python_escape(text: &str) -> Option<Escape<'_>> {
    let (code, after) = match text.chars().next()? {
        quote @ ('\'' | '"') => (quote.into(), &text[1..]),
        'x' => number(&text[1..], 16, 2)?,
        'u' => number(&text[1..], 16, 4)?,
        'U' => number(&text[1..], 16, 8)?,
        _ => number(text, 8, 3)?,
    };
    Some(Escape::Bytes(char::from_u32(code)?.to_string().into_bytes(), after))
}

fn gnu_escape(text: &str) -> Option<Escape<'_>> {
    let (code, after) = match text.chars().next()? {
        'c' => return Some(Escape::Stop),
        'e' => (0x1b, &text[1..]),
        'x' => number(&text[1..], 16, 2)?,
        '0' => number(text, 8, 4)?,
        _ => number(text, 8, 3)?,
    };
    Some(Escape::Bytes(vec![code as u8], after))
}

/// The value of up to `most` leading digits, and the text after them.
fn number(text: &str, radix: u32, most: usize) -> Option<(u32, &str)> {
    let (digits, after) = text.split_at(text.chars().take(most).take_while(|c| c.is_digit(radix)).count());
    Some((u32::from_str_radix(digits, radix).ok()?, after))
}
