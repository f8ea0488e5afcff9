//! Live intervals, and the matrix that says which registers are free for them.

use std::fmt;
use std::ops::Range;

use super::{PhysReg, VirtReg};
use crate::analysis::Slot;
use crate::analysis::live::LiveIntervals;
use crate::regalloc::greedy::Unsplit;

/// Where a virtual register holds a value. It is displayed with LLVM's slot indexes, such as `%0 [16r,48r)`.
#[derive(Clone, Debug)]
pub struct Interval {
    reg: VirtReg,
    segments: Vec<Range<Slot>>,
}

impl Interval {
    pub(super) fn all(live: &LiveIntervals) -> Vec<Interval> {
        let mut all = Vec::new();
        for (reg, interval) in live.intervals.iter_enumerated().filter(|(_, interval)| !interval.main.is_empty()) {
            let segments = interval.main.segments.iter().map(|segment| segment.start..segment.end).collect();
            all.push(Interval { reg: VirtReg(reg), segments });
        }
        all
    }

    /// The register that it belongs to.
    pub fn reg(&self) -> VirtReg {
        self.reg
    }

    /// Its segments in ascending order. A position is four times the number of an instruction or a block's start, plus
    /// 1 where early clobbers are written, 2 where uses end and defs begin, and 3 where an unread def ends.
    pub fn segments(&self) -> impl Iterator<Item = Range<usize>> {
        let position = |slot: Slot| 4 * slot.entry() + slot.phase() as usize;
        self.segments.iter().map(move |segment| position(segment.start)..position(segment.end))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ", self.reg)?;
        for segment in &self.segments {
            write!(f, "[{},{})", segment.start, segment.end)?;
        }
        Ok(())
    }
}

/// The interference matrix of a function: which physical registers are taken where, by the code itself and by the
/// virtual registers that have been assigned so far.
///
/// It describes the function as it was when [`Allocation::matrix`](crate::Allocation::matrix) made it. After a spill,
/// make a new one. Its methods panic on a register that is not among its [`intervals`](Matrix::intervals).
pub struct Matrix {
    pub(super) unsplit: Unsplit,
    /// How many times the function had changed when it was made.
    pub(super) version: usize,
}

impl Matrix {
    /// The intervals of all virtual registers that need a physical one, by ascending number.
    pub fn intervals(&self) -> Vec<Interval> {
        Interval::all(self.unsplit.intervals())
    }

    /// What spilling `reg` would cost for each instruction that it spans, with loops weighed by how often they run. It
    /// is infinite if `reg` cannot be spilled.
    pub fn spill_weight(&self, reg: VirtReg) -> f32 {
        self.unsplit.spill_weight(reg.0)
    }

    /// The registers that `reg` may have, the best first. Reserved ones are left out, and callee-saved ones come last.
    pub fn order(&self, reg: VirtReg) -> impl ExactSizeIterator<Item = PhysReg> {
        self.unsplit.order(reg.0).iter().copied().map(PhysReg)
    }

    /// Whether `reg` could have `phys` throughout its interval: `phys` is in its order, no call or instruction needs it
    /// there, and no assigned register has it.
    pub fn is_free(&self, reg: VirtReg, phys: PhysReg) -> bool {
        self.unsplit.is_free(reg.0, phys.0)
    }

    /// The assigned registers that keep `reg` from `phys`. `None` if it could not have `phys` even without them.
    pub fn interference(&self, reg: VirtReg, phys: PhysReg) -> Option<Vec<VirtReg>> {
        Some(self.unsplit.interference(reg.0, phys.0)?.into_iter().map(VirtReg).collect())
    }

    /// Gives `phys` to `reg`.
    ///
    /// # Panics
    ///
    /// If `reg` has a register already, or `phys` is not [free](Matrix::is_free) for it.
    pub fn assign(&mut self, reg: VirtReg, phys: PhysReg) {
        self.unsplit.assign(reg.0, phys.0);
    }

    /// Takes its register from `reg`, and returns that.
    pub fn unassign(&mut self, reg: VirtReg) -> Option<PhysReg> {
        self.unsplit.unassign(reg.0).map(PhysReg)
    }
}
