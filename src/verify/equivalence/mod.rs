//! The equivalence checker: does AFTER compute what BEFORE computes? It is given no hints, and it shares no
//! liveness code with the passes.
//!
//! The two functions run side by side over one graph of paired blocks. Their storage is *cells*: whole physical
//! registers, elements of virtual registers and spill slots, each a run of bits. Copies, phis, spills and reloads
//! only move bits; every other instruction is an *operation*, an unknown function of what it reads.
//!
//! # The lattice
//!
//! A *goal* says that some bits of AFTER hold some bits of a value of BEFORE whenever both are read, or that two
//! operations read the same values. The facts are the sets of goals, ordered by inclusion. The checker starts at the
//! top, where every goal holds, and strikes out a goal once each way to derive it needs one that was struck out. What
//! is left is the greatest fixed point, which is true by induction on the length of a run: every cycle of goals
//! passes through a join, and so goes back in time. Bits that BEFORE leaves undefined are matched by anything, and
//! bits that AFTER leaves undefined match nothing else. Only the goals that an effect depends on are ever built.
//!
//! # Beyond values
//!
//! With the values proved, `constraints` and `encoding` hold AFTER to the target's rules, `lanes` follows the lanes of
//! a wave that are switched off, `reentry` the second return of `setjmp`, and `beliefs` what later passes are told.

mod beliefs;
mod cells;
mod constraints;
mod debug_values;
mod dominance;
mod encoding;
mod exits;
mod explain;
mod foreign;
mod forms;
mod graph;
mod history;
mod holdings;
mod lanes;
mod literals;
mod liveness;
mod lower;
mod matching;
mod nameless;
mod obligations;
mod program;
mod reentry;
mod rules;
mod solver;
mod surroundings;
mod verdict;

use super::machine;
use crate::mir::Function;
use beliefs::Doubts;
use graph::Graph;
pub use holdings::{Held, Holding, Holdings, SlotAccess, Storage};
use literals::Literals;
use obligations::Partners;
use program::Program;
use rules::Rules;
use solver::Solver;
use verdict::{Checked, Side};
pub use verdict::{Finding, Note, Verdict, Warning};

/// How many steps a search may take for each write of the two functions.
const QUICK_WORK: usize = 8;
const THOROUGH_WORK: usize = 100;

/// `before` must have passed the machine verifier's checks of form.
pub fn check(before: &Function, after: &Function) -> Verdict {
    judge([before, after], &mut |_, _| {})
}

/// Like [`check`], but it also examines the debug instructions of a function that is proved.
pub fn examine(before: &Function, after: &Function) -> (Verdict, Vec<Warning>) {
    let mut warnings = Vec::new();
    (judge([before, after], &mut |solver, _| warnings = debug_values::check(solver)), warnings)
}

/// Like [`check`], but it also tells where a function that is proved keeps each value.
pub fn locate(before: &Function, after: &Function) -> (Verdict, Holdings) {
    let mut found = Holdings::default();
    (judge([before, after], &mut |solver, partners| found = holdings::find(solver, partners)), found)
}

/// What looks at a finished proof.
type Inspector<'i> = &'i mut dyn FnMut(&mut Solver, &Partners);

fn judge(functions: [&Function; 2], inspect: Inspector) -> Verdict {
    for side in Side::BOTH {
        if let Some(unknown) = functions[side].first_unknown() {
            return Verdict::Undecided(Finding::of_line(side, unknown));
        }
    }
    if let Some(fault) = machine::first_fault_of_form(functions[1]) {
        return Verdict::Wrong(Finding::malformed(functions[1], &fault));
    }
    let Err(verdict) = prove(functions, inspect) else { return Verdict::Proved };
    // What BEFORE does with its own slots need not be understood, if AFTER does just the same.
    if let Verdict::Undecided(_) = *verdict
        && let Some([before, after]) = literals::with_old_slots_as_memory(functions)
        && prove([&before, &after], inspect).is_ok()
    {
        return Verdict::Proved;
    }
    {
        let sign = foreign::in_instructions(functions).or_else(|| foreign::in_swapped_compares(functions, &verdict));
        *foreign::overrule(verdict, sign)
    }
}

fn prove(functions: [&Function; 2], inspect: Inspector) -> Checked {
    surroundings::check_headers(functions)?;
    let literals = Literals::new(functions)?;
    let graph = Graph::pair(functions)?;
    let programs = lower::lower(functions, &graph, None)?;
    let (mut solver, partners) = prove_values(&graph, &programs, &literals)
        .map_err(|verdict| foreign::overrule(verdict, foreign::in_order(&programs)))?;
    solver.allow(THOROUGH_WORK);
    for ops in solver.proved_pairs().collect::<Vec<_>>() {
        constraints::check(&mut solver, ops)?;
    }
    encoding::check(&mut solver.rules)?;
    reentry::check(&mut solver, &partners)?;
    lanes::check(&mut solver)?;
    check_beliefs(functions, &graph, &literals)?;
    for ops in solver.proved_pairs() {
        surroundings::check_annotations(&solver.rules, ops)?;
    }
    nameless::check(&solver)?;
    inspect(&mut solver, &partners);
    Ok(())
}

fn prove_values<'p>(
    graph: &'p Graph,
    programs: &'p [Program; 2],
    literals: &'p Literals,
) -> Checked<(Solver<'p>, Partners)> {
    let rules = || Rules::new(graph, programs, literals);
    let mut solver = Solver::new(rules(), QUICK_WORK);
    let outcome = obligations::discharge(&mut solver);
    if !solver.is_exhausted() {
        return outcome.map(|partners| (solver, partners));
    }
    let attempt = |mut solver| obligations::discharge(&mut solver).map(|partners| (solver, partners));
    // A long chain of commutable operations can be lined up in very many wrong ways. Pairing only operations of equal
    // depth avoids those, but may miss a proof.
    attempt(Solver::new(rules().by_depth(), THOROUGH_WORK)).or_else(|_| attempt(Solver::new(rules(), THOROUGH_WORK)))
}

fn check_beliefs(functions: [&Function; 2], graph: &Graph, literals: &Literals) -> Checked {
    let suspects = beliefs::suspects(functions[1])?;
    if suspects.is_empty() {
        return Ok(());
    }
    let doubts = functions.map(|function| Doubts::new(function, &suspects));
    let programs = lower::lower(functions, graph, Some(&doubts))?;
    prove_values(graph, &programs, literals).map(drop).map_err(|mut verdict| {
        if let Verdict::Wrong(finding) = &mut *verdict {
            finding.reason += ", if later passes believe the live-in lists and the flags dead and killed";
        }
        verdict
    })
}
