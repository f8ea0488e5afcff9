//! Changes to the set of blocks and to the edges between them.

use index_vec::{IndexVec, index_vec};

use super::{Block, BlockId, Function, InstId, Operand, Place, Probability, SymbolKind};
use crate::target::Branch;

impl Function<'_> {
    /// Lists the predecessors of each block in layout order, as reading the function would.
    pub fn rebuild_predecessors(&mut self) {
        for block in self.blocks.iter_mut() {
            block.preds.clear();
        }
        for &block in &self.layout {
            for successor in self.blocks[block].succs.clone() {
                self.blocks[successor].preds.push(block);
            }
        }
    }

    /// A new empty block, not yet in the layout, whose one successor is `target`. It is for splitting an edge.
    pub fn new_block_into(&mut self, target: BlockId) -> BlockId {
        let call_frame_size = self.blocks[target].call_frame_size;
        let block = self.blocks.push(Block { call_frame_size, ..Block::default() });
        self.add_edge(block, target, Probability::ONE);
        block
    }

    /// A jump that stems from `parent`, and is in no block.
    pub fn create_jump(&mut self, target: BlockId, parent: InstId) -> InstId {
        let operands = self.target.jump_operands().map(|arg| Operand::of_arg(arg).unwrap_or(Operand::Block(target)));
        self.create_whole(self.target.jump_opcode(), &operands.collect::<Vec<_>>(), parent)
    }

    /// Ends `block` with a jump that stems from `parent`. The edge is the caller's to add.
    pub fn add_jump(&mut self, block: BlockId, target: BlockId, parent: InstId) -> InstId {
        let jump = self.create_jump(target, parent);
        self.insert(jump, Place::End(block));
        jump
    }

    /// Makes each operand of `inst` that names a block name `replace` of it.
    pub fn retarget(&mut self, inst: InstId, replace: impl Fn(BlockId) -> BlockId) {
        for index in 0..self.ops(inst).len() {
            let operand = self.ops(inst)[index];
            let Some(block) = self.block_of(&operand).map(&replace) else { continue };
            self.ops_mut(inst)[index] = match operand {
                Operand::Symbol(old) => {
                    let mut symbol = self.symbols[old].clone();
                    symbol.kind = SymbolKind::Flagged(Operand::Block(block));
                    Operand::Symbol(self.symbols.push(symbol))
                }
                _ => Operand::Block(block),
            };
        }
    }

    /// Makes a conditional branch go to `target` where it fell through before.
    pub fn invert_branch(&mut self, inst: InstId, target: BlockId) {
        let Some(Branch::Conditional { opposite, condition }) = self.target.branch(&self.view(inst)) else {
            unreachable!("only conditional branches are inverted")
        };
        self[inst].opcode = opposite;
        if let Some((index, value)) = condition {
            self.ops_mut(inst)[index] = Operand::Imm(value);
        }
        self.retarget(inst, |_| target);
    }

    /// Deletes the blocks that `is_kept` rejects, and numbers the others in layout order. No instruction or edge
    /// of a kept block may name a deleted one.
    pub fn retain_blocks(&mut self, is_kept: impl Fn(BlockId) -> bool) {
        let mut numbers: IndexVec<BlockId, Option<BlockId>> = index_vec![None; self.blocks.len()];
        let mut blocks = IndexVec::new();
        for block in std::mem::take(&mut self.layout) {
            if is_kept(block) {
                numbers[block] = Some(blocks.push(std::mem::take(&mut self.blocks[block])));
            }
        }
        self.blocks = blocks;
        self.layout = self.blocks.indices().collect();
        let number = |block: BlockId| numbers[block].expect("a kept block");
        for inst in self.insts.indices() {
            if self.is_placed(inst) {
                let number = numbers[self.parent(inst)];
                self.links[inst].set_block(number);
            }
            if self.is_placed(inst) {
                self.retarget(inst, number);
            }
        }
        for block in self.blocks.iter_mut().flat_map(|block| &mut block.succs) {
            *block = number(*block);
        }
        self.rebuild_predecessors();
        for table in &mut self.tables.jump_tables {
            *table = table.iter().filter_map(|&block| numbers[block]).collect();
        }
        let links = &self.links;
        self.tables.call_sites.retain(|site| links[site.call].block().is_some());
        self.tables.called_globals.retain(|site| links[site.call].block().is_some());
    }
}
