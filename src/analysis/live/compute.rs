//! Computing the interval of one register from the code.

use smallvec::SmallVec;

use super::{Interval, LiveIntervals, LiveRange, Segment, SubRange, Value};
use crate::analysis::Slot;
use crate::mir::{Function, InstId, RegFlags, RegOperand, VReg};
use crate::target::Lanes;

/// An operand of the register, with the slot at which it reads or writes.
#[derive(Clone, Copy)]
struct Access {
    slot: Slot,
    operand: RegOperand,
    lanes: Lanes,
}

type Accesses = SmallVec<[Access; 8]>;

impl LiveIntervals {
    /// Replaces the interval of `reg` by what the code says, and clears the kill flags of `reg`.
    pub fn recompute(&mut self, function: &mut Function, reg: VReg) {
        let accesses = self.accesses(function, reg);
        if accesses.iter().any(|access| access.operand.is(RegFlags::KILL)) {
            self.mentions.update(function, reg, |_, operand| operand.flags -= RegFlags::KILL);
        }
        if let Some(main) = self.local_range(&accesses) {
            self[reg] = Interval { main, subranges: Vec::new() };
            return;
        }
        let mut interval = Interval::default();
        let is_partial =
            |access: &Access| access.operand.sub.is_some() && (access.operand.is_def() || access.operand.reads());
        if function.target.tracks_lanes && function.tracks_lanes_of(reg) && accesses.iter().any(is_partial) {
            for lanes in lane_groups(&accesses) {
                let range = self.range_of(function, reg, &accesses, Some(lanes));
                interval.subranges.extend((!range.is_empty()).then_some(SubRange { lanes, range }));
            }
        }
        interval.main = self.range_of(function, reg, &accesses, None);
        number_by_subranges(&mut interval);
        self[reg] = interval;
    }

    /// The range of the commonest kind of register: defined once, never named in part, and read later in that block.
    fn local_range(&self, accesses: &[Access]) -> Option<LiveRange> {
        let (def, uses) =
            accesses.split_first().filter(|(def, _)| def.operand.is_def() && def.operand.sub.is_none())?;
        let (block_end, mut end) = (self.slots.end(self.slots.block_at(def.slot)), def.slot.dead());
        for Access { slot, operand, .. } in uses {
            if operand.is_def()
                || operand.sub.is_some()
                || !operand.reads()
                || !(def.slot.dead()..block_end).contains(slot)
            {
                return None;
            }
            end = end.max(*slot);
        }
        let mut range = LiveRange::default();
        let value = range.add_value(def.slot);
        range.segments.push(Segment { start: def.slot, end, value });
        Some(range)
    }

    /// The sorted slots at which an `undef` def of other lanes leaves some of `lanes` undefined.
    pub fn undefs(&self, function: &Function, reg: VReg, lanes: Lanes) -> SmallVec<[Slot; 4]> {
        undefs_of(function, reg, &self.accesses(function, reg), lanes)
    }

    fn accesses(&self, function: &Function, reg: VReg) -> Accesses {
        let mut accesses = Accesses::new();
        for inst in self.mentions.candidates(function, reg).filter(|&inst| !function[inst].opcode.is_debug()) {
            let Some(base) = self.slots.get(inst) else { continue };
            for (index, operand) in function.ops(inst).iter().enumerate() {
                let Some(&operand) = operand.as_reg().filter(|operand| operand.reg == reg.into()) else { continue };
                let is_plain = operand.tied_to().is_none()
                    && !operand.is(RegFlags::EARLY_CLOBBER)
                    && !function[inst].opcode.is_phi();
                let slot = if is_plain { base.reg() } else { self.access_slot(function, inst, index) };
                accesses.push(Access { slot, operand, lanes: function.operand_lanes(reg, operand.sub) });
            }
        }
        accesses
    }

    /// A phi reads at the end of the predecessor. A use tied to an early clobber ends where that is written.
    pub(super) fn access_slot(&self, function: &Function, inst: InstId, index: usize) -> Slot {
        let operand = function.reg_op(inst, index);
        if operand.is_use()
            && function[inst].opcode.is_phi()
            && let Some(pred) = function.ops(inst).get(index + 1).and_then(|pred| pred.as_block())
        {
            return self.slots.end(pred);
        }
        let written = operand.tied_to().filter(|_| operand.is_use()).map_or(operand, |def| function.reg_op(inst, def));
        self.slots.of(inst).def(written.is_def() && written.is(RegFlags::EARLY_CLOBBER))
    }

    /// The subrange of `lanes`, or the main range. There, a def that keeps other lanes also reads.
    fn range_of(&mut self, function: &Function, reg: VReg, accesses: &[Access], lanes: Option<Lanes>) -> LiveRange {
        let (mut defs, mut reads) = (SmallVec::<[Slot; 16]>::new(), SmallVec::<[Slot; 16]>::new());
        for access in accesses.iter().filter(|access| lanes.is_none_or(|lanes| access.lanes.overlaps(lanes))) {
            if access.operand.is_def() {
                defs.push(access.slot);
            }
            if access.operand.reads() && (lanes.is_none() || access.operand.is_use()) {
                reads.push(access.slot);
            }
        }
        let mut range = with_dead_defs(defs.into_iter());
        if !range.is_empty() {
            let undefs = undefs_of(function, reg, accesses, lanes.unwrap_or(Lanes::ALL));
            self.extend(function, &mut range, reads, &undefs);
        }
        range
    }
}

/// A range with a value at each of `defs`. The last def is value 0, as in LLVM.
fn with_dead_defs(defs: impl Iterator<Item = Slot>) -> LiveRange {
    let mut range = LiveRange { defs: defs.collect(), ..LiveRange::default() };
    range.defs.sort_unstable();
    range.defs.dedup_by_key(|def| def.base());
    range.defs.reverse();
    range.segments = range
        .values()
        .rev()
        .map(|value| Segment { start: range.def(value), end: range.def(value).dead(), value })
        .collect();
    range
}

/// Numbers the defs of the main range in the order in which the subranges are printed, as LLVM does.
fn number_by_subranges(interval: &mut Interval) {
    if !interval.has_subranges() {
        return;
    }
    let main = &interval.main;
    let defs = interval.subranges.iter().rev().flat_map(|sub| &sub.range.defs).filter(|def| !def.is_base());
    let order: SmallVec<[Value; 16]> = defs.filter_map(|&def| main.value_at(def)).chain(main.values()).collect();
    interval.main.renumber_values(order);
}

/// The coarsest groups of lanes that no operand divides.
fn lane_groups(accesses: &[Access]) -> impl Iterator<Item = Lanes> {
    let defs = accesses.iter().rev().filter(|access| access.operand.is_def());
    let uses = accesses.iter().filter(|access| access.operand.is_use() && access.operand.reads());
    let mut groups = SmallVec::<[Lanes; 8]>::new();
    for access in defs.chain(uses) {
        if groups.contains(&access.lanes) {
            continue;
        }
        let mut missing = access.lanes;
        for index in (0..groups.len()).rev() {
            let shared = groups[index] & access.lanes;
            missing &= !shared;
            if shared.any() && shared != groups[index] {
                groups[index] &= !shared;
                groups.push(shared);
            }
        }
        groups.extend(missing.any().then_some(missing));
    }
    groups.into_iter()
}

fn undefs_of(function: &Function, reg: VReg, accesses: &[Access], lanes: Lanes) -> SmallVec<[Slot; 4]> {
    let leaves_undefined = |access: &&Access| {
        access.operand.is_def() && access.operand.is_undef() && (function.lanes_of(reg) & !access.lanes).overlaps(lanes)
    };
    let mut undefs: SmallVec<_> = accesses.iter().filter(leaves_undefined).map(|access| access.slot).collect();
    undefs.sort_unstable();
    undefs
}
