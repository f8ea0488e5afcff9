//! The order in which pieces get their turn.
//!
//! Long pieces go first, as short ones fill the holes. Those inside one block go in the order of the code, which
//! colours them optimally. Pieces that have failed go last, when all that they must be cut around is in place.

use std::collections::BinaryHeap;

use super::pieces::{Board, PieceId, Rank};
use super::points::Points;
use crate::mir::Function;
use crate::passes::allocation::Orders;

/// A turn is one number, whose lowest bits name the piece. The greatest goes first.
#[derive(Default)]
pub struct Queue(BinaryHeap<u64>);

const PIECE_BITS: u32 = 29;
/// A function has fewer points.
const MEASURE_BITS: u32 = 24;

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
        let wants_register = function.vregs[piece.variable].hint.phys().is_some() || piece.has_fixed_copy;
        let most_significant_first = [
            (1, is_fresh.into()),
            (1, (is_fresh && wants_register).into()),
            (1, if is_fresh { is_global } else { piece.plan.is_deferred }.into()),
            (8, if is_fresh { function.target.allocation_priority(piece.class).into() } else { 0 }),
            (MEASURE_BITS, if is_global || !is_fresh { piece.length } else { !start.0 }),
            (PIECE_BITS, !id.raw()),
        ];
        let append = |turn: u64, (bits, field): (u32, u32)| turn << bits | u64::from(field & !(!0 << bits));
        self.0.push(most_significant_first.into_iter().fold(0, append));
    }

    pub fn pop(&mut self) -> Option<PieceId> {
        self.0.pop().map(|turn| PieceId::from_raw(!turn as u32 & !(!0 << PIECE_BITS)))
    }
}
