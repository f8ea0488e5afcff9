//! The registers of one function that no allocator may hand out, and whose liveness is not tracked.
//!
//! They must be the very ones that llc reserves, since its later passes build the frame. `mir/facts/tests.rs` compares.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::table_file::Lists;
use super::topics::Topic;
use super::{FunctionFacts, PhysReg, Subtarget, Target, Unit};

#[derive(Clone)]
pub struct Reserved {
    target: &'static Target,
    /// Beyond those that the tables reserve always. Every register that holds one of these is reserved.
    units: FixedBitSet,
    /// Reserved though the registers that hold them are not.
    alone: FixedBitSet,
}

impl Reserved {
    pub fn new(subtarget: &Subtarget, function: &dyn FunctionFacts) -> Reserved {
        let mut reserved = Reserved::always(subtarget.target);
        subtarget.reserve(function, &mut reserved);
        reserved
    }

    /// Only what the target reserves in every function.
    pub fn always(target: &'static Target) -> Reserved {
        Reserved { target, units: FixedBitSet::with_capacity(target.unit_count()), alone: FixedBitSet::new() }
    }

    pub fn contains(&self, reg: PhysReg) -> bool {
        self.target.always_reserved(reg)
            || self.target.units(reg).any(|unit| self.units.contains(unit.0.into()))
            || self.alone.contains(reg.0.into())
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

    /// A register that the tables' LLVM lacks needs no reserving.
    pub(super) fn add_named<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) {
        for name in names {
            if let Some(reg) = self.target.listed(name, Target::reg) {
                self.add(reg);
            }
        }
    }

    /// Reserves what LLVM does in a function with such a frame, as `tools/extractor/frames.h` found on a surveyed target.
    pub(super) fn add_surveyed(&mut self, target: &Subtarget, function: &dyn FunctionFacts) {
        let frame = function.frame();
        let frame_pointer = match function.attribute("frame-pointer") {
            Some("all") => 1,
            Some("non-leaf") => 2,
            Some("non-leaf-no-reserve") => frame.has_calls.into(),
            Some("reserved") => 3,
            _ => 0,
        };
        let traits = [
            (frame.has_calls, 1),
            (frame.is_address_taken, 2),
            (frame.is_mapped, 4),
            (frame.has_variable_sized_objects, 32),
            (function.realigns_stack(target), 64),
        ];
        let shape = 8 * frame_pointer + traits.iter().filter(|(holds, _)| *holds).map(|(_, bit)| bit).sum::<usize>();
        let lists = Lists(target.answer(Topic::Reserved, target.triple.machine_name()).unwrap_or_default());
        let [regs, units] = [2 * shape, 2 * shape + 1].map(|key| lists.get(key).unwrap_or_default());
        self.units.extend(units.iter().map(|&unit| usize::from(unit)));
        self.alone.extend(regs.iter().map(|&reg| usize::from(reg)));
        for feature in (0..target.feature_names().count()).filter(|&feature| target.features.has(feature)) {
            for &reg in self.target.features.reserves.get(feature).unwrap_or_default() {
                // A tuple is listed for the sake of one element, and leaves the others free.
                let reg = PhysReg(reg);
                if target.units(reg).count() == 1 { self.add(reg) } else { self.add_alone(reg) }
            }
        }
    }

    /// Reserves the registers that come `steps` after `first` in a numbered run.
    pub(super) fn add_run(&mut self, first: &str, steps: Range<u16>) {
        let Some(first) = self.target.listed(first, Target::reg) else { return };
        for step in steps {
            self.add(PhysReg(first.0 + step));
        }
    }

    pub(super) fn add_alone(&mut self, reg: PhysReg) {
        self.alone.grow_and_insert(reg.0.into());
    }

    /// Reserves the members of a class from its `first` on.
    pub(super) fn add_class_from(&mut self, class: &str, first: usize) {
        let Some(class) = self.target.listed(class, Target::class) else { return };
        let (target, rest) = (self.target, self.target.members(class).get(first..).unwrap_or_default());
        let Some((&low, &high)) = rest.first().zip(rest.last()) else { return };
        // A GPU has a thousand of them for each function, and their units are numbered in a row.
        let units = |reg| target.units(reg).map(|unit| usize::from(unit.0));
        let run = units(low).min().unwrap_or(0)..units(high).max().map_or(0, |last| last + 1);
        if run.len() == rest.len() * units(low).count() {
            debug_assert!(rest.iter().all(|&reg| units(reg).all(|unit| run.contains(&unit))));
            self.units.insert_range(run);
        } else {
            for &reg in rest {
                self.add(reg);
            }
        }
    }
}
