//! The interval of a virtual register: a main range, and a subrange for each group of lanes that live together.

use std::fmt;

use super::LiveRange;
use crate::analysis::Slot;
use crate::target::Lanes;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubRange {
    pub lanes: Lanes,
    pub range: LiveRange,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    /// Live wherever any lane is. Every def of any lane is a value of it.
    pub main: LiveRange,
    /// Their lanes are disjoint. With none, all lanes live as `main` does; with some, a lane in none is never defined.
    pub subranges: Vec<SubRange>,
}

impl Interval {
    pub fn has_subranges(&self) -> bool {
        !self.subranges.is_empty()
    }

    /// The main range, then the subranges.
    pub fn ranges_mut(&mut self) -> impl Iterator<Item = &mut LiveRange> {
        std::iter::once(&mut self.main).chain(self.subranges.iter_mut().map(|sub| &mut sub.range))
    }

    /// The lanes that the subranges have live at `slot`.
    pub fn lanes_live_at(&self, slot: Slot) -> Lanes {
        self.subranges.iter().filter(|sub| sub.range.is_live_at(slot)).map(|sub| sub.lanes).collect()
    }

    /// The lanes that are live at `slot`: without subranges, all or none.
    pub fn live_lanes(&self, slot: Slot) -> Lanes {
        if !self.has_subranges() && self.main.is_live_at(slot) { Lanes::ALL } else { self.lanes_live_at(slot) }
    }

    /// Whether any of `lanes` is live at `slot`.
    pub fn is_any_live(&self, lanes: Lanes, slot: Slot) -> bool {
        match self.has_subranges() {
            true => self.subranges.iter().any(|sub| sub.lanes.overlaps(lanes) && sub.range.is_live_at(slot)),
            false => lanes.any() && self.main.is_live_at(slot),
        }
    }

    pub fn remove_empty_subranges(&mut self) {
        self.subranges.retain(|sub| !sub.range.is_empty());
    }

    /// Removes the value that the instruction at `slot` defines from every range.
    pub fn remove_def_at(&mut self, slot: Slot) {
        for range in self.ranges_mut() {
            range.remove_def_at(slot);
        }
        self.remove_empty_subranges();
    }
}

/// The newest subrange comes first, as in LLVM.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.main)?;
        for sub in self.subranges.iter().rev() {
            write!(f, "  L{} {}", sub.lanes, sub.range)?;
        }
        f.write_str("  weight:0.000000e+00")
    }
}
