//! Natural loops: a header and the blocks that reach one of its back edges without passing it.

use index_vec::{IndexVec, index_vec};

use super::Dominators;
use crate::mir::{BlockId, Function};

pub struct Loops {
    /// For a header, the header of the loop around its own; for any other block, that of its innermost loop.
    enclosing: IndexVec<BlockId, Option<BlockId>>,
    depths: IndexVec<BlockId, u32>,
}

/// How many loops each block is in.
pub fn loop_depths(function: &Function, dominators: &Dominators) -> IndexVec<BlockId, u32> {
    Loops::new(function, dominators).depths
}

impl Loops {
    pub fn new(function: &Function, dominators: &Dominators) -> Loops {
        let mut enclosing: IndexVec<BlockId, Option<BlockId>> = index_vec![None; function.blocks.len()];
        // A union-find forest in which a block's root is the header of the outermost loop found so far around it.
        let mut outermost: IndexVec<BlockId, BlockId> = function.blocks.indices().collect();
        let mut depths = index_vec![0; function.blocks.len()];
        let mut pending = Vec::new();
        for &header in dominators.reverse_postorder().iter().rev() {
            pending.extend(function.blocks[header].preds.iter().filter(|&&pred| dominators.dominates(header, pred)));
            depths[header] = u32::from(!pending.is_empty());
            while let Some(mut block) = pending.pop() {
                while outermost[block] != block {
                    outermost[block] = outermost[outermost[block]];
                    block = outermost[block];
                }
                if block != header && dominators.is_reachable(block) {
                    (enclosing[block], outermost[block]) = (Some(header), header);
                    pending.extend(&function.blocks[block].preds);
                }
            }
        }
        for &block in dominators.reverse_postorder() {
            depths[block] += enclosing[block].map_or(0, |header| depths[header]);
        }
        Loops { enclosing, depths }
    }

    /// How many loops `block` is in.
    pub fn depth(&self, block: BlockId) -> usize {
        self.depths[block] as usize
    }

    /// The header of the innermost loop that `block` is in.
    pub fn header_of(&self, block: BlockId) -> Option<BlockId> {
        let outer = self.enclosing[block];
        if self.depths[block] > outer.map_or(0, |header| self.depths[header]) { Some(block) } else { outer }
    }

    /// The headers of the loops that `block` is in, from the inside out.
    pub fn headers_around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.header_of(block), |&inner| self.enclosing[inner])
    }

    /// Whether `block` is in the loop of `header`, at any depth.
    pub fn contains(&self, header: BlockId, block: BlockId) -> bool {
        let steps = self.depth(block).checked_sub(self.depth(header));
        steps.and_then(|steps| self.headers_around(block).nth(steps)) == Some(header)
    }
}
