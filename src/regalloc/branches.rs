//! Reading the terminators of a block, and mending them when a new block is laid out right after it.

use smallvec::SmallVec;

use crate::analysis::Mentions;
use crate::mir::{BlockId, Function, InstId, Operand, SymbolKind, TextId};
use crate::target::{Branch, Props};

/// The end of a block that only branches to blocks that it names, or falls through.
#[derive(Default)]
pub struct Exits {
    /// Each with its target.
    conditional: SmallVec<[(InstId, BlockId); 2]>,
    jump: Option<(InstId, BlockId)>,
}

impl Exits {
    pub fn of(function: &Function, block: BlockId) -> Option<Exits> {
        let mut exits = Exits::default();
        for inst in terminators(function, block) {
            let target = function.ops(inst).iter().find_map(|operand| function.block_of(operand));
            match function.target.branch(&function.view(inst)).filter(|_| exits.jump.is_none())? {
                Branch::Jump => exits.jump = Some((inst, target?)),
                Branch::Conditional { .. } => exits.conditional.push((inst, target?)),
                Branch::Pinned if exits.conditional.is_empty() => {}
                Branch::Pinned => return None,
            }
        }
        Some(exits)
    }

    /// The debug location of the branches, if all have one. Of several, it is the first.
    pub fn location(function: &Function, block: BlockId) -> Option<TextId> {
        let is_branch = |&inst: &InstId| function.desc(inst).is(Props::BRANCH);
        let locations = terminators(function, block).filter(is_branch).map(|inst| function[inst].debug_location);
        locations.reduce(|first, other| other.and(first))?
    }

    /// The edge from `block` to `old` has been led to `new`, which now follows `block`. Before that, it fell into
    /// `falls_into`. As in llc, it comes to fall into `new` if inverting a branch does that.
    pub fn fall_into(
        self,
        function: &mut Function,
        block: BlockId,
        edge: (BlockId, BlockId),
        falls_into: Option<BlockId>,
    ) {
        let (old, new) = edge;
        let replace = |target: BlockId| if target == old { new } else { target };
        let otherwise = self.jump.map(|(_, target)| target).or(falls_into).map(replace);
        let last = self.conditional.last().map(|&(inst, target)| (inst, replace(target)));
        match (last, otherwise) {
            (Some((inst, target)), Some(otherwise)) if target == new && otherwise != new => {
                function.invert_branch(inst, otherwise);
            }
            (_, Some(otherwise)) if otherwise != new => {
                if let (None, Some((inst, _))) = (self.jump, last) {
                    function.add_jump(block, otherwise, inst);
                }
                return;
            }
            _ => {}
        }
        if let Some((inst, _)) = self.jump {
            function.remove(inst);
        }
    }
}

fn terminators(function: &Function, block: BlockId) -> impl Iterator<Item = InstId> {
    function.terminators(block).filter(|&inst| !function[inst].opcode.is_debug())
}

/// The jump table that `block` ends by dispatching on: one that the branch names, or that its target address is
/// the sum of an entry and the address of.
pub fn jump_table(function: &Function, mentions: &Mentions, block: BlockId) -> Option<usize> {
    let named = |inst: InstId| {
        function.ops(inst).iter().find_map(|operand| match *operand {
            Operand::Symbol(symbol) => match function.symbols[symbol].kind {
                SymbolKind::JumpTable(index) => Some(index as usize),
                _ => None,
            },
            _ => None,
        })
    };
    let sources = |inst: InstId| {
        let read = function.regs(inst).filter(|operand| operand.is_use()).filter_map(|operand| operand.reg.virt());
        read.filter_map(|reg| mentions.operands(function, reg).find(|found| found.2.is_def()).map(|found| found.0))
    };
    let branch = function.first_terminator(block)?;
    let is_indirect = function.desc(branch).is(Props::INDIRECT_BRANCH);
    let sums = sources(branch).filter(|&sum| !function.may_load(sum));
    let addresses = sums.flat_map(sources).filter(|&address| !function.may_load(address));
    std::iter::once(branch).chain(addresses).filter(|_| is_indirect).find_map(named)
}
