//! The ways in which control leaves one block.

use smallvec::SmallVec;

use super::verdict::{Checked, Finding, Side};
use crate::mir::inline_asm::{self, Extra};
use crate::mir::{BlockId, Function, InstId, Operand};
use crate::target::{Branch, Opcode, Props};

#[derive(Default)]
pub struct Exits {
    /// The blocks that conditional branches name, in order, each with its branch.
    pub branches: SmallVec<[(InstId, BlockId); 2]>,
    /// Where control goes when no branch is taken.
    pub default: Option<BlockId>,
    /// The call that may unwind, or the `asm goto`: the instructions after it do not run on the way to `early`.
    pub cut: Option<InstId>,
    pub early: SmallVec<[BlockId; 1]>,
    /// The other successors, such as those of an indirect jump.
    pub unnamed: SmallVec<[BlockId; 1]>,
}

/// The target of an unconditional jump that does nothing else.
pub fn jump_target(function: &Function, inst: InstId) -> Option<BlockId> {
    let is_jump = function.desc(inst).props().contains(Props::BRANCH | Props::BARRIER);
    if let (true, [Operand::Block(target)]) = (is_jump, function.ops(inst)) { Some(*target) } else { None }
}

impl Exits {
    /// `next` follows `block` in the layout.
    pub fn of(side: Side, function: &Function, block: BlockId, next: Option<BlockId>) -> Checked<Exits> {
        let mut exits = Exits::default();
        let succs = &function.blocks[block].succs;
        let mut last_call = None;
        for inst in function.insts(block).filter(|&inst| !function[inst].opcode.is_phi()) {
            if let Err(reason) = exits.add(function, inst) {
                return Finding::new(reason).at(side, function, inst).undecided();
            }
            if function.desc(inst).is(Props::CALL) || inline_asm::extra(function, inst).contains(Extra::UNWIND) {
                last_call = Some(inst);
            }
        }
        let is_pad = |block: &BlockId| function.blocks[*block].is_landing_pad();
        if exits.default.is_none() && function.may_fall_through(block) {
            exits.default = next.filter(|next| succs.contains(next) && !is_pad(next));
        }
        if let Some(call) = last_call.filter(|_| succs.iter().any(is_pad)) {
            if exits.cut.replace(call).is_some() {
                return Finding::new("a block both unwinds and has an asm goto").at(side, function, call).undecided();
            }
            exits.early.extend(succs.iter().copied().filter(is_pad));
        }
        let is_named = |succ: &BlockId| {
            exits.default == Some(*succ)
                || exits.early.contains(succ)
                || exits.branches.iter().any(|(_, target)| target == succ)
        };
        exits.unnamed = succs.iter().copied().filter(|succ| !is_named(succ)).collect();
        Ok(exits)
    }

    fn add(&mut self, function: &Function, inst: InstId) -> Result<(), &'static str> {
        let opcode = function[inst].opcode;
        let mut targets = function.ops(inst).iter().filter_map(|operand| function.block_of(operand));
        if opcode.is_unindexed() {
            return Ok(());
        }
        let defines = |inst| function.regs(inst).any(|operand| operand.is_def());
        if self.default.is_some() {
            return if defines(inst) { Err("a register is written after an unconditional jump") } else { Ok(()) };
        }
        // A branch that has a result is a pseudo-instruction, which branches only after the pinned terminators.
        let has_left = |&(branch, _): &(InstId, BlockId)| {
            !defines(branch) || function.target.branch(&function.view(inst)) != Some(Branch::Pinned)
        };
        if self.branches.iter().any(has_left) && defines(inst) {
            return Err("a register is written between the branches of a block");
        }
        if let Some(target) = jump_target(function, inst) {
            self.default = Some(target);
        } else if opcode == Opcode::INLINEASM_BR {
            self.early.extend(targets);
            return self.cut.replace(inst).map_or(Ok(()), |_| Err("a block has more than one asm goto"));
        } else if function.desc(inst).is(Props::TERMINATOR) {
            self.branches.extend(targets.map(|target| (inst, target)));
        } else if targets.next().is_some() {
            return Err("an instruction that is no branch names a block");
        }
        Ok(())
    }

    /// The one place to which control can go, if that is at the end and without a test.
    pub fn only(&self) -> Option<BlockId> {
        self.default.filter(|_| self.branches.is_empty() && self.cut.is_none() && self.unnamed.is_empty())
    }
}
