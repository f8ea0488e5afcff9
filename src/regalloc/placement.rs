//! Where a copy, a spill or a reload may go at the top and at the bottom of a block.

use super::execution_mask::MaskChanges;
use crate::mir::inline_asm::{self, Extra};
use crate::mir::{BlockFlags, BlockId, Function, InstId, Operand, Place};
use crate::target::{Opcode, Props};

/// Whether control reaches `block` from the middle of its predecessors.
pub fn is_entered_early(function: &Function, block: BlockId) -> bool {
    function.blocks[block].flags.intersects(BlockFlags::LANDING_PAD | BlockFlags::ASM_BRANCH_TARGET)
}

/// Whether `inst` is a call, a statepoint or an `asm unwind`.
pub fn may_unwind(function: &Function, inst: InstId) -> bool {
    function.desc(inst).is(Props::CALL) || inline_asm::extra(function, inst).contains(Extra::UNWIND)
}

/// The bundle at which control leaves `block` for `successor`, if that is a landing pad or the target of an `asm goto`.
pub fn early_exit(function: &Function, block: BlockId, successor: BlockId) -> Option<InstId> {
    let flags = function.blocks[successor].flags;
    let exit = if flags.contains(BlockFlags::LANDING_PAD) {
        invoke(function, block)
    } else if flags.contains(BlockFlags::ASM_BRANCH_TARGET) {
        let names_it = |inst| function.ops(inst).iter().any(|operand| function.block_of(operand) == Some(successor));
        let mut gotos = function.insts_rev(block).filter(|&inst| function[inst].opcode == Opcode::INLINEASM_BR);
        // Older LLVM names the target by a `blockaddress`, and not as a block.
        let names_none = |inst| function.ops(inst).iter().all(|operand| function.block_of(operand).is_none());
        gotos.find(|&inst| names_it(inst) || names_none(inst))
    } else {
        None
    };
    exit.map(|inst| function.bundle_head(inst))
}

/// The call of `block` that unwinds to its landing pad. The exception table covers only what stands between two
/// labels, so a call below the last label, such as one that converts the result, is not it.
fn invoke(function: &Function, block: BlockId) -> Option<InstId> {
    let (mut last_call, mut is_above_label) = (None, false);
    for inst in function.insts_rev(block) {
        is_above_label |= function[inst].opcode == Opcode::EH_LABEL;
        if may_unwind(function, inst) {
            if is_above_label {
                return Some(inst);
            }
            last_call.get_or_insert(inst);
        }
    }
    last_call
}

/// Whether the bundle at `exit` would preserve a register that the unwinder does not restore, if it returned.
pub fn preserves_more(function: &Function, exit: InstId, unwinder_mask: &[u32]) -> bool {
    let operands = function.bundle(exit).flat_map(|inst| function.ops(inst));
    let mut masks =
        operands.filter_map(|operand| if let Operand::RegMask(mask) = operand { Some(*mask) } else { None });
    masks.next().is_none_or(|mask| function.mask(mask).iter().zip(unwinder_mask).any(|(kept, own)| kept & !own != 0))
}

/// The first place in `block` that every path into it passes: below its phis, and below the label to which the unwinder
/// comes. A move that is `per_lane` must also wait until the execution mask is restored.
pub fn top(function: &Function, masks: &MaskChanges, block: BlockId, per_lane: bool) -> Place {
    let mut last = masks.opening(block).filter(|_| per_lane);
    if last.is_none() {
        for inst in function.insts(block) {
            let opcode = function[inst].opcode;
            if opcode.is_phi() || opcode.is_label() {
                last = Some(inst);
            } else if !opcode.is_debug() {
                break;
            }
        }
    }
    let next = match last {
        Some(last) => function.bundle(last).last().and_then(|end| function.next(end)),
        None => function.blocks[block].first(),
    };
    Place::before_or_end(next, block)
}

/// The instruction before which a value must be fetched for `inst` to read. Nothing may stand inside a bundle or between
/// terminators.
pub fn feeding(function: &Function, inst: InstId) -> InstId {
    let head = function.bundle_head(inst);
    let is_terminator = function.bundle_is(head, Props::TERMINATOR);
    if is_terminator { function.first_terminator(function.parent(head)).unwrap_or(head) } else { head }
}

/// The instruction before which a move must stand to take effect on the edge from `block` to `successor`. `None` is the
/// end of the block. A move that is `per_lane` must run before the execution mask changes.
pub fn bottom(
    function: &Function,
    masks: &MaskChanges,
    (block, successor): (BlockId, BlockId),
    per_lane: bool,
) -> Option<InstId> {
    let closing = masks.closing(block).filter(|&write| per_lane && !function.bundle_is(write, Props::TERMINATOR));
    early_exit(function, block, successor).or(closing).or_else(|| function.first_terminator(block))
}
