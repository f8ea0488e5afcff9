//! A piece as a graph: the stops at which it must be in one place, and the legs between them, where it may move.
//!
//! The stops are its accesses, the ends of its blocks, and the gaps at which it meets other pieces. The end of a block
//! and the starts of its successors are one node, so that no move is ever needed on an edge.

use std::ops::Range;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::strip::Stretch;
use crate::analysis::live::Components;
use crate::mir::{BlockId, Function, VReg};
use crate::passes::greedy::costs;
use crate::passes::greedy::pieces::{Board, PieceId};
use crate::passes::greedy::points::{Point, Span, Spans, append};
use crate::passes::greedy::variables::{AccessId, Layout};
use crate::target::PhysReg;

#[derive(Clone, Copy)]
pub struct Stop {
    /// Empty where the piece meets another.
    pub span: Span,
    pub node: u32,
    /// Indexes into the accesses of the piece.
    accesses: [u32; 2],
    /// What being in a register saves here.
    pub worth: f32,
    /// The register that saves a copy as well, and the cost of that copy.
    pub wish: Option<PhysReg>,
    pub wish_cost: f32,
    pub writes: bool,
    pub is_boundary: bool,
    /// A leg leads from it to the next.
    pub has_leg: bool,
}

impl Stop {
    fn new(span: Span, access: u32, is_boundary: bool) -> Stop {
        let accesses = [access; 2];
        Stop {
            span,
            node: 0,
            accesses,
            worth: 0.0,
            wish: None,
            wish_cost: 0.0,
            writes: false,
            is_boundary,
            has_leg: false,
        }
    }

    pub fn accesses(&self) -> Range<usize> {
        self.accesses[0] as usize..self.accesses[1] as usize
    }
}

/// The way from one stop to the next in the same block.
#[derive(Clone, Copy)]
pub struct Leg {
    /// The index of the stop before it.
    pub from: u32,
    /// The nodes of its two stops.
    pub ends: [u32; 2],
    pub frequency: f32,
    /// What it costs to leave a register, and to enter one.
    pub leave: f32,
    pub enter: f32,
    /// It goes on from the leg before it, past a stop that does not write.
    pub keeps_value: bool,
}

#[derive(Default)]
pub struct Route {
    /// Both in the order of their points. Together they cover the piece.
    pub stops: Vec<Stop>,
    pub legs: Vec<Leg>,
    pub nodes: usize,
    /// The last stop of each block that the piece leaves, with the number of the survey that found it.
    exits: IndexVec<BlockId, (u32, u32)>,
    surveys: u32,
    entries: Vec<(BlockId, usize)>,
}

/// A connected part of a piece, all on one side of a cut.
#[derive(Default)]
pub struct Part {
    pub is_inside: bool,
    pub spans: Spans,
    pub accesses: SmallVec<[AccessId; 4]>,
}

struct Survey<'s> {
    function: &'s Function<'s>,
    layout: &'s Layout,
    board: &'s Board,
    variable: VReg,
    accesses: &'s [AccessId],
    /// How many of those have their stop, and the gap of the next.
    done: u32,
    next: Point,
}

impl Route {
    pub fn survey(&mut self, function: &Function, layout: &Layout, board: &Board, id: PieceId) {
        self.stops.clear();
        self.legs.clear();
        self.entries.clear();
        self.exits.resize(function.blocks.len(), (0, 0));
        self.surveys += 1;
        let piece = &board.pieces[id];
        let mut survey = Survey {
            function,
            layout,
            board,
            variable: piece.variable,
            accesses: &piece.accesses,
            done: 0,
            next: Point(0),
        };
        survey.look_ahead();
        for &span in &piece.shape.spans {
            for (block, span) in layout.points.by_block(span) {
                let first = self.stops.len();
                self.add_stops(&mut survey, block, span);
                self.add_legs(&survey, block, first);
            }
        }
        let mut nodes = Components::new(self.stops.len());
        for &(block, entry) in &self.entries {
            let exits = function.blocks[block].preds.iter().map(|&pred| self.exits[pred]);
            exits.filter(|&(_, survey)| survey == self.surveys).for_each(|(exit, _)| nodes.unite(entry, exit as usize));
        }
        let nodes = nodes.finish();
        self.stops.iter_mut().enumerate().for_each(|(index, stop)| stop.node = nodes.group(index) as u32);
        self.legs.iter_mut().for_each(|leg| leg.ends = [0, 1].map(|side| self.stops[leg.from as usize + side].node));
        self.nodes = nodes.count;
    }

    #[inline]
    fn add_stops(&mut self, survey: &mut Survey, block: BlockId, span: Span) {
        let Survey { function, layout, board, variable, .. } = *survey;
        let (bounds, window) =
            (&layout.points.blocks[block], board.variables.window(function, layout, variable, block));
        let first = self.stops.len();
        if span.from == bounds.start {
            self.entries.push((block, first));
            self.stops.push(survey.stop(Span::new(span.from, window.first.min(span.to)), true));
        } else if layout.points.is_gap(span.from) {
            self.stops.push(survey.joint(span.from, false));
        }
        // From here on, the piece cannot be cut. A def after the last gap belongs to what follows it.
        let is_leaving = span.to == bounds.end;
        let last_gap = if is_leaving { window.exit } else { bounds.last_gap };
        while survey.next < span.to.min(last_gap) {
            self.stops.push(survey.stop(Span::new(survey.next, survey.next.next_gap()).common(span), false));
        }
        let last = last_gap.max(span.from);
        if last < span.to {
            if is_leaving {
                self.exits[block] = (self.stops.len() as u32, self.surveys);
            }
            self.stops.push(survey.stop(Span::new(last, span.to), is_leaving));
        } else if layout.points.is_gap(span.to) {
            self.stops.push(survey.joint(span.to, true));
        }
        if let Some(stop) = self.stops[first..].last_mut() {
            stop.span.to = span.to;
        }
    }

    /// Links the stops from number `first` on.
    #[inline]
    fn add_legs(&mut self, survey: &Survey, block: BlockId, first: usize) {
        let frequency = survey.layout.frequencies[block];
        for from in first..self.stops.len().saturating_sub(1) {
            let stop = &mut self.stops[from];
            stop.has_leg = true;
            let [leave, enter] = survey.move_costs(stop.span.to, frequency);
            let keeps_value = from > first && !stop.writes;
            self.legs.push(Leg { from: from as u32, ends: [0; 2], frequency, leave, enter, keeps_value });
        }
    }

    #[inline]
    pub fn span(&self, stretch: Stretch) -> Span {
        let span = self.stops[stretch / 2].span;
        if stretch.is_multiple_of(2) { span } else { Span::new(span.to, self.stops[stretch / 2 + 1].span.from) }
    }

    pub fn leg_span(&self, leg: &Leg) -> Span {
        self.span(2 * leg.from as usize + 1)
    }

    /// Divides the piece. A leg is inside if both its nodes are, and it is open, which goes by the stop before it.
    pub fn parts(&self, accesses: &[AccessId], is_inside: &[bool], is_open: &[bool]) -> Vec<Part> {
        let side = |node: u32| is_inside[node as usize];
        // The node whose part a leg belongs to. One that is closed between two nodes inside is a part by itself.
        let home = |leg: &Leg| match leg.ends.map(side) {
            [true, true] if !is_open[leg.from as usize] => None,
            [true, false] => Some(leg.ends[1]),
            _ => Some(leg.ends[0]),
        };
        let mut groups = Components::new(self.nodes);
        for leg in self.legs.iter().filter(|leg| side(leg.ends[0]) == side(leg.ends[1]) && home(leg).is_some()) {
            groups.unite(leg.ends[0] as usize, leg.ends[1] as usize);
        }
        let groups = groups.finish();
        let mut parts = Vec::with_capacity(2 * groups.count);
        parts.resize_with(groups.count, Part::default);
        let mut legs = self.legs.iter();
        for stop in &self.stops {
            let part = &mut parts[groups.group(stop.node as usize)];
            part.is_inside = side(stop.node);
            append(&mut part.spans, stop.span);
            accesses[stop.accesses()].iter().for_each(|&access| part.accesses.push(access));
            let Some(leg) = stop.has_leg.then(|| legs.next()).flatten() else { continue };
            let index = home(leg).map_or(parts.len(), |node| groups.group(node as usize));
            parts.extend((index == parts.len()).then(Part::default));
            append(&mut parts[index].spans, self.leg_span(leg));
        }
        parts.retain(|part| !part.spans.is_empty());
        parts
    }
}

impl Survey<'_> {
    fn look_ahead(&mut self) {
        let next = self.accesses.get(self.done as usize);
        self.next = next.map_or(Point(u32::MAX), |&access| self.board.variables.accesses[access].at);
    }

    /// A stop with the accesses that come before its end.
    #[inline(always)]
    fn stop(&mut self, span: Span, is_boundary: bool) -> Stop {
        let mut stop = Stop::new(span, self.done, is_boundary);
        while self.next < span.to {
            self.add_access(&mut stop);
        }
        stop
    }

    fn add_access(&mut self, stop: &mut Stop) {
        let access = &self.board.variables.accesses[self.accesses[self.done as usize]];
        self.done += 1;
        self.look_ahead();
        stop.accesses[1] = self.done;
        stop.worth += access.worth;
        stop.writes |= access.writes;
        if let Some(reg) = self.board.wish(self.function, access) {
            (stop.wish, stop.wish_cost) = (Some(reg), costs::COPY * access.frequency);
            stop.worth -= stop.wish_cost;
        }
    }

    /// The stop at a gap where the piece starts, or ends.
    fn joint(&self, gap: Point, is_end: bool) -> Stop {
        let frequency = self.layout.frequencies[self.layout.points.block(gap)];
        let neighbour = self.board.neighbour(self.variable, gap, is_end).map(|id| &self.board.pieces[id]);
        let (saved, wish_cost) = (self.move_costs(gap, frequency)[usize::from(is_end)], costs::COPY * frequency);
        let (worth, wish) = neighbour.map_or((f32::NEG_INFINITY, None), |piece| (saved - wish_cost, piece.reg));
        let wish_cost = wish.map_or(0.0, |_| wish_cost);
        Stop { worth, wish, wish_cost, ..Stop::new(Span::new(gap, gap), self.done, false) }
    }

    #[inline]
    fn move_costs(&self, gap: Point, frequency: f32) -> [f32; 2] {
        self.board.variables.move_costs(self.layout, self.variable, gap, frequency)
    }
}
