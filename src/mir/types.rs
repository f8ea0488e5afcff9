//! The low-level types of generic MIR and of memory operands.

use std::fmt;

use super::{Function, Operand, TextKind};
use crate::ir::{self, PointerWidths};
use crate::target::asm::Integer;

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

impl Function<'_> {
    /// The file's own data layout decides, even where the types that were read follow the target's, as in llc.
    pub fn pointer_widths(&self, address_space: u32) -> PointerWidths {
        let layouts = [self.data_layout, self.target.triple.data_layout()];
        let mut stated =
            [address_space, 0].into_iter().flat_map(|space| layouts.map(|each| ir::pointer_widths(each, space)));
        let is_sane = |widths: &PointerWidths| (1..=widths.bits).contains(&widths.index_bits) && widths.bits < 1 << 16;
        stated.find_map(|widths| widths.filter(is_sane)).unwrap_or(PointerWidths { bits: 64, index_bits: 64 })
    }

    /// `7`, or `i32 7`. `None` for any other operand, and for a type of more than 64 bits.
    pub fn integer(&self, operand: &Operand) -> Option<Integer> {
        let Operand::Text(TextKind::TypedInteger, text) = *operand else {
            return operand.as_imm().map(|value| Integer { value, bits: None });
        };
        let (ty, literal) = self.texts[text].split_once(' ')?;
        let value = literal.parse().ok().or_else(|| literal.parse::<bool>().ok().map(|truth| -i64::from(truth)))?;
        Some(Integer { value, bits: Some(ty[1..].parse().ok().filter(|bits| (1..=64).contains(bits))?) })
    }
}
