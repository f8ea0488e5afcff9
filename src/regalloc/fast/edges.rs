//! Values that are written as control leaves a block, by an `asm goto` or a terminator. They are spilled at the
//! start of the successors, which therefore must have no other way in.

use smallvec::SmallVec;

use crate::mir::{BlockId, Diagnostic, Function, InstId, Operand, VReg};
use crate::regalloc::edge_splitting::{EdgeSplitter, JumpTables, Position};
use crate::target::{Opcode, Props};

fn virtual_defs(function: &Function, inst: InstId) -> impl Iterator<Item = VReg> {
    function.regs(inst).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.virt())
}

/// The virtual registers that the terminators of `block` write, each once.
pub fn written_last(function: &Function, block: BlockId) -> SmallVec<[VReg; 2]> {
    let mut found: SmallVec<[VReg; 2]> =
        function.terminators(block).flat_map(|inst| virtual_defs(function, inst)).collect();
    found.sort_unstable();
    found.dedup();
    found
}

/// The blocks that `inst` names, each once.
pub fn targets(function: &Function, inst: InstId) -> SmallVec<[BlockId; 2]> {
    let mut found: SmallVec<[BlockId; 2]> = function.ops(inst).iter().filter_map(Operand::as_block).collect();
    found.sort_unstable();
    found.dedup();
    found
}

/// Puts a new block on each edge that a register leaves by, if `is_wanted` accepts the register and the edge is not
/// the only way into its block. Returns whether there was any.
pub fn isolate(function: &mut Function, is_wanted: impl Fn(VReg) -> bool) -> Result<bool, Diagnostic> {
    let (layout, mut splitter) = (function.layout.clone(), EdgeSplitter::new(function, JumpTables::default()));
    for (position, &block) in layout.iter().enumerate() {
        let follower = layout.get(position + 1).copied().filter(|_| function.may_fall_through(block));
        let is_shared =
            |function: &Function, target: BlockId| function.blocks[target].preds.iter().any(|&pred| pred != block);
        let is_goto = |&inst: &InstId| function[inst].opcode == Opcode::INLINEASM_BR;
        let asm = function.insts(block).find(is_goto).filter(|&asm| virtual_defs(function, asm).any(&is_wanted));
        for (asm, target) in
            asm.map_or_else(Vec::new, |asm| targets(function, asm).iter().map(|&to| (asm, to)).collect())
        {
            let names = |inst| targets(function, inst).contains(&target);
            let has_other_way = follower == Some(target) || function.terminators(block).any(names);
            if has_other_way || target == block || is_shared(function, target) {
                let middle = splitter.split_asm_edge(function, asm, target, has_other_way);
                function.add_jump(middle, target, asm);
            }
        }
        if !written_last(function, block).into_iter().any(&is_wanted) {
            continue;
        }
        let branches: SmallVec<[InstId; 2]> = function.terminators(block).collect();
        for target in function.blocks[block].succs.clone() {
            if !function.blocks[block].succs.contains(&target) || target != block && !is_shared(function, target) {
                continue;
            }
            let is_named = branches.iter().any(|&inst| targets(function, inst).contains(&target));
            if !is_named && follower != Some(target) || function.bundle_is(branches[0], Props::INDIRECT_BRANCH) {
                let message = format!("regallocfast cannot spill the result of this terminator on the way to {target}");
                return Err(function.error_at(branches[0], message));
            }
            if follower == Some(target) {
                splitter.split(function, (block, target), Position::After(block));
            } else {
                let middle = splitter.split(function, (block, target), Position::Last);
                function.add_jump(middle, target, branches[0]);
            }
        }
    }
    Ok(splitter.finish(function))
}
