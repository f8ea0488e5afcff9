//! Debug instructions. They have no part in the allocation, and are told afterwards where their values are.

use super::families::part_of;
use super::line::Pos;
use super::split_edges::opening;
use super::spots::Spots;
use super::values::ValueId;
use crate::mir::{FrameIndex, Function, InstId, Operand, RegFlags};
use crate::passes::allocation::debug_values;
use crate::target::{Opcode, SubIdx};

pub fn rewrite(function: &mut Function, spots: &Spots) {
    let problem = spots.problem;
    for &(inst, pos) in &problem.line.debug {
        (0..function.ops(inst).len()).for_each(|index| locate(function, spots, inst, index, pos));
    }
    for (phi, value) in problem.values.all.iter_enumerated() {
        let number = function[value.def].debug_number;
        if value.is_phi && number != 0 && problem.webs.is_needed(phi) {
            let operands = [Operand::reg(value.reg, SubIdx::NONE, RegFlags::DEBUG), Operand::Imm(number.into())];
            let marker = function.create(Opcode::DBG_PHI, &operands, value.def);
            function[marker].debug_location = None;
            function.insert(marker, opening(function, value.block));
            locate(function, spots, marker, 0, problem.webs.birth(phi));
        }
    }
}

/// Replaces operand `index`, if it is a virtual register, by where that is at `pos`.
fn locate(function: &mut Function, spots: &Spots, inst: InstId, index: usize, pos: Pos) {
    let Some(part) = function.ops(inst)[index].as_reg().and_then(part_of) else { return };
    let webs = &spots.problem.webs;
    let is_live = |&value: &ValueId| webs[webs.of(value)].value_at(pos) == Some(value);
    let value = spots.problem.values.named(part.0).filter(is_live);
    let reg = value.and_then(|_| {
        let (web, part) = webs.member(&function.target, part);
        function.target.subreg(spots.assignment[web].at(pos)?, part)
    });
    let is_in_memory = |&value: &ValueId| spots.held(&function.target, value, pos).is_none();
    let slot: Option<FrameIndex> = value.filter(is_in_memory).and_then(|value| spots.slots.existing(webs.of(value)));
    let opcode = function[inst].opcode;
    match (reg, slot) {
        (Some(reg), _) => function.ops_mut(inst)[index] = Operand::reg(reg, SubIdx::NONE, RegFlags::DEBUG),
        (_, Some(slot)) if opcode.is_debug_value() && debug_values::locations(function, inst).contains(&index) => {
            debug_values::move_to_slot(function, inst, index, slot);
        }
        (_, Some(slot)) if opcode == Opcode::DBG_PHI && part.1.is_none() => {
            let bits = function.class_of(part.0).map_or(0, |class| function.target.class_bits(class));
            function.ops_mut(inst)[index] = Operand::Frame(slot);
            function.push_op(inst, Operand::Imm(bits.into()));
        }
        _ => debug_values::set_undefined(function, inst, index),
    }
}
