//! Python's regular expressions, in which lit's users write substitutions, features, `--filter` and `diff -I`.
//!
//! They are respelled for `fancy_regex`. What Python rejects is rejected, since it would mean something else here.

use std::fmt::Write;

use fancy_regex::Regex;

pub fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(&respell(pattern)?).map_err(|error| error.to_string())
}

pub fn respell(pattern: &str) -> Result<String, String> {
    let mut speller = Speller { rest: pattern, out: String::new() };
    while let Some(c) = speller.next() {
        match c {
            '\\' => speller.escape(false)?,
            '[' => speller.class()?,
            '{' => speller.brace(),
            // It also matches before a last newline.
            '$' => speller.out += r"(?=\n?\z)",
            '(' if speller.rest.starts_with("?#") => {
                speller.rest = speller.rest.split_once(')').ok_or("a comment is never closed")?.1;
            }
            _ => speller.out.push(c),
        }
    }
    Ok(speller.out)
}

struct Speller<'p> {
    rest: &'p str,
    out: String,
}

impl Speller<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn take(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|after| self.rest = after).is_some()
    }

    /// A character that means itself wherever it stands.
    fn literal(&mut self, c: char) {
        if c.is_alphanumeric() {
            self.out.push(c);
        } else {
            let _ = write!(self.out, r"\x{{{:x}}}", u32::from(c));
        }
    }

    /// After `{`, which starts a count only if it looks like one.
    fn brace(&mut self) {
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let Some((inside, after)) = self.rest.split_once('}') else { return self.literal('{') };
        match inside.split_once(',') {
            Some((least, most)) if is_number(least) && is_number(most) => {
                let _ = write!(self.out, "{{{least:0>1},{most}}}");
            }
            None if is_number(inside) && !inside.is_empty() => self.out.extend(["{", inside, "}"]),
            _ => return self.literal('{'),
        }
        self.rest = after;
    }

    /// After `[`. Python has no classes within classes, and no operators on them.
    fn class(&mut self) -> Result<(), String> {
        self.out += if self.rest.starts_with('^') { "[^" } else { "[" };
        self.take('^');
        loop {
            self.member()?;
            if !self.rest.starts_with("-]") && self.take('-') {
                self.out.push('-');
                self.member()?;
            }
            if self.take(']') {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn member(&mut self) -> Result<(), String> {
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(true)?,
            c => self.literal(c),
        }
        Ok(())
    }

    /// After a backslash.
    fn escape(&mut self, in_class: bool) -> Result<(), String> {
        let start = self.rest;
        let c = self.next().ok_or("it ends with a backslash")?;
        let digits = |text: &str, most, radix| text.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let octal = digits(start, 3, 8);
        let (code, radix) = match c {
            'x' | 'u' | 'U' => {
                let count = [('x', 2), ('u', 4)].iter().find(|it| it.0 == c).map_or(8, |it| it.1);
                (&self.rest[..if digits(self.rest, count, 16) == count { count } else { 0 }], 16)
            }
            // Any other number refers to a group.
            '0'..='7' if c == '0' || in_class || octal == 3 => {
                self.rest = start;
                (&start[..octal], 8)
            }
            _ => return self.escaped_character(c, in_class),
        };
        let value = u32::from_str_radix(code, radix).ok().and_then(char::from_u32);
        self.rest = &self.rest[code.len()..];
        self.literal(value.ok_or_else(|| format!("bad escape \\{c}"))?);
        Ok(())
    }

    fn escaped_character(&mut self, c: char, in_class: bool) -> Result<(), String> {
        match (c, crate::tools::control_character(c)) {
            ('d' | 'D' | 's' | 'S' | 'w' | 'W', _) => self.out.extend(['\\', c]),
            ('A' | 'b' | 'B' | '1'..='9', _) if !in_class => self.out.extend(['\\', c]),
            ('Z', _) if !in_class => self.out += r"\z",
            (_, Some(byte)) => self.literal(byte.into()),
            _ if c.is_ascii_alphanumeric() => return Err(format!("bad escape \\{c}")),
            _ => self.literal(c),
        }
        Ok(())
    }
}
