//! Putting new blocks on edges. The caller chooses where each is laid out, and gives it its code and its jump.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::branches::{self, Exits};
use crate::analysis::Mentions;
use crate::mir::{BlockFlags, BlockId, Function, InstId, Probability};

/// Where a new block is laid out.
#[derive(Clone, Copy)]
pub enum Position {
    After(BlockId),
    Last,
}

/// `Function::layout` and the lists of predecessors are stale from the first split until [`EdgeSplitter::finish`].
pub struct EdgeSplitter {
    /// The layout, as the block after each.
    followers: IndexVec<BlockId, Option<BlockId>>,
    last: Vec<BlockId>,
    jump_tables: JumpTables,
    has_split: bool,
}

/// The jump table of each block that is the only one to dispatch on its table. Only those can be led elsewhere.
#[derive(Clone, Default)]
pub struct JumpTables(FxHashMap<BlockId, usize>);

impl JumpTables {
    /// It follows the address from the branch to the table, so it needs virtual registers.
    pub fn new(function: &Function) -> JumpTables {
        if function.tables.jump_tables.is_empty() || !function.target.description.retargets_jump_tables {
            return JumpTables::default();
        }
        let mentions = Mentions::new(function);
        let table_of = |block: BlockId| branches::jump_table(function, &mentions, block);
        // Any other block that dispatches on the table is a predecessor of each of its entries.
        let is_private = |block: BlockId, table: usize| {
            let is_apart = |pred: BlockId| {
                table_of(pred).map_or_else(|| Exits::of(function, pred).is_some(), |used| used != table)
            };
            function.tables.jump_tables[table].first().is_some_and(|&entry| {
                function.blocks[entry].preds.iter().copied().filter(|&pred| pred != block).all(is_apart)
            })
        };
        let dispatching = function.layout.iter().filter_map(|&block| Some((block, table_of(block)?)));
        JumpTables(dispatching.filter(|&(block, table)| is_private(block, table)).collect())
    }

    pub fn is_owner(&self, block: BlockId) -> bool {
        self.0.contains_key(&block)
    }
}

impl EdgeSplitter {
    pub fn new(function: &Function, jump_tables: JumpTables) -> EdgeSplitter {
        let mut followers = index_vec![None; function.blocks.len()];
        for pair in function.layout.windows(2) {
            followers[pair[0]] = Some(pair[1]);
        }
        EdgeSplitter { followers, last: Vec::new(), jump_tables, has_split: false }
    }

    /// The block that is laid out after `block` now, unless that is one of those at the end.
    pub fn follower(&self, block: BlockId) -> Option<BlockId> {
        self.followers[block]
    }

    pub fn jump_tables(&self) -> &JumpTables {
        &self.jump_tables
    }

    /// Leads the terminators of `from`, and its jump table, to a new block in the place of `to`.
    pub fn split(&mut self, function: &mut Function, (from, to): (BlockId, BlockId), position: Position) -> BlockId {
        let middle = self.add_block(function, to, position);
        let mut next = function.first_terminator(from);
        while let Some(inst) = next {
            function.retarget(inst, |block| if block == to { middle } else { block });
            next = function.next(inst);
        }
        let table = self.jump_tables.0.get(&from).map(|&table| &mut function.tables.jump_tables[table]);
        for target in function.blocks[from].succs.iter_mut().chain(table.into_iter().flatten()) {
            if *target == to {
                *target = middle;
            }
        }
        middle
    }

    /// Leads an `asm goto` to a new block in the place of `to`. With `keeps_edge`, its block has another way there.
    pub fn split_asm_edge(&mut self, function: &mut Function, asm: InstId, to: BlockId, keeps_edge: bool) -> BlockId {
        let (from, middle) = (function.parent(asm), self.add_block(function, to, Position::Last));
        function.blocks[middle].flags |= BlockFlags::ASM_BRANCH_TARGET | BlockFlags::ADDRESS_TAKEN;
        function.retarget(asm, |block| if block == to { middle } else { block });
        if keeps_edge {
            function.add_edge(from, middle, Probability(0));
        } else {
            for target in function.blocks[from].succs.iter_mut().filter(|target| **target == to) {
                *target = middle;
            }
        }
        middle
    }

    fn add_block(&mut self, function: &mut Function, to: BlockId, position: Position) -> BlockId {
        debug_assert!(!function.blocks[to].is_landing_pad(), "the unwinder cannot be led to another block");
        let middle = function.new_block_into(to);
        function.blocks[middle].live_ins = function.blocks[to].live_ins.clone();
        let follower = match position {
            Position::After(block) => self.followers[block].replace(middle),
            Position::Last => {
                self.last.push(middle);
                None
            }
        };
        assert_eq!(self.followers.push(follower), middle, "no other block is added while edges are split");
        self.has_split = true;
        middle
    }

    /// Returns whether any edge was split.
    pub fn finish(self, function: &mut Function) -> bool {
        if self.has_split {
            let in_place = std::iter::successors(function.layout.first().copied(), |&block| self.followers[block]);
            function.layout = in_place.chain(self.last).collect();
            function.rebuild_predecessors();
        }
        self.has_split
    }
}
