//! Naming a set of lanes by subregisters, and the subregisters that `COPY`'s kin name by immediates.

use smallvec::SmallVec;

use crate::mir::{Diagnostic, Function, InstId, VReg, print};
use crate::target::{ClassId, Lanes, Opcode, SubIdx};

/// Narrower subregisters cannot be copied alone on every target.
const LEAST_BITS: u16 = 32;

pub type Cover = SmallVec<[SubIdx; 4]>;

/// Disjoint subregisters of `class` that hold just `lanes`, the widest first.
pub fn cover(function: &Function, class: ClassId, mut lanes: Lanes) -> Option<Cover> {
    let target = &function.target;
    if lanes.contains(target.class_lanes(class)) {
        return Some(smallvec::smallvec![SubIdx::NONE]);
    }
    let subregs = target.subregs(*target.members(class).first()?).map(|(index, _)| index);
    let mut indexes: Vec<SubIdx> = subregs
        .filter(|&index| (LEAST_BITS..u16::MAX).contains(&target.sub_bits(index).1))
        .filter(|&index| target.class_with_subreg(class, index) == Some(class))
        .collect();
    indexes.sort_by_key(|&index| std::cmp::Reverse(target.sub_bits(index).1));
    indexes.retain(|&index| {
        let is_wanted = lanes.contains(target.sub_lanes(index));
        if is_wanted {
            lanes &= !target.sub_lanes(index);
        }
        is_wanted
    });
    lanes.is_empty().then(|| indexes.into())
}

/// The subregister index in operand `index`.
pub fn sub_index(function: &Function, inst: InstId, index: usize) -> SubIdx {
    SubIdx(function.ops(inst)[index].as_imm().unwrap_or(0) as u16)
}

/// The subregisters of virtual registers that `inst` names by immediates. The machine verifier does not compare them
/// with the register's class.
pub fn implied_parts(function: &Function, inst: InstId) -> SmallVec<[(VReg, SubIdx); 4]> {
    let (owner, indexes) = match function[inst].opcode {
        Opcode::EXTRACT_SUBREG => (1, 2..3),
        Opcode::INSERT_SUBREG | Opcode::SUBREG_TO_REG => (0, 3..4),
        Opcode::REG_SEQUENCE => (0, 2..function.ops(inst).len()),
        _ => return SmallVec::new(),
    };
    let owner = function.reg_op(inst, owner);
    let Some(reg) = owner.reg.virt() else { return SmallVec::new() };
    let within = |sub: SubIdx| if sub.is_none() { owner.sub } else { function.target.compose(owner.sub, sub) };
    indexes.step_by(2).map(|index| (reg, within(sub_index(function, inst, index)))).collect()
}

/// The error for such a part that no register of the class has.
pub fn missing_part(function: &Function, inst: InstId, (reg, sub): (VReg, SubIdx)) -> Diagnostic {
    let (name, part) = (print::reg(function, reg, SubIdx::NONE), function.target.sub_name(sub));
    function.error_at(inst, format!("no register that {name} can be has a part {part}"))
}
