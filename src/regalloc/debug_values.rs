//! Making a debug instruction say that a value is in a slot.

use std::ops::Range;

use crate::mir::{FrameIndex, Function, InstId, Operand, Reg, RegFlags, TextKind, VReg};
use crate::target::{Opcode, SubIdx};

/// The operands of a debug value that say where the value is.
fn locations(function: &Function, inst: InstId) -> Range<usize> {
    let count = function.ops(inst).len();
    if function[inst].opcode == Opcode::DBG_VALUE_LIST { 2..count } else { 0..count.min(1) }
}

/// Makes operand `index` say that the value is nowhere.
pub fn set_undefined(function: &mut Function, inst: InstId, index: usize) {
    function.ops_mut(inst)[index] = Operand::reg(Reg::None, SubIdx::NONE, RegFlags::DEBUG);
}

/// Makes operand `index` of any debug instruction, a virtual register, name the slot that all of it was spilled to.
pub fn say_in_slot(function: &mut Function, inst: InstId, index: usize, slot: FrameIndex) {
    let (opcode, operand) = (function[inst].opcode, function.reg_op(inst, index));
    let class = operand.reg.virt().and_then(|reg| function.class_of(reg));
    match class {
        _ if opcode.is_debug_value() && locations(function, inst).contains(&index) => {
            move_to_slot(function, inst, index, slot);
        }
        // A `DBG_PHI` has no offset, so only the low part of a slot can be named.
        Some(class) if opcode == Opcode::DBG_PHI && is_low_part(function, operand.sub) => {
            let bits = match operand.sub {
                SubIdx::NONE => function.target.class_bits(class),
                sub => function.target.sub_bits(sub).1.into(),
            };
            let operands = [Operand::Frame(slot), function.ops(inst)[1], Operand::Imm(bits.into())];
            function.set_ops(inst, &operands);
        }
        _ => set_undefined(function, inst, index),
    }
}

fn is_low_part(function: &Function, sub: SubIdx) -> bool {
    sub.is_none() || function.target.sub_bits(sub).0 == 0 && !function.target.triple.is_big_endian
}

/// A `DBG_PHI` which says that `reg` holds the value of `phi`, if debug instructions refer to that.
pub fn phi_marker(function: &mut Function, phi: InstId, reg: VReg) -> Option<InstId> {
    let number = Some(function[phi].debug_number).filter(|&number| number != 0)?;
    let operands = [Operand::reg(reg, SubIdx::NONE, RegFlags::DEBUG), Operand::Imm(number.into())];
    let marker = function.create(Opcode::DBG_PHI, &operands, phi);
    function[marker].debug_location = None;
    Some(marker)
}

/// Replaces the register in operand `index`, one of the [`locations`], by the slot that all of it was spilled to.
/// The value becomes undefined if that cannot be said.
pub fn move_to_slot(function: &mut Function, inst: InstId, index: usize, slot: FrameIndex) {
    let is_list = function[inst].opcode == Opcode::DBG_VALUE_LIST;
    let position = if is_list { 1 } else { 3 };
    let sub = function.reg_op(inst, index).sub;
    let bit = if sub.is_some() { function.target.sub_bits(sub).0 } else { 0 };
    let Some(old) = expression(function, inst, position).filter(|_| bit.is_multiple_of(8)) else {
        return set_undefined(function, inst, index);
    };
    let offset = (bit > 0).then(|| format!("DW_OP_plus_uconst, {}", bit / 8));
    // A plain `DBG_VALUE` loads once by becoming indirect.
    let needs_load = is_list || function.ops(inst)[1].as_imm().is_some();
    let steps = || offset.as_deref().into_iter().chain(needs_load.then_some("DW_OP_deref"));
    let mut new: Vec<&str> = if is_list { Vec::new() } else { steps().collect() };
    let argument = index.saturating_sub(2).to_string();
    for element in old.split(", ").filter(|element| !element.is_empty()) {
        let names_operand = is_list && new.last() == Some(&"DW_OP_LLVM_arg") && element == argument;
        new.push(element);
        new.extend(steps().filter(|_| names_operand));
    }
    let text = format!("!DIExpression({})", new.join(", "));
    let text = function.texts.push(text.into());
    let operands = function.ops_mut(inst);
    operands[index] = Operand::Frame(slot);
    operands[position] = Operand::Text(TextKind::Metadata, text);
    if !is_list {
        operands[1] = Operand::Imm(0);
    }
}

/// What stands between the brackets of the `!DIExpression` in operand `position`.
fn expression<'f>(function: &'f Function, inst: InstId, position: usize) -> Option<&'f str> {
    let Operand::Text(TextKind::Metadata, text) = *function.ops(inst).get(position)? else { return None };
    function.texts[text].strip_prefix("!DIExpression(")?.strip_suffix(')')
}
