//! Basic blocks and the edges between them.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Function, InstId, Operand, RegOperand, SymbolKind, dense_id};
use crate::target::{Lanes, PhysReg, Props};

dense_id!(
    /// The number that the block is printed with. Reading numbers the blocks in layout order.
    BlockId,
    "%bb.{}"
);

/// A fraction of 2^31.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probability(pub u32);

impl Probability {
    pub const ONE: Probability = Probability(1 << 31);

    /// Each edge's share where nothing is known of `edges` edges.
    pub fn even(edges: usize) -> Probability {
        Probability(Probability::ONE.0 / edges.max(1) as u32)
    }

    /// Scales weights so that they add up to one.
    pub fn normalize(weights: &mut [Probability]) {
        let sum: u64 = weights.iter().map(|weight| u64::from(weight.0)).sum();
        if sum == u64::from(Probability::ONE.0) {
            return;
        }
        let count = weights.len() as u64;
        for weight in weights {
            let (part, whole) = if sum == 0 { (1, count) } else { (u64::from(weight.0), sum) };
            weight.0 = ((part * u64::from(Probability::ONE.0) + whole / 2) / whole) as u32;
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct BlockFlags: u8 {
        const ADDRESS_TAKEN = 1;
        const LANDING_PAD = 1 << 1;
        const ASM_BRANCH_TARGET = 1 << 2;
        const FUNCLET_ENTRY = 1 << 3;
        const SCOPE_ENTRY = 1 << 4;
    }
}

impl BlockFlags {
    /// In the order in which they are printed.
    pub(super) const WORDS: [(BlockFlags, &str); 5] = [
        (BlockFlags::ADDRESS_TAKEN, "machine-block-address-taken"),
        (BlockFlags::LANDING_PAD, "landing-pad"),
        (BlockFlags::ASM_BRANCH_TARGET, "inlineasm-br-indirect-target"),
        (BlockFlags::FUNCLET_ENTRY, "ehfunclet-entry"),
        (BlockFlags::SCOPE_ENTRY, "ehscope-entry"),
    ];
}

#[derive(Clone, Debug, Default)]
pub struct Block<'a> {
    /// The IR block's name or number as it follows `%ir-block.`, or empty.
    pub ir_block: Cow<'a, str>,
    /// Likewise, the IR block whose address stands for this block.
    pub ir_address_taken: Cow<'a, str>,
    pub flags: BlockFlags,
    /// In bytes. Zero and one both mean none.
    pub alignment: u64,
    /// `bbsections` and `bb_id` as llc prints them, or empty.
    pub section: Cow<'a, str>,
    pub call_frame_size: u32,
    pub live_ins: Vec<(PhysReg, Lanes)>,
    /// A block is among its successor's `preds` once for each time that it lists it here.
    pub succs: SmallVec<[BlockId; 2]>,
    /// One for each of `succs`.
    pub probabilities: SmallVec<[Probability; 2]>,
    pub preds: SmallVec<[BlockId; 2]>,
    /// Where its label stands in the source, if it was read from there.
    pub source_offset: Option<u32>,
    pub(super) first: Option<InstId>,
    pub(super) last: Option<InstId>,
}

impl Block<'_> {
    pub fn is_landing_pad(&self) -> bool {
        self.flags.contains(BlockFlags::LANDING_PAD)
    }

    pub fn first(&self) -> Option<InstId> {
        self.first
    }

    pub fn last(&self) -> Option<InstId> {
        self.last
    }
}

impl Function<'_> {
    pub fn add_edge(&mut self, from: BlockId, to: BlockId, probability: Probability) {
        self.blocks[from].succs.push(to);
        self.blocks[from].probabilities.push(probability);
        self.blocks[to].preds.push(from);
    }

    /// The block that an operand names, target flags or not.
    pub fn block_of(&self, operand: &Operand) -> Option<BlockId> {
        match *operand {
            Operand::Symbol(symbol) => match &self.symbols[symbol].kind {
                SymbolKind::Flagged(inner) => inner.as_block(),
                _ => None,
            },
            _ => operand.as_block(),
        }
    }

    /// Whether control can run off the end of `block` into the next.
    pub fn may_fall_through(&self, block: BlockId) -> bool {
        let last = self.insts_rev(block).find(|&inst| !self[inst].opcode.is_debug());
        last.is_none_or(|last| !self.bundle_is(self.bundle_head(last), Props::BARRIER))
    }

    /// The successors that the instructions of `block` show, where `next` follows it in the layout.
    pub(super) fn evident_successors(&self, block: BlockId, next: Option<BlockId>) -> SmallVec<[BlockId; 2]> {
        let heads = self.heads(block).filter(|&inst| !self[inst].opcode.is_phi());
        let named = heads.flat_map(|inst| self.ops(inst)).filter_map(|operand| self.block_of(operand));
        let mut found = SmallVec::new();
        for target in named.chain(next.filter(|_| self.may_fall_through(block))) {
            if !found.contains(&target) {
                found.push(target);
            }
        }
        found
    }

    /// The first of the terminators that end `block`.
    pub fn first_terminator(&self, block: BlockId) -> Option<InstId> {
        let is_terminator = |&inst: &InstId| self.bundle_is(inst, Props::TERMINATOR);
        let heads = self.insts_rev(block).filter(|&inst| !self[inst].is_inside_bundle());
        heads.take_while(|inst| is_terminator(inst) || self[*inst].opcode.is_debug()).filter(is_terminator).last()
    }

    /// The instructions from the first terminator of `block` on, with debug instructions and members of bundles.
    pub fn terminators(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        std::iter::successors(self.first_terminator(block), |&inst| self.next(inst))
    }

    /// The phis that open `block`.
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.insts(block).take_while(|&inst| self[inst].opcode.is_phi())
    }

    /// Each input of a phi, with the block that it comes from.
    pub fn phi_inputs(&self, phi: InstId) -> impl DoubleEndedIterator<Item = (RegOperand, BlockId)> + Clone {
        self.ops(phi)[1..].chunks_exact(2).filter_map(|pair| Some((*pair[0].as_reg()?, pair[1].as_block()?)))
    }

    /// Whether `block` lists any part of `reg` among its live-ins.
    /// The block at which `inst` returns for the second time, if it is what `__builtin_setjmp` becomes.
    pub fn second_return(&self, inst: InstId) -> Option<BlockId> {
        let [Operand::Block(block), Operand::RegMask(_), ..] = self.ops(inst) else { return None };
        self.desc(inst).is(Props::TERMINATOR).then_some(*block)
    }

    pub fn is_live_in(&self, block: BlockId, reg: PhysReg) -> bool {
        self.blocks[block].live_ins.iter().any(|&(live, _)| self.target.overlap(live, reg))
    }
}
