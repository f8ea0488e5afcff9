//! Building many ranges in one walk over the code. Most reads follow a def in their own block, and need no search.

use fixedbitset::FixedBitSet;

use super::{LiveIntervals, LiveRange, Segment, Value};
use crate::analysis::{Chains, Slot};
use crate::mir::{Function, InstId, Operand, Reg, RegFlags, RegOperand, VReg};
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
        let reaching = self.segments[..].iter_mut().rev().find(|segment| segment.start < read);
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
        let mut unflagged = self.watched_units.clone();
        for unit in self.watched_units.ones().filter(|&unit| function.reserved.contains_unit(Unit(unit as u16))) {
            unflagged.remove(unit);
        }
        for position in 0..function.layout.len() {
            let block = function.layout[position];
            let (block_start, mut next) = (self.slots.start(block), function.blocks[block].first());
            while let Some(inst) = next {
                next = function.next(inst);
                match self.slots.get(inst).filter(|_| !function[inst].opcode.is_debug()) {
                    Some(base) => self.meet(function, (inst, base), block_start, &unflagged, &mut open),
                    None => {
                        self.has_debug_mentions |= function.regs(inst).any(|operand| operand.reg.virt().is_some());
                        self.mentions.note(function, inst);
                    }
                }
            }
        }
        open
    }

    /// `unflagged` are the units that lose their kill flags.
    #[inline(always)]
    fn meet(
        &mut self,
        function: &mut Function,
        (inst, base): (InstId, Slot),
        block_start: Slot,
        unflagged: &FixedBitSet,
        open: &mut OpenReads,
    ) {
        let (target, is_phi) = (function.target.target, function[inst].opcode.is_phi());
        let (ops, mut first_odd) = (function.ops_mut(inst), usize::MAX);
        for (index, operand) in ops.iter_mut().enumerate() {
            match operand {
                Operand::Reg(operand) => {
                    if is_phi || operand.is(RegFlags::EARLY_CLOBBER) {
                        first_odd = first_odd.min(index);
                    }
                    match operand.reg {
                        Reg::Virt(reg) => {
                            operand.flags -= RegFlags::KILL;
                            self.mentions.push_once(reg, inst);
                            if index < first_odd {
                                self.meet_operand((reg, operand), base.reg(), block_start, open);
                            }
                        }
                        Reg::Phys(reg) if operand.is(RegFlags::KILL) => {
                            let is_unflagged = target.units(reg).any(|unit| unflagged.contains(unit.0.into()));
                            operand.flags.set(RegFlags::KILL, !is_unflagged);
                        }
                        _ => {}
                    }
                }
                Operand::RegMask(_) if self.mask_insts.last() != Some(&inst) => self.mask_insts.push(inst),
                _ => {}
            }
        }
        // The operands of a phi, and those from an early clobber on, may have other slots than the usual one.
        for index in first_odd..ops.len() {
            if let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(reg), .. }) = &function.ops(inst)[index] {
                let slot = self.access_slot(function, inst, index);
                self.meet_operand((*reg, operand), slot, if is_phi { Slot::NONE } else { block_start }, open);
            }
        }
    }

    #[inline(always)]
    fn meet_operand(
        &mut self,
        (reg, operand): (VReg, &RegOperand),
        slot: Slot,
        block_start: Slot,
        open: &mut OpenReads,
    ) {
        let range = &mut self.intervals[reg].main;
        if operand.reads() && !range.meet_read(slot, block_start) {
            open.push(reg.index(), slot);
        }
        if operand.is_def() {
            range.meet_def(slot);
        }
    }

    /// Numbers the values of a range that a walk has built, and extends it to the open reads of number `index`.
    /// The last def is value 0, as in LLVM.
    #[inline]
    pub(super) fn close(&mut self, function: &Function, range: &mut LiveRange, open: &OpenReads, index: usize) {
        if range.segments.len() > range.defs.inline_size() {
            range.defs.reserve_exact(range.segments.len());
        }
        for (number, segment) in range.segments.iter_mut().rev().enumerate() {
            segment.value = Value::new(number);
            range.defs.push(segment.start);
        }
        if open.of(index).next().is_some() && !range.is_empty() {
            self.extend_fresh(function, range, open.of(index));
        }
    }
}
