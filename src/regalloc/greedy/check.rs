//! Checks on what `greedy` and `virtregrewriter` are given, which may come from a file that anyone wrote.

use super::ranges::Plan;
use super::survey;
use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, InstId, Reg, RegOperand};
use crate::pass::Context;
use crate::regalloc::round;
use crate::target::Opcode;

/// Refuses code that earlier passes must see first. An early round looks only at what names its own registers.
pub fn check_input(function: &Function, context: &Context) -> Result<(), Diagnostic> {
    let (pass, tuning) = (context.decisions.pass, context.tuning);
    let is_due =
        |operand: &RegOperand| operand.reg.virt().is_some_and(|reg| round::is_due(function, tuning.round, reg));
    let mut insts = function.all_insts().filter(|&inst| tuning.round.is_none() || function.regs(inst).any(is_due));
    let fault = insts.find_map(|inst| Some((inst, fault(function, inst)?)));
    fault.map_or(Ok(()), |(inst, fault)| Err(function.error_at(inst, format!("{pass} cannot take {fault}"))))
}

fn fault(function: &Function, inst: InstId) -> Option<&'static str> {
    let opcode = function[inst].opcode;
    let is_generic = |reg: Reg| !opcode.is_debug() && reg.virt().is_some_and(|reg| function.class_of(reg).is_none());
    match opcode {
        _ if opcode.is_phi() => Some("a PHI: run phi-node-elimination first"),
        Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG => Some("this instruction: run twoaddressinstruction first"),
        _ => function.regs(inst).find_map(|operand| match operand {
            _ if is_generic(operand.reg) => Some("a register that has no class"),
            _ if is_untied(function, inst, operand) => {
                Some("tied operands that differ: run twoaddressinstruction first")
            }
            _ => None,
        }),
    }
}

#[inline]
pub fn is_untied(function: &Function, inst: InstId, operand: &RegOperand) -> bool {
    // A tied source that does not matter may have no register.
    let other = operand.tied_to().map(|index| function.reg_op(inst, index)).filter(|other| other.reg != Reg::None);
    other.is_some_and(|other| operand.reg.virt().is_some() && (other.reg, other.sub) != (operand.reg, operand.sub))
}

/// The intervals, if each virtual register has a `preferred-register` that it may have, and that is its own while it
/// is live.
pub fn checked_intervals(function: &mut Function, context: &mut Context) -> Result<LiveIntervals, Diagnostic> {
    let (layout, mut assignment) = survey(function, context)?;
    for (variable, info) in function.vregs.iter_enumerated() {
        let Some((inst, ..)) = layout.live.mentions.operands(function, variable).next() else { continue };
        let fail = |why: String| Err(function.error_at(inst, format!("register rewriting failed: {variable} {why}")));
        let Some(reg) = info.hint.phys() else {
            return fail("has no physical register as its preferred-register: run greedy first".to_string());
        };
        let name = function.target.reg_name(reg);
        if !function.target.class_contains(assignment.variables.all[variable].class, reg)
            || function.reserved.contains(reg)
        {
            return fail(format!("cannot have ${name}, which is reserved or not of its class"));
        }
        let id = assignment.add_whole(variable, Plan::WHOLE);
        let shape = &assignment.ranges[id].shape;
        if !assignment.matrix.fits(shape, reg) {
            let other = assignment.matrix.occupants(shape, reg, |_| true).and_then(|others| others.first().copied());
            let other = other.map_or("the code itself".to_string(), |other| assignment.name(other));
            return fail(format!("cannot have ${name}, which {other} needs at the same time"));
        }
        assignment.assign(id, reg);
    }
    Ok(layout.live)
}
