//! What the passes that change edges and place copies must know of a target's control flow.
//!
//! The records come from `tools/extractor/branches.h`.

use bytemuck::{Pod, Zeroable};

use super::spilling::{Piece, pattern};
use super::topics::Topic;
use super::{Arg, InstView, Opcode, Subtarget};

/// What a terminator does, where the block that it names may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Jump,
    /// It branches on the opposite condition with opcode `opposite`, once the operand that `condition` gives, if any,
    /// has the value that it gives.
    Conditional {
        opposite: Opcode,
        condition: Option<(usize, i64)>,
    },
    /// It does not branch. It is a terminator only so that nothing is put after it.
    Pinned,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rule {
    /// The rules are sorted by it.
    opcode: u16,
    /// With [`BY_IMMEDIATE`], the rule holds where `operand` has this value, which becomes `opposite_value`.
    value: u16,
    opposite: u16,
    opposite_value: u16,
    kind: u8,
    operand: u8,
}

const JUMP: u8 = 0;
const BY_IMMEDIATE: u8 = 2;

impl Subtarget {
    /// Whether LLVM can write a jump for this subtarget. Without one, no edge can be split.
    pub fn can_jump(&self) -> bool {
        !self.settled(Topic::Jump).is_empty()
    }

    /// The unconditional branch that `insertBranch` makes, or else generic MIR's.
    pub fn jump_opcode(&self) -> Opcode {
        let own = self.settled(Topic::Jump).first().map(|&number| Opcode(number));
        own.unwrap_or_else(|| self.opcode("G_BR").expect("every LLVM has G_BR"))
    }

    /// The explicit operands of a jump. [`Arg::Other`] is the block.
    pub fn jump_operands(&self) -> impl Iterator<Item = Arg> + use<> {
        let pieces = pattern(self.settled(Topic::Jump).get(1..).unwrap_or_default());
        let block = (!self.can_jump()).then_some(Arg::Other);
        pieces.map(|piece| if let Piece::Fixed(arg) = piece { arg } else { Arg::Other }).chain(block)
    }

    /// `None` for a terminator that must stay as it is.
    pub fn branch(&self, inst: &InstView) -> Option<Branch> {
        if inst.opcode == self.jump_opcode() {
            return Some(Branch::Jump);
        }
        let rules = &self.branches[self.branches.partition_point(|rule| rule.opcode < inst.opcode.0)..];
        let holds = |rule: &&Rule| {
            rule.kind != BY_IMMEDIATE || inst.args.get(usize::from(rule.operand)) == Some(&Arg::Imm(rule.value.into()))
        };
        match rules.iter().take_while(|rule| rule.opcode == inst.opcode.0).find(holds) {
            None => self.other_branch(inst),
            Some(rule) if rule.kind == JUMP => Some(Branch::Jump),
            Some(rule) => Some(Branch::Conditional {
                opposite: Opcode(rule.opposite),
                condition: (rule.kind == BY_IMMEDIATE).then_some((rule.operand.into(), rule.opposite_value.into())),
            }),
        }
    }

    /// The pseudos that bracket a call and its arguments: the first, and the second. Where the target has none, these
    /// are numbers that no opcode has.
    pub fn call_frame_opcodes(&self) -> [Opcode; 2] {
        [2, 3].map(|word| Opcode(self.settled(Topic::Code)[word]))
    }
}
