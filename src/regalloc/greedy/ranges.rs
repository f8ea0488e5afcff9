//! Live ranges: the parts of variables that get one register each. Where no live range covers a variable, it is in its
//! slot.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::costs;
use super::matrix::{Matrix, Shape};
use super::variables::{Access, AccessId, Layout, Partner, Variables};
use crate::analysis::points::{Position, Span, Spans, length};
use crate::mir::{Function, InstId, VReg, dense_id};
use crate::target::{ClassId, PhysReg};

dense_id!(RangeId, "{}");

const EVICTIONS: u8 = 4;

/// A live range evicts any of a lower rank, whatever their weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Normal,
    /// It spans no instruction that it has no part in, so spilling it frees next to nothing.
    Tight,
    /// What an instruction needs of a spilled variable. It cannot be made smaller.
    Minimal,
}

/// What may still be tried on a live range. Each split hands on less, so splitting ends.
#[derive(Clone, Copy)]
pub struct Plan {
    /// It has failed once, and waits until all others have had their turn.
    pub is_deferred: bool,
    /// How many more times a region may be cut out of it.
    pub regions: u8,
    /// The next of the ways to isolate its busy parts.
    pub isolation: u8,
}

pub struct LiveRange {
    pub variable: VReg,
    pub shape: Shape,
    /// In the order of their points.
    pub accesses: SmallVec<[AccessId; 4]>,
    pub class: ClassId,
    pub rank: Rank,
    /// What its accesses would cost without a register.
    pub spill_cost: f32,
    /// Its spill cost for each instruction that it spans.
    pub weight: f32,
    /// In points.
    pub length: u32,
    pub plan: Plan,
    /// How many more times it may evict live ranges of its own rank. So eviction ends.
    pub evictions: u8,
    pub reg: Option<PhysReg>,
    /// What the copies cost that having `reg` saved when it was assigned.
    pub saved: f32,
    /// It has been split or spilled.
    pub is_retired: bool,
    /// One of its accesses has a partner; and one that is a physical register.
    pub has_copy: bool,
    pub has_fixed_copy: bool,
    /// It starts or ends at a gap.
    pub has_split_point: bool,
    /// It is a minimal range that has only the lanes that its instruction reads.
    pub is_partial: bool,
}

/// Registers that would save copies, each with the cost of those copies. The best comes first.
pub type Hints = SmallVec<[(PhysReg, f32); 4]>;

/// The state of the allocation.
pub struct Assignment {
    pub variables: Variables,
    pub ranges: IndexVec<RangeId, LiveRange>,
    pub matrix: Matrix,
    /// For each gap at which a variable has been cut, the last live ranges that ended and started there.
    split_points: FxHashMap<(VReg, Position), [Option<RangeId>; 2]>,
}

impl Assignment {
    pub fn new(variables: Variables, matrix: Matrix) -> Assignment {
        Assignment { variables, ranges: IndexVec::new(), matrix, split_points: FxHashMap::default() }
    }

    /// A live range that is all of `variable`.
    pub fn add_whole(&mut self, variable: VReg, plan: Plan) -> RangeId {
        let whole = &self.variables.all[variable];
        let Shape { spans, lanes, shares } = &whole.shape;
        let shape =
            Shape { spans: Spans::from_slice(spans), lanes: lanes.clone(), shares: SmallVec::from_slice(shares) };
        let (class, accesses) = (whole.class, whole.access_ids().collect());
        self.add(variable, (shape, class), accesses, plan)
    }

    /// A live range with the largest class that its own accesses allow.
    pub fn add_part(
        &mut self,
        function: &Function,
        layout: &Layout,
        variable: VReg,
        (spans, accesses): (Spans, SmallVec<[AccessId; 4]>),
        plan: Plan,
    ) -> RangeId {
        let (id, mut has_split_point) = (self.ranges.next_idx(), false);
        for span in &spans {
            for (side, point) in [span.end, span.start].into_iter().enumerate() {
                if layout.points.is_gap(point) {
                    self.split_points.entry((variable, point)).or_default()[side] = Some(id);
                    has_split_point = true;
                }
            }
        }
        let class = self.class_for(function, variable, accesses.iter().copied());
        let shape = self.variables.shape(variable, spans);
        self.add(variable, (shape, class), accesses, plan);
        self.ranges[id].has_split_point = has_split_point;
        id
    }

    pub fn class_for(&self, function: &Function, variable: VReg, accesses: impl Iterator<Item = AccessId>) -> ClassId {
        let whole = &self.variables.all[variable];
        let mut classes = accesses.map(|access| self.variables.accesses[access].class);
        let common = classes.try_fold(whole.widest, |a, b| function.target.common_subclass(a, b));
        let is_usable = |&class: &ClassId| {
            function.target.is_allocatable_class(class) && function.target.is_subclass(whole.class, class)
        };
        common.filter(is_usable).unwrap_or(whole.class)
    }

    #[inline]
    fn add(
        &mut self,
        variable: VReg,
        (shape, class): (Shape, ClassId),
        accesses: SmallVec<[AccessId; 4]>,
        plan: Plan,
    ) -> RangeId {
        let id = self.ranges.next_idx();
        let (mut spill_cost, mut has_copy, mut has_fixed_copy) = (0.0, false, false);
        for &access in &accesses {
            self.variables.accesses[access].range = Some(id);
            let access = &self.variables.accesses[access];
            spill_cost += access.spill_cost;
            has_copy |= !matches!(access.partner, Partner::None);
            has_fixed_copy |= matches!(access.partner, Partner::Fixed(_));
        }
        self.variables.all[variable].ranges.push(id);
        let length = length(&shape.spans);
        let is_short =
            shape.spans.iter().all(|span| span.end <= span.start.next_base().reg() && span.start != span.start.base());
        self.ranges.push(LiveRange {
            variable,
            rank: if is_short && !accesses.is_empty() { Rank::Tight } else { Rank::Normal },
            shape,
            accesses,
            class,
            spill_cost,
            weight: spill_cost / (length as f32 / 4.0 + costs::PADDING),
            length,
            plan,
            evictions: EVICTIONS,
            reg: None,
            saved: 0.0,
            is_retired: false,
            has_copy,
            has_fixed_copy,
            has_split_point: false,
            is_partial: false,
        })
    }

    pub fn assign(&mut self, id: RangeId, reg: PhysReg) {
        self.matrix.add(&self.ranges[id].shape, reg, id);
        self.ranges[id].reg = Some(reg);
    }

    pub fn unassign(&mut self, id: RangeId) -> Option<PhysReg> {
        let reg = self.ranges[id].reg.take()?;
        self.matrix.remove(&self.ranges[id].shape, reg);
        Some(reg)
    }

    /// Adds to the empty `held` the spans in which `variable` has a register, in order.
    pub fn list_held(&self, variable: VReg, held: &mut Vec<(Span, PhysReg)>) {
        for range in self.variables.all[variable].ranges.iter().map(|&id| &self.ranges[id]) {
            held.extend(range.reg.iter().flat_map(|&reg| range.shape.spans.iter().map(move |&span| (span, reg))));
        }
        held.sort_unstable_by_key(|(span, _)| span.start);
    }

    /// The live range of `variable` that ends at `gap`, or that starts there.
    pub fn neighbour(&self, variable: VReg, gap: Position, starts: bool) -> Option<RangeId> {
        self.split_points.get(&(variable, gap))?[usize::from(starts)].filter(|&id| !self.ranges[id].is_retired)
    }

    /// Each live range that meets `id` at a gap, with that gap.
    pub fn neighbours(&self, layout: &Layout, id: RangeId) -> impl Iterator<Item = (RangeId, Position)> {
        let LiveRange { variable, shape, has_split_point, .. } = &self.ranges[id];
        let spans = if *has_split_point { &shape.spans[..] } else { &[] };
        let ends = spans.iter().flat_map(|span| [(span.start, false), (span.end, true)]);
        let gaps = ends.filter(|&(point, _)| layout.points.is_gap(point));
        gaps.filter_map(|(gap, starts)| Some((self.neighbour(*variable, gap, starts)?, gap)))
    }

    /// The register with which the copy at `access` would move nothing, as things stand.
    #[inline]
    pub fn copy_hint(&self, function: &Function, access: &Access) -> Option<PhysReg> {
        match access.partner {
            Partner::None => None,
            Partner::Fixed(reg) => Some(reg),
            Partner::Variable { access: partner, own, other } => {
                let reg = self.ranges[self.variables.accesses[partner].range?].reg?;
                function.target.holder(function.target.subreg(reg, other)?, own, access.class)
            }
        }
    }

    #[inline]
    pub fn hints(&self, function: &Function, layout: &Layout, id: RangeId) -> Hints {
        let range = &self.ranges[id];
        let has_any = range.has_copy | range.has_split_point | function.vregs[range.variable].hint.phys().is_some();
        if has_any { self.gather_hints(function, layout, id) } else { Hints::new() }
    }

    fn gather_hints(&self, function: &Function, layout: &Layout, id: RangeId) -> Hints {
        let (range, mut hints) = (&self.ranges[id], Hints::new());
        let mut add = |reg: PhysReg, frequency: f32| match hints.iter_mut().find(|(known, _)| *known == reg) {
            Some((_, cost)) => *cost += costs::COPY * frequency,
            None => hints.push((reg, costs::COPY * frequency)),
        };
        for &access in if range.has_copy { &range.accesses[..] } else { &[] } {
            let access = &self.variables.accesses[access];
            if let Some(reg) = self.copy_hint(function, access) {
                add(reg, access.frequency);
            }
        }
        if range.has_split_point {
            for (neighbour, gap) in self.neighbours(layout, id) {
                if let Some(reg) = self.ranges[neighbour].reg {
                    add(reg, layout.frequencies[layout.points.block(gap)]);
                }
            }
        }
        if let Some(reg) = function.vregs[range.variable].hint.phys() {
            add(reg, f32::MIN_POSITIVE);
        }
        if hints.len() > 1 {
            hints.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        hints
    }

    /// The instruction that decisions about `id` are named after.
    pub fn anchor(&self, id: RangeId) -> InstId {
        let range = &self.ranges[id];
        self.variables.accesses[*range.accesses.first().unwrap_or(&self.variables.all[range.variable].accesses.start)]
            .inst
    }

    /// `id` for the trace: its variable, and its number if it is only a part.
    pub fn name(&self, id: RangeId) -> String {
        let variable = self.ranges[id].variable;
        match self.variables.all[variable].ranges.binary_search(&id) {
            Ok(number @ 1..) => format!("{variable}/{number}"),
            _ => variable.to_string(),
        }
    }
}

/// What the copies cost that `reg` saves.
pub fn saving(hints: &Hints, reg: PhysReg) -> f32 {
    hints.iter().find(|&&(hinted, _)| hinted == reg).map_or(0.0, |&(_, cost)| cost)
}
