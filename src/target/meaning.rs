//! What hooks tell the equivalence checker of the instructions that passes turn into one another.

use smallvec::SmallVec;

use super::{Arg, Opcode};

/// What the first operand of an instruction gets.
pub enum Meaning {
    /// The second operand, as many bits as the narrower of the two has.
    Move,
    /// This number, with its sign bit repeated as far as needed.
    Constant(i64),
    Sum(Sum),
    /// What this opcode computes, where an immediate stands for a register that holds it.
    WithImmediate(Opcode),
    /// What this opcode computes or does, given the same operands. The immediate, if any, replaces the last of them.
    Alias(Opcode, Option<i64>),
    /// Nothing: the instruction sets the flags as this opcode does when it is given the first operand twice.
    SelfTest(Opcode),
}

/// A sum that wraps round, so that its low bits depend on the low bits of its terms alone.
pub struct Sum {
    pub bits: u32,
    /// Operands, each with its factor.
    pub terms: SmallVec<[(usize, i64); 3]>,
    pub addend: i64,
}

/// A load that is an operation on a register, applied to the bits loaded.
pub struct ExtendingLoad {
    pub bits: u32,
    pub opcode: Opcode,
    /// What follows the def and the source.
    pub last: Option<Arg>,
}
