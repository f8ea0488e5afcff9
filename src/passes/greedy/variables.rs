//! The virtual registers of the input, as the allocator sees them: where each is live, and what reads and writes it.

use std::ops::Range;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::costs;
use super::matrix::{Shape, Share};
use super::pieces::PieceId;
use super::points::{Point, Points, Span, Spans, is_early_successor, sorted, within};
use crate::analysis::Frequencies;
use crate::analysis::live::{LiveIntervals, Value};
use crate::mir::{BlockId, Function, InstId, Reg, RegFlags, VReg, dense_id};
use crate::passes::allocation::spill_code::first_recorded;
use crate::passes::physical::Writers;
use crate::passes::rematerialize;
use crate::target::{ClassId, Lanes, Opcode, PhysReg, SubIdx};

dense_id!(AccessId, "{}");

/// The other side of a copy.
#[derive(Clone, Copy)]
pub enum Partner {
    None,
    /// With the variable in this register, the copy moves nothing.
    Fixed(PhysReg),
    Variable {
        access: AccessId,
        own: SubIdx,
        other: SubIdx,
    },
}

/// All that one instruction or bundle does to one variable.
#[derive(Clone, Copy)]
pub struct Access {
    /// The gap before the instruction.
    pub at: Point,
    pub inst: InstId,
    pub frequency: f32,
    pub reads: bool,
    pub writes: bool,
    /// The value must outlast the call that reads it, as the operands of a statepoint do.
    pub outlasts: bool,
    /// The opcode has a form that reads this operand from memory.
    pub may_fold: bool,
    /// The registers that the operands allow.
    pub class: ClassId,
    pub partner: Partner,
    /// `None` once the access goes to the slot, or is a def that nothing needs.
    pub piece: Option<PieceId>,
}

/// A value that can be computed again anywhere.
#[derive(Clone, Copy)]
pub struct Constant {
    pub value: Value,
    pub def: InstId,
    /// It flows into no phi, so its def is needed only if a register keeps the result.
    pub is_disposable: bool,
}

pub struct Variable {
    pub class: ClassId,
    /// The class of a piece that no instruction constrains.
    pub widest: ClassId,
    pub shape: Shape,
    /// In the order of their points.
    pub accesses: Range<AccessId>,
    /// In the order of their values.
    pub constants: SmallVec<[Constant; 1]>,
    /// How often it is written.
    pub write_frequency: f32,
    /// Every piece that it has had.
    pub pieces: SmallVec<[PieceId; 1]>,
    pub is_cut: bool,
    /// Its pieces take only their live lanes. Once a part is in memory, reloads write all lanes.
    pub is_narrow: bool,
}

impl Variable {
    pub fn access_ids(&self) -> impl Iterator<Item = AccessId> + Clone + use<> {
        (self.accesses.start.index()..self.accesses.end.index()).map(AccessId::new)
    }
}

pub struct Variables {
    /// One for each virtual register of the input.
    pub all: IndexVec<VReg, Variable>,
    pub accesses: IndexVec<AccessId, Access>,
}

/// What is known of the function before allocation, and stays so.
pub struct Layout {
    pub live: LiveIntervals,
    pub points: Points,
    pub frequencies: Frequencies,
}

/// The gaps of one block at which one variable may be moved.
#[derive(Clone, Copy)]
pub struct Window {
    pub first: Point,
    /// From here on the variable stays where the successors expect it.
    pub exit: Point,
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
            let span = Span::new(access.at.early(), access.at.write());
            guarded.extend(reads.map(|operand| (function.operand_lanes(reg, operand.sub), span)));
        }
    }
    if !guarded.is_empty() {
        let read = guarded.iter().fold(Lanes::NONE, |all, (lanes, _)| all | *lanes);
        let never_written = groups.iter().fold(read, |rest, (lanes, _)| rest & !*lanes);
        groups.extend((!never_written.is_empty()).then_some((never_written, Spans::new())));
        for (lanes, spans) in &mut groups {
            let more = guarded.iter().filter(|(read, _)| read.overlaps(*lanes)).map(|&(_, span)| span);
            *spans = sorted(spans.iter().copied().chain(more).collect());
        }
    }
    groups
}

impl Variables {
    /// Every register that an instruction names has a class.
    pub fn new(function: &Function, layout: &Layout) -> Variables {
        let mut variables = Variables { all: IndexVec::new(), accesses: IndexVec::new() };
        let mut writers = Writers::default();
        for reg in function.vregs.indices() {
            let variable = variables.describe(function, layout, reg, &mut writers);
            variables.all.push(variable);
        }
        for reg in function.vregs.indices() {
            variables.all[reg].access_ids().for_each(|access| variables.find_partner(function, layout, reg, access));
        }
        variables
    }

    fn describe(&mut self, function: &Function, layout: &Layout, reg: VReg, writers: &mut Writers) -> Variable {
        let (class, interval) = (function.class_of(reg).unwrap_or(ClassId(0)), &layout.live[reg]);
        let first = self.accesses.next_idx();
        let largest = function.target.largest_legal_superclass(class);
        let mut widest =
            if interval.has_subranges() || !function.target.is_allocatable_class(largest) { class } else { largest };
        self.add_accesses(function, layout, reg, (class, widest));
        let accesses = &self.accesses[first..].raw;
        // A statepoint may need more operands in their slots than could be computed into registers.
        let is_recorded = accesses.iter().any(|access| first_recorded(function, access.inst).is_some());
        let constants = if is_recorded { SmallVec::new() } else { constants(function, &layout.live, reg, writers) };
        for constant in &constants {
            widest = function.constrain_by_operand(constant.def, 0, widest).unwrap_or(class);
        }
        let mut spans = layout.points.spans(&interval.main);
        if accesses.iter().any(|access| access.outlasts) {
            let calls = accesses.iter().filter(|access| access.outlasts).map(|call| Span::new(call.at, call.at.over()));
            spans = sorted(spans.into_iter().chain(calls).collect());
        }
        // Where lanes are tracked only on request, a register may have units that no lane of its class names.
        let is_narrow = interval.has_subranges() && function.target.hooks.tracks_lanes();
        let lanes = if is_narrow { lane_spans(function, layout, reg, accesses) } else { Vec::new() };
        Variable {
            class,
            widest,
            shape: Shape { spans, lanes, shares: Vec::new() },
            accesses: first..self.accesses.next_idx(),
            constants,
            write_frequency: accesses.iter().filter(|access| access.writes).map(|access| access.frequency).sum(),
            pieces: SmallVec::new(),
            is_cut: false,
            is_narrow,
        }
    }

    fn add_accesses(&mut self, function: &Function, layout: &Layout, reg: VReg, (class, widest): (ClassId, ClassId)) {
        let first = self.accesses.len();
        for (inst, index, operand) in layout.live.mentions.operands(function, reg) {
            let Some(at) = layout.live.slots.get(inst).map(|slot| layout.points.of(slot)) else { continue };
            if self.accesses.len() == first || self.accesses.last().is_some_and(|last| last.at != at) {
                self.accesses.push(Access {
                    at,
                    inst: function.bundle_head(inst),
                    frequency: layout.frequencies[layout.points.block(at)],
                    reads: false,
                    writes: false,
                    outlasts: false,
                    may_fold: false,
                    class: widest,
                    partner: Partner::None,
                    piece: None,
                });
            }
            let Some(access) = self.accesses.last_mut() else { continue };
            access.reads |= operand.reads() && layout.live[reg].main.is_live_at(layout.live.slots.of(inst));
            access.writes |= operand.is_def();
            access.outlasts |= operand.reads() && is_call_state(function, inst, index);
            access.may_fold |= function.target.fold_of(function[inst].opcode, index).is_some();
            if widest != class {
                access.class = function.constrain_by_operand(inst, index, access.class).unwrap_or(class);
            }
        }
        let mut kept = first;
        for index in first..self.accesses.len() {
            self.accesses.raw[kept] = self.accesses.raw[index];
            kept += usize::from(self.accesses[kept].reads || self.accesses[kept].writes);
        }
        self.accesses.truncate(kept);
    }

    fn find_partner(&mut self, function: &Function, layout: &Layout, reg: VReg, id: AccessId) {
        let Access { at, inst, class, reads, .. } = self.accesses[id];
        let (mut to, from) = match function[inst].opcode {
            Opcode::COPY if function.bundle(inst).count() == 1 => (function.reg_op(inst, 0), function.reg_op(inst, 1)),
            Opcode::SUBREG_TO_REG => (function.reg_op(inst, 0), function.reg_op(inst, 2)),
            _ => return,
        };
        if function[inst].opcode == Opcode::SUBREG_TO_REG {
            let index = SubIdx(function.ops(inst)[3].as_imm().unwrap_or(0) as u16);
            to.sub = function.target.compose(to.sub, index);
        }
        let (own, other) = if to.reg == reg.into() { (to, from) } else { (from, to) };
        self.accesses[id].partner = match other.reg {
            _ if own.reg != reg.into() || other.reg == own.reg || from.is(RegFlags::UNDEF) => Partner::None,
            Reg::Virt(variable) => self.access_at(variable, at).map_or(Partner::None, |access| Partner::Variable {
                access,
                own: own.sub,
                other: other.sub,
            }),
            Reg::Phys(part) if function[inst].opcode == Opcode::COPY => {
                let Some(whole) = function.target.holder(part, own.sub, class) else { return };
                let later = self.accesses[id + 1..self.all[reg].accesses.end].iter().take(16);
                let block_end = layout.points.bounds_at(at).end;
                let end = later.enumerate().find(|(count, access)| access.writes || *count == 15);
                let span = Span::new(at.write(), end.map_or(block_end, |(_, access)| access.at.early().min(block_end)));
                if !reads || self.is_live(reg, at.over()) {
                    self.all[reg].shape.shares.push(Share { whole, part, span });
                }
                Partner::Fixed(whole)
            }
            _ => Partner::None,
        };
    }

    pub fn of(&self, reg: VReg) -> &[Access] {
        &self.accesses[self.all[reg].accesses.clone()].raw
    }

    fn access_at(&self, reg: VReg, at: Point) -> Option<AccessId> {
        let found = self.of(reg).binary_search_by_key(&at, |access| access.at).ok()?;
        Some(self.all[reg].accesses.start + found)
    }

    pub fn is_live(&self, reg: VReg, point: Point) -> bool {
        within(&self.all[reg].shape.spans, Span::new(point, Point(point.0 + 1))).next().is_some()
    }

    /// The constant that `reg` holds in the gap of `point`.
    pub fn constant_before(&self, layout: &Layout, reg: VReg, point: Point) -> Option<Constant> {
        let constants = Some(&self.all[reg].constants).filter(|constants| !constants.is_empty())?;
        let value = layout.live[reg].main.value_at(layout.points.slot_before(point))?;
        constants.binary_search_by_key(&value, |constant| constant.value).ok().map(|index| constants[index])
    }

    /// Whether `access` writes a value that need not be kept anywhere.
    pub fn is_disposable(&self, function: &Function, layout: &Layout, reg: VReg, access: &Access) -> bool {
        let constants = Some(&self.all[reg].constants).filter(|_| access.writes && !access.reads);
        let constant = constants.filter(|constants| !constants.is_empty()).and_then(|constants| {
            let value = layout.live[reg].main.value_at(layout.live.slots.get(access.inst)?.reg())?;
            constants.binary_search_by_key(&value, |constant| constant.value).ok().map(|index| constants[index])
        });
        constant.is_some_and(|constant| constant.is_disposable || function[constant.def].opcode == Opcode::IMPLICIT_DEF)
    }

    /// What it costs, each time, to bring `reg` into a register at the gap of `point`.
    pub fn fill_cost(&self, function: &Function, layout: &Layout, reg: VReg, point: Point) -> f32 {
        match self.constant_before(layout, reg, point) {
            Some(constant) if !function.may_load(constant.def) => costs::REMAT,
            _ => costs::RELOAD,
        }
    }

    /// What it costs in all to let `reg` leave its register at the gap of `point`. The store may stand at the def.
    pub fn leave_cost(&self, layout: &Layout, reg: VReg, point: Point) -> f32 {
        if self.constant_before(layout, reg, point).is_some() {
            return 0.0;
        }
        costs::STORE * layout.frequencies[layout.points.block(point)].min(self.all[reg].write_frequency)
    }

    pub fn window(&self, function: &Function, layout: &Layout, reg: VReg, block: BlockId) -> Window {
        let (bounds, target) = (&layout.points.blocks[block], &function.target);
        let exit = bounds.early_exit.filter(|&call| {
            let is_expected = |&next: &BlockId| {
                is_early_successor(function, next) && self.is_live(reg, layout.points.blocks[next].start)
            };
            let is_replaced = || self.in_span(reg, Span::new(call.next_gap(), bounds.end)).iter().any(|a| a.writes);
            function.blocks[block].succs.iter().any(is_expected) && !is_replaced()
        });
        let exit = exit.unwrap_or(bounds.last_gap);
        let mut first = bounds.first_gap;
        if bounds.first_thread_gap != first && target.hooks.is_per_thread(target, self.all[reg].class) {
            first = bounds.first_thread_gap;
        }
        if first > bounds.start.next_gap() {
            first = self.in_span(reg, Span::new(bounds.start, first)).first().map_or(first, |access| access.at);
        }
        Window { first: first.min(exit), exit }
    }

    /// The accesses of `reg` whose gaps lie in `span`.
    fn in_span(&self, reg: VReg, span: Span) -> &[Access] {
        let rest = &self.of(reg)[self.of(reg).partition_point(|access| access.at < span.from)..];
        &rest[..rest.partition_point(|access| access.at < span.to)]
    }

    /// The shape of the piece of `reg` that is live in `spans`.
    pub fn shape(&self, reg: VReg, spans: Spans) -> Shape {
        let Variable { shape, is_narrow, .. } = &self.all[reg];
        let common = |live: &Spans| spans.iter().flat_map(|&span| within(live, span)).collect();
        let lanes = shape.lanes.iter().filter(|_| *is_narrow).map(|(lanes, live)| (*lanes, common(live))).collect();
        let shares = spans.iter().flat_map(|span| {
            // A copy that reads at the very end of the span is no concern of it.
            let rest = &shape.shares[shape.shares.partition_point(|share| share.span.from < span.from)..];
            let inside = rest.iter().take_while(|share| share.span.from < span.to);
            inside.map(|share| Share { span: share.span.common(*span), ..*share })
        });
        Shape { lanes, shares: shares.collect(), spans }
    }
}

/// Whether operand `index` is part of the state that a statepoint records, and no argument of its call.
fn is_call_state(function: &Function, inst: InstId, index: usize) -> bool {
    function[inst].opcode == Opcode::STATEPOINT
        && first_recorded(function, inst).is_some_and(|first| index >= first)
        && function.reg_op(inst, index).tied_to().is_none()
}

fn constants(function: &Function, live: &LiveIntervals, reg: VReg, writers: &mut Writers) -> SmallVec<[Constant; 1]> {
    let (range, target) = (&live[reg].main, &function.target);
    let mut found = SmallVec::<[Constant; 1]>::new();
    for (value, slot) in range.used_values() {
        let Some(def) = live.slots.inst_at(slot).filter(|_| !slot.is_base()) else { continue };
        let operands = function.regs(def);
        let clobbers = || operands.clone().any(|operand| operand.is_def() && operand.reg.phys().is_some());
        if rematerialize::is_repeatable(function, def, reg, writers)
            && function.bundle(function.bundle_head(def)).count() == 1
            && operands.clone().all(|op| op.reg.virt().is_none_or(|named| named == reg && op.is_def() && !op.reads()))
            && rematerialize::inputs_reach(function, live, def, slot, writers)
            && (!clobbers() || target.hooks.without_clobber(target, function[def].opcode).is_some())
        {
            found.push(Constant { value, def, is_disposable: true });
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
