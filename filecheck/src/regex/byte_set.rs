//! Sets of bytes.

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    pub fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    pub fn insert_all(&mut self, other: &Self) {
        self.0 = std::array::from_fn(|word| self.0[word] | other.0[word]);
    }

    /// Every byte outside the set, except the newline.
    pub fn negated(mut self) -> Self {
        self.insert(b'\n');
        Self(self.0.map(|word| !word))
    }

    /// The set with both cases of each of its letters.
    pub fn with_both_cases(mut self) -> Self {
        for lower in b'a'..=b'z' {
            let both = [lower, lower.to_ascii_uppercase()];
            if both.iter().any(|&letter| self.contains(letter)) {
                self.extend(both);
            }
        }
        self
    }
}

impl Extend<u8> for ByteSet {
    fn extend<I: IntoIterator<Item = u8>>(&mut self, bytes: I) {
        for byte in bytes {
            self.insert(byte);
        }
    }
}

impl From<u8> for ByteSet {
    fn from(byte: u8) -> Self {
        let mut set = Self::default();
        set.insert(byte);
        set
    }
}
