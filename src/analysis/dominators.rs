//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy.

use index_vec::{IndexVec, index_vec};

use crate::mir::{BlockId, Function};

const UNREACHABLE: u32 = u32::MAX;

pub struct Dominators {
    /// The blocks that the entry reaches, in reverse postorder.
    order: Vec<BlockId>,
    /// Each block's position in `order`.
    rank: IndexVec<BlockId, u32>,
    /// By rank: the block's number in a preorder walk of the tree, and the size of its subtree.
    subtree: Vec<(u32, u32)>,
}

impl Dominators {
    pub fn new(function: &Function) -> Dominators {
        let order = reverse_postorder(function);
        let mut rank = index_vec![UNREACHABLE; function.blocks.len()];
        for (&block, position) in order.iter().zip(0..) {
            rank[block] = position;
        }
        let parents = immediate_dominators(function, &order, &rank);
        let mut subtree = vec![(0, 1); order.len()];
        for child in (1..order.len()).rev() {
            subtree[parents[child] as usize].1 += subtree[child].1;
        }
        // A parent comes before its children, and hands out the numbers after its own.
        let mut next_free = vec![1; order.len()];
        for child in 1..order.len() {
            let number = next_free[parents[child] as usize];
            next_free[parents[child] as usize] += subtree[child].1;
            (subtree[child].0, next_free[child]) = (number, number + 1);
        }
        Dominators { order, rank, subtree }
    }

    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.order
    }

    /// The position in reverse postorder. A block comes after all that dominate it; unreachable ones come last.
    pub fn rank(&self, block: BlockId) -> u32 {
        self.rank[block]
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.rank[block] != UNREACHABLE
    }

    /// A reachable block dominates itself. An unreachable one neither dominates nor is dominated.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let span = |block: BlockId| self.subtree.get(self.rank[block] as usize);
        span(above).zip(span(below)).is_some_and(|(&(first, size), (number, _))| (first..first + size).contains(number))
    }
}

fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = index_vec![false; function.blocks.len()];
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut stack: Vec<_> =
        function.layout.iter().take(1).map(|&entry| (entry, function.blocks[entry].succs.iter())).collect();
    while let Some((block, successors)) = stack.last_mut() {
        seen[*block] = true;
        match successors.find(|&&successor| !seen[successor]) {
            Some(&next) => stack.push((next, function.blocks[next].succs.iter())),
            None => order.extend(stack.pop().map(|(block, _)| block)),
        }
    }
    order.reverse();
    order
}

/// From rank to rank. The entry is its own.
fn immediate_dominators(function: &Function, order: &[BlockId], rank: &IndexVec<BlockId, u32>) -> Vec<u32> {
    let mut parents = vec![UNREACHABLE; order.len()];
    for entry in parents.iter_mut().take(1) {
        *entry = 0;
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (position, &block) in order.iter().enumerate().skip(1) {
            let meet = |mut a: u32, mut b: u32| {
                while a != b {
                    if a > b { a = parents[a as usize] } else { b = parents[b as usize] }
                }
                a
            };
            let settled = |&pred: &u32| parents.get(pred as usize).is_some_and(|&parent| parent != UNREACHABLE);
            // Later predecessors first: in a long chain each then costs one step up the tree.
            let parent = function.blocks[block]
                .preds
                .iter()
                .rev()
                .map(|&pred| rank[pred])
                .filter(settled)
                .reduce(meet)
                .unwrap_or(0);
            changed |= std::mem::replace(&mut parents[position], parent) != parent;
        }
    }
    parents
}
