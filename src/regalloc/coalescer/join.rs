//! Joining two virtual registers: first the verdict, on the main ranges and on every lane, then the change.
//!
//! The main ranges are merged in place. Subranges are not merged at all: they are computed anew from the joined
//! code, so they cannot disagree with it.

use smallvec::SmallVec;

use super::pair::{Move, Part, VirtualPair};
use super::resolve::{Fate, GONE, KEPT, Resolution, Resolver};
use super::{Coalescer, Outcome};
use crate::analysis::Slot;
use crate::analysis::live::{LiveRange, Segment, Value};
use crate::mir::{Function, InstId, Reg, RegFlags, VReg, print};
use crate::pass::trace;
use crate::target::{Lanes, Opcode, SubIdx};

type Merged = SmallVec<[(usize, Value); 8]>;

/// A join that is under way. The main ranges are out of the intervals.
struct Joining {
    regs: [VReg; 2],
    /// Whether the register is all of the merged one.
    is_whole: [bool; 2],
    ranges: [LiveRange; 2],
    fates: [Vec<Fate>; 2],
    /// The points that the merged range must be extended to, after the cuts.
    ends: Vec<Slot>,
    /// Other registers that erased copies read.
    bystanders: SmallVec<[VReg; 2]>,
    /// An erased instruction leaves the merged range too long or without a def.
    is_inexact: bool,
}

impl Joining {
    /// The values that the join does something to.
    fn affected(&self) -> Merged {
        let mut affected = Merged::new();
        for side in [KEPT, GONE] {
            for (fate, value) in self.fates[side].iter().zip(self.ranges[side].values()) {
                if fate.resolution != Resolution::Keep || fate.is_cut {
                    affected.push((side, value));
                }
            }
        }
        affected
    }
}

impl Coalescer<'_, '_, '_> {
    /// `None`, with nothing changed, if the registers interfere.
    pub(super) fn join(&mut self, copy: InstId, moved: Move, pair: &VirtualPair) -> Option<Outcome> {
        let is_tracing = self.context.decisions.is_tracing;
        if is_tracing {
            self.announce(pair);
        }
        if self.is_too_costly(pair.kept.reg) || self.is_too_costly(pair.gone.reg) {
            trace!(self.context.decisions, "\t\tAn interval is large, and has been tried too often.");
            return None;
        }
        let reason = |function: &Function| {
            let (kept, gone, class) = (pair.kept.reg, pair.gone.reg, function.target.class_name(pair.class));
            format!("{kept} and {gone} never hold different values at once, and fit one register of {class}")
        };
        // The trace has a line for the fate of each value, which only the resolver gives.
        if !is_tracing && let Some(values) = self.abutting_values(copy, pair) {
            return self.refusal("join", copy, reason).or_else(|| {
                self.merge_abutting(copy, pair, values);
                Some(Outcome::Removed)
            });
        }
        let ranges = [&self.live[pair.kept.reg].main, &self.live[pair.gone.reg].main];
        let is_partial = moved.is_partial();
        let mut resolver = Resolver::new(self.function, &self.live, pair, is_partial, ranges, &mut self.sides);
        let is_possible = resolver.resolve();
        if self.context.decisions.is_tracing {
            self.context.decisions.log += &resolver.explain("\t\t");
        }
        let merged = resolver.merged;
        if !is_possible || !self.lanes_agree(pair, is_partial) {
            return None;
        }
        self.refusal("join", copy, reason).or_else(|| {
            self.merge(pair, &merged);
            trace!(self.context.decisions, "\tJoined: {} {}", pair.kept.reg, self.live[pair.kept.reg]);
            Some(Outcome::Removed)
        })
    }

    fn announce(&mut self, pair: &VirtualPair) {
        let name = |part: Part| {
            print::reg(self.function, part.reg, SubIdx::NONE)
                + &match part.sub {
                    SubIdx::NONE => String::new(),
                    sub => format!(" as {}", self.function.target.sub_name(sub)),
                }
        };
        trace!(
            self.context.decisions,
            "\tConsidering merging {} into {}, in {}",
            name(pair.gone),
            name(pair.kept),
            self.function.target.class_title(pair.class)
        );
        for part in [pair.kept, pair.gone] {
            trace!(self.context.decisions, "\t\t{} {}", part.reg, self.live[part.reg]);
        }
    }

    /// Each try costs time in proportion to the interval, so a large one gets a limited number.
    #[inline]
    fn is_too_costly(&mut self, reg: VReg) -> bool {
        if self.live[reg].main.defs.len() < self.context.tuning.large_interval_size_threshold {
            return false;
        }
        let tries = self.large_interval_tries.entry(reg).or_default();
        *tries = tries.saturating_add(1);
        *tries > self.context.tuning.large_interval_freq_threshold
    }

    #[inline]
    pub(super) fn needs_subranges(&self, pair: &VirtualPair) -> bool {
        let has_parts = pair.gone.sub.is_some() && self.function.tracks_lanes_of_class(pair.class);
        has_parts || self.live[pair.kept.reg].has_subranges() || self.live[pair.gone.reg].has_subranges()
    }

    /// Resolves each group of lanes that both registers have.
    fn lanes_agree(&mut self, pair: &VirtualPair, is_partial: bool) -> bool {
        if !self.needs_subranges(pair) {
            return true;
        }
        let (function, live) = (&*self.function, &self.live);
        // Lanes cannot clash where the main ranges never meet. The trace shows them all the same.
        if !self.context.decisions.is_tracing && !live[pair.kept.reg].main.overlaps_range(&live[pair.gone.reg].main) {
            return true;
        }
        let lane_ranges = |part: Part| -> SmallVec<[(Lanes, &LiveRange); 8]> {
            let (interval, target) = (&live[part.reg], &function.target);
            let whole = (target.sub_lanes(part.sub) & target.class_lanes(pair.class), &interval.main);
            let subranges = interval.subranges.iter().map(|sub| (target.widen_lanes(part.sub, sub.lanes), &sub.range));
            subranges.chain((!interval.has_subranges()).then_some(whole)).collect()
        };
        let (of_kept, of_gone, mut fates) = (lane_ranges(pair.kept), lane_ranges(pair.gone), Default::default());
        let both = of_kept.iter().flat_map(|kept| of_gone.iter().map(|gone| (kept.0 & gone.0, [kept.1, gone.1])));
        both.filter(|(lanes, _)| lanes.any()).all(|(lanes, ranges)| {
            let mut resolver =
                Resolver { is_lane: true, ..Resolver::new(function, live, pair, is_partial, ranges, &mut fates) };
            let is_possible = resolver.resolve();
            trace!(self.context.decisions, "\t\tL{lanes}\n{}", resolver.explain("\t\t\t").trim_end());
            is_possible
        })
    }

    fn merge(&mut self, pair: &VirtualPair, merged: &Merged) {
        let (regs, needs_subranges) = ([pair.kept.reg, pair.gone.reg], self.needs_subranges(pair));
        let isolated = if needs_subranges { self.isolated_defs(pair) } else { Vec::new() };
        let mut joining = Joining {
            regs,
            is_whole: [pair.kept.sub.is_none(), pair.gone.sub.is_none()],
            ranges: regs.map(|reg| std::mem::take(&mut self.live[reg]).main),
            fates: std::mem::take(&mut self.sides),
            ends: Vec::new(),
            bystanders: SmallVec::new(),
            is_inexact: needs_subranges,
        };
        let affected = joining.affected();
        for &(side, value) in affected.iter() {
            self.cut(&mut joining, side, value);
        }
        if self.has_debug_values {
            for side in [KEPT, GONE] {
                let is_kept = |value: Value| {
                    matches!(joining.fates[side][value.index()].resolution, Resolution::Keep | Resolution::Erase)
                };
                self.drop_misleading_debug_values(regs[side], [side, 1 - side].map(|it| &joining.ranges[it]), is_kept);
            }
        }
        for &(side, value) in &affected {
            if joining.fates[side][value.index()].resolution == Resolution::Erase {
                self.erase_def(&mut joining, side, value);
            }
        }
        let mut range = union(&joining, merged);
        if !joining.ends.is_empty() {
            self.live.extend(self.function, &mut range, joining.ends.drain(..), &[]);
        }
        self.live[pair.kept.reg].main = range;

        self.unite_operands(pair);
        for (inst, index) in isolated {
            self.function.reg_op_mut(inst, index).flags |= RegFlags::UNDEF;
        }
        if self.has_bundles {
            self.chain_bundled_defs(pair.kept.reg);
        }
        for &(side, value) in &affected {
            if joining.fates[side][value.index()].is_superseded_implicit_def() {
                self.erase_spare_def(&mut joining, side, value);
            }
        }
        self.sides = joining.fates;
        for reg in joining.bystanders.into_iter().rev() {
            self.repair_or_shrink(reg);
        }
        if joining.is_inexact {
            self.repair(pair.kept.reg);
        } else if self.stale.contains(&pair.gone.reg) {
            self.shrink(pair.kept.reg);
        }
    }

    /// Makes the operands of both registers name the merged one, whose main range is complete.
    #[inline]
    pub(super) fn unite_operands(&mut self, pair: &VirtualPair) {
        self.function.set_class(pair.kept.reg, pair.class);
        self.note_constraint(pair.kept.reg, pair.class);
        if pair.kept.sub.is_some() {
            self.move_operands(pair.kept.reg, pair.kept.reg, pair.kept.sub);
        }
        self.move_operands(pair.gone.reg, pair.kept.reg, pair.gone.sub);
    }

    /// The partial defs of the kept register at which neither register has any other lane live.
    fn isolated_defs(&self, pair: &VirtualPair) -> Vec<(InstId, usize)> {
        let target = &self.function.target;
        let has_others = |part: Part, written: Lanes, slot: Slot| {
            let interval = &self.live[part.reg];
            if !interval.has_subranges() {
                let all = target.sub_lanes(part.sub) & target.class_lanes(pair.class);
                return !written.contains(all) && interval.main.is_live_at(slot);
            }
            let mut others =
                interval.subranges.iter().filter(|sub| !written.contains(target.widen_lanes(part.sub, sub.lanes)));
            others.any(|sub| sub.range.is_live_at(slot))
        };
        let operands = self.live.mentions.operands(self.function, pair.kept.reg);
        let isolated = operands.filter(|&(inst, _, operand)| {
            let is_alone = |slot| {
                let written = target.sub_lanes(target.compose(pair.kept.sub, operand.sub));
                !has_others(pair.kept, written, slot) && !has_others(pair.gone, written, slot)
            };
            operand.is_def() && operand.reads() && self.live.slots.get(inst).is_some_and(is_alone)
        });
        isolated.map(|(inst, index, _)| (inst, index)).collect()
    }

    /// An erased copy may have defined a bystander as well as read it.
    fn repair_or_shrink(&mut self, reg: VReg) {
        let has_lost_def =
            self.live[reg].main.used_values().any(|(_, def)| !def.is_base() && self.live.slots.inst_at(def).is_none());
        if has_lost_def { self.repair(reg) } else { self.shrink(reg) }
    }

    /// Where one value takes over from another, the ranges cannot simply be laid over each other. The old value is
    /// cut off there, and the merged range is later extended to where that was live.
    fn cut(&mut self, joining: &mut Joining, side: usize, value: Value) {
        let (fate, def) = (joining.fates[side][value.index()], joining.ranges[side].def(value));
        match (fate.resolution, fate.other) {
            (Resolution::Replace, Some(replaced)) => {
                self.live.prune(self.function, &mut joining.ranges[1 - side], def, &mut joining.ends);
                let Some(inst) = self.live.slots.inst_at(def) else { return };
                let replaced = joining.fates[1 - side][replaced.index()];
                // An early clobber ends the old value before its own instruction has read that.
                joining.is_inexact |= def.is_early();
                let keeps_lanes = !(replaced.is_spare_implicit_def && replaced.resolution == Resolution::Keep);
                for member in self.function.bundle(inst).collect::<SmallVec<[InstId; 2]>>() {
                    for operand in
                        self.function.mentions_mut(member, joining.regs[side]).filter(|operand| operand.is_def())
                    {
                        // A def of all lanes reads none, so the old value need not reach it.
                        joining.is_inexact |= operand.sub.is_none() && joining.is_whole[side];
                        operand.flags -= if keeps_lanes { RegFlags::DEAD | RegFlags::UNDEF } else { RegFlags::DEAD };
                    }
                }
                joining.ends.extend(keeps_lanes.then_some(def));
            }
            (Resolution::Erase | Resolution::Merge, _) if copies_cut_value(&mut joining.fates, side, value) => {
                self.live.prune(self.function, &mut joining.ranges[side], def, &mut joining.ends);
            }
            _ => {}
        }
    }

    /// A debug value of one register must not come to show a value of the other. `is_kept` says which of its own values
    /// the merged register still holds.
    pub(super) fn drop_misleading_debug_values(
        &mut self,
        reg: VReg,
        [own, other]: [&LiveRange; 2],
        is_kept: impl Fn(Value) -> bool,
    ) {
        let function = &*self.function;
        let misleads = |&inst: &InstId| {
            let slot = self.live.slots.after(function, inst);
            other.value_before(slot).is_some() && !own.value_before(slot).is_some_and(&is_kept)
        };
        let mentions = self.live.mentions.candidates(function, reg);
        let debug_values =
            mentions.filter(|&inst| function[inst].opcode.is_debug() && function.mentions(inst, reg).next().is_some());
        for inst in debug_values.filter(misleads).collect::<Vec<_>>() {
            for operand in self.function.regs_mut(inst) {
                (operand.reg, operand.sub) = (Reg::None, SubIdx::NONE);
            }
        }
    }

    /// An `IMPLICIT_DEF` that another value takes over from goes, unless the register needs its def on the way to a
    /// phi.
    fn erase_spare_def(&mut self, joining: &mut Joining, side: usize, value: Value) {
        let (fate, reg) = (joining.fates[side][value.index()], joining.regs[KEPT]);
        let merged = Value::from_raw(fate.merged);
        joining.is_inexact = true;
        if fate.is_partial {
            // The lanes that it keeps reach its readers from the def before.
            self.erase_def(joining, side, value);
        } else if !self.live.feeds_phi(self.function, &self.live[reg].main, merged) {
            self.mark_reads_undefined(reg, merged);
            self.erase_def(joining, side, value);
        }
    }

    fn erase_def(&mut self, joining: &mut Joining, side: usize, value: Value) {
        let Some(inst) = self.live.slots.inst_at(joining.ranges[side].def(value)) else { return };
        joining.is_inexact |=
            self.function[inst].opcode == Opcode::IMPLICIT_DEF || self.function.reg_op(inst, 0).is(RegFlags::DEAD);
        let others =
            self.function.regs(inst).filter_map(|operand| operand.reg.virt()).filter(|reg| !joining.regs.contains(reg));
        joining.bystanders.extend(others);
        trace!(
            self.context.decisions,
            "\t\terased:\t{}\t{}",
            self.live.slots.of(inst),
            print::inst(self.function, inst)
        );
        self.live.erase(self.function, inst);
    }
}

/// Whether a value is, through any number of erased copies, one that is cut somewhere. Its segments may then hold
/// the value that took over.
fn copies_cut_value(fates: &mut [Vec<Fate>; 2], side: usize, value: Value) -> bool {
    let source = |&(side, value): &(usize, Value)| {
        let fate = fates[side][value.index()];
        fate.other
            .filter(|_| !fate.is_cut && matches!(fate.resolution, Resolution::Erase | Resolution::Merge))
            .map(|other| (1 - side, other))
    };
    let is_cut =
        std::iter::successors(Some((side, value)), source).any(|(side, value)| fates[side][value.index()].is_cut);
    fates[side][value.index()].is_cut = is_cut;
    is_cut
}

/// Both ranges as one, with the values renumbered.
fn union(joining: &Joining, merged: &Merged) -> LiveRange {
    let [of_kept, of_gone] = [KEPT, GONE].map(|side| &joining.ranges[side].segments[..]);
    let defs = joining.ranges.each_ref().map(|range| &range.defs[..]);
    let defs: Vec<Slot> = merged.iter().map(|&(side, value)| defs[side][value.index()]).collect();
    let mut segments: Vec<Segment> = Vec::with_capacity(of_kept.len() + of_gone.len());
    let mut add = |side: usize, segment: &Segment| {
        let value = Value::from_raw(joining.fates[side][segment.value.index()].merged);
        match segments.last_mut().filter(|last| last.value == value && segment.start <= last.end) {
            Some(last) => last.end = last.end.max(segment.end),
            None => segments.push(Segment { value, ..*segment }),
        }
    };
    let mut of_gone = of_gone.iter().peekable();
    for segment in of_kept {
        while let Some(earlier) = of_gone.next_if(|other| other.start < segment.start) {
            add(GONE, earlier);
        }
        add(KEPT, segment);
    }
    for segment in of_gone {
        add(GONE, segment);
    }
    LiveRange { segments: SmallVec::from_vec(segments), defs: SmallVec::from_vec(defs) }
}
