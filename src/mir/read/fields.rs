//! YAML nodes as the typed values that the keys of MIR hold.

use std::borrow::Cow;

use super::yaml::{Kind, Node};
use super::{Read, fail};

impl<'d, 'a> Node<'d, 'a> {
    fn is_null(self) -> bool {
        self.kind() == Kind::Plain && matches!(self.text(), "" | "~" | "null")
    }

    /// A scalar's text inside its quotes, escapes untouched.
    pub fn raw(self) -> Read<&'a str> {
        match self.kind() {
            Kind::Plain | Kind::Block => Ok(self.text()),
            Kind::Quoted => Ok(&self.text()[1..self.text().len() - 1]),
            Kind::Sequence | Kind::Mapping | Kind::Register => fail(self.text(), "unexpected scalar"),
        }
    }

    pub fn string(self) -> Read<Cow<'a, str>> {
        let raw = self.raw()?;
        let text: Cow<str> = match (self.kind(), self.text().as_bytes().first()) {
            (Kind::Quoted, Some(b'\'')) if raw.contains("''") => raw.replace("''", "'").into(),
            (Kind::Quoted, Some(b'"')) if raw.contains('\\') => unescape(raw)?.into(),
            _ => raw.into(),
        };
        let is_folded = self.kind() == Kind::Quoted && raw.contains('\n');
        Ok(if is_folded { text.lines().map(str::trim_ascii).collect::<Vec<_>>().join(" ").into() } else { text })
    }

    pub fn number<N: TryFrom<i128>>(self) -> Read<N> {
        let raw = self.raw()?;
        let value = raw
            .parse::<i64>()
            .map(i128::from)
            .or_else(|_| raw.strip_prefix("0x").map_or_else(|| raw.parse(), |hex| i128::from_str_radix(hex, 16)));
        let Ok(value) = value else { return fail(self.text(), "invalid number") };
        N::try_from(value)
            .or_else(|_| fail(self.text(), if value < 0 { "invalid number" } else { "out of range number" }))
    }

    /// Zero means one.
    pub fn alignment(self) -> Read<u64> {
        let value = self.number::<u64>()?.max(1);
        if value.is_power_of_two() { Ok(value) } else { fail(self.text(), "must be 0 or a power of two") }
    }

    pub fn boolean(self) -> Read<bool> {
        match self.raw()? {
            "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "y" | "Y" => Ok(true),
            "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "n" | "N" => Ok(false),
            _ => fail(self.text(), "invalid boolean"),
        }
    }

    pub fn one_of<T: Copy>(self, choices: &[(T, &str)]) -> Read<T> {
        let raw = self.raw()?;
        choices
            .iter()
            .find(|(_, word)| *word == raw)
            .map_or_else(|| fail(self.text(), "unknown enumerated scalar"), |&(choice, _)| Ok(choice))
    }

    pub fn items(self) -> Read<impl Iterator<Item = Node<'d, 'a>> + Clone> {
        if self.kind() == Kind::Sequence || self.is_null() {
            Ok(self.children())
        } else {
            fail(self.text(), "not a sequence")
        }
    }

    fn pairs(self) -> Read<impl Iterator<Item = Node<'d, 'a>>> {
        if self.kind() == Kind::Mapping || self.is_null() {
            Ok(self.children())
        } else {
            fail(self.text(), "not a mapping")
        }
    }

    /// The entries of a mapping, whose keys differ.
    pub fn entries(self) -> Read<impl Iterator<Item = Node<'d, 'a>> + Clone> {
        const MAX_KEYS: usize = 200;
        // Only a key that looks like an earlier one is compared.
        let mut seen = [false; 256];
        for (index, entry) in self.pairs()?.enumerate() {
            let key = entry.key().as_bytes();
            let look = key.iter().rev().take(3).fold(key.len() as u8, |look, &byte| look.wrapping_mul(37) ^ byte);
            if index == MAX_KEYS {
                return fail(entry.key(), format!("a mapping has more keys than the limit of {MAX_KEYS}"));
            }
            if std::mem::replace(&mut seen[usize::from(look)], true)
                && self.children().take(index).any(|earlier| earlier.key() == entry.key())
            {
                return entry.duplicate_key();
            }
        }
        Ok(self.children())
    }

    /// The values of a mapping under each of `keys`. It must have the first `required` of them. Any other entry goes
    /// to `other`.
    pub fn fields<const N: usize>(
        self,
        keys: [&str; N],
        required: usize,
        mut other: impl FnMut(Self) -> Read<()>,
    ) -> Read<[Option<Node<'d, 'a>>; N]> {
        let mut found = [None; N];
        for (position, entry) in self.pairs()?.enumerate() {
            let is_in_order = keys.get(position) == Some(&entry.key());
            let index = if is_in_order { Some(position) } else { keys.iter().position(|&key| key == entry.key()) };
            let Some(index) = index else {
                other(entry)?;
                continue;
            };
            if found[index].replace(entry).is_some() {
                return entry.duplicate_key();
            }
        }
        match found[..required].iter().position(Option::is_none) {
            Some(missing) => self.missing_key(keys[missing]),
            None => Ok(found),
        }
    }

    pub fn get(self, key: &str) -> Option<Node<'d, 'a>> {
        self.children().find(|entry| entry.key() == key)
    }

    pub fn require(self, key: &str) -> Read<Node<'d, 'a>> {
        self.get(key).map_or_else(|| self.missing_key(key), Ok)
    }

    fn missing_key<T>(self, key: &str) -> Read<T> {
        fail(self.text(), format!("missing required key '{key}'"))
    }

    fn duplicate_key<T>(self) -> Read<T> {
        fail(self.key(), format!("duplicated mapping key '{}'", self.key()))
    }
}

/// The items of a list that may be absent.
pub fn items<'d, 'a>(list: Option<Node<'d, 'a>>) -> Read<impl Iterator<Item = Node<'d, 'a>>> {
    Ok(list.map(Node::items).transpose()?.into_iter().flatten())
}

/// The text of a scalar that may be absent, unless it is empty.
pub fn text<'a>(scalar: Option<Node<'_, 'a>>) -> Read<Option<&'a str>> {
    Ok(scalar.map(Node::raw).transpose()?.filter(|text| !text.is_empty()))
}

fn unescape(raw: &str) -> Read<String> {
    let mut text = String::new();
    let mut rest = raw;
    while let Some((before, escape)) = rest.split_once('\\') {
        text.push_str(before);
        let digits =
            |count: usize| Some((char::from_u32(u32::from_str_radix(escape.get(1..=count)?, 16).ok()?)?, count + 1));
        let decoded = match escape.bytes().next() {
            Some(b'x') => digits(2),
            Some(b'u') => digits(4),
            Some(b'U') => digits(8),
            Some(letter) => b"0abtnvfre \"/\\"
                .iter()
                .position(|&known| known == letter)
                .map(|at| (b"\0\x07\x08\t\n\x0b\x0c\r\x1b \"/\\"[at].into(), 1)),
            None => None,
        };
        let Some((decoded, length)) = decoded else { return fail(escape, "Unrecognized escape code") };
        text.push(decoded);
        rest = &escape[length..];
    }
    Ok(text + rest)
}
