//! Where the bits of an operand are at some position, once the scan is done.

use super::Problem;
use super::copies::is_plain_copy;
use super::families::{Part, compose, part_of};
use super::scan::Assignment;
use super::slots::Slots;
use super::values::{Feed, ValueId};
use super::webs::WebId;
use crate::analysis::Position;
use crate::mir::{FrameIndex, Function, InstId, RegOperand};
use crate::pass::Decisions;
use crate::target::{ClassId, PhysReg, SubIdx, Target};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Register(PhysReg),
    Slot(FrameIndex),
    /// Nothing holds the value, but its def can be repeated.
    Recipe(ValueId),
    Undefined,
}

/// A part of a whole value, which has `class` and is in `storage`.
#[derive(Clone, Copy)]
pub struct Location {
    pub storage: Storage,
    pub class: ClassId,
    pub part: SubIdx,
}

impl Location {
    pub fn whole(storage: Storage, class: ClassId) -> Location {
        Location { storage, class, part: SubIdx::NONE }
    }

    /// The register that has the whole value.
    pub fn held(&self) -> Option<(PhysReg, ClassId)> {
        if let Storage::Register(reg) = self.storage { Some((reg, self.class)) } else { None }
    }

    /// The register that is the part.
    pub fn reg(&self, target: &Target) -> Option<PhysReg> {
        self.held().map(|(reg, _)| part_of_reg(target, reg, self.part))
    }
}

#[derive(Clone, Copy)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    /// The instruction that its code stems from.
    pub origin: InstId,
    /// Whether the rest of the cell of its destination may be overwritten.
    pub owns_cell: bool,
    /// The value that it stores in that value's own slot. It is not needed if the value is there already.
    pub saves: Option<ValueId>,
    /// The web that it brings into the register that the web has at the start of a block.
    pub fills: Option<WebId>,
}

impl Move {
    pub fn new(from: Location, to: Location, origin: InstId) -> Move {
        Move { from, to, origin, owns_cell: true, saves: None, fills: None }
    }
}

pub fn part_of_reg(target: &Target, reg: PhysReg, part: SubIdx) -> PhysReg {
    target.subreg(reg, part).expect("the class of a web has the parts that its operands name")
}

impl Problem {
    /// Whether `input` is always where `phi` is, so that its edge needs no more than a value that passes through.
    pub(super) fn is_joined(&self, target: &Target, phi: ValueId, input: &RegOperand) -> bool {
        let member = |part: Part| self.webs.member(target, part);
        matches!(self.values.feed(phi, input), Feed::Read(_))
            && part_of(input).map(member) == Some(member((self.values[phi].reg, SubIdx::NONE)))
    }

    /// If `inst` copies a physical register into a value that has a slot: the value, and the register to store there.
    pub(super) fn stored_copy(&self, function: &Function, inst: InstId) -> Option<(ValueId, PhysReg)> {
        let (target, source) = (&function.target, is_plain_copy(function, inst).then(|| function.reg_op(inst, 1))?);
        let (source, result) = (source.reg.phys()?, part_of(&function.reg_op(inst, 0))?);
        let value = self.values.named(result.0).filter(|&value| self.webs[self.webs.of(value)].remat.is_none())?;
        let whole =
            target.matching_superreg(source, self.within_value(target, value, result), self.values[value].class)?;
        (!function.reserved.contains(whole)).then_some((value, whole))
    }

    /// `part`, as a part of the widest name of its value.
    pub(super) fn within_value(&self, target: &Target, value: ValueId, (reg, sub): Part) -> SubIdx {
        let [(web, outer), (_, inner)] =
            [self.values[value].widest, reg].map(|reg| self.webs.member(target, (reg, SubIdx::NONE)));
        let relative = || {
            let any = *target.members(self.webs[web].class).first()?;
            target.index_of(target.subreg(any, outer)?, target.subreg(any, inner)?)
        };
        let within = if outer == inner {
            SubIdx::NONE
        } else if outer.is_none() {
            inner
        } else {
            relative().unwrap_or(inner)
        };
        compose(target, within, sub)
    }
}

pub struct Locations<'s> {
    pub(super) problem: &'s Problem,
    pub assignment: &'s Assignment,
    pub slots: Slots,
}

impl Locations<'_> {
    /// The register of `part`, which has a value, if it is in one.
    pub fn reg(&self, target: &Target, part: Part, pos: Position) -> Option<PhysReg> {
        let (web, part) = self.problem.webs.member(target, part);
        Some(part_of_reg(target, self.assignment[web].at(pos)?, part))
    }

    /// The register that has all of `value`, if it is in one.
    pub fn held(&self, target: &Target, value: ValueId, pos: Position) -> Option<(PhysReg, ClassId)> {
        let value = &self.problem.values[value];
        Some((self.reg(target, (value.widest, SubIdx::NONE), pos)?, value.class))
    }

    pub fn of_value(
        &mut self,
        function: &mut Function,
        decisions: &mut Decisions,
        value: ValueId,
        pos: Position,
    ) -> Location {
        match self.held(&function.target, value, pos) {
            Some((reg, class)) => Location::whole(Storage::Register(reg), class),
            None => self.in_memory(function, decisions, value),
        }
    }

    /// Where `value` is while it has no register.
    pub fn in_memory(&mut self, function: &mut Function, decisions: &mut Decisions, value: ValueId) -> Location {
        let (webs, web) = (&self.problem.webs, self.problem.webs.of(value));
        let storage = match webs[web].remat {
            Some(_) => Storage::Recipe(value),
            None => Storage::Slot(self.slots.of(function, decisions, webs, web)),
        };
        Location::whole(storage, self.problem.values[value].class)
    }

    /// `part` names `value`.
    pub fn of_part(
        &mut self,
        function: &mut Function,
        decisions: &mut Decisions,
        value: ValueId,
        part: Part,
        pos: Position,
    ) -> Location {
        let part = self.problem.within_value(&function.target, value, part);
        Location { part, ..self.of_value(function, decisions, value, pos) }
    }
}
