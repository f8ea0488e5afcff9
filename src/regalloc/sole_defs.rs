//! Which virtual registers are in SSA form, for the passes that can do their work one such register at a time.

use index_vec::{IndexVec, index_vec};

use crate::mir::{Function, InstId, VReg};

/// For each register that has one def, and that of all its lanes, the instruction.
pub fn sole_defs(function: &Function) -> IndexVec<VReg, Option<InstId>> {
    let mut defs = index_vec![None; function.vregs.len()];
    let mut is_defined: IndexVec<VReg, bool> = index_vec![false; function.vregs.len()];
    for inst in function.all_insts() {
        for operand in function.regs(inst).filter(|operand| operand.is_def()) {
            let Some(reg) = operand.reg.virt() else { continue };
            let is_first = !std::mem::replace(&mut is_defined[reg], true);
            defs[reg] = (is_first && operand.sub.is_none()).then_some(inst);
        }
    }
    defs
}
