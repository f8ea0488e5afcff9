//! The instructions that change once their registers are known: tied ones with a three-address form, and the kin of
//! `COPY` that write parts of a register.

use smallvec::SmallVec;

use crate::mir::{Function, InstId, Operand, Place, Reg, RegFlags, RegOperand};
use crate::pass::{Decisions, trace};
use crate::regalloc::lanes::sub_index;
use crate::target::{NewOperand, Opcode, PhysReg, Props, Rewrite, SubIdx};

/// Whether it is worth asking for the form of `inst`.
pub fn may_convert(function: &Function, inst: InstId) -> bool {
    function.desc(inst).is(Props::CONVERTIBLE_TO_THREE_ADDRESS)
        && function.regs(inst).skip(1).all(|operand| operand.is_use() || operand.is(RegFlags::DEAD))
}

/// The tied source of `inst` is in another register than its result. Returns the instruction that defines that now:
/// the form that `rewrite` describes, or else `inst` with a copy before it.
pub fn untie(function: &mut Function, decisions: &mut Decisions, inst: InstId, rewrite: &Rewrite) -> InstId {
    if let Some(converted) = convert(function, decisions, inst, rewrite) {
        return converted;
    }
    let result = function.reg_op(inst, 0);
    if let Some(tied) = result.tied_to() {
        let plain = |operand: RegOperand, role| {
            Operand::reg(operand.reg, SubIdx::NONE, operand.flags & RegFlags::RENAMABLE | role)
        };
        let operands = [plain(result, RegFlags::DEF), plain(function.reg_op(inst, tied), RegFlags::empty())];
        let copy = function.create(Opcode::COPY, &operands, inst);
        function.insert(copy, Place::Before(inst));
        let operand = function.reg_op_mut(inst, tied);
        (operand.reg, operand.flags) = (result.reg, result.flags & RegFlags::RENAMABLE);
    }
    inst
}

fn convert(function: &mut Function, decisions: &mut Decisions, inst: InstId, rewrite: &Rewrite) -> Option<InstId> {
    let target = function.target;
    let (last, widening) = rewrite.steps.split_last().filter(|(last, _)| last.opcode != Opcode::COPY)?;
    let reg = |index: usize| function.ops(inst)[index].as_reg()?.reg.phys();
    rewrite
        .constraints
        .iter()
        .try_for_each(|&(index, class)| target.class_contains(class, reg(index)?).then_some(()))?;
    // A temporary that an operand is copied into is the register that the operand is a part of.
    let mut temps: SmallVec<[Option<PhysReg>; 3]> = rewrite.temps.iter().map(|_| None).collect();
    for step in widening {
        let (Opcode::COPY, &[NewOperand::Write(temp, sub), NewOperand::Last(index)]) =
            (step.opcode, &step.operands[..])
        else {
            return None;
        };
        temps[temp] = target.matching_superreg(reg(index)?, sub, rewrite.temps[temp]);
    }
    let read = |reg: Reg, flags: RegFlags| Operand::reg(reg, SubIdx::NONE, flags);
    let operand = |new: &NewOperand| {
        Some(match *new {
            NewOperand::Keep(index) | NewOperand::Last(index) => function.ops(inst)[index],
            NewOperand::Undef(index) => read(reg(index)?.into(), RegFlags::UNDEF),
            NewOperand::Imm(value) => Operand::Imm(value),
            NewOperand::NoReg => read(Reg::None, RegFlags::empty()),
            NewOperand::Read(temp, SubIdx::NONE) | NewOperand::Kill(temp, SubIdx::NONE) => {
                read(temps[temp]?.into(), RegFlags::RENAMABLE)
            }
            _ => return None,
        })
    };
    let operands: SmallVec<[Operand; 12]> = last.operands.iter().map(operand).collect::<Option<_>>()?;
    let suits = |(operand, info): (&Operand, _)| {
        let reg = operand.as_reg().and_then(|operand| operand.reg.phys());
        reg.zip(target.operand_class(info)).is_none_or(|(reg, class)| target.class_contains(class, reg))
    };
    let infos = target.desc(last.opcode).operands();
    let is_early = infos.first().is_some_and(|result| result.is_early_clobber());
    let is_hit = |index: usize| reg(index).zip(reg(0)).is_some_and(|(source, result)| target.overlap(source, result));
    let is_legal =
        operands.iter().zip(infos).all(suits) && !(is_early && (1..function.explicit_count(inst)).any(is_hit));
    (is_legal && decisions.allows(function, "convert", inst)).then_some(())?;
    trace!(decisions, "converting {} to {}", function[inst].origin, target.opcode_name(last.opcode));
    let new = function.create_whole(last.opcode, &operands, inst);
    for index in (function.explicit_count(inst)..function.ops(inst).len()).filter(|_| rewrite.keeps_implicit) {
        function.push_op(new, function.ops(inst)[index]);
    }
    if rewrite.keeps_flags {
        function[new].flags = function[inst].flags;
    }
    function[new].debug_number = std::mem::take(&mut function[inst].debug_number);
    function.insert(new, Place::Before(inst));
    function.remove(inst);
    Some(new)
}

/// The parts of a `REG_SEQUENCE` are in place. What is left only says that the whole is live.
pub fn sequence(function: &mut Function, inst: InstId) {
    let (result, mut operands) =
        (function.reg_op(inst, 0), SmallVec::<[Operand; 8]>::from_slice(&function.ops(inst)[..1]));
    for index in (1..function.explicit_count(inst)).step_by(2).filter(|&index| !function.reg_op(inst, index).is_undef())
    {
        let part = result.reg.phys().and_then(|reg| function.target.subreg(reg, sub_index(function, inst, index + 1)));
        operands.extend(part.map(|part| Operand::reg(part, SubIdx::NONE, RegFlags::IMPLICIT)));
    }
    function[inst].opcode = if operands.len() == 1 { Opcode::IMPLICIT_DEF } else { Opcode::KILL };
    function.set_ops(inst, &operands);
}

/// The result of an `INSERT_SUBREG` already holds the rest of the value.
pub fn insertion(function: &mut Function, inst: InstId) {
    let [result, rest, source] = [0, 1, 2].map(|index| function.reg_op(inst, index));
    let Some(part) = result.reg.phys().and_then(|reg| function.target.subreg(reg, sub_index(function, inst, 3))) else {
        return;
    };
    let whole = |flags: RegFlags| Operand::reg(result.reg, SubIdx::NONE, flags | RegFlags::IMPLICIT);
    let operands =
        [Operand::def(part), Operand::Reg(source), whole(rest.flags & RegFlags::UNDEF), whole(RegFlags::DEF)];
    function[inst].opcode = if source.reg == part.into() { Opcode::KILL } else { Opcode::COPY };
    function.set_ops(inst, &operands);
}
