//! What the passes that change edges and place copies must know of a target's control flow.

use super::{Arg, InstView, Opcode, Subtarget};

/// What a terminator does, where the block that it names may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Jump,
    /// It branches on the opposite condition with opcode `opposite`, once the immediate at `condition`, if any,
    /// has its lowest bit flipped.
    Conditional {
        opposite: Opcode,
        condition: Option<usize>,
    },
    /// It does not branch. It is a terminator only so that nothing is put after it.
    Pinned,
}

impl Branch {
    /// A branch whose condition is the immediate at `index`.
    pub(super) fn by_immediate(inst: &InstView, index: usize) -> Option<Branch> {
        matches!(inst.args[index], Arg::Imm(_))
            .then_some(Branch::Conditional { opposite: inst.opcode, condition: Some(index) })
    }

    /// A branch whose name differs from its opposite's in one of the pairs of `opposites`.
    pub(super) fn by_name(target: &Subtarget, inst: &InstView, opposites: &[(&str, &str)]) -> Option<Branch> {
        let name = target.opcode_name(inst.opcode);
        let (from, to) = opposites.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|(from, _)| name.contains(from))?;
        Some(Branch::Conditional { opposite: target.opcode(&name.replace(from, to))?, condition: None })
    }
}

impl Subtarget {
    /// The unconditional branch. Its one explicit operand is a block.
    pub fn jump_opcode(&self) -> Opcode {
        self.opcode(self.description.jump).expect("every target can jump")
    }

    /// `None` for a terminator that must stay as it is.
    pub fn branch(&self, inst: &InstView) -> Option<Branch> {
        if inst.opcode == self.jump_opcode() { Some(Branch::Jump) } else { self.other_branch(inst) }
    }

    /// The pseudos that bracket a call and its arguments: the first, and the second.
    pub fn call_frame_opcodes(&self) -> [Opcode; 2] {
        self.call_frame_names().map(|name| self.opcode(name).expect("every target has its call-frame pseudos"))
    }
}
