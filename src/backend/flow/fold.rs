//! `branch-folder`: removes empty blocks and needless branches, and joins a block to its only predecessor.
//!
//! Unlike llc's, it does not merge the equal tails of blocks, which saves bytes but no time.

use index_vec::IndexVec;

use super::{branch_before, edit, has_other_entries, inherit_successors, jump, redirect, sole_exit};
use crate::analysis::Dominators;
use crate::backend::{build, units};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Place};
use crate::pass::Context;
use crate::target::Opcode;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    edit(function, context, |function, context| {
        bypass_empty_blocks(function, context);
        drop_needless_branches(function);
        super::drop_unreachable(function);
        join_blocks(function, context);
    })
}

/// The jump of a block that does nothing else, with its target.
fn bare_jump(function: &Function, block: BlockId) -> Option<(InstId, BlockId)> {
    let is_idle = |inst: InstId| function[inst].opcode.is_debug() || function[inst].opcode == Opcode::IMPLICIT_DEF;
    let (jump, to) = sole_exit(function, block).filter(|_| !has_other_entries(&function.blocks[block]))?;
    function.insts(block).all(|inst| inst == jump || is_idle(inst)).then_some((jump, to))
}

fn bypass_empty_blocks(function: &mut Function, context: &mut Context) {
    if !function.tables.jump_tables.is_empty() && !function.target.description.retargets_jump_tables {
        return;
    }
    // A forest whose roots are the blocks that stay.
    let mut leads_to: IndexVec<BlockId, BlockId> = function.blocks.indices().collect();
    for position in (1..function.layout.len()).rev() {
        let block = function.layout[position];
        let Some((jump, to)) = bare_jump(function, block) else { continue };
        let end = root(&mut leads_to, to);
        let defs: Vec<_> =
            function.insts(block).filter(|&inst| function[inst].opcode == Opcode::IMPLICIT_DEF).collect();
        let can_hoist = defs.is_empty() || function.blocks[block].preds.iter().all(|&pred| leads_to[pred] == pred);
        if end != block
            && can_hoist
            && context.decisions.allows_because(function, "bypass", jump, None, || format!("{block} is empty"))
        {
            leads_to[block] = end;
            hoist_undefined_values(function, block, &defs);
        }
    }
    for block in function.blocks.indices() {
        root(&mut leads_to, block);
    }
    for block in function.blocks.indices() {
        redirect(function, block, |to| leads_to[to]);
    }
    for entry in function.tables.jump_tables.iter_mut().flatten() {
        *entry = leads_to[*entry];
    }
}

/// Also makes every block on the way point at it.
fn root(leads_to: &mut IndexVec<BlockId, BlockId>, mut block: BlockId) -> BlockId {
    let mut end = block;
    while leads_to[end] != end {
        end = leads_to[end];
    }
    while block != end {
        block = std::mem::replace(&mut leads_to[block], end);
    }
    end
}

/// The registers that `block` declares undefined must still be defined on the way to the block after it.
fn hoist_undefined_values(function: &mut Function, block: BlockId, defs: &[InstId]) {
    for pred in function.blocks[block].preds.clone().into_iter().filter(|_| !defs.is_empty()) {
        let mut live = units::Units::new(function);
        live.start_at_end(function, pred);
        for reg in function.terminators(pred).flat_map(|inst| units::read(function, inst)) {
            live.set(reg, true);
        }
        for &def in defs {
            if !units::written(function, def).any(|reg| live.overlaps(reg)) {
                let copy = function.duplicate(def);
                function.insert(copy, Place::before_or_end(function.first_terminator(pred), pred));
            }
        }
    }
}

fn drop_needless_branches(function: &mut Function) {
    for block in function.blocks.indices() {
        let Some((jump, to)) = jump(function, block) else { continue };
        while let Some((branch, _)) = branch_before(function, jump).filter(|&(_, taken)| taken == to) {
            function.remove(branch);
        }
    }
}

fn join_blocks(function: &mut Function, context: &mut Context) {
    // In this order no instruction moves twice.
    for &block in Dominators::new(function).reverse_postorder() {
        while let Some((jump, to)) = sole_exit(function, block) {
            let is_private = function.blocks[to].preds.len() == 1 && !has_other_entries(&function.blocks[to]);
            let reason = || format!("only {block} leads to {to}");
            if !is_private
                || to == function.layout[0]
                || !context.decisions.allows_because(function, "append", jump, None, reason)
            {
                break;
            }
            function.remove(jump);
            build::move_rest(function, function.blocks[to].first(), block);
            inherit_successors(function, block, to);
            function.blocks[to].succs.clear();
            function.blocks[to].probabilities.clear();
        }
    }
}
