//! The virtual registers of the input, as the allocator sees them: where each is live, and what reads and writes it.

use std::ops::Range;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::costs;
use super::matrix::{Shape, Share};
use super::points::Points;
use super::ranges::RangeId;
use crate::analysis::live::{LiveIntervals, Value};
use crate::analysis::points::{Position, Span, Spans, within};
use crate::analysis::{Frequencies, Slot};
use crate::mir::{BlockId, Function, InstId, VReg, dense_id};
use crate::regalloc::execution_mask::{MaskChanges, is_per_lane};
use crate::regalloc::placement::is_entered_early;
use crate::target::{ClassId, PhysReg, SubIdx};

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
    pub at: Position,
    pub inst: InstId,
    pub frequency: f32,
    /// What it costs if its variable is in no register.
    pub spill_cost: f32,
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
    pub range: Option<RangeId>,
}

impl Access {
    /// One that does nothing yet.
    pub fn new(at: Position, inst: InstId, frequency: f32, class: ClassId) -> Access {
        let [reads, writes, outlasts, may_fold] = [false; 4];
        let (spill_cost, partner, range) = (0.0, Partner::None, None);
        Access { at, inst, frequency, spill_cost, reads, writes, outlasts, may_fold, class, partner, range }
    }

    /// Sets its spill cost. `fill` is what bringing the value into a register costs.
    #[inline]
    pub fn set_spill_cost(&mut self, fill: f32, is_disposable: bool) {
        let read = if self.may_fold { fill.min(costs::FOLDED) } else { fill };
        let store = if self.writes & !is_disposable { costs::STORE } else { 0.0 };
        self.spill_cost = self.frequency * (f32::from(self.reads) * read + store);
    }
}

/// A value that can be computed again anywhere.
#[derive(Clone, Copy)]
pub struct Constant {
    pub value: Value,
    pub def: InstId,
    /// It flows into no phi, so its def is needed only if a register keeps the result.
    pub is_disposable: bool,
    /// It is an `IMPLICIT_DEF`.
    pub is_garbage: bool,
    /// What repeating it costs.
    pub cost: f32,
}

pub struct Variable {
    pub class: ClassId,
    /// The class of a live range that no instruction constrains.
    pub widest: ClassId,
    pub shape: Shape,
    /// In the order of their points.
    pub accesses: Range<AccessId>,
    /// In the order of their values.
    pub constants: SmallVec<[Constant; 1]>,
    /// Its only def, if that reads other variables and they have the same values wherever this one is read. The costs
    /// count on repeating it, which works wherever those end up in registers.
    pub formula: Option<InstId>,
    /// How often it is written.
    pub write_frequency: f32,
    /// Every live range that it has had.
    pub ranges: SmallVec<[RangeId; 1]>,
    pub is_cut: bool,
    /// Its live ranges take only their live lanes. That ends once a part is in memory, unless it goes there in pieces.
    pub is_narrow: bool,
    /// It is live across a stray change of the execution mask. So it is never split, and if it is spilled, each access
    /// goes to the slot.
    pub is_confined: bool,
}

impl Default for Variable {
    /// One that is never live.
    #[inline]
    fn default() -> Variable {
        let (shape, constants, ranges) = Default::default();
        let (class, accesses, write_frequency) = (ClassId(0), AccessId::new(0)..AccessId::new(0), 0.0);
        Variable {
            class,
            widest: class,
            shape,
            accesses,
            constants,
            formula: None,
            write_frequency,
            ranges,
            is_cut: false,
            is_narrow: false,
            is_confined: false,
        }
    }
}

impl Variable {
    pub fn access_ids(&self) -> impl Iterator<Item = AccessId> + Clone + use<> {
        (self.accesses.start.index()..self.accesses.end.index()).map(AccessId::new)
    }
}

pub struct Variables {
    /// One for each virtual register of the input.
    pub all: IndexVec<VReg, Variable>,
    /// Some between those of two variables are unused.
    pub accesses: IndexVec<AccessId, Access>,
}

/// What is known of the function before allocation, and stays so.
pub struct Layout {
    pub live: LiveIntervals,
    pub masks: MaskChanges,
    pub points: Points,
    pub frequencies: Frequencies,
    /// Over all points.
    pub mean_frequency: f32,
}

impl Layout {
    /// About how many instructions one call of the function executes.
    pub fn run_length(&self) -> f32 {
        self.mean_frequency * self.points.end().entry() as f32
    }
}

/// The gaps of one block at which one variable may be moved.
#[derive(Clone, Copy)]
pub struct Window {
    pub first: Position,
    /// From here on the variable stays where the successors expect it.
    pub exit: Position,
}

impl Variables {
    pub fn of(&self, reg: VReg) -> &[Access] {
        &self.accesses[self.all[reg].accesses.clone()].raw
    }

    /// Gives no part of `reg` a larger class than it has.
    pub fn keep_class(&mut self, reg: VReg) {
        let variable = &mut self.all[reg];
        variable.widest = variable.class;
        for id in variable.access_ids() {
            self.accesses[id].class = variable.class;
        }
    }

    /// The access of `reg` by the instruction at `at`.
    pub fn access_at(&self, reg: VReg, at: Position) -> Option<&Access> {
        let accesses = self.of(reg);
        accesses.binary_search_by_key(&at, |access| access.at).ok().map(|index| &accesses[index])
    }

    /// Whether `reg` is a variable of the input that has one live range so far.
    pub fn is_whole(&self, reg: VReg) -> bool {
        self.all.get(reg).is_some_and(|variable| !variable.is_cut && !variable.is_confined)
    }

    pub fn is_live(&self, reg: VReg, point: Position) -> bool {
        within(&self.all[reg].shape.spans, Span::new(point, point + 1)).next().is_some()
    }

    /// The constant that `reg` holds at `slot`, where it is live.
    #[inline]
    fn constant_at(&self, layout: &Layout, reg: VReg, slot: impl FnOnce() -> Slot) -> Option<Constant> {
        let constants = Some(&self.all[reg].constants).filter(|constants| !constants.is_empty())?;
        let range = &layout.live[reg].main;
        let value = if range.defs.len() == 1 { Value::new(0) } else { range.value_at(slot())? };
        constants.binary_search_by_key(&value, |constant| constant.value).ok().map(|index| constants[index])
    }

    /// The constant that `reg` holds in the gap of `point`.
    #[inline]
    pub fn constant_before(&self, layout: &Layout, reg: VReg, point: Position) -> Option<Constant> {
        self.constant_at(layout, reg, || layout.points.slot_before(point))
    }

    /// Whether `access` writes a value that need not be kept anywhere.
    #[inline]
    pub fn is_disposable(&self, layout: &Layout, reg: VReg, access: &Access) -> bool {
        let written = || self.constant_at(layout, reg, || layout.points.slot_before(access.at.next_base()).reg());
        access.writes
            && !access.reads
            && written().is_some_and(|constant| constant.is_disposable || constant.is_garbage)
    }

    /// What it costs in all to let `reg` leave its register at the gap of `point`, and to bring it into one there. The
    /// store may stand at the def.
    #[inline]
    pub fn move_costs(&self, layout: &Layout, reg: VReg, point: Position, frequency: f32) -> [f32; 2] {
        match self.constant_before(layout, reg, point) {
            Some(constant) => [0.0, frequency * constant.cost],
            None if self.all[reg].formula.is_some() => [0.0, frequency * costs::REMAT],
            None => [costs::STORE * frequency.min(self.all[reg].write_frequency), frequency * costs::RELOAD],
        }
    }

    /// Sets the spill cost of each access of `reg`, which depends on its constants.
    pub fn set_spill_cost(&mut self, layout: &Layout, reg: VReg) {
        for id in self.all[reg].access_ids() {
            let access = &self.accesses[id];
            let constant = access.reads.then(|| self.constant_before(layout, reg, access.at)).flatten();
            let is_disposable = self.is_disposable(layout, reg, access);
            self.accesses[id].set_spill_cost(constant.map_or(costs::RELOAD, |constant| constant.cost), is_disposable);
        }
    }

    #[inline]
    pub fn window(&self, function: &Function, layout: &Layout, reg: VReg, block: BlockId) -> Window {
        let bounds = &layout.points.blocks[block];
        match bounds.is_plain {
            true => Window { first: bounds.first_gap, exit: bounds.last_gap },
            false => self.narrowed_window(function, layout, reg, block),
        }
    }

    fn narrowed_window(&self, function: &Function, layout: &Layout, reg: VReg, block: BlockId) -> Window {
        let bounds = &layout.points.blocks[block];
        let exit = bounds.early_exit.filter(|&call| {
            let is_expected = |&next: &BlockId| {
                is_entered_early(function, next) && self.is_live(reg, layout.points.blocks[next].start)
            };
            let is_replaced = || self.in_span(reg, Span::new(call.next_base(), bounds.end)).iter().any(|a| a.writes);
            function.blocks[block].succs.iter().any(is_expected) && !is_replaced()
        });
        let (mut first, mut exit) = (bounds.first_gap, exit.unwrap_or(bounds.last_gap));
        if (bounds.first_lane_gap, bounds.last_lane_gap) != (first, bounds.last_gap) && is_per_lane(function, reg) {
            first = bounds.first_lane_gap;
            // What is written below that gap is an `IMPLICIT_DEF`, which needs no store.
            exit = exit.min(bounds.last_lane_gap);
        }
        if first > bounds.start.next_base() {
            first = self.in_span(reg, Span::new(bounds.start, first)).first().map_or(first, |access| access.at);
        }
        Window { first: first.min(exit), exit }
    }

    /// The accesses of `reg` whose gaps lie in `span`.
    fn in_span(&self, reg: VReg, span: Span) -> &[Access] {
        let rest = &self.of(reg)[self.of(reg).partition_point(|access| access.at < span.start)..];
        &rest[..rest.partition_point(|access| access.at < span.end)]
    }

    /// The shape of the live range of `reg` that is live in `spans`.
    pub fn shape(&self, reg: VReg, spans: Spans) -> Shape {
        let Variable { shape, is_narrow, .. } = &self.all[reg];
        let common = |live: &Spans| spans.iter().flat_map(|&span| within(live, span)).collect();
        let lanes = shape.lanes.iter().filter(|_| *is_narrow).map(|(lanes, live)| (*lanes, common(live))).collect();
        let shares = spans.iter().flat_map(|span| {
            // A copy that reads at the very end of the span is no concern of it.
            let rest = &shape.shares[shape.shares.partition_point(|share| share.span.start < span.start)..];
            let inside = rest.iter().take_while(|share| share.span.start < span.end);
            inside.map(|share| Share { span: share.span.common(*span), ..*share })
        });
        Shape { lanes, shares: shares.collect(), spans }
    }
}
