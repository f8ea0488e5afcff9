//! The last chance of a piece that cannot shrink: a search for other registers for the like pieces in its way.

use super::assign::Allocator;
use super::pieces::{PieceId, Rank};
use super::points::Span;
use crate::mir::Diagnostic;
use crate::passes::allocation::shortage;
use crate::passes::context::trace;
use crate::target::PhysReg;

/// How many registers the search may examine, for an atom and for a piece that can still be spilled.
const STEPS: (u32, u32) = (3_000_000, 3_000);

struct Search {
    /// Pieces below this rank are simply evicted.
    rank: Rank,
    /// Each change, with the register that the piece had before.
    journal: Vec<(PieceId, Option<PhysReg>)>,
    /// The pieces that the search has placed, and so may not move again.
    settled: Vec<PieceId>,
    steps: u32,
}

impl Allocator<'_, '_, '_> {
    /// Returns whether `id` has a register now. If not, nothing has changed.
    pub fn recolor(&mut self, id: PieceId) -> bool {
        let rank = self.board.pieces[id].rank;
        let steps = if rank == Rank::Atom { STEPS.0 } else { STEPS.1 };
        let mut search = Search { rank, journal: Vec::new(), settled: Vec::new(), steps };
        if !self.settle(&mut search, &[id]) {
            return false;
        }
        let mut moved: Vec<PieceId> = search.journal.iter().map(|&(piece, _)| piece).collect();
        moved.sort_unstable();
        moved.dedup();
        for piece in moved {
            let name = |allocator: &Self, piece| allocator.board.name(piece);
            match self.board.pieces[piece].reg {
                Some(reg) => {
                    trace!(
                        self.context,
                        "assign {} to {}: recoloured for {}",
                        name(self, piece),
                        self.show(reg),
                        name(self, id)
                    );
                }
                None => {
                    trace!(self.context, "evict: {} makes way for {}", name(self, piece), name(self, id));
                    self.enqueue(piece);
                }
            }
        }
        true
    }

    /// Places all of `pending`, or leaves everything as it was.
    fn settle(&mut self, search: &mut Search, pending: &[PieceId]) -> bool {
        let Some((&id, rest)) = pending.split_first() else { return true };
        let (shape, matrix) = (&self.board.pieces[id].shape, &self.board.matrix);
        let usable = self.orders.of(self.board.pieces[id].class).iter().filter(|&&reg| !matrix.is_barred(shape, reg));
        let mut choices: Vec<_> = usable
            .filter_map(|&reg| Some((reg, matrix.occupants(shape, reg, |other| !search.settled.contains(&other))?)))
            .collect();
        search.steps = search.steps.saturating_sub(self.orders.of(self.board.pieces[id].class).len() as u32);
        let is_firm = |allocator: &Self, other: PieceId, rank: Rank| allocator.board.pieces[other].rank >= rank;
        choices.sort_by_key(|(_, others)| {
            (others.iter().filter(|&&other| is_firm(self, other, search.rank)).count(), others.len())
        });
        for (reg, others) in choices {
            if search.steps == 0 {
                break;
            }
            let mark = search.journal.len();
            search.journal.extend(others.iter().map(|&other| (other, self.board.unassign(other))));
            search.journal.push((id, None));
            search.settled.push(id);
            self.board.assign(id, reg);
            let mut next: Vec<PieceId> =
                others.into_iter().filter(|&other| is_firm(self, other, search.rank)).collect();
            next.extend(rest);
            next.sort_by_key(|&other| self.orders.of(self.board.pieces[other].class).len());
            if self.settle(search, &next) {
                return true;
            }
            search.settled.pop();
            self.undo(&mut search.journal, mark);
        }
        false
    }

    /// Takes back the changes after the first `mark`.
    pub fn undo(&mut self, journal: &mut Vec<(PieceId, Option<PhysReg>)>, mark: usize) {
        for (piece, before) in journal.drain(mark..).rev() {
            self.board.unassign(piece);
            before.inspect(|&reg| self.board.assign(piece, reg));
        }
    }

    pub fn shortage(&self, id: PieceId) -> Diagnostic {
        let (piece, matrix) = (&self.board.pieces[id], &self.board.matrix);
        let occupant = |reg: PhysReg| {
            let others = matrix.occupants(&piece.shape, reg, |_| true).unwrap_or_default();
            let names: Vec<_> = others.iter().map(|&other| self.board.pieces[other].variable.to_string()).collect();
            let is_clobbered = |span: &Span| matrix.is_clobbered(reg, &[*span]);
            match () {
                () if piece.shape.spans.iter().any(is_clobbered) => "clobbered by a call".to_string(),
                () if matrix.is_barred(&piece.shape, reg) => "named by the code".to_string(),
                () => names.join(", "),
            }
        };
        shortage(self.function, self.board.anchor(id), piece.class, self.orders, occupant)
    }
}
