//! The loops by which a prologue touches each page of a large frame.
//!
//! The prologue is written in one block, and the loops are given blocks of their own once the frame is finished.

use crate::backend::{build, units};
use crate::mir::{Function, InstId, Operand, Probability};

/// Up to this many pages are touched one by one, as in llc.
pub const MOST_UNROLLED: i64 = 8;

pub struct Loop {
    pub first: InstId,
    /// Its target is yet to be filled in.
    pub branch: InstId,
}

impl Loop {
    pub fn close(&self, function: &mut Function) {
        let head = function.parent(self.first);
        let [body, rest] = build::split_with_middle(function, head, function.next(self.branch));
        build::move_rest(function, Some(self.first), body);
        function.ops_mut(self.branch)[0] = Operand::Block(body);
        function.add_edge(head, body, Probability::ONE);
        for to in [body, rest] {
            function.add_edge(body, to, Probability::even(2));
        }
        function.rebuild_predecessors();
        for block in [rest, body] {
            units::compute_live_ins(function, block);
        }
    }
}
