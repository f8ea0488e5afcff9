//! Edits of the control-flow graph. Each changes the lists of successors, and `settle` makes the branches follow.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::code::remove_bundle;
use super::steps::Picker;
use crate::analysis::Dominators;
use crate::mir::{BlockFlags, BlockId, Function, InstId, Operand, Place, Probability};
use crate::target::{Opcode, Props};

type Marks = IndexVec<BlockId, bool>;

/// An edge into a deleted block leads on to the nearest block beyond it that stays.
pub fn blocks(function: &mut Function, picker: &mut Picker) {
    let mut is_gone = index_vec![false; function.blocks.len()];
    for &block in &function.layout[1..] {
        is_gone[block] = picker.takes_weighing(function.insts(block).count() + 1);
    }
    bypass(function, &is_gone);
}

pub fn edges(function: &mut Function, picker: &mut Picker) {
    let mut is_changed = false;
    for block in function.layout.clone() {
        let cut = picker.among(function.blocks[block].succs.clone());
        redirect(function, block, |target| Some(target).filter(|target| !cut.contains(target)));
        is_changed |= !cut.is_empty();
    }
    if is_changed {
        settle(function);
    }
}

/// Appends a block to its one predecessor, if that leads nowhere else.
pub fn merges(function: &mut Function, picker: &mut Picker) {
    let is_sole = |&block: &BlockId| {
        let leads_only_here = |pred: BlockId| pred != block && function.blocks[pred].succs.len() == 1;
        matches!(function.blocks[block].preds[..], [pred] if leads_only_here(pred)) && !is_side_entry(function, block)
    };
    let chosen = picker.among(function.layout[1..].iter().copied().filter(is_sole));
    for &block in &chosen {
        // In a cycle that nothing enters, the last block has become its own predecessor.
        let Some(&pred) = function.blocks[block].preds.first().filter(|&&pred| pred != block) else { continue };
        for head in terminators(function, pred) {
            remove_bundle(function, head);
        }
        move_insts(function, function.insts(block).collect(), Place::End(pred));
        function.blocks[pred].succs = std::mem::take(&mut function.blocks[block].succs);
        function.blocks[pred].probabilities = std::mem::take(&mut function.blocks[block].probabilities);
        for successor in function.blocks[pred].succs.clone() {
            let rename = |other| if other == block { pred } else { other };
            for other in function.blocks[successor].preds.iter_mut() {
                *other = rename(*other);
            }
            for phi in phis(function, successor) {
                function.retarget(phi, rename);
            }
        }
    }
    if !chosen.is_empty() {
        settle(function);
    }
}

/// Deletes a block but keeps its work, at the end of a predecessor. So both arms of a diamond can become one.
pub fn hoists(function: &mut Function, picker: &mut Picker) {
    let dominators = Dominators::new(function);
    let mut is_gone = index_vec![false; function.blocks.len()];
    let chosen = picker.among(function.layout[1..].iter().copied().filter(|&block| dominators.is_reachable(block)));
    for block in chosen {
        is_gone[block] = true;
    }
    for &block in dominators.reverse_postorder().iter().rev().filter(|&&block| is_gone[block]) {
        let earliest = function.blocks[block].preds.iter().copied().min_by_key(|&pred| dominators.rank(pred));
        let (pred, end) = (earliest.expect("a reachable block has a predecessor"), function.first_terminator(block));
        let work = function.insts(block).take_while(|&inst| Some(inst) != end).collect();
        move_insts(function, work, Place::before_or_end(function.first_terminator(pred), pred));
    }
    bypass(function, &is_gone);
}

/// Jumps to the block that comes next anyway.
pub fn jumps(function: &mut Function, picker: &mut Picker) {
    let needless = function.layout.windows(2).filter_map(|pair| {
        let is_needless = |&last: &InstId| {
            function[last].opcode == function.target.jump_opcode() && targets(function, last).eq([pair[1]])
        };
        function.blocks[pair[0]].last().filter(is_needless)
    });
    for jump in picker.among(needless) {
        function.remove(jump);
    }
}

/// A phi becomes a copy of its first input. Bundles stay whole.
fn move_insts(function: &mut Function, insts: Vec<InstId>, place: Place) {
    let flags: Vec<_> = insts.iter().map(|&inst| function[inst].flags).collect();
    for &inst in insts.iter() {
        function.remove(inst);
    }
    for (inst, flags) in insts.into_iter().zip(flags) {
        if function[inst].opcode.is_phi() {
            let [def, input, ..] = *function.ops(inst) else { continue };
            function[inst].opcode = Opcode::COPY;
            function.set_ops(inst, &[def, input]);
        }
        function[inst].flags = flags;
        function.insert(inst, place);
    }
}

fn bypass(function: &mut Function, is_gone: &Marks) {
    if !is_gone.iter().any(|&is_gone| is_gone) {
        return;
    }
    let survivors: IndexVec<BlockId, _> = function.blocks.indices().map(|to| survivor(function, to, is_gone)).collect();
    for block in function.blocks.indices().filter(|&block| !is_gone[block]) {
        redirect(function, block, |target| survivors[target]);
    }
    for entry in function.tables.jump_tables.iter_mut().flatten() {
        *entry = survivors[*entry].unwrap_or(*entry);
    }
    settle_without(function, is_gone);
}

/// `block` if it stays, or else the nearest block that stays and that it branches to, through others that go.
fn survivor(function: &Function, block: BlockId, is_gone: &Marks) -> Option<BlockId> {
    let (mut pending, mut seen) = (VecDeque::from([block]), FxHashSet::default());
    while let Some(next) = pending.pop_front() {
        if !is_gone[next] {
            return Some(next);
        }
        if !is_side_entry(function, next) {
            pending.extend(ordinary_successors(function, next).into_iter().filter(|&beyond| seen.insert(beyond)));
        }
    }
    None
}

/// Leads each edge of `block` to its `new_target`, or drops it. With one way left, the block's branches go.
fn redirect(function: &mut Function, block: BlockId, new_target: impl Fn(BlockId) -> Option<BlockId>) {
    let edited = &mut function.blocks[block];
    if edited.succs.iter().all(|&target| new_target(target) == Some(target)) {
        return;
    }
    for (target, share) in std::mem::take(&mut edited.succs).into_iter().zip(std::mem::take(&mut edited.probabilities))
    {
        let Some(target) = new_target(target) else { continue };
        match edited.succs.iter().position(|&known| known == target) {
            Some(known) => edited.probabilities[known].0 = edited.probabilities[known].0.saturating_add(share.0),
            None => {
                edited.succs.push(target);
                edited.probabilities.push(share);
            }
        }
    }
    Probability::normalize(&mut edited.probabilities);
    let has_choice = ordinary_successors(function, block).len() > 1;
    for head in function.heads(block).filter(|&head| !function[head].opcode.is_phi()).collect::<Vec<_>>() {
        let is_lost = targets(function, head).any(|target| new_target(target).is_none());
        if is_lost || !has_choice && is_branch(function, head) {
            remove_bundle(function, head);
        } else {
            function.retarget(head, |target| new_target(target).unwrap_or(target));
        }
    }
}

fn settle(function: &mut Function) {
    settle_without(function, &index_vec![false; function.blocks.len()]);
}

/// Deletes the blocks that are gone or out of reach, and fits the phis and branches of the rest to their edges.
fn settle_without(function: &mut Function, is_gone: &Marks) {
    function.rebuild_predecessors();
    let dominators = Dominators::new(function);
    let is_kept = |block: BlockId| !is_gone[block] && dominators.is_reachable(block);
    for &block in dominators.reverse_postorder() {
        for phi in phis(function, block) {
            fit_phi(function, phi, is_kept);
        }
        let names_deleted = |&head: &InstId| targets(function, head).any(|target| !is_kept(target));
        let stale: Vec<InstId> = function.heads(block).filter(names_deleted).collect();
        for head in stale {
            remove_bundle(function, head);
        }
    }
    function.retain_blocks(is_kept);
    (function.frame.save_points, function.frame.restore_points) = Default::default();
    for block in function.blocks.indices() {
        fit_exit(function, block);
    }
    function.rebuild_predecessors();
}

/// Gives a phi one input for each predecessor. A new predecessor takes the value of one that was lost.
fn fit_phi(function: &mut Function, phi: InstId, is_kept: impl Fn(BlockId) -> bool) {
    let (ops, preds) = (function.ops(phi), &function.blocks[function.parent(phi)].preds);
    let is_pred = |block: BlockId| is_kept(block) && preds.contains(&block);
    let (kept, lost): (Vec<_>, Vec<_>) = ops[1..].chunks(2).partition(|pair| pair[1].as_block().is_some_and(is_pred));
    let mut operands = [&[&ops[..1]], &kept[..]].concat().concat();
    for from in preds.iter().filter(|&&pred| is_kept(pred)).map(|&pred| Operand::Block(pred)) {
        if let Some(donor) = lost.first().or(kept.first()).filter(|_| !operands.contains(&from)) {
            operands.extend([donor[0], from]);
        }
    }
    function.set_ops(phi, &operands);
}

/// Makes a block that runs off its end arrive at a successor. Blocks are numbered in layout order.
fn fit_exit(function: &mut Function, block: BlockId) {
    let successors = ordinary_successors(function, block);
    if successors.is_empty() || !function.may_fall_through(block) || function.inst_count() == 0 {
        return;
    }
    let ends = terminators(function, block);
    let is_named = |&successor: &BlockId| ends.iter().any(|&end| targets(function, end).any(|to| to == successor));
    let target = match successors.iter().copied().find(|successor| !is_named(successor)) {
        Some(unnamed) => unnamed,
        None if successors.contains(&(block + 1)) => return,
        None => {
            let last = ends.iter().rev().find_map(|&end| Some((end, targets(function, end).next()?)));
            let (branch, target) = last.expect("a terminator names each successor");
            remove_bundle(function, branch);
            target
        }
    };
    if target != block + 1 {
        let jump = function.create_jump(target, InstId::new(0));
        function[jump].debug_location = None;
        function.insert(jump, Place::End(block));
    }
}

/// Whether the instruction decides which successor comes next.
pub fn is_branch(function: &Function, head: InstId) -> bool {
    function.bundle_is(head, Props::BRANCH | Props::INDIRECT_BRANCH)
        || !function[head].opcode.is_phi() && targets(function, head).next().is_some()
}

fn targets<'f>(function: &'f Function, head: InstId) -> impl Iterator<Item = BlockId> + 'f {
    function.bundle(head).flat_map(|inst| function.ops(inst)).filter_map(|operand| function.block_of(operand))
}

fn is_side_entry(function: &Function, block: BlockId) -> bool {
    function.blocks[block].flags.intersects(BlockFlags::LANDING_PAD)
}

fn ordinary_successors(function: &Function, block: BlockId) -> SmallVec<[BlockId; 2]> {
    let by_asm = |successor: BlockId| {
        let jumps_there =
            |inst| function[inst].opcode.is_inline_asm() && targets(function, inst).any(|to| to == successor);
        function.blocks[successor].flags.contains(BlockFlags::ASM_BRANCH_TARGET)
            && function.insts(block).any(jumps_there)
    };
    let successors = function.blocks[block].succs.iter().copied();
    successors.filter(|&successor| !is_side_entry(function, successor) && !by_asm(successor)).collect()
}

fn terminators(function: &Function, block: BlockId) -> Vec<InstId> {
    function.terminators(block).filter(|&inst| !function[inst].is_inside_bundle()).collect()
}

fn phis(function: &Function, block: BlockId) -> Vec<InstId> {
    function.phis(block).collect()
}
