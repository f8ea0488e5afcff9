//! Choosing the registers of one site, going backwards: its outputs, its call masks, then its inputs.
//!
//! A step changes only the state. What it wants of the code it lists as edits, so that it can be taken back.

use smallvec::SmallVec;

use super::search::Plan;
use super::site::{At, Need, Site};
use super::state::{Holder, State};
use super::survey::Survey;
use crate::mir::{Function, Reg, RegFlags, VReg};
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
    Flag(At, RegFlags),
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
}

impl Step<'_, '_, '_> {
    /// If it is stuck, the survey is as it was.
    pub fn run(&mut self) -> Result<(), Stuck> {
        for need in self.site.needs.iter_mut() {
            (need.input, need.output) = (None, None);
        }
        self.follow_plan();
        for index in 0..self.site.writes.len() {
            let write = self.site.writes[index];
            self.fix(write.reg, write.at, RegFlags::DEAD);
        }
        for index in self.output_order() {
            self.define(index)?;
        }
        self.end_outputs();
        self.cross_masks();
        for index in 0..self.site.reads.len() {
            let read = self.site.reads[index];
            self.fix(read.reg, read.at, RegFlags::KILL);
        }
        self.set_defs_done(true);
        let inputs = (0..self.site.inputs.len()).try_for_each(|position| self.read(self.site.inputs[position]));
        inputs.inspect_err(|_| self.set_defs_done(false))?;
        for need in self.site.needs.iter() {
            self.survey.set_use_done(need);
        }
        self.end_early_outputs();
        Ok(())
    }

    fn set_defs_done(&mut self, is_done: bool) {
        for &index in self.site.outputs.iter() {
            self.survey.set_def_done(&self.site.needs[index], is_done);
        }
    }

    /// Sends to their slots the values that the code below expects elsewhere than the plan has them.
    fn follow_plan(&mut self) {
        let Some(plan) = self.plan else { return };
        for (index, need) in self.site.needs.iter().enumerate() {
            let planned = plan.place(index, need.first_def.is_none());
            if planned.is_some() && planned != self.state.value(need.reg).place {
                evict(self.state, self.edits, need.reg);
            }
        }
    }

    /// Gives `reg` to an operand that names it, and gives the operand `flag` if the code below has no use for `reg`.
    fn fix(&mut self, reg: PhysReg, at: At, flag: RegFlags) {
        if self.state.holders(reg).next().is_none() {
            self.edits.push(Edit::Flag(at, flag));
        }
        self.vacate(reg);
        self.state.set(reg, Holder::Fixed);
    }

    fn vacate(&mut self, reg: PhysReg) {
        for unit in self.function.target.units(reg) {
            if let Holder::Value(value) = self.state.holder(unit) {
                evict(self.state, self.edits, value);
            }
        }
    }

    /// Where some outputs live through, those of crowded classes choose first, and then those with most in their way.
    fn output_order(&self) -> SmallVec<[usize; 4]> {
        let (site, target) = (&*self.site, &self.function.target);
        let mut order = SmallVec::from_slice(&site.outputs);
        if order.len() > 1 && site.needs.iter().any(Need::lives_through) {
            order.sort_by_cached_key(|&index: &usize| {
                let need = &site.needs[index];
                let competes = |&&other: &&usize| target.is_subclass(need.class, site.needs[other].class);
                let blocks = |reg| target.members(need.class).iter().any(|&member| target.overlap(member, reg));
                let rivals = site.outputs.iter().filter(competes).count()
                    + site.writes.iter().filter(|write| blocks(write.reg)).count();
                let def = need.first_def.map(|(inst, operand)| self.function.reg_op(inst, operand));
                let is_part = def.is_some_and(|def| def.sub.is_some() && def.tied_to().is_none()) && !need.is_early;
                (self.orders.of(need.class).len() >= rivals, is_part)
            });
        }
        order
    }

    /// At the last mention of a register in its block: notes that it is live out, or else gives the operand `flag`.
    fn meet(&mut self, reg: VReg, (inst, index): At, flag: RegFlags) {
        if self.state.is_new(reg) {
            let is_live_out = !self.function.reg_op(inst, index).is(flag) && self.survey.may_live_out(reg);
            self.state.value_mut(reg).is_live_out = is_live_out;
            self.edits.extend((!is_live_out).then_some(Edit::Flag((inst, index), flag)));
        }
    }

    fn define(&mut self, index: usize) -> Result<(), Stuck> {
        let need = self.site.needs[index];
        let (reg, at) = (need.reg, need.first_def.expect("an output"));
        self.meet(reg, at, RegFlags::DEAD);
        let place = match self.state.value(reg).place {
            Some(below) if need.lives_through() && self.is_in_the_way(below) => {
                self.state.release(reg);
                let place = self.place(index, false)?;
                self.edits.push(Edit::Move { from: place, to: below });
                self.state.value_mut(reg).is_read = true;
                place
            }
            Some(below) => below,
            None => self.place(index, false)?,
        };
        self.site.needs[index].output = Some(place);
        let is_undefined = self.function[self.site.head].opcode == Opcode::IMPLICIT_DEF && !need.is_partial();
        let value = self.state.value_mut(reg);
        if (value.is_reloaded || value.is_live_out) && !is_undefined {
            self.edits.push(Edit::Spill { reg, place, is_kill: !value.is_read, is_live_out: value.is_live_out });
            (value.has_slot, value.is_read) = (true, false);
        }
        (value.is_live_out, value.is_reloaded) = (false, false);
        value.is_read |= need.is_partial();
        Ok(())
    }

    /// Above the site, what it writes is free, unless that is written early or is read too.
    fn end_outputs(&mut self) {
        for write in self.site.writes.iter() {
            self.state.set(write.reg, Holder::Free);
        }
        for write in &self.site.writes {
            let tied = self.function.reg_op(write.at.0, write.at.1).tied_to();
            if write.is_early || tied.is_some_and(|tied| self.function.reg_op(write.at.0, tied).reads()) {
                self.state.set(write.reg, Holder::Fixed);
            }
        }
        for need in self.site.needs.iter_mut().filter(|need| need.first_def.is_some()) {
            if need.is_updated() {
                need.input = need.output;
            } else if let Some(place) = self.state.release(need.reg).filter(|_| need.is_early) {
                self.state.set(place, Holder::Fixed);
            }
        }
    }

    fn end_early_outputs(&mut self) {
        let site = &*self.site;
        let values =
            site.needs.iter().filter(|need| need.is_early && !need.is_updated()).filter_map(|need| need.output);
        let early = site.writes.iter().filter(|write| write.is_early).map(|write| write.reg).chain(values);
        if early.map(|reg| self.state.set(reg, Holder::Free)).count() > 0 {
            for read in site.reads.iter() {
                self.state.set(read.reg, Holder::Fixed);
            }
        }
    }

    fn cross_masks(&mut self) {
        if self.site.masks.is_empty() {
            return;
        }
        for (reg, place) in self.state.placed() {
            if self.site.is_clobbered(self.function, place) {
                evict(self.state, self.edits, reg);
            }
        }
    }

    fn read(&mut self, index: usize) -> Result<(), Stuck> {
        let Need { reg, first_read, .. } = self.site.needs[index];
        self.survey.note_read(reg);
        self.meet(reg, first_read.expect("an input"), RegFlags::KILL);
        let place = self.state.value(reg).place.map_or_else(|| self.place(index, true), Ok)?;
        self.site.needs[index].input = Some(place);
        self.state.value_mut(reg).is_read = true;
        Ok(())
    }

    /// Whether the site reads or clobbers `reg` by name, so that nothing can live through in it.
    fn is_in_the_way(&self, reg: PhysReg) -> bool {
        self.site.is_clobbered(self.function, reg)
            || self.site.reads.iter().any(|read| self.function.target.overlap(read.reg, reg))
    }

    /// Finds a register for the input or the output of a need, and takes it from what is there.
    fn place(&mut self, index: usize, is_input: bool) -> Result<PhysReg, Stuck> {
        let planned = self.plan.and_then(|plan| plan.place(index, is_input));
        let place = planned.or_else(|| self.choose(index, is_input)).ok_or(Stuck(index))?;
        let reg = self.site.needs[index].reg;
        self.vacate(place);
        self.state.assign(reg, place);
        self.edits.push(Edit::Placed { reg, place, is_input });
        Ok(place)
    }

    /// A free hint, or the first free register, or the cheapest to take.
    fn choose(&mut self, index: usize, is_input: bool) -> Option<PhysReg> {
        let (need, function) = (self.site.needs[index], self.function);
        let suits = |reg: &PhysReg| self.orders.admits(need.class, *reg);
        let hints = [self.copy_destination().filter(|_| is_input), self.survey.copied_from(need.reg)];
        let hints = hints.map(|hint| hint.filter(suits));
        for hint in hints.into_iter().flatten() {
            let reason = || format!("a copy joins {} and ${}", need.reg, function.target.reg_name(hint));
            if self.cost(&need, is_input, hint) == Some(0)
                && self.decisions.allows_because(function, "hint", self.site.head, None, reason)
            {
                return Some(hint);
            }
        }
        let mut best: Option<(u32, PhysReg)> = None;
        for &reg in self.orders.of(need.class) {
            match self.cost(&need, is_input, reg) {
                Some(0) => return Some(reg),
                Some(cost) => {
                    let cost = if hints.contains(&Some(reg)) { cost - HINT_BONUS } else { cost };
                    best = best.filter(|&(least, _)| least <= cost).or(Some((cost, reg)));
                }
                None => {}
            }
        }
        best.map(|(_, reg)| reg)
    }

    fn copy_destination(&self) -> Option<PhysReg> {
        let (function, head) = (self.function, self.site.head);
        (function[head].opcode == Opcode::COPY && function.reg_op(head, 1).sub.is_none()).then_some(())?;
        let destination = function.reg_op(head, 0);
        match destination.reg {
            Reg::Virt(reg) => function.target.subreg(self.site.need(reg)?.output?, destination.sub),
            other => other.phys(),
        }
    }

    /// `None` if `reg` cannot be had.
    fn cost(&self, need: &Need, is_input: bool, reg: PhysReg) -> Option<u32> {
        if !is_input && need.lives_through() && self.is_in_the_way(reg) {
            return None;
        }
        let mut first = None;
        for holder in self.state.holders(reg) {
            let Holder::Value(value) = holder else { return None };
            if self.site.need(value).is_some_and(|other| if is_input { other.input } else { other.output }.is_some()) {
                return None;
            }
            first.get_or_insert(self.state.value(value));
        }
        Some(first.map_or(0, |value| if value.has_slot || value.is_live_out { RELOAD_COST } else { SPILL_COST }))
    }
}

/// If `reg` is in a register, makes the code below get it from its slot.
pub fn evict(state: &mut State, edits: &mut Vec<Edit>, reg: VReg) {
    if let Some(place) = state.release(reg) {
        let value = state.value_mut(reg);
        (value.is_reloaded, value.has_slot) = (true, true);
        edits.push(Edit::Reload { reg, place });
    }
}
