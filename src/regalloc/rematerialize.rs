//! Computing a value again, in place of copying or reloading it.

use super::execution_mask::is_per_lane;
use super::physical::Writers;
use crate::analysis::Slot;
use crate::analysis::live::LiveIntervals;
use crate::mir::{Function, InstId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, PhysReg, Props};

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
        && (function.regs(def).all(is_harmless) || function.target.is_rematerializable(&function.view(def)))
}

/// Whether every register that `def` reads has the same value at `slot`.
pub fn inputs_reach(function: &Function, live: &LiveIntervals, def: InstId, slot: Slot, writers: &mut Writers) -> bool {
    let original = live.slots.of(def);
    function.regs(def).filter(|operand| operand.reads()).all(|operand| match operand.reg {
        Reg::None => true,
        Reg::Phys(_) => is_steady(function, def, operand, writers),
        Reg::Virt(reg) => {
            let (interval, lanes) = (&live[reg], function.operand_lanes(reg, operand.sub));
            let mut subranges = interval.subranges.iter().filter(|sub| sub.lanes.overlaps(lanes));
            interval.main.value_at(original.early()) == interval.main.value_at(slot)
                && subranges.all(|sub| sub.range.is_live_at(slot))
        }
    })
}

/// Whether what `def` reads of a physical register by `operand` gives the same result wherever `def` stands.
fn is_steady(function: &Function, def: InstId, operand: &RegOperand, writers: &mut Writers) -> bool {
    let target = &function.target;
    operand.reg.phys().is_none_or(|reg| {
        operand.is_implicit() && target.is_ignorable_use(function[def].opcode, reg)
            || writers.is_constant(function, reg)
    })
}

/// Whether `def` can compute `reg` again anywhere in the function: it reads no virtual register, and has a form that
/// clobbers nothing.
pub fn is_constant(function: &Function, def: InstId, reg: VReg, writers: &mut Writers) -> bool {
    let (target, mut operands) = (&function.target, function.regs(def));
    let clobbers = operands.clone().any(|operand| operand.is_def() && operand.reg.phys().is_some());
    operands.clone().all(|it| it.reg.virt().is_none_or(|named| named == reg && it.is_def() && !it.reads()))
        && is_repeatable(function, def, reg, writers)
        && function.bundle(function.bundle_head(def)).count() == 1
        && operands.all(|operand| !operand.reads() || is_steady(function, def, operand, writers))
        && (!clobbers || target.without_clobber(function[def].opcode).is_some())
}

/// Whether `def` computes `reg` from virtual registers and does nothing else, so that it can be repeated where
/// [`inputs_reach`].
pub fn is_formula(function: &Function, def: InstId, reg: VReg, writers: &mut Writers) -> bool {
    let is_simple = |operand: &RegOperand| {
        !operand.is(RegFlags::EARLY_CLOBBER)
            && operand.tied_to().is_none()
            && operand.is_def() == (operand.reg == reg.into())
    };
    // The threads that left a loop early have results for which a scalar input has changed since.
    let is_alike = |input| is_per_lane(function, input) == is_per_lane(function, reg);
    is_repeatable(function, def, reg, writers)
        && !function[def].is_bundled()
        && inputs(function, def).next().is_some()
        && function.regs(def).all(is_simple)
        && inputs(function, def).all(is_alike)
}

/// The virtual registers that `def` uses.
pub fn inputs(function: &Function, def: InstId) -> impl Iterator<Item = VReg> {
    function.regs(def).filter(|operand| operand.is_use()).filter_map(|operand| operand.reg.virt())
}

/// How to repeat an instruction at some place.
#[derive(Clone, Copy)]
pub enum Recipe {
    Duplicate,
    /// The original would clobber a live register, so this loads the same immediate.
    Move(Opcode, i64),
}

impl Recipe {
    /// For `def` with `operands`, at a place where `is_live` says which registers matter. `None` if it would clobber
    /// one of those, and has no other form.
    pub fn choose(
        function: &Function,
        def: InstId,
        operands: &[Operand],
        is_live: impl Fn(PhysReg) -> bool,
    ) -> Option<Recipe> {
        let others = operands[1..].iter().filter_map(Operand::as_reg);
        if !others.filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.phys()).any(is_live) {
            return Some(Recipe::Duplicate);
        }
        let target = &function.target;
        target.without_clobber(function[def].opcode).map(|(opcode, value)| Recipe::Move(opcode, value))
    }

    /// The new instruction is in no block. Its result is the first of `operands`, which are those of `def` otherwise.
    pub fn build(self, function: &mut Function, def: InstId, operands: &[Operand]) -> InstId {
        let inst = match self {
            Recipe::Duplicate => {
                let inst = function.duplicate(def);
                function.set_ops(inst, operands);
                function.apply_descriptor(inst);
                inst
            }
            Recipe::Move(opcode, value) => function.create(opcode, &[operands[0], Operand::Imm(value)], def),
        };
        for operand in function.regs_mut(inst) {
            operand.flags -= RegFlags::KILL;
        }
        inst
    }
}
