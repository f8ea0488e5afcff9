//! Debug instructions. They have no part in the allocation, and are told afterwards where their values are.

use super::families::part_of;
use super::locations::Locations;
use super::split_edges::opening;
use super::values::ValueId;
use crate::analysis::Position;
use crate::mir::{FrameIndex, Function, InstId, Operand, RegFlags};
use crate::regalloc::debug_values;
use crate::target::SubIdx;

pub fn rewrite(function: &mut Function, locations: &Locations) {
    let problem = locations.problem;
    for &(inst, pos) in &problem.line.debug {
        for index in 0..function.ops(inst).len() {
            locate(function, locations, inst, index, pos);
        }
    }
    for (phi, value) in problem.values.all.iter_enumerated() {
        if value.is_phi
            && problem.webs.is_needed(phi)
            && let Some(marker) = debug_values::phi_marker(function, value.def, value.reg)
        {
            function.insert(marker, opening(function, value.block));
            locate(function, locations, marker, 0, problem.webs.birth(phi));
        }
    }
}

/// Replaces operand `index`, if it is a virtual register, by where that is at `pos`.
fn locate(function: &mut Function, locations: &Locations, inst: InstId, index: usize, pos: Position) {
    let Some(part) = function.ops(inst)[index].as_reg().and_then(part_of) else { return };
    let webs = &locations.problem.webs;
    let is_live = |&value: &ValueId| webs[webs.of(value)].value_at(pos) == Some(value);
    let value = locations.problem.values.named(part.0).filter(is_live);
    let reg = value.and_then(|_| {
        let (web, part) = webs.member(&function.target, part);
        function.target.subreg(locations.assignment[web].at(pos)?, part)
    });
    let is_in_memory = |&value: &ValueId| locations.held(&function.target, value, pos).is_none();
    let slot: Option<FrameIndex> =
        value.filter(is_in_memory).and_then(|value| locations.slots.existing(webs.of(value)));
    match (reg, slot) {
        (Some(reg), _) => function.ops_mut(inst)[index] = Operand::reg(reg, SubIdx::NONE, RegFlags::DEBUG),
        (_, Some(slot)) => debug_values::say_in_slot(function, inst, index, slot),
        _ => debug_values::set_undefined(function, inst, index),
    }
}
