//! Copies between physical registers: bundles of them, and those that move nothing.

use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, InstFlags, InstId, Place, RegFlags, VReg};
use crate::regalloc::parallel_moves::{Next, Order, ParallelMoves, units_of};
use crate::target::Opcode;

/// If `head` starts a bundle of copies, which take place at once, puts them in an order that does the same.
pub fn unbundle(function: &mut Function, head: InstId) -> Result<(), Diagnostic> {
    let is_head = function[head].flags.contains(InstFlags::BUNDLED_WITH_NEXT) && !function[head].is_inside_bundle();
    if !is_head || !function.bundle(head).all(|inst| function[inst].opcode == Opcode::COPY) {
        return Ok(());
    }
    let (target, copies) = (function.target.target, function.bundle(head).collect::<Vec<_>>());
    let mut moves = ParallelMoves::new(Order::Earliest);
    for &copy in &copies {
        let [Some(to), Some(from)] = [0, 1].map(|index| function.reg_op(copy, index).reg.phys()) else { return Ok(()) };
        moves.add(copy, units_of(target, from), units_of(target, to));
    }
    let place = Place::before_or_end(copies.last().and_then(|&last| function.next(last)), function.parent(head));
    for copy in copies {
        function.remove(copy);
    }
    while let Some(next) = moves.next_move() {
        match next {
            Next::Ready(copy) => function.insert(copy, place),
            Next::Cycle(_) => return Err(function.error_at(head, "register rewriting failed: cycle in copy bundle")),
        }
    }
    Ok(())
}

/// Makes a copy that will move nothing a `KILL`, if it is all that defines some live lanes of its result.
pub fn keep_as_def(function: &mut Function, live: &LiveIntervals, inst: InstId) {
    if function[inst].opcode != Opcode::COPY {
        return;
    }
    let (target, [def, source]) = (function.target.target, [0, 1].map(|index| function.reg_op(inst, index)));
    let (Some(to), Some(from), Some(slot)) = (def.reg.virt(), source.reg.virt(), live.slots.get(inst)) else { return };
    if !live[from].has_subranges() {
        return;
    }
    let part = |reg, sub, slot| target.narrow_lanes(sub, live[reg].live_lanes(slot) & function.operand_lanes(reg, sub));
    let gained = part(to, def.sub, slot.dead()) & !part(from, source.sub, slot);
    let place = |reg: VReg, sub| target.subreg(function.vregs[reg].hint.phys()?, sub);
    if gained.any() && place(to, def.sub).is_some_and(|own| Some(own) == place(from, source.sub)) {
        function[inst].opcode = Opcode::KILL;
    }
}

/// A copy of a register to itself stays as a `KILL` if it tells anything about liveness. Returns whether it took with
/// it the last read of a register of the x87 stack, which the live-in lists must then stop naming.
pub fn drop_identity(function: &mut Function, inst: InstId) -> bool {
    if function[inst].opcode != Opcode::COPY {
        return false;
    }
    // A variable that waits for a later round may be copied from one of its parts to another.
    let [to, from] = [0, 1].map(|index| function.reg_op(inst, index).reg);
    if to != from || to.virt().is_some() {
        return false;
    }
    if function.reg_op(inst, 1).is_undef() || function.ops(inst).len() > 2 {
        function[inst].opcode = Opcode::KILL;
        // The source may live on in the register.
        if !function.reg_op(inst, 1).is(RegFlags::UNDEF | RegFlags::KILL) {
            function.reg_op_mut(inst, 0).flags -= RegFlags::DEAD;
        }
        return false;
    }
    let is_dead = function.reg_op(inst, 0).is(RegFlags::DEAD);
    function.remove(inst);
    is_dead && to.phys().is_some_and(|reg| function.target.is_on_register_stack(reg))
}
