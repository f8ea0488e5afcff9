//! Replacing the virtual registers of one instruction.
//!
//! Where lanes are not tracked, an operand that names a part stands for all of its register. The physical operand
//! names only the part, so implicit operands say the rest.

use smallvec::SmallVec;

use crate::mir::{Function, InstId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Lanes, Opcode, PhysReg, Props, SubIdx};

/// The register of `variable`, and its part `sub`.
fn assigned(function: &Function, variable: VReg, sub: SubIdx) -> Option<(PhysReg, PhysReg)> {
    let whole = function.vregs[variable].hint.phys()?;
    Some((whole, function.target.subreg(whole, sub)?))
}

/// `live_lanes` is asked about the variables whose lanes are tracked.
#[inline]
pub fn rewrite(function: &mut Function, inst: InstId, live_lanes: impl Fn(VReg) -> Option<Lanes>) {
    let desc = function.desc(inst);
    let mut wholes = SmallVec::<[(PhysReg, RegFlags); 4]>::new();
    for index in 0..function.ops(inst).len() {
        let Some(&operand) = function.ops(inst)[index].as_reg() else { continue };
        let Some(variable) = operand.reg.virt() else { continue };
        let Some((whole, part)) = assigned(function, variable, operand.sub) else { continue };
        let mut flags = operand.flags;
        if operand.sub.is_some() && !function.tracks_lanes_of(variable) {
            let is_killed = operand.reads() && operand.is(RegFlags::DEF | RegFlags::KILL);
            wholes.extend(is_killed.then_some((whole, RegFlags::KILL)));
            // What an earlier member of the bundle wrote must not count as lost.
            wholes.extend((operand.is_def() && operand.is(RegFlags::INTERNAL)).then_some((whole, RegFlags::INTERNAL)));
            wholes.extend(operand.is_def().then_some((whole, flags & (RegFlags::DEF | RegFlags::DEAD))));
        } else if operand.sub.is_some() && operand.is_use() && operand.reads() {
            let lanes = live_lanes(variable);
            flags.set(
                RegFlags::UNDEF,
                lanes.is_some_and(|lanes| !lanes.overlaps(function.target.sub_lanes(operand.sub))),
            );
        }
        if operand.sub.is_some() && operand.is_def() {
            flags -= RegFlags::UNDEF | RegFlags::INTERNAL;
        }
        let is_fixed =
            desc.is(if operand.is_def() { Props::EXTRA_DEF_CONSTRAINTS } else { Props::EXTRA_SOURCE_CONSTRAINTS });
        flags.set(RegFlags::RENAMABLE, !is_fixed);
        let operand = function.reg_op_mut(inst, index);
        (operand.reg, operand.sub, operand.flags) = (part.into(), SubIdx::NONE, flags);
    }
    if wholes.is_empty() {
        return;
    }
    for kind in [RegFlags::KILL, RegFlags::INTERNAL, RegFlags::DEF | RegFlags::DEAD, RegFlags::DEF] {
        for &(reg, _) in wholes.iter().rev().filter(|(_, flags)| *flags == kind) {
            say_of_whole(function, inst, reg, kind);
        }
    }
}

/// Makes `inst` say `flags` of all of `reg`, and not again of a part.
fn say_of_whole(function: &mut Function, inst: InstId, reg: PhysReg, flags: RegFlags) {
    let (target, ending) = (function.target.target, flags - RegFlags::DEF);
    let named = |operand: &RegOperand| {
        operand.reg.phys().filter(|_| operand.is_def() == flags.contains(RegFlags::DEF) && !operand.is_undef())
    };
    let says = |operand: &RegOperand| operand.flags.contains(ending);
    let is_said = |operand: &RegOperand| named(operand).is_some_and(|named| target.covers(named, reg)) && says(operand);
    let is_tied_read =
        |operand: &RegOperand| named(operand) == Some(reg) && operand.is_use() && operand.tied_to().is_some();
    if function.regs(inst).any(|operand| is_said(operand) || is_tied_read(operand)) {
        return;
    }
    for index in (0..function.ops(inst).len()).rev().filter(|_| ending.intersects(RegFlags::KILL | RegFlags::DEAD)) {
        let is_part =
            |operand: &&RegOperand| says(operand) && named(operand).is_some_and(|part| target.covers(reg, part));
        match function.ops(inst)[index].as_reg().filter(is_part) {
            Some(part) if part.is_implicit() && !function[inst].opcode.is_inline_asm() => {
                function.remove_op(inst, index)
            }
            Some(_) => function.reg_op_mut(inst, index).flags -= ending,
            None => {}
        }
    }
    let whole = function.ops(inst).iter().position(|operand| operand.as_reg().and_then(named) == Some(reg));
    match whole {
        Some(index) => function.reg_op_mut(inst, index).flags |= ending,
        None => function.push_op(inst, Operand::reg(reg, SubIdx::NONE, flags | RegFlags::IMPLICIT)),
    }
}

/// A register that is not live there may hold anything. Returns `inst` if it has nothing left to say.
pub fn rewrite_debug(
    function: &mut Function,
    inst: InstId,
    is_due: impl Fn(VReg) -> bool,
    is_there: impl Fn(&Function, VReg, SubIdx) -> bool,
) -> Option<InstId> {
    let mut is_lost = false;
    for index in 0..function.ops(inst).len() {
        let Some(&operand) = function.ops(inst)[index].as_reg() else { continue };
        let Some(variable) = operand.reg.virt().filter(|&reg| is_due(reg)) else { continue };
        let part = assigned(function, variable, operand.sub).filter(|_| is_there(function, variable, operand.sub));
        is_lost |= part.is_none();
        let operand = function.reg_op_mut(inst, index);
        (operand.reg, operand.sub) = (part.map_or(Reg::None, |(_, part)| part.into()), SubIdx::NONE);
    }
    (is_lost && function[inst].opcode == Opcode::DBG_PHI).then_some(inst)
}
