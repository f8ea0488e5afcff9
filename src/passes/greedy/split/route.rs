//! A piece as a graph: the stops at which it must be in one place, and the legs between them, where it may move.
//!
//! The stops are its accesses, the ends of its blocks, and the gaps at which it meets other pieces. The end of a block
//! and the starts of its successors are one node, so that no move is ever needed on an edge.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::live::Components;
use crate::mir::{BlockId, Function};
use crate::passes::greedy::costs;
use crate::passes::greedy::pieces::{Board, PieceId};
use crate::passes::greedy::points::{Point, Span, Spans, append};
use crate::passes::greedy::variables::{AccessId, Layout};
use crate::target::PhysReg;

#[derive(Clone)]
pub struct Stop {
    /// Empty where the piece meets another.
    pub span: Span,
    pub node: u32,
    /// Indexes into the accesses of the piece.
    pub accesses: Range<usize>,
    /// What being in a register saves here.
    pub worth: f32,
    /// The register that saves a copy as well, and the cost of that copy.
    pub wish: Option<(PhysReg, f32)>,
    pub writes: bool,
    pub is_boundary: bool,
}

/// The way from one stop to the next in the same block.
#[derive(Clone, Copy)]
pub struct Leg {
    /// The index of the stop before it.
    pub from: usize,
    pub span: Span,
    pub frequency: f32,
    /// What it costs to leave a register, and to enter one.
    pub leave: f32,
    pub enter: f32,
}

#[derive(Default)]
pub struct Route {
    /// Both in the order of their points. Together they cover the piece.
    pub stops: Vec<Stop>,
    pub legs: Vec<Leg>,
    pub nodes: usize,
    /// The last stop of each block that the piece leaves.
    exits: FxHashMap<BlockId, usize>,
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
    id: PieceId,
    /// How many accesses of the piece have their stop.
    done: usize,
}

impl Route {
    pub fn survey(&mut self, function: &Function, layout: &Layout, board: &Board, id: PieceId) {
        self.stops.clear();
        self.legs.clear();
        // Clearing would cost as much as the largest piece so far.
        self.exits = FxHashMap::default();
        self.entries.clear();
        let mut survey = Survey { function, layout, board, id, done: 0 };
        for (block, span) in board.pieces[id].shape.spans.iter().flat_map(|&span| layout.points.by_block(span)) {
            let first = self.stops.len();
            self.add_stops(&mut survey, block, span);
            self.legs.extend((first + 1..self.stops.len()).map(|next| survey.leg(&self.stops, next - 1)));
        }
        let mut nodes = Components::new(self.stops.len());
        for &(block, entry) in &self.entries {
            let exits = function.blocks[block].preds.iter().filter_map(|pred| self.exits.get(pred));
            exits.for_each(|&exit| nodes.unite(entry, exit));
        }
        let nodes = nodes.finish();
        self.stops.iter_mut().enumerate().for_each(|(index, stop)| stop.node = nodes.group(index) as u32);
        self.nodes = nodes.count;
    }

    fn add_stops(&mut self, survey: &mut Survey, block: BlockId, span: Span) {
        let Survey { function, layout, board, id, .. } = *survey;
        let (piece, bounds) = (&board.pieces[id], &layout.points.blocks[block]);
        let window = board.variables.window(function, layout, piece.variable, block);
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
        while let Some(at) = survey.next_access(span.to.min(last_gap)) {
            self.stops.push(survey.stop(Span::new(at, at.next_gap()).common(span), false));
        }
        let last = last_gap.max(span.from);
        if last < span.to {
            if is_leaving {
                self.exits.insert(block, self.stops.len());
            }
            self.stops.push(survey.stop(Span::new(last, span.to), is_leaving));
        } else if layout.points.is_gap(span.to) {
            self.stops.push(survey.joint(span.to, true));
        }
        if let Some(stop) = self.stops[first..].last_mut() {
            stop.span.to = span.to;
        }
    }

    /// Divides the piece. A leg is inside if both its stops are and it `is_open`.
    pub fn parts(&self, accesses: &[AccessId], is_inside: impl Fn(u32) -> bool, is_open: &[bool]) -> Vec<Part> {
        let mut groups = Components::new(self.nodes + self.legs.len());
        let mut sides: Vec<bool> = (0..self.nodes as u32).map(&is_inside).collect();
        for (index, leg) in self.legs.iter().enumerate() {
            let ends = [leg.from, leg.from + 1].map(|stop| self.stops[stop].node);
            let side = is_open[index] && ends.into_iter().all(&is_inside);
            sides.push(side);
            ends.into_iter()
                .filter(|&end| is_inside(end) == side)
                .for_each(|end| groups.unite(end as usize, self.nodes + index));
        }
        let groups = groups.finish();
        let mut parts: Vec<Part> = (0..groups.count).map(|_| Part::default()).collect();
        let mut add = |member: usize, span: Span, accesses: &[AccessId]| {
            let part = &mut parts[groups.group(member)];
            part.is_inside = sides[member];
            append(&mut part.spans, span);
            part.accesses.extend_from_slice(accesses);
        };
        let mut legs = self.legs.iter().enumerate().peekable();
        for (index, stop) in self.stops.iter().enumerate() {
            add(stop.node as usize, stop.span, &accesses[stop.accesses.clone()]);
            if let Some((number, leg)) = legs.next_if(|(_, leg)| leg.from == index) {
                add(self.nodes + number, leg.span, &[]);
            }
        }
        parts.retain(|part| !part.spans.is_empty());
        parts
    }
}

impl Survey<'_> {
    /// The gap of the next access, if it takes effect before `end`.
    fn next_access(&self, end: Point) -> Option<Point> {
        let access = &self.board.variables.accesses[*self.board.pieces[self.id].accesses.get(self.done)?];
        Some(access.at).filter(|&at| at < end)
    }

    /// A stop with the accesses that come before its end.
    fn stop(&mut self, span: Span, is_boundary: bool) -> Stop {
        let (piece, first) = (&self.board.pieces[self.id], self.done);
        let mut stop =
            Stop { span, node: 0, accesses: first..first, worth: 0.0, wish: None, writes: false, is_boundary };
        while self.next_access(span.to).is_some() {
            let access = &self.board.variables.accesses[piece.accesses[self.done]];
            self.done += 1;
            stop.worth += self.board.cost_outside(self.function, self.layout, piece.variable, access);
            stop.writes |= access.writes;
            if let Some(reg) = self.board.wish(self.function, access) {
                stop.worth -= costs::COPY * access.frequency;
                stop.wish = Some((reg, costs::COPY * access.frequency));
            }
        }
        stop.accesses.end = self.done;
        stop
    }

    /// The stop at a gap where the piece starts, or ends.
    fn joint(&mut self, gap: Point, is_end: bool) -> Stop {
        let (variable, variables) = (self.board.pieces[self.id].variable, &self.board.variables);
        let frequency = self.layout.frequencies[self.layout.points.block(gap)];
        let neighbour = self.board.neighbour(variable, gap, is_end).map(|id| &self.board.pieces[id]);
        let worth = match neighbour {
            None => f32::NEG_INFINITY,
            Some(_) if is_end => {
                frequency * (variables.fill_cost(self.function, self.layout, variable, gap) - costs::COPY)
            }
            Some(_) => variables.leave_cost(self.layout, variable, gap) - frequency * costs::COPY,
        };
        let wish = neighbour.and_then(|piece| piece.reg).map(|reg| (reg, costs::COPY * frequency));
        let accesses = self.done..self.done;
        Stop { span: Span::new(gap, gap), node: 0, accesses, worth, wish, writes: false, is_boundary: false }
    }

    fn leg(&self, stops: &[Stop], from: usize) -> Leg {
        let (variable, variables) = (self.board.pieces[self.id].variable, &self.board.variables);
        let span = Span::new(stops[from].span.to, stops[from + 1].span.from);
        let frequency = self.layout.frequencies[self.layout.points.block(span.from)];
        let enter = frequency * variables.fill_cost(self.function, self.layout, variable, span.from);
        Leg { from, span, frequency, leave: variables.leave_cost(self.layout, variable, span.from), enter }
    }
}
