//! What an operation demands of its registers beside their values: ties, early clobbers, classes and fixed registers.
//!
//! The demands are taken from BEFORE as well, so AFTER cannot escape one by dropping a flag or an operand.

use smallvec::SmallVec;

use super::cells::ANY_WIDTH;
use super::explain;
use super::graph::Graph;
use super::lower::is_marker;
use super::program::{Input, Op, OpId, Program};
use super::rules::{Goal, Rules};
use super::solver::Solver;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{Operand, Reg, RegFlags, RegOperand, print};
use crate::target::{Opcode, Props, SubIdx};

/// An operand of BEFORE with the one in its place in AFTER.
type Pair = [RegOperand; 2];

pub fn check(solver: &mut Solver, ids: [OpId; 2]) -> Checked {
    let (programs, ops) = (solver.rules.programs, solver.rules.ops(ids));
    let mut defs = SmallVec::new();
    let mut fault = own_fault(&programs[1], ops[1])
        .or_else(|| paired_fault(programs, ops, &mut defs))
        .or_else(|| parted_undefs(programs, ops));
    for def in defs.iter().filter(|def| def.iter().any(|def| def.is(RegFlags::EARLY_CLOBBER))) {
        if let Some(reason) = fault.is_none().then(|| clobbered_input(programs, ops, def)).flatten()
            && (def[1].is(RegFlags::EARLY_CLOBBER) || !has_plain_twin(solver, ids[1])?)
        {
            fault = Some(reason);
        }
    }
    if let Some(reason) = fault {
        return explain::at_both(Finding::new(reason), &solver.rules, ids).wrong();
    }
    if !takes_same_addresses(solver.rules.graph, programs, ops) {
        let finding = Finding::new("an instruction takes the address of a block that is not known to be the same");
        return explain::at_both(finding, &solver.rules, ids).undecided();
    }
    if reads_more_scalars(programs, ops) {
        let finding =
            Finding::new("a scalar register takes the place of a vector one, and an instruction can read only so many");
        return explain::at_both(finding, &solver.rules, ids).undecided();
    }
    Ok(())
}

/// Blocks that branches name are paired with the edges. Any other instruction takes the address of the block it names.
fn takes_same_addresses(graph: &Graph, programs: &[Program; 2], ops: [&Op; 2]) -> bool {
    let [old, new] = Side::BOTH.map(|side| {
        let (function, inst) = (programs[side].function, ops[side].inst);
        let branches = function.desc(inst).is(Props::TERMINATOR) || function[inst].opcode == Opcode::INLINEASM_BR;
        let operands = if branches { &[] } else { function.ops(inst) };
        operands.iter().filter_map(move |operand| function.block_of(operand))
    });
    old.zip(new).all(|(old, new)| graph.labels.contains(&[old, new]))
}

/// A vector instruction can always read one scalar. How many more depends on the processor and the opcode.
fn reads_more_scalars(programs: &[Program; 2], ops: [&Op; 2]) -> bool {
    let scalars = |side: Side| {
        let (program, op) = (&programs[side], ops[side]);
        let is_scalar = |operand: &RegOperand| {
            let parts = program.cells.parts(operand.reg, operand.sub, ANY_WIDTH);
            operand.is_use() && parts.first().is_some_and(|part| !part.whole.is_per_lane())
        };
        let is_constant = |input: &&Input| match input {
            Input::Literal(Operand::Imm(value)) => !(-16..=64).contains(value),
            _ => matches!(input, Input::Literal(Operand::Symbol(_) | Operand::Frame(_))),
        };
        let is_reserved =
            |operand: &RegOperand| operand.reg.phys().is_some_and(|reg| program.function.reserved.contains(reg));
        let explicit = program.inputs(op).iter().filter_map(Input::as_reg).filter(|operand| is_scalar(operand)).count();
        let implicit = program.implicit(op, false).take(program.function.target.desc(op.opcode).implicit_uses().len());
        let others = implicit.filter(|operand| !is_reserved(operand)).count()
            + program.inputs(op).iter().filter(is_constant).count();
        (explicit, explicit + others)
    };
    programs[0].has_lanes && {
        let [(old, _), (new, all)] = Side::BOTH.map(scalars);
        new > old && all > 1
    }
}

/// Two `undef` reads of one register see the same bits, so they must stay one register. A tied one need not: it has to
/// follow its result.
fn parted_undefs([before, after]: &[Program; 2], [old, new]: [&Op; 2]) -> Option<String> {
    fn twins(inputs: &[Input], counts: impl Fn(&RegOperand) -> bool + Copy) -> impl Iterator<Item = &RegOperand> {
        let uses = inputs.iter().filter_map(Input::as_reg).filter(move |operand| operand.is_use() && counts(operand));
        uses.clone().enumerate().filter_map(move |(position, operand)| {
            uses.clone().take(position).find(|earlier| (earlier.reg, earlier.sub) == (operand.reg, operand.sub))
        })
    }
    let stays = |operand: &RegOperand| {
        let result = operand.tied_to().map(|index| before.function.reg_op(old.inst, index));
        operand.is_undef() && operand.reg != Reg::None && result.is_none_or(|result| result.reg == operand.reg)
    };
    let twin = twins(before.inputs(old), stays).next()?;
    let is_parted = old.opcode == new.opcode
        && twins(after.inputs(new), |_| true).count() < twins(before.inputs(old), stays).count();
    is_parted.then(|| format!("the two undef reads of {} have different registers", name(before, twin)))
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
        let is_address = target.class_name(class) == target.pointer_class();
        let is_allowed = target.class_contains(class, reg) || is_address && function.reserved.contains(reg);
        (!is_allowed).then(|| format!("{} is not in the class {}", name(after, operand), target.class_title(class)))
    })
}

/// It adds the results to `defs`.
fn paired_fault(programs: &[Program; 2], [old, new]: [&Op; 2], defs: &mut SmallVec<[Pair; 4]>) -> Option<String> {
    let is_exact = old.opcode == new.opcode;
    let [before, after] = programs;
    let explicit = before.inputs(old).iter().zip(after.inputs(new));
    let listed = before.function.target.desc(old.opcode).operands().len();
    for (index, (old_input, new_input)) in explicit.enumerate() {
        let (Some(&first), Some(&second)) = (old_input.as_reg(), new_input.as_reg()) else { continue };
        if index >= listed && old.load.is_none() && first.reg.phys().is_some() && first.reg != second.reg {
            return Some(format!(
                "{} takes the place of the fixed register {}",
                name(after, &second),
                name(before, &first)
            ));
        }
        if index >= listed
            && first.reg.phys().is_some()
            && second.is(RegFlags::RENAMABLE)
            && !first.is(RegFlags::RENAMABLE)
        {
            return Some(format!("the fixed register {} is marked renamable", name(after, &second)));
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
    if let Err(lost) = add_implicit_defs(programs, [old, new], defs) {
        return Some(format!("the def of {} is lost", name(before, &lost)));
    }
    defs.iter().enumerate().find_map(|(index, def)| {
        let shared = defs[..index]
            .iter()
            .find(|other| overlap(after, &def[1], &other[1]) && !overlap(before, &def[0], &other[0]));
        shared.map(|other| format!("the results {} and {} overlap", name(after, &other[1]), name(after, &def[1])))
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
    let is_exposed = |program: &Program, op: &Op, operand: &RegOperand, def: &RegOperand| {
        let is_tied = operand.tied_to().is_some_and(|index| program.function.reg_op(op.inst, index).reg == def.reg);
        operand.is_use() && !is_tied && overlap(program, operand, def)
    };
    if before.function.regs(old.inst).any(|operand| !operand.is_undef() && is_exposed(before, old, operand, &def[0])) {
        return None;
    }
    // An input that holds nothing counts if BEFORE gave it a register of its own, where that matters.
    let is_kept_apart = |operand: &RegOperand| {
        let mut places = before.inputs(old).iter().zip(after.inputs(new));
        let was_read = places.any(|(old, new)| new.as_reg() == Some(operand) && old.read_at().is_some());
        let function = before.function;
        was_read
            && (function.target.forbids_any_overlap(old.opcode)
                || function.all_insts().any(|inst| function[inst].opcode == Opcode::INIT_UNDEF))
    };
    // Implicit uses beyond those of BEFORE only tell liveness of a wider register.
    let explicit = after.function.regs(new.inst).filter(|operand| !operand.is_implicit());
    let mut uses = explicit.chain(after.implicit(new, false).take(before.implicit(old, false).count()));
    let input = uses
        .find(|operand| is_exposed(after, new, operand, &def[1]) && (!operand.is_undef() || is_kept_apart(operand)))?;
    Some(format!("the early-clobber result {} overlaps the input {}", name(after, &def[1]), name(after, input)))
}

/// Equal operations pair with each other, so one without an early clobber may be paired with one that has it. That is
/// so if it also equals a plain one of BEFORE, and AFTER has dropped no flag from that opcode.
fn has_plain_twin(solver: &mut Solver, id: OpId) -> Checked<bool> {
    let [before, after] = solver.rules.programs;
    let new = after.op(id);
    let has_flag =
        |program: &Program, op: &Op| program.function.regs(op.inst).any(|def| def.is(RegFlags::EARLY_CLOBBER));
    let flags =
        |program: &Program| program.ops.iter().filter(|op| op.opcode == new.opcode && has_flag(program, op)).count();
    if flags(after) < flags(before) {
        return Ok(false);
    }
    for (twin, old) in (0..).zip(&before.ops) {
        let is_candidate = old.opcode == new.opcode && !has_flag(before, old) && Rules::are_in_step(old, new);
        if is_candidate && solver.refute(Goal::Ops([twin, id]))?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
