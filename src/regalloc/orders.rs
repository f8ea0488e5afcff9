//! The registers that an allocator may choose from for each class, in the order in which it tries them.

use std::cell::{Cell, OnceCell};

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::mir::Function;
use crate::pass::Tuning;
use crate::target::{ClassId, PhysReg, Reserved, Subtarget};

pub struct Orders {
    target: Subtarget,
    reserved: Reserved,
    /// The units of the callee-saved registers.
    saved_units: FixedBitSet,
    /// By register: whether it has one of those, once that has been asked.
    is_saved: Vec<Cell<Option<bool>>>,
    /// The most registers that an order has.
    limit: usize,
    by_class: Vec<OnceCell<Vec<PhysReg>>>,
}

impl Orders {
    pub fn new(function: &Function, tuning: &Tuning) -> Orders {
        let limit = if tuning.stress_regalloc == 0 { usize::MAX } else { tuning.stress_regalloc };
        Orders { limit, ..Orders::unlimited(function) }
    }

    /// Whatever `-stress-regalloc` says.
    pub fn unlimited(function: &Function) -> Orders {
        let target = function.target;
        let mut saved_units = FixedBitSet::with_capacity(target.unit_count());
        let units = function.callee_saved().iter().flat_map(|&reg| target.units(reg));
        saved_units.extend(units.map(|unit| usize::from(unit.0)));
        Orders {
            target,
            reserved: function.reserved.clone(),
            saved_units,
            is_saved: vec![Cell::new(None); target.reg_names().count()],
            limit: usize::MAX,
            by_class: (0..target.class_names().count()).map(|_| OnceCell::new()).collect(),
        }
    }

    /// The unreserved registers of `class`. Those that the function would have to save come last.
    #[inline]
    pub fn of(&self, class: ClassId) -> &[PhysReg] {
        let order = self.whole(class);
        &order[..order.len().min(self.limit)]
    }

    #[inline]
    fn whole(&self, class: ClassId) -> &[PhysReg] {
        self.by_class[usize::from(class.0)].get_or_init(|| {
            let raw = self.target.raw_order(class);
            let (mut order, mut saved) = (Vec::with_capacity(raw.len()), SmallVec::<[PhysReg; 32]>::new());
            for &reg in raw.iter().filter(|&&reg| !self.reserved.contains(reg)) {
                if self.is_callee_saved(reg) { saved.push(reg) } else { order.push(reg) }
            }
            order.extend_from_slice(&saved);
            order
        })
    }

    /// Whether a value of `class` may follow a hint to `reg`. The class alone does not tell: the target leaves out of
    /// its order the members that not every instruction can encode, such as `$ah` on x86-64.
    #[inline]
    pub fn admits(&self, class: ClassId, reg: PhysReg) -> bool {
        self.whole(class).contains(&reg)
    }

    /// Whether `reg` overlaps a callee-saved register.
    #[inline]
    pub fn is_callee_saved(&self, reg: PhysReg) -> bool {
        let known = &self.is_saved[usize::from(reg.0)];
        let find = || self.target.units(reg).any(|unit| self.saved_units.contains(unit.0.into()));
        let is_saved = known.get().unwrap_or_else(find);
        known.set(Some(is_saved));
        is_saved
    }
}
