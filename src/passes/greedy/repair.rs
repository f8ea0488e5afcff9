//! Mending broken hints, once every piece has its register.
//!
//! A piece moves to a register that would save it copies. The few pieces in its way move to free registers, and its
//! partners follow it. As many of these steps are kept as save the most.

use smallvec::SmallVec;

use super::assign::Allocator;
use super::pieces::{Hints, PieceId, saving};
use super::variables::Partner;
use crate::passes::context::trace;
use crate::target::PhysReg;

/// How many pieces may follow the first.
const FOLLOWERS: usize = 8;
/// How many pieces may be moved out of the way of each.
const BLOCKERS: usize = 3;
/// How many times over the pieces of a function may be examined.
const EFFORT: usize = 40;

#[derive(Default)]
struct Attempt {
    /// Each change, with the register that the piece had before.
    journal: Vec<(PieceId, Option<PhysReg>)>,
    gain: f32,
    /// How many spans and accesses have been examined, in all attempts.
    work: usize,
}

impl Allocator<'_, '_, '_> {
    pub fn repair_hints(&mut self) {
        let assigned = self.board.pieces.indices().filter(|&id| self.board.pieces[id].reg.is_some());
        let budget = EFFORT * assigned.clone().map(|id| self.size(id)).sum::<usize>();
        let mut broken: Vec<(PieceId, PhysReg, f32)> = Vec::new();
        for id in assigned.filter(|&id| self.board.pieces[id].has_copy || self.board.pieces[id].has_joint) {
            let (piece, hints) = (&self.board.pieces[id], self.usable_hints(id));
            // A lesser hint is left to the partner, who has more to gain from a move.
            let better = hints.iter().take_while(|&&(_, cost)| piece.reg.is_none_or(|reg| cost >= saving(&hints, reg)));
            let others = better.filter(|&&(reg, _)| Some(reg) != piece.reg).take(2);
            let possible = others.filter(|&&(reg, _)| !self.board.matrix.is_barred(&piece.shape, reg));
            broken.extend(possible.map(|&(reg, cost)| (id, reg, cost)));
        }
        broken.sort_by(|a, b| b.2.total_cmp(&a.2));
        let mut attempt = Attempt::default();
        for (id, reg, cost) in broken {
            if attempt.work <= budget && self.board.pieces[id].reg != Some(reg) {
                self.repair(id, reg, cost, &mut attempt);
            }
        }
    }

    fn size(&self, id: PieceId) -> usize {
        let piece = &self.board.pieces[id];
        piece.accesses.len() + piece.shape.spans.len() + piece.length as usize / 256
    }

    /// `cost` is that of the copies that `reg` would save.
    fn repair(&mut self, first: PieceId, reg: PhysReg, cost: f32, attempt: &mut Attempt) {
        // A smaller gain may be an error of rounding.
        let threshold = 1e-3 * cost;
        attempt.journal.clear();
        attempt.gain = 0.0;
        let (mut pending, mut next, mut best) = (SmallVec::<[PieceId; 16]>::from_slice(&[first]), 0, (0.0, 0));
        while let Some(&id) = pending.get(next).filter(|_| next <= FOLLOWERS) {
            next += 1;
            let old = self.board.pieces[id].reg;
            let Some(new) = (if id == first { Some(reg) } else { self.following(id, &attempt.journal) }) else {
                continue;
            };
            if !self.shift(id, new, cost, attempt) {
                continue;
            }
            if attempt.gain > best.0 + threshold {
                best = (attempt.gain, attempt.journal.len());
            }
            let overlaps = |other: &PieceId| {
                self.board.pieces[*other].reg.zip(old).is_some_and(|(a, b)| self.function.target.overlap(a, b))
            };
            for partner in self.partners(id).filter(overlaps).take(FOLLOWERS) {
                if !pending.contains(&partner) {
                    pending.push(partner);
                }
            }
        }
        self.undo(&mut attempt.journal, best.1);
        if attempt.journal.is_empty() {
            return;
        }
        let (name, shown) = (|| self.board.name(first), self.function.target.reg_name(reg));
        let reason = || format!("moving {} to ${shown} saves copies", name());
        if self.context.allows_because(self.function, "rehint", self.board.anchor(first), -best.0, reason) {
            trace!(self.context, "assign {} to ${shown}: it mends a hint", name());
        } else {
            self.undo(&mut attempt.journal, 0);
        }
    }

    /// The pieces that `id` is copied to or from.
    fn partners(&self, id: PieceId) -> impl Iterator<Item = PieceId> {
        let accesses = &self.board.variables.accesses;
        let copied = self.board.pieces[id].accesses.iter().filter_map(|&access| match accesses[access].partner {
            Partner::Variable { access, .. } => accesses[access].piece,
            _ => None,
        });
        copied.chain(self.board.neighbours(self.layout, id).map(|(neighbour, _)| neighbour))
    }

    /// The register in which `id` would be with the first piece of `journal` to have moved.
    fn following(&self, id: PieceId, journal: &[(PieceId, Option<PhysReg>)]) -> Option<PhysReg> {
        let leader = self.board.pieces[journal.first()?.0].reg?;
        let mut hinted = self.usable_hints(id).into_iter().map(|(reg, _)| reg);
        hinted.find(|&reg| self.function.target.overlap(reg, leader) && Some(reg) != self.board.pieces[id].reg)
    }

    /// Moves `id` to `reg`, and what is in its way elsewhere. If that cannot be done, nothing changes.
    /// A piece whose register saved it more than `stake` is not moved away.
    fn shift(&mut self, id: PieceId, reg: PhysReg, stake: f32, attempt: &mut Attempt) -> bool {
        let (shape, mut count) = (&self.board.pieces[id].shape, 0);
        attempt.work += self.size(id);
        if self.is_untouched_callee_saved(reg) || self.board.matrix.is_barred(shape, reg) {
            return false;
        }
        let is_few = |other: PieceId| {
            count += 1;
            count <= BLOCKERS && other != id && self.board.pieces[other].saved <= stake
        };
        let Some(blockers) = self.board.matrix.occupants(shape, reg, is_few) else { return false };
        if !blockers.iter().all(|&blocker| self.has_way_out(blocker, id, &blockers)) {
            return false;
        }
        let (mark, gain) = (attempt.journal.len(), attempt.gain);
        for &piece in [id].iter().chain(&blockers) {
            let old = self.board.unassign(piece);
            attempt.journal.push((piece, old));
            attempt.gain -= old.map_or(0.0, |old| saving(&self.board.hints(self.function, self.layout, piece), old));
            attempt.work += self.size(piece);
        }
        for &piece in [id].iter().chain(&blockers) {
            let hints = self.usable_hints(piece);
            let found = if piece == id { Some(reg) } else { self.free_register(piece, &hints) };
            let was_used = |reg| attempt.journal[mark..].iter().any(|&(_, old)| old == Some(reg));
            let Some(new) = found.filter(|&new| !self.is_untouched_callee_saved(new) || was_used(new) || piece == id)
            else {
                self.undo(&mut attempt.journal, mark);
                attempt.gain = gain;
                return false;
            };
            self.board.assign(piece, new);
            attempt.journal.push((piece, None));
            attempt.gain += saving(&hints, new);
        }
        true
    }

    /// Whether some register is free for `blocker`, or that of `mover` will be once it and the `blockers` have gone.
    fn has_way_out(&self, blocker: PieceId, mover: PieceId, blockers: &[PieceId]) -> bool {
        let (shape, matrix) = (&self.board.pieces[blocker].shape, &self.board.matrix);
        let is_leaving = |other| other == mover || blockers.contains(&other);
        let is_vacated = |reg| !matrix.is_barred(shape, reg) && matrix.occupants(shape, reg, is_leaving).is_some();
        self.board.pieces[mover].reg.is_some_and(is_vacated)
            || self.free_register(blocker, &Hints::new()).is_some_and(|reg| !self.is_untouched_callee_saved(reg))
    }
}
