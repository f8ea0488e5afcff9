//! Copies between physical registers: bundles of them, and those that move nothing.

use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, InstFlags, InstId, Place};
use crate::passes::physical;
use crate::target::Opcode;

/// If `head` starts a bundle of copies, which take place at once, puts them in an order that does the same.
pub fn unbundle(function: &mut Function, head: InstId) -> Result<(), Diagnostic> {
    let is_head = function[head].flags.contains(InstFlags::BUNDLED_WITH_NEXT) && !function[head].is_inside_bundle();
    if !is_head || !function.bundle(head).all(|inst| function[inst].opcode == Opcode::COPY) {
        return Ok(());
    }
    let mut copies: Vec<InstId> = function.bundle(head).collect();
    let reg = |copy: InstId, index: usize| function.reg_op(copy, index).reg.phys();
    let Some(mut regs) = copies.iter().map(|&copy| reg(copy, 0).zip(reg(copy, 1))).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let place = Place::before_or_end(copies.last().and_then(|&last| function.next(last)), function.parent(head));
    copies.iter().for_each(|&copy| function.remove(copy));
    while !copies.is_empty() {
        let cycle = || function.error_at(head, "register rewriting failed: cycle in copy bundle");
        let ready = physical::first_ready_copy(function, &regs).ok_or_else(cycle)?;
        regs.remove(ready);
        function.insert(copies.remove(ready), place);
    }
    Ok(())
}

/// Makes a copy that will move nothing a `KILL`, if it is all that defines some live lanes of its result.
pub fn keep_as_def(function: &mut Function, live: &LiveIntervals, inst: InstId) {
    if !function.is_full_copy(inst) {
        return;
    }
    let [to, from] = [0, 1].map(|index| function.reg_op(inst, index).reg.virt());
    let (Some(to), Some(from), Some(slot)) = (to, from, live.slots.get(inst)) else { return };
    let gained = live[to].live_lanes(slot.dead()) & function.lanes_of(to) & !live[from].live_lanes(slot);
    let is_identity = function.vregs[to].hint.phys().is_some() && function.vregs[to].hint == function.vregs[from].hint;
    if live[from].has_subranges() && gained.any() && is_identity {
        function[inst].opcode = Opcode::KILL;
    }
}

/// A copy of a register to itself stays as a `KILL` if it tells anything about liveness.
pub fn drop_identity(function: &mut Function, inst: InstId) {
    if function[inst].opcode != Opcode::COPY {
        return;
    }
    // A variable that waits for a later round may be copied from one of its parts to another.
    let [to, from] = [0, 1].map(|index| function.reg_op(inst, index).reg);
    if to != from || to.virt().is_some() {
        return;
    }
    if function.reg_op(inst, 1).is_undef() || function.ops(inst).len() > 2 {
        function[inst].opcode = Opcode::KILL;
    } else {
        function.remove(inst);
    }
}
