//! `tailduplication`: puts a copy of a short block in the place of a jump to it.
//!
//! Run alone, it copies the dispatch of an interpreter's computed gotos into each handler, where the processor can
//! predict each copy apart. `block-placement` uses it on the jumps that the order of the blocks leaves.

use super::{edit, inherit_successors, sole_exit};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Place};
use crate::pass::Context;
use crate::target::{FunctionFacts, Opcode, Props};

const MAX_DISPATCH_SIZE: usize = 20;
/// Each copy has all the edges of its original. This bounds the new edges of a function.
const MAX_NEW_EDGES: usize = 1 << 17;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    edit(function, context, |function, context| {
        if wants_small_code(function) {
            return;
        }
        let mut new_edges = 0;
        for block in function.layout.clone() {
            let Some((_, to)) = sole_exit(function, block).filter(|&(_, to)| is_computed_goto(function, to)) else {
                continue;
            };
            new_edges += function.blocks[to].succs.len();
            if new_edges <= MAX_NEW_EDGES {
                replace_jump(function, context, block, MAX_DISPATCH_SIZE);
            }
        }
    })
}

pub(super) fn wants_small_code(function: &Function) -> bool {
    ["optsize", "minsize"].iter().any(|name| function.attribute(name).is_some())
}

fn is_computed_goto(function: &Function, block: BlockId) -> bool {
    let block = &function.blocks[block];
    block.last().is_some_and(|last| function.desc(last).is(Props::INDIRECT_BRANCH))
        && block.succs.first().is_some_and(|&to| !function.blocks[to].ir_address_taken.is_empty())
}

/// A label or a piece of assembly text may define a symbol, and a call may be listed in a table.
fn may_duplicate(function: &Function, inst: InstId) -> bool {
    let (opcode, desc) = (function[inst].opcode, function.desc(inst));
    let is_unique = desc.is(Props::NOT_DUPLICABLE | Props::CONVERGENT) && opcode != Opcode::CFI_INSTRUCTION;
    let is_call = desc.is(Props::CALL) && !desc.is(Props::RETURN);
    let is_marked = opcode.is_label() || opcode.is_inline_asm() || function[inst].annotations.is_some();
    !(is_unique || is_call || is_marked || function[inst].is_inside_bundle())
}

/// Replaces the jump that is the only way out of `block` if its target has at most `limit` instructions, beside a
/// last jump. Returns that target.
pub(super) fn replace_jump(
    function: &mut Function,
    context: &mut Context,
    block: BlockId,
    limit: usize,
) -> Option<BlockId> {
    let (jump, to) = sole_exit(function, block)?;
    let onward = super::jump(function, to).map(|(jump, _)| jump);
    let mut size = 0;
    let is_small = function.insts(to).all(|inst| {
        size += usize::from(!function.desc(inst).is(Props::META) && Some(inst) != onward);
        size <= limit && may_duplicate(function, inst)
    });
    let reason = || format!("{to} has {size} instructions");
    let is_worthwhile = is_small && !function.may_fall_through(to) && !function.blocks[to].succs.contains(&to);
    if !is_worthwhile || !context.decisions.allows_because(function, "duplicate", jump, None, reason) {
        return None;
    }
    function.remove(jump);
    for inst in function.insts(to).filter(|&inst| function[inst].opcode != Opcode::DBG_PHI).collect::<Vec<_>>() {
        let copy = function.duplicate(inst);
        function.insert(copy, Place::End(block));
    }
    inherit_successors(function, block, to);
    Some(to)
}
