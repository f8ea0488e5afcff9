//! `shrink-wrap`: chooses later places for the prologue and the epilogue, so that early exits need no frame.
//!
//! The prologue opens a block that is on no cycle and dominates all that use the frame. The blocks that it dominates
//! must have one way out: a return, or edges to one block, which get a block of their own for the epilogue.
//! The choice is recorded in `savePoint` and `restorePoint`.

use index_vec::{IndexVec, index_vec};

use super::survey;
use crate::analysis::Dominators;
use crate::backend::units::{self, Units};
use crate::backend::{build, flow, require_allocated};
use crate::mir::{BlockFlags, BlockId, Diagnostic, Function, InstId, ObjectKind, Operand, Probability, Properties};
use crate::pass::Context;
use crate::target::{FunctionFacts, Lowering, Props};

/// Each try walks the function.
const MAX_TRIES: usize = 8;

enum WayOut {
    /// The block that returns, or any that ends without returning if there is none.
    Block(BlockId),
    Edges(Vec<BlockId>, BlockId),
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    require_allocated(function, context)?;
    let Some(lowering) = function.target.lowering().filter(|_| may_wrap(function)) else { return Ok(()) };
    let dominators = context.analyses.dominators(function);
    let users = users(function, &lowering, &dominators);
    let Some(&first) = users.first() else { return Ok(()) };
    let mut above = dominators.reverse_postorder()[1..].to_vec();
    above.retain(|&block| dominators.dominates(block, first));
    for &user in &users {
        while above.pop_if(|block| !dominators.dominates(*block, user)).is_some() {}
    }
    let mut starts = above.into_iter().rev().take(MAX_TRIES);
    let found = starts.find_map(|start| Some((start, way_out(function, &lowering, &dominators, start)?)));
    let Some((start, way_out)) = found.filter(|&(start, _)| is_skipped_by_some_path(function, start)) else {
        return Ok(());
    };
    let reason = || format!("only what {start} dominates needs the frame");
    let anchor = function.blocks[start].first().or(function.blocks[first].first());
    if anchor.is_some_and(|anchor| context.decisions.allows_because(function, "wrap", anchor, None, reason)) {
        let end = match way_out {
            WayOut::Block(end) => end,
            WayOut::Edges(sources, target) => funnel(function, &sources, target),
        };
        context.analyses.dominators = None;
        (function.frame.save_points, function.frame.restore_points) = (vec![(start, vec![])], vec![(end, vec![])]);
    }
    Ok(())
}

/// Where control can arrive without a branch, or the stack is inspected, the frame must be there throughout.
fn may_wrap(function: &Function) -> bool {
    let side_entries = BlockFlags::LANDING_PAD | BlockFlags::ASM_BRANCH_TARGET;
    let inspected =
        ["sanitize_address", "sanitize_hwaddress", "sanitize_thread", "sanitize_memory", "split-stack", "naked"];
    !function.optnone
        && function.is(Properties::TRACKS_LIVENESS)
        && !function.properties.intersects(Properties::EXPOSES_RETURNS_TWICE | Properties::CALLS_UNWIND_INIT)
        && function.frame.save_points.is_empty()
        && !function.layout.iter().any(|&block| function.blocks[block].flags.intersects(side_entries))
        && !inspected.iter().any(|name| function.attribute(name).is_some())
}

/// The blocks that need the frame, in reverse postorder.
fn users(function: &Function, lowering: &Lowering, dominators: &Dominators) -> Vec<BlockId> {
    let mut preserved = Units::new(function);
    for &reg in function.callee_saved().iter().chain([&lowering.frame_pointer()]) {
        preserved.set(reg, true);
    }
    let stack_pointer = lowering.stack_pointer();
    let needs_frame = |inst: InstId| {
        let is_exit = function.desc(inst).is(Props::RETURN);
        let is_special = |reg| preserved.overlaps(reg) || !is_exit && function.target.overlap(reg, stack_pointer);
        function.ops(inst).iter().any(|operand| matches!(operand, Operand::Frame(_)))
            || survey::is_plain_call(function, inst)
            || function[inst].opcode.is_inline_asm()
            || units::named(function, inst).any(is_special)
            || units::mask(function, inst)
                .is_some_and(|mask| function.callee_saved().iter().any(|reg| !reg.is_in(mask)))
    };
    let code = |block: BlockId| function.insts(block).filter(|&inst| !function[inst].opcode.is_debug());
    let mut is_user: IndexVec<BlockId, bool> =
        function.blocks.indices().map(|block| code(block).any(needs_frame)).collect();
    // Once the address of a local may have been taken, any access to memory may be to that local.
    if function.frame.objects.iter().any(|object| object.kind != ObjectKind::SpillSlot) {
        let later = reached(function, function.blocks.indices().filter(|&block| is_user[block]).collect(), None);
        for block in function.blocks.indices().filter(|&block| later[block]) {
            is_user[block] |= code(block).any(|inst| function.may_load(inst) || function.may_store(inst));
        }
    }
    dominators.reverse_postorder().iter().copied().filter(|&block| is_user[block]).collect()
}

/// The blocks that paths from `pending` reach without passing `avoided`.
fn reached(function: &Function, mut pending: Vec<BlockId>, avoided: Option<BlockId>) -> IndexVec<BlockId, bool> {
    let mut is_reached = index_vec![false; function.blocks.len()];
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !std::mem::replace(&mut is_reached[block], true) {
            pending.extend_from_slice(&function.blocks[block].succs);
        }
    }
    is_reached
}

fn returns(function: &Function, block: BlockId) -> bool {
    function.insts_rev(block).take(2).any(|inst| function.desc(inst).is(Props::RETURN))
}

fn is_skipped_by_some_path(function: &Function, start: BlockId) -> bool {
    let outside = reached(function, vec![function.layout[0]], Some(start));
    function.layout.iter().any(|&block| outside[block] && returns(function, block))
}

fn way_out(function: &Function, lowering: &Lowering, dominators: &Dominators, start: BlockId) -> Option<WayOut> {
    let is_on_cycle = reached(function, function.blocks[start].succs.to_vec(), None)[start];
    if is_on_cycle || function.is_live_in(start, lowering.flags()) {
        return None;
    }
    let inside = || function.layout.iter().copied().filter(|&block| dominators.dominates(start, block));
    let edges = inside().flat_map(|from| function.blocks[from].succs.iter().map(move |&to| (from, to)));
    let (sources, targets): (Vec<_>, Vec<_>) = edges.filter(|&(_, to)| !dominators.dominates(start, to)).unzip();
    let returning: Vec<BlockId> = inside().filter(|&block| returns(function, block)).collect();
    let is_last = |&block: &BlockId| function.blocks[block].succs.is_empty();
    match (&returning[..], &targets[..]) {
        ([], []) => inside().find(is_last).map(WayOut::Block),
        ([end], []) if is_last(end) => Some(WayOut::Block(*end)),
        ([], [target, others @ ..]) if others.iter().all(|other| other == target) => {
            sources.iter().all(|&from| flow::only_branches(function, from)).then_some(WayOut::Edges(sources, *target))
        }
        _ => None,
    }
}

/// The block through which all edges from `sources` to `target` now lead.
fn funnel(function: &mut Function, sources: &[BlockId], target: BlockId) -> BlockId {
    if let &[only] = sources
        && function.blocks[only].succs.len() == 1
    {
        return only;
    }
    flow::add_jumps(function);
    let end = build::new_block(function, target, build::position_of(function, target));
    function.blocks[end].live_ins = function.blocks[target].live_ins.clone();
    function.add_edge(end, target, Probability::ONE);
    flow::add_jump(function, end, target);
    for &from in sources.iter() {
        flow::redirect(function, from, |to| if to == target { end } else { to });
    }
    function.rebuild_predecessors();
    flow::remove_jumps(function);
    end
}
