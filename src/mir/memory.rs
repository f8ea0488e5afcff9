//! Memory operands: what an instruction's access to memory is known to touch.

use std::borrow::Cow;

use super::{FrameIndex, Type};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemFlags: u8 {
        const VOLATILE = 1;
        const NON_TEMPORAL = 1 << 1;
        const DEREFERENCEABLE = 1 << 2;
        const INVARIANT = 1 << 3;
        const LOAD = 1 << 4;
        const STORE = 1 << 5;
    }
}

impl MemFlags {
    /// Those that come before the target's flags, in the order in which they are printed.
    pub(super) const WORDS: [(MemFlags, &str); 4] = [
        (MemFlags::VOLATILE, "volatile"),
        (MemFlags::NON_TEMPORAL, "non-temporal"),
        (MemFlags::DEREFERENCEABLE, "dereferenceable"),
        (MemFlags::INVARIANT, "invariant"),
    ];
}

/// The keys of [`MemOperand::metadata`], in the order in which they are printed.
pub(super) const METADATA_KEYS: [&str; 5] = ["!tbaa", "!alias.scope", "!noalias", "!noalias.addrspace", "!range"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pointer<'a> {
    #[default]
    Unknown,
    Frame(FrameIndex),
    /// The outgoing arguments.
    Stack,
    Got,
    JumpTable,
    ConstantPool,
    /// An IR value, a global, a constant or a call entry, as llc prints it.
    Named(Cow<'a, str>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemOperand<'a> {
    pub flags: MemFlags,
    /// One bit for each of the target's memory flags, by number.
    pub target_flags: u8,
    /// The scope and the orderings as llc prints them, each with a blank after it. Empty for a plain access.
    pub atomic: Cow<'a, str>,
    /// `None` when the size is unknown.
    pub ty: Option<Type>,
    pub pointer: Pointer<'a>,
    pub offset: i64,
    /// Of the pointer before the offset. A power of two.
    pub base_alignment: u64,
    /// The alias and range annotations as llc prints them, each with `, ` before it.
    pub metadata: Cow<'a, str>,
    pub address_space: u32,
}

impl MemOperand<'_> {
    pub fn alignment(&self) -> u64 {
        1 << (self.base_alignment | self.offset as u64).trailing_zeros()
    }

    /// Whether other accesses may move across it.
    pub fn is_unordered(&self) -> bool {
        !self.flags.contains(MemFlags::VOLATILE) && (self.atomic.is_empty() || self.atomic.ends_with("unordered "))
    }
}
