//! Choosing the registers of one site, going backwards: its outputs, its call masks, then its inputs.
//!
//! A step changes only the state. What it wants of the code it lists as edits, so that it can be taken back.

use super::choice::{Chooser, evict};
use super::search::Plan;
use super::site::{At, Need, Site};
use super::survey::Survey;
use crate::mir::{Function, Operand, Reg, RegFlags, VReg};
use crate::pass::Decisions;
use crate::target::{Opcode, PhysReg};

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
    pub chooser: Chooser<'s, 'a>,
    pub survey: &'s mut Survey,
    pub site: &'s mut Site,
    /// The registers to take, in place of choosing.
    pub plan: Option<&'s Plan>,
    /// Whether anyone reads [`Edit::Placed`].
    pub notes_places: bool,
}

impl Step<'_, '_, '_> {
    /// If it is stuck, the survey is as it was.
    pub fn run(&mut self) -> Result<(), Stuck> {
        if let Some(plan) = self.plan {
            self.follow_plan(plan);
        }
        for index in 0..self.site.writes.len() {
            self.site.writes[index].is_end = self.chooser.fix(self.site.writes[index].reg);
        }
        if self.site.outputs.len() > 1 {
            self.order_outputs();
        }
        for position in 0..self.site.outputs.len() {
            self.define(self.site.outputs[position])?;
        }
        self.end_outputs();
        if !self.site.masks.is_empty() {
            self.chooser.cross_call(|place| self.site.is_clobbered(self.function, place));
        }
        for index in 0..self.site.reads.len() {
            self.site.reads[index].is_end = self.chooser.fix(self.site.reads[index].reg);
        }
        self.set_defs_done(true);
        for position in 0..self.site.inputs.len() {
            self.read(self.site.inputs[position]).inspect_err(|_| self.set_defs_done(false))?;
        }
        for need in self.site.needs.iter().filter(|need| need.is_used) {
            self.survey.set_use_done(need.reg);
        }
        if self.site.has_early_write {
            self.end_early_outputs();
        }
        Ok(())
    }

    fn set_defs_done(&mut self, is_done: bool) {
        for &index in self.site.outputs.iter() {
            self.survey.set_def_done(self.site.needs[index].reg, is_done);
        }
    }

    /// Sends to their slots the values that the code below expects elsewhere than the plan has them.
    #[cold]
    fn follow_plan(&mut self, plan: &Plan) {
        for (index, need) in self.site.needs.iter_mut().enumerate() {
            (need.input, need.output, need.ending) = (None, None, RegFlags::empty());
            let planned = plan.place(index, need.first_def.is_none());
            if planned.is_some() && planned != self.chooser.state.value(need.reg).place {
                evict(self.chooser.state, self.chooser.edits, need.reg);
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
                (self.chooser.orders.of(need.class).len() >= rivals, is_part)
            });
        }
        self.site.outputs = order;
    }

    /// Opens the value of a need, and notes if it ends with `flag`. Returns its place.
    fn meet(&mut self, index: usize, (inst, operand): At, flag: RegFlags) -> Option<PhysReg> {
        let need = &mut self.site.needs[index];
        let says_end = self.function.reg_op(inst, operand as usize).is(flag);
        let (place, ends) = self.chooser.meet(self.survey, need.reg, says_end);
        if ends {
            need.ending = flag;
        }
        place
    }

    fn define(&mut self, index: usize) -> Result<(), Stuck> {
        let need = &self.site.needs[index];
        let (reg, is_partial, lives_through) = (need.reg, need.is_partial(), need.lives_through());
        let place = match self.meet(index, need.first_def.expect("an output"), RegFlags::DEAD) {
            Some(below) if lives_through && self.site.is_in_the_way(self.function, below) => {
                self.chooser.state.release(reg);
                let place = self.place(index, false)?;
                self.chooser.edits.push(Edit::Move { from: place, to: below });
                self.chooser.state.opened(reg).is_read = true;
                place
            }
            Some(below) => below,
            None => self.place(index, false)?,
        };
        self.site.needs[index].output = Some(place);
        self.chooser.write(reg, place, self.function[self.site.head].opcode == Opcode::IMPLICIT_DEF && !is_partial);
        self.chooser.state.opened(reg).is_read |= is_partial;
        Ok(())
    }

    /// Above the site, what it writes is free, unless that is written early or is read too.
    fn end_outputs(&mut self) {
        for write in self.site.writes.iter() {
            self.chooser.state.set_fixed(write.reg, false);
        }
        for write in self.site.writes.iter().filter(|write| write.is_early || write.is_tied) {
            let tied = self.function.reg_op(write.at.0, write.at.1 as usize).tied_to();
            if write.is_early || tied.is_some_and(|tied| self.function.reg_op(write.at.0, tied).reads()) {
                self.chooser.state.set_fixed(write.reg, true);
            }
        }
        for &index in self.site.outputs.iter() {
            let need = &mut self.site.needs[index];
            if need.is_updated() {
                need.input = need.output;
            } else if let Some(place) = self.chooser.state.release(need.reg).filter(|_| need.is_early) {
                self.chooser.state.set_fixed(place, true);
            }
        }
    }

    #[cold]
    fn end_early_outputs(&mut self) {
        let site = &*self.site;
        let values =
            site.needs.iter().filter(|need| need.is_early && !need.is_updated()).filter_map(|need| need.output);
        let early = site.writes.iter().filter(|write| write.is_early).map(|write| write.reg).chain(values);
        if early.map(|reg| self.chooser.state.set_fixed(reg, false)).count() > 0 {
            for read in site.reads.iter() {
                self.chooser.state.set_fixed(read.reg, true);
            }
        }
    }

    fn read(&mut self, index: usize) -> Result<(), Stuck> {
        let Need { reg, first_read, .. } = self.site.needs[index];
        self.survey.note_read(reg);
        let place = match self.meet(index, first_read.expect("an input"), RegFlags::KILL) {
            Some(place) => place,
            None => self.place(index, true)?,
        };
        self.site.needs[index].input = Some(place);
        self.chooser.state.opened(reg).is_read = true;
        Ok(())
    }

    /// Finds a register for the input or the output of a need, and takes it from what is there.
    fn place(&mut self, index: usize, is_input: bool) -> Result<PhysReg, Stuck> {
        let place = match self.plan.and_then(|plan| plan.place(index, is_input)) {
            Some(planned) => {
                self.chooser.vacate(planned);
                planned
            }
            None => self.choose(index, is_input).ok_or(Stuck(index))?,
        };
        let reg = self.site.needs[index].reg;
        self.chooser.state.assign(reg, place);
        if self.notes_places {
            self.chooser.edits.push(Edit::Placed { reg, place, is_input });
        }
        Ok(place)
    }

    fn choose(&mut self, index: usize, is_input: bool) -> Option<PhysReg> {
        let (site, function) = (&*self.site, self.function);
        let need = &site.needs[index];
        let hints = [self.copy_destination().filter(|_| is_input), self.survey.copied_from(need.reg)];
        let is_in_the_way = |reg| !is_input && need.lives_through() && site.is_in_the_way(function, reg);
        let may_follow = |hint| {
            let reason = || format!("a copy joins {} and ${}", need.reg, function.target.reg_name(hint));
            self.decisions.allows_because(function, "hint", site.head, None, reason)
        };
        let is_held = |reg| site.need(reg).is_some_and(|it| if is_input { it.input } else { it.output }.is_some());
        self.chooser.choose(need.class, hints, is_in_the_way, may_follow, is_held)
    }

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
}
