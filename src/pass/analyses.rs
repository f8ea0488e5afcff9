//! What is known of a function from one pass to the next.

use std::rc::Rc;

use crate::analysis::Dominators;
use crate::analysis::live::LiveIntervals;
use crate::mir::Function;

#[derive(Default)]
pub struct Analyses {
    /// `livevars` has run, and the kill and dead flags of virtual registers have been kept exact since.
    pub has_live_variables: bool,
    /// Intervals were computed, and only the passes that leave SSA form have dropped them since.
    pub had_intervals: bool,
    /// `machine-loops` has run, so the splitting of edges heeds loops.
    pub has_loops: bool,
    /// The pass before this one has assigned the registers, so they need no check.
    pub is_assigned: bool,
    /// They describe the function as it is. A pass that changes the code takes them, and puts them back if it
    /// keeps them right; the manager drops them after a pass that does not keep intervals.
    pub intervals: Option<LiveIntervals>,
    /// `intervals` are valid, but may be longer than those that a reread would give. Only the verifier and dumps see them.
    pub intervals_are_loose: bool,
    /// A pass that changes the edges clears it.
    pub dominators: Option<Rc<Dominators>>,
}

impl Analyses {
    pub fn dominators(&mut self, function: &Function) -> Rc<Dominators> {
        self.dominators.get_or_insert_with(|| Rc::new(Dominators::new(function))).clone()
    }
}
