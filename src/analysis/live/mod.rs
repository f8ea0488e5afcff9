//! Live intervals: where each virtual register, and each of its lanes, holds which value.
//!
//! As in LLVM, computing them also corrects the code: kill flags go, dead and `undef` flags come, and a register
//! whose values fall into unconnected groups is split.

mod components;
mod compute;
mod dump;
mod extend;
mod interval;
mod range;
mod repair;
mod shrink;
mod sweep;
mod units;

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use index_vec::IndexVec;

pub use components::Components;
pub use interval::{Interval, SubRange};
pub use range::{LiveRange, Query, Segment, Value};

use super::{Dominators, Mentions, Slot, SlotIndexes};
use crate::mir::{BlockId, Diagnostic, Function, InstId, VReg};

pub struct LiveIntervals {
    pub slots: SlotIndexes,
    pub mentions: Mentions,
    /// One for each virtual register. It is empty if no instruction names the register.
    pub intervals: IndexVec<VReg, Interval>,
    /// The instructions that have a register mask, in order.
    pub mask_insts: Vec<InstId>,
    /// Some debug instruction named a virtual register when the intervals were computed.
    pub has_debug_mentions: bool,
    /// The register units that a dump shows.
    watched_units: FixedBitSet,
    dominators: Rc<Dominators>,
    scratch: extend::Scratch,
}

impl LiveIntervals {
    /// The function must have passed the verifier.
    pub fn compute(function: &mut Function, dominators: Rc<Dominators>) -> Result<LiveIntervals, Diagnostic> {
        let mut live = LiveIntervals {
            slots: SlotIndexes::new(function)?,
            mentions: Mentions::empty(function),
            intervals: function.vregs.iter().map(|_| Interval::default()).collect(),
            mask_insts: Vec::new(),
            has_debug_mentions: false,
            watched_units: FixedBitSet::with_capacity(function.target.unit_count()),
            dominators,
            scratch: extend::Scratch::new(function),
        };
        live.watch_incoming_units(function);
        let (open, mut intervals) = (live.sweep(function), std::mem::take(&mut live.intervals));
        let mut to_check = Vec::new();
        for (reg, Interval { main, .. }) in intervals.iter_mut_enumerated().filter(|(_, found)| !found.main.is_empty())
        {
            let has_lanes = function.tracks_lanes_of(reg);
            if !has_lanes {
                live.close(function, main, &open, reg.index());
            }
            if has_lanes || main.segments.iter().any(|segment| segment.end.is_dead()) {
                to_check.push((reg, has_lanes));
            }
        }
        live.intervals = intervals;
        for (reg, has_lanes) in to_check {
            if has_lanes {
                live.recompute(function, reg);
            }
            if live.mark_dead_values(function, reg, &mut Vec::new()) {
                live.split_components(function, reg);
            }
        }
        Ok(live)
    }

    /// Takes `inst` out of the function and the slot indexes. No interval changes.
    #[inline]
    pub fn erase(&mut self, function: &mut Function, inst: InstId) {
        self.slots.remove(function, inst);
        function.remove(inst);
    }

    /// A register like `original`, with an empty interval.
    pub fn clone_vreg(&mut self, function: &mut Function, original: VReg) -> VReg {
        let reg = function.clone_vreg(original);
        self.intervals.resize(function.vregs.len(), Interval::default());
        reg
    }

    /// Whether `value` flows into a phi of `range`.
    pub fn feeds_phi(&self, function: &Function, range: &LiveRange, value: Value) -> bool {
        let phi_blocks = range.used_values().filter(|(_, def)| def.is_base()).map(|(_, def)| self.slots.block_at(def));
        let mut preds = phi_blocks.flat_map(|block| &function.blocks[block].preds);
        preds.any(|&pred| range.value_before(self.slots.end(pred)) == Some(value))
    }

    /// The block that holds all of `range`, if it neither enters nor leaves one.
    #[inline]
    pub fn sole_block(&self, range: &LiveRange) -> Option<BlockId> {
        let (start, end) = (range.segments.first()?.start, range.segments.last()?.end);
        let is_inside = |slot: Slot| !slot.is_base();
        (is_inside(start) && is_inside(end) && self.slots.block_at(start) == self.slots.block_at(end))
            .then(|| self.slots.block_at(start))
    }
}

impl std::ops::Index<VReg> for LiveIntervals {
    type Output = Interval;

    fn index(&self, reg: VReg) -> &Interval {
        &self.intervals[reg]
    }
}

impl std::ops::IndexMut<VReg> for LiveIntervals {
    fn index_mut(&mut self, reg: VReg) -> &mut Interval {
        &mut self.intervals[reg]
    }
}
