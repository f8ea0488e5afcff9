//! Choosing and splitting the critical edges into blocks with phis.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::LiveInputs;
use super::branches::{self, Exits};
use crate::analysis::{Loops, Mentions};
use crate::mir::{BlockId, Function, InstId, Reg};
use crate::passes::Context;
use crate::passes::allocation::execution_mask::MaskChanges;
use crate::passes::allocation::placement;
use crate::passes::context::trace;

struct Splitter<'s, 'a, 'p> {
    function: &'s mut Function<'a>,
    context: &'s mut Context<'p>,
    live: &'s mut LiveInputs,
    loops: Option<Loops>,
    masks: MaskChanges,
    /// The layout, as the block after each. `Function::layout` and the predecessors are stale until the end.
    followers: IndexVec<BlockId, Option<BlockId>>,
    /// The jump table of each block that is the only one to dispatch on its table.
    jump_tables: FxHashMap<BlockId, usize>,
}

pub fn split_edges(function: &mut Function, context: &mut Context, live: &mut LiveInputs) {
    let loops = context.has_loops.then(|| Loops::new(function, &context.dominators(function)));
    let mut followers = index_vec![None; function.blocks.len()];
    function.layout.windows(2).for_each(|pair| followers[pair[0]] = Some(pair[1]));
    let (jump_tables, layout) = (private_jump_tables(function), function.layout.clone());
    let masks = MaskChanges::new(function);
    let mut splitter = Splitter { function, context, live, loops, masks, followers, jump_tables };
    layout.iter().for_each(|&block| splitter.split_into(block));
    let followers = splitter.followers;
    if !live.successors.is_empty() {
        function.layout = std::iter::successors(layout.first().copied(), |&block| followers[block]).collect();
        function.rebuild_predecessors();
        context.dominators = None;
    }
}

/// The jump table of each block that is the only one to dispatch on its table.
pub fn private_jump_tables(function: &Function) -> FxHashMap<BlockId, usize> {
    if function.tables.jump_tables.is_empty() || !function.target.retargets_jump_tables() {
        return FxHashMap::default();
    }
    let mentions = Mentions::new(function);
    let table_of = |block: BlockId| branches::jump_table(function, &mentions, block);
    // Any other block that dispatches on the table is a predecessor of each of its entries.
    let is_private = |block: BlockId, table: usize| {
        function.tables.jump_tables[table].first().is_some_and(|&entry| {
            let mut others = function.blocks[entry].preds.iter().copied().filter(|&pred| pred != block);
            others.all(|pred| table_of(pred).map_or_else(|| Exits::of(function, pred).is_some(), |used| used != table))
        })
    };
    let dispatching = function.layout.iter().filter_map(|&block| Some((block, table_of(block)?)));
    dispatching.filter(|&(block, table)| is_private(block, table)).collect()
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
        let table = self.jump_tables.get(&pred).copied();
        let exits = if table.is_some() { None } else { Some(Exits::of(function, pred)?) };
        let reason = || format!("a copy for a phi of {block} would run on the other edges from {pred} too");
        if !self.context.allows_because(function, "split", function.blocks[pred].last().unwrap_or(phi), None, reason) {
            return None;
        }
        let middle = function.new_block_into(block);
        function.blocks[middle].live_ins = function.blocks[block].live_ins.clone();
        trace!(self.context, "splitting the edge from {pred} to {block} with {middle}");
        let follower = self.followers[pred].replace(middle);
        self.followers.push(follower);
        let location = Exits::location(function, pred);
        exits.into_iter().for_each(|exits| exits.redirect(function, pred, (block, middle), follower));
        let entries = table.into_iter().zip(Some(&mut function.tables.jump_tables)).flat_map(|(at, all)| &mut all[at]);
        let targets = function.blocks[pred].succs.iter_mut().chain(entries);
        targets.filter(|target| **target == block).for_each(|target| *target = middle);
        if follower != Some(block) {
            let jump = function.add_jump(middle, block, phi);
            function[jump].debug_location = location;
        }
        self.live.successors.insert(middle, block);
        Some(middle)
    }
}
