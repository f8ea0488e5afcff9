//! Giving a tied use the register of its def.

use smallvec::SmallVec;

use super::{Rewriter, Tie};
use crate::mir::{Diagnostic, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::regalloc::ssa::{Mode, add_kill, constrain_like, kills, shared_class};
use crate::target::SubIdx;

type Ties = SmallVec<[Tie; 2]>;

impl Rewriter<'_, '_, '_> {
    /// The ties that need a copy, those of one register together. An `undef` use needs none, and is settled at once.
    pub(super) fn open_ties(&mut self, inst: InstId) -> Ties {
        let mut ties = Ties::new();
        for source in 0..self.function.ops(inst).len() {
            let Some(&used) = self.function.ops(inst)[source].as_reg().filter(|used| used.is_use()) else { continue };
            let Some(result) = used.tied_to() else { continue };
            let def = self.function.reg_op(inst, result);
            if used.reg == def.reg {
                continue;
            }
            if used.is_undef() || used.reg == Reg::None {
                if def.sub.is_none() {
                    constrain_like(self.function, def.reg, used.reg);
                }
                self.retie(inst, Tie { source, result }).flags |= RegFlags::UNDEF;
            } else {
                ties.push(Tie { source, result });
            }
        }
        // llc takes the registers in the order of a small hash table.
        let spread = if ties.len() > 2 { 64 } else { 4 };
        let number = |reg: Reg| reg.virt().map_or(0, |reg| reg.raw().wrapping_mul(37) % spread);
        ties.sort_by_key(|tie| (number(self.reg(inst, tie.source)), self.reg(inst, tie.source)));
        ties
    }

    fn retie(&mut self, inst: InstId, tie: Tie) -> &mut RegOperand {
        let def = self.function.reg_op(inst, tie.result);
        let used = self.function.reg_op_mut(inst, tie.source);
        (used.reg, used.sub, used.flags) = (def.reg, def.sub, used.flags - RegFlags::KILL);
        used
    }

    pub(super) fn copy_tied_sources(&mut self, inst: InstId, mut ties: &[Tie]) -> Result<(), Diagnostic> {
        while let Some(first) = ties.first() {
            let source = self.reg(inst, first.source);
            let group;
            (group, ties) = ties.split_at(ties.iter().take_while(|tie| self.reg(inst, tie.source) == source).count());
            self.copy_source(inst, group)?;
        }
        Ok(())
    }

    /// All of `ties` read the same register.
    fn copy_source(&mut self, inst: InstId, ties: &[Tie]) -> Result<(), Diagnostic> {
        let source = self.reg(inst, ties[0].source);
        let was_killed = kills(self.function, inst, source);
        let mut last = None;
        for &tie in ties {
            last = Some((self.copy_one(inst, tie)?, tie));
        }
        let Some((copy, tie)) = last else { return Ok(()) };
        let (def, sub) = (self.function.reg_op(inst, tie.result), self.function.reg_op(copy, 1).sub);
        // The other reads of the value can take it from the result's register, unless that is written early.
        let is_early = ties.iter().any(|tie| self.function.reg_op(inst, tie.result).is(RegFlags::EARLY_CLOBBER));
        let is_same =
            |used: &RegOperand| used.reg == source && used.is_use() && used.sub == sub && used.tied_to().is_none();
        // A commute may have made the tied read `undef`, and then the copy brings no value.
        let has_value = !is_early && !self.function.reg_op(copy, 1).is_undef();
        for used in self.function.regs_mut(inst).filter(|used| has_value && is_same(used)) {
            (used.reg, used.sub, used.flags) = (def.reg, def.sub, used.flags - RegFlags::KILL);
        }
        if was_killed && !self.function.regs(inst).any(|used| used.reg == source && used.is_use()) {
            if self.mode != Mode::Blind {
                add_kill(self.function, copy, source);
            }
            if self.mode != Mode::Intervals {
                self.hints.set_source(def.reg, source);
            }
        }
        Ok(())
    }

    fn copy_one(&mut self, inst: InstId, tie: Tie) -> Result<InstId, Diagnostic> {
        let (def, used) = (self.function.reg_op(inst, tie.result), self.function.reg_op(inst, tie.source));
        let is_disturbed = |other: &RegOperand| {
            let overlaps = self.function.target.sub_lanes(other.sub).overlaps(self.function.target.sub_lanes(def.sub));
            other.is_use()
                && other.reads()
                && other.reg == def.reg
                && (overlaps || def.sub.is_none() || other.sub.is_none())
        };
        if self.function.regs(inst).any(is_disturbed) && def.reg.virt().is_some() {
            let message = "cannot rewrite a tie whose result is also read by another operand";
            return Err(self.function.error_at(inst, message));
        }
        let operands = [
            Operand::reg(def.reg, def.sub, def.flags & (RegFlags::DEF | RegFlags::UNDEF)),
            Operand::reg(used.reg, used.sub, used.flags & RegFlags::UNDEF),
        ];
        let opcode = self.function.target.copy_opcode(def.reg.virt().map_or(0, |reg| self.function.vregs[reg].flags));
        let copy = self.function.create_whole(opcode, &operands, inst);
        self.insert_passed(copy, inst);
        if used.sub.is_none() && def.sub.is_none() {
            constrain_like(self.function, def.reg, used.reg);
        }
        self.function.reg_op_mut(inst, tie.result).flags -= RegFlags::UNDEF;
        self.retie(inst, tie);
        let inside: SmallVec<[InstId; 4]> = self.function.bundle(inst).skip(1).collect();
        for inner in inside {
            let same = self.function.regs_mut(inner).filter(|inner| inner.reg == used.reg && inner.is_use());
            for inner in same {
                (inner.reg, inner.flags) = (def.reg, inner.flags - RegFlags::KILL);
            }
            self.index.mentions.note(self.function, inner);
        }
        Ok(copy)
    }

    /// A bundle's ties are rewritten through its header. One that the header does not show would be left open.
    pub(super) fn check_bundled(&self, inst: InstId) -> Result<(), Diagnostic> {
        let is_open = |used: &RegOperand| used.tied_to().is_some_and(|def| self.reg(inst, def) != used.reg);
        if self.function.regs(inst).any(is_open) {
            return Err(self.function.error_at(inst, "cannot rewrite a tie inside a bundle whose header lacks it"));
        }
        Ok(())
    }

    /// A statepoint has many ties. Where the pointer dies, the relocated one just takes over its register.
    pub(super) fn relocate_in_place(&mut self, inst: InstId, tie: Tie) -> bool {
        let (def, used) = (self.function.reg_op(inst, tie.result), self.function.reg_op(inst, tie.source));
        let (Reg::Virt(result), Reg::Virt(source)) = (def.reg, used.reg) else { return false };
        let is_tied_once = self.function.mentions(inst, source).filter(|used| used.tied_to().is_some()).count() == 1;
        let Some(class) = shared_class(self.function, used.reg, def.reg) else { return false };
        if !(is_tied_once
            && def.sub == SubIdx::NONE
            && used.sub == SubIdx::NONE
            && self.index.only_def(self.function, def.reg).is_some()
            && (kills(self.function, inst, used.reg) || self.statepoint_kills.contains(&(inst, tie.source)))
            && self.context.decisions.allows_because(self.function, "join", inst, None, || {
                format!("{source} dies here, so {result} can take its register")
            }))
        {
            return false;
        }
        self.function.set_class(source, class);
        if self.mode != Mode::Blind {
            self.function.reg_op_mut(inst, tie.source).flags -= RegFlags::KILL;
        }
        self.index.rename(self.function, result, source);
        true
    }
}
