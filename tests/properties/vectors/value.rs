//! The types and values of generic MIR.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub length: usize,
    pub element_bits: usize,
    pub is_pointer: bool,
}

/// The address space of pointers of 128 bits. The others are in space zero and have 64.
pub const CAPABILITIES: usize = 200;

impl Type {
    pub fn integers(length: usize, element_bits: usize) -> Type {
        Type { length, element_bits, is_pointer: false }
    }

    pub fn with_length(self, length: usize) -> Type {
        Type { length, ..self }
    }

    pub fn bits(self) -> usize {
        self.length * self.element_bits
    }

    pub fn parse(text: &str) -> Type {
        let (length, element) = text.trim_matches(['<', '>']).split_once(" x ").unwrap_or(("1", text));
        let (is_pointer, number) = (element.starts_with('p'), element[1..].parse().unwrap());
        let element_bits = if is_pointer { 64 << usize::from(number == CAPABILITIES) } else { number };
        Type { length: length.parse().unwrap(), element_bits, is_pointer }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element = match (self.is_pointer, self.element_bits) {
            (true, 128) => format!("p{CAPABILITIES}"),
            (true, _) => "p0".to_string(),
            (false, bits) => format!("s{bits}"),
        };
        if self.length == 1 { write!(f, "{element}") } else { write!(f, "<{} x {element}>", self.length) }
    }
}

/// `None` is undefined.
pub type Bit = Option<bool>;
pub type Lane = Option<u128>;

#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    /// Element after element, each from its least significant bit.
    pub bits: Vec<Bit>,
}

impl Value {
    pub fn of_lanes(ty: Type, lanes: impl IntoIterator<Item = Lane>) -> Value {
        let spell = |lane: Lane| (0..ty.element_bits).map(move |bit| lane.map(|lane| lane >> bit & 1 != 0));
        Value::of_bits(ty, lanes.into_iter().flat_map(spell).collect())
    }

    pub fn of_bits(ty: Type, bits: Vec<Bit>) -> Value {
        assert_eq!(bits.len(), ty.bits(), "the size of a value of type {ty}");
        Value { ty, bits }
    }

    /// A scalar stands for any number of equal elements.
    pub fn lane(&self, index: usize) -> Lane {
        let start = if self.ty.length == 1 { 0 } else { index * self.ty.element_bits };
        let bits = self.bits.get(start..start + self.ty.element_bits)?;
        bits.iter().rev().try_fold(0, |lane, &bit| Some(lane << 1 | u128::from(bit?)))
    }

    pub fn lanes(&self) -> impl Iterator<Item = Lane> {
        (0..self.ty.length).map(|index| self.lane(index))
    }
}
