//! Operands. Each is 16 bytes and `Copy`; whatever is larger lives in a table of the function.

use std::borrow::Cow;

use super::{BlockId, FrameIndex, dense_id};
use crate::target::{Arg, MaskId, PhysReg, SubIdx};

dense_id!(VReg, "%{}");
dense_id!(SymbolId, "{}");
dense_id!(TextId, "{}");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reg {
    /// `$noreg`.
    #[default]
    None,
    Phys(PhysReg),
    Virt(VReg),
}

impl Reg {
    pub fn virt(self) -> Option<VReg> {
        if let Reg::Virt(reg) = self { Some(reg) } else { None }
    }

    pub fn phys(self) -> Option<PhysReg> {
        if let Reg::Phys(reg) = self { Some(reg) } else { None }
    }
}

impl From<VReg> for Reg {
    fn from(reg: VReg) -> Reg {
        Reg::Virt(reg)
    }
}

impl From<PhysReg> for Reg {
    fn from(reg: PhysReg) -> Reg {
        Reg::Phys(reg)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        /// Only on defs.
        const DEAD = 1 << 2;
        /// Only on uses.
        const KILL = 1 << 3;
        /// A use reads nothing; a subregister def leaves the other lanes undefined.
        const UNDEF = 1 << 4;
        /// Reads a value defined inside the same bundle.
        const INTERNAL = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        /// On every use of a debug instruction.
        const DEBUG = 1 << 7;
        const RENAMABLE = 1 << 8;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub reg: Reg,
    /// Only virtual registers have one.
    pub sub: SubIdx,
    pub flags: RegFlags,
    /// One more than the index of the operand that this one is tied to, or zero. Ties are mutual.
    pub(super) tie: u16,
}

impl RegOperand {
    pub fn new(reg: impl Into<Reg>, sub: SubIdx, flags: RegFlags) -> RegOperand {
        RegOperand { reg: reg.into(), sub, flags, tie: 0 }
    }

    pub fn is(&self, flags: RegFlags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn is_def(&self) -> bool {
        self.is(RegFlags::DEF)
    }

    pub fn is_use(&self) -> bool {
        !self.is_def()
    }

    pub fn is_undef(&self) -> bool {
        self.is(RegFlags::UNDEF)
    }

    pub fn is_implicit(&self) -> bool {
        self.is(RegFlags::IMPLICIT)
    }

    /// Whether it needs the register's earlier value: a use, or a def that keeps the other lanes.
    pub fn reads(&self) -> bool {
        !self.is(RegFlags::UNDEF | RegFlags::INTERNAL) && (self.is_use() || self.sub.is_some())
    }

    /// The index of the operand that must have the same register.
    pub fn tied_to(&self) -> Option<usize> {
        usize::from(self.tie).checked_sub(1)
    }
}

/// A set of physical registers, one bit each. `Function::mask` has the bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MaskRef {
    Named(MaskId),
    Custom(u32),
}

/// Operands that no pass looks into. They are kept as the text that llc would print.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextKind {
    /// `i32 7`.
    TypedInteger,
    /// `float 1.000000e+00`.
    Float,
    Metadata,
    Intrinsic,
    Predicate,
    ShuffleMask,
    InstrRef,
    LaneMask,
    /// In a syntax that rac does not know.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(RegOperand),
    /// Subregister indexes of `REG_SEQUENCE` and its kin are immediates too.
    Imm(i64),
    Block(BlockId),
    Frame(FrameIndex),
    /// The registers that a call preserves. It clobbers the rest.
    RegMask(MaskRef),
    LiveOut(MaskRef),
    Symbol(SymbolId),
    Cfi(super::CfiId),
    Text(TextKind, TextId),
}

const _: () = assert!(size_of::<Operand>() == 16);

impl Operand {
    pub fn def(reg: impl Into<Reg>) -> Operand {
        Operand::Reg(RegOperand::new(reg, SubIdx::NONE, RegFlags::DEF))
    }

    /// A number or a use of a physical register or of none, as a target's pattern gives it.
    pub fn of_arg(arg: Arg) -> Option<Operand> {
        match arg {
            Arg::Imm(value) => Some(Operand::Imm(value)),
            Arg::Phys(reg) => Some(Operand::reg(reg, SubIdx::NONE, RegFlags::empty())),
            Arg::NoReg => Some(Operand::reg(Reg::None, SubIdx::NONE, RegFlags::empty())),
            Arg::Virt { .. } | Arg::Other => None,
        }
    }

    pub fn reg(reg: impl Into<Reg>, sub: SubIdx, flags: RegFlags) -> Operand {
        Operand::Reg(RegOperand::new(reg, sub, flags))
    }

    pub fn as_reg(&self) -> Option<&RegOperand> {
        if let Operand::Reg(operand) = self { Some(operand) } else { None }
    }

    pub fn as_reg_mut(&mut self) -> Option<&mut RegOperand> {
        if let Operand::Reg(operand) = self { Some(operand) } else { None }
    }

    pub fn as_imm(&self) -> Option<i64> {
        if let Operand::Imm(value) = *self { Some(value) } else { None }
    }

    pub fn as_block(&self) -> Option<BlockId> {
        if let Operand::Block(block) = *self { Some(block) } else { None }
    }

    pub fn is_implicit(&self) -> bool {
        self.as_reg().is_some_and(RegOperand::is_implicit)
    }
}

/// An address that the assembler or the linker settles, or a plain operand with target flags.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol<'a> {
    pub kind: SymbolKind<'a>,
    pub offset: i64,
    /// One more than the number of the direct flag, or zero.
    pub direct_flag: u16,
    /// One bit for each of the target's bit flags, by number.
    pub bit_flags: u32,
}

/// Names are spelled as llc prints them, quotes included, without the sigil.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind<'a> {
    Global(Cow<'a, str>),
    External(Cow<'a, str>),
    /// `<mcsymbol name>`.
    Assembler(Cow<'a, str>),
    BlockAddress {
        function: Cow<'a, str>,
        block: Cow<'a, str>,
    },
    Constant(u32),
    JumpTable(u32),
    TargetIndex(u16),
    /// Never a register or another symbol.
    Flagged(Operand),
}
