//! What each register unit holds, and where each value is, at one point of a block. Changes can be taken back.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use crate::mir::{Function, VReg};
use crate::target::{PhysReg, Target, Unit};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Free,
    /// The code itself names it further down.
    Fixed,
    Value(VReg),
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

enum Change {
    Unit(Unit, Holder),
    Value(VReg, Value),
}

pub struct State {
    target: &'static Target,
    units: Vec<Holder>,
    values: IndexVec<VReg, Value>,
    first_rank: u32,
    last_rank: u32,
    /// The old contents, since the last [`State::keep`].
    journal: Vec<Change>,
}

impl State {
    pub fn new(function: &Function) -> State {
        let (target, values) = (function.target.target, index_vec![Value::default(); function.vregs.len()]);
        let units = vec![Holder::Free; target.unit_count()];
        State { target, units, values, first_rank: 0, last_rank: 0, journal: Vec::new() }
    }

    /// Forgets the last block.
    pub fn reset(&mut self) {
        self.units.fill(Holder::Free);
        self.first_rank = self.last_rank;
    }

    pub fn keep(&mut self) {
        self.journal.clear();
    }

    pub fn take_back(&mut self) {
        for change in self.journal.drain(..).rev() {
            match change {
                Change::Unit(unit, holder) => self.units[usize::from(unit.0)] = holder,
                Change::Value(reg, value) => self.values[reg] = value,
            }
        }
    }

    pub fn is_new(&self, reg: VReg) -> bool {
        self.values[reg].rank <= self.first_rank
    }

    pub fn value(&self, reg: VReg) -> Value {
        if self.is_new(reg) {
            Value { has_slot: self.values[reg].has_slot, ..Value::default() }
        } else {
            self.values[reg]
        }
    }

    /// From now on `reg` is not new.
    pub fn value_mut(&mut self, reg: VReg) -> &mut Value {
        self.journal.push(Change::Value(reg, self.values[reg]));
        if self.is_new(reg) {
            self.last_rank += 1;
            self.values[reg] = Value { rank: self.last_rank, ..self.value(reg) };
        }
        &mut self.values[reg]
    }

    pub fn holder(&self, unit: Unit) -> Holder {
        self.units[usize::from(unit.0)]
    }

    /// What holds some unit of `reg`.
    pub fn holders(&self, reg: PhysReg) -> impl Iterator<Item = Holder> + Clone {
        self.target.units(reg).map(|unit| self.holder(unit)).filter(|&holder| holder != Holder::Free)
    }

    /// No value may be left with only a part of its place.
    pub fn set(&mut self, reg: PhysReg, holder: Holder) {
        for unit in self.target.units(reg) {
            self.journal.push(Change::Unit(unit, std::mem::replace(&mut self.units[usize::from(unit.0)], holder)));
        }
    }

    pub fn assign(&mut self, reg: VReg, place: PhysReg) {
        self.value_mut(reg).place = Some(place);
        self.set(place, Holder::Value(reg));
    }

    /// Frees the place of `reg`, and returns it.
    pub fn release(&mut self, reg: VReg) -> Option<PhysReg> {
        let place = self.value(reg).place?;
        self.value_mut(reg).place = None;
        self.set(place, Holder::Free);
        Some(place)
    }

    /// The values that are in registers, in the order in which the block met them.
    pub fn placed(&self) -> SmallVec<[(VReg, PhysReg); 16]> {
        let mut found = SmallVec::<[(VReg, PhysReg); 16]>::new();
        for holder in &self.units {
            if let Holder::Value(reg) = *holder
                && found.last().is_none_or(|last| last.0 != reg)
            {
                found.extend(self.values[reg].place.map(|place| (reg, place)));
            }
        }
        found.sort_unstable_by_key(|&(reg, _)| self.values[reg].rank);
        found.dedup();
        found
    }
}
