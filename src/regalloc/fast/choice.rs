//! The moves that a step is made of: giving a register to an operand, and taking it from what was there.

use smallvec::SmallVec;

use super::state::{Holder, State};
use super::step::Edit;
use super::survey::Survey;
use crate::mir::{Function, VReg};
use crate::regalloc::Orders;
use crate::target::{ClassId, PhysReg};

/// The cost of taking the register of a value that is spilled anyway, and of one that is not.
const RELOAD_COST: u32 = 50;
const SPILL_COST: u32 = 100;
const HINT_BONUS: u32 = 20;

/// The register that a value is copied to, and one that it is copied from.
pub type Hints = [Option<PhysReg>; 2];

pub struct Chooser<'s, 'a> {
    pub function: &'s Function<'a>,
    pub orders: &'s Orders,
    pub state: &'s mut State,
    pub edits: &'s mut Vec<Edit>,
}

impl Chooser<'_, '_> {
    /// Gives `reg` to an operand that names it. Returns whether the code below has no use for `reg`.
    #[inline(always)]
    pub fn fix(&mut self, reg: PhysReg) -> bool {
        let is_free = self.state.is_free(reg);
        if !is_free {
            self.vacate(reg);
        }
        self.state.set_fixed(reg, true);
        is_free
    }

    #[inline]
    pub fn vacate(&mut self, reg: PhysReg) {
        for unit in self.function.target.units(reg) {
            if let Some(value) = self.state.holder(unit).value() {
                evict(self.state, self.edits, value);
            }
        }
    }

    pub fn cross_call(&mut self, is_clobbered: impl Fn(PhysReg) -> bool) {
        let mut clobbered = SmallVec::<[VReg; 16]>::new();
        for (reg, _) in self.state.placed().filter(|&(_, place)| is_clobbered(place)) {
            clobbered.push(reg);
        }
        for &reg in &clobbered {
            evict(self.state, self.edits, reg);
        }
    }

    /// Opens the value of `reg`. At its last mention in its block, notes whether it is live out, which it is not if the
    /// operand `says_end`. Returns its place, and whether it ends here.
    #[inline(always)]
    pub fn meet(&mut self, survey: &mut Survey, reg: VReg, says_end: bool) -> (Option<PhysReg>, bool) {
        let (value, is_new) = self.state.open(reg);
        if is_new {
            value.is_live_out = !says_end && survey.may_live_out(reg);
        }
        (value.place, is_new && !value.is_live_out)
    }

    /// An opened value is written in `place`. It is spilled if the code below wants that, unless it `is_undefined`.
    #[inline(always)]
    pub fn write(&mut self, reg: VReg, place: PhysReg, is_undefined: bool) {
        let value = self.state.opened(reg);
        if (value.is_reloaded || value.is_live_out) && !is_undefined {
            self.edits.push(Edit::Spill { reg, place, is_kill: !value.is_read, is_live_out: value.is_live_out });
            (value.has_slot, value.is_read) = (true, false);
        }
        (value.is_live_out, value.is_reloaded) = (false, false);
    }

    /// Assigns what [`Chooser::choose`] finds if no register is in the way and no hint is refused.
    #[inline(always)]
    pub fn place_freely(&mut self, reg: VReg, hints: Hints, is_held: impl Fn(VReg) -> bool) -> Option<PhysReg> {
        let class = self.function.class_of(reg).expect("generic registers were refused");
        let place = self.choose(class, hints, |_| false, |_| true, is_held)?;
        self.state.assign(reg, place);
        Some(place)
    }

    /// A free hint that it `may_follow`, or the first free register, or else the cheapest to take, which it clears. A
    /// value that `is_held` by the site keeps its register.
    #[inline(always)]
    pub fn choose(
        &mut self,
        class: ClassId,
        hints: Hints,
        is_in_the_way: impl Fn(PhysReg) -> bool,
        mut may_follow: impl FnMut(PhysReg) -> bool,
        is_held: impl Fn(VReg) -> bool,
    ) -> Option<PhysReg> {
        let is_open = |reg| self.state.is_free(reg) && !is_in_the_way(reg);
        for hint in hints {
            if hint.is_some_and(|hint| is_open(hint) && self.orders.admits(class, hint) && may_follow(hint)) {
                return hint;
            }
        }
        let order = self.orders.of(class);
        let free = order.iter().copied().find(|&reg| is_open(reg));
        free.or_else(|| self.take_cheapest(order, hints, &is_in_the_way, &is_held))
    }

    #[inline(never)]
    fn take_cheapest(
        &mut self,
        order: &[PhysReg],
        hints: Hints,
        is_in_the_way: &dyn Fn(PhysReg) -> bool,
        is_held: &dyn Fn(VReg) -> bool,
    ) -> Option<PhysReg> {
        let bonus = |reg| if hints.contains(&Some(reg)) { HINT_BONUS } else { 0 };
        let mut best = None;
        for &reg in order.iter().filter(|&&reg| !is_in_the_way(reg)) {
            // Only a hint can beat a value that is spilled anyway.
            let least = best.map_or(u32::MAX, |(cost, _)| cost);
            if least > RELOAD_COST - bonus(reg)
                && let Some(cost) = self.cost(reg, is_held).map(|cost| cost - bonus(reg)).filter(|&cost| cost < least)
            {
                best = Some((cost, reg));
            }
        }
        let (_, cheapest) = best?;
        self.vacate(cheapest);
        Some(cheapest)
    }

    /// That of taking `reg`, which is not free. `None` if it cannot be had.
    fn cost(&self, reg: PhysReg, is_held: &dyn Fn(VReg) -> bool) -> Option<u32> {
        let mut first = None;
        let holders = self.function.target.units(reg).map(|unit| self.state.holder(unit));
        for holder in holders.filter(|&holder| holder != Holder::FREE) {
            let value = holder.value().filter(|&value| !is_held(value))?;
            first.get_or_insert(self.state.value(value));
        }
        first.map(|value| if value.has_slot || value.is_live_out { RELOAD_COST } else { SPILL_COST })
    }
}

/// If `reg` is in a register, makes the code below get it from its slot.
pub fn evict(state: &mut State, edits: &mut Vec<Edit>, reg: VReg) {
    let Some(place) = state.value(reg).place else { return };
    let (value, _) = state.open(reg);
    (value.is_reloaded, value.has_slot) = (true, true);
    state.release(reg);
    edits.push(Edit::Reload { reg, place });
}
