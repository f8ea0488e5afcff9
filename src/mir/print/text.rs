//! An output buffer that takes names straight from the target's tables.

use std::fmt;

/// Always UTF-8.
#[derive(Default)]
pub struct Text(Vec<u8>);

impl Text {
    pub fn with_capacity(bytes: usize) -> Text {
        Text(Vec::with_capacity(bytes))
    }

    #[inline]
    pub fn push(&mut self, text: impl AsRef<[u8]>) -> &mut Text {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Text {
        self.name(itoa::Buffer::new().format(number).as_bytes())
    }

    /// Like [`Text::push`], for a short text of unknown length, where a call of `memcpy` would cost more than the copy.
    #[inline]
    pub fn name(&mut self, text: &[u8]) -> &mut Text {
        match text.len() {
            1 => self.0.push(text[0]),
            2..4 => self.push_ends::<2>(text),
            4..8 => self.push_ends::<4>(text),
            8..=16 => self.push_ends::<8>(text),
            _ => self.0.extend_from_slice(text),
        }
        self
    }

    /// The first and the last `N` bytes are all of `text`.
    #[inline]
    fn push_ends<const N: usize>(&mut self, text: &[u8]) {
        let overlap = self.0.len() + text.len() - N;
        self.0.extend_from_slice(&text[..N]);
        self.0.truncate(overlap);
        self.0.extend_from_slice(&text[text.len() - N..]);
    }

    /// `, ` between operands, and a blank before the first.
    #[inline]
    pub fn comma(&mut self, follows_another: bool) {
        if follows_another {
            self.push(", ")
        } else {
            self.push(" ")
        };
    }

    pub fn show(&mut self, value: impl fmt::Display) -> &mut Text {
        fmt::write(self, format_args!("{value}")).expect("writing to memory");
        self
    }

    /// `0x` and eight digits.
    pub fn hex32(&mut self, number: u32) -> &mut Text {
        let digits: [u8; 8] =
            std::array::from_fn(|place| b"0123456789abcdef"[(number >> (28 - 4 * place)) as usize & 15]);
        self.push("0x").push(digits)
    }

    /// ` + 8`, ` - 8` or nothing.
    pub fn offset(&mut self, offset: i64) {
        if offset != 0 {
            self.push(if offset < 0 { " - " } else { " + " }).number(offset.unsigned_abs());
        }
    }

    pub fn spaces(&mut self, count: usize) -> &mut Text {
        self.0.resize(self.0.len() + count, b' ');
        self
    }

    pub fn position(&self) -> usize {
        self.0.len()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    pub fn into_string(self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

/// Yields `first` once and `rest` ever after: the separators of a list.
pub struct Separator(pub &'static str, pub &'static str);

impl Separator {
    pub fn next(&mut self) -> &'static str {
        std::mem::replace(&mut self.0, self.1)
    }
}
