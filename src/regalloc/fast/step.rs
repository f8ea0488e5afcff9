//! Choosing the registers of one site, going backwards: its outputs, its call masks, then its inputs.
//!
//! A step changes only the state. What it wants of the code it lists as edits, so that it can be taken back.

use smallvec::SmallVec;

use super::search::Plan;
use super::site::{At, Need, Site};
use super::state::{Holder, State};
use super::survey::Survey;
use crate::mir::{Function, Operand, Reg, RegFlags, VReg};
use crate::pass::Decisions;
use crate::regalloc::Orders;
use crate::target::{Opcode, PhysReg};

/// The cost of taking the register of a value that is spilled anyway, and of one that is not.
const RELOAD_COST: u32 = 50;
const SPILL_COST: u32 = 100;
const HINT_BONUS: u32 = 20;

/// Each new instruction goes right after the site, so it runs before those of the earlier edits.
#[derive(Clone, Copy)]
pub enum Edit {
    /// From here down to where it was last seen, the value is in the register, unless something overwrites that.
    Placed {
        reg: VReg,
        place: PhysReg,
        is_input: bool,
    },
    Reload {
        reg: VReg,
        place: PhysReg,
    },
    Spill {
        reg: VReg,
        place: PhysReg,
        is_kill: bool,
        is_live_out: bool,
    },
    Move {
        from: PhysReg,
        to: PhysReg,
    },
}

/// No register was left for the need with this index.
pub struct Stuck(pub usize);

pub struct Step<'s, 'a, 'p> {
    pub function: &'s Function<'a>,
    pub decisions: &'s mut Decisions<'p>,
    pub orders: &'s Orders,
    pub survey: &'s mut Survey,
    pub state: &'s mut State,
    pub site: &'s mut Site,
    pub edits: &'s mut Vec<Edit>,
    /// The registers to take, in place of choosing.
    pub plan: Option<&'s Plan>,
    /// Whether anyone reads [`Edit::Placed`].
    pub notes_places: bool,
}

impl Step<'_, '_, '_> {
    /// If it is stuck, the survey is as it was.
    #[inline]
    pub fn run(&mut self) -> Result<(), Stuck> {
        if let Some(plan) = self.plan {
            self.follow_plan(plan);
        }
        for index in 0..self.site.writes.len() {
            self.site.writes[index].is_end = self.fix(self.site.writes[index].reg);
        }
        if self.site.outputs.len() > 1 {
            self.order_outputs();
        }
        for position in 0..self.site.outputs.len() {
            self.define(self.site.outputs[position])?;
        }
        self.end_outputs();
        if !self.site.masks.is_empty() {
            self.cross_masks();
        }
        for index in 0..self.site.reads.len() {
            self.site.reads[index].is_end = self.fix(self.site.reads[index].reg);
        }
        self.set_defs_done(true);
        for position in 0..self.site.inputs.len() {
            self.read(self.site.inputs[position]).inspect_err(|_| self.set_defs_done(false))?;
        }
        for need in self.site.needs.iter() {
            self.survey.set_use_done(need);
        }
        if self.site.has_early_write {
            self.end_early_outputs();
        }
        Ok(())
    }

    #[inline]
    fn set_defs_done(&mut self, is_done: bool) {
        for &index in self.site.outputs.iter() {
            self.survey.set_def_done(&self.site.needs[index], is_done);
        }
    }

    /// Sends to their slots the values that the code below expects elsewhere than the plan has them.
    #[cold]
    fn follow_plan(&mut self, plan: &Plan) {
        for (index, need) in self.site.needs.iter_mut().enumerate() {
            (need.input, need.output, need.ending) = (None, None, RegFlags::empty());
            let planned = plan.place(index, need.first_def.is_none());
            if planned.is_some() && planned != self.state.value(need.reg).place {
                evict(self.state, self.edits, need.reg);
            }
        }
    }

    /// Gives `reg` to an operand that names it. Returns whether the code below has no use for `reg`.
    #[inline(always)]
    fn fix(&mut self, reg: PhysReg) -> bool {
        let is_free = self.state.is_free(reg);
        if !is_free {
            self.vacate(reg);
        }
        self.state.set_fixed(reg, true);
        is_free
    }

    fn vacate(&mut self, reg: PhysReg) {
        for unit in self.function.target.units(reg) {
            if let Some(value) = self.state.holder(unit).value() {
                evict(self.state, self.edits, value);
            }
        }
    }

    /// Where some outputs live through, those of crowded classes choose first, and then those with most in their way.
    #[cold]
    fn order_outputs(&mut self) {
        let (site, target) = (&*self.site, &self.function.target);
        let mut order = site.outputs.clone();
        if site.needs.iter().any(Need::lives_through) {
            order.sort_by_cached_key(|&index: &usize| {
                let need = &site.needs[index];
                let competes = |&&other: &&usize| target.is_subclass(need.class, site.needs[other].class);
                let blocks = |reg| target.members(need.class).iter().any(|&member| target.overlap(member, reg));
                let rivals = site.outputs.iter().filter(competes).count()
                    + site.writes.iter().filter(|write| blocks(write.reg)).count();
                let def = need.first_def.map(|(inst, operand)| self.function.reg_op(inst, operand as usize));
                let is_part = def.is_some_and(|def| def.sub.is_some() && def.tied_to().is_none()) && !need.is_early;
                (self.orders.of(need.class).len() >= rivals, is_part)
            });
        }
        self.site.outputs = order;
    }

    /// Opens the value of a need. At its last mention in its block, notes that it is live out, or else that it ends with
    /// `flag`. Returns its place.
    #[inline(always)]
    fn meet(&mut self, index: usize, (inst, operand): At, flag: RegFlags) -> Option<PhysReg> {
        let need = &mut self.site.needs[index];
        let (value, is_new) = self.state.open(need.reg);
        if is_new {
            value.is_live_out =
                !self.function.reg_op(inst, operand as usize).is(flag) && self.survey.may_live_out(need.reg);
            need.ending = if value.is_live_out { RegFlags::empty() } else { flag };
        }
        value.place
    }

    #[inline(always)]
    fn define(&mut self, index: usize) -> Result<(), Stuck> {
        let need = &self.site.needs[index];
        let (reg, is_partial, lives_through) = (need.reg, need.is_partial(), need.lives_through());
        let place = match self.meet(index, need.first_def.expect("an output"), RegFlags::DEAD) {
            Some(below) if lives_through && self.is_in_the_way(below) => {
                self.state.release(reg);
                let place = self.place(index, false)?;
                self.edits.push(Edit::Move { from: place, to: below });
                self.state.opened(reg).is_read = true;
                place
            }
            Some(below) => below,
            None => self.place(index, false)?,
        };
        self.site.needs[index].output = Some(place);
        let is_undefined = || self.function[self.site.head].opcode == Opcode::IMPLICIT_DEF && !is_partial;
        let value = self.state.opened(reg);
        if (value.is_reloaded || value.is_live_out) && !is_undefined() {
            self.edits.push(Edit::Spill { reg, place, is_kill: !value.is_read, is_live_out: value.is_live_out });
            (value.has_slot, value.is_read) = (true, false);
        }
        (value.is_live_out, value.is_reloaded) = (false, false);
        value.is_read |= is_partial;
        Ok(())
    }

    /// Above the site, what it writes is free, unless that is written early or is read too.
    #[inline(always)]
    fn end_outputs(&mut self) {
        for write in self.site.writes.iter() {
            self.state.set_fixed(write.reg, false);
        }
        for write in self.site.writes.iter().filter(|write| write.is_early || write.is_tied) {
            let tied = self.function.reg_op(write.at.0, write.at.1 as usize).tied_to();
            if write.is_early || tied.is_some_and(|tied| self.function.reg_op(write.at.0, tied).reads()) {
                self.state.set_fixed(write.reg, true);
            }
        }
        for &index in self.site.outputs.iter() {
            let need = &mut self.site.needs[index];
            if need.is_updated() {
                need.input = need.output;
            } else if let Some(place) = self.state.release(need.reg).filter(|_| need.is_early) {
                self.state.set_fixed(place, true);
            }
        }
    }

    #[cold]
    fn end_early_outputs(&mut self) {
        let site = &*self.site;
        let values =
            site.needs.iter().filter(|need| need.is_early && !need.is_updated()).filter_map(|need| need.output);
        let early = site.writes.iter().filter(|write| write.is_early).map(|write| write.reg).chain(values);
        if early.map(|reg| self.state.set_fixed(reg, false)).count() > 0 {
            for read in site.reads.iter() {
                self.state.set_fixed(read.reg, true);
            }
        }
    }

    fn cross_masks(&mut self) {
        let mut clobbered = SmallVec::<[VReg; 16]>::new();
        for (reg, _) in self.state.placed().filter(|&(_, place)| self.site.is_clobbered(self.function, place)) {
            clobbered.push(reg);
        }
        for &reg in &clobbered {
            evict(self.state, self.edits, reg);
        }
    }

    #[inline(always)]
    fn read(&mut self, index: usize) -> Result<(), Stuck> {
        let Need { reg, first_read, .. } = self.site.needs[index];
        self.survey.note_read(reg);
        let place = match self.meet(index, first_read.expect("an input"), RegFlags::KILL) {
            Some(place) => place,
            None => self.place(index, true)?,
        };
        self.site.needs[index].input = Some(place);
        self.state.opened(reg).is_read = true;
        Ok(())
    }

    /// Whether the site reads or clobbers `reg` by name, so that nothing can live through in it.
    #[inline]
    fn is_in_the_way(&self, reg: PhysReg) -> bool {
        self.site.is_clobbered(self.function, reg)
            || self.site.reads.iter().any(|read| self.function.target.overlap(read.reg, reg))
    }

    /// Finds a register for the input or the output of a need, and takes it from what is there.
    fn place(&mut self, index: usize, is_input: bool) -> Result<PhysReg, Stuck> {
        let place = match self.plan.and_then(|plan| plan.place(index, is_input)) {
            Some(planned) => {
                self.vacate(planned);
                planned
            }
            None => self.choose(index, is_input).ok_or(Stuck(index))?,
        };
        let reg = self.site.needs[index].reg;
        self.state.assign(reg, place);
        if self.notes_places {
            self.edits.push(Edit::Placed { reg, place, is_input });
        }
        Ok(place)
    }

    /// A free hint, or the first free register, or else the cheapest to take, which it clears.
    #[inline(always)]
    fn choose(&mut self, index: usize, is_input: bool) -> Option<PhysReg> {
        let (need, function) = (&self.site.needs[index], self.function);
        let (value, class, lives_through) = (need.reg, need.class, !is_input && need.lives_through());
        let is_open = |step: &Self, reg| step.state.is_free(reg) && !(lives_through && step.is_in_the_way(reg));
        let mut hints = [None; 2];
        for (number, kept) in hints.iter_mut().enumerate() {
            let hint = match number {
                0 if is_input => self.copy_destination(),
                0 => None,
                _ => self.survey.copied_from(value),
            };
            let Some(hint) = hint.filter(|&hint| self.orders.admits(class, hint)) else { continue };
            let reason = || format!("a copy joins {value} and ${}", function.target.reg_name(hint));
            if is_open(self, hint) && self.decisions.allows_because(function, "hint", self.site.head, None, reason) {
                return Some(hint);
            }
            *kept = Some(hint);
        }
        let order = self.orders.of(class);
        order.iter().copied().find(|&reg| is_open(self, reg)).or_else(|| {
            let usable = order.iter().filter(|&&reg| !(lives_through && self.is_in_the_way(reg)));
            let bonus = |reg| if hints.contains(&Some(reg)) { HINT_BONUS } else { 0 };
            let priced = usable.filter_map(|&reg| Some((self.cost(is_input, reg)? - bonus(reg), reg)));
            let (_, cheapest) = priced.min_by_key(|&(cost, _)| cost)?;
            self.vacate(cheapest);
            Some(cheapest)
        })
    }

    #[inline(always)]
    fn copy_destination(&self) -> Option<PhysReg> {
        let (function, head) = (self.function, self.site.head);
        (function[head].opcode == Opcode::COPY).then_some(())?;
        let [Operand::Reg(destination), Operand::Reg(source), ..] = function.ops(head) else { return None };
        source.sub.is_none().then_some(())?;
        match destination.reg {
            Reg::Virt(reg) => function.target.subreg(self.site.need(reg)?.output?, destination.sub),
            other => other.phys(),
        }
    }

    /// That of taking `reg`, which is not free. `None` if it cannot be had.
    fn cost(&self, is_input: bool, reg: PhysReg) -> Option<u32> {
        let mut first = None;
        let holders = self.function.target.units(reg).map(|unit| self.state.holder(unit));
        for holder in holders.filter(|&holder| holder != Holder::FREE) {
            let value = holder.value()?;
            if self.site.need(value).is_some_and(|other| if is_input { other.input } else { other.output }.is_some()) {
                return None;
            }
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
