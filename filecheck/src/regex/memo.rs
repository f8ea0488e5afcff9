//! Remembers the states that a search has been in, so that it explores none twice.
//!
//! Without back-references a state is a branching instruction and a position, which bounds a whole
//! search by their product. While a back-reference lies ahead, the spans of the groups that it may
//! name are part of the state too. That is polynomial of a higher degree, so it has a budget.

use rustc_hash::{FxHashMap, FxHashSet};

use super::LAST_REFERABLE_GROUP;

const MAX_BITS: usize = 1 << 31;
const MAX_BOUND_STATES: usize = 1 << 21;
const BASE_STEPS: usize = 1 << 25;
const STEPS_PER_BYTE: usize = 256;

/// A search ran out of memory or steps.
pub struct TooCostly;

/// Names the spans of the referenced groups. The default is that of a thread that has none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Binding(u32);

/// Positions by slot, with [`UNSET`] for a slot that has not been saved.
type Slots = [u32; SLOTS];
const SLOTS: usize = 2 * (LAST_REFERABLE_GROUP + 1);
const UNSET: u32 = u32::MAX;

#[derive(Default)]
pub struct Memo {
    rows: usize,
    /// The position of the first bit. No thread is before it.
    base: usize,
    /// Bit `(position - base) * rows + row` is set for a visited state with no binding.
    free_states: Vec<u64>,
    bound_states: FxHashSet<(Binding, u32, u32)>,
    /// Binding `n` is at index `n - 1`.
    slots: Vec<Slots>,
    bindings: FxHashMap<Slots, Binding>,
    steps_left: usize,
}

impl Memo {
    pub fn begin_search(&mut self, rows: usize, length: usize) {
        self.rows = rows;
        self.free_states.clear();
        self.steps_left = length.saturating_mul(STEPS_PER_BYTE).saturating_add(BASE_STEPS);
    }

    /// Prepares for an attempt at `start`, which is past those of earlier attempts. They failed, so
    /// the states that they visited still lead nowhere.
    pub fn begin_attempt(&mut self, start: usize) {
        if self.free_states.is_empty() || (start - self.base) * self.rows >= self.free_states.len() * 64 {
            self.free_states.clear();
            self.base = start;
        }
        if !self.slots.is_empty() {
            self.slots.clear();
            self.bindings.clear();
            self.bound_states.clear();
            // Clearing costs as much as the capacity, which one hard attempt may have raised.
            self.bindings.shrink_to(256);
            self.bound_states.shrink_to(256);
        }
    }

    /// Marks a state, and tells whether it is new.
    #[inline]
    pub fn visit(&mut self, row: usize, at: usize, binding: Binding) -> Result<bool, TooCostly> {
        if binding != Binding::default() {
            self.spend(1)?;
            return Ok(self.bound_states.insert((binding, row as u32, at as u32)));
        }
        let bit = (at - self.base) * self.rows + row;
        if bit / 64 >= self.free_states.len() {
            self.grow(bit)?;
        }
        let (word, mask) = (&mut self.free_states[bit / 64], 1 << (bit % 64));
        let new = *word & mask == 0;
        *word |= mask;
        Ok(new)
    }

    fn grow(&mut self, bit: usize) -> Result<(), TooCostly> {
        if bit >= MAX_BITS {
            return Err(TooCostly);
        }
        self.free_states.resize(bit / 64 + 1, 0);
        Ok(())
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), TooCostly> {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or(TooCostly)?;
        let states = self.bound_states.len() + self.slots.len();
        if states < MAX_BOUND_STATES { Ok(()) } else { Err(TooCostly) }
    }

    /// The binding that differs from `old` by having `at` in `slot`.
    pub fn bind(&mut self, old: Binding, slot: usize, at: usize) -> Result<Binding, TooCostly> {
        self.spend(1)?;
        let mut slots = *self.slots_of(old);
        slots[slot] = at as u32;
        Ok(*self.bindings.entry(slots).or_insert_with(|| {
            self.slots.push(slots);
            Binding(self.slots.len() as u32)
        }))
    }

    pub fn span(&self, binding: Binding, group: usize) -> Option<std::ops::Range<usize>> {
        let slots = self.slots_of(binding);
        let (start, end) = (slots[2 * group], slots[2 * group + 1]);
        (start <= end && end != UNSET).then_some(start as usize..end as usize)
    }

    fn slots_of(&self, binding: Binding) -> &Slots {
        const NONE: Slots = [UNSET; SLOTS];
        binding.0.checked_sub(1).map_or(&NONE, |index| &self.slots[index as usize])
    }
}
