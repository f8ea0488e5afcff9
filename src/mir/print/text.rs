//! An output buffer that takes names straight from the target's tables.

use std::fmt;

use crate::target::Names;

/// Always UTF-8.
#[derive(Default)]
pub struct Text(Vec<u8>);

impl Text {
    pub fn with_capacity(bytes: usize) -> Text {
        Text(Vec::with_capacity(bytes))
    }

    #[inline(always)]
    pub fn push(&mut self, text: impl AsRef<[u8]>) -> &mut Text {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    /// The first `length` bytes of `padded`. For a short text, a call of `memcpy` would cost more than the copy.
    #[inline(always)]
    fn push_padded<const N: usize>(&mut self, padded: &[u8; N], length: usize) -> &mut Text {
        let end = self.0.len() + length;
        self.push(padded).0.truncate(end);
        self
    }

    /// Name `number` of `table`, or else what `other` gives, which must be right for any number.
    #[inline(always)]
    pub fn name<'n>(&mut self, table: &Names, number: usize, other: impl FnOnce() -> &'n [u8]) -> &mut Text {
        match table.padded::<32>(number) {
            Some((padded, length)) => self.push_padded(padded, length),
            None => self.push_rare(other()),
        }
    }

    #[cold]
    fn push_rare(&mut self, text: &[u8]) -> &mut Text {
        self.push(text)
    }

    #[inline(always)]
    pub fn number(&mut self, number: impl itoa::Integer + TryInto<u32>) -> &mut Text {
        match number.try_into() {
            Ok(digit @ ..10) => self.push([b'0' + digit as u8]),
            Ok(small @ ..10_000) => self.small_number(small),
            _ => self.any_number(number),
        }
    }

    /// Most numbers have up to four digits, which one word can work out side by side.
    #[inline]
    fn small_number(&mut self, number: u32) -> &mut Text {
        let pairs = (number / 100) | ((number % 100) << 16);
        let tens = (pairs * 103) >> 10 & 0x000f_000f;
        let digits = tens | (pairs - 10 * tens) << 8;
        let zeros = digits.trailing_zeros() / 8;
        self.push_padded(&((digits | 0x3030_3030) >> (8 * zeros)).to_le_bytes(), 4 - zeros as usize)
    }

    #[inline(never)]
    fn any_number(&mut self, number: impl itoa::Integer) -> &mut Text {
        self.push(itoa::Buffer::new().format(number))
    }

    /// `, ` between operands, and a blank before the first.
    #[inline(always)]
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
        let digit = |place: u32| b"0123456789abcdef"[(number >> (28 - 4 * place)) as usize & 15];
        self.push([b'0', b'x', digit(0), digit(1), digit(2), digit(3), digit(4), digit(5), digit(6), digit(7)])
    }

    /// ` + 8`, ` - 8` or nothing.
    #[inline]
    pub fn offset(&mut self, offset: i64) {
        if offset != 0 {
            self.push(if offset < 0 { " - " } else { " + " }).number(offset.unsigned_abs());
        }
    }

    #[inline]
    pub fn spaces(&mut self, count: usize) -> &mut Text {
        if count <= 16 {
            return self.push_padded(&[b' '; 16], count);
        }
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

#[cfg(test)]
mod tests {
    use super::Text;

    #[test]
    fn numbers_are_decimal() {
        for number in (-20_i64..10_020).chain([u32::MAX.into(), i64::MAX, i64::MIN]) {
            let mut text = Text::default();
            text.push("<").number(number).push(">");
            assert_eq!(text.into_string(), format!("<{number}>"));
        }
    }
}
