//! Whether what AFTER tells a debugger is true. The program is right either way, so this only warns.
//!
//! Allocators move and repeat debug instructions. So one of AFTER is believed if it names a value that BEFORE gives its
//! variable in the same block, or on the way into that block. The last of a block must name the last such value.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::cells::{ANY_WIDTH, Span};
use super::dominance::NodeId;
use super::history::{Source, Value};
use super::literals::spill_slot;
use super::program::{Moment, Program};
use super::rules::Claim;
use super::solver::Solver;
use super::verdict::{Checked, Finding, Side, Warning};
use crate::mir::{Function, InstId, Operand};
use crate::target::Opcode;

/// A variable, or the number by which instructions refer to a `DBG_PHI`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject<'f> {
    Variable(&'f str),
    Phi(i64),
}

/// What the instruction speaks of, and where it says that is.
fn statement<'f>(function: &'f Function, inst: InstId) -> Option<(Subject<'f>, &'f [Operand])> {
    let (variable, locations) = match (function[inst].opcode, function.ops(inst)) {
        (Opcode::DBG_PHI, ops @ [_, Operand::Imm(number), ..]) => return Some((Subject::Phi(*number), &ops[..1])),
        (Opcode::DBG_VALUE, ops @ [_, _, variable, _]) => (variable, &ops[..1]),
        (Opcode::DBG_VALUE_LIST, [variable, _, locations @ ..]) => (variable, locations),
        _ => return None,
    };
    if let Operand::Text(_, text) = *variable {
        Some((Subject::Variable(&function.texts[text]), locations))
    } else {
        None
    }
}

pub fn check(solver: &mut Solver) -> Vec<Warning> {
    let [before, after] = solver.rules.programs;
    let mut by_subject: FxHashMap<Subject, Vec<(InstId, Moment)>> = FxHashMap::default();
    for &(inst, at) in &before.debug_values {
        if let Some((subject, _)) = statement(before.function, inst) {
            by_subject.entry(subject).or_default().push((inst, at));
        }
    }
    let mut lasts: FxHashMap<(Subject, NodeId), InstId> = FxHashMap::default();
    for &(inst, at) in &after.debug_values {
        lasts.extend(statement(after.function, inst).map(|(subject, _)| ((subject, after.node_at(at)), inst)));
    }
    let mut warnings = Vec::new();
    for &(inst, at) in &after.debug_values {
        let Some((subject, _)) = statement(after.function, inst) else { continue };
        let Some(known) = by_subject.get(&subject) else { continue };
        let is_last = lasts[&(subject, after.node_at(at))] == inst;
        // A search that outgrows its limit leaves the rest unexamined.
        let Ok(original) = contradicted(solver, known, (inst, at), is_last) else { break };
        let Some(original) = original else { continue };
        let name = after.function.target.opcode_name(after.function[inst].opcode);
        let finding = Finding::new(format!("a {name} names another value than before"));
        let finding = finding.at(Side::Before, before.function, original).at(Side::After, after.function, inst);
        let variable = if let Subject::Variable(text) = subject { Some(text.to_string()) } else { None };
        warnings.push(Warning { variable, finding });
    }
    warnings
}

/// One of the statements `known` that `new` should repeat, if it repeats none.
fn contradicted(
    solver: &mut Solver,
    known: &[(InstId, Moment)],
    new: (InstId, Moment),
    is_last: bool,
) -> Checked<Option<InstId>> {
    let (graph, [before, after]) = (solver.rules.graph, solver.rules.programs);
    let node = after.node_at(new.1);
    let in_node = |node: NodeId| {
        let first = known.partition_point(|&(_, at)| before.node_at(at) < node);
        known[first..].iter().copied().take_while(move |&(_, at)| before.node_at(at) == node)
    };
    if let Some(old) = in_node(node).last().filter(|_| is_last) {
        return Ok((!agree(solver, old, new)?).then_some(old.0));
    }
    let mut example = None;
    for old in in_node(node) {
        if agree(solver, old, new)? {
            return Ok(None);
        }
        example = Some(old.0);
    }
    let (mut seen, mut pending) = (FixedBitSet::with_capacity(graph.nodes.len()), vec![node]);
    while let Some(later) = pending.pop() {
        for &pred in graph.dominance.preds[later as usize].iter().filter(|&&pred| !seen.put(pred as usize)) {
            let Some(old) = in_node(pred).last() else {
                pending.push(pred);
                continue;
            };
            // Where paths meet, the register of the variable holds what either of them gave it.
            if agree(solver, old, new)? || agree(solver, (old.0, before.entry(node)), new)? {
                return Ok(None);
            }
            example = example.or(Some(old.0));
        }
    }
    Ok(example)
}

/// The bits that a location names, lowest first. It has none if it is no register, slot or integer.
fn bits(program: &Program, location: &Operand, at: Moment) -> SmallVec<[(Source, u32); 2]> {
    let of = |span: Span| (Source::of(span, at), span.len);
    match (*location, spill_slot(program.function, location)) {
        (Operand::Reg(operand), _) => {
            program.cells.parts(operand.reg, operand.sub, ANY_WIDTH).iter().map(|part| of(part.span)).collect()
        }
        (Operand::Imm(value), _) => smallvec![(Source::Known(Value::Constant(value)), 64)],
        (_, Some(id)) => {
            let len = 8 * program.function.frame.objects[id as usize].size.min(u16::MAX.into()) as u32;
            smallvec![of(Span { cell: program.cells.slot(id), start: 0, len })]
        }
        _ => SmallVec::new(),
    }
}

/// Whether two statements cannot be shown to differ in their lowest byte or word.
fn agree(solver: &mut Solver, old: (InstId, Moment), new: (InstId, Moment)) -> Checked<bool> {
    let [before, after] = solver.rules.programs;
    let (Some((_, olds)), Some((_, news))) = (statement(before.function, old.0), statement(after.function, new.0))
    else {
        return Ok(true);
    };
    let is_offset = |operand: &Operand| matches!(*operand, Operand::Text(_, text) if after.function.texts[text].contains("DW_OP_plus_uconst"));
    let is_in_slot = news.iter().any(|location| spill_slot(after.function, location).is_some());
    if olds.len() != news.len() || is_in_slot && after.function.ops(new.0).iter().any(is_offset) {
        return Ok(true);
    }
    for (first, second) in olds.iter().zip(news) {
        let (wanted, found) = (bits(before, first, old.1), bits(after, second, new.1));
        let (Some(&(wanted, wanted_len)), Some(&(found, found_len))) = (wanted.first(), found.first()) else {
            continue;
        };
        if !solver.holds(Claim { sources: [wanted, found], len: wanted_len.min(found_len).min(32), operand: None })? {
            return Ok(false);
        }
    }
    Ok(true)
}
