//! What an operation demands of its registers beside their values: ties, early clobbers, classes and fixed registers.
//!
//! The demands are taken from BEFORE as well, so AFTER cannot escape one by dropping a flag or an operand.

use smallvec::SmallVec;

use super::cells::ANY_WIDTH;
use super::lower::is_marker;
use super::program::{Op, OpId, Program};
use super::rules::Rules;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{Reg, RegFlags, RegOperand, print};
use crate::target::SubIdx;

/// An operand of BEFORE with the one in its place in AFTER.
type Pair = [RegOperand; 2];

pub fn check(rules: &Rules, ops: [OpId; 2]) -> Checked {
    let ([before, after], [old, new]) = (rules.programs, rules.ops(ops));
    let is_exact = old.opcode == new.opcode;
    let fault = own_fault(after, new).or_else(|| paired_fault(rules.programs, [old, new], is_exact));
    fault.map_or(Ok(()), |reason| {
        Finding::new(reason)
            .at(Side::Before, before.function, old.inst)
            .at(Side::After, after.function, new.inst)
            .wrong()
    })
}

fn name(program: &Program, operand: &RegOperand) -> String {
    print::reg(program.function, operand.reg, operand.sub)
}

fn overlap(program: &Program, a: &RegOperand, b: &RegOperand) -> bool {
    let target = &program.function.target;
    match (a.reg, b.reg) {
        (Reg::Phys(a), Reg::Phys(b)) => target.overlap(a, b) && !target.is_constant(a),
        (Reg::Virt(first), Reg::Virt(second)) if first == second => {
            let [a, b] = [a, b].map(|operand| program.cells.parts(operand.reg, operand.sub, ANY_WIDTH));
            a.iter().any(|a| b.iter().any(|b| a.span.overlaps(b.span)))
        }
        _ => false,
    }
}

/// What the machine verifier leaves: the ties and classes of inline asm and of implicit operands.
fn own_fault(after: &Program, op: &Op) -> Option<String> {
    let (function, target) = (after.function, &after.function.target);
    function.ops(op.inst).iter().enumerate().find_map(|(index, operand)| {
        let operand = operand.as_reg()?;
        let reg = operand.reg.phys()?;
        let partner = operand.tied_to().map(|partner| function.reg_op(op.inst, partner));
        if let Some(partner) = partner.filter(|partner| partner.reg.phys().is_some_and(|other| other != reg)) {
            return Some(format!("{} is tied to {}", name(after, operand), name(after, &partner)));
        }
        let class = op.opcode.is_inline_asm().then(|| function.operand_class(op.inst, index))??;
        let is_address = target.class_name(class) == target.hooks.pointer_class(target);
        let is_allowed = target.class_contains(class, reg) || is_address && function.reserved.contains(reg);
        (!is_allowed).then(|| format!("{} is not in the class {}", name(after, operand), target.class_title(class)))
    })
}

fn paired_fault(programs: &[Program; 2], [old, new]: [&Op; 2], is_exact: bool) -> Option<String> {
    let [before, after] = programs;
    let explicit = before.inputs(old).iter().zip(after.inputs(new));
    let listed = before.function.target.desc(old.opcode).operands().len();
    let mut defs = SmallVec::<[Pair; 4]>::new();
    for (index, (old_input, new_input)) in explicit.enumerate() {
        let (Some(&first), Some(&second)) = (old_input.as_reg(), new_input.as_reg()) else { continue };
        if index >= listed && old.load.is_none() && first.reg.phys().is_some() && first.reg != second.reg {
            return Some(format!(
                "{} takes the place of the fixed register {}",
                name(after, &second),
                name(before, &first)
            ));
        }
        if is_exact
            && old.load.is_none()
            && is_tied(before, old, &first)
            && second.reg.virt().is_some()
            && !is_tied(after, new, &second)
        {
            return Some(format!("{} is no longer the register that it is tied to", name(after, &second)));
        }
        defs.extend((first.is_def() && second.is_def()).then_some([first, second]));
    }
    if let Err(lost) = add_implicit_defs(programs, [old, new], &mut defs) {
        return Some(format!("the def of {} is lost", name(before, &lost)));
    }
    defs.iter().enumerate().find_map(|(index, def)| {
        let shared = defs[..index]
            .iter()
            .find(|other| overlap(after, &def[1], &other[1]) && !overlap(before, &def[0], &other[0]));
        let shared =
            shared.map(|other| format!("the results {} and {} overlap", name(after, &other[1]), name(after, &def[1])));
        shared.or_else(|| clobbered_input(programs, [old, new], def))
    })
}

/// Whether `operand` is tied, and both have the same register already.
fn is_tied(program: &Program, op: &Op, operand: &RegOperand) -> bool {
    let partner = operand.tied_to().map(|index| program.function.reg_op(op.inst, index));
    operand.is_def() && partner.is_some_and(|partner| (partner.reg, partner.sub) == (operand.reg, operand.sub))
}

/// The error is a def that AFTER lacks.
fn add_implicit_defs(
    programs: &[Program; 2],
    [old, new]: [&Op; 2],
    defs: &mut SmallVec<[Pair; 4]>,
) -> Result<(), RegOperand> {
    let ([before, after], function) = (programs, programs[0].function);
    let operands =
        function.ops(old.inst).iter().enumerate().filter_map(|(index, operand)| Some((index, *operand.as_reg()?)));
    let implicit = operands.filter(|(_, def)| def.is_def() && def.is_implicit() && old.load.is_none());
    for (rank, (_, def)) in implicit.enumerate().filter(|(_, (index, _))| !is_marker(function, old.inst, *index)) {
        let Reg::Phys(reg) = def.reg else {
            defs.push([def, *after.implicit(new, true).nth(rank).ok_or(def)?]);
            continue;
        };
        let covers = |other: &RegOperand| {
            other.is_def() && other.reg.phys().is_some_and(|other| function.target.covers(other, reg))
        };
        if after.function.regs(new.inst).any(covers) {
            defs.push([def, RegOperand::new(reg, SubIdx::NONE, def.flags)]);
        } else if before.function[old.inst].opcode == after.function[new.inst].opcode {
            return Err(def);
        }
    }
    Ok(())
}

/// An input that an early-clobber def would overwrite before it is read.
fn clobbered_input(programs: &[Program; 2], [old, new]: [&Op; 2], def: &Pair) -> Option<String> {
    let [before, after] = programs;
    def.iter().any(|def| def.is(RegFlags::EARLY_CLOBBER)).then_some(())?;
    let is_exposed = |program: &Program, op: &Op, operand: &RegOperand, def: &RegOperand| {
        let is_tied = operand.tied_to().is_some_and(|index| program.function.reg_op(op.inst, index).reg == def.reg);
        operand.is_use() && !operand.is_undef() && !is_tied && overlap(program, operand, def)
    };
    if before.function.regs(old.inst).any(|operand| is_exposed(before, old, operand, &def[0])) {
        return None;
    }
    // Implicit uses beyond those of BEFORE only tell liveness of a wider register.
    let explicit = after.function.regs(new.inst).filter(|operand| !operand.is_implicit());
    let mut uses = explicit.chain(after.implicit(new, false).take(before.implicit(old, false).count()));
    let input = uses.find(|operand| is_exposed(after, new, operand, &def[1]))?;
    if !def[1].is(RegFlags::EARLY_CLOBBER) && is_plain_twin(programs, new) {
        return None;
    }
    Some(format!("the early-clobber result {} overlaps the input {}", name(after, &def[1]), name(after, input)))
}

/// Equal operations pair with each other, so one without an early clobber may be paired with one that has it. That is
/// so if BEFORE has such a plain one too, and AFTER has dropped no flag from that opcode.
fn is_plain_twin(programs: &[Program; 2], new: &Op) -> bool {
    let count = |program: &Program, is_early: bool| {
        let has_flag = |op: &&Op| program.function.regs(op.inst).any(|def| def.is(RegFlags::EARLY_CLOBBER));
        program.ops.iter().filter(|op| op.opcode == new.opcode && has_flag(op) == is_early).count()
    };
    count(&programs[0], false) > 0 && count(&programs[1], true) >= count(&programs[0], true)
}
