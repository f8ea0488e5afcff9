//! Choosing and splitting the critical edges into blocks with phis.

use rustc_hash::FxHashMap;

use super::LiveInputs;
use crate::analysis::Loops;
use crate::mir::{BlockId, Function, InstId, Reg};
use crate::pass::{Context, trace};
use crate::regalloc::branches::Exits;
use crate::regalloc::edge_splitting::{EdgeSplitter, JumpTables, Position};
use crate::regalloc::execution_mask::MaskChanges;
use crate::regalloc::placement;

struct Splitter<'s, 'a, 'p> {
    function: &'s mut Function<'a>,
    context: &'s mut Context<'p>,
    live: &'s mut LiveInputs,
    loops: Option<Loops>,
    masks: MaskChanges,
    edges: EdgeSplitter,
}

pub fn split_edges(function: &mut Function, context: &mut Context, live: &mut LiveInputs) {
    let loops = context.analyses.has_loops.then(|| Loops::new(function, &context.analyses.dominators(function)));
    let (edges, masks) = (EdgeSplitter::new(function, JumpTables::new(function)), MaskChanges::new(function));
    let layout = function.layout.clone();
    let mut splitter = Splitter { function, context, live, loops, masks, edges };
    for block in layout {
        splitter.split_into(block);
    }
    if splitter.edges.finish(function) {
        context.analyses.dominators = None;
    }
}

impl Splitter<'_, '_, '_> {
    fn split_into(&mut self, block: BlockId) {
        if placement::is_entered_early(self.function, block) {
            return;
        }
        // For each predecessor that was tried, the block that the phis now come from.
        let mut tried: FxHashMap<BlockId, BlockId> = FxHashMap::default();
        let phis: Vec<InstId> = self.function.phis(block).collect();
        let mut inputs = Vec::new();
        for &phi in &phis {
            inputs.extend(self.function.phi_inputs(phi));
            for (input, pred) in inputs.drain(..) {
                if !tried.contains_key(&pred)
                    && !self.masks.diverges(self.function, pred)
                    && self.is_worth_splitting(pred, block, input.reg)
                {
                    tried.insert(pred, self.split(pred, block, phi).unwrap_or(pred));
                }
            }
        }
        for &phi in phis.iter().filter(|_| !tried.is_empty()) {
            self.function.retarget(phi, |pred| tried.get(&pred).copied().unwrap_or(pred));
            let moved = self.function.phi_inputs(phi).filter(|(_, pred)| self.live.successors.contains_key(pred));
            self.live.pairs.extend(moved.filter_map(|(input, pred)| Some((input.reg.virt()?, pred))));
        }
    }

    /// A copy of `reg` at the end of `pred` can only be coalesced if `reg` dies there. If `reg` lives on into
    /// `block`, it would not die on the edge either, but the copy is still better kept out of a loop that it leaves.
    fn is_worth_splitting(&self, pred: BlockId, block: BlockId, reg: Reg) -> bool {
        let (tuning, successors) = (self.context.tuning, &self.function.blocks[pred].succs);
        if successors.len() < 2 || successors.iter().filter(|&&successor| successor == block).count() != 1 {
            return false;
        }
        let outlives = self.live.outlives(self.function, reg, pred);
        let is_candidate = outlives || tuning.no_phi_elim_live_out_early_exit;
        if !is_candidate || tuning.phi_elim_split_all_critical_edges {
            return is_candidate;
        }
        let inner = self.loops.as_ref().and_then(|loops| Some((loops, loops.header_of(pred)?)));
        let is_back_edge = pred == block || inner.is_some_and(|(_, header)| header == block);
        let leaves_loop = || inner.is_some_and(|(loops, header)| !loops.contains(header, block));
        !is_back_edge && (outlives && !self.live.is_live_in(reg, block) || leaves_loop())
    }

    fn split(&mut self, pred: BlockId, block: BlockId, phi: InstId) -> Option<BlockId> {
        let function = &mut *self.function;
        let exits = if self.edges.jump_tables().is_owner(pred) { None } else { Some(Exits::of(function, pred)?) };
        let reason = || format!("a copy for a phi of {block} would run on the other edges from {pred} too");
        if !self.context.decisions.allows_because(
            function,
            "split",
            function.blocks[pred].last().unwrap_or(phi),
            None,
            reason,
        ) {
            return None;
        }
        let (follower, location) = (self.edges.follower(pred), Exits::location(function, pred));
        let falls_into = follower.filter(|follower| function.blocks[pred].succs.contains(follower));
        let middle = self.edges.split(function, (pred, block), Position::After(pred));
        trace!(self.context.decisions, "splitting the edge from {pred} to {block} with {middle}");
        if let Some(exits) = exits {
            exits.fall_into(function, pred, (block, middle), falls_into);
        }
        if follower != Some(block) {
            let jump = function.add_jump(middle, block, phi);
            function[jump].debug_location = location;
        }
        self.live.successors.insert(middle, block);
        Some(middle)
    }
}
