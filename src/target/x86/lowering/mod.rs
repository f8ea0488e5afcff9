//! What the passes after allocation must know of x86-64 System V, the only system that rac finishes code for.
//!
//! The target only describes instructions. The passes build and place them.

mod copies;
mod features;
mod frame;
mod pseudos;

use std::ops::RangeInclusive;

use smallvec::SmallVec;

pub use frame::StackEffect;
pub use pseudos::{Expansion, Inherited, VarargSaves};

use crate::target::{Opcode, PhysReg, Subtarget};

/// An operand of a new instruction. Indexes are those of the instruction that it is made for.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    Old(usize),
    /// The old operand, with another register.
    Renamed(usize, PhysReg),
    Def(PhysReg),
    Use(PhysReg),
    Kill(PhysReg),
    Undef(PhysReg),
    /// It comes after all other operands.
    ImplicitDef(PhysReg),
    Imm(i64),
    NoReg,
}

pub struct Template {
    pub opcode: Opcode,
    pub parts: SmallVec<[Part; 6]>,
    /// Whether the flags that the opcode reads and writes mean nothing, so that they are `undef` and `dead`.
    pub ignores_flags: bool,
}

#[derive(Clone, Copy)]
pub struct Lowering(Subtarget);

impl Subtarget {
    /// `None` for any other target or system.
    pub fn lowering(&self) -> Option<Lowering> {
        self.triple.has_backend().then_some(Lowering(*self))
    }
}

impl Lowering {
    fn template(&self, name: &str, parts: &[Part]) -> Template {
        let opcode = self.0.opcode(name).unwrap_or_else(|| panic!("x86 has no opcode {name}"));
        Template { opcode, parts: parts.into(), ignores_flags: false }
    }

    fn is_in(&self, class: &str, reg: PhysReg) -> bool {
        self.0.class(class).is_some_and(|class| self.0.class_contains(class, reg))
    }

    /// The vector register of `class` with the number of `reg`.
    fn resized(&self, reg: PhysReg, class: &str) -> Option<PhysReg> {
        self.0.members(self.0.class(class)?).iter().copied().find(|&other| self.0.overlap(other, reg))
    }

    fn low_half(&self, reg: PhysReg) -> Option<PhysReg> {
        self.0.subreg(reg, self.0.sub_index("sub_32bit")?)
    }

    /// Whether a vector register is beyond the reach of SSE and AVX encodings.
    fn needs_evex(&self, reg: PhysReg) -> bool {
        self.resized(reg, "vr128").is_none()
    }

    /// The name that an SSE instruction has in AVX code.
    fn sse(&self, name: &str) -> String {
        format!("{}{name}", if self.0.has("avx") { "V" } else { "" })
    }

    pub fn flags(&self) -> PhysReg {
        self.0.known_reg("eflags")
    }

    pub fn x87_registers(&self) -> RangeInclusive<PhysReg> {
        self.0.known_reg("fp0")..=self.0.known_reg("fp7")
    }

    /// The instruction that clears the vector registers above their SSE parts, if the processor wants it before
    /// SSE code runs, and the registers whose use calls for it.
    pub fn upper_clearing(&self) -> Option<(Template, Vec<PhysReg>)> {
        let wide = ["vr256", "vr512_0_15"].into_iter().filter_map(|class| self.0.class(class));
        (self.0.has("avx") && self.0.has("vzeroupper")).then(|| {
            (self.template("VZEROUPPER", &[]), wide.flat_map(|class| self.0.members(class)).copied().collect())
        })
    }

    pub fn clears_uppers(&self, opcode: Opcode) -> bool {
        matches!(self.0.opcode_name(opcode), "VZEROUPPER" | "VZEROALL")
    }
}
