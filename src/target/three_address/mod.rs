//! Ways to compute what an instruction with a tied operand computes, without the tie.
//!
//! A target only describes the new instructions. The two-address pass checks and builds them.

mod amdgpu;
mod riscv;
mod x86;

use smallvec::SmallVec;

use super::{Arch, ClassId, InstView, Opcode, SubIdx, Subtarget};

/// An operand of a new instruction. Indexes are those of the old instruction's operands, or of [`Rewrite::temps`].
#[derive(Clone, Copy, Debug)]
pub enum Piece {
    /// The operand with its flags.
    Keep(usize),
    /// The operand, killed if any operand of the old instruction kills its register.
    Last(usize),
    /// An `undef` use of the operand's register.
    Undef(usize),
    Imm(i64),
    NoReg,
    /// A def of a temporary. It is `undef` if it is the first, and only of a part.
    Write(usize, SubIdx),
    Read(usize, SubIdx),
    /// A read after which the temporary is dead.
    Kill(usize, SubIdx),
}

/// A new instruction. It gets the implicit operands of its descriptor.
pub struct Step {
    pub opcode: Opcode,
    pub pieces: SmallVec<[Piece; 8]>,
}

#[derive(Default)]
pub struct Rewrite {
    /// The last one defines what the old instruction did.
    pub steps: SmallVec<[Step; 2]>,
    /// The classes of the new registers that the steps use.
    pub temps: SmallVec<[ClassId; 3]>,
    /// Operands whose registers must be narrowed to a class.
    pub constraints: SmallVec<[(usize, ClassId); 2]>,
    /// Whether the last step inherits flags such as `nofpexcept`.
    pub keeps_flags: bool,
    /// Whether the last step inherits the implicit operands.
    pub keeps_implicit: bool,
    /// An operand that is no longer read, because its constant value has become an immediate.
    pub folded: Option<usize>,
}

impl Rewrite {
    fn step(&mut self, opcode: Opcode, pieces: impl IntoIterator<Item = Piece>) {
        self.steps.push(Step { opcode, pieces: pieces.into_iter().collect() });
    }

    fn temp(&mut self, class: ClassId) -> usize {
        self.temps.push(class);
        self.temps.len() - 1
    }

    fn single(opcode: Opcode, pieces: impl IntoIterator<Item = Piece>) -> Rewrite {
        let mut rewrite = Rewrite::default();
        rewrite.step(opcode, pieces);
        rewrite
    }
}

/// The only instruction that defines the register of an operand, if there is just one.
pub type Definition<'a> = &'a dyn Fn(usize) -> Option<InstView>;

impl Subtarget {
    /// A replacement for `inst` that has no tied operand. It need not write what `inst` implicitly defines.
    pub fn three_address_form(&self, inst: &InstView, definition: Definition) -> Option<Rewrite> {
        match self.triple.arch {
            Arch::X86 => x86::rewrite(self, inst),
            Arch::RiscV => riscv::rewrite(self, inst),
            Arch::Amdgpu => amdgpu::rewrite(self, inst, definition),
            Arch::AArch64 => None,
        }
    }

    /// Whether `user` is better off with the result of `def` in its untied operand, where a later pass can merge them.
    pub fn prefers_untied(&self, user: Opcode, def: &InstView) -> bool {
        self.triple.arch == Arch::X86 && x86::is_sum_of_sum(self, user, def)
    }

    /// Roughly how many cycles pass before the result of an instruction can be used.
    pub fn latency(&self, opcode: Opcode, loads: bool) -> u32 {
        if self.triple.arch == Arch::Amdgpu { amdgpu::latency(self, opcode, loads) } else { 1 + u32::from(loads) }
    }
}
