//! The operands of `STACKMAP`, `PATCHPOINT` and `STATEPOINT` that only record where a value is, which may be a slot.

use smallvec::SmallVec;

use crate::mir::{FrameIndex, Function, InstId, Operand, RegOperand};
use crate::target::Opcode;

/// The immediate that opens a location in memory. The size, the slot and the offset follow it.
const IN_MEMORY: i64 = 1;

/// The first operand that is only recorded, if `inst` has a stack map.
pub fn first_recorded(function: &Function, inst: InstId) -> Option<usize> {
    let operands = function.ops(inst);
    let (header, count_at) = match function[inst].opcode {
        Opcode::STACKMAP => return Some(2),
        Opcode::PATCHPOINT => (5, 3),
        Opcode::STATEPOINT => (4, 2),
        _ => return None,
    };
    let defs = operands.iter().take_while(|operand| operand.as_reg().is_some_and(RegOperand::is_def)).count();
    Some(defs + header + usize::try_from(operands.get(defs + count_at)?.as_imm()?).ok()?)
}

/// Whether the slot in operand `index` of a stack map stands for its contents, and not for its address.
pub fn records_contents(function: &Function, inst: InstId, index: usize) -> bool {
    matches!(function.ops(inst)[..index], [.., Operand::Imm(IN_MEMORY), Operand::Imm(1..)])
}

/// `inst` with `slot` for the uses among `folded`, and without the defs, each of which is tied to such a use.
pub(super) fn fold(function: &mut Function, inst: InstId, folded: &[usize], slot: FrameIndex) -> Option<InstId> {
    let first = first_recorded(function, inst)?;
    let mut operands = Vec::new();
    // Where each old operand goes.
    let mut places = SmallVec::<[usize; 32]>::new();
    for (index, &operand) in function.ops(inst).iter().enumerate() {
        places.push(operands.len());
        let Some(reg) = operand.as_reg().filter(|_| folded.contains(&index)) else {
            operands.push(operand);
            continue;
        };
        let is_complete = reg.tied_to().map_or(reg.is_use(), |other| folded.contains(&other));
        (is_complete && (reg.is_def() || index >= first)).then_some(())?;
        if reg.is_use() && !reg.is_implicit() {
            let (offset, bytes) = place_in_slot(function, reg)?;
            operands.extend([Operand::Imm(IN_MEMORY), Operand::Imm(bytes), Operand::Frame(slot), Operand::Imm(offset)]);
        }
    }
    let made = function.create(function[inst].opcode, &operands, inst);
    for (index, &place) in places.iter().enumerate().filter(|(index, _)| !folded.contains(index)) {
        let def = function.ops(inst)[index].as_reg().filter(|operand| operand.is_def());
        if let Some(tied) = def.and_then(RegOperand::tied_to) {
            function.tie(made, place, places[tied]);
        }
    }
    Some(made)
}

/// The offset and the size, in bytes, of what `operand` names of its spilled register.
fn place_in_slot(function: &Function, operand: &RegOperand) -> Option<(i64, i64)> {
    if operand.sub.is_none() {
        return Some((0, function.target.spill_layout(function.class_of(operand.reg.virt()?)?).0 as i64));
    }
    let (offset, bits) = function.target.sub_bits(operand.sub);
    (offset | bits).is_multiple_of(8).then_some((i64::from(offset / 8), i64::from(bits / 8)))
}
