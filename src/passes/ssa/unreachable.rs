//! `unreachable-mbb-elimination`: deletes the blocks that the entry does not reach, and the phis with one input.

use rustc_hash::FxHashMap;

use super::constrain_like;
use crate::mir::{BlockId, Diagnostic, Function, InstId, Operand, Place, Properties, Reg, VReg};
use crate::passes::Context;
use crate::target::Opcode;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let dominators = context.dominators(function);
    let is_reachable = |block: BlockId| dominators.is_reachable(block);
    let mut replacements = FxHashMap::default();
    for block in dominators.reverse_postorder().iter().copied() {
        let phis: Vec<InstId> = function.phis(block).collect();
        for phi in phis {
            drop_inputs(function, phi, is_reachable);
            if function.ops(phi).len() == 3 {
                dissolve(function, phi, &mut replacements);
            }
        }
    }
    for inst in (0..function.inst_count()).map(InstId::new).filter(|_| !replacements.is_empty()) {
        function.regs_mut(inst).for_each(|operand| operand.reg = replaced(&replacements, operand.reg));
    }
    if !function.layout.iter().enumerate().all(|(position, &block)| block == position && is_reachable(block)) {
        if let Some(user) = names_unreachable(function, is_reachable) {
            return Err(function.error_at(user, "this instruction names a block that cannot be reached"));
        }
        function.retain_blocks(is_reachable);
        context.dominators = None;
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
fn dissolve(function: &mut Function, phi: InstId, replacements: &mut FxHashMap<VReg, Reg>) {
    let (result, mut input) = (function.reg_op(phi, 0).reg, function.reg_op(phi, 1));
    input.reg = replaced(replacements, input.reg);
    let Some(virtual_result) = result.virt().filter(|_| result != input.reg) else { return };
    let is_whole_value = function.is(Properties::IS_SSA) && input.sub.is_none();
    if is_whole_value && constrain_like(function, input.reg, result) && !input.is_undef() {
        replacements.insert(virtual_result, input.reg);
    } else {
        let copy = function.create(Opcode::COPY, &[Operand::def(result), Operand::Reg(input)], phi);
        let last = function.phis(function.parent(phi)).last().unwrap_or(phi);
        function.insert(copy, Place::After(last));
    }
    function.remove(phi);
}
