//! What a function needs of its frame, and whether rac can build that.

use std::ops::RangeInclusive;

use super::Plan;
use crate::backend::units::{self, Units};
use crate::backend::{known, refusal};
use crate::mir::{Diagnostic, FrameFlags, Function, InstId, Operand, Properties, RegOperand};
use crate::target::{FunctionFacts, Lowering, Opcode, PhysReg, Props, StackEffect};

const DEFAULT_PROBE_INTERVAL: i64 = 4096;

/// What the instructions show. `frameInfo` does not say all of it, and a test's author may have left out the rest.
#[derive(Default)]
struct Calls {
    any: bool,
    /// The most bytes of arguments that one call has on the stack.
    argument_bytes: i64,
    push_arguments: bool,
    write_below_stack_pointer: bool,
}

pub fn effect(function: &Function, lowering: &Lowering, inst: InstId) -> Option<StackEffect> {
    lowering.stack_effect(function[inst].opcode, || function.view(inst))
}

/// A call that comes back, unlike a tail call.
pub fn is_plain_call(function: &Function, inst: InstId) -> bool {
    function.desc(inst).props() & (Props::CALL | Props::RETURN) == Props::CALL
}

pub fn plan(function: &mut Function, lowering: Lowering) -> Result<Plan, Diagnostic> {
    if let Some(what) = unsupported_function(function, &lowering) {
        return Err(refusal(function, None, &what));
    }
    let calls = survey_calls(function, &lowering)?;
    function.frame.max_call_frame_size = Some(calls.argument_bytes as u32);
    if calls.any {
        function.frame.flags |= FrameFlags::ADJUSTS_STACK;
    }
    let has = |name: &str| function.attribute(name).is_some();
    let (shape, has_allocas) = (lowering.frame_shape(function), function.frame().has_variable_sized_objects);
    let is_leaf = !function.frame.flags.contains(FrameFlags::ADJUSTS_STACK) && !calls.write_below_stack_pointer;
    let interval = function.attribute("stack-probe-size").and_then(|text| text.parse::<i64>().ok());
    let mut plan = Plan {
        lowering,
        shape,
        stack_alignment: function.target.stack_alignment(),
        saved: Vec::new(),
        holds_arguments: !has_allocas && !calls.push_arguments,
        has_red_zone: is_leaf && !has_allocas && !shape.realigns && !has("noredzone"),
        describes: !has("nounwind") || ["uwtable", "personality", "!dbg"].into_iter().any(has),
        probe_interval: has("probe-stack").then(|| interval.unwrap_or(DEFAULT_PROBE_INTERVAL).max(16) & !15),
    };
    if !has("naked") {
        plan.saved = registers_to_save(function, &plan)?;
    }
    Ok(plan)
}

fn unsupported_function(function: &Function, lowering: &Lowering) -> Option<String> {
    let (frame, convention) = (&function.frame, function.calling_convention());
    let faults = [
        (function.is(Properties::HAS_EH_FUNCLETS), "exception funclets"),
        (function.is(Properties::CALLS_EH_RETURN), "eh.return"),
        (function.frame().is_mapped, "stack maps and patch points"),
        (frame.save_points.len() > 1 || frame.restore_points.len() > 1, "several save or restore points"),
        (frame.save_points.len() > frame.restore_points.len(), "a save point without a restore point"),
        (!lowering.has_plain_frame(convention), &format!("the calling convention {convention}")),
    ];
    let fault = faults.into_iter().find(|&(holds, _)| holds).map(|(_, what)| what.to_string());
    let flag = || Some(known::unknown_flag(function.ir.module.as_ref()?)?.1);
    fault.or_else(|| known::unknown_in(function, lowering)).or_else(flag)
}

fn survey_calls(function: &Function, lowering: &Lowering) -> Result<Calls, Diagnostic> {
    let (mut calls, x87) = (Calls::default(), lowering.x87_registers());
    for &block in &function.layout {
        let mut is_in_sequence = function.blocks[block].call_frame_size != 0;
        for inst in function.insts(block).filter(|&inst| !function[inst].opcode.is_debug()) {
            if uses_x87(function, &x87, inst) {
                return Err(refusal(function, Some(inst), "x87 code"));
            }
            calls.any |= is_plain_call(function, inst);
            match effect(function, lowering, inst) {
                Some(StackEffect::OpensCall(bytes) | StackEffect::ClosesCall { bytes, .. })
                    if !(0..1 << 30).contains(&bytes) =>
                {
                    return Err(function.error_at(inst, format!("a call cannot have {bytes} bytes of arguments")));
                }
                Some(StackEffect::OpensCall(bytes)) => {
                    (calls.any, is_in_sequence) = (true, true);
                    calls.argument_bytes = calls.argument_bytes.max(bytes);
                }
                Some(StackEffect::ClosesCall { .. }) => is_in_sequence = false,
                Some(StackEffect::PushesWord) if is_in_sequence => calls.push_arguments = true,
                Some(StackEffect::PushesWord | StackEffect::UsesWordBelow) => calls.write_below_stack_pointer = true,
                Some(StackEffect::MovesReturnAddress) => {
                    return Err(refusal(function, Some(inst), "a tail call that moves the return address"));
                }
                None if function[inst].opcode == Opcode::STATEPOINT => {
                    return Err(refusal(function, Some(inst), "statepoints"));
                }
                Some(StackEffect::Adds(_)) | None => {}
            }
        }
    }
    Ok(calls)
}

/// A mere clobber does not count. The result of a call does, even if it is dead, as it must be popped.
fn uses_x87(function: &Function, x87: &RangeInclusive<PhysReg>, inst: InstId) -> bool {
    let is_clobber = |operand: &RegOperand| operand.is_def() && operand.is_implicit();
    let has_results = function.ops(inst).iter().any(|operand| matches!(operand, Operand::RegMask(_)));
    let mut operands = function.regs(inst).filter(|operand| has_results || !is_clobber(operand));
    operands.any(|operand| operand.reg.phys().is_some_and(|reg| x87.contains(&reg)))
}

fn registers_to_save(function: &Function, plan: &Plan) -> Result<Vec<PhysReg>, Diagnostic> {
    let frame_pointer = plan.shape.has_frame_pointer.then(|| plan.lowering.frame_pointer());
    let base_pointer = plan.shape.has_base_pointer.then(|| plan.lowering.base_pointer());
    let mut changed = Units::new(function);
    for inst in function.all_insts() {
        for reg in units::written(function, inst) {
            changed.set(reg, true);
        }
        if let Some(mask) = units::mask(function, inst) {
            for &reg in function.callee_saved().iter().filter(|reg| !reg.is_in(mask)) {
                changed.set(reg, true);
            }
        }
    }
    for pointer in frame_pointer.into_iter().chain(base_pointer).filter(|&reg| changed.overlaps(reg)) {
        let gives_back = |inst: InstId| plan.lowering.expand_late(&function.view(inst)).is_some();
        let culprit = function.all_insts().find(|&inst| units::changes(function, inst, pointer) && !gives_back(inst));
        if culprit.is_some() {
            let name = function.target.reg_name(pointer);
            return Err(refusal(function, culprit, &format!("changing ${name} while it addresses the frame")));
        }
    }
    let saves_all = function.is(Properties::CALLS_UNWIND_INIT);
    let is_saved = |&reg: &PhysReg| {
        Some(reg) != frame_pointer && (saves_all || changed.overlaps(reg) || Some(reg) == base_pointer)
    };
    let saved: Vec<PhysReg> = function.callee_saved().iter().copied().filter(is_saved).collect();
    match saved.iter().find(|&&reg| !plan.lowering.can_push(reg)) {
        Some(&reg) => {
            Err(refusal(function, None, &format!("saving ${} for the caller", function.target.reg_name(reg))))
        }
        None => Ok(saved),
    }
}
