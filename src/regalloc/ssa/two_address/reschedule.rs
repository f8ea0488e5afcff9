//! Making a tied source die at its instruction, by changing the order of that and the source's last read.

use smallvec::SmallVec;

use super::{Rewriter, tied_result};
use crate::mir::{InstId, Place, Reg, RegFlags, RegOperand};
use crate::pass::trace;
use crate::regalloc::ssa::{Mode, add_kill, remove_kill};
use crate::target::{Opcode, Props};

/// How many instructions a move may cross.
const REACH: usize = 11;

type Insts = SmallVec<[InstId; 16]>;

/// The registers of the instructions that move.
#[derive(Default)]
struct Footprint {
    reads: SmallVec<[Reg; 4]>,
    /// Those that die, but for the tied source.
    kills: SmallVec<[Reg; 4]>,
    defs: SmallVec<[Reg; 4]>,
}

impl Rewriter<'_, '_, '_> {
    /// Moves `inst`, with the copies of its results, below the last read of `source`. Returns what followed them.
    pub(super) fn sink_below_kill(&mut self, inst: InstId, source: Reg) -> Option<InstId> {
        if !self.may_reschedule(inst, source) || !self.function.is_safe_to_move(inst, true) || self.latency(inst) > 1 {
            return None;
        }
        let (mut footprint, mut last) = (self.footprint(inst, source), inst);
        for copy in self.after(inst).take_while(|&copy| self.function[copy].opcode == Opcode::COPY) {
            if !self.overlaps(&footprint.defs, self.reg(copy, 1)) {
                break;
            }
            footprint.defs.push(self.reg(copy, 0));
            last = copy;
        }
        let crossed = self.stretch_to_kill(last, source)?;
        let is_clear =
            |&other: &InstId| self.named(other).all(|operand| self.may_sink_past(&footprint, source, other, operand));
        let reason = || "below the last other read of the tied source, it needs no copy".to_string();
        if !crossed.iter().all(is_clear)
            || !self.context.decisions.allows_because(self.function, "reschedule", inst, None, reason)
        {
            return None;
        }
        let (kill, next) = (*crossed.last()?, crossed[0]);
        trace!(self.context.decisions, "moving {} below {}", self.function[inst].origin, self.function[kill].origin);
        let place = Place::before_or_end(self.function.next(kill), self.function.parent(kill));
        self.relocate(self.with_debug_before(inst), self.function.previous(next)?, place);
        self.move_kill(source, kill, inst);
        Some(next)
    }

    fn may_sink_past(&self, moving: &Footprint, source: Reg, other: InstId, operand: &RegOperand) -> bool {
        let (is_read, is_defined) =
            (self.overlaps(&moving.reads, operand.reg), self.overlaps(&moving.defs, operand.reg));
        if operand.is_def() {
            return !is_read && (!is_defined || operand.is(RegFlags::DEAD));
        }
        let dies = self.dies(other, operand.reg);
        let lengthens_another = dies && is_read || self.overlaps(&moving.kills, operand.reg);
        !is_defined && if operand.reg == source { dies } else { !lengthens_another }
    }

    /// Moves the last read of `source` above `inst`, and returns it.
    pub(super) fn hoist_kill(&mut self, inst: InstId, source: Reg) -> Option<InstId> {
        let mut crossed = self.may_reschedule(inst, source).then(|| self.stretch_to_kill(inst, source))??;
        let kill = crossed.pop().filter(|&kill| self.function.is_safe_to_move(kill, true))?;
        crossed.insert(0, inst);
        let footprint = self.footprint(kill, source);
        let may_hoist = !self.is_fence(inst)
            && self.may_hoist_past(&footprint, source, kill, &crossed)
            && footprint.reads.iter().all(|&reg| self.is_ready(reg));
        let reason = || format!("with {} moved above it, the tied source dies here", self.function[kill].origin);
        if !may_hoist || !self.context.decisions.allows_because(self.function, "reschedule", inst, None, reason) {
            return None;
        }
        trace!(self.context.decisions, "moving {} above {}", self.function[kill].origin, self.function[inst].origin);
        self.relocate(self.with_debug_before(kill), kill, Place::Before(self.with_debug_before(inst)));
        self.move_kill(source, kill, inst);
        Some(kill)
    }

    fn may_hoist_past(&self, moving: &Footprint, source: Reg, kill: InstId, crossed: &[InstId]) -> bool {
        let is_needed = |def: &&RegOperand| def.is_def() && (def.reg.virt().is_some() || !def.is(RegFlags::DEAD));
        let needed: SmallVec<[Reg; 4]> = self.named(kill).filter(is_needed).map(|def| def.reg).collect();
        // What `kill` would overwrite before a crossed instruction reads it.
        let mut overwritten = moving.defs.clone();
        crossed.iter().enumerate().all(|(position, &other)| {
            let is_clear = self.named(other).all(|&RegOperand { reg, flags, .. }| {
                if flags.contains(RegFlags::DEF) {
                    !self.overlaps(&moving.reads, reg) && !self.overlaps(&needed, reg)
                } else {
                    !self.overlaps(&overwritten, reg)
                        && !self.overlaps(&moving.kills, reg)
                        && (reg != source || position == 0)
                }
            });
            overwritten.retain(|&mut reg| !self.named(other).any(|def| def.is_def() && def.reg == reg));
            is_clear
        })
    }

    /// Whether each def of `reg` in this block is far enough above the current instruction to cause no stall.
    fn is_ready(&self, reg: Reg) -> bool {
        let mut defs =
            self.index.local_defs(self.function, reg).filter(|&def| !self.function[def].opcode.is_copy_like());
        defs.all(|def| self.index.age(def).is_some_and(|age| age >= self.latency(def).max(1)))
    }

    fn may_reschedule(&self, inst: InstId, source: Reg) -> bool {
        self.mode != Mode::Blind && self.context.tuning.twoaddr_reschedule && !self.dies(inst, source)
    }

    fn latency(&self, inst: InstId) -> u32 {
        self.function.target.latency(self.function[inst].opcode, self.function.may_load(inst))
    }

    /// The instructions after `inst`, without the debug ones.
    fn after(&self, inst: InstId) -> impl Iterator<Item = InstId> {
        let function = &*self.function;
        std::iter::successors(function.next(inst), |&at| function.next(at))
            .filter(|&at| !function[at].opcode.is_unindexed())
    }

    /// The instructions after `start` up to the last read of `source`, if they are few and may be crossed, and if
    /// that read gains nothing from being the last.
    fn stretch_to_kill(&self, start: InstId, source: Reg) -> Option<Insts> {
        let mut stretch = Insts::new();
        for inst in self.after(start).take(REACH).take_while(|&inst| !self.is_fence(inst)) {
            stretch.push(inst);
            if self.dies(inst, source) {
                let gains =
                    self.function[inst].opcode.is_copy_like() || tied_result(self.function, inst, source).is_some();
                return (!gains).then_some(stretch);
            }
        }
        None
    }

    fn is_fence(&self, inst: InstId) -> bool {
        self.function.has_side_effects(inst)
            || self.function.desc(inst).is(Props::CALL | Props::BRANCH | Props::TERMINATOR)
            || self.function[inst].opcode == Opcode::INLINEASM_BR
            || self.function.bundle(inst).nth(1).is_some()
    }

    fn named(&self, inst: InstId) -> impl Iterator<Item = &RegOperand> {
        self.function.regs(inst).filter(|operand| operand.reg != Reg::None)
    }

    fn footprint(&self, inst: InstId, source: Reg) -> Footprint {
        let mut footprint = Footprint::default();
        for operand in self.named(inst) {
            if operand.is_def() { &mut footprint.defs } else { &mut footprint.reads }.push(operand.reg);
            if operand.is_use() && operand.reg != source && self.dies(inst, operand.reg) {
                footprint.kills.push(operand.reg);
            }
        }
        footprint
    }

    fn overlaps(&self, regs: &[Reg], reg: Reg) -> bool {
        let overlap =
            |other: Reg| reg.phys().zip(other.phys()).is_some_and(|(a, b)| self.function.target.overlap(a, b));
        regs.iter().any(|&other| other == reg || overlap(other))
    }

    /// The first of the debug instructions right before `inst`, which move with it, or else `inst`.
    fn with_debug_before(&self, inst: InstId) -> InstId {
        let before = std::iter::successors(self.function.previous(inst), |&at| self.function.previous(at));
        before.take_while(|&at| self.function[at].opcode.is_debug()).last().unwrap_or(inst)
    }

    /// Moves the instructions from `first` to `last`.
    fn relocate(&mut self, first: InstId, last: InstId, place: Place) {
        let mut cursor = Some(first);
        while let Some(inst) = cursor {
            cursor = self.function.next(inst).filter(|_| inst != last);
            self.function.remove(inst);
            self.function.insert(inst, place);
        }
    }

    fn move_kill(&mut self, reg: Reg, from: InstId, to: InstId) {
        remove_kill(self.function, from, reg);
        add_kill(self.function, to, reg);
    }
}
