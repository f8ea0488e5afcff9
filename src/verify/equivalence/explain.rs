//! From a failed goal to the first read that went wrong, and the write that is to blame.

use rustc_hash::FxHashSet;

use super::forms;
use super::history::{Source, Value, producer};
use super::obligations::Partners;
use super::program::{Content, Kind, Moment, Op, OpId, Program};
use super::rules::{Chunk, Claim, Goal, Rules, Status, Way};
use super::solver::Solver;
use super::verdict::{Checked, Finding, Side};
use crate::mir::print;

/// A claim that starts with a chunk that fails.
#[derive(Clone, Copy)]
struct Breach {
    claim: Claim,
    chunk: Chunk,
    /// Zero if it fails outright. A breach has a lower rank than those that follow from it.
    rank: u32,
}

/// How many writes are searched for the one that overwrote a value, and how many moves after it are shown.
const SEARCHED_WRITES: usize = 64;
const SHOWN_MOVES: usize = 4;

/// Always ends the proof.
pub fn failure(solver: &mut Solver, partners: &Partners, mut reader: Goal) -> Checked {
    // From the read of `reader` back through the joins.
    let mut path: Vec<Breach> = Vec::new();
    let (mut goal, mut seen) = (reader, FxHashSet::default());
    while let Some(breach) = likeliest_breach(solver, goal)? {
        if matches!(goal, Goal::Ops(_)) {
            (reader, path) = (goal, Vec::new());
        }
        path.push(breach);
        match breach.chunk.status {
            Status::Needs(Goal::Ops(ops)) if is_greedier_load(&solver.rules, ops) => {
                let reason = "a load touches other bytes than before, or needs more alignment";
                return at_both(Finding::new(reason), &solver.rules, ops).wrong();
            }
            // An operation that agrees with another one is not at fault: its result is in the wrong place.
            Status::Needs(Goal::Ops([_, new])) if partners[1][new as usize].is_some() => break,
            Status::Needs(next) if seen.insert(next) => goal = next,
            _ => break,
        }
    }
    match (path.last(), reader) {
        (None, Goal::Ops(ops)) => changed_operation(&solver.rules, ops),
        _ => wrong_read(solver, partners, reader, &path),
    }
}

/// Whether two loads from an address with the same literals differ in what they ask of it.
fn is_greedier_load(rules: &Rules, ops: [OpId; 2]) -> bool {
    let [old, new] = rules.ops(ops);
    !rules.may_load_as(old, new) && rules.match_all(rules.programs[0].inputs(old), new, &mut Vec::new())
}

/// The operations that gave `values`, if they compute the same from the same inputs but stand in different blocks.
fn moved_operation(solver: &mut Solver, values: [Value; 2]) -> Checked<Option<[OpId; 2]>> {
    let programs = solver.rules.programs;
    let [Some((a, old)), Some((b, new))] = Side::BOTH.map(|side| producer(&programs[side], values[side])) else {
        return Ok(None);
    };
    let is_moved = [old.kind, new.kind] == [Kind::Local; 2] && old.node != new.node;
    Ok((is_moved && solver.refute(Goal::Ops([a, b]))?.is_none()).then_some([a, b]))
}

/// The earliest breach of the way that comes closest to deriving `goal`. `None` if no way fits at all.
fn likeliest_breach(solver: &mut Solver, goal: Goal) -> Checked<Option<Breach>> {
    let (mut best, mut claims): (Option<(usize, Breach)>, _) = (None, Vec::new());
    for way in 0.. {
        match solver.rules.derive(goal, way, &mut claims) {
            Way::Exhausted => break,
            Way::Unfit => continue,
            Way::Fits => {}
        }
        let breaches: Vec<Option<Breach>> =
            claims.iter().map(|&claim| breach_of(solver, claim)).collect::<Checked<_>>()?;
        let weight = breaches.iter().flatten().map(|breach| 1 + usize::from(breach.rank == 0)).sum();
        let earliest = breaches.into_iter().flatten().min_by_key(|breach| breach.rank);
        if best.is_none_or(|(least, _)| weight < least) {
            best = earliest.map(|breach| (weight, breach));
        }
    }
    Ok(best.map(|(_, breach)| breach))
}

fn breach_of(solver: &mut Solver, mut claim: Claim) -> Checked<Option<Breach>> {
    while claim.len > 0 {
        let chunk = solver.rules.first_chunk(&claim);
        let rank = match chunk.status {
            Status::Holds => None,
            Status::Fails => Some(0),
            Status::Needs(goal) => solver.refute(goal)?.map(|rank| rank + 1),
        };
        if let Some(rank) = rank {
            return Ok(Some(Breach { claim: Claim { len: chunk.len, ..claim }, chunk, rank }));
        }
        claim = claim.skip(chunk.len);
    }
    Ok(None)
}

pub fn at_both(finding: Finding, rules: &Rules, ops: [OpId; 2]) -> Finding {
    Side::BOTH
        .into_iter()
        .fold(finding, |finding, side| finding.at(side, rules.programs[side].function, rules.ops(ops)[side].inst))
}

fn changed_operation(rules: &Rules, ops: [OpId; 2]) -> Checked {
    let [old, new] = rules.ops(ops);
    if rules.have_same_opcode(old, new) {
        return at_both(Finding::new("an operand that is no register has changed"), rules, ops).wrong();
    }
    let [old, new] = [old, new].map(|op| rules.programs[0].function.target.opcode_name(op.opcode));
    at_both(Finding::new(format!("{new} is not known to do what {old} does")), rules, ops).undecided()
}

/// The operation of AFTER that gave the second value, if it may be a rewriting that the target's tables do not list.
fn unknown_rewriting<'p>(rules: &Rules<'p>, partners: &Partners, values: [Value; 2]) -> Option<&'p Op> {
    let [before, after] = rules.programs;
    let (_, new) = producer(after, values[1]).filter(|&(id, _)| partners[1][id as usize].is_none())?;
    let counts = |like: &Op| {
        let count =
            |program: &Program| program.ops_in(new.node).filter(|&op| program.op(op).opcode == like.opcode).count();
        count(after).cmp(&count(before))
    };
    let replaces = |(_, old): (OpId, &Op)| {
        old.node == new.node
            && counts(old).is_lt()
            && counts(new).is_gt()
            && !rules.have_same_opcode(old, new)
            && rules.as_sums(old, new).is_none()
    };
    let is_foreign = || {
        new.load.is_none()
            && forms::sum(after, new).is_none()
            && !before.ops.iter().any(|old| rules.have_same_opcode(old, new))
    };
    (producer(before, values[0]).is_some_and(replaces) || is_foreign()).then_some(new)
}

fn wrong_read(solver: &mut Solver, partners: &Partners, reader: Goal, path: &[Breach]) -> Checked {
    let (Some(read), Some(origin)) = (path.first(), path.last()) else {
        return Finding::new("a reserved register is left with another value").wrong();
    };
    if let Some(ops) = moved_operation(solver, origin.chunk.values)? {
        let reason =
            "an instruction has moved to another block, so a pass such as machine-sink may lie between the files";
        return at_both(Finding::new(reason), &solver.rules, ops).undecided();
    }
    let (rules, after) = (&solver.rules, &solver.rules.programs[1]);
    if let Some(op) = unknown_rewriting(rules, partners, origin.chunk.values) {
        let reason =
            format!("{} is not known to compute what it stands for", after.function.target.opcode_name(op.opcode));
        return describe(Finding::new(reason), rules, Side::Before, origin.chunk.values[0], origin.chunk.len)
            .at(Side::After, after.function, op.inst)
            .undecided();
    }
    let place = match (read.claim.operand, read.claim.sources[1]) {
        (Some(operand), _) => print::reg(after.function, operand.reg, operand.sub),
        (None, Source::Cell { cell, .. } | Source::Zeros { cell, .. }) => after.cells.name(cell),
        (None, Source::Known(_)) => "an immediate".to_string(),
    };
    let state = if origin.chunk.values[1] == Value::Undefined { "is undefined" } else { "holds the wrong value" };
    let mut finding = match reader {
        Goal::Ops(ops) => at_both(Finding::new(format!("{place} {state} where it is read")), rules, ops),
        Goal::Exit(node) | Goal::Edges { node, .. } => {
            let functions = rules.programs.each_ref().map(|program| program.function);
            Finding::new(format!("the reserved register {place} {state} at the end of a block"))
                .at_blocks(functions, rules.graph.nodes[node as usize].blocks)
        }
    };
    finding = Side::BOTH
        .into_iter()
        .fold(finding, |finding, side| describe(finding, rules, side, origin.chunk.values[side], origin.chunk.len));
    blame(finding, solver, path)?.wrong()
}

/// Adds the value that one side has.
pub fn describe(finding: Finding, rules: &Rules, side: Side, value: Value, len: u32) -> Finding {
    let (program, label) = (&rules.programs[side], ["expected", "holds"][side]);
    let block = |node| rules.graph.nodes[node as usize].blocks[side];
    let bits = |start: u32| if start == 0 { String::new() } else { format!("bits {start} to {} of ", start + len - 1) };
    let (offset, text) = match value {
        Value::Undefined => (None, "nothing defined".to_string()),
        Value::Constant(value) => (None, format!("the {len}-bit constant {value}")),
        Value::Given(place) if place.node == 0 => {
            (None, format!("{}{} on entry", bits(place.start), program.cells.name(place.cell)))
        }
        Value::Given(place) | Value::Join(place) | Value::JoinedZeros(place) => {
            let offset = program.function.blocks[block(place.node)].source_offset;
            (
                offset,
                format!("{}{} on entering {}", bits(place.start), program.cells.name(place.cell), block(place.node)),
            )
        }
        Value::Result { write, skip } => {
            let write = program.write(write);
            let (Content::Result { start, .. }, Some(inst)) = (write.content, write.inst) else { return finding };
            return finding.quote_after(
                label,
                format!("{}the result of ", bits(start + skip)),
                side,
                program.function,
                inst,
            );
        }
    };
    finding.note(label, side, offset.map(|offset| offset as usize), text)
}

/// Adds the write that destroyed the expected value, or else the last that the location got, and the moves between.
fn blame(mut finding: Finding, solver: &mut Solver, path: &[Breach]) -> Checked<Finding> {
    let after = &solver.rules.programs[1];
    let mut writes: Vec<(Moment, Claim)> = Vec::new();
    for breach in path {
        writes.extend(
            solver.rules.histories[1].trail(breach.claim.sources[1]).into_iter().map(|write| (write, breach.claim)),
        );
    }
    writes.truncate(SEARCHED_WRITES);
    let mut culprit = None;
    for (position, &(write, claim)) in writes.iter().enumerate() {
        let span = after.write(write).span;
        let previous = Source::Cell { cell: span.cell, start: span.start, at: write - 1 };
        let earlier = Claim { sources: [claim.sources[0], previous], len: claim.len.min(span.len), operand: None };
        if breach_of(solver, earlier)?.is_none() {
            culprit = Some(position);
            break;
        }
    }
    let mut insts: Vec<_> = writes[..culprit.map_or(writes.len(), |position| position + 1)]
        .iter()
        .filter_map(|&(write, _)| after.write(write).inst)
        .collect();
    insts.dedup();
    let blamed = if culprit.is_some() { insts.pop() } else { (!insts.is_empty()).then(|| insts.remove(0)) };
    finding = blamed
        .into_iter()
        .fold(finding, |finding, inst| finding.quote("overwritten by", Side::After, after.function, inst));
    Ok(insts
        .into_iter()
        .take(SHOWN_MOVES)
        .fold(finding, |finding, inst| finding.quote("through", Side::After, after.function, inst)))
}
