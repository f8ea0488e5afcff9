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

mod cells;
mod constraints;
mod dominance;
mod exits;
mod explain;
mod forms;
mod graph;
mod history;
mod literals;
mod lower;
mod matching;
mod obligations;
mod program;
mod rules;
mod solver;
mod verdict;

use super::machine;
use crate::mir::Function;
use rules::Rules;
use solver::Solver;
use verdict::Finding;
pub use verdict::{Note, Verdict};

/// How many steps a search may take for each write of the two functions.
const QUICK_WORK: usize = 8;
const THOROUGH_WORK: usize = 100;

/// `before` must have passed the machine verifier's checks of form.
pub fn check(before: &Function, after: &Function) -> Verdict {
    prove([before, after]).map_or_else(|verdict| *verdict, |()| Verdict::Proved)
}

fn prove(functions: [&Function; 2]) -> verdict::Checked {
    if let Some(fault) = machine::verify_form(functions[1]).into_iter().next() {
        return Finding::malformed(fault).wrong();
    }
    let literals = literals::Literals::new(functions)?;
    let graph = graph::Graph::pair(functions)?;
    let programs = lower::lower(functions, &graph)?;
    let rules = || Rules::new(&graph, &programs, &literals);
    let mut solver = Solver::new(rules(), QUICK_WORK);
    let outcome = obligations::discharge(&mut solver);
    if !solver.is_exhausted() {
        return outcome;
    }
    // A long chain of commutable operations can be lined up in very many wrong ways. Pairing only operations of equal
    // depth avoids those, but may miss a proof.
    solver = Solver::new(rules().by_depth(), THOROUGH_WORK);
    obligations::discharge(&mut solver).or_else(|_| obligations::discharge(&mut Solver::new(rules(), THOROUGH_WORK)))
}
