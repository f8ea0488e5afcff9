//! Deleting instructions whose results nothing reads, and then those that only they read.

use smallvec::SmallVec;

use crate::analysis::live::LiveIntervals;
use crate::mir::{Function, InstFlags, InstId, Operand, Place, VReg};
use crate::target::Opcode;

/// Trims the interval of `reg` to its uses, and splits it if its values fall apart.
pub fn shrink(function: &mut Function, live: &mut LiveIntervals, reg: VReg, dead: &mut Vec<InstId>) {
    if live.shrink_to_uses(function, reg, dead) {
        live.split_components(function, reg);
    }
}

/// Each of `dead` has only dead defs. Those that have other effects stay.
pub fn eliminate(function: &mut Function, live: &mut LiveIntervals, mut dead: Vec<InstId>) {
    let mut to_shrink = Vec::new();
    loop {
        while let Some(inst) = dead.pop() {
            if is_removable(function, inst) {
                remove(function, live, inst, &mut to_shrink);
            }
        }
        let Some(reg) = to_shrink.pop() else { return };
        shrink(function, live, reg, &mut dead);
    }
}

fn is_removable(function: &Function, inst: InstId) -> bool {
    let is_bundled = function[inst].flags.intersects(InstFlags::BUNDLED_WITH_PREVIOUS | InstFlags::BUNDLED_WITH_NEXT);
    function.is_placed(inst)
        && !is_bundled
        && !function[inst].opcode.is_inline_asm()
        && function.is_safe_to_move(inst, false)
}

fn remove(function: &mut Function, live: &mut LiveIntervals, inst: InstId, to_shrink: &mut Vec<VReg>) {
    let slot = live.slots.of(inst);
    for operand in function.regs(inst) {
        let Some(reg) = operand.reg.virt() else { continue };
        if operand.reads() && !to_shrink.contains(&reg) {
            to_shrink.push(reg);
        }
        if operand.is_def() {
            live[reg].remove_def_at(slot.reg());
        }
    }
    // A physical register has no interval to shrink, so a KILL keeps its last use in place.
    let reads_physical = function
        .regs(inst)
        .any(|operand| operand.reads() && operand.reg.phys().is_some_and(|reg| !function.reserved.contains(reg)));
    let kill = reads_physical.then(|| {
        let kept: SmallVec<[Operand; 4]> =
            function.regs(inst).filter(|operand| operand.reg.phys().is_some()).map(|&op| Operand::Reg(op)).collect();
        let kill = function.create(Opcode::KILL, &kept, inst);
        function.insert(kill, Place::After(inst));
        kill
    });
    live.erase(function, inst);
    if let Some(kill) = kill {
        live.slots.place(kill, slot);
    }
}
