//! `block-placement`: orders the blocks so that the frequent edges fall through.
//!
//! Blocks are linked into chains, edge by edge, the one that saves most first. Falling through saves a taken branch,
//! and a whole jump if the block has no other successor to fall into. So the jump at the end of a loop is linked
//! before all else, which rotates the loop: its test comes last. Short targets of the jumps that remain are then
//! duplicated, and the blocks are ordered once more.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};

use super::{branch_before, duplicate, edit, invert, jump};
use crate::analysis::{Dominators, Frequencies, Loops, edge_probabilities};
use crate::mir::{BlockId, Diagnostic, Function};
use crate::pass::Context;

/// What taking a branch costs, where a jump instruction costs one more.
const TAKEN: f32 = 0.25;
/// Of two equal edges, the one that falls through already wins.
const INERTIA: f32 = 1.001;
/// Chains that run less often than this for each run of the function go last, and nothing is duplicated into them.
const COLD: f32 = 1.0 / 1000.0;
const MAX_DUPLICATED: usize = 4;
const LOOP_ALIGNMENT: u64 = 16;
/// A loop is aligned if at most this share of its first block's runs pass through the padding.
const PADDED_SHARE: f32 = 0.2;

type Weights = IndexVec<BlockId, f32>;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    edit(function, context, |function, context| {
        let dominators = Dominators::new(function);
        let frequencies = Frequencies::new(function, &dominators);
        let mut weights: Weights = function.blocks.indices().map(|block| frequencies[block]).collect();
        function.layout = order(function, context, &dominators, &weights);
        if !duplicate::wants_small_code(function) {
            if duplicate_targets(function, context, &mut weights) {
                function.rebuild_predecessors();
                function.layout = order(function, context, &Dominators::new(function), &weights);
            }
            align_loops(function, &weights);
        }
        jump_on_rarer_edges(function);
    })
}

fn share(function: &Function, from: BlockId, to: BlockId) -> f32 {
    edge_probabilities(function, from).find(|&(found, _)| found == to).map_or(0.0, |(_, share)| share)
}

/// The successors that `block` can be made to fall into.
fn followers(function: &Function, block: BlockId) -> [Option<BlockId>; 2] {
    let Some((jump, to)) = jump(function, block) else { return [None; 2] };
    [Some(to), branch_before(function, jump).map(|(_, taken)| taken).filter(|&taken| taken != to)]
}

struct Chains<'f> {
    function: &'f Function<'f>,
    weights: &'f Weights,
    /// Each block's position in the layout before this ordering.
    positions: IndexVec<BlockId, usize>,
    next: IndexVec<BlockId, Option<BlockId>>,
    is_first: IndexVec<BlockId, bool>,
    /// For the first block of a chain its last, and for the last its first.
    other_end: IndexVec<BlockId, BlockId>,
    /// The gain as the bits of a positive number, which order as the numbers do, and the edge.
    edges: BinaryHeap<(u32, Reverse<(BlockId, BlockId)>)>,
}

fn order(function: &Function, context: &mut Context, dominators: &Dominators, weights: &Weights) -> Vec<BlockId> {
    let count = function.blocks.len();
    let mut chains = Chains {
        function,
        weights,
        positions: index_vec![0; count],
        next: index_vec![None; count],
        is_first: index_vec![true; count],
        other_end: function.blocks.indices().collect(),
        edges: BinaryHeap::new(),
    };
    for (&block, position) in function.layout.iter().zip(0..) {
        chains.positions[block] = position;
    }
    for &block in dominators.reverse_postorder() {
        match followers(function, block) {
            // A conditional branch back to a loop's header is as it should be.
            [Some(back), Some(on)] | [Some(on), Some(back)]
                if dominators.dominates(back, block) && !dominators.dominates(on, block) =>
            {
                chains.offer(block, on, true)
            }
            [Some(a), Some(b)] => [a, b].into_iter().for_each(|to| chains.offer(block, to, false)),
            [only, _] => only.into_iter().for_each(|to| chains.offer(block, to, true)),
        }
    }
    while let Some((gain, Reverse((from, to)))) = chains.edges.pop() {
        let Some(last) = function.blocks[from].last().filter(|_| chains.may_link(from, to)) else { continue };
        if context
            .decisions
            .allows_because(function, "place", last, f32::from_bits(gain), || format!("{to} follows {from}"))
        {
            chains.link(from, to);
        }
    }
    chains.into_layout()
}

impl Chains<'_> {
    /// `saves_jump` says that `from` has no other successor to fall into. Its jump would be on its rarer edge.
    fn offer(&mut self, from: BlockId, to: BlockId, saves_jump: bool) {
        let shares = followers(self.function, from).into_iter().flatten().map(|to| share(self.function, from, to));
        let jumped = if saves_jump { shares.fold(1.0, f32::min) } else { 0.0 };
        let inertia = if self.positions[to] == self.positions[from] + 1 { INERTIA } else { 1.0 };
        let gain = self.weights[from] * (TAKEN * share(self.function, from, to) + jumped) * inertia;
        self.edges.push((gain.to_bits(), Reverse((from, to))));
    }

    fn may_link(&self, from: BlockId, to: BlockId) -> bool {
        self.next[from].is_none() && self.is_first[to] && self.other_end[from] != to && self.positions[to] != 0
    }

    fn link(&mut self, from: BlockId, to: BlockId) {
        let (first, last) = (self.other_end[from], self.other_end[to]);
        (self.other_end[first], self.other_end[last]) = (last, first);
        (self.next[from], self.is_first[to]) = (Some(to), false);
        for &rival in self.function.blocks[to].preds.iter().filter(|&&pred| pred != from) {
            if let [Some(a), Some(b)] = followers(self.function, rival)
                && (a == to || b == to)
            {
                self.offer(rival, if a == to { b } else { a }, true);
            }
        }
    }

    /// The chains keep the order of their earliest blocks, but for the cold ones.
    fn into_layout(self) -> Vec<BlockId> {
        let members = |first: BlockId| std::iter::successors(Some(first), |&block| self.next[block]);
        let mut firsts: Vec<BlockId> =
            self.function.layout.iter().copied().filter(|&block| self.is_first[block]).collect();
        firsts[1..].sort_by_cached_key(|&first| {
            let is_cold = members(first).all(|block| self.weights[block] < COLD);
            (is_cold, members(first).map(|block| self.positions[block]).min())
        });
        firsts.into_iter().flat_map(members).collect()
    }
}

/// Returns whether any block was duplicated.
fn duplicate_targets(function: &mut Function, context: &mut Context, weights: &mut Weights) -> bool {
    let mut has_changed = false;
    for position in 0..function.layout.len() {
        let (block, next) = (function.layout[position], function.layout.get(position + 1).copied());
        let Some(to) = followers(function, block)[0].filter(|&to| Some(to) != next && weights[block] >= COLD) else {
            continue;
        };
        let has_few_edges = function.blocks[to].succs.len() <= 3;
        if has_few_edges && duplicate::replace_jump(function, context, block, MAX_DUPLICATED).is_some() {
            weights[to] = (weights[to] - weights[block]).max(f32::MIN_POSITIVE);
            has_changed = true;
        }
    }
    has_changed
}

/// Where a block can fall into neither successor, its conditional branch takes the likelier.
fn jump_on_rarer_edges(function: &mut Function) {
    for position in 0..function.layout.len() {
        let block = function.layout[position];
        let Some((jump, to)) = jump(function, block) else { continue };
        let Some((branch, taken)) = branch_before(function, jump) else { continue };
        let falls_through = function.layout.get(position + 1).is_some_and(|next| [to, taken].contains(next));
        if !falls_through && share(function, block, to) > share(function, block, taken) {
            invert(function, branch, jump);
        }
    }
}

/// Aligns the block of each frequent loop that comes first in the layout.
fn align_loops(function: &mut Function, weights: &Weights) {
    if function.target.lowering().is_none() {
        return;
    }
    let loops = Loops::new(function, &Dominators::new(function));
    let mut is_met = index_vec![false; function.blocks.len()];
    for position in 1..function.layout.len() {
        let (before, block) = (function.layout[position - 1], function.layout[position]);
        let is_top = loops.header_of(block).is_some_and(|header| !std::mem::replace(&mut is_met[header], true));
        let falling_in = weights[before] * share(function, before, block);
        if is_top && weights[block] >= PADDED_SHARE && falling_in <= PADDED_SHARE * weights[block] {
            function.blocks[block].alignment = function.blocks[block].alignment.max(LOOP_ALIGNMENT);
        }
    }
}
