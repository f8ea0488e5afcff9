//! The passes that change the blocks of allocated code, and what they share.
//!
//! Each first gives every block that falls through a jump, so that the order of the blocks means nothing while it
//! works. At the end it takes out the jumps that the order makes needless.

pub mod duplicate;
pub mod fold;
pub mod placement;

use index_vec::index_vec;
use rustc_hash::FxHashMap;

use super::build::Writer;
use super::require_allocated;
use crate::mir::{Block, BlockId, Diagnostic, Function, InstId, Operand};
use crate::pass::Context;
use crate::target::{Branch, Props};

/// Runs `change` between the two steps that all these passes share, and drops the blocks that it leaves unreachable.
fn edit<'a>(
    function: &mut Function<'a>,
    context: &mut Context,
    change: impl FnOnce(&mut Function<'a>, &mut Context),
) -> Result<(), Diagnostic> {
    require_allocated(function, context)?;
    let has_sections = function.blocks.iter().any(|block| !block.section.is_empty());
    if function.optnone
        || has_sections
        || !function.frame.save_points.is_empty()
        || function.all_insts().next().is_none()
    {
        return Ok(());
    }
    add_jumps(function);
    change(function, context);
    drop_unreachable(function);
    remove_jumps(function);
    context.analyses.dominators = None;
    Ok(())
}

/// Whether control can get there other than by the branches and jump tables of the function.
fn has_other_entries(block: &Block) -> bool {
    !block.flags.is_empty() || !block.ir_address_taken.is_empty()
}

fn kind(function: &Function, inst: InstId) -> Option<Branch> {
    let is_candidate = function.desc(inst).is(Props::BRANCH) && !function[inst].is_inside_bundle();
    is_candidate.then(|| function.target.branch(&function.view(inst))).flatten()
}

fn target(function: &Function, inst: InstId) -> Option<BlockId> {
    function.ops(inst).iter().find_map(|operand| function.block_of(operand))
}

/// Whether `block` leaves only by branches that name their targets.
pub(super) fn only_branches(function: &Function, block: BlockId) -> bool {
    function.terminators(block).all(|inst| kind(function, inst).is_some())
}

/// The jump that ends `block`, with its target.
fn jump(function: &Function, block: BlockId) -> Option<(InstId, BlockId)> {
    let last = function.blocks[block].last().filter(|&last| kind(function, last) == Some(Branch::Jump))?;
    Some((last, target(function, last)?))
}

/// The conditional branch just before `jump`, with its target.
fn branch_before(function: &Function, jump: InstId) -> Option<(InstId, BlockId)> {
    let branch = function.previous(jump)?;
    matches!(kind(function, branch)?, Branch::Conditional { .. }).then_some((branch, target(function, branch)?))
}

/// Makes a conditional branch and the jump after it trade targets.
fn invert(function: &mut Function, branch: InstId, jump: InstId) {
    if let (Some(taken), Some(otherwise)) = (target(function, branch), target(function, jump)) {
        function.invert_branch(branch, otherwise);
        function.retarget(jump, |_| taken);
    }
}

pub(super) fn add_jump(function: &mut Function, block: BlockId, to: BlockId) {
    let opcode = function.target.jump_opcode();
    let location = function.terminators(block).next().and_then(|inst| function[inst].debug_location);
    if let Some(mut writer) = Writer::before(function, None, block) {
        writer.location = location;
        writer.add_plain(opcode, Operand::Block(to));
    }
}

pub(super) fn add_jumps(function: &mut Function) {
    for position in 1..function.layout.len() {
        let (block, next) = (function.layout[position - 1], function.layout[position]);
        let leads_there = function.blocks[block].succs.contains(&next) && !function.blocks[next].is_landing_pad();
        if leads_there && function.may_fall_through(block) {
            add_jump(function, block, next);
        }
    }
}

pub(super) fn remove_jumps(function: &mut Function) {
    for position in 1..function.layout.len() {
        let (block, next) = (function.layout[position - 1], function.layout[position]);
        let Some((jump, to)) = jump(function, block) else { continue };
        match branch_before(function, jump) {
            _ if to == next => {}
            Some((branch, taken)) if taken == next => invert(function, branch, jump),
            _ => continue,
        }
        function.remove(jump);
    }
}

/// Leads each edge of `block` to `replace` of its target. Edges that then meet become one. Jump tables and the lists
/// of predecessors are left to the caller.
pub(super) fn redirect(function: &mut Function, block: BlockId, replace: impl Fn(BlockId) -> BlockId) {
    if function.blocks[block].succs.iter().all(|&to| replace(to) == to) {
        return;
    }
    for inst in function.insts(block).collect::<Vec<_>>() {
        function.retarget(inst, &replace);
    }
    let block = &mut function.blocks[block];
    let mut positions = FxHashMap::default();
    for (old, share) in std::mem::take(&mut block.succs).into_iter().zip(std::mem::take(&mut block.probabilities)) {
        let position = *positions.entry(replace(old)).or_insert(block.succs.len());
        if position == block.succs.len() {
            block.succs.push(replace(old));
            block.probabilities.push(share);
        } else {
            block.probabilities[position].0 = block.probabilities[position].0.saturating_add(share.0);
        }
    }
}

/// Also numbers the blocks in their order. A block whose address is taken stays, as a symbol stands for it.
fn drop_unreachable(function: &mut Function) {
    let mut is_kept = index_vec![false; function.blocks.len()];
    let is_root = |&block: &BlockId| block == function.layout[0] || has_other_entries(&function.blocks[block]);
    let mut pending: Vec<BlockId> = function.layout.iter().copied().filter(is_root).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_kept[block], true) {
            let operands = function.insts(block).flat_map(|inst| function.ops(inst));
            pending.extend(operands.filter_map(|operand| function.block_of(operand)));
            pending.extend_from_slice(&function.blocks[block].succs);
        }
    }
    function.retain_blocks(|block| is_kept[block]);
}

/// Gives `block`, whose jump to `from` has been removed, the successors of `from`.
fn inherit_successors(function: &mut Function, block: BlockId, from: BlockId) {
    function.blocks[block].succs = function.blocks[from].succs.clone();
    function.blocks[block].probabilities = function.blocks[from].probabilities.clone();
}

/// The jump and its target, if `block` has no other way out.
fn sole_exit(function: &Function, block: BlockId) -> Option<(InstId, BlockId)> {
    let is_alone = |&(jump, to): &(InstId, BlockId)| {
        function.blocks[block].succs[..] == [to] && to != block && function.first_terminator(block) == Some(jump)
    };
    jump(function, block).filter(is_alone)
}
