//! Saying with kill flags and live-ins what the intervals knew.

use fixedbitset::FixedBitSet;

use crate::analysis::Slot;
use crate::analysis::live::{Interval, LiveIntervals, LiveRange};
use crate::mir::{Function, InstId, RegFlags, VReg};
use crate::target::{Lanes, PhysReg, SubIdx};

pub fn add_kill_flags(function: &mut Function, live: &mut LiveIntervals) {
    let target = function.target.target;
    let assigned = function.vregs.iter_enumerated().filter(|(reg, _)| !live[*reg].main.is_empty());
    let assigned: Vec<_> = assigned.filter_map(|(reg, info)| Some((reg, info.hint.phys()?))).collect();
    let regs: FixedBitSet = assigned.iter().map(|(_, reg)| usize::from(reg.0)).collect();
    let units = || regs.ones().flat_map(|reg| target.units(PhysReg(reg as u16)));
    live.watch_units(function, units());
    // A variable may live on in a register past the last read of that register by name.
    let units: FixedBitSet = units().map(|unit| usize::from(unit.0)).collect();
    let mut named = vec![LiveRange::default(); target.unit_count()];
    for (unit, range) in live.unit_ranges(function, |unit| units.contains(unit.0.into())) {
        named[usize::from(unit.0)] = range;
    }
    for (variable, reg) in assigned {
        for end in live[variable].main.segments.iter().map(|segment| segment.end).filter(|end| !end.is_base()) {
            let Some(inst) = live.slots.inst_at(end) else { continue };
            let spans_end = |range: &LiveRange| range.segment_at(end).is_some_and(|segment| segment.start < end);
            let is_kill = !target.units(reg).any(|unit| spans_end(&named[usize::from(unit.0)]))
                && (!function.target.tracks_lanes || ends_all_lanes(function, &live[variable], (inst, end), variable));
            if let Some(read) =
                function.mentions_mut(inst, variable).find(|op| is_kill && op.is_use() && !op.is_undef())
            {
                read.flags |= RegFlags::KILL;
            }
        }
    }
}

/// Whether `inst` reads only lanes that are the variable's own, and leaves none of them live.
fn ends_all_lanes(function: &Function, interval: &Interval, (inst, end): (InstId, Slot), variable: VReg) -> bool {
    let ends_here = |range: &LiveRange| range.segment_at(end.just_before()).is_some_and(|segment| segment.end == end);
    let ending = interval.subranges.iter().filter(|sub| ends_here(&sub.range)).map(|sub| sub.lanes).collect::<Lanes>();
    let mut operands = function.mentions(inst, variable);
    let is_replaced = operands.clone().any(|operand| operand.is_def() && operand.sub.is_none());
    let is_own = |sub| !interval.has_subranges() || ending.contains(function.operand_lanes(variable, sub));
    operands.all(|operand| operand.is_def() || is_own(operand.sub)) && (is_replaced || !interval.main.is_live_at(end))
}

/// Whether part `sub` of `variable` has its value after the instruction at `slot`.
pub fn is_there(function: &Function, live: &LiveIntervals, slot: Slot, variable: VReg, sub: SubIdx) -> bool {
    let lanes = live[variable].live_lanes(slot.dead()) | live[variable].live_lanes(slot.reg());
    live[variable].main.query(slot).value_out_or_dead.is_some() && lanes.overlaps(function.operand_lanes(variable, sub))
}

pub fn add_live_ins(function: &mut Function, live: &LiveIntervals) {
    for (variable, interval) in live.intervals.iter_enumerated() {
        let Some(reg) = function.vregs[variable].hint.phys() else { continue };
        let whole = (!interval.has_subranges()).then_some((Lanes::ALL, &interval.main));
        for (lanes, range) in interval.subranges.iter().map(|sub| (sub.lanes, &sub.range)).chain(whole) {
            for segment in &range.segments {
                let mut start = segment.start;
                while start < segment.end {
                    let block = live.slots.block_at(start);
                    function.blocks[block].live_ins.extend(start.is_base().then_some((reg, lanes)));
                    start = live.slots.end(block);
                }
            }
        }
    }
    sort_live_ins(function);
}

pub fn sort_live_ins(function: &mut Function) {
    for block in &mut function.blocks {
        block.live_ins.sort_unstable_by_key(|&(reg, _)| reg);
        block.live_ins.dedup_by(|later, earlier| {
            earlier.1 |= if later.0 == earlier.0 { later.1 } else { Lanes::NONE };
            later.0 == earlier.0
        });
    }
}
