//! `stack-slot-coloring`: lets spill slots that are never live together share their space, the busiest first.
//!
//! It needs frame indexes, so it runs before `prologepilog`. It renumbers the spill slots and no other object.
//! `docs/stack-slots.md` describes it.

mod liveness;

use std::collections::BTreeMap;

use super::debug_values::set_undefined;
use super::slot_sharing::{self, Occupancy, SlotKind};
use super::spill_code::as_transfer;
use crate::analysis::Frequencies;
use crate::mir::{
    Diagnostic, FrameFlags, FrameIndex, FrameObject, Function, InstId, ObjectKind, Operand, Pointer, Reg, RegFlags,
};
use crate::pass::{Context, Decisions, trace};
use liveness::{Liveness, Slot};

/// A slot tries this many of the first colors, and as many of the latest, which are the emptiest. Trying all would take
/// quadratic time where thousands of values are live at once.
const TRIED_COLORS: usize = 128;

/// One slot of the result.
struct Color<'a> {
    /// The id of one of the slots that it replaces, with its `stack-id`.
    id: u32,
    object: FrameObject<'a>,
    kind: SlotKind<'a>,
    /// By the ids of the slots that it replaces.
    occupancy: Occupancy<u32, u32>,
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let has_slots = function.frame.objects.iter().any(|object| object.kind == ObjectKind::SpillSlot);
    let is_laid_out = function.frame.flags.contains(FrameFlags::CALLEE_SAVED_INFO_VALID);
    if !has_slots || is_laid_out || function.optnone || !slot_sharing::is_allowed(function) {
        return Ok(());
    }
    let liveness = Liveness::new(function, &Frequencies::new(function, &context.analyses.dominators(function)));
    let (mut colors, color_of) = choose_colors(function, context, &liveness.slots);
    // Colors keep their order, but move down into the places of the slots that go.
    let mut ranked: Vec<&mut Color> = colors.iter_mut().collect();
    ranked.sort_unstable_by_key(|color| color.id);
    for (color, slot) in ranked.into_iter().zip(&liveness.slots) {
        color.id = slot.id;
    }
    let mut new_ids: Vec<Option<u32>> = (0..function.frame.objects.len() as u32).map(Some).collect();
    for slot in liveness.slots.iter() {
        new_ids[slot.id as usize] = color_of[slot.id as usize].map(|at| colors[at].id);
    }
    for &(inst, index, position) in &liveness.debug_operands {
        let Operand::Frame(FrameIndex::Stack(id)) = function.ops(inst)[index] else { continue };
        // Between the instruction before it and the one after.
        let occupant = color_of[id as usize].and_then(|color| colors[color].occupancy.owner(&(position - 1..position)));
        if new_ids[id as usize].is_none() || occupant.is_some_and(|occupant| occupant != id) {
            set_undefined(function, inst, index);
        }
    }
    rename(function, &new_ids);
    replace_objects(function, &liveness.slots, colors);
    for access in liveness.slots.iter().flat_map(|slot| &slot.accesses) {
        drop_store_back(function, &mut context.decisions, access.inst);
    }
    Ok(())
}

/// The colors, and for each stack object the index of its color. A slot that nothing touches has none.
fn choose_colors<'a>(
    function: &Function<'a>,
    context: &mut Context,
    slots: &[Slot],
) -> (Vec<Color<'a>>, Vec<Option<usize>>) {
    let objects = &function.frame.objects;
    let mut unused_ids: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for slot in slots.iter().rev() {
        unused_ids.entry(objects[slot.id as usize].stack_id).or_default().push(slot.id);
    }
    let mut order: Vec<&Slot> = slots.iter().filter(|slot| !slot.accesses.is_empty()).collect();
    order.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let (mut colors, mut color_of) = (Vec::<Color>::new(), vec![None; objects.len()]);
    for slot in order {
        let object = &objects[slot.id as usize];
        let is_whole_wave = function.target.execution_mask().is_some()
            && slot.accesses.iter().any(|access| function.target.spills_all_lanes(function[access.inst].opcode));
        let kind = SlotKind { stack_id: object.stack_id, is_whole_wave };
        let has_room = |&index: &usize| {
            let color = &colors[index];
            slot.segments.iter().all(|part| color.occupancy.owner(part).is_none()) && color.kind == kind
        };
        let count = if context.tuning.no_stack_slot_sharing { 0 } else { colors.len() };
        let latest = count.saturating_sub(TRIED_COLORS).max(TRIED_COLORS)..count;
        let found = (0..count.min(TRIED_COLORS)).chain(latest).find(has_room);
        let reason = || format!("%stack.{} is never live together with some other slot", slot.id);
        let shared =
            found.filter(|_| context.decisions.allows_because(function, "share", slot.accesses[0].inst, None, reason));
        let index = shared.unwrap_or_else(|| {
            let id = unused_ids.get_mut(object.stack_id).and_then(Vec::pop).expect("no more colors than slots");
            colors.push(Color { id, object: object.clone(), kind, occupancy: Occupancy::new() });
            colors.len() - 1
        });
        trace!(context.decisions, "%stack.{}, of weight {:.2}, gets color {index}", slot.id, slot.weight);
        let color = &mut colors[index];
        color.object.size = color.object.size.max(object.size);
        color.object.alignment = color.object.alignment.max(object.alignment);
        for segment in &slot.segments {
            color.occupancy.add(segment, slot.id);
        }
        color_of[slot.id as usize] = Some(index);
    }
    (colors, color_of)
}

fn rename(function: &mut Function, new_ids: &[Option<u32>]) {
    let renamed = |index: FrameIndex| match index {
        FrameIndex::Stack(id) => new_ids[id as usize].map(FrameIndex::Stack),
        fixed => Some(fixed),
    };
    for inst in function.all_insts().collect::<Vec<_>>() {
        for operand in function.ops_mut(inst) {
            if let Operand::Frame(index) = operand {
                *index = renamed(*index).expect("a slot that is named has a color");
            }
        }
        let is_renamed = |pointer: &Pointer| matches!(*pointer, Pointer::Frame(old) if renamed(old) != Some(old));
        // Instructions may share their memory operands, so these are replaced and not changed.
        if function.mem_operands(inst).iter().any(|memory| is_renamed(&memory.pointer)) {
            let mut accesses = function.mem_operands(inst).to_vec();
            for memory in &mut accesses {
                if let Pointer::Frame(old) = memory.pointer {
                    memory.pointer = renamed(old).map_or(Pointer::Unknown, Pointer::Frame);
                }
            }
            function.set_mem_operands(inst, accesses);
        }
    }
}

/// A slot that goes but stands before an object that stays is left with one byte, so that no other id changes.
fn replace_objects<'a>(function: &mut Function<'a>, slots: &[Slot], colors: Vec<Color<'a>>) {
    let objects = &mut function.frame.objects;
    for slot in slots[colors.len()..].iter().rev() {
        if slot.id as usize + 1 == objects.len() {
            objects.pop();
        } else {
            objects[slot.id as usize] = FrameObject { kind: ObjectKind::SpillSlot, size: 1, ..FrameObject::default() };
        }
    }
    for color in colors {
        objects[color.id as usize] = color.object;
    }
}

/// Deletes a spill that follows a reload `load` of the same register from the same slot, as a copy between two slots
/// becomes when they share. The reload goes too if nothing else reads it.
fn drop_store_back(function: &mut Function, decisions: &mut Decisions, load: InstId) {
    let is_alone = |inst| function.is_placed(inst) && function.bundle(function.bundle_head(inst)).nth(1).is_none();
    let mut below = std::iter::successors(function.next(load), |&inst| function.next(inst));
    let Some(store) = below.find(|&inst| !function[inst].opcode.is_debug()) else { return };
    let (Some(from), Some(to)) = (as_transfer(function, load), as_transfer(function, store)) else { return };
    let (loaded, stored) = (function.reg_op(load, from.operand), function.reg_op(store, to.operand));
    let is_idle = !from.stores && to.stores && (from.slot, from.bytes, loaded.reg) == (to.slot, to.bytes, stored.reg);
    let reason = || "it stores what the slot holds".to_string();
    if is_idle && is_alone(load) && is_alone(store) && decisions.allows_because(function, "drop", store, None, reason) {
        let has_one_def = function.regs(load).filter(|operand| operand.is_def()).count() == 1;
        if stored.is(RegFlags::KILL) && has_one_def {
            let below = std::iter::successors(function.next(load), |&inst| function.next(inst));
            let between: Vec<InstId> = below.take_while(|&inst| inst != store).collect();
            for debug in between {
                forget_register(function, debug, loaded.reg);
            }
            function.remove(load);
        }
        function.remove(store);
    }
}

/// Makes the operands of `debug` that overlap `reg` undefined.
fn forget_register(function: &mut Function, debug: InstId, reg: Reg) {
    for index in 0..function.ops(debug).len() {
        let overlaps = match (function.ops(debug)[index].as_reg().map(|operand| operand.reg), reg) {
            (Some(Reg::Phys(named)), Reg::Phys(reg)) => function.target.overlap(named, reg),
            (named, _) => named == Some(reg),
        };
        if overlaps {
            set_undefined(function, debug, index);
        }
    }
}
