//! Reads of virtual registers that have no def, that a kill flag has ended, or that some path leaves undefined.
//!
//! One scan settles the reads inside each block, and notes what the block needs and what it leaves behind. The
//! registers that cross an edge are then traced back to their defs, 64 at a time, with one bit each.

use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};

use super::findings::{Findings, Site};
use crate::mir::{BlockId, Function, InstFlags, InstId, Operand, Reg, RegFlags, RegOperand, VReg, print};
use crate::target::SubIdx;

pub fn check(function: &Function, findings: &mut Findings) {
    if function.vregs.is_empty() {
        return;
    }
    let mut scan = Scan::new(function);
    for &block in function.layout.iter() {
        scan.block(block, findings);
    }
    scan.report_missing_defs(findings);
    let Scan { regs, mut facts, .. } = scan;
    let mut crossing = 0..;
    let numbers: IndexVec<VReg, Option<u32>> =
        regs.iter().map(|state| (state.crosses && state.has_def).then(|| crossing.next()).flatten()).collect();
    facts.retain_mut(|fact| numbers[fact.reg].inspect(|&number| fact.number = number).is_some());
    facts.sort_by_key(|fact| fact.number / u64::BITS);
    let mut tracer = Tracer::new(function);
    for batch in facts.chunk_by(|a, b| a.number / u64::BITS == b.number / u64::BITS) {
        tracer.trace(batch, findings);
    }
}

/// What `inst` means for `reg` at an edge of `block`.
#[derive(Clone, Copy)]
struct Fact {
    kind: Kind,
    reg: VReg,
    block: BlockId,
    inst: InstId,
    /// Of `reg` among the registers that cross an edge, once they are known.
    number: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    NeededAtStart,
    /// By a phi of a successor.
    NeededAtEnd,
    LiveAtEnd,
    KilledAtEnd,
}

impl Fact {
    fn bit(&self) -> u64 {
        1 << (self.number % u64::BITS)
    }
}

#[derive(Clone, Copy, Default)]
struct RegState {
    has_def: bool,
    crosses: bool,
    /// The block that the remaining fields describe, up to the point of the scan.
    block: Option<BlockId>,
    live_def: Option<InstId>,
    last_kill: Option<InstId>,
    is_needed: bool,
}

struct Scan<'f> {
    function: &'f Function<'f>,
    regs: IndexVec<VReg, RegState>,
    /// The registers that the current block names.
    named: Vec<VReg>,
    facts: Vec<Fact>,
    /// The defs and kills of the current bundle.
    changes: Vec<Change>,
}

type Change = (InstId, VReg, RegFlags);

impl<'f> Scan<'f> {
    fn new(function: &'f Function) -> Scan<'f> {
        let regs = index_vec![RegState::default(); function.vregs.len()];
        Scan {
            function,
            regs,
            named: Vec::new(),
            changes: Vec::new(),
            facts: Vec::with_capacity(2 * function.vregs.len()),
        }
    }

    #[inline(always)]
    fn state(&mut self, reg: VReg, block: BlockId) -> &mut RegState {
        let state = &mut self.regs[reg];
        if state.block != Some(block) {
            *state = RegState { block: Some(block), live_def: None, last_kill: None, is_needed: false, ..*state };
            self.named.push(reg);
        }
        state
    }

    fn need(&mut self, kind: Kind, reg: VReg, block: BlockId, inst: InstId) {
        self.regs[reg].crosses = true;
        self.facts.push(Fact { kind, reg, block, inst, number: 0 });
    }

    fn block(&mut self, block: BlockId, findings: &mut Findings) {
        let function = self.function;
        for inst in function.insts(block) {
            let data = &function[inst];
            if !data.opcode.is_debug() {
                self.reads(inst, block, findings);
            }
            if self.changes.is_empty() || data.flags.contains(InstFlags::BUNDLED_WITH_NEXT) {
                continue;
            }
            for index in 0..self.changes.len() {
                self.end(self.changes[index], block);
            }
            for index in 0..self.changes.len() {
                self.def(self.changes[index], block);
            }
            self.changes.clear();
        }
        for reg in self.named.drain(..) {
            let (kind, inst) = match self.regs[reg] {
                RegState { live_def: Some(def), .. } => (Kind::LiveAtEnd, def),
                RegState { last_kill: Some(kill), .. } => (Kind::KilledAtEnd, kill),
                _ => continue,
            };
            self.facts.push(Fact { kind, reg, block, inst, number: 0 });
        }
    }

    /// It also lists the changes.
    #[inline(always)]
    fn reads(&mut self, inst: InstId, block: BlockId, findings: &mut Findings) {
        let (function, ops) = (self.function, self.function.ops(inst));
        let is_phi = function[inst].opcode.is_phi();
        for (index, operand) in ops.iter().enumerate() {
            let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(reg), .. }) = *operand else { continue };
            // A phi's kill flag speaks of the edge, not of its block.
            if operand.is_def() || operand.is(RegFlags::KILL) && operand.reads() && !is_phi {
                self.changes.push((inst, reg, operand.flags));
            }
            if !operand.reads() {
                continue;
            }
            if is_phi && let Some(pred) = ops.get(index + 1).and_then(|op| op.as_block()) {
                self.need(Kind::NeededAtEnd, reg, pred, inst);
                continue;
            }
            let state = self.state(reg, block);
            if state.live_def.is_some() {
                continue;
            }
            if let Some(kill) = state.last_kill {
                findings
                    .report(Site::Operand(inst, index), "Using a killed virtual register")
                    .detail("killed by", print::inst(function, kill));
            } else if !std::mem::replace(&mut state.is_needed, true) {
                self.need(Kind::NeededAtStart, reg, block, inst);
            }
        }
    }

    fn end(&mut self, (inst, reg, flags): Change, block: BlockId) {
        if flags.contains(RegFlags::DEAD) {
            self.state(reg, block).live_def = None;
        } else if !flags.contains(RegFlags::DEF) {
            // The read has made its state that of this block.
            let state = &mut self.regs[reg];
            (state.live_def, state.last_kill) = (None, Some(inst));
        }
    }

    fn def(&mut self, (inst, reg, flags): Change, block: BlockId) {
        if flags.contains(RegFlags::DEF) {
            let state = self.state(reg, block);
            state.has_def = true;
            state.live_def = if flags.contains(RegFlags::DEAD) { state.live_def } else { Some(inst) };
        }
    }

    fn report_missing_defs(&self, findings: &mut Findings) {
        for fact in self.facts.iter().filter(|fact| fact.kind != Kind::KilledAtEnd && !self.regs[fact.reg].has_def) {
            findings.report(read_site(self.function, fact), "Reading virtual register without a def");
        }
    }
}

fn read_site(function: &Function, fact: &Fact) -> Site {
    let mut operands = function.ops(fact.inst).iter();
    let index = operands.position(|op| op.as_reg().is_some_and(|op| op.reads() && op.reg == fact.reg.into()));
    index.map_or(Site::Inst(fact.inst), |index| Site::Operand(fact.inst, index))
}

/// The registers of a batch at the end of a block.
#[derive(Clone, Copy, Default)]
struct BlockEnd {
    live: u64,
    /// Needed there, though the block does not leave them live.
    needed: u64,
    /// Those of `needed` that the predecessors have not been asked for yet.
    fresh: u64,
}

struct Tracer<'f> {
    function: &'f Function<'f>,
    /// Blank between batches.
    ends: IndexVec<BlockId, BlockEnd>,
    /// The blocks that need something.
    touched: Vec<BlockId>,
    /// The blocks with fresh needs. The last goes first, so that needs travel together.
    pending: BinaryHeap<BlockId>,
}

impl<'f> Tracer<'f> {
    fn new(function: &'f Function) -> Tracer<'f> {
        let ends = index_vec![BlockEnd::default(); function.blocks.len()];
        Tracer { function, ends, touched: Vec::new(), pending: BinaryHeap::new() }
    }

    fn trace(&mut self, batch: &[Fact], findings: &mut Findings) {
        let blocks = &self.function.blocks;
        for fact in batch.iter().filter(|fact| fact.kind == Kind::LiveAtEnd) {
            self.ends[fact.block].live |= fact.bit();
        }
        for fact in batch {
            match fact.kind {
                Kind::NeededAtStart => blocks[fact.block].preds.iter().for_each(|&pred| self.need(pred, fact.bit())),
                Kind::NeededAtEnd => self.need(fact.block, fact.bit()),
                Kind::LiveAtEnd | Kind::KilledAtEnd => {}
            }
        }
        while let Some(block) = self.pending.pop() {
            let fresh = std::mem::take(&mut self.ends[block].fresh);
            for &pred in blocks[block].preds.iter() {
                self.need(pred, fresh);
            }
        }
        self.report(batch, findings);
        for block in self.touched.drain(..).chain(batch.iter().map(|fact| fact.block)) {
            self.ends[block] = BlockEnd::default();
        }
    }

    fn need(&mut self, block: BlockId, regs: u64) {
        let end = &mut self.ends[block];
        let added = regs & !(end.live | end.needed);
        if added == 0 {
            return;
        }
        if end.needed == 0 {
            self.touched.push(block);
        }
        if end.fresh == 0 {
            self.pending.push(block);
        }
        end.needed |= added;
        end.fresh |= added;
    }

    fn report(&self, batch: &[Fact], findings: &mut Findings) {
        let (function, entry) = (self.function, self.function.layout[0]);
        let mut undefined = self.ends[entry].needed;
        for fact in batch.iter().filter(|fact| fact.kind == Kind::KilledAtEnd) {
            if self.ends[fact.block].needed & fact.bit() != 0 && !findings.is_full() {
                undefined &= !fact.bit();
                let reader = self.reader(batch, fact.reg, fact.block);
                findings
                    .report(read_site(function, fact), "Virtual register killed in block, but needed live out.")
                    .detail("read by", reader.map_or(String::new(), |reader| print::inst(function, reader.inst)));
            }
        }
        for fact in batch {
            if undefined & fact.bit() != 0 && !findings.is_full() {
                undefined &= !fact.bit();
                let reader = self.reader(batch, fact.reg, entry);
                let site = reader.map_or(Site::Function, |reader| read_site(function, reader));
                let fault = match reader {
                    Some(Fact { kind: Kind::NeededAtEnd, block, .. }) if *block == entry => {
                        "PHI operand is not live-out from predecessor"
                    }
                    _ => "Virtual register defs don't dominate all uses.",
                };
                findings.report(site, fault).detail("v. register", print::reg(function, fact.reg, SubIdx::NONE));
            }
        }
    }

    /// A read for whose sake `reg` is needed at the end of `from`.
    fn reader<'b>(&self, batch: &'b [Fact], reg: VReg, from: BlockId) -> Option<&'b Fact> {
        let bit = batch.iter().find(|fact| fact.reg == reg)?.bit();
        let by_block = |kind| -> FxHashMap<BlockId, &Fact> {
            batch.iter().filter(|fact| fact.reg == reg && fact.kind == kind).map(|fact| (fact.block, fact)).collect()
        };
        let (at_start, at_end) = (by_block(Kind::NeededAtStart), by_block(Kind::NeededAtEnd));
        let (mut pending, mut seen) = (vec![from], FxHashSet::default());
        loop {
            let block = pending.pop()?;
            let succs = &self.function.blocks[block].succs;
            if let Some(&fact) = at_end.get(&block).or_else(|| succs.iter().find_map(|next| at_start.get(next))) {
                return Some(fact);
            }
            pending.extend(succs.iter().filter(|&&next| self.ends[next].needed & bit != 0 && seen.insert(next)));
        }
    }
}
