//! The registers of one function that no allocator may hand out, and whose liveness is not tracked.
//!
//! They must be the very ones that llc reserves, since its later passes build the frame. `mir/facts/tests.rs` compares.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::{FunctionFacts, PhysReg, Subtarget, Target, Unit};

#[derive(Clone)]
pub struct Reserved {
    target: &'static Target,
    /// Beyond those that the tables reserve always. Every register that holds one of these is reserved.
    units: FixedBitSet,
    /// Reserved though the registers that hold them are not.
    alone: SmallVec<[PhysReg; 8]>,
}

impl Reserved {
    pub fn new(subtarget: &Subtarget, function: &dyn FunctionFacts) -> Reserved {
        let mut reserved = Reserved::always(subtarget.target);
        subtarget.reserve(function, &mut reserved);
        reserved
    }

    /// Only what the target reserves in every function.
    pub fn always(target: &'static Target) -> Reserved {
        Reserved { target, units: FixedBitSet::with_capacity(target.unit_count()), alone: SmallVec::new() }
    }

    pub fn contains(&self, reg: PhysReg) -> bool {
        self.target.always_reserved(reg)
            || self.target.units(reg).any(|unit| self.units.contains(unit.0.into()))
            || self.alone.contains(&reg)
    }

    /// Whether every register that holds `unit` is reserved.
    pub fn contains_unit(&self, unit: Unit) -> bool {
        self.units.contains(unit.0.into()) || self.target.unit_always_reserved(unit)
    }

    /// Whether an allocator may hand out `reg`.
    pub fn is_allocatable(&self, reg: PhysReg) -> bool {
        self.target.in_allocatable_class(reg) && !self.contains(reg)
    }

    /// Reserves `reg` and all that overlaps it.
    pub(super) fn add(&mut self, reg: PhysReg) {
        self.units.extend(self.target.units(reg).map(|unit| usize::from(unit.0)));
    }

    pub(super) fn add_named<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) {
        for name in names {
            self.add(self.target.known_reg(name));
        }
    }

    /// Reserves the registers that come `steps` after `first` in a numbered run.
    pub(super) fn add_run(&mut self, first: &str, steps: Range<u16>) {
        let first = self.target.known_reg(first);
        for step in steps {
            self.add(PhysReg(first.0 + step));
        }
    }

    pub(super) fn add_alone(&mut self, reg: PhysReg) {
        self.alone.push(reg);
    }

    /// Reserves the members of a class from its `first` on.
    pub(super) fn add_class_from(&mut self, class: &str, first: usize) {
        let class = self.target.class(class).expect("hooks name classes of their own target");
        for &reg in self.target.members(class).iter().skip(first) {
            self.add(reg);
        }
    }
}
