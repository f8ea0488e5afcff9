//! The low-level types of generic MIR and of memory operands.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// Of one element. For a pointer it comes from the module's data layout.
    pub element_bits: u32,
    /// `Some` for a pointer.
    pub address_space: Option<u32>,
    /// `Some` for a vector.
    pub elements: Option<u16>,
    pub scalable: bool,
}

impl Type {
    pub fn scalar(bits: u32) -> Type {
        Type { element_bits: bits, address_space: None, elements: None, scalable: false }
    }

    /// For a scalable vector, the least.
    pub fn bits(self) -> u64 {
        u64::from(self.element_bits) * u64::from(self.elements.unwrap_or(1))
    }

    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (letter, number) = self.address_space.map_or(('s', self.element_bits), |space| ('p', space));
        match self.elements {
            None => write!(f, "{letter}{number}"),
            Some(count) if self.scalable => write!(f, "<vscale x {count} x {letter}{number}>"),
            Some(count) => write!(f, "<{count} x {letter}{number}>"),
        }
    }
}
