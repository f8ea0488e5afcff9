//! Computing a value again, in place of copying or reloading it.

use super::physical::{self, Writers};
use crate::analysis::Slot;
use crate::analysis::live::LiveIntervals;
use crate::mir::{Function, InstId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, Props};

/// Whether `def`, whose first operand defines `reg`, does nothing else and could stand anywhere that its inputs are.
pub fn is_repeatable(function: &Function, def: InstId, reg: VReg, writers: &mut Writers) -> bool {
    let desc = function.desc(def);
    let defines_first = function
        .ops(def)
        .first()
        .and_then(Operand::as_reg)
        .is_some_and(|first| first.is_def() && first.reg == Reg::Virt(reg) && !first.reads());
    if !defines_first || desc.def_count() != 1 || !desc.is(Props::REMATERIALIZABLE) || desc.is(Props::NOT_DUPLICABLE) {
        return false;
    }
    let is_harmless = |operand: &RegOperand| match operand.reg {
        Reg::Phys(physical) => operand.is_use() && writers.is_constant(function, physical),
        Reg::Virt(other) => operand.is_use() || other == reg,
        Reg::None => true,
    };
    function.is_safe_to_move(def, true)
        && (function.regs(def).all(is_harmless)
            || function.target.hooks.is_rematerializable(&function.target, &function.view(def)))
}

/// Whether every register that `def` reads has the same value at the instruction at `slot`.
pub fn inputs_reach(function: &Function, live: &LiveIntervals, def: InstId, slot: Slot, writers: &mut Writers) -> bool {
    let (target, original) = (&function.target, live.slots.of(def));
    function.regs(def).filter(|operand| operand.reads()).all(|operand| match operand.reg {
        Reg::None => true,
        Reg::Phys(reg) => {
            operand.is_implicit() && target.hooks.is_ignorable_use(target, function[def].opcode, reg)
                || writers.is_constant(function, reg)
        }
        Reg::Virt(reg) => {
            let (interval, lanes) = (&live[reg], function.operand_lanes(reg, operand.sub));
            let mut subranges = interval.subranges.iter().filter(|sub| sub.lanes.overlaps(lanes));
            interval.main.value_at(original.early()) == interval.main.value_at(slot.early())
                && subranges.all(|sub| sub.range.is_live_at(slot.early()))
        }
    })
}

/// How to repeat an instruction at some place.
#[derive(Clone, Copy)]
pub enum Recipe {
    Duplicate,
    /// The original would clobber a live register, so this loads the same immediate.
    Move(Opcode, i64),
}

impl Recipe {
    /// `None` if `def` would clobber a register that is live after `place`, and has no other form.
    pub fn choose(function: &Function, def: InstId, place: InstId) -> Option<Recipe> {
        let mut clobbered =
            function.regs(def).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.phys());
        if clobbered.all(|reg| physical::is_surely_dead_after(function, place, reg)) {
            return Some(Recipe::Duplicate);
        }
        let target = &function.target;
        target.hooks.without_clobber(target, function[def].opcode).map(|(opcode, value)| Recipe::Move(opcode, value))
    }

    /// The new instruction is in no block, and still defines the register that `def` does.
    pub fn build(self, function: &mut Function, def: InstId) -> InstId {
        let inst = match self {
            Recipe::Duplicate => function.duplicate(def),
            Recipe::Move(opcode, value) => function.create(opcode, &[function.ops(def)[0], Operand::Imm(value)], def),
        };
        function.regs_mut(inst).for_each(|operand| operand.flags -= RegFlags::KILL);
        inst
    }
}
