//! Blocks: which need a label, and the comments that name them and their loops.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};

use super::Lowering;
use crate::analysis::{Dominators, Loops};
use crate::backend::emit::statement::{Label, Statement, Writer};
use crate::mir::{BlockFlags, BlockId, Diagnostic, Function, InstId, names};
use crate::target::{Opcode, Props};

impl Lowering<'_> {
    pub(super) fn label_of(&self, block: BlockId) -> Label {
        Label::Block(self.number, block.raw())
    }

    pub(super) fn blocks(&mut self) -> Result<(), Diagnostic> {
        let function = self.function;
        let labelled = labelled_blocks(function);
        let nest = self.writer.is_verbose().then(|| LoopNest::new(function, self.number));
        self.label_removed_blocks();
        let last_code = last_code(function);
        let mut has_more_code = last_code.is_some();
        for &block in &function.layout {
            self.start_block(block, labelled.contains(block.index()), nest.as_ref());
            for inst in function.insts(block) {
                // A rule for the address after the last instruction would lie outside the function.
                if has_more_code || function[inst].opcode != Opcode::CFI_INSTRUCTION {
                    self.instruction(inst).map_err(|message| function.error_at(inst, message))?;
                }
                has_more_code &= Some(inst) != last_code;
            }
        }
        Ok(())
    }

    fn address_label(&self, block: BlockId) -> Option<Label> {
        let taken = Some(&*self.function.blocks[block].ir_address_taken).filter(|name| !name.is_empty())?;
        self.program.block_label(self.symbol.spelling, taken)
    }

    /// Data may hold the address of an IR block that has no code.
    fn label_removed_blocks(&mut self) {
        let present = self.function.layout.iter().filter_map(|&block| self.address_label(block));
        let present: rustc_hash::FxHashSet<_> = present.collect();
        for label in self.program.block_labels(self.symbol.spelling).iter().filter(|label| !present.contains(label)) {
            self.writer.comment(format_args!("Address taken block that was later removed"));
            self.writer.write(Statement::Label(label));
        }
    }

    fn start_block(&mut self, id: BlockId, is_labelled: bool, nest: Option<&LoopNest>) {
        let block = &self.function.blocks[id];
        let is_asm_target = block.flags.contains(BlockFlags::ASM_BRANCH_TARGET);
        self.writer.write(Statement::Align(block.alignment.max(1)));
        let address = self.address_label(id);
        if address.is_some() || block.flags.contains(BlockFlags::ADDRESS_TAKEN) {
            self.writer.comment(format_args!("Block address taken"));
        } else if is_asm_target {
            self.writer.comment(format_args!("Inline asm indirect target"));
        }
        for label in address.iter() {
            self.writer.write(Statement::Label(label));
        }
        if !block.ir_block.is_empty() && !names::is_number(&block.ir_block) {
            self.writer.comment(format_args!("%{}", block.ir_block));
        }
        if let Some(nest) = &nest {
            nest.describe(id, self.writer);
        }
        if is_asm_target {
            self.writer.comment(format_args!("Label of block must be emitted"));
        }
        if is_labelled {
            self.writer.write(Statement::Label(&self.label_of(id)));
        } else if self.writer.is_verbose() {
            self.writer.write(Statement::Remark(format_args!("# {id}:")));
        }
    }
}

fn last_code(function: &Function) -> Option<InstId> {
    let mut insts = function.layout.iter().rev().flat_map(|&block| function.insts_rev(block));
    insts.find(|&inst| !function.desc(inst).is(Props::META))
}

/// Those that something names, and those that are reached by more than running off the block before.
fn labelled_blocks(function: &Function) -> FixedBitSet {
    let mut labelled = FixedBitSet::with_capacity(function.blocks.len());
    let named = function.all_insts().flat_map(|inst| function.ops(inst)).filter_map(|op| function.block_of(op));
    labelled.extend(named.chain(function.tables.jump_tables.iter().flatten().copied()).map(BlockId::index));
    let previous = [None].into_iter().chain(function.layout.iter().copied().map(Some));
    for (&id, previous) in function.layout.iter().zip(previous) {
        let block = &function.blocks[id];
        let is_fallen_into = |pred: BlockId| {
            let mut terminators =
                function.insts_rev(pred).map(|inst| function.desc(inst)).take_while(|desc| desc.is(Props::TERMINATOR));
            Some(pred) == previous && terminators.all(|desc| desc.is(Props::BRANCH) && !desc.is(Props::INDIRECT_BRANCH))
        };
        if !block.preds.iter().copied().all(is_fallen_into) || block.flags.contains(BlockFlags::ASM_BRANCH_TARGET) {
            labelled.insert(id.index());
        }
    }
    labelled
}

/// A header lists the loops around and inside its own, indented by their depth. Without a bound, that text would grow
/// with the cube of the depth.
const DEEPEST_LISTED: usize = 32;

struct LoopNest {
    loops: Loops,
    /// For each header, those of the loops just inside its own.
    children: IndexVec<BlockId, Vec<BlockId>>,
    function_number: u32,
}

impl LoopNest {
    fn new(function: &Function, function_number: u32) -> LoopNest {
        let dominators = Dominators::new(function);
        let loops = Loops::new(function, &dominators);
        let mut children = index_vec![Vec::new(); function.blocks.len()];
        for &header in dominators.reverse_postorder().iter().filter(|&&block| loops.header_of(block) == Some(block)) {
            if let Some(parent) = loops.headers_around(header).nth(1) {
                children[parent].push(header);
            }
        }
        LoopNest { loops, children, function_number }
    }

    fn describe(&self, block: BlockId, writer: &mut dyn Writer) {
        let Some(header) = self.loops.header_of(block) else { return };
        let (number, depth) = (self.function_number, self.loops.depth(block));
        if header != block || depth > DEEPEST_LISTED {
            return writer.comment(format_args!("  in Loop: Header=BB{number}_{} Depth={depth}", header.index()));
        }
        let parents: Vec<_> = self.loops.headers_around(block).skip(1).collect();
        for (parent, level) in parents.iter().rev().zip(1..) {
            writer.comment(format_args!(
                "{:1$}Parent Loop BB{number}_{2} Depth={level}",
                "",
                2 * level,
                parent.index()
            ));
        }
        let inner = if self.children[block].is_empty() { "Inner " } else { "" };
        writer.comment(format_args!("=>{:1$}This {inner}Loop Header: Depth={depth}", "", 2 * depth - 2));
        let inside = |header: BlockId, level: usize| {
            let listed = if level < DEEPEST_LISTED { &self.children[header][..] } else { &[] };
            listed.iter().rev().map(move |&child| (child, level + 1))
        };
        let mut pending: Vec<_> = inside(block, depth).collect();
        while let Some((child, level)) = pending.pop() {
            writer.comment(format_args!("{:1$}Child Loop BB{number}_{2} Depth {level}", "", 2 * level, child.index()));
            pending.extend(inside(child, level));
        }
    }
}
