//! Ways to compute what an instruction with a tied operand computes, without the tie.
//!
//! A target only describes the new instructions. The two-address pass checks and builds them.

use smallvec::SmallVec;

use super::{ClassId, InstView, Opcode, SubIdx};

/// An operand of a new instruction. Indexes are those of the old instruction's operands, or of [`Rewrite::temps`].
#[derive(Clone, Copy, Debug)]
pub enum NewOperand {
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
    pub operands: SmallVec<[NewOperand; 8]>,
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
    pub(super) fn step(&mut self, opcode: Opcode, operands: impl IntoIterator<Item = NewOperand>) {
        self.steps.push(Step { opcode, operands: operands.into_iter().collect() });
    }

    pub(super) fn temp(&mut self, class: ClassId) -> usize {
        self.temps.push(class);
        self.temps.len() - 1
    }

    pub(super) fn single(opcode: Opcode, operands: impl IntoIterator<Item = NewOperand>) -> Rewrite {
        let mut rewrite = Rewrite::default();
        rewrite.step(opcode, operands);
        rewrite
    }
}

/// The only instruction that defines the register of an operand, if there is just one.
pub type Definition<'a> = &'a dyn Fn(usize) -> Option<InstView>;

/// An encoding of a three-address instruction that needs its result to be in the register of its first source.
pub struct ShortForm {
    /// The second source will do too.
    pub commutes: bool,
    /// The registers that it can name, if not all.
    pub class: Option<super::ClassId>,
}
