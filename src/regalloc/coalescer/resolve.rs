//! Whether two live ranges can be one, decided value by value. Nothing here changes the function.
//!
//! Two ranges may overlap where they hold the same value, or where they use different lanes. So each def is
//! compared with the value that the other register has there, and gets a [`Resolution`].

use std::fmt;

use smallvec::SmallVec;

use super::pair::{Part, VirtualPair};
use crate::analysis::Slot;
use crate::analysis::live::{LiveIntervals, LiveRange, Query, Value};
use crate::mir::{Function, InstId, VReg};
use crate::target::{Lanes, Opcode};

/// The sides of a join, as indexes.
pub const KEPT: usize = 0;
pub const GONE: usize = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resolution {
    /// The other register holds nothing here. The value stays as it is.
    #[default]
    Keep,
    /// The other register already holds this value, or the value is undefined. Its def goes.
    Erase,
    /// Both registers get a value at this instruction or block. The two become one.
    Merge,
    /// The def overwrites only lanes of the other value that nothing reads. It takes over from there.
    Replace,
    /// The def overwrites defined lanes. It becomes `Replace` if the rest of the block does not read them.
    Unresolved,
    Impossible,
}

impl fmt::Display for Resolution {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Untouched,
    /// Waiting for the values that it depends on.
    Started,
    Done,
}

/// What the join does with one value. Lanes are those of the merged register.
#[derive(Clone, Copy, Default)]
pub struct Fate {
    progress: Progress,
    pub resolution: Resolution,
    /// The value of the other register that is live or defined at this one's def.
    pub other: Option<Value>,
    /// Its number in the merged range.
    pub merged: u32,
    has_own_number: bool,
    written: Lanes,
    /// The lanes that hold something after the def.
    valid: Lanes,
    /// The def keeps the other lanes of an earlier value.
    pub is_partial: bool,
    /// The def is an `IMPLICIT_DEF` that no other block needs.
    pub is_spare_implicit_def: bool,
    /// A value of the other register replaces this one somewhere, or the one that this is a copy of.
    pub is_cut: bool,
    /// An instruction of the other register overwrites lanes of it that nothing reads.
    is_spoiled: bool,
}

impl Fate {
    fn is_known(&self) -> bool {
        self.is_decided() || self.has_own_number
    }

    fn is_decided(&self) -> bool {
        self.progress == Progress::Done
    }

    pub fn is_superseded_implicit_def(&self) -> bool {
        self.resolution == Resolution::Keep && self.is_spare_implicit_def && self.is_cut
    }
}

pub struct Resolver<'r> {
    pub function: &'r Function<'r>,
    pub live: &'r LiveIntervals,
    pub pair: &'r VirtualPair,
    /// Whether the copy names a subregister.
    pub is_partial: bool,
    pub ranges: [&'r LiveRange; 2],
    /// The ranges are subranges, of lanes that the main ranges have been found to share without harm.
    pub is_lane: bool,
    pub fates: &'r mut [Vec<Fate>; 2],
    /// The side and value behind each value of the merged range.
    pub merged: SmallVec<[(usize, Value); 8]>,
    /// The values that are erased because the other register holds a copy of the same original.
    pub identical: Vec<(usize, Value)>,
}

impl<'r> Resolver<'r> {
    /// For the main ranges.
    pub fn new(
        function: &'r Function,
        live: &'r LiveIntervals,
        pair: &'r VirtualPair,
        is_partial: bool,
        ranges: [&'r LiveRange; 2],
        fates: &'r mut [Vec<Fate>; 2],
    ) -> Self {
        Resolver {
            function,
            live,
            pair,
            is_partial,
            ranges,
            is_lane: false,
            fates,
            merged: SmallVec::new(),
            identical: Vec::new(),
        }
    }

    /// Fills in `fates` and `merged`. False if the ranges interfere.
    pub fn resolve(&mut self) -> bool {
        for side in [KEPT, GONE] {
            self.fates[side].clear();
            self.fates[side].resize(self.ranges[side].defs.len(), Fate::default());
        }
        let settles = |this: &mut Self, side: usize| {
            this.ranges[side]
                .values()
                .all(|value| this.fate(side, value).resolution != Resolution::Unresolved || this.settle(side, value))
        };
        self.decide_all(KEPT)
            && self.decide_all(GONE)
            && settles(self, KEPT)
            && settles(self, GONE)
            && self.identical_values_are_whole()
    }

    /// A copy from a third register can go if the other side holds the same value, but only if the join leaves all of
    /// that value there. The copy does not read it, so nothing else keeps its lanes from being overwritten.
    fn identical_values_are_whole(&mut self) -> bool {
        for (side, value) in std::mem::take(&mut self.identical) {
            let fate = *self.fate(side, value);
            if fate.other.is_some_and(|rival| self.fate(1 - side, rival).is_spoiled) {
                self.fate(side, value).resolution = Resolution::Impossible;
                return false;
            }
        }
        true
    }

    /// Most values of a long interval lie far from the other. They are kept without a look at their instructions,
    /// unless another value turns out to depend on them.
    fn decide_all(&mut self, side: usize) -> bool {
        let (range, other) = (self.ranges[side], self.ranges[1 - side]);
        let span =
            other.segments.first().zip(other.segments.last()).map(|(first, last)| first.start.base()..=last.end.dead());
        self.merged.reserve(range.defs.len());
        range.values().all(|value| {
            let def = range.def(value);
            if span.as_ref().is_some_and(|span| span.contains(&def)) && other.overlaps(def.base(), def.dead()) {
                return self.decide(side, value);
            }
            self.number(side, value);
            true
        })
    }

    /// Gives a value a place of its own in the merged range.
    #[inline]
    fn number(&mut self, side: usize, value: Value) -> u32 {
        let fate = &mut self.fates[side][value.index()];
        if !std::mem::replace(&mut fate.has_own_number, true) {
            fate.merged = self.merged.len() as u32;
            self.merged.push((side, value));
        }
        fate.merged
    }

    fn part(&self, side: usize) -> Part {
        if side == KEPT { self.pair.kept } else { self.pair.gone }
    }

    fn fate(&mut self, side: usize, value: Value) -> &mut Fate {
        &mut self.fates[side][value.index()]
    }

    /// Decides a value after those that it depends on, whose defs dominate its own.
    fn decide(&mut self, side: usize, value: Value) -> bool {
        let (mut stack, mut next) = (SmallVec::<[(usize, Value); 8]>::new(), Some((side, value)));
        while let Some((side, value)) = next.take().or_else(|| stack.pop()) {
            if self.fate(side, value).is_decided() {
                continue;
            }
            let def = self.ranges[side].def(value);
            let there = (def != Slot::NONE).then(|| self.ranges[1 - side].query(def));
            let earlier = self.start(side, value);
            let rival = there.and_then(|there| match there.value_defined() {
                Some(twin) => Some(twin).filter(|&twin| self.ranges[1 - side].def(twin) < def),
                None => there.value_in,
            });
            let open = |side: usize, value: Option<Value>| {
                Some((side, value.filter(|value| !self.fates[side][value.index()].is_decided())?))
            };
            match open(side, earlier).or_else(|| open(1 - side, rival)) {
                // Only unreachable code can make values depend on each other in a circle.
                Some((side, value)) if self.fate(side, value).progress == Progress::Started => return false,
                Some(needed) => {
                    stack.push((side, value));
                    next = Some(needed);
                }
                None if self.finish(side, value, earlier, there) == Resolution::Impossible => return false,
                None => {}
            }
        }
        true
    }

    /// Finds the lanes that the def writes. Returns the value whose other lanes it keeps.
    fn start(&mut self, side: usize, value: Value) -> Option<Value> {
        let (part, def, target) = (self.part(side), self.ranges[side].def(value), &self.function.target);
        let mut fate = Fate {
            progress: Progress::Started,
            written: target.sub_lanes(part.sub),
            ..self.fates[side][value.index()]
        };
        if let Some(inst) = self.def_inst(def) {
            fate.is_spare_implicit_def = self.function[inst].opcode == Opcode::IMPLICIT_DEF;
            fate.written = Lanes::NONE;
            for member in self.function.bundle(inst) {
                for operand in self.function.mentions(member, part.reg).filter(|operand| operand.is_def()) {
                    fate.written |= target.sub_lanes(target.compose(part.sub, operand.sub));
                    fate.is_partial |= operand.reads() && !self.is_lane;
                }
            }
        }
        fate.valid = if self.is_lane && fate.is_spare_implicit_def { Lanes::NONE } else { fate.written };
        *self.fate(side, value) = fate;
        if fate.is_partial { self.ranges[side].query(def).value_in } else { None }
    }

    fn def_inst(&self, def: Slot) -> Option<InstId> {
        if def == Slot::NONE || def.is_base() { None } else { self.live.slots.inst_at(def) }
    }

    fn finish(&mut self, side: usize, value: Value, earlier: Option<Value>, there: Option<Query>) -> Resolution {
        let inherited = earlier.map_or(Lanes::NONE, |earlier| self.fate(side, earlier).valid);
        self.fate(side, value).valid |= inherited;
        let other = there.and_then(|there| there.value_defined().or(there.value_in));
        let resolution = match there.zip(other) {
            None => Resolution::Keep,
            Some((there, twin)) if there.value_defined().is_some() => self.against_twin(side, value, twin, there),
            Some((there, rival)) => self.against_live_value(side, value, rival, there),
        };
        let merged = match (resolution, other) {
            (Resolution::Erase | Resolution::Merge, Some(other)) => self.fate(1 - side, other).merged,
            _ => self.number(side, value),
        };
        if let (Resolution::Replace | Resolution::Unresolved, Some(other)) = (resolution, other) {
            let (written, is_phi) = (self.fate(side, value).written, self.ranges[side].def(value).is_base());
            let rival = self.fate(1 - side, other);
            rival.is_cut = true;
            rival.is_spoiled |= !is_phi && written.overlaps(rival.valid);
        }
        let fate = self.fate(side, value);
        *fate = Fate { progress: Progress::Done, resolution, other, merged, ..*fate };
        resolution
    }

    /// The other register gets `twin` at the same instruction or block. The first to be decided is kept.
    fn against_twin(&mut self, side: usize, value: Value, twin: Value, there: Query) -> Resolution {
        let def = self.ranges[side].def(value);
        let twin_fate = *self.fate(1 - side, twin);
        if def < self.ranges[1 - side].def(twin) && there.value_in.is_some() {
            Resolution::Impossible // An early clobber of what the instruction still has to read.
        } else if !twin_fate.is_decided() {
            Resolution::Keep
        } else if def.is_base() || !self.fate(side, value).valid.overlaps(twin_fate.valid) {
            Resolution::Merge
        } else {
            Resolution::Impossible
        }
    }

    /// The other register holds `rival` when the def is reached.
    fn against_live_value(&mut self, side: usize, value: Value, rival: Value, there: Query) -> Resolution {
        let def = self.ranges[side].def(value);
        self.weigh_implicit_def(1 - side, rival, def);
        // Values that really clash at a phi already clash at the end of some predecessor.
        let Some(inst) = self.def_inst(def) else { return Resolution::Replace };
        let (rival_valid, written) = (self.fate(1 - side, rival).valid, self.fate(side, value).written);
        if self.function[inst].opcode == Opcode::IMPLICIT_DEF {
            Resolution::Erase
        } else if self.pair.makes_redundant(self.function, inst) {
            self.fate(side, value).valid &= !written | rival_valid;
            Resolution::Erase
        } else if there.is_kill && there.end <= def {
            Resolution::Keep
        } else if !self.is_partial && self.function.is_full_copy(inst) && self.are_identical(side, def) {
            self.identical.push((side, value));
            Resolution::Erase
        } else if def.is_early() && self.reads_lanes(inst, 1 - side, written) {
            Resolution::Impossible // An early clobber may not overlap an input, even in undefined lanes.
        } else if self.is_lane || !written.overlaps(rival_valid) {
            Resolution::Replace
        } else if there.is_kill {
            Resolution::Impossible // An early clobber again.
        } else {
            self.against_overwritten_lanes(1 - side, written, def, there)
        }
    }

    /// An `IMPLICIT_DEF` holds nothing, unless it is what gives the register a def on some path through other blocks.
    fn weigh_implicit_def(&mut self, side: usize, value: Value, overlapping_def: Slot) {
        let (function, slots) = (self.function, &self.live.slots);
        let Some(inst) = self
            .def_inst(self.ranges[side].def(value))
            .filter(|_| self.fates[side][value.index()].is_spare_implicit_def)
        else {
            return;
        };
        let block = function.parent(inst);
        let reaches_far = !overlapping_def.is_base()
            && (slots.block_at(overlapping_def) != block || self.ranges[1 - side].is_live_at(slots.start(block)));
        let may_unwind =
            function.blocks[block].succs.iter().any(|&successor| function.blocks[successor].is_landing_pad());
        let fate = self.fate(side, value);
        if reaches_far || may_unwind {
            fate.is_spare_implicit_def = false;
            fate.valid |= fate.written | function.target.sub_lanes(function.reg_op(inst, 0).sub);
        } else {
            fate.valid &= !fate.written;
        }
    }

    /// A def at `def` overwrites `written` of the live value of `side`. That is fine if nothing reads them.
    fn against_overwritten_lanes(&self, side: usize, written: Lanes, def: Slot, there: Query) -> Resolution {
        let (part, target, slots) = (self.part(side), &self.function.target, &self.live.slots);
        if written.contains(target.sub_lanes(part.sub)) {
            return Resolution::Impossible;
        }
        if self.function.tracks_lanes_of_class(self.pair.class) {
            let interval = &self.live[part.reg];
            let mut hit =
                interval.subranges.iter().filter(|sub| target.widen_lanes(part.sub, sub.lanes).overlaps(written));
            let is_needed = hit
                .any(|sub| Some(sub.range.query(def)).is_some_and(|query| query.value_in.is_some() && query.end > def));
            let is_whole = !interval.has_subranges() && target.sub_lanes(part.sub).overlaps(written);
            return if is_needed || is_whole { Resolution::Impossible } else { Resolution::Replace };
        }
        if there.end >= slots.end(slots.block_at(def)) { Resolution::Impossible } else { Resolution::Unresolved }
    }

    /// Whether the value that `side` gets at `def` and the one that the other side has there are copies of one value.
    fn are_identical(&self, side: usize, def: Slot) -> bool {
        let (reg, other) = (self.part(side).reg, self.part(1 - side).reg);
        let rival = self.live[other].main.query(def).value_in.map(|rival| self.live[other].main.def(rival));
        rival.is_some_and(|rival| self.original(reg, def) == self.original(other, rival))
    }

    /// The register and def that the value of `reg` from `def` is a copy of. No def means that it is undefined.
    fn original(&self, mut reg: VReg, mut def: Slot) -> (VReg, Option<Slot>) {
        // The bound only matters in unreachable code, where copies can form a circle.
        for _ in 0..self.function.inst_count() {
            // A copy of `undef` holds anything, even where its source is live.
            let is_copy = |&inst: &InstId| self.function.is_full_copy(inst) && !self.is_undef_of_live(inst, def);
            let copy = self.def_inst(def).filter(is_copy);
            let Some(source) = copy.and_then(|copy| self.function.reg_op(copy, 1).reg.virt()) else { break };
            let Some(value) = self.live[source].main.query(def).value_in else { return (source, None) };
            (reg, def) = (source, self.live[source].main.def(value));
        }
        (reg, Some(def))
    }

    fn is_undef_of_live(&self, copy: InstId, slot: Slot) -> bool {
        let source = self.function.reg_op(copy, 1);
        source.is_undef() && source.reg.virt().is_some_and(|reg| self.live[reg].main.query(slot).value_in.is_some())
    }

    /// Follows the lanes that an unresolved def overwrites through the other register's later values, until they
    /// are written again or die. False if something reads them first, or they leave the block.
    fn settle(&mut self, side: usize, value: Value) -> bool {
        let (fate, def, slots) = (*self.fate(side, value), self.ranges[side].def(value), &self.live.slots);
        let (other, range) = (1 - side, self.ranges[1 - side]);
        let mut spoiled = fate.written & fate.other.map_or(Lanes::NONE, |rival| self.fates[other][rival.index()].valid);
        let mut next =
            self.def_inst(def).and_then(|inst| if def.is_early() { Some(inst) } else { self.function.next(inst) });
        let block_end = slots.end(slots.block_at(def));
        for (position, segment) in range.segments[range.find(def)..].iter().enumerate() {
            if !self.decide(other, segment.value) {
                return false;
            }
            let later = self.fates[other][segment.value.index()];
            if position > 0 {
                spoiled &= !later.written;
                if segment.start >= block_end || !later.is_partial || spoiled.is_empty() {
                    break;
                }
            }
            while let Some(inst) = next.filter(|&inst| slots.get(inst).is_none_or(|slot| slot <= segment.end)) {
                if self.reads_lanes(inst, other, spoiled) {
                    return false;
                }
                next = self.function.next(inst);
            }
            if segment.end >= block_end {
                return false;
            }
        }
        self.fate(side, value).resolution = Resolution::Replace;
        true
    }

    fn reads_lanes(&self, inst: InstId, side: usize, lanes: Lanes) -> bool {
        let (part, target) = (self.part(side), &self.function.target);
        let mut uses = self.function.mentions(inst, part.reg).filter(|operand| operand.is_use() && operand.reads());
        !self.function[inst].opcode.is_debug()
            && uses.any(|operand| target.sub_lanes(target.compose(part.sub, operand.sub)).overlaps(lanes))
    }

    /// A line for each value that was decided.
    pub fn explain(&self, indent: &str) -> String {
        let name =
            |side: usize, value: Value| format!("{}:{value}@{}", self.part(side).reg, self.ranges[side].def(value));
        let mut lines = String::new();
        for side in [KEPT, GONE] {
            for (value, _) in
                self.ranges[side].used_values().filter(|(value, _)| self.fates[side][value.index()].is_known())
            {
                let fate = &self.fates[side][value.index()];
                let other = fate.other.map_or(String::new(), |other| format!(" (against {})", name(1 - side, other)));
                lines += &format!("{indent}{} {}{other}\n", name(side, value), fate.resolution);
            }
        }
        lines
    }
}
