//! The order in which pieces get their turn.
//!
//! Long pieces go first, as short ones fill the holes. Those inside one block go in the order of the code, which
//! colours them optimally. Pieces that have failed go last, when all that they must be cut around is in place.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::pieces::{Board, PieceId, Rank};
use super::points::Points;
use super::variables::Partner;
use crate::mir::Function;
use crate::passes::allocation::Orders;

/// The greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    is_fresh: bool,
    wants_register: bool,
    is_global: bool,
    class_priority: u8,
    measure: u32,
    piece: Reverse<PieceId>,
}

#[derive(Default)]
pub struct Queue(BinaryHeap<Turn>);

impl Queue {
    pub fn push(&mut self, function: &Function, points: &Points, orders: &Orders, board: &Board, id: PieceId) {
        let piece = &board.pieces[id];
        let is_fresh = !piece.plan.is_deferred && !piece.accesses.is_empty();
        let (start, end) = (piece.shape.spans[0].from, piece.shape.spans[piece.shape.spans.len() - 1].to);
        let bounds = points.bounds_at(start);
        let is_local = bounds.start < start && end < bounds.end && piece.rank != Rank::Atom;
        let is_global = !is_local
            || function.target.has_global_priority(piece.class)
            || piece.length as usize / 4 > 2 * orders.of(piece.class).len();
        let wants_register = function.vregs[piece.variable].hint.phys().is_some()
            || piece.accesses.iter().any(|&id| matches!(board.variables.accesses[id].partner, Partner::Fixed(_)));
        self.0.push(Turn {
            is_fresh,
            wants_register: is_fresh && wants_register,
            is_global: if is_fresh { is_global } else { piece.plan.is_deferred },
            class_priority: if is_fresh { function.target.allocation_priority(piece.class) } else { 0 },
            measure: if is_global || !is_fresh { piece.length } else { !start.0 },
            piece: Reverse(id),
        });
    }

    pub fn pop(&mut self) -> Option<PieceId> {
        self.0.pop().map(|turn| turn.piece.0)
    }
}
