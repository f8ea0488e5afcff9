//! Debug instructions. They follow their registers and never change a choice.

use rustc_hash::FxHashMap;

use super::operands::set_register;
use crate::mir::{FrameIndex, Function, InstId, Operand, Place, Reg, RegFlags, RegOperand, VReg};
use crate::regalloc::debug_values::{move_to_slot, say_in_slot, set_undefined};
use crate::target::{Opcode, PhysReg, SubIdx};

/// How many instructions below its last use or its def a value is followed.
const REACH: usize = 19;

/// An instruction and the index of one of its operands.
type At = (InstId, usize);

#[derive(Default)]
pub struct Tracker {
    /// Operands in this block that are below the last mention of their register that has been met.
    waiting: FxHashMap<VReg, Vec<At>>,
    /// Each `DBG_VALUE` of a register that has not been spilled since, with the subregister that it names.
    unspilled: FxHashMap<VReg, Vec<(InstId, SubIdx)>>,
}

impl Tracker {
    /// `locate` gives the slot of a register, and the register that the code below expects it in.
    pub fn visit(
        &mut self,
        function: &mut Function,
        inst: InstId,
        locate: impl Fn(VReg) -> (Option<FrameIndex>, Option<PhysReg>),
    ) {
        let opcode = function[inst].opcode;
        for index in 0..function.ops(inst).len() {
            let Operand::Reg(RegOperand { reg: Reg::Virt(reg), sub, .. }) = function.ops(inst)[index] else { continue };
            match locate(reg) {
                (Some(slot), _) if opcode.is_debug_value() => {
                    move_to_slot(function, inst, index, slot);
                    continue;
                }
                (Some(slot), None) => {
                    say_in_slot(function, inst, index, slot);
                    continue;
                }
                (_, Some(place)) => settle(function, (inst, index), Some(place)),
                (_, None) => self.waiting.entry(reg).or_default().push((inst, index)),
            }
            if opcode == Opcode::DBG_VALUE {
                self.unspilled.entry(reg).or_default().push((inst, sub));
            }
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// `reg` is in `place` as an input or as an output of the site at `head`.
    pub fn placed(&mut self, function: &mut Function, reg: VReg, place: PhysReg, head: InstId, is_input: bool) {
        let Some(waiting) = self.waiting.remove(&reg) else { return };
        let is_lost = is_input
            && !is_identity(function, head)
            && function.bundle(head).any(|inst| overwrites(function, inst, place));
        let last = function.bundle(head).last().unwrap_or(head);
        for (debug, index) in waiting {
            let below = std::iter::successors(function.next(last), |&inst| function.next(inst)).take(REACH + 1);
            let mut intact = below.take_while(|&inst| !overwrites(function, inst, place));
            let reaches = !is_lost && intact.any(|inst| inst == debug);
            settle(function, (debug, index), reaches.then_some(place));
        }
    }

    /// Says after `spill` that the variables of `reg` are in `slot`, and again at the end of the block if it lives on.
    pub fn spilled(&mut self, function: &mut Function, reg: VReg, slot: FrameIndex, spill: InstId, is_live_out: bool) {
        if self.unspilled.is_empty() {
            return;
        }
        let mut last = spill;
        for (debug, sub) in self.unspilled.remove(&reg).unwrap_or_default() {
            let in_slot = |function: &mut Function, inst: InstId| {
                function.ops_mut(inst)[0] = Operand::reg(reg, sub, RegFlags::DEBUG);
                move_to_slot(function, inst, 0, slot);
            };
            let moved = function.duplicate(debug);
            in_slot(function, moved);
            function.insert(moved, Place::After(last));
            last = moved;
            if is_live_out {
                let (block, again) = (function.parent(spill), function.duplicate(moved));
                function.insert(again, Place::before_or_end(function.first_terminator(block), block));
            }
            if function.ops(debug)[0].as_reg().is_some_and(|operand| operand.reg == Reg::None) {
                in_slot(function, debug);
            }
        }
    }

    /// What still waits is nowhere.
    pub fn leave_block(&mut self, function: &mut Function) {
        if !self.is_waiting() {
            return;
        }
        let waiting = std::mem::take(&mut self.waiting);
        for (inst, index) in waiting.into_values().flatten() {
            set_undefined(function, inst, index);
        }
    }
}

fn settle(function: &mut Function, (inst, index): At, place: Option<PhysReg>) {
    match place.and_then(|place| function.target.subreg(place, function.reg_op(inst, index).sub)) {
        Some(part) => set_register(function, (inst, index), part),
        None => set_undefined(function, inst, index),
    }
}

/// Whether `inst` copies a register into itself, and does nothing else.
#[inline]
pub fn is_identity(function: &Function, inst: InstId) -> bool {
    function[inst].opcode == Opcode::COPY
        && matches!(function.ops(inst), [Operand::Reg(to), Operand::Reg(from)] if to.reg == from.reg && from.reads())
}

fn overwrites(function: &Function, inst: InstId, reg: PhysReg) -> bool {
    function.ops(inst).iter().any(|operand| match operand {
        Operand::Reg(named) => named.is_def() && named.reg.phys().is_some_and(|def| function.target.overlap(def, reg)),
        Operand::RegMask(mask) => !reg.is_in(function.mask(*mask)),
        _ => false,
    })
}
