//! What each register unit holds, and where each value is, at one point of a block. Changes can be taken back.

use index_vec::{IndexVec, index_vec};

use crate::mir::{Function, VReg};
use crate::target::{PhysReg, Target, Unit};

/// What is in a unit: nothing, a register that the code itself names further down, or a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Holder(u32);

impl Holder {
    pub const FREE: Holder = Holder(0);
    pub const FIXED: Holder = Holder(1);

    fn of(value: VReg) -> Holder {
        Holder(value.raw() + 2)
    }

    pub fn value(self) -> Option<VReg> {
        self.0.checked_sub(2).map(VReg::from_raw)
    }
}

/// What the code below the point does with a virtual register.
#[derive(Clone, Copy, Default)]
pub struct Value {
    /// The code below expects it here. All units of the register are held by it.
    pub place: Option<PhysReg>,
    /// The code below reads it from `place`, so a spill does not kill it.
    pub is_read: bool,
    /// Another block may read its slot.
    pub is_live_out: bool,
    /// The code below reads its slot.
    pub is_reloaded: bool,
    /// The only field that outlasts a block.
    pub has_slot: bool,
    /// Counts the values in the order in which blocks meet them. The value is new to the block if this is not
    /// above `State::first_rank`.
    rank: u32,
}

pub struct State {
    target: &'static Target,
    units: Vec<Holder>,
    values: IndexVec<VReg, Value>,
    first_rank: u32,
    last_rank: u32,
    /// Every value that has a place is among them, perhaps more than once.
    listed: Vec<VReg>,
    /// The old contents, since the last [`State::keep`]. The units that values hold follow from their places.
    old_values: Vec<(VReg, Value)>,
    old_units: Vec<(Unit, Holder)>,
}

impl State {
    pub fn new(function: &Function) -> State {
        let (target, values) = (function.target.target, index_vec![Value::default(); function.vregs.len()]);
        let (units, (listed, old_values, old_units)) = (vec![Holder::FREE; target.unit_count()], Default::default());
        State { target, units, values, first_rank: 0, last_rank: 0, listed, old_values, old_units }
    }

    /// Forgets the last block.
    pub fn reset(&mut self) {
        self.units.fill(Holder::FREE);
        self.listed.clear();
        self.first_rank = self.last_rank;
    }

    #[inline]
    pub fn keep(&mut self) {
        self.old_values.clear();
        self.old_units.clear();
    }

    #[cold]
    pub fn take_back(&mut self) {
        for holder in self.units.iter_mut().filter(|holder| holder.value().is_some()) {
            *holder = Holder::FREE;
        }
        for (unit, holder) in self.old_units.drain(..).rev() {
            self.units[usize::from(unit.0)] = holder;
        }
        for (reg, value) in self.old_values.drain(..).rev() {
            self.values[reg] = value;
            self.listed.push(reg);
        }
        for (reg, place) in self.placed().collect::<Vec<_>>() {
            self.fill(place, Holder::of(reg));
        }
    }

    #[inline]
    pub fn value(&self, reg: VReg) -> Value {
        let value = self.values[reg];
        if value.rank <= self.first_rank { Value { has_slot: value.has_slot, ..Value::default() } } else { value }
    }

    /// Call it before a change to the value of `reg`. Also returns whether that was new to the block.
    #[inline]
    pub fn open(&mut self, reg: VReg) -> (&mut Value, bool) {
        let value = &mut self.values[reg];
        self.old_values.push((reg, *value));
        let is_new = value.rank <= self.first_rank;
        if is_new {
            self.last_rank += 1;
            *value = Value { rank: self.last_rank, has_slot: value.has_slot, ..Value::default() };
        }
        (value, is_new)
    }

    /// A value that has been opened since the last [`State::keep`].
    #[inline]
    pub fn opened(&mut self, reg: VReg) -> &mut Value {
        debug_assert!(self.old_values.iter().any(|&(old, _)| old == reg));
        &mut self.values[reg]
    }

    #[inline]
    pub fn holder(&self, unit: Unit) -> Holder {
        self.units[usize::from(unit.0)]
    }

    #[inline]
    pub fn is_free(&self, reg: PhysReg) -> bool {
        self.target.units(reg).all(|unit| self.holder(unit) == Holder::FREE)
    }

    /// Gives `reg`, which no value holds any part of, to the code itself, or takes it back.
    #[inline]
    pub fn set_fixed(&mut self, reg: PhysReg, is_fixed: bool) {
        let holder = if is_fixed { Holder::FIXED } else { Holder::FREE };
        for unit in self.target.units(reg) {
            let old = std::mem::replace(&mut self.units[usize::from(unit.0)], holder);
            debug_assert!(old.value().is_none());
            self.old_units.push((unit, old));
        }
    }

    #[inline]
    fn fill(&mut self, reg: PhysReg, holder: Holder) {
        for unit in self.target.units(reg) {
            self.units[usize::from(unit.0)] = holder;
        }
    }

    /// Puts an opened value in a free register.
    #[inline]
    pub fn assign(&mut self, reg: VReg, place: PhysReg) {
        debug_assert!(self.is_free(place));
        self.opened(reg).place = Some(place);
        self.listed.push(reg);
        self.fill(place, Holder::of(reg));
    }

    /// Frees the place of an opened value, and returns it.
    #[inline]
    pub fn release(&mut self, reg: VReg) -> Option<PhysReg> {
        let place = self.opened(reg).place.take()?;
        self.fill(place, Holder::FREE);
        Some(place)
    }

    /// The values that are in registers, in the order in which the block met them.
    pub fn placed(&mut self) -> impl DoubleEndedIterator<Item = (VReg, PhysReg)> {
        let (values, first_rank) = (&self.values, self.first_rank);
        self.listed.retain(|&reg| values[reg].place.is_some() && values[reg].rank > first_rank);
        self.listed.sort_unstable_by_key(|&reg| values[reg].rank);
        self.listed.dedup();
        self.listed.iter().filter_map(|&reg| Some((reg, values[reg].place?)))
    }
}
