//! One side as the checker sees it: a list of writes to cells, and the operations whose results they store.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::cells::{Cell, Cells, Span};
use super::dominance::NodeId;
use crate::mir::{Function, InstId, Operand, Reg, RegOperand};
use crate::target::{Arg, InstView, Opcode};

/// The index of a write. As a moment, it is just after that write.
pub type Moment = u32;
pub type OpId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// By its index among the inputs.
    Explicit(u16),
    /// By its rank among the implicit defs.
    Implicit(u16),
    /// A reserved register that a call may change.
    Clobbered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Undefined,
    /// With its sign bit repeated.
    Constant(i64),
    /// The bits of a cell from `start` on, as they were at a moment.
    Copy {
        cell: Cell,
        start: u32,
        at: Moment,
    },
    /// Likewise on the paths where those bits are known to be zero, and undefined on the others.
    ZeroIfZero {
        cell: Cell,
        start: u32,
        at: Moment,
    },
    /// The bits of a result from `start` on.
    Result {
        op: OpId,
        output: Output,
        start: u32,
    },
    /// What the unwinder leaves there.
    Given,
}

#[derive(Clone, Copy)]
pub struct Write {
    pub span: Span,
    pub content: Content,
    pub node: NodeId,
    pub inst: Option<InstId>,
}

/// An explicit operand, once memory operands are unfolded.
#[derive(Clone, Copy)]
pub enum Input {
    /// `$noreg` too.
    Literal(Operand),
    /// A def or a use, of which the operation touches `width` bits.
    Register { operand: RegOperand, width: u32, at: Moment },
    /// Bits of a slot or of what was just loaded. `suffices` says that the operation needs no more of the register
    /// that they stand for.
    Memory { span: Span, at: Moment, suffices: bool },
    /// The bits of a slot that get the result.
    Store(Span),
}

pub type Inputs = SmallVec<[Input; 8]>;

impl Input {
    pub fn as_imm(&self) -> Option<i64> {
        if let Input::Literal(operand) = self { operand.as_imm() } else { None }
    }

    pub fn as_reg(&self) -> Option<&RegOperand> {
        if let Input::Register { operand, .. } = self { Some(operand) } else { None }
    }

    /// `None` for a literal, a def or an undef use.
    pub fn read_at(&self) -> Option<Moment> {
        match *self {
            Input::Register { operand, at, .. } => (operand.is_use() && !operand.is_undef()).then_some(at),
            Input::Memory { at, .. } => Some(at),
            _ => None,
        }
    }

    pub fn is_def(&self) -> bool {
        matches!(self, Input::Store(_)) || self.as_reg().is_some_and(RegOperand::is_def)
    }
}

/// How freely an operation may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Both sides have the same effects, in the same order.
    Effect,
    /// It stays between the same effects.
    Pinned,
    /// It stays in its node.
    Local,
    /// It gives the same result wherever its inputs are the same.
    Mobile,
}

/// The load that is split off an instruction with a memory operand.
#[derive(Clone, Copy)]
pub struct Load {
    pub bits: u32,
    /// What the opcode demands of the address.
    pub alignment: u64,
}

pub struct Op {
    pub inst: InstId,
    /// With a register in the place of a memory operand, and a branch's test as BEFORE has it.
    pub opcode: Opcode,
    pub load: Option<Load>,
    pub inputs: Range<u32>,
    pub kind: Kind,
    pub node: NodeId,
    /// How many effects come before it in its node.
    pub epoch: u32,
    /// When it reads its implicit operands.
    pub at: Moment,
}

pub struct Program<'f> {
    pub function: &'f Function<'f>,
    pub cells: Cells<'f>,
    /// By node. Each node opens by forgetting what was last loaded, so that every moment lies in one node.
    pub writes: Vec<Write>,
    /// The last moment of each node.
    pub exits: Vec<Moment>,
    /// By node.
    pub ops: Vec<Op>,
    pub inputs: Vec<Input>,
    /// The writes of explicit operands to reserved registers, in order.
    pub reserved_writes: Vec<Moment>,
    /// Whether some registers of the target hold their floats in a box of ones.
    pub has_boxes: bool,
    /// Whether the target has an execution mask.
    pub has_lanes: bool,
    /// Where the execution mask may change, in order.
    pub switches: Vec<Switch>,
    /// The moves that reach all lanes, though their opcodes do not say so.
    pub wide_moves: FxHashSet<InstId>,
    /// Each spill or reload that goes row by row, with its stride and the number that this must be.
    pub strides: Vec<(InstId, Input, i64)>,
    /// Each instruction that tells a debugger where a value is, and when.
    pub debug_values: Vec<(InstId, Moment)>,
}

/// A point at which lanes may be switched on or off.
#[derive(Clone, Copy)]
pub struct Switch {
    /// The last moment under the old mask.
    pub at: Moment,
    pub inst: InstId,
    /// Whether it is the top of the block of `inst`, where the code for it will stand.
    pub is_at_top: bool,
}

impl Program<'_> {
    pub fn op(&self, op: OpId) -> &Op {
        &self.ops[op as usize]
    }

    pub fn write(&self, write: Moment) -> &Write {
        &self.writes[write as usize]
    }

    pub fn inputs(&self, op: &Op) -> &[Input] {
        &self.inputs[op.inputs.start as usize..op.inputs.end as usize]
    }

    pub fn ops_in(&self, node: NodeId) -> Range<OpId> {
        let first_from = |node: NodeId| self.ops.partition_point(|op| op.node < node) as OpId;
        first_from(node)..first_from(node + 1)
    }

    pub fn node_at(&self, at: Moment) -> NodeId {
        self.write(at).node
    }

    /// The first moment of a node, at which nothing has happened yet.
    pub fn entry(&self, node: NodeId) -> Moment {
        node.checked_sub(1).map_or(0, |previous| self.exits[previous as usize] + 1)
    }

    pub fn reserved_writes_in(&self, node: NodeId) -> impl Iterator<Item = &Write> + Clone {
        let first = self.reserved_writes.partition_point(|&write| self.write(write).node < node);
        self.reserved_writes[first..].iter().map(|&write| self.write(write)).take_while(move |write| write.node == node)
    }

    /// The implicit defs or uses of an operation. A load that was split off has none.
    pub fn implicit(&self, op: &Op, defs: bool) -> impl Iterator<Item = &RegOperand> + Clone {
        let has_any = op.load.is_none();
        self.function.regs(op.inst).filter(move |operand| has_any && operand.is_implicit() && operand.is_def() == defs)
    }

    /// The bits that an input reads or writes, lowest first.
    pub fn spans(&self, input: &Input) -> SmallVec<[Span; 4]> {
        match *input {
            Input::Literal(_) => SmallVec::new(),
            Input::Register { operand, width, .. } => {
                self.cells.parts(operand.reg, operand.sub, width).iter().map(|part| part.span).collect()
            }
            Input::Memory { span, .. } | Input::Store(span) => smallvec![span],
        }
    }

    /// An operation as the target's hooks see it.
    pub fn view(&self, opcode: Opcode, inputs: &[Input]) -> InstView {
        let arg = |input: &Input| match *input {
            Input::Register { operand, .. } | Input::Literal(Operand::Reg(operand)) => match operand.reg {
                Reg::None => Arg::NoReg,
                Reg::Phys(reg) => Arg::Phys(reg),
                Reg::Virt(reg) => {
                    let class = self.function.class_of(reg);
                    Arg::Virt { number: reg.raw(), class, sub: operand.sub, undef: operand.is_undef() }
                }
            },
            _ => input.as_imm().map_or(Arg::Other, Arg::Imm),
        };
        InstView { opcode, args: inputs.iter().map(arg).collect() }
    }
}
