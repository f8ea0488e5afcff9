//! Operand flags that the target has no name for. llc prints them all as `<unknown>`, so the instructions for the high
//! and the low bits of one address can look alike, and the proof takes their results for the same.

use rustc_hash::FxHashMap;

use super::dominance::NodeId;
use super::program::{OpId, Program};
use super::solver::Solver;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{Operand, Symbol};

/// What tells an operation from those that look like it.
struct Place {
    node: NodeId,
    /// How many of them come before it in its node.
    rank: usize,
    is_alone: bool,
}

/// Undecided if the proof lets an operation stand for one that looks like it, in another place.
pub fn check(solver: &Solver) -> Checked {
    let rules = &solver.rules;
    let [old_places, new_places] = rules.programs.each_ref().map(places);
    let is_in_doubt = |&[old, new]: &[OpId; 2]| {
        old_places
            .get(&old)
            .zip(new_places.get(&new))
            .is_some_and(|(old, new)| !old.is_alone && (old.node, old.rank) != (new.node, new.rank))
    };
    let Some(ops) = solver.proved_pairs().find(is_in_doubt) else { return Ok(()) };
    let ([before, after], [old, new]) = (rules.programs.each_ref().map(|program| program.function), rules.ops(ops));
    let finding = Finding::new("these may be different instructions, since llc prints their target flags as <unknown>");
    finding.at(Side::Before, before, old.inst).at(Side::After, after, new.inst).undecided()
}

/// Those of the operations that have a nameless flag.
fn places(program: &Program) -> FxHashMap<OpId, Place> {
    let function = program.function;
    let is_nameless = |symbol: &&Symbol| {
        let flag = usize::from(symbol.direct_flag).checked_sub(1);
        flag.is_some_and(|flag| function.target.direct_flag_names().get(flag).starts_with('<'))
    };
    let mut places = FxHashMap::default();
    if !function.symbols.iter().any(|symbol| is_nameless(&symbol)) {
        return places;
    }
    let mut alike = FxHashMap::<_, Vec<(OpId, NodeId)>>::default();
    for (op, id) in program.ops.iter().zip(0..) {
        let mut symbols = function.ops(op.inst).iter().filter_map(|operand| match *operand {
            Operand::Symbol(symbol) => Some(&function.symbols[symbol]),
            _ => None,
        });
        if let Some(symbol) = symbols.find(is_nameless) {
            alike.entry((op.opcode, symbol)).or_default().push((id, op.node));
        }
    }
    for ops in alike.values() {
        let ranked = ops.chunk_by(|a, b| a.1 == b.1).flat_map(|in_node| in_node.iter().enumerate());
        places.extend(ranked.map(|(rank, &(id, node))| (id, Place { node, rank, is_alone: ops.len() == 1 })));
    }
    places
}
