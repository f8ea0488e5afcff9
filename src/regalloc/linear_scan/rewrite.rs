//! Giving each operand its register, and making the moves that lie inside blocks.

use smallvec::SmallVec;

use super::copies::is_plain_copy;
use super::families::{compose, part_of};
use super::line::{DEF, STEP, TIE, USE};
use super::locations::{Location, Locations, Move, Storage};
use super::moves::{Held, Mover};
use super::scan::Assignment;
use super::split_edges::{opening, set_live_ins};
use super::{Problem, lower};
use crate::analysis::Position;
use crate::mir::{BlockId, Diagnostic, Function, InstId, Operand, Place, Reg, RegFlags, RegOperand};
use crate::pass::Decisions;
use crate::regalloc::lanes::sub_index;
use crate::regalloc::{shortage, undefined_reads};
use crate::target::{ClassId, Lanes, Opcode, PhysReg, Rewrite, SubIdx};

pub fn run(
    function: &mut Function,
    decisions: &mut Decisions,
    locations: &mut Locations,
    mut moves: Vec<(Position, Move)>,
) -> Result<(), Diagnostic> {
    moves.sort_by_key(|&(at, _)| at);
    let problem = locations.problem;
    let mut rewriter = Rewriter {
        function,
        decisions,
        problem,
        locations,
        planned: &moves,
        group: Vec::new(),
        at: Position::default(),
    };
    for &block in &problem.line.blocks {
        rewriter.block(block)?;
    }
    Ok(())
}

struct Rewriter<'r, 's, 'a, 'p> {
    function: &'r mut Function<'a>,
    decisions: &'r mut Decisions<'p>,
    problem: &'s Problem,
    locations: &'r mut Locations<'s>,
    /// The moves that are still to come.
    planned: &'r [(Position, Move)],
    /// The parallel moves that are to be made next.
    group: Vec<Move>,
    /// The gap of the current step.
    at: Position,
}

impl Rewriter<'_, '_, '_, '_> {
    fn block(&mut self, block: BlockId) -> Result<(), Diagnostic> {
        let Problem { line, live, values, webs, .. } = self.problem;
        let (target, start) = (self.function.target.target, line[block].start);
        let mut list = std::mem::take(&mut self.function.blocks[block].live_ins);
        let mut add =
            |value| self.locations.held(target, value, start).inspect(|&(reg, _)| list.push((reg, Lanes::ALL)));
        for &value in live.live_in(block).iter() {
            add(value);
        }
        while let Some(phi) = self.function.blocks[block].first().filter(|&phi| self.function[phi].opcode.is_phi()) {
            let value = self.function.reg_op(phi, 0).reg.virt().and_then(|reg| values.named(reg));
            value.filter(|&value| webs.is_needed(value)).and_then(&mut add);
            self.function.remove(phi);
        }
        // Moves at the start of the block change the list again, when they are made.
        set_live_ins(&mut self.function.blocks[block], list);
        for at in line.gaps(block) {
            self.at = at;
            self.step(block)?;
        }
        Ok(())
    }

    fn step(&mut self, block: BlockId) -> Result<(), Diagnostic> {
        let (line, at) = (&self.problem.line, self.at);
        let insts = line.insts(self.function, at);
        let (before, after) = match insts[..] {
            [] if at == line[block].start => (Place::End(block), opening(self.function, block)),
            [] => (Place::End(block), Place::End(block)),
            [first, ..] => {
                (Place::Before(first), Place::before_or_end(self.function.next(insts[insts.len() - 1]), block))
            }
        };
        self.flush(0, before)?;
        let mut conversion = None;
        for &inst in &insts {
            conversion = self.add_tie_moves(inst, insts.len() == 1);
        }
        self.flush(TIE, before)?;
        for inst in insts {
            self.instruction(inst, conversion.take())?;
        }
        self.flush(DEF, after)
    }

    /// Makes the moves of `group` together with those planned for `phase`.
    #[inline]
    fn flush(&mut self, phase: u32, place: Place) -> Result<(), Diagnostic> {
        while let Some(((_, each), rest)) = self.planned.split_first().filter(|((at, _), _)| *at == self.at + phase) {
            self.group.push(*each);
            self.planned = rest;
        }
        if self.group.is_empty() { Ok(()) } else { self.make_group(phase, place) }
    }

    fn make_group(&mut self, phase: u32, place: Place) -> Result<(), Diagnostic> {
        let (problem, assignment, at) = (self.problem, self.locations.assignment, self.at);
        let occupants = |function: &Function| occupants(function, problem, assignment, at, phase);
        let site = (place, if phase == DEF { at + STEP } else { at });
        Mover::new(self.function, problem, &mut self.locations.slots, site, &occupants).run(&self.group)?;
        self.group.clear();
        Ok(())
    }

    /// Where the register of `operand` is at `pos`. A physical one is taken to have `class`.
    fn location(&mut self, operand: &RegOperand, class: ClassId, pos: Position) -> Option<Location> {
        if let Reg::Phys(reg) = operand.reg {
            return Some(Location::whole(Storage::Register(reg), class));
        }
        let part = part_of(operand)?;
        Some(self.locations.of_part(self.function, self.decisions, self.problem.values.named(part.0)?, part, pos))
    }

    /// The move from operand `source` to the part `sub` of operand `def`, unless there is nothing to move.
    fn move_between(&mut self, inst: InstId, (def, sub): (usize, SubIdx), source: usize, phase: u32) -> Option<Move> {
        let (target, def, source) =
            (self.function.target.target, self.function.reg_op(inst, def), self.function.reg_op(inst, source));
        let class = [def, source].iter().find_map(|operand| self.function.class_of(operand.reg.virt()?));
        let class = class.filter(|_| !source.is_undef())?;
        let (from, to) = (self.location(&source, class, self.at + phase)?, self.location(&def, class, self.at + DEF)?);
        let to = Location { part: compose(target, to.part, sub), ..to };
        let is_shared = || def.reg.phys().is_some_and(|reg| self.problem.fixed.is_taken(reg, self.at, self.at + USE));
        (from.reg(target) != to.reg(target))
            .then(|| Move { owns_cell: sub.is_none() && !is_shared(), ..Move::new(from, to, inst) })
    }

    /// Adds the moves that `inst` needs before it, or returns the form that needs none.
    fn add_tie_moves(&mut self, inst: InstId, is_alone: bool) -> Option<Rewrite> {
        let (count, is_sequence) = (self.group.len(), self.function[inst].opcode == Opcode::REG_SEQUENCE);
        for index in 1..self.function.ops(inst).len() {
            let Some(source) = self.function.ops(inst)[index].as_reg().filter(|operand| operand.is_use()) else {
                continue;
            };
            let def = match source.tied_to() {
                Some(def) => (def, SubIdx::NONE),
                None if is_sequence && !source.is_implicit() => (0, sub_index(self.function, inst, index + 1)),
                None => continue,
            };
            let needed = self.move_between(inst, def, index, TIE);
            self.group.extend(needed);
        }
        let function = &*self.function;
        let is_simple = matches!(self.group[count..], [only] if only.from.held().is_some());
        (is_simple && is_alone && lower::may_convert(function, inst)).then_some(())?;
        let rewrite = function.target.three_address_form(&function.view(inst), &|_| None)?;
        self.group.pop();
        Some(rewrite)
    }

    fn instruction(&mut self, mut inst: InstId, conversion: Option<Rewrite>) -> Result<(), Diagnostic> {
        let is_copy = is_plain_copy(self.function, inst);
        if self.defines_in_memory(inst) {
            if let Some((value, source)) = self.problem.stored_copy(self.function, inst) {
                let slot = self.locations.in_memory(self.function, self.decisions, value);
                self.group.push(Move::new(Location::whole(Storage::Register(source), slot.class), slot, inst));
                self.make_group(USE, Place::Before(inst))?;
            }
            self.function.remove(inst);
            return Ok(());
        }
        let is_in_memory = |source: RegOperand| {
            part_of(&source)
                .is_some_and(|part| self.locations.reg(&self.function.target, part, self.at + USE).is_none())
        };
        let loads = is_copy && is_in_memory(self.function.reg_op(inst, 1));
        if loads {
            let needed = self.move_between(inst, (0, SubIdx::NONE), 1, USE);
            self.group.extend(needed);
            self.make_group(USE, Place::Before(inst))?;
        }
        let wholes = self.assign_operands(inst, conversion.is_some())?;
        if let Some(rewrite) = conversion {
            inst = lower::untie(self.function, self.decisions, inst, &rewrite);
        }
        let function = &mut *self.function;
        match function[inst].opcode {
            Opcode::REG_SEQUENCE => lower::sequence(function, inst),
            Opcode::INSERT_SUBREG => lower::insertion(function, inst),
            _ if is_copy && (loads || function.reg_op(inst, 0).reg == function.reg_op(inst, 1).reg) => {
                if wholes.is_empty() {
                    function.remove(inst);
                    return Ok(());
                }
                function[inst].opcode = Opcode::KILL;
                function.ops_mut(inst)[1] =
                    Operand::reg(function.reg_op(inst, 0).reg, SubIdx::NONE, RegFlags::RENAMABLE);
            }
            _ => {}
        }
        for whole in wholes {
            function.push_op(inst, Operand::reg(whole, SubIdx::NONE, RegFlags::DEF | RegFlags::IMPLICIT));
        }
        Ok(())
    }

    /// Whether `inst` defines a value that is only computed where it is needed, or a copy that goes straight to its
    /// slot.
    fn defines_in_memory(&self, inst: InstId) -> bool {
        let def = self.function.ops(inst).first().and_then(Operand::as_reg).filter(|first| first.is_def());
        def.and_then(part_of)
            .is_some_and(|part| self.locations.reg(&self.function.target, part, self.at + DEF).is_none())
    }

    /// Returns the registers of the values of which `inst` writes only a part.
    fn assign_operands(&mut self, inst: InstId, stays_untied: bool) -> Result<SmallVec<[PhysReg; 2]>, Diagnostic> {
        let (target, values) = (self.function.target.target, &self.problem.values);
        let (mut wholes, mut has_others) = (SmallVec::new(), false);
        for index in 0..self.function.ops(inst).len() {
            let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(reg), sub, .. }) = self.function.ops(inst)[index]
            else {
                continue;
            };
            let phase = match operand.tied_to() {
                _ if operand.is_def() => DEF,
                Some(_) if stays_untied && !operand.is_undef() => TIE,
                None if !operand.is_undef() => USE,
                _ => {
                    has_others = true;
                    continue;
                }
            };
            let assigned = values.named(reg).and_then(|_| self.locations.reg(target, (reg, sub), self.at + phase));
            let Some(assigned) = assigned else { continue };
            let value = values.named(reg).filter(|_| operand.is_def() && !operand.is(RegFlags::DEAD));
            if let Some((whole, _)) = value.and_then(|value| self.locations.held(target, value, self.at + DEF))
                && whole != assigned
            {
                wholes.push(whole);
            }
            set_register(self.function.reg_op_mut(inst, index), assigned);
        }
        if has_others {
            self.follow_ties(inst);
            for index in 0..self.function.ops(inst).len() {
                self.assign_unread(inst, index)?;
            }
        }
        Ok(wholes)
    }

    /// Two `undef` reads of one register must agree, as in `sbb r, r`. So where one is tied, the other follows it.
    fn follow_ties(&mut self, inst: InstId) {
        let function = &mut *self.function;
        for index in 0..function.ops(inst).len() {
            let Some(&free) = function.ops(inst)[index].as_reg() else { continue };
            let is_twin = |other: &&RegOperand| other.is_undef() && (other.reg, other.sub) == (free.reg, free.sub);
            let tie = function.regs(inst).filter(is_twin).filter(|other| other.is_use()).find_map(RegOperand::tied_to);
            let def = tie.map(|def| function.reg_op(inst, def)).filter(|def| !def.is(RegFlags::EARLY_CLOBBER));
            if let Some(reg) = def.and_then(|def| def.reg.phys())
                && free.reg.virt().is_some()
                && undefined_reads::is_free_to_choose(&free)
            {
                set_register(function.reg_op_mut(inst, index), reg);
            }
        }
    }

    /// A tied use gets the register of its def, and an undefined one any that is no early clobber.
    fn assign_unread(&mut self, inst: InstId, index: usize) -> Result<(), Diagnostic> {
        let function = &mut *self.function;
        let Some(operand) = function.ops(inst)[index].as_reg().copied() else { return Ok(()) };
        let Some(class) = operand.reg.virt().and_then(|reg| function.class_of(reg)) else { return Ok(()) };
        let (target, orders) = (&function.target, &self.problem.orders);
        let early = function.regs(inst).filter(|def| def.is(RegFlags::EARLY_CLOBBER)).filter_map(|def| def.reg.phys());
        let early = early.flat_map(|def| target.pieces(def)).map(|piece| piece.whole.reg);
        let tied = operand.tied_to().and_then(|def| function.reg_op(inst, def).reg.phys());
        let any =
            || target.subreg(undefined_reads::choose(function, orders, class, std::iter::empty(), early)?, operand.sub);
        let reg = tied.or_else(any).ok_or_else(|| shortage(function, inst, class, orders, |_| String::new()))?;
        let is_fixed = operand.tied_to().is_some_and(|def| !function.reg_op(inst, def).is(RegFlags::RENAMABLE));
        let operand = function.reg_op_mut(inst, index);
        set_register(operand, reg);
        operand.flags -= if is_fixed { RegFlags::KILL | RegFlags::RENAMABLE } else { RegFlags::KILL };
        Ok(())
    }
}

fn set_register(operand: &mut RegOperand, reg: PhysReg) {
    (operand.reg, operand.sub) = (reg.into(), SubIdx::NONE);
    operand.flags |= RegFlags::RENAMABLE;
    if operand.is_def() {
        operand.flags -= RegFlags::UNDEF;
    }
}

/// The registers that hold values just before the moves at `phase` of the step at `at`, which is not rewritten yet.
fn occupants(function: &Function, problem: &Problem, assignment: &Assignment, at: Position, phase: u32) -> Vec<Held> {
    let Problem { line, live, values, webs, .. } = problem;
    let (block, before) = (line.block_at(at), if phase == USE { at + USE } else { at + phase - 1 });
    let insts = line.gaps(block).filter(|&later| later >= at).flat_map(|later| line.insts(function, later));
    let read = insts.flat_map(|inst| function.regs(inst)).filter_map(|operand| values.read_by(operand));
    let mut held: Vec<Held> = Vec::new();
    for value in read.chain(live.live_out(function, block)) {
        let (web, part) = webs.member(&function.target, (values[value].widest, SubIdx::NONE));
        let reg = assignment[web].at(before).filter(|_| webs[web].value_at(before) == Some(value));
        held.extend(reg.and_then(|reg| function.target.subreg(reg, part)).map(|reg| (reg, values[value].class)));
    }
    held.sort_unstable();
    held.dedup();
    held
}
