//! Reading the [`Variables`] off the code, in one walk.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::check::{check_input, is_untied};
use super::costs;
use super::matrix::{Shape, Share};
use super::variables::{Access, AccessId, Constant, Layout, Partner, Variable, Variables};
use crate::analysis::live::LiveIntervals;
use crate::analysis::points::{Position, Span, Spans, sorted};
use crate::mir::{Diagnostic, Function, InstId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::pass::Context;
use crate::regalloc::physical::Writers;
use crate::regalloc::rematerialize;
use crate::regalloc::spill_code::first_recorded;
use crate::target::{ClassId, Lanes, Opcode, Props, SubIdx};

/// What the walk keeps of a variable.
struct Tally {
    class: ClassId,
    widest: ClassId,
    /// Its accesses so far.
    first: AccessId,
    end: AccessId,
    /// The gap of the last of them.
    at: Option<Position>,
    /// The first segment of its range that does not end before there.
    segment: u32,
    /// An instruction that may be repeatable writes it.
    may_be_constant: bool,
    /// A statepoint may need more operands in their slots than could be computed into registers.
    is_recorded: bool,
}

struct Walk<'w> {
    function: &'w Function<'w>,
    layout: &'w Layout,
    foldable: &'static [u16],
    tallies: IndexVec<VReg, Tally>,
    accesses: IndexVec<AccessId, Access>,
    /// The copies to and from physical registers.
    fixed_copies: Vec<(VReg, AccessId, Share)>,
    /// The physical registers that the code writes.
    written: FixedBitSet,
    /// The code may be such that [`check_input`] refuses it.
    is_suspect: bool,
}

impl Variables {
    pub fn new(function: &Function, layout: &Layout, context: &Context) -> Result<Variables, Diagnostic> {
        let mut walk = Walk::new(function, layout);
        for &block in &function.layout {
            for inst in function.insts(block) {
                walk.meet(inst, layout.frequencies[block]);
            }
        }
        if walk.is_suspect {
            check_input(function, context)?;
        }
        let mut writers = Writers::knowing(std::mem::take(&mut walk.written));
        let mut all = IndexVec::with_capacity(function.vregs.len());
        all.resize_with(function.vregs.len(), Variable::default);
        for (reg, variable) in all.iter_mut_enumerated() {
            walk.describe(reg, variable, &mut writers);
        }
        let mut variables = Variables { all, accesses: walk.accesses };
        for (reg, copy, share) in walk.fixed_copies {
            variables.add_share(reg, copy, share);
        }
        for reg in function.vregs.indices() {
            if !variables.all[reg].constants.is_empty() {
                variables.set_spill_cost(layout, reg);
            }
        }
        Ok(variables)
    }

    /// `share` runs to the end of its block. It is cut at the next write, which is not looked for very far.
    fn add_share(&mut self, reg: VReg, copy: AccessId, mut share: Share) {
        let later = self.accesses[copy + 1..self.all[reg].accesses.end].iter().take(16);
        if let Some((_, end)) = later.enumerate().find(|(count, access)| access.writes || *count == 15) {
            share.span.end = share.span.end.min(end.at.early());
        }
        if !self.accesses[copy].reads || self.is_live(reg, share.span.start.dead()) {
            self.all[reg].shape.shares.push(share);
        }
    }
}

impl<'w> Walk<'w> {
    fn new(function: &'w Function, layout: &'w Layout) -> Walk<'w> {
        let (target, mut next, mut is_suspect) = (&function.target, AccessId::new(0), false);
        let tallies = function.vregs.indices().map(|reg| {
            let (class, first) = (function.class_of(reg).unwrap_or(ClassId(0)), next);
            let count = layout.live.mentions.count(reg);
            let largest = if count > 0 { target.largest_legal_superclass(class) } else { class };
            let may_widen =
                largest != class && !layout.live[reg].has_subranges() && target.is_allocatable_class(largest);
            next += count;
            is_suspect |= count > 0 && function.class_of(reg).is_none();
            let widest = if may_widen { largest } else { class };
            Tally { class, widest, first, end: first, at: None, segment: 0, may_be_constant: false, is_recorded: false }
        });
        let tallies = tallies.collect();
        let accesses = index_vec![Access::new(Position::of_entry(0), InstId::new(0), 0.0, ClassId(0)); next.index()];
        let (foldable, (fixed_copies, written)) = (target.foldable_operands(), Default::default());
        Walk { function, layout, foldable, tallies, accesses, fixed_copies, written, is_suspect }
    }

    #[inline]
    fn meet(&mut self, inst: InstId, frequency: f32) {
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let Some(slot) = self.layout.live.slots.get(inst).filter(|_| !opcode.is_debug()) else { return };
        let (at, head) = (self.layout.points.of(slot), function.bundle_head(inst));
        let foldable = self.foldable.get(usize::from(opcode.0)).map_or(0, |&bits| u32::from(bits));
        let is_recording = first_recorded(function, head).is_some();
        for (index, operand) in function.ops(inst).iter().enumerate() {
            let Operand::Reg(operand) = operand else { continue };
            let Reg::Virt(reg) = &operand.reg else {
                if let (Reg::Phys(reg), true) = (operand.reg, operand.is_def()) {
                    self.written.grow_and_insert(reg.0.into());
                }
                continue;
            };
            self.is_suspect |= is_untied(function, inst, operand);
            let tally = &mut self.tallies[*reg];
            let reads = operand.reads() && {
                let rest = &self.layout.live[*reg].main.segments[tally.segment as usize..];
                let passed = rest.iter().take_while(|segment| segment.end <= slot).count();
                tally.segment += passed as u32;
                rest.get(passed).is_some_and(|segment| segment.start <= slot)
            };
            if tally.at.replace(at) != Some(at) {
                self.accesses[tally.end] = Access::new(at, head, frequency, tally.widest);
            } else if tally.end > tally.first && self.accesses[tally.end - 1].at == at {
                tally.end -= 1;
            }
            let access = &mut self.accesses[tally.end];
            access.reads |= reads;
            access.writes |= operand.is_def();
            access.outlasts |= is_recording && operand.reads() && is_call_state(function, inst, index);
            access.may_fold |= foldable >> index.min(31) & 1 != 0;
            if tally.widest != tally.class {
                access.class = function.constrain_by_operand(inst, index, access.class).unwrap_or(tally.class);
            }
            tally.end += usize::from(access.reads || access.writes);
            tally.is_recorded |= is_recording;
            tally.may_be_constant |= operand.is_def() && function.desc(inst).is(Props::REMATERIALIZABLE);
        }
        match opcode {
            Opcode::COPY if function.bundle(head).count() == 1 => {
                self.pair(inst, at, function.reg_op(inst, 0), function.reg_op(inst, 1));
            }
            Opcode::SUBREG_TO_REG if inst == head => {
                let (mut to, index) = (function.reg_op(inst, 0), function.ops(inst)[3].as_imm().unwrap_or(0));
                to.sub = function.target.compose(to.sub, SubIdx(index as u16));
                self.pair(inst, at, to, function.reg_op(inst, 2));
            }
            Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG => self.is_suspect = true,
            _ => self.is_suspect |= opcode.is_phi(),
        }
    }

    /// Makes the two sides of a copy each other's partner.
    fn pair(&mut self, copy: InstId, at: Position, to: RegOperand, from: RegOperand) {
        if to.reg == from.reg || from.is_undef() {
            return;
        }
        let access_of = |operand: RegOperand| {
            let (reg, tally) = operand.reg.virt().map(|reg| (reg, &self.tallies[reg]))?;
            (tally.end > tally.first && self.accesses[tally.end - 1].at == at).then(|| (reg, tally.end - 1))
        };
        let sides = [(to, access_of(to)), (from, access_of(from))];
        for ((own, found), (other, partner)) in [(sides[0], sides[1]), (sides[1], sides[0])] {
            let Some((reg, id)) = found else { continue };
            if let Some((_, access)) = partner {
                self.accesses[id].partner = Partner::Variable { access, own: own.sub, other: other.sub };
            } else if let Some(part) = other.reg.phys().filter(|_| self.function[copy].opcode == Opcode::COPY)
                && let Some(whole) = self.function.target.holder(part, own.sub, self.accesses[id].class)
            {
                self.accesses[id].partner = Partner::Fixed(whole);
                let span = Span::new(at.reg(), self.layout.points.bounds_at(at).end);
                self.fixed_copies.push((reg, id, Share { whole, part, span }));
            }
        }
    }

    #[inline]
    fn describe(&mut self, reg: VReg, variable: &mut Variable, writers: &mut Writers) {
        let (function, layout, interval) = (self.function, self.layout, &self.layout.live[reg]);
        let Tally { class, widest, first, end, may_be_constant, is_recorded, .. } = self.tallies[reg];
        (variable.class, variable.widest, variable.accesses) = (class, widest, first..end);
        if interval.main.is_empty() {
            return;
        }
        let (accesses, Shape { spans, lanes, .. }) = (&mut self.accesses[first..end].raw, &mut variable.shape);
        for access in accesses.iter_mut() {
            access.set_spill_cost(costs::RELOAD, false);
            variable.write_frequency += if access.writes { access.frequency } else { 0.0 };
        }
        if may_be_constant && !is_recorded {
            variable.constants = constants(function, &layout.live, reg, writers);
            for constant in &variable.constants {
                variable.widest = function.constrain_by_operand(constant.def, 0, variable.widest).unwrap_or(class);
            }
            if variable.constants.is_empty() && layout.live.sole_block(&interval.main).is_none() {
                variable.formula = formula(function, layout, reg, accesses, writers);
            }
            for access in accesses.iter_mut().filter(|_| variable.formula.is_some()) {
                access.set_spill_cost(costs::REMAT, true);
            }
        }
        layout.points.add_spans(&interval.main, spans);
        variable.is_confined = layout.masks.confines(function, &layout.live, reg);
        if is_recorded {
            let calls = accesses.iter().filter(|access| access.outlasts).map(|call| Span::new(call.at, call.at.dead()));
            *spans = sorted(spans.iter().copied().chain(calls).collect());
        }
        // Where lanes are tracked only on request, a register may have units that no lane of its class names.
        variable.is_narrow = interval.has_subranges() && function.target.tracks_lanes_by_default();
        if variable.is_narrow {
            *lanes = lane_spans(function, layout, reg, accesses);
        }
    }
}

/// Where each group of lanes of `reg` is live. An early clobber may not overlap an input even in undefined lanes, so
/// all that an operand reads is taken while the instruction writes early.
fn lane_spans(function: &Function, layout: &Layout, reg: VReg, accesses: &[Access]) -> Vec<(Lanes, Spans)> {
    let interval = &layout.live[reg];
    let mut groups: Vec<_> =
        interval.subranges.iter().map(|sub| (sub.lanes, layout.points.spans(&sub.range))).collect();
    let mut guarded = Vec::new();
    for access in accesses.iter().filter(|access| access.reads && interval.has_subranges()) {
        let operands = function.bundle(access.inst).flat_map(|inst| function.regs(inst));
        if operands.clone().any(|operand| operand.is(RegFlags::EARLY_CLOBBER)) {
            let reads = operands.filter(|operand| operand.reg == reg.into() && operand.is_use() && operand.reads());
            let span = Span::new(access.at.early(), access.at.reg());
            guarded.extend(reads.map(|operand| (function.operand_lanes(reg, operand.sub), span)));
        }
    }
    if !guarded.is_empty() {
        let read: Lanes = guarded.iter().map(|&(lanes, _)| lanes).collect();
        let never_written = groups.iter().fold(read, |rest, (lanes, _)| rest & !*lanes);
        groups.extend((!never_written.is_empty()).then_some((never_written, Spans::new())));
        for (lanes, spans) in &mut groups {
            let more = guarded.iter().filter(|(read, _)| read.overlaps(*lanes)).map(|&(_, span)| span);
            *spans = sorted(spans.iter().copied().chain(more).collect());
        }
    }
    groups
}

/// Whether operand `index` is part of the state that a statepoint records, and no argument of its call.
fn is_call_state(function: &Function, inst: InstId, index: usize) -> bool {
    function[inst].opcode == Opcode::STATEPOINT
        && first_recorded(function, inst).is_some_and(|first| index >= first)
        && function.reg_op(inst, index).tied_to().is_none()
}

fn formula(
    function: &Function,
    layout: &Layout,
    reg: VReg,
    accesses: &[Access],
    writers: &mut Writers,
) -> Option<InstId> {
    let live = &layout.live;
    let def = accesses.iter().find(|access| access.writes).filter(|_| live[reg].main.defs.len() == 1)?.inst;
    let is_formula = !live[reg].has_subranges() && rematerialize::is_formula(function, def, reg, writers);
    let mut reads = accesses.iter().filter(|access| access.reads).map(|read| layout.points.slot_before(read.at));
    (is_formula && reads.all(|slot| rematerialize::inputs_reach(function, live, def, slot, writers))).then_some(def)
}

fn constants(function: &Function, live: &LiveIntervals, reg: VReg, writers: &mut Writers) -> SmallVec<[Constant; 1]> {
    let range = &live[reg].main;
    let mut found = SmallVec::<[Constant; 1]>::new();
    for (value, slot) in range.used_values() {
        let Some(def) = live.slots.inst_at(slot).filter(|_| !slot.is_base()) else { continue };
        if rematerialize::is_constant(function, def, reg, writers) {
            let cost = if function.may_load(def) { costs::RELOAD } else { costs::REMAT };
            let is_garbage = function[def].opcode == Opcode::IMPLICIT_DEF;
            found.push(Constant { value, def, is_disposable: true, is_garbage, cost });
        }
    }
    if !found.is_empty() {
        let phis = range.used_values().filter(|(_, def)| def.is_base()).map(|(_, def)| live.slots.block_at(def));
        let ends = phis.flat_map(|block| &function.blocks[block].preds).map(|&pred| live.slots.end(pred));
        for value in ends.filter_map(|end| range.value_before(end)) {
            if let Ok(index) = found.binary_search_by_key(&value, |constant| constant.value) {
                found[index].is_disposable = false;
            }
        }
    }
    found
}
