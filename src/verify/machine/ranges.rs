//! One interval: the shape of its ranges, and whether the code accounts for each value and segment.

use std::cell::OnceCell;

use index_vec::{IndexVec, index_vec};

use super::findings::{Findings, Site};
use crate::analysis::Slot;
use crate::analysis::live::{Components, LiveIntervals, LiveRange, Segment, Value};
use crate::mir::{BlockId, Function, InstId, RegFlags, RegOperand, VReg};
use crate::target::{Lanes, Props};

/// A range, with what it is the range of.
#[derive(Clone, Copy)]
pub struct Ranged<'r> {
    pub reg: VReg,
    /// `None` for the main range.
    pub lanes: Option<Lanes>,
    pub range: &'r LiveRange,
}

impl Ranged<'_> {
    /// The main range, then the subranges.
    pub fn all(live: &LiveIntervals, reg: VReg) -> impl Iterator<Item = Ranged<'_>> {
        let subranges =
            live[reg].subranges.iter().map(move |sub| Ranged { reg, lanes: Some(sub.lanes), range: &sub.range });
        std::iter::once(Ranged { reg, lanes: None, range: &live[reg].main }).chain(subranges)
    }

    pub fn report<'a, 'f>(&self, site: Site, fault: &str, findings: &'a mut Findings<'f>) -> &'a mut Findings<'f> {
        findings.report(site, fault).detail("liverange", self.range).detail("v. register", self.reg);
        match self.lanes {
            Some(lanes) => findings.detail("lanemask", lanes),
            None => findings,
        }
    }
}

/// What must hold before a range can be searched, and how the subranges relate to the main range.
pub fn check_shape(function: &Function, live: &LiveIntervals, reg: VReg, findings: &mut Findings) {
    let end = function.layout.last().map_or(Slot::NONE, |&last| live.slots.end(last));
    let mut taken = Lanes::NONE;
    for ranged in Ranged::all(live, reg) {
        let (range, lanes) = (ranged.range, ranged.lanes.unwrap_or(Lanes::NONE));
        let fault = segment_list_fault(range, end).or(match ranged.lanes {
            None => None,
            _ if taken.overlaps(lanes) => Some("Lane masks of sub ranges overlap in live interval"),
            _ if lanes.is_empty() || !function.lanes_of(reg).contains(lanes) => Some("Subrange lanemask is invalid"),
            _ if range.is_empty() => Some("Subrange must not be empty"),
            _ => (!covers(&live[reg].main, range)).then_some("A Subrange is not covered by the main range"),
        });
        taken |= lanes;
        if let Some(fault) = fault {
            let first = live.mentions.candidates(function, reg).next();
            ranged.report(first.map_or(Site::Function, Site::Inst), fault, findings);
        }
    }
}

fn segment_list_fault(range: &LiveRange, function_end: Slot) -> Option<&'static str> {
    let segments = &range.segments;
    Some(match () {
        () if segments.iter().any(|segment| segment.value.index() >= range.defs.len()) => {
            "Foreign valno in live segment"
        }
        () if segments.iter().any(|segment| range.is_unused(segment.value)) => "Live segment valno is marked unused",
        () if segments.iter().any(|segment| segment.start >= segment.end || segment.end > function_end) => {
            "Live segment is empty or outside the function"
        }
        () if segments.windows(2).any(|pair| pair[0].end > pair[1].start) => {
            "Live segments overlap or are out of order"
        }
        () if segments.windows(2).any(|pair| pair[0].end == pair[1].start && pair[0].value == pair[1].value) => {
            "Adjacent live segments have the same value"
        }
        () if range.used_values().any(|(_, def)| def >= function_end) => "Invalid VNInfo definition index",
        () => return None,
    })
}

fn covers(outer: &LiveRange, inner: &LiveRange) -> bool {
    inner.segments.iter().all(|segment| {
        let mut reached = segment.start;
        for piece in &outer.segments[outer.find(segment.start)..] {
            if piece.start > reached || reached >= segment.end {
                break;
            }
            reached = piece.end;
        }
        reached >= segment.end
    })
}

/// The interval has passed [`check_shape`].
pub fn check_against_code(function: &Function, live: &LiveIntervals, reg: VReg, findings: &mut Findings) {
    for ranged in Ranged::all(live, reg) {
        let checker = Checker { function, live, ranged, past_undefs: OnceCell::new() };
        for (value, def) in ranged.range.used_values() {
            if let Some(fault) = checker.value_fault(value, def) {
                ranged.report(checker.site(def), fault, findings).detail("ValNo", format_args!("{value} (def {def})"));
            }
        }
        for &segment in ranged.range.segments.iter() {
            checker.check_segment(segment, findings);
        }
        if ranged.lanes.is_none() && ranged.range.defs.len() > 1 {
            checker.check_connected(findings);
        }
    }
}

struct Checker<'c> {
    function: &'c Function<'c>,
    live: &'c LiveIntervals,
    ranged: Ranged<'c>,
    /// The blocks to whose end every path leads through an `undef` def of other lanes.
    past_undefs: OnceCell<IndexVec<BlockId, bool>>,
}

impl Checker<'_> {
    fn inst_at(&self, slot: Slot) -> Option<InstId> {
        self.live.slots.inst_at(slot).filter(|&inst| self.function.is_placed(inst))
    }

    fn site(&self, slot: Slot) -> Site {
        self.inst_at(slot).map_or_else(|| Site::Block(self.live.slots.block_at(slot)), Site::Inst)
    }

    fn operands(&self, head: InstId) -> impl Iterator<Item = &RegOperand> + Clone {
        self.function.bundle(head).flat_map(|inst| self.function.mentions(inst, self.ranged.reg))
    }

    fn has_any(&self, lanes: Lanes) -> bool {
        self.ranged.lanes.is_none_or(|own| own.overlaps(lanes))
    }

    fn value_fault(&self, value: Value, def: Slot) -> Option<&'static str> {
        match self.ranged.range.value_at(def) {
            None => return Some("Value not live at VNInfo def and not marked unused"),
            Some(found) if found != value => return Some("Live segment at def has different VNInfo"),
            Some(_) => {}
        }
        if def.is_base() {
            let start = self.live.slots.start(self.live.slots.block_at(def));
            return (def != start).then_some("PHIDef VNInfo is not defined at MBB start");
        }
        let Some(inst) = self.inst_at(def) else { return Some("No instruction at VNInfo def index") };
        let mut defs =
            self.operands(inst).filter(|op| op.is_def() && self.has_any(self.function.target.sub_lanes(op.sub)));
        if defs.clone().next().is_none() {
            Some("Defining instruction does not modify register")
        } else if defs.any(|op| op.is(RegFlags::EARLY_CLOBBER)) {
            (!def.is_early()).then_some("Early clobber def must be at an early-clobber slot")
        } else {
            (def != def.reg()).then_some("Non-PHI, non-early clobber def must be at a register slot")
        }
    }

    fn check_segment(&self, segment: Segment, findings: &mut Findings) {
        let (slots, Segment { start, end, value }) = (&self.live.slots, segment);
        let mut report = |site, fault| {
            self.ranged.report(site, fault, findings).detail("segment", format_args!("[{start},{end}:{value})"));
        };
        let mut block = slots.block_at(start);
        if start != self.ranged.range.def(value) && start != slots.start(block) {
            report(self.site(start), "Live segment must begin at MBB entry or valno def");
        }
        if let Some(fault) = self.end_fault(segment) {
            report(self.site(end.just_before()), fault);
        }
        loop {
            if slots.start(block) >= start {
                let preds = self.function.blocks[block].preds.iter();
                for (pred, fault) in preds.filter_map(|&pred| Some((pred, self.edge_fault(pred, block, value)?))) {
                    report(Site::Block(pred), fault);
                }
            }
            if slots.end(block) >= end {
                return;
            }
            block = slots.block_at(slots.end(block));
        }
    }

    /// A segment ends with its block, at a read, or right after a def that nothing reads.
    fn end_fault(&self, Segment { start, end, .. }: Segment) -> Option<&'static str> {
        let (function, slots, Ranged { reg, lanes, .. }) = (self.function, &self.live.slots, self.ranged);
        if end == slots.end(slots.block_at(end.just_before())) {
            return None;
        }
        let Some(inst) = self.inst_at(end) else { return Some("Live segment doesn't end at a valid instruction") };
        let mut operands = self.operands(inst);
        if end.is_base() {
            return Some("Live segment ends at B slot of an instruction");
        }
        if end.is_dead() && !start.same_inst(end) {
            return Some("Live segment ending at dead slot spans instructions");
        }
        if end.is_dead() {
            return (lanes.is_none() && !operands.any(|op| op.is(RegFlags::DEAD)))
                .then_some("Instruction ending live segment on dead slot has no dead flag");
        }
        let ends_it = |operand: &RegOperand| {
            let (named, is_partial_def) =
                (function.target.sub_lanes(operand.sub), operand.is_def() && operand.sub.is_some());
            let starts_new_value = is_partial_def && lanes.is_none() && function.tracks_lanes_of(reg);
            starts_new_value || operand.reads() && self.has_any(if is_partial_def { !named } else { named })
        };
        (!operands.any(ends_it)).then_some("Instruction ending live segment doesn't read the register")
    }

    /// `value` is live at the start of `block`.
    fn edge_fault(&self, pred: BlockId, block: BlockId, value: Value) -> Option<&'static str> {
        let (slots, range) = (&self.live.slots, self.ranged.range);
        let is_phi = range.def(value) == slots.start(block);
        match range.value_before(slots.end(pred)).or_else(|| self.value_thrown(pred, block)) {
            Some(incoming) => (!is_phi && incoming != value).then_some("Different value live out of predecessor"),
            None if self.ranged.lanes.is_some() && (is_phi || self.is_past_undef(pred)) => None,
            None => Some("Register not marked live out of predecessor"),
        }
    }

    /// A landing pad is entered from the last call of its predecessor.
    fn value_thrown(&self, pred: BlockId, block: BlockId) -> Option<Value> {
        let function = self.function;
        let mut insts = function.insts_rev(pred).take_while(|_| function.blocks[block].is_landing_pad());
        let call = insts.find(|&inst| function.desc(inst).is(Props::CALL))?;
        self.ranged.range.value_before(self.live.slots.get(call)?.dead())
    }

    fn is_past_undef(&self, block: BlockId) -> bool {
        let (function, Ranged { reg, lanes, .. }) = (self.function, self.ranged);
        self.past_undefs.get_or_init(|| {
            let mut stops = index_vec![false; function.blocks.len()];
            for undef in self.live.undefs(function, reg, lanes.unwrap_or(Lanes::ALL)) {
                stops[self.live.slots.block_at(undef)] = true;
            }
            let (mut past, mut pending) = (index_vec![true; function.blocks.len()], vec![function.layout[0]]);
            while let Some(block) = pending.pop() {
                if !stops[block] && std::mem::take(&mut past[block]) {
                    pending.extend_from_slice(&function.blocks[block].succs);
                }
            }
            past
        })[block]
    }

    fn check_connected(&self, findings: &mut Findings) {
        let range = self.ranged.range;
        let components = Components::of_range(self.function, &self.live.slots, range);
        if let Some((_, def)) = range.used_values().find(|(value, _)| components.group(value.index()) > 0) {
            self.ranged.report(self.site(def), "Multiple connected components in live interval", findings);
        }
    }
}
