//! What must be proved of two functions: their effects, their reserved registers, and the code that nothing uses.

use super::dominance::NodeId;
use super::explain;
use super::program::{Kind, Op, OpId, Program, Write};
use super::rules::{Goal, Rules};
use super::solver::Solver;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{InstFlags, RegFlags};
use crate::target::Props;

/// For each operation of each side, one that it has been proved to agree with.
pub type Partners = [Vec<Option<OpId>>; 2];

pub fn discharge(solver: &mut Solver) -> Checked<Partners> {
    let (programs, nodes) = (solver.rules.programs, 0..solver.rules.graph.nodes.len() as NodeId);
    let mut goals = Vec::new();
    for node in nodes.clone() {
        add_goals(&solver.rules, node, &mut goals)?;
    }
    let mut failed = None;
    for goal in goals {
        if solver.refute(goal)?.is_some() {
            failed = failed.or(Some(goal));
        }
    }
    let mut partners: Partners = programs.each_ref().map(|program| vec![None; program.ops.len()]);
    for ops in solver.proved_pairs() {
        pair(&mut partners, ops);
    }
    if let Some(goal) = failed {
        explain::failure(solver, &partners, goal)?;
    }
    for node in nodes {
        match_unused(solver, &mut partners, node)?;
    }
    check_deleted(&programs[0], &partners)?;
    Ok(partners)
}

fn pair(partners: &mut Partners, [old, new]: [OpId; 2]) {
    (partners[0][old as usize], partners[1][new as usize]) = (Some(new), Some(old));
}

fn add_goals(rules: &Rules, node: NodeId, goals: &mut Vec<Goal>) -> Checked {
    let (programs @ [before, after], stack_pointer) = (rules.programs, rules.stack_pointer);
    let effects =
        |side: Side| programs[side].ops_in(node).filter(move |&op| programs[side].op(op).kind == Kind::Effect);
    let counts = Side::BOTH.map(|side| effects(side).count());
    if counts[0] != counts[1] {
        let (more, fewer) =
            if counts[0] > counts[1] { (Side::Before, Side::After) } else { (Side::After, Side::Before) };
        let mut others = effects(fewer).map(|op| programs[fewer].op(op).opcode);
        let extra = effects(more).map(|op| programs[more].op(op)).find(|op| others.next() != Some(op.opcode));
        let reason = ["an instruction with an effect is lost", "an instruction with an effect is added"][more];
        let (function, inst) = (programs[more].function, extra.expect("it has more").inst);
        if more == Side::After && function[inst].flags.intersects(InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY) {
            return Finding::new("prologues and epilogues are not modelled").at(more, function, inst).undecided();
        }
        return Finding::new(reason).at(more, function, inst).wrong();
    }
    goals.extend(effects(Side::Before).zip(effects(Side::After)).map(|ops| Goal::Ops(ops.into())));
    for write in after.reserved_writes_in(node) {
        let count = |program: &Program| {
            let same = |other: &&Write| other.span.cell == write.span.cell && other.span.contains(write.span.start);
            let mut insts: Vec<_> = program.reserved_writes_in(node).filter(same).map(|other| other.inst).collect();
            insts.dedup();
            insts.len()
        };
        // A signal handler may look at the stack pointer at any time, so it is no place for a value in passing.
        let is_borrowed =
            stack_pointer.is_some_and(|span| span.cell == write.span.cell) && count(after) > count(before);
        if is_borrowed || !before.reserved_writes_in(node).any(|old| old.span.cell == write.span.cell) {
            let finding =
                Finding::new(format!("the reserved register {} is written", after.cells.name(write.span.cell)));
            return write
                .inst
                .into_iter()
                .fold(finding, |finding, inst| finding.at(Side::After, after.function, inst))
                .wrong();
        }
    }
    goals.extend(before.reserved_writes_in(node).next().map(|_| Goal::Exit(node)));
    Ok(())
}

/// An operation of AFTER whose results nothing uses must still read what one of BEFORE read, unless it can do no harm
/// and might be a recomputation from elsewhere.
fn match_unused(solver: &mut Solver, partners: &mut Partners, node: NodeId) -> Checked {
    let [before, after] = solver.rules.programs;
    let candidates = before.ops_in(node);
    let mut next = candidates.start;
    for id in after.ops_in(node) {
        let op = after.op(id);
        let may_trap =
            op.load.is_some() || after.function.target.desc(op.opcode).is(Props::MAY_LOAD) || op.kind == Kind::Pinned;
        if partners[1][id as usize].is_some() || op.kind == Kind::Mobile && !may_trap {
            continue;
        }
        let mut suspect = None;
        // Of two equal operations, the one that is still free must be taken, or it would seem to be lost.
        let in_turn = (next..candidates.end).chain(candidates.start..next);
        for (old, is_free) in
            [true, false].into_iter().flat_map(|is_free| in_turn.clone().map(move |old| (old, is_free)))
        {
            if partners[0][old as usize].is_none() != is_free || !Rules::are_in_step(before.op(old), op) {
                continue;
            }
            if solver.refute(Goal::Ops([old, id]))?.is_none() {
                pair(partners, [old, id]);
                next = old + 1;
                break;
            }
            let is_alike = is_free && solver.rules.have_same_opcode(before.op(old), op);
            suspect = suspect.or(is_alike.then_some(old));
        }
        if partners[1][id as usize].is_none() && op.kind == Kind::Mobile && repeats_earlier_load(solver, id)? {
            continue;
        }
        match (partners[1][id as usize], suspect) {
            (None, Some(old)) => return explain::failure(solver, partners, Goal::Ops([old, id])),
            (None, None) if may_trap => {
                return Finding::new("an added instruction may trap")
                    .at(Side::After, after.function, op.inst)
                    .undecided();
            }
            (None, None) if changes_reserved(after, op) => {
                return Finding::new("an added instruction changes a reserved register")
                    .at(Side::After, after.function, op.inst)
                    .undecided();
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether a load of AFTER reads constant memory that BEFORE has read on every path to it, so that it cannot trap.
fn repeats_earlier_load(solver: &mut Solver, id: OpId) -> Checked<bool> {
    let ([before, after], dominance) = (solver.rules.programs, &solver.rules.graph.dominance);
    let new = after.op(id);
    for (old, op) in (0..).zip(&before.ops) {
        let is_above = op.node != new.node && dominance.dominates(op.node, new.node);
        let is_alike = op.kind == Kind::Mobile && op.load.is_some() == new.load.is_some();
        if is_above && is_alike && before.function.may_load(op.inst) && solver.refute(Goal::Ops([old, id]))?.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn changes_reserved(program: &Program, op: &Op) -> bool {
    let mut live = program.implicit(op, true).filter(|def| !def.is(RegFlags::DEAD));
    op.kind != Kind::Mobile && live.any(|def| def.reg.phys().is_some_and(|reg| program.function.reserved.contains(reg)))
}

/// An operation whose results nothing uses may be deleted, unless it does more than compute them.
fn check_deleted(before: &Program, partners: &Partners) -> Checked {
    for (op, _) in before.ops.iter().zip(&partners[0]).filter(|(op, partner)| partner.is_none() && op.load.is_none()) {
        let reason = if before.function.may_raise_fp_exception(op.inst) {
            "an instruction that may raise a floating-point exception is lost"
        } else if changes_reserved(before, op) {
            "an instruction that changes a reserved register is lost"
        } else {
            continue;
        };
        return Finding::new(reason).at(Side::Before, before.function, op.inst).wrong();
    }
    Ok(())
}
