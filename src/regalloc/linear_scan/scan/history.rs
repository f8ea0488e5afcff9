//! The result of the scan.

use index_vec::IndexVec;
use smallvec::SmallVec;

use crate::analysis::Position;
use crate::regalloc::linear_scan::webs::WebId;
use crate::target::PhysReg;

/// Where a web is from each position on: in a register, or else in memory. Before the first it is in memory.
#[derive(Clone, Default)]
pub struct History(SmallVec<[(Position, Option<PhysReg>); 2]>);

impl History {
    #[inline]
    pub fn at(&self, pos: Position) -> Option<PhysReg> {
        match self.0.last() {
            Some(&(start, reg)) if start <= pos => reg,
            _ => self.0[self.0.partition_point(|&(start, _)| start <= pos).checked_sub(1)?].1,
        }
    }

    pub fn changes(&self) -> &[(Position, Option<PhysReg>)] {
        &self.0
    }

    /// Forgets all that was decided from `pos` on.
    pub(super) fn set(&mut self, pos: Position, reg: Option<PhysReg>) {
        while self.0.last().is_some_and(|&(start, _)| start >= pos) {
            self.0.pop();
        }
        if self.0.last().and_then(|&(_, last)| last) != reg {
            self.0.push((pos, reg));
        }
    }
}

pub type Assignment = IndexVec<WebId, History>;
