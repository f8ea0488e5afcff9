//! Building many ranges in one walk over the code. Most reads follow a def in their own block, and need no search.

use super::{LiveIntervals, LiveRange, Segment, Value};
use crate::analysis::{Chains, Slot};
use crate::mir::{Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::target::Unit;

/// For each of many ranges, the reads whose value comes from outside their block.
pub type OpenReads = Chains<Slot>;

/// The steps of a walk in layout order. Until [`LiveIntervals::close`], value `n` has segment `n`.
impl LiveRange {
    #[inline]
    pub(super) fn meet_def(&mut self, def: Slot) {
        match self.segments.last_mut().filter(|last| last.start.same_inst(def)) {
            Some(last) => last.start = last.start.min(def),
            None => self.segments.push(Segment { start: def, end: def.dead(), value: Value::new(0) }),
        }
    }

    /// Returns whether a def since `block_start` reaches the read.
    #[inline]
    pub(super) fn meet_read(&mut self, read: Slot, block_start: Slot) -> bool {
        let reaching = self.segments.iter_mut().rev().find(|segment| segment.start < read);
        reaching
            .filter(|segment| segment.start >= block_start)
            .map(|segment| segment.end = segment.end.max(read))
            .is_some()
    }
}

impl LiveIntervals {
    /// Fills the mentions, the list of masks and the main ranges, and clears the kill flags of virtual registers and
    /// watched units. The ranges are yet to be closed.
    pub(super) fn sweep(&mut self, function: &mut Function) -> OpenReads {
        let mut open = OpenReads::new(function.vregs.len());
        for position in 0..function.layout.len() {
            let block = function.layout[position];
            let (block_start, mut next) = (self.slots.start(block), function.blocks[block].first());
            while let Some(inst) = next {
                next = function.next(inst);
                if self.meet(function, inst, block_start, &mut open) {
                    self.drop_kills(function, inst);
                }
            }
        }
        open
    }

    fn drop_kills(&self, function: &mut Function, inst: InstId) {
        for index in 0..function.ops(inst).len() {
            let Some(operand) = function.ops(inst)[index].as_reg().filter(|operand| operand.is(RegFlags::KILL)) else {
                continue;
            };
            let is_watched =
                |unit: Unit| self.watched_units.contains(unit.0.into()) && !function.reserved.contains_unit(unit);
            if operand.reg.virt().is_some()
                || operand.reg.phys().is_some_and(|reg| function.target.units(reg).any(is_watched))
            {
                function.reg_op_mut(inst, index).flags -= RegFlags::KILL;
            }
        }
    }

    /// Returns whether `inst` kills a register.
    #[inline]
    fn meet(&mut self, function: &Function, inst: InstId, block_start: Slot, open: &mut OpenReads) -> bool {
        let (opcode, mut flags) = (function[inst].opcode, RegFlags::empty());
        let base = self.slots.get(inst).filter(|_| !opcode.is_debug());
        for (index, operand) in function.ops(inst).iter().enumerate() {
            match operand {
                Operand::Reg(operand @ RegOperand { reg: Reg::Virt(reg), .. }) => {
                    self.mentions.push_once(*reg, inst);
                    let Some(base) = base else { continue };
                    flags |= operand.flags;
                    let is_plain = !flags.contains(RegFlags::EARLY_CLOBBER) && !opcode.is_phi();
                    let slot = if is_plain { base.reg() } else { self.access_slot(function, inst, index) };
                    let range = &mut self.intervals[*reg].main;
                    if operand.reads() && (opcode.is_phi() || !range.meet_read(slot, block_start)) {
                        open.push(reg.index(), slot);
                    }
                    if operand.is_def() {
                        range.meet_def(slot);
                    }
                }
                Operand::Reg(operand) => flags |= operand.flags,
                Operand::RegMask(_) if self.mask_insts.last() != Some(&inst) => self.mask_insts.push(inst),
                _ => {}
            }
        }
        flags.contains(RegFlags::KILL)
    }

    /// Numbers the values of a range that a walk has built, and extends it to the open reads of number `index`.
    /// The last def is value 0, as in LLVM.
    #[inline]
    pub(super) fn close(&mut self, function: &Function, range: &mut LiveRange, open: &OpenReads, index: usize) {
        range.defs.reserve_exact(range.segments.len());
        for (number, segment) in range.segments.iter_mut().rev().enumerate() {
            segment.value = Value::new(number);
            range.defs.push(segment.start);
        }
        if open.of(index).next().is_some() && !range.is_empty() {
            self.extend(function, range, open.of(index), &[]);
        }
    }
}
