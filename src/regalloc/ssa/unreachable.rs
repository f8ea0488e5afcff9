//! `unreachable-mbb-elimination`: deletes the blocks that the entry does not reach, and the phis with one input.

use rustc_hash::FxHashMap;

use super::constrain_like;
use crate::mir::{BlockId, Diagnostic, Function, InstId, Operand, Properties, Reg, VReg};
use crate::pass::Context;
use crate::regalloc::execution_mask::{MaskChanges, is_per_lane};
use crate::regalloc::{placement, spill_code};

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let dominators = context.analyses.dominators(function);
    let is_reachable = |block: BlockId| dominators.is_reachable(block);
    let (mut replacements, masks) = (FxHashMap::default(), MaskChanges::new(function));
    for block in dominators.reverse_postorder().iter().copied() {
        let phis: Vec<InstId> = function.phis(block).collect();
        for phi in phis {
            drop_inputs(function, phi, is_reachable);
            if function.ops(phi).len() == 3 {
                dissolve(function, &masks, phi, &mut replacements);
            }
        }
    }
    for inst in (0..function.inst_count()).map(InstId::new).filter(|_| !replacements.is_empty()) {
        for operand in function.regs_mut(inst) {
            operand.reg = replaced(&replacements, operand.reg);
        }
    }
    if !function.layout.iter().enumerate().all(|(position, &block)| block == position && is_reachable(block)) {
        if let Some(user) = names_unreachable(function, is_reachable) {
            return Err(function.error_at(user, "this instruction names a block that cannot be reached"));
        }
        function.retain_blocks(is_reachable);
        context.analyses.dominators = None;
    }
    Ok(())
}

fn names_unreachable(function: &Function, is_reachable: impl Fn(BlockId) -> bool) -> Option<InstId> {
    function.all_insts().filter(|&inst| is_reachable(function.parent(inst))).find(|&inst| {
        function.ops(inst).iter().filter_map(|operand| function.block_of(operand)).any(|block| !is_reachable(block))
    })
}

fn drop_inputs(function: &mut Function, phi: InstId, is_reachable: impl Fn(BlockId) -> bool) {
    if function.phi_inputs(phi).all(|(_, pred)| is_reachable(pred)) {
        return;
    }
    let kept = function.phi_inputs(phi).filter(|&(_, pred)| is_reachable(pred));
    let mut operands = vec![function.ops(phi)[0]];
    operands.extend(kept.flat_map(|(input, pred)| [Operand::Reg(input), Operand::Block(pred)]));
    function.set_ops(phi, &operands);
}

fn replaced(replacements: &FxHashMap<VReg, Reg>, reg: Reg) -> Reg {
    reg.virt().and_then(|reg| replacements.get(&reg).copied()).unwrap_or(reg)
}

/// The input takes the place of the result, or is copied into it. Defs are met before their uses, so no
/// replacement is itself replaced later.
fn dissolve(function: &mut Function, masks: &MaskChanges, phi: InstId, replacements: &mut FxHashMap<VReg, Reg>) {
    let (result, mut input) = (function.reg_op(phi, 0).reg, function.reg_op(phi, 1));
    input.reg = replaced(replacements, input.reg);
    let Some(virtual_result) = result.virt().filter(|_| result != input.reg) else { return };
    let has_same_flags =
        input.reg.virt().is_none_or(|reg| function.vregs[reg].flags == function.vregs[virtual_result].flags);
    let is_whole_value = function.is(Properties::IS_SSA) && input.sub.is_none() && has_same_flags;
    if is_whole_value && constrain_like(function, input.reg, result) && !input.is_undef() {
        replacements.insert(virtual_result, input.reg);
    } else {
        let copy = spill_code::copy(function, virtual_result, (input.reg, input.sub), phi);
        function.ops_mut(copy)[1] = Operand::Reg(input);
        let place = placement::top(function, masks, function.parent(phi), is_per_lane(function, virtual_result));
        function.insert(copy, place);
    }
    function.remove(phi);
}
