//! Slot indexes and live intervals against the code: each instruction has its slot, each operand its segment.

use fixedbitset::FixedBitSet;

use super::findings::{Findings, Site};
use super::ranges::{self, Ranged};
use crate::analysis::Slot;
use crate::analysis::live::LiveIntervals;
use crate::mir::{Function, InstId, Properties, RegFlags, RegOperand, VReg};
use crate::target::Lanes;

pub fn check(function: &Function, live: &LiveIntervals, findings: &mut Findings) {
    check_slots(function, live, findings);
    let named = named_registers(function, live, findings);
    let regs = || named.ones().map(VReg::new);
    if findings.is_empty() {
        for reg in regs() {
            ranges::check_shape(function, live, reg, findings);
        }
    }
    if !findings.is_empty() {
        return;
    }
    for inst in function.all_insts().filter(|&inst| !function[inst].opcode.is_unindexed()) {
        for (index, operand) in function.ops(inst).iter().enumerate() {
            let Some((&operand, reg)) = operand.as_reg().and_then(|op| Some((op, op.reg.virt()?))) else { continue };
            let access = Access { function, live, inst, index, operand, reg };
            if operand.reads() && function.is(Properties::TRACKS_LIVENESS) {
                access.check_read(findings);
            }
            if operand.is_def() {
                access.check_def(findings);
            }
        }
    }
    for reg in regs() {
        ranges::check_against_code(function, live, reg, findings);
    }
}

fn check_slots(function: &Function, live: &LiveIntervals, findings: &mut Findings) {
    for &block in &function.layout {
        let mut previous = live.slots.start(block);
        for head in function.heads(block) {
            let indexed = function.bundle(head).find(|&inst| !function[inst].opcode.is_unindexed());
            let inst = indexed.unwrap_or(head);
            let fault = match (indexed, live.slots.get(inst)) {
                (None, None) => continue,
                (None, Some(_)) => "Debug instruction has a slot index",
                (Some(_), None) => "Missing slot index",
                (_, Some(slot)) if std::mem::replace(&mut previous, slot) >= slot => "Instruction index out of order",
                (_, Some(slot)) if slot >= live.slots.end(block) => "Block ends before last instruction index",
                (_, Some(slot)) if live.slots.inst_at(slot) != indexed => "Slot index belongs to another instruction",
                (_, slot) if function.bundle(inst).any(|inner| live.slots.get(inner) != slot) => {
                    "Instruction inside bundle has a slot index"
                }
                _ => continue,
            };
            findings.report(Site::Inst(inst), fault);
        }
    }
}

/// The registers that more than debug instructions name. Each has an interval.
fn named_registers(function: &Function, live: &LiveIntervals, findings: &mut Findings) -> FixedBitSet {
    let mut named = FixedBitSet::with_capacity(function.vregs.len());
    for inst in function.all_insts().filter(|&inst| !function[inst].opcode.is_unindexed()) {
        for reg in function.regs(inst).filter_map(|operand| operand.reg.virt()) {
            if !named.put(reg.index()) && live.intervals.get(reg).is_none() {
                findings.report(Site::Inst(inst), "Virtual register has no live interval").detail("v. register", reg);
            }
        }
    }
    named
}

/// An operand that names a virtual register.
struct Access<'a> {
    function: &'a Function<'a>,
    live: &'a LiveIntervals,
    inst: InstId,
    index: usize,
    operand: RegOperand,
    reg: VReg,
}

impl Access<'_> {
    fn lanes(&self) -> Lanes {
        self.function.operand_lanes(self.reg, self.operand.sub)
    }

    /// The main range, then the subranges with lanes of the operand.
    fn ranges(&self) -> impl Iterator<Item = Ranged<'_>> {
        Ranged::all(self.live, self.reg).filter(|ranged| ranged.lanes.is_none_or(|lanes| lanes.overlaps(self.lanes())))
    }

    fn report(&self, fault: &str, ranged: Ranged, at: Slot, findings: &mut Findings) {
        ranged.report(Site::Operand(self.inst, self.index), fault, findings).detail("at", at);
    }

    fn check_read(&self, findings: &mut Findings) {
        let next = self.function.ops(self.inst).get(self.index + 1);
        let pred = next.and_then(|op| op.as_block()).filter(|_| self.function[self.inst].opcode.is_phi());
        let at = pred.map_or(self.live.slots.of(self.inst), |pred| self.live.slots.end(pred));
        let mut live_lanes = Lanes::NONE;
        for ranged in self.ranges().filter(|ranged| ranged.lanes.is_none() || self.operand.is_use()) {
            let query = ranged.range.query(at);
            if pred.map_or(query.value_in, |_| ranged.range.value_before(at)).is_some() {
                live_lanes |= ranged.lanes.unwrap_or(Lanes::NONE);
                if self.operand.is(RegFlags::KILL) && pred.is_none() && !query.is_kill {
                    self.report("Live range continues after kill flag", ranged, at, findings);
                }
            } else if ranged.lanes.is_none() {
                return self.report("No live segment at use", ranged, at, findings);
            }
        }
        if self.operand.is_use() && self.live[self.reg].has_subranges() && !live_lanes.overlaps(self.lanes()) {
            findings
                .report(Site::Operand(self.inst, self.index), "No live subrange at use")
                .detail("interval", format_args!("{} {}", self.reg, self.live[self.reg]))
                .detail("at", at);
        }
    }

    fn check_def(&self, findings: &mut Findings) {
        let at = self.live.slots.of(self.inst).def(self.operand.is(RegFlags::EARLY_CLOBBER));
        for ranged in self.ranges() {
            // In the main range, another operand may define other lanes earlier, or keep them live.
            let is_whole = ranged.lanes.is_some() || self.operand.sub.is_none();
            let fault = match ranged.range.value_at(at).map(|value| ranged.range.def(value)) {
                None => "No live segment at def",
                Some(def) if def != at && (is_whole || def != at.early()) => "Inconsistent valno->def",
                _ if is_whole && self.operand.is(RegFlags::DEAD) && !ranged.range.query(at).is_dead_def() => {
                    "Live range continues after dead def flag"
                }
                _ => continue,
            };
            self.report(fault, ranged, at, findings);
        }
    }
}
