//! Taking a live range's register away for good.
//!
//! Each of its accesses then goes to the slot itself, or is a def that nothing needs, or gets a *minimal range*: the
//! smallest live range that will do. The stores and reloads follow at the end from where the live ranges are.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::assign::Allocator;
use super::lanes;
use super::ranges::{Plan, RangeId, Rank};
use super::variables::{Access, AccessId, Partner};
use crate::analysis::points::{Span, Spans, sorted, within};
use crate::mir::{BlockId, FrameIndex, Function, InstId, Reg, VReg};
use crate::pass::trace;
use crate::regalloc::{rematerialize, spill_code};
use crate::target::{Opcode, SubIdx};

/// What spilling has settled, beside the live ranges.
#[derive(Default)]
pub struct Memory {
    slots: FxHashMap<(VReg, SubIdx), FrameIndex>,
    /// Those of the variables that go to memory in pieces.
    pub pieces: FxHashMap<VReg, Vec<lanes::Piece>>,
    /// The instructions that have an operand in memory.
    folded: FxHashSet<InstId>,
}

impl Memory {
    pub fn slot(&mut self, function: &mut Function, variable: VReg, (sub, class): lanes::Piece) -> FrameIndex {
        *self.slots.entry((variable, sub)).or_insert_with(|| spill_code::new_slot(function, class))
    }
}

impl Allocator<'_, '_, '_> {
    /// Ends `id`, which has no register, and returns its variable.
    pub fn retire(&mut self, id: RangeId) -> VReg {
        let variable = self.assignment.ranges[id].variable;
        self.assignment.ranges[id].is_retired = true;
        let whole = &mut self.assignment.variables.all[variable];
        if !std::mem::replace(&mut whole.is_cut, true) {
            whole.is_narrow = whole.is_narrow && lanes::can_copy_apart(self.function, whole);
            let count = whole.constants.len();
            whole.constants.retain(|constant| {
                let reason = || format!("{variable} is cut, and this value needs no slot");
                self.decisions.allows_because(self.function, "remat", constant.def, None, reason)
            });
            if whole.constants.len() < count {
                self.assignment.variables.set_spill_cost(self.layout, variable);
            }
        }
        variable
    }

    pub fn spill(&mut self, id: RangeId, reason: &str) {
        trace!(
            self.decisions,
            "spill {} (worth {:.3e}): {reason}",
            self.assignment.name(id),
            self.assignment.ranges[id].spill_cost
        );
        let variable = self.retire(id);
        self.settle_lanes(variable);
        let accesses = self.assignment.ranges[id].accesses.clone();
        let pinned = self.pinned_spans(variable, &accesses);
        let mut minimal: Vec<(Span, SmallVec<[AccessId; 4]>)> = Vec::new();
        for id in accesses {
            let access = self.assignment.variables.accesses[id];
            self.assignment.variables.accesses[id].range = None;
            let span = self.minimal_span(variable, &access);
            let is_pinned = within(&pinned, span).next().is_some();
            if !is_pinned && !self.needs_register(variable, &access) {
                continue;
            }
            match minimal.last_mut().filter(|(last, _)| span.start < last.end) {
                Some((last, members)) => {
                    last.end = last.end.max(span.end);
                    members.push(id);
                }
                None => minimal.push((span, smallvec::smallvec![id])),
            }
        }
        let (held, apart): (Vec<_>, Vec<_>) =
            minimal.into_iter().partition(|(span, _)| within(&pinned, *span).next().is_some());
        if !pinned.is_empty() {
            let spans = sorted(pinned.into_iter().chain(held.iter().map(|(span, _)| *span)).collect());
            self.add_minimal(variable, spans, held.into_iter().flat_map(|(_, members)| members).collect());
        }
        for (span, members) in apart {
            let sole = (members.len() == 1).then(|| members[0]);
            let id = self.add_minimal(variable, smallvec::smallvec![span], members);
            if let Some(access) = sole.filter(|_| self.assignment.variables.all[variable].is_narrow) {
                self.keep_lanes_read(id, access);
            }
        }
    }

    fn add_minimal(&mut self, variable: VReg, spans: Spans, accesses: SmallVec<[AccessId; 4]>) -> RangeId {
        let id = self.assignment.add_part(self.function, self.layout, variable, (spans, accesses), Plan::FINAL);
        self.assignment.ranges[id].rank = Rank::Minimal;
        self.enqueue(id);
        id
    }

    /// Takes from the minimal range `id` the lanes that its only access does not need.
    fn keep_lanes_read(&mut self, id: RangeId, access: AccessId) {
        let (range, access) = (&mut self.assignment.ranges[id], &self.assignment.variables.accesses[access]);
        let read = lanes::lanes_read(self.function, range.variable, access);
        let live = range.shape.lanes.iter().filter(|(_, spans)| !spans.is_empty());
        let has = |is_read| live.clone().any(|(lanes, _)| lanes.overlaps(read) == is_read);
        if !access.writes && has(true) && has(false) {
            range.shape.lanes.retain(|(lanes, _)| lanes.overlaps(read));
            range.is_partial = true;
        }
    }

    /// A narrow variable goes to memory in pieces. Or else its live ranges take all lanes from now on, as a reload
    /// writes them all.
    fn settle_lanes(&mut self, variable: VReg) {
        let variables = &mut self.assignment.variables;
        if !variables.all[variable].is_narrow || self.memory.pieces.contains_key(&variable) {
            return;
        }
        let (first, reason) = (variables.of(variable)[0].inst, || format!("{variable} is spilled lane by lane"));
        if let Some(pieces) = lanes::pieces(self.function, variables, variable)
            && self.decisions.allows_because(self.function, "narrow", first, None, reason)
        {
            self.memory.pieces.insert(variable, pieces);
            // Repeating a def would write lanes that others may have by then.
            variables.all[variable].constants.clear();
            return variables.set_spill_cost(self.layout, variable);
        }
        variables.all[variable].is_narrow = false;
        for id in self.assignment.variables.all[variable].ranges.clone() {
            let reg = self.assignment.unassign(id);
            self.assignment.ranges[id].shape.lanes.clear();
            match reg {
                Some(reg) if self.assignment.matrix.fits(&self.assignment.ranges[id].shape, reg) => {
                    self.assignment.assign(id, reg)
                }
                Some(_) => self.enqueue(id),
                None => {}
            }
        }
    }

    /// From the last gap at which `access` can be filled to the first at which its result can be stored.
    fn minimal_span(&self, variable: VReg, access: &Access) -> Span {
        let (block, variables) = (self.layout.points.block(access.at), &self.assignment.variables);
        let bounds = &self.layout.points.blocks[block];
        let exit = || variables.window(self.function, self.layout, variable, block).exit;
        let to = match access.at.next_base() {
            _ if !access.writes && access.outlasts => access.at.dead(),
            _ if !access.writes => access.at.reg(),
            gap if gap <= exit() => gap,
            _ => bounds.end,
        };
        let from = if access.reads { access.at.min(bounds.last_gap) } else { access.at.early() };
        let live = within(&variables.all[variable].shape.spans, Span::new(from, to));
        let mut around = live.filter(|span| span.end > access.at && span.start < access.at.dead());
        let own = around.next().unwrap_or(Span::new(from, to));
        Span::new(own.start, around.last().unwrap_or(own).end)
    }

    /// A def too late in its block to be stored there keeps its register into the successors, and so must all that
    /// shares those edges.
    fn pinned_spans(&mut self, variable: VReg, accesses: &[AccessId]) -> Spans {
        let (function, points, variables) = (&*self.function, &self.layout.points, &self.assignment.variables);
        let is_late = |access: &&Access| {
            access.writes
                && function[access.inst].opcode != Opcode::STATEPOINT
                && self.minimal_span(variable, access).end == points.bounds_at(access.at).end
        };
        let late = accesses.iter().map(|&id| &variables.accesses[id]).filter(is_late);
        let mut pending: Vec<(BlockId, bool)> = late.map(|access| (points.block(access.at), true)).collect();
        let (mut seen, mut spans) = (FxHashSet::default(), Vec::new());
        while let Some((block, is_exit)) = pending.pop() {
            let (bounds, window) = (&points.blocks[block], variables.window(function, self.layout, variable, block));
            let edge = if is_exit { bounds.end - 1 } else { bounds.start };
            if !variables.is_live(variable, edge) || !seen.insert((block, is_exit)) {
                continue;
            }
            let (span, across) = match is_exit {
                true => (Span::new(window.exit, bounds.end), &function.blocks[block].succs),
                false => (Span::new(bounds.start, window.first), &function.blocks[block].preds),
            };
            spans.extend(within(&variables.all[variable].shape.spans, span).filter(|live| live.contains(edge)));
            pending.extend(across.iter().map(|&other| (other, !is_exit)));
        }
        sorted(spans)
    }

    fn needs_register(&mut self, variable: VReg, access: &Access) -> bool {
        if self.assignment.variables.is_disposable(self.layout, variable, access) {
            return false;
        }
        // A statepoint may have more operands than there are registers.
        let takes_many = spill_code::first_recorded(self.function, access.inst).is_some();
        let is_possible = (takes_many || !self.memory.folded.contains(&access.inst))
            && access.at <= self.layout.points.bounds_at(access.at).last_gap
            && self.function.bundle(access.inst).count() == 1
            && !self.assignment.variables.all[variable].is_narrow
            && self.can_fold(variable, access);
        let reason = || format!("{variable} is in memory, and the instruction can reach it there");
        if !is_possible
            || !takes_many && !self.decisions.allows_because(self.function, "fold", access.inst, None, reason)
        {
            return true;
        }
        self.memory.folded.insert(access.inst);
        false
    }

    fn can_fold(&mut self, variable: VReg, access: &Access) -> bool {
        let constant =
            self.assignment.variables.constant_before(self.layout, variable, access.at).filter(|_| access.reads);
        let (inst, class) = (access.inst, self.assignment.variables.all[variable].class);
        if self.function[inst].opcode == Opcode::COPY {
            return constant.is_none() && self.is_plain_copy(variable, access);
        }
        // A read of the slot would need a store, which repeating the def does not.
        let (function, variables) = (&*self.function, &self.assignment.variables);
        let is_repeated = |def| rematerialize::inputs(function, def).all(|input| variables.is_whole(input));
        if variables.all[variable].formula.is_some_and(is_repeated)
            && spill_code::first_recorded(function, inst).is_none()
        {
            return false;
        }
        let operands = self.function.operands_naming(inst, variable);
        match constant {
            Some(constant) => {
                !access.writes && spill_code::fold_load(self.function, inst, &operands, constant.def).is_some()
            }
            None => {
                let slot = self.memory.slot(self.function, variable, (SubIdx::NONE, class));
                spill_code::fold(self.function, inst, &operands, slot).is_some()
            }
        }
    }

    /// Whether the copy can become a spill or a reload of its other register.
    fn is_plain_copy(&self, variable: VReg, access: &Access) -> bool {
        let (function, target, variables) = (&*self.function, &self.function.target, &self.assignment.variables);
        if !function.is_full_copy(access.inst) || function.ops(access.inst).len() != 2 {
            return false;
        }
        let own = &variables.all[variable];
        match (function.reg_op(access.inst, usize::from(access.writes)).reg, access.partner) {
            (Reg::Phys(reg), _) => {
                target.class_contains(own.widest, reg)
                    && (function.reserved.is_allocatable(reg)
                        || access.writes && spill_code::can_store_reserved(function, reg, own.widest))
                    && !function.reg_op(access.inst, 1).is_undef()
            }
            (Reg::Virt(other), Partner::Variable { .. }) => {
                let other = &variables.all[other];
                other.shape.lanes.is_empty()
                    && target.is_subclass(other.widest, target.largest_legal_superclass(own.class))
                    && [other.class, other.widest]
                        .iter()
                        .all(|&class| target.spill_layout(class).0 == target.spill_layout(own.class).0)
            }
            _ => false,
        }
    }
}
