//! What happens to one cut variable in each block in which it is live, in order.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};

use crate::analysis::Dominators;
use crate::mir::{BlockId, Function, InstId, VReg};
use crate::passes::greedy::pieces::Board;
use crate::passes::greedy::points::{Point, Span};
use crate::passes::greedy::variables::{AccessId, Layout};
use crate::target::PhysReg;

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
    /// A piece starts in a gap. If `source` is its own register, nothing moves.
    Fill {
        reg: PhysReg,
        source: Source,
        is_needed: bool,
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
            Action::Read { .. } => 3,
            Action::Write { .. } => 4,
        }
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
    pub at: Point,
    pub action: Action,
}

pub struct Visit {
    pub block: BlockId,
    pub events: Range<usize>,
    /// The spans of `Timeline::held` that touch the block.
    pub held: Range<usize>,
    pub is_live_in: bool,
    pub is_live_out: bool,
    /// What is filled after this gap is not there for all successors.
    pub exit: Point,
}

pub struct Timeline {
    pub variable: VReg,
    /// The spans of its pieces, in order.
    pub held: Vec<(Span, PhysReg)>,
    pub events: Vec<Event>,
    /// In reverse postorder.
    pub visits: Vec<Visit>,
    /// For a block that has a visit, its index. Other entries are stale.
    index: IndexVec<BlockId, u32>,
}

impl Timeline {
    pub fn new(function: &Function) -> Timeline {
        let index = index_vec![0; function.blocks.len()];
        Timeline { variable: VReg::new(0), held: Vec::new(), events: Vec::new(), visits: Vec::new(), index }
    }

    pub fn trace(&mut self, function: &Function, layout: &Layout, board: &Board, dominators: &Dominators, reg: VReg) {
        self.variable = reg;
        self.held.clear();
        for piece in board.variables.all[reg].pieces.iter().map(|&id| &board.pieces[id]) {
            self.held.extend(piece.reg.iter().flat_map(|&reg| piece.shape.spans.iter().map(move |&span| (span, reg))));
        }
        self.held.sort_unstable();
        self.events.clear();
        self.list_visits(function, layout, board);
        self.list_events(function, layout, board);
        self.events.sort_by_key(|event| (event.at, event.action.order()));
        let (mut event, mut held) = (0, 0);
        for visit in &mut self.visits {
            let bounds = &layout.points.blocks[visit.block];
            event += self.events[event..].iter().take_while(|event| event.at < bounds.start).count();
            held += self.held[held..].iter().take_while(|(span, _)| span.to <= bounds.start).count();
            visit.events = event..event + self.events[event..].iter().take_while(|event| event.at < bounds.end).count();
            visit.held = held..held + self.held[held..].iter().take_while(|(span, _)| span.from < bounds.end).count();
        }
        self.visits.sort_by_key(|visit| dominators.rank(visit.block));
        self.visits.iter().zip(0..).for_each(|(visit, index)| self.index[visit.block] = index);
    }

    fn list_visits(&mut self, function: &Function, layout: &Layout, board: &Board) {
        self.visits.clear();
        let spans = &board.variables.all[self.variable].shape.spans;
        for (block, span) in spans.iter().flat_map(|&span| layout.points.by_block(span)) {
            let bounds = &layout.points.blocks[block];
            if self.visits.last().is_none_or(|last| last.block != block) {
                let window = board.variables.window(function, layout, self.variable, block);
                let is_live_in = span.from == bounds.start;
                self.events.extend(is_live_in.then_some(Event { at: window.first, action: Action::MAY_STORE }));
                let (events, held) = (0..0, 0..0);
                self.visits.push(Visit { block, events, held, is_live_in, is_live_out: false, exit: window.exit });
            }
            if let Some(visit) = self.visits.last_mut() {
                visit.is_live_out = span.to == bounds.end;
            }
        }
    }

    fn list_events(&mut self, function: &Function, layout: &Layout, board: &Board) {
        let (variable, variables, points) = (self.variable, &board.variables, &layout.points);
        for &(span, reg) in self.held.iter().filter(|(span, _)| points.is_gap(span.from)) {
            self.events
                .push(Event { at: span.from, action: Action::Fill { reg, source: Source::Slot, is_needed: false } });
        }
        for id in variables.all[variable].access_ids() {
            let access = &variables.accesses[id];
            let (at, reg) = (access.at, access.piece.and_then(|piece| board.pieces[piece].reg));
            if access.reads {
                let source = reg.map_or(Source::Slot, Source::Register);
                self.events.push(Event { at, action: Action::Read { access: id, source } });
            }
            if access.writes {
                let is_disposable = variables.is_disposable(function, layout, variable, access);
                let action = Action::Write { access: id, reg, is_disposable, is_needed: false };
                self.events.push(Event { at: at.early(), action });
                if at.next_gap() <= variables.window(function, layout, variable, points.block(at)).exit {
                    self.events.push(Event { at: at.next_gap(), action: Action::MAY_STORE });
                }
            }
        }
        for inst in layout.live.mentions.candidates(function, variable).filter(|&inst| function[inst].opcode.is_debug())
        {
            let at = points.of(layout.live.slots.before(function, inst)).next_gap();
            self.events.push(Event { at, action: Action::Note(inst) });
        }
    }

    fn visit_of(&self, block: BlockId) -> Option<usize> {
        Some(self.index[block] as usize)
            .filter(|&index| self.visits.get(index).is_some_and(|visit| visit.block == block))
    }

    /// The visits from which the value flows into `visit`.
    pub fn before<'t>(&'t self, function: &'t Function, visit: usize) -> impl Iterator<Item = usize> + 't {
        let Visit { block, is_live_in, .. } = self.visits[visit];
        let preds = if is_live_in { &function.blocks[block].preds[..] } else { &[] };
        preds.iter().filter_map(|&pred| self.visit_of(pred)).filter(|&pred| self.visits[pred].is_live_out)
    }

    /// The visits into which the value flows from `visit`.
    pub fn after<'t>(&'t self, function: &'t Function, visit: usize) -> impl Iterator<Item = usize> + 't {
        let Visit { block, is_live_out, .. } = self.visits[visit];
        let succs = if is_live_out { &function.blocks[block].succs[..] } else { &[] };
        succs.iter().filter_map(|&next| self.visit_of(next)).filter(|&next| self.visits[next].is_live_in)
    }
}

/// The visits that a data-flow analysis must look at again, and the sweeps that do so.
pub struct Agenda(Vec<bool>);

impl Agenda {
    /// Calls `step` on every visit, forward or backward, and then on those that it asks for.
    pub fn run(visits: usize, is_forward: bool, mut step: impl FnMut(usize, &mut Agenda)) {
        let mut agenda = Agenda(vec![true; visits]);
        while agenda.0.contains(&true) {
            for visit in (0..visits).map(|index| if is_forward { index } else { visits - 1 - index }) {
                if std::mem::take(&mut agenda.0[visit]) {
                    step(visit, &mut agenda);
                }
            }
        }
    }

    pub fn add(&mut self, visits: impl Iterator<Item = usize>) {
        visits.for_each(|visit| self.0[visit] = true);
    }
}
