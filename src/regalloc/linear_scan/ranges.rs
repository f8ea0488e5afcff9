//! The ranges, uses and hints of each value, from one walk back over the code.
//!
//! A tied source is read before the other operands, and its def starts early. So the two can always be joined by a
//! move in front of the instruction, and need none if they get one register.

use std::cmp::Reverse;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::coalesce::Affinity;
use super::commute::{Goal, Goals};
use super::copies::is_plain_copy;
use super::families::{Part, part_of};
use super::fixed::{CellId, first_cell};
use super::line::{DEF, Line, STEP, TIE, USE};
use super::liveness::Liveness;
use super::lower;
use super::values::{ValueId, Values};
use crate::analysis::Position;
use crate::mir::{BlockId, Diagnostic, Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::pass::Decisions;
use crate::target::{Opcode, Props};

/// The positions `start..end`, at which `value` is live.
#[derive(Clone, Copy)]
pub struct Range {
    pub start: Position,
    pub end: Position,
    pub value: ValueId,
}

/// They ascend and do not overlap.
pub type Ranges = SmallVec<[Range; 1]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It needs a register from the gap on, unless the instruction can read memory.
    Read,
    /// The value is only moved, so it may be anywhere.
    Move,
    /// It needs a register to the end of the step.
    Write,
}

/// A physical register that a value is copied to, and how often.
#[derive(Clone, Copy)]
pub struct Hint {
    pub cell: CellId,
    pub weight: f32,
}

impl Hint {
    pub fn improve(self, best: &mut Option<Hint>) {
        if best.is_none_or(|best| best.weight <= self.weight) {
            *best = Some(self);
        }
    }
}

pub struct Lives {
    /// Empty for a phi that nothing reads.
    pub ranges: IndexVec<ValueId, Ranges>,
    /// Where each is defined.
    pub births: IndexVec<ValueId, Position>,
    /// From the last to the first.
    pub uses: Vec<(ValueId, Position, Access)>,
    pub hints: IndexVec<ValueId, Option<Hint>>,
    pub affinities: Vec<Affinity>,
}

pub fn build(
    function: &mut Function,
    decisions: &mut Decisions,
    line: &Line,
    values: &Values,
    live: &Liveness,
) -> Result<Lives, Diagnostic> {
    let count = values.all.len();
    let lives = Lives {
        ranges: index_vec![Ranges::new(); count],
        births: index_vec![Position::NONE; count],
        uses: Vec::with_capacity(3 * count),
        hints: index_vec![None; count],
        affinities: Vec::new(),
    };
    let goals = Goals::new(function, values);
    let mut walk = Walk {
        function,
        decisions,
        line,
        values,
        lives,
        goals,
        ends: index_vec![None; count],
        at: Position::default(),
    };
    for &block in line.blocks.iter().rev() {
        walk.block(block, live)?;
    }
    for ranges in walk.lives.ranges.iter_mut() {
        ranges.reverse();
    }
    // In this order, each join of a chain adds to the end of its ranges.
    walk.lives.affinities.reverse();
    Ok(walk.lives)
}

struct Walk<'w, 'a, 'p> {
    function: &'w mut Function<'a>,
    decisions: &'w mut Decisions<'p>,
    line: &'w Line,
    values: &'w Values,
    lives: Lives,
    goals: Goals,
    /// Where the range of each live value ends.
    ends: IndexVec<ValueId, Option<Position>>,
    /// The gap of the current step.
    at: Position,
}

impl Walk<'_, '_, '_> {
    fn block(&mut self, block: BlockId, live: &Liveness) -> Result<(), Diagnostic> {
        let (start, end) = (self.line[block].start, self.line[block].end);
        for value in live.live_out(self.function, block) {
            self.ends[value] = Some(end);
        }
        for at in self.line.gaps(block).rev() {
            self.at = at;
            self.step(&self.line.insts(self.function, at))?;
        }
        let mut next = self.function.blocks[block].first();
        while let Some(phi) = next.filter(|&inst| self.function[inst].opcode.is_phi()) {
            if let Some(value) = self.defined_by(&self.function.reg_op(phi, 0)) {
                self.lives.births[value] = start;
                self.close(value, start);
            }
            next = self.function.next(phi);
        }
        for &value in live.live_in(block).iter() {
            self.close(value, start);
        }
        Ok(())
    }

    fn defined_by(&self, operand: &RegOperand) -> Option<ValueId> {
        self.values.named(operand.reg.virt().filter(|_| operand.is_def())?)
    }

    /// Adds the range of `value` that starts at `start`, if it is live.
    fn close(&mut self, value: ValueId, start: Position) {
        match (std::mem::take(&mut self.ends[value]), self.lives.ranges[value].last_mut()) {
            (None, _) => {}
            (Some(end), Some(later)) if later.start == end => later.start = start,
            (Some(end), _) => self.lives.ranges[value].push(Range { start, end, value }),
        }
    }

    fn step(&mut self, insts: &[InstId]) -> Result<(), Diagnostic> {
        let (first_use, is_alone) = (self.lives.uses.len(), insts.len() == 1);
        if let &[inst] = insts
            && self.function.desc(inst).is(Props::COMMUTABLE)
        {
            self.goals.commute(self.function, self.decisions, self.values, inst, |value| self.ends[value].is_none());
        }
        for &inst in insts.iter() {
            self.defs(inst, is_alone);
        }
        for &inst in insts.iter() {
            self.reads(inst, is_alone)?;
        }
        self.lives.uses[first_use..].sort_by_key(|&(_, pos, _)| Reverse(pos));
        Ok(())
    }

    fn defs(&mut self, inst: InstId, is_alone: bool) {
        for index in 0..self.function.ops(inst).len() {
            let Operand::Reg(def) = self.function.ops(inst)[index] else { continue };
            let Some(value) = self.defined_by(&def) else { continue };
            let is_dead = self.ends[value].is_none() && self.lives.births[value] == Position::NONE;
            self.function.reg_op_mut(inst, index).flags.set(RegFlags::DEAD, is_dead && is_alone);
            if self.lives.births[value] != Position::NONE {
                continue;
            }
            let is_early = def.is(RegFlags::EARLY_CLOBBER)
                || def.tied_to().is_some_and(|source| !self.function.reg_op(inst, source).is_undef())
                || self.function[inst].opcode == Opcode::REG_SEQUENCE
                || !is_alone;
            let birth = self.at + if is_early { USE } else { DEF };
            (self.lives.births[value], self.ends[value]) = (birth, self.ends[value].max(Some(self.at + STEP)));
            self.close(value, birth);
            self.lives.uses.push((value, birth, Access::Write));
        }
    }

    fn reads(&mut self, inst: InstId, is_alone: bool) -> Result<(), Diagnostic> {
        for index in 0..self.function.ops(inst).len() {
            let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(_), .. }) = self.function.ops(inst)[index] else {
                continue;
            };
            let value = self.values.read_by(&operand).filter(|&value| self.lives.births[value].base() != self.at);
            let Some(value) = value else {
                if operand.is_use() && operand.tied_to().is_some() && !operand.is_undef() {
                    let message = "linear-scan cannot tie an operand to a def in the same bundle";
                    return Err(self.function.error_at(inst, message));
                }
                self.function.reg_op_mut(inst, index).flags -= RegFlags::KILL;
                continue;
            };
            let dies = self.ends[value].is_none();
            self.function.reg_op_mut(inst, index).flags.set(RegFlags::KILL, dies && is_alone);
            let (phase, access) = match operand.tied_to() {
                Some(def) => (TIE, self.tie(inst, def, &operand, value)),
                None if self.function[inst].opcode == Opcode::REG_SEQUENCE => (TIE, Access::Move),
                None if is_plain_copy(self.function, inst) => (USE, self.copy(inst, &operand, value)),
                None => (USE, Access::Read),
            };
            self.ends[value] = self.ends[value].max(Some(self.at + phase + 1));
            self.lives.uses.push((value, self.at + phase, access));
        }
        Ok(())
    }

    fn tie(&mut self, inst: InstId, def: usize, source: &RegOperand, value: ValueId) -> Access {
        let result = self.function.reg_op(inst, def);
        if !self.pass_hints_back(&result, value) {
            return Access::Move;
        }
        let function = &*self.function;
        // Where the result is wanted in a certain register, a three-address form gets it there for nothing.
        let is_hinted = self.defined_by(&result).is_some_and(|result| self.lives.hints[result].is_some());
        if is_hinted && lower::may_convert(function, inst) {
            return Access::Move;
        }
        let others = || function.regs(inst).filter(|other| !other.is_def() && other.tied_to() != Some(def));
        let is_twin = |other: &RegOperand| part_of(other) == part_of(source) && other.tied_to().is_none();
        let has_twins = !result.is(RegFlags::EARLY_CLOBBER)
            && others().any(is_twin)
            && others().all(|other| is_twin(other) || self.values.read_by(other) != Some(value));
        let is_alone = self.line.insts(function, self.at).len() == 1;
        self.attract(inst, (&result, source), (has_twins && is_alone).then_some(self.at));
        Access::Move
    }

    fn copy(&mut self, inst: InstId, source: &RegOperand, value: ValueId) -> Access {
        let result = self.function.reg_op(inst, 0);
        if self.pass_hints_back(&result, value) && result.sub.is_some() {
            self.attract(inst, (&result, source), None);
        }
        let (function, target) = (&*self.function, &self.function.target);
        let class_of = |operand: &RegOperand| function.class_of(operand.reg.virt()?);
        let Some(class) = class_of(source) else { return Access::Read };
        let is_scalar = || target.members(class).first().is_some_and(|&reg| target.pieces(reg).len() == 1);
        let can_load = match (result.reg, class_of(&result)) {
            _ if source.sub.is_some() => is_scalar(),
            (Reg::Phys(reg), _) => target.class_contains(class, reg) && !function.reserved.contains(reg),
            (_, Some(wanted)) => target.matching_superclass(wanted, class, result.sub).is_some(),
            _ => false,
        };
        if can_load { Access::Move } else { Access::Read }
    }

    /// Lets `source` aim at the register that `result` is or aims at. Returns whether the two might be joined.
    fn pass_hints_back(&mut self, result: &RegOperand, source: ValueId) -> bool {
        let dies = self.ends[source] < Some(self.at + STEP);
        if let Some(cell) = result.reg.phys().and_then(|reg| first_cell(&self.function.target, reg)) {
            Hint { cell, weight: self.line.frequency(self.at) }.improve(&mut self.lives.hints[source]);
            self.goals.aim(source, Goal::Register(cell));
        }
        let Some(result) = self.defined_by(result).filter(|_| dies) else { return false };
        if let Some(hint) = &self.lives.hints[result] {
            hint.improve(&mut self.lives.hints[source]);
        }
        self.goals.pass_back(result, source);
        self.values[source].remat.is_none()
    }

    fn attract(&mut self, inst: InstId, (result, source): (&RegOperand, &RegOperand), twins: Option<Position>) {
        let parts: Option<(Part, Part)> = part_of(result).zip(part_of(source));
        // With twins the ranges overlap, which no other join would put up with.
        let weight = if twins.is_some() { f32::MAX } else { self.line.frequency(self.at) };
        self.lives.affinities.extend(parts.map(|(result, source)| Affinity { result, source, inst, weight, twins }));
    }
}
