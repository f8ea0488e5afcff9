//! What happens to one cut variable in each block in which it is live, in order.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::recompute::register_across;
use crate::analysis::Dominators;
use crate::analysis::points::{Position, Span};
use crate::mir::{BlockId, Function, InstId, VReg};
use crate::regalloc::greedy::ranges::Assignment;
use crate::regalloc::greedy::variables::{AccessId, Layout};
use crate::target::{Lanes, PhysReg};

/// Where a value comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Register(PhysReg),
    Slot,
    /// This instruction computes it.
    Constant(InstId),
}

/// At one point, they take place in the order of this list.
#[derive(Clone, Copy)]
pub enum Action {
    /// A debug instruction names the variable.
    Note(InstId),
    /// The first gap after a def or a label. `from` is a register that holds the value there.
    MayStore {
        from: Option<PhysReg>,
        is_chosen: bool,
    },
    /// A live range starts in a gap. If `source` is its own register, nothing moves.
    Fill {
        reg: PhysReg,
        source: Source,
        is_needed: bool,
    },
    /// An instruction that has been added to the gap, to compute another variable, reads this one.
    Feed {
        inst: InstId,
        reg: PhysReg,
    },
    Read {
        access: AccessId,
        source: Source,
    },
    /// Without a register it writes the slot, or goes if it is disposable.
    Write {
        access: AccessId,
        reg: Option<PhysReg>,
        is_disposable: bool,
        is_needed: bool,
    },
}

impl Action {
    const MAY_STORE: Action = Action::MayStore { from: None, is_chosen: false };

    fn order(&self) -> u8 {
        match self {
            Action::Note(_) => 0,
            Action::MayStore { .. } => 1,
            Action::Fill { .. } => 2,
            Action::Feed { .. } | Action::Read { .. } => 3,
            Action::Write { .. } => 4,
        }
    }

    /// Whether it is a place for a store that has none.
    pub fn is_idle(&self) -> bool {
        matches!(self, Action::MayStore { is_chosen: false, .. })
    }

    pub fn reads_slot(&self) -> bool {
        matches!(
            self,
            Action::Fill { source: Source::Slot, is_needed: true, .. } | Action::Read { source: Source::Slot, .. }
        )
    }
}

#[derive(Clone, Copy)]
pub struct Event {
    pub at: Position,
    pub action: Action,
}

pub struct Visit {
    pub block: BlockId,
    events: Range<u32>,
    /// The first span of `Timeline::held` that does not end before the block.
    held: u32,
    /// Indexes into `Timeline::edges`: where the visits before it start, where those after it do, and where they end.
    edges: [u32; 3],
    pub is_live_in: bool,
    pub is_live_out: bool,
    /// What is filled after this gap is not there for all successors.
    pub exit: Position,
}

impl Visit {
    pub fn events(&self) -> Range<usize> {
        self.events.start as usize..self.events.end as usize
    }
}

pub struct Timeline {
    pub variable: VReg,
    /// The spans of its live ranges, in order.
    pub held: Vec<(Span, PhysReg)>,
    /// The start and the lanes of each partial live range, in order.
    partial: Vec<(Position, Lanes)>,
    /// Both in the order of the code.
    pub events: Vec<Event>,
    pub visits: Vec<Visit>,
    /// The visits in reverse postorder. Each is the lower half of a word.
    order: Vec<u64>,
    edges: Vec<u32>,
    /// For a block, the last variable that was live at its start and at its end, and its visit.
    index: IndexVec<BlockId, ([Option<VReg>; 2], u32)>,
    /// By cut variable, the instructions that have been added to read it, each with its gap.
    pub feeds: FxHashMap<VReg, Vec<(Position, InstId)>>,
    /// The defs that have turned out not to be needed. What they would read need not be there.
    pub unneeded: FixedBitSet,
    /// Whether any event is a note.
    pub has_notes: bool,
}

impl Timeline {
    pub fn new(function: &Function) -> Timeline {
        let (held, partial, events, visits, order, edges, feeds, unneeded) = Default::default();
        let index = index_vec![([None; 2], 0); function.blocks.len()];
        Timeline {
            variable: VReg::new(0),
            held,
            partial,
            events,
            visits,
            order,
            edges,
            index,
            feeds,
            unneeded,
            has_notes: false,
        }
    }

    pub fn trace(
        &mut self,
        function: &Function,
        layout: &Layout,
        assignment: &Assignment,
        dominators: &Dominators,
        reg: VReg,
    ) {
        self.variable = reg;
        self.held.clear();
        self.partial.clear();
        assignment.list_held(reg, &mut self.held);
        let ranges = assignment.variables.all[reg].ranges.iter().map(|&id| &assignment.ranges[id]);
        for range in ranges.filter(|range| range.is_partial) {
            let lanes = range.shape.lanes.iter().map(|&(lanes, _)| lanes).collect();
            self.partial.push((range.shape.spans[0].start, lanes));
        }
        self.partial.sort_unstable_by_key(|&(start, _)| start);
        self.list_visits(function, layout, assignment);
        self.link_visits(function);
        self.order.clear();
        let ranks = self.visits.iter().map(|visit| u64::from(dominators.rank(visit.block)));
        self.order.extend(ranks.zip(0..).map(|(rank, visit)| rank << 32 | visit));
        self.order.sort_unstable();
    }

    fn list_visits(&mut self, function: &Function, layout: &Layout, assignment: &Assignment) {
        self.visits.clear();
        self.events.clear();
        let (variable, variables, points) = (self.variable, &assignment.variables, &layout.points);
        let notes =
            layout.live.mentions.candidates(function, variable).filter(|&inst| function[inst].opcode.is_debug());
        let mut notes =
            notes.map(|inst| (points.of(layout.live.slots.before(function, inst)).next_base(), inst)).peekable();
        let mut accesses = variables.all[variable].access_ids().peekable();
        let mut feeds = self.feeds.remove(&variable).unwrap_or_default();
        feeds.sort_unstable();
        let (mut feeds, mut held) = (feeds.into_iter().peekable(), 0);
        self.has_notes = notes.peek().is_some();
        for (block, span) in variables.all[variable].shape.spans.iter().flat_map(|&span| points.by_block(span)) {
            let bounds = &points.blocks[block];
            if let Some(visit) = self.visits.last_mut().filter(|last| last.block == block) {
                visit.is_live_out = span.end == bounds.end;
                continue;
            }
            let (first, window) = (self.events.len(), variables.window(function, layout, variable, block));
            let (is_live_in, is_live_out) = (span.start == bounds.start, span.end == bounds.end);
            if is_live_in && !variables.all[variable].is_confined {
                self.events.push(Event { at: window.first, action: Action::MAY_STORE });
            }
            held += self.held[held..].iter().take_while(|(span, _)| span.end <= bounds.start).count();
            for &(span, reg) in self.held[held..].iter().take_while(|(span, _)| span.start < bounds.end) {
                if span.start > bounds.start && span.start == span.start.base() {
                    let action = Action::Fill { reg, source: Source::Slot, is_needed: false };
                    self.events.push(Event { at: span.start, action });
                }
            }
            while let Some((at, inst)) = feeds.next_if(|&(at, _)| at < bounds.end) {
                let reg = register_across(&self.held, at).expect("an input is in a register where it is read");
                self.events.push(Event { at, action: Action::Feed { inst, reg } });
            }
            while let Some(id) = accesses.next_if(|&id| variables.accesses[id].at < bounds.end) {
                self.add_access(layout, assignment, id, window.exit);
            }
            while let Some((at, inst)) = notes.next_if(|&(at, _)| at < bounds.end) {
                self.events.extend((at > bounds.start).then_some(Event { at, action: Action::Note(inst) }));
            }
            if self.events.len() > first + 1 {
                self.events[first..].sort_by_key(|event| u64::from(event.at.0) << 8 | u64::from(event.action.order()));
            }
            let (events, held) = (first as u32..self.events.len() as u32, held as u32);
            self.visits.push(Visit { block, events, held, edges: [0; 3], is_live_in, is_live_out, exit: window.exit });
        }
    }

    fn add_access(&mut self, layout: &Layout, assignment: &Assignment, id: AccessId, exit: Position) {
        let access = &assignment.variables.accesses[id];
        let (at, reg) = (access.at, access.range.and_then(|range| assignment.ranges[range].reg));
        if access.reads && !self.unneeded.contains(access.inst.index()) {
            let source = reg.map_or(Source::Slot, Source::Register);
            self.events.push(Event { at, action: Action::Read { access: id, source } });
        }
        if access.writes {
            let is_disposable = assignment.variables.is_disposable(layout, self.variable, access);
            let action = Action::Write { access: id, reg, is_disposable, is_needed: false };
            self.events.push(Event { at: at.early(), action });
            if at.next_base() <= exit {
                self.events.push(Event { at: at.next_base(), action: Action::MAY_STORE });
            }
        }
    }

    fn link_visits(&mut self, function: &Function) {
        let variable = Some(self.variable);
        for (visit, number) in self.visits.iter().zip(0..) {
            let live = [visit.is_live_in, visit.is_live_out].map(|is_live| variable.filter(|_| is_live));
            self.index[visit.block] = (live, number);
        }
        self.edges.clear();
        for visit in &mut self.visits {
            let block = &function.blocks[visit.block];
            visit.edges[0] = self.edges.len() as u32;
            for (side, across, is_live) in [(1, &block.preds, visit.is_live_in), (0, &block.succs, visit.is_live_out)] {
                for &other in if is_live { &across[..] } else { &[] } {
                    if self.index[other].0[side] == variable {
                        self.edges.push(self.index[other].1);
                    }
                }
                visit.edges[2 - side] = self.edges.len() as u32;
            }
        }
    }

    /// The lanes that the live range which starts at `gap` wants, of those that are live.
    pub fn lanes_filled(&self, gap: Position) -> Lanes {
        self.partial.binary_search_by_key(&gap, |&(start, _)| start).map_or(Lanes::ALL, |found| self.partial[found].1)
    }

    /// The spans of the live ranges from the start of `visit` on.
    pub fn held_from(&self, visit: usize) -> &[(Span, PhysReg)] {
        &self.held[self.visits[visit].held as usize..]
    }

    fn across(&self, visit: usize, side: usize) -> impl Iterator<Item = usize> {
        let edges = &self.visits[visit].edges;
        self.edges[edges[side] as usize..edges[side + 1] as usize].iter().map(|&other| other as usize)
    }

    /// The visits from which the value flows into `visit`.
    pub fn before(&self, visit: usize) -> impl Iterator<Item = usize> {
        self.across(visit, 0)
    }

    /// The visits into which the value flows from `visit`.
    pub fn after(&self, visit: usize) -> impl Iterator<Item = usize> {
        self.across(visit, 1)
    }

    /// The visit at `position` in reverse postorder.
    pub fn ranked(&self, position: usize) -> usize {
        self.order[position] as u32 as usize
    }
}
