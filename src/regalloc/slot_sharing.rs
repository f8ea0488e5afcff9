//! Which values may have one spill slot, and where a shared slot is taken. The caller chooses among those that are
//! free.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::mir::{Function, Properties};

/// False if `longjmp` may bring control back, along no edge, to read a value that the flow graph calls dead.
pub fn is_allowed(function: &Function) -> bool {
    let mut terminators = function.layout.iter().flat_map(|&block| function.terminators(block));
    !function.is(Properties::EXPOSES_RETURNS_TWICE) && terminators.all(|inst| function.second_return(inst).is_none())
}

/// What the values in one slot must agree on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SlotKind<'a> {
    pub stack_id: &'a str,
    /// A store of all lanes would overwrite what inactive ones keep in a slot that looks dead to the wave.
    pub is_whole_wave: bool,
}

/// The positions at which a shared slot is taken, and by whom.
pub struct Occupancy<P, T> {
    /// By its start, the end of each segment and its owner.
    segments: BTreeMap<P, (P, T)>,
}

impl<P: Copy + Ord, T: Copy> Occupancy<P, T> {
    pub fn new() -> Occupancy<P, T> {
        Occupancy { segments: BTreeMap::new() }
    }

    /// Who has it in some part of `segment`.
    pub fn owner(&self, segment: &Range<P>) -> Option<T> {
        let (_, &(end, owner)) = self.segments.range(..segment.end).next_back()?;
        (end > segment.start).then_some(owner)
    }

    pub fn add(&mut self, segment: &Range<P>, owner: T) {
        debug_assert!(self.owner(segment).is_none(), "values that share a slot are never live together");
        self.segments.insert(segment.start, (segment.end, owner));
    }
}
