//! `phi-node-elimination`: replaces each phi by a copy from a new register, which each predecessor writes.
//!
//! Where liveness is known, critical edges are split first if a copy before them could not be coalesced.

mod lower;
mod split;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Mode;
use super::block_liveness::Events;
use crate::analysis::LiveBlocks;
use crate::mir::{BlockId, Diagnostic, Function, Properties, Reg, VReg};
use crate::pass::Context;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mode = Mode::enter(context);
    if function.layout.iter().any(|&block| function.phis(block).next().is_some()) {
        let mut live = (mode != Mode::Blind).then(|| LiveInputs::new(function));
        if let Some(live) = live.as_mut().filter(|_| !context.tuning.disable_phi_elim_edge_splitting) {
            split::split_edges(function, context, live);
        }
        lower::lower_phis(function, context, live.as_ref().filter(|_| mode == Mode::Variables))?;
    }
    function.properties = (function.properties - Properties::IS_SSA) | Properties::NO_PHIS;
    Ok(())
}

/// The blocks that each input of a phi is live into. Being read by a block's phis does not count for that block.
struct LiveInputs {
    pairs: FxHashSet<(VReg, BlockId)>,
    /// For each block on a split edge, its successor. All that is live into that is live into it too.
    successors: FxHashMap<BlockId, BlockId>,
}

impl LiveInputs {
    fn new(function: &Function) -> LiveInputs {
        let mut inputs = FixedBitSet::with_capacity(function.vregs.len());
        let mut asked = FixedBitSet::with_capacity(function.blocks.len());
        for phi in function.layout.iter().flat_map(|&block| function.phis(block)) {
            for (input, pred) in function.phi_inputs(phi) {
                inputs.extend(input.reg.virt().map(VReg::index));
                asked.insert(pred.index());
            }
        }
        // Only the successors of those predecessors are ever asked about.
        let successors = asked.ones().flat_map(|pred| &function.blocks[BlockId::new(pred)].succs);
        let asked: FixedBitSet = successors.map(|block| block.index()).collect();
        let (events, mut walk, mut pairs) = (Events::new(function), LiveBlocks::new(function), FxHashSet::default());
        for reg in inputs.ones().map(VReg::new) {
            events.walk(function, reg, &mut walk);
            pairs
                .extend(walk.live_in().iter().filter(|block| asked.contains(block.index())).map(|&block| (reg, block)));
        }
        LiveInputs { pairs, successors: FxHashMap::default() }
    }

    fn is_live_in(&self, reg: Reg, block: BlockId) -> bool {
        let holds = |block: &BlockId| reg.virt().is_some_and(|reg| self.pairs.contains(&(reg, *block)));
        holds(&block) || self.successors.get(&block).is_some_and(holds)
    }

    /// Whether something other than the phis of its successors needs `reg` after `block`.
    fn outlives(&self, function: &Function, reg: Reg, block: BlockId) -> bool {
        function.blocks[block].succs.iter().any(|&successor| self.is_live_in(reg, successor))
    }
}
