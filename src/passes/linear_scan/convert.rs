//! A tied instruction whose source and result got different registers may have a form that needs no move.

use smallvec::SmallVec;

use crate::mir::{Function, InstId, Operand, Place, Reg, RegFlags};
use crate::passes::Context;
use crate::passes::context::trace;
use crate::passes::ssa::create_whole;
use crate::target::{Opcode, PhysReg, Piece, Props, Rewrite, SubIdx};

/// Whether it is worth asking for the form of `inst`.
pub fn may_convert(function: &Function, inst: InstId) -> bool {
    function.desc(inst).is(Props::CONVERTIBLE_TO_THREE_ADDRESS)
        && function.regs(inst).skip(1).all(|operand| operand.is_use() || operand.is(RegFlags::DEAD))
}

/// Replaces `inst`, whose operands are physical and not yet tied, by the one instruction that `rewrite` comes to.
pub fn apply(function: &mut Function, context: &mut Context, inst: InstId, rewrite: &Rewrite) -> Option<InstId> {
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
        let (Opcode::COPY, &[Piece::Write(temp, sub), Piece::Last(index)]) = (step.opcode, &step.pieces[..]) else {
            return None;
        };
        temps[temp] = target.matching_superreg(reg(index)?, sub, rewrite.temps[temp]);
    }
    let read = |reg: Reg, flags: RegFlags| Operand::reg(reg, SubIdx::NONE, flags);
    let operand = |piece: &Piece| {
        Some(match *piece {
            Piece::Keep(index) | Piece::Last(index) => function.ops(inst)[index],
            Piece::Undef(index) => read(reg(index)?.into(), RegFlags::UNDEF),
            Piece::Imm(value) => Operand::Imm(value),
            Piece::NoReg => read(Reg::None, RegFlags::empty()),
            Piece::Read(temp, SubIdx::NONE) | Piece::Kill(temp, SubIdx::NONE) => {
                read(temps[temp]?.into(), RegFlags::RENAMABLE)
            }
            _ => return None,
        })
    };
    let operands: SmallVec<[Operand; 12]> = last.pieces.iter().map(operand).collect::<Option<_>>()?;
    let suits = |(operand, info): (&Operand, _)| {
        let reg = operand.as_reg().and_then(|operand| operand.reg.phys());
        reg.zip(target.operand_class(info)).is_none_or(|(reg, class)| target.class_contains(class, reg))
    };
    let infos = target.desc(last.opcode).operands();
    let is_early = infos.first().is_some_and(|result| result.is_early_clobber());
    let is_hit = |index: usize| reg(index).zip(reg(0)).is_some_and(|(source, result)| target.overlap(source, result));
    let is_legal =
        operands.iter().zip(infos).all(suits) && !(is_early && (1..function.explicit_count(inst)).any(is_hit));
    (is_legal && context.allows(function, "convert", inst)).then_some(())?;
    trace!(context, "converting {} to {}", function[inst].origin, target.opcode_name(last.opcode));
    let new = create_whole(function, last.opcode, &operands, inst);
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
