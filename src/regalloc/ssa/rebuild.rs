//! Back into SSA form, for an allocator that needs it after an early round of allocation.
//!
//! That round had to lower the phis, since llc takes no physical live-ins beside them. It has left the other ties open,
//! so only whole registers are written more than once.

use rustc_hash::FxHashMap;

use crate::analysis::live::{LiveIntervals, Value};
use crate::mir::{Diagnostic, Function, InstId, Operand, Place, Properties, RegFlags, VReg};
use crate::pass::Context;
use crate::target::{Opcode, SubIdx};

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let live = context.take_intervals(function)?;
    for reg in function.vregs.indices().filter(|&reg| live[reg].main.used_values().count() > 1) {
        split_values(function, &live, reg)?;
    }
    function.properties = (function.properties - Properties::NO_PHIS) | Properties::IS_SSA;
    Ok(())
}

/// Gives each value of `reg` a register of its own, and a phi where values meet.
fn split_values(function: &mut Function, live: &LiveIntervals, reg: VReg) -> Result<(), Diagnostic> {
    let range = &live[reg].main;
    let names: FxHashMap<Value, VReg> =
        range.used_values().map(|(value, _)| (value, function.clone_vreg(reg))).collect();
    let mentions: Vec<(InstId, usize)> = live.mentions.operands(function, reg).map(|it| (it.0, it.1)).collect();
    for &(inst, index) in &mentions {
        let (operand, slot) = (function.reg_op(inst, index), live.slots.of(inst));
        if operand.is_def() && operand.sub.is_some() {
            return Err(function.error_at(inst, format!("{reg} is written in parts, so it has no SSA form")));
        }
        let value = range.value_at(if operand.is_def() { slot.reg() } else { slot.base() });
        if let Some(value) = value {
            function.reg_op_mut(inst, index).reg = names[&value].into();
        }
    }
    for (value, def) in range.used_values().filter(|&(value, _)| range.is_phi(value)) {
        let block = live.slots.block_at(def);
        let mut operands = vec![Operand::def(names[&value])];
        for &pred in &function.blocks[block].preds {
            let input = match range.value_before(live.slots.end(pred)) {
                Some(input) => Operand::reg(names[&input], SubIdx::NONE, RegFlags::empty()),
                None => Operand::reg(reg, SubIdx::NONE, RegFlags::UNDEF),
            };
            operands.extend([input, Operand::Block(pred)]);
        }
        let first = function.insts(block).next();
        let phi = function.create(Opcode::PHI, &operands, first.unwrap_or(mentions[0].0));
        function.insert(phi, Place::before_or_end(first, block));
    }
    Ok(())
}
