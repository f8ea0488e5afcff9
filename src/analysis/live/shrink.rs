//! Making ranges shorter: back to the uses that are left, or from a point on.

use smallvec::SmallVec;

use super::{LiveIntervals, LiveRange, Segment, SubRange, Value};
use crate::analysis::Slot;
use crate::mir::{Function, InstId, RegFlags, VReg};

impl LiveIntervals {
    /// Trims the interval of `reg` to its uses. Instructions whose defs have all become dead are added to `dead`.
    /// Returns whether the values may have fallen into unconnected groups.
    pub fn shrink_to_uses(&mut self, function: &mut Function, reg: VReg, dead: &mut Vec<InstId>) -> bool {
        self.mentions.prune(function, reg);
        let mut interval = std::mem::take(&mut self[reg]);
        for sub in interval.subranges.iter_mut() {
            self.shrink_subrange(function, reg, sub);
        }
        interval.remove_empty_subranges();
        let readers = self.mentions.candidates(function, reg).filter(|&inst| function.reads_vreg(inst, reg));
        let reads = readers.filter_map(|inst| read_at(&interval.main, self.slots.get(inst)?)).collect();
        self.trim(function, &mut interval.main, reads);
        self[reg] = interval;
        self.mark_dead_values(function, reg, dead)
    }

    /// Trims a subrange of `reg` to the uses of its lanes.
    pub fn shrink_subrange(&mut self, function: &Function, reg: VReg, sub: &mut SubRange) {
        let uses = self.mentions.operands(function, reg).filter(|(_, _, operand)| operand.is_use() && operand.reads());
        let reading = uses.filter(|(_, _, operand)| function.target.sub_lanes(operand.sub).overlaps(sub.lanes));
        let reads = reading.filter_map(|(inst, ..)| read_at(&sub.range, self.slots.get(inst)?)).collect();
        self.trim(function, &mut sub.range, reads);
        remove_dead_phis(&mut sub.range);
    }

    /// Keeps of `range` only the defs and the paths from them to `reads`.
    fn trim(&mut self, function: &Function, range: &mut LiveRange, mut reads: SmallVec<[(Slot, Value); 16]>) {
        let mut kept: SmallVec<[Segment; 16]> =
            range.used_values().map(|(value, def)| Segment { start: def, end: def.dead(), value }).collect();
        self.scratch.reset();
        while let Some((end, value)) = reads.pop() {
            let block = self.slots.block_at(end.just_before());
            let (block_start, def) = (self.slots.start(block), range.def(value));
            let start = if (block_start..end).contains(&def) { def } else { block_start };
            kept.push(Segment { start, end, value });
            if start != block_start || std::mem::replace(&mut self.scratch.state(block).seen_start, true) {
                continue;
            }
            for &pred in &function.blocks[block].preds {
                if !std::mem::replace(&mut self.scratch.state(pred).seen_end, true) {
                    let end = self.slots.end(pred);
                    reads.extend(range.value_before(end).map(|value| (end, value)));
                }
            }
        }
        kept.sort_unstable_by_key(|segment| segment.start);
        range.segments.clear();
        range.segments.extend_from_slice(&kept);
        range.fuse();
    }

    /// Flags the defs of `reg` that nothing reads as dead, and those that no value reaches as `undef`.
    /// Returns whether any value is dead.
    pub(super) fn mark_dead_values(&mut self, function: &mut Function, reg: VReg, dead: &mut Vec<InstId>) -> bool {
        let (range, tracks_lanes) = (&mut self.intervals[reg].main, function.tracks_lanes_of(reg));
        let mut found_dead = remove_dead_phis(range);
        for (_, def) in range.used_values() {
            let (Some(inst), Some(segment)) = (self.slots.inst_at(def), range.segment_at(def)) else { continue };
            if tracks_lanes && range.value_before(def).is_none() {
                for op in function.mentions_mut(inst, reg).filter(|op| op.is_def() && op.sub.is_some()) {
                    op.flags |= RegFlags::UNDEF;
                }
            }
            if segment.end == def.dead() {
                found_dead = true;
                for op in function.mentions_mut(inst, reg).filter(|op| op.is_def()) {
                    op.flags |= RegFlags::DEAD;
                }
                dead.extend(function.all_defs_dead(inst).then_some(inst));
            }
        }
        found_dead
    }

    /// Removes the value that is live at `from` from there on, along every path. The ends of what is removed are
    /// added to `ends`: extending the range to them makes it live there again, with whatever value then reaches.
    pub fn prune(&mut self, function: &Function, range: &mut LiveRange, from: Slot, ends: &mut Vec<Slot>) {
        let query = range.query(from);
        let Some(value) = query.value_out_or_dead else { return };
        self.scratch.reset();
        let mut pending: SmallVec<[_; 8]> = smallvec::smallvec![(self.slots.block_at(from), from, query.end)];
        while let Some((block, start, segment_end)) = pending.pop() {
            let end = segment_end.min(self.slots.end(block));
            range.remove_span(start, end);
            ends.push(end);
            for &successor in function.blocks[block].succs.iter().filter(|_| end == self.slots.end(block)) {
                let start = self.slots.start(successor);
                if !std::mem::replace(&mut self.scratch.state(successor).seen_start, true) {
                    let entering =
                        range.segment_at(start).filter(|segment| segment.value == value && range.def(value) != start);
                    pending.extend(entering.map(|segment| (successor, start, segment.end)));
                }
            }
        }
    }
}

/// The value that the instruction at `slot` reads, and how far it must live for that.
fn read_at(range: &LiveRange, slot: Slot) -> Option<(Slot, Value)> {
    let query = range.query(slot);
    Some((query.value_defined().map_or(slot.reg(), |defined| range.def(defined)), query.value_in?))
}

/// Returns whether there were any.
fn remove_dead_phis(range: &mut LiveRange) -> bool {
    let (LiveRange { segments, defs }, mut found) = (range, false);
    segments.retain(|segment| {
        let is_dead_phi = segment.start.is_base()
            && segment.end == segment.start.dead()
            && defs[segment.value.index()] == segment.start;
        if is_dead_phi {
            (defs[segment.value.index()], found) = (Slot::NONE, true);
        }
        !is_dead_phi
    });
    found
}
