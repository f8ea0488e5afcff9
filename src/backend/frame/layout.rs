//! Where each object of the frame lies.

use super::Plan;
use super::protector::{self, Exposure};
use crate::backend::refusal;
use crate::mir::{Diagnostic, FrameFlags, FrameIndex, FrameObject, Function, ObjectKind, Operand};
use crate::target::{FunctionFacts, Lowering};

/// Every address in the frame must be a 32-bit displacement, even while a call's arguments are on the stack.
const MAX_DEPTH: u64 = i32::MAX as u64 - (1 << 20);

/// Gives the objects their offsets and the frame its size. Returns by how many bytes the prologue lowers the stack
/// pointer after its pushes.
pub fn assign_offsets(function: &mut Function, plan: &Plan, sorts: bool) -> Result<i64, Diagnostic> {
    add_save_slots(function, plan);
    let (order, alignment) = (object_order(function, plan, sorts), function.frame.max_alignment);
    let frame = &mut function.frame;
    let fixed_depths = frame.fixed.iter().map(|object| object.offset.saturating_neg());
    let mut depth = fixed_depths.fold(Lowering::WORD, i64::max) as u64;
    let round = |depth: u64, alignment: u64| depth.min(MAX_DEPTH + 1).next_multiple_of(alignment.min(1 << 32));
    for id in order {
        let object = &mut frame.objects[id];
        depth = round(depth.saturating_add(object.size), object.alignment);
        object.offset = -(depth as i64);
    }
    let makes_calls = frame.flags.contains(FrameFlags::ADJUSTS_STACK);
    if makes_calls && plan.holds_arguments {
        depth += u64::from(frame.max_call_frame_size.unwrap_or(0));
    }
    let is_exposed = makes_calls || !plan.holds_arguments || plan.shape.realigns && !frame.objects.is_empty();
    depth = round(depth, alignment.max(if is_exposed { plan.stack_alignment } else { 1 }));
    if depth > MAX_DEPTH {
        return Err(refusal(function, None, "a frame of 2 GiB or more"));
    }
    let mut size = depth as i64 - Lowering::WORD;
    if plan.has_red_zone {
        size = (size - Lowering::RED_ZONE).max(plan.pushed_bytes());
    }
    let mut lowered = size - plan.pushed_bytes();
    if plan.shape.realigns {
        lowered = (lowered as u64).next_multiple_of(realignment(function, plan) as u64) as i64;
    }
    function.frame.stack_size = size as u64;
    function.frame.offset_adjustment = if plan.shape.realigns { -lowered } else { -size };
    function.frame.codeview_saved_bytes = plan.saved_bytes() as u32;
    check_probes(function, plan, lowered).map(|()| lowered)
}

/// What the prologue rounds the stack pointer down to, if it does.
pub fn realignment(function: &Function, plan: &Plan) -> i64 {
    let makes_calls = function.frame.flags.contains(FrameFlags::ADJUSTS_STACK);
    let least = if makes_calls { plan.stack_alignment as i64 } else { Lowering::WORD };
    least.max(function.frame.max_alignment as i64)
}

fn check_probes(function: &Function, plan: &Plan, lowered: i64) -> Result<(), Diagnostic> {
    let is_inline = function.attribute("probe-stack") == Some("inline-asm");
    if !is_inline && plan.probe_interval.is_some_and(|interval| lowered >= interval) {
        return Err(refusal(function, None, "stack probes that call a function"));
    }
    Ok(())
}

fn add_save_slots(function: &mut Function, plan: &Plan) {
    let trusted = if function.attribute("stackrealign").is_some() { 1 } else { plan.stack_alignment };
    let regs = plan.saved.iter().map(|&reg| Some(reg)).chain(plan.shape.has_frame_pointer.then_some(None));
    let slots = regs.zip(0..).map(|(callee_saved, position)| {
        let offset = (position - 1) * Lowering::WORD - plan.pushed_bytes();
        let alignment = 1 << (trusted | offset as u64).trailing_zeros();
        let size = Lowering::WORD as u64;
        FrameObject { kind: ObjectKind::SpillSlot, offset, size, alignment, callee_saved, ..FrameObject::default() }
    });
    function.prepend_fixed_objects(slots.collect());
}

/// From high addresses to low. The guard comes first, then what it protects. Of the other objects, those that are
/// named most often for their size lie nearest to the register that addresses them, where displacements are short.
fn object_order(function: &Function, plan: &Plan, sorts: bool) -> Vec<usize> {
    let objects = &function.frame.objects;
    let mut order: Vec<usize> = (0..objects.len()).collect();
    if sorts {
        let mut mentions = vec![0_u128; objects.len()];
        let insts = function.all_insts().filter(|&inst| !function[inst].opcode.is_debug());
        for operand in insts.flat_map(|inst| function.ops(inst)) {
            if let Operand::Frame(FrameIndex::Stack(id)) = *operand {
                mentions[id as usize] += 1;
            }
        }
        let size = |id: usize| u128::from(if objects[id].size == 0 { 4 } else { objects[id].size });
        order.sort_by(|&a, &b| {
            (mentions[a] * size(b), objects[a].alignment).cmp(&(mentions[b] * size(a), objects[b].alignment))
        });
        if plan.shape.has_frame_pointer && !plan.shape.realigns {
            order.reverse();
        }
    }
    let exposures = protector::exposures(function);
    order.sort_by_key(|&id| (exposures[id], (exposures[id] != Exposure::None).then_some(id)));
    order
}
