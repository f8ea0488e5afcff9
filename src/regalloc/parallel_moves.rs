//! Ordering moves that take place at once, so that none overwrites what another has yet to read.
//!
//! This says which move may go next, or that all that are left wait for each other. The caller writes the code, and
//! breaks such a cycle by putting one source aside.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::target::{PhysReg, Target};

/// Numbers for the storage that one end of a move takes. Two ends overlap if they have a number in common.
pub type Footprint = SmallVec<[usize; 4]>;

pub fn units_of(target: &Target, reg: PhysReg) -> Footprint {
    target.units(reg).map(|unit| usize::from(unit.0)).collect()
}

/// Which of several moves that are ready goes first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Earliest,
    /// The next after the last that went. A long chain then takes one round, and not one for each of its moves.
    RoundRobin,
}

pub enum Next<M> {
    Ready(M),
    /// No move is ready, and another waits for the source of this one. It stays among the pending moves.
    Cycle(M),
}

struct Pending<M> {
    item: M,
    from: Footprint,
    to: Footprint,
}

pub struct ParallelMoves<M> {
    pending: Vec<Pending<M>>,
    /// How many pending moves read each number.
    readers: FxHashMap<usize, u32>,
    order: Order,
    /// Where the search for the next move starts.
    cursor: usize,
}

impl<M: Copy> ParallelMoves<M> {
    pub fn new(order: Order) -> ParallelMoves<M> {
        ParallelMoves { pending: Vec::new(), readers: FxHashMap::default(), order, cursor: 0 }
    }

    pub fn add(&mut self, item: M, from: Footprint, to: Footprint) {
        self.count_reads(&from);
        self.pending.push(Pending { item, from, to });
    }

    pub fn pending(&self) -> impl Iterator<Item = &M> + Clone {
        self.pending.iter().map(|pending| &pending.item)
    }

    pub fn next_move(&mut self) -> Option<Next<M>> {
        let count = self.pending.len();
        if count == 0 {
            return None;
        }
        let start = if self.order == Order::Earliest { 0 } else { self.cursor % count };
        let mut round = (start..count).chain(0..start);
        if let Some(ready) = round.clone().find(|&index| self.is_ready(index)) {
            self.cursor = ready;
            return Some(Next::Ready(self.take()));
        }
        self.cursor = match self.order {
            Order::Earliest => 0,
            Order::RoundRobin => round.find(|&index| self.is_awaited(index)).expect("each move waits for another"),
        };
        Some(Next::Cycle(self.pending[self.cursor].item))
    }

    /// Removes the move that [`Next::Cycle`] has just named. The caller has saved its source, and will finish it later.
    pub fn take(&mut self) -> M {
        let Pending { item, from, .. } = self.pending.remove(self.cursor);
        self.forget_reads(&from);
        item
    }

    /// Gives the move that [`Next::Cycle`] has just named another source, which no move writes.
    pub fn replace_source(&mut self, item: M, from: Footprint) {
        self.count_reads(&from);
        let pending = &mut self.pending[self.cursor];
        pending.item = item;
        let old = std::mem::replace(&mut pending.from, from);
        self.forget_reads(&old);
    }

    fn is_ready(&self, index: usize) -> bool {
        let Pending { from, to, .. } = &self.pending[index];
        to.iter().all(|key| self.readers.get(key).is_none_or(|&count| count <= u32::from(from.contains(key))))
    }

    fn is_awaited(&self, index: usize) -> bool {
        let waits = |other: &Pending<M>| other.to.iter().any(|key| self.pending[index].from.contains(key));
        self.pending.iter().enumerate().any(|(position, other)| position != index && waits(other))
    }

    fn count_reads(&mut self, from: &Footprint) {
        for &key in from {
            *self.readers.entry(key).or_default() += 1;
        }
    }

    fn forget_reads(&mut self, from: &Footprint) {
        for key in from {
            *self.readers.get_mut(key).expect("the read was counted") -= 1;
        }
    }
}
