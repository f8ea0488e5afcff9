//! Where the bits in a cell came from. It looks through moves, and stops at a result or at a join.
//!
//! This is SSA form built on demand: a cell gets its joins when it is first read outside the node that wrote it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::cells::{Cell, Span};
use super::dominance::{Dominance, NodeId};
use super::program::{Content, Moment, Op, OpId, Program};

/// Some bits, from the lowest of them up. It means the latest ones that its write or node produced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Undefined,
    Constant(i64),
    /// What the caller or the unwinder left in a physical register.
    Given(Place),
    /// What a cell holds on entering a node where different writes meet.
    Join(Place),
    /// Likewise on the paths where that is zero, and undefined on the others.
    JoinedZeros(Place),
    /// A write of a result, less its first `skip` bits.
    Result {
        write: Moment,
        skip: u32,
    },
}

impl Value {
    /// Without its first `bits`.
    pub fn skip(self, bits: u32) -> Value {
        let later = |place: Place| Place { start: place.start + bits, ..place };
        match self {
            Value::Undefined => self,
            Value::Constant(value) => Value::Constant(value >> bits.min(63)),
            Value::Given(place) => Value::Given(later(place)),
            Value::Join(place) => Value::Join(later(place)),
            Value::JoinedZeros(place) => Value::JoinedZeros(later(place)),
            Value::Result { write, skip } => Value::Result { write, skip: skip + bits },
        }
    }

    pub fn join(self) -> Option<Place> {
        if let Value::Join(place) | Value::JoinedZeros(place) = self { Some(place) } else { None }
    }

    /// What a join is on the edge that is left at the moment `at`.
    pub fn on_edge(self, at: Moment) -> Source {
        match self {
            Value::Join(Place { cell, start, .. }) => Source::Cell { cell, start, at },
            Value::JoinedZeros(Place { cell, start, .. }) => Source::Zeros { cell, start, at },
            _ => Source::Known(self),
        }
    }

    fn only_zeros(self) -> Value {
        match self {
            Value::Constant(0) => self,
            _ => self.join().map_or(Value::Undefined, Value::JoinedZeros),
        }
    }
}

/// The operation whose result `value` is.
pub fn producer<'p>(program: &'p Program, value: Value) -> Option<(OpId, &'p Op)> {
    let Value::Result { write, .. } = value else { return None };
    let Content::Result { op, .. } = program.write(write).content else { return None };
    Some((op, program.op(op)))
}

/// A bit of a cell on entering a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub node: NodeId,
    pub cell: Cell,
    pub start: u32,
}

/// Bits that may still have to be traced.
#[derive(Clone, Copy)]
pub enum Source {
    Cell {
        cell: Cell,
        start: u32,
        at: Moment,
    },
    /// Those bits if they are zero, and otherwise nothing defined.
    Zeros {
        cell: Cell,
        start: u32,
        at: Moment,
    },
    Known(Value),
}

impl Source {
    pub fn of(span: Span, at: Moment) -> Source {
        Source::Cell { cell: span.cell, start: span.start, at }
    }

    /// Without its first `bits`.
    pub fn skip(self, bits: u32) -> Source {
        match self {
            Source::Cell { cell, start, at } => Source::Cell { cell, start: start + bits, at },
            Source::Zeros { cell, start, at } => Source::Zeros { cell, start: start + bits, at },
            Source::Known(value) => Source::Known(value.skip(bits)),
        }
    }
}

/// What last touched a cell.
#[derive(Clone, Copy)]
enum Reach {
    Start,
    Join(NodeId),
    Write(Moment),
}

/// What reaches the nodes from each of these on. Sorted; of equal nodes the last counts.
type Timeline = Box<[(NodeId, Reach)]>;

/// One step back in time.
struct Hop {
    write: Option<Moment>,
    /// Whether that write holds the lowest bit sought.
    covers: bool,
    source: Source,
    /// How many bits share the source.
    len: u32,
}

/// A chain of moves is remembered beyond this many, so that no long one is walked twice.
const SHORT_CHAIN: usize = 6;
/// Of its steps one in this many is remembered. A later walk that joins it soon meets one of those.
const REMEMBERED_STRIDE: usize = 8;

pub struct History<'p> {
    program: &'p Program<'p>,
    dominance: &'p Dominance,
    /// The writes of cell `n`, in order, are `by_cell[firsts[n]..firsts[n + 1]]`.
    firsts: Vec<u32>,
    by_cell: Vec<Moment>,
    /// By cell.
    timelines: Vec<Option<Timeline>>,
    /// For each node, the last cell that got a join there.
    joined: Vec<Cell>,
    /// By a moment, a cell and a bit.
    traced: FxHashMap<(Moment, Cell, u32), (Value, u32)>,
}

impl<'p> History<'p> {
    pub fn new(program: &'p Program<'p>, dominance: &'p Dominance) -> History<'p> {
        let mut firsts = vec![0; program.cells.count() + 2];
        for write in program.writes.iter() {
            firsts[write.span.cell as usize + 2] += 1;
        }
        for cell in 1..firsts.len() {
            firsts[cell] += firsts[cell - 1];
        }
        let mut by_cell = vec![0; program.writes.len()];
        for (moment, write) in (0..).zip(&program.writes) {
            let next = &mut firsts[write.span.cell as usize + 1];
            by_cell[*next as usize] = moment;
            *next += 1;
        }
        let (timelines, joined) = (vec![None; program.cells.count()], vec![Cell::MAX; dominance.ends.len()]);
        History { program, dominance, firsts, by_cell, timelines, joined, traced: FxHashMap::default() }
    }

    /// The value of the lowest bits of `source`, and how many have it: at least one, and maybe more than were meant.
    pub fn trace(&mut self, mut source: Source) -> (Value, u32) {
        // Each step, with the bits that it passes on and whether it passes only zeros.
        let mut path = SmallVec::<[((Moment, Cell, u32), u32, bool); 16]>::new();
        let (mut value, mut len) = loop {
            let (key, only_zeros) = match source {
                Source::Known(value) => break (value, u32::MAX),
                Source::Cell { cell, start, at } => ((at, cell, start), false),
                Source::Zeros { cell, start, at } => ((at, cell, start), true),
            };
            if let Some(&(value, len)) = (path.len() >= SHORT_CHAIN).then(|| self.traced.get(&key)).flatten() {
                break (if only_zeros { value.only_zeros() } else { value }, len);
            }
            let hop = self.hop(key);
            path.push((key, hop.len, only_zeros));
            source = hop.source;
        };
        for (depth, &(key, passed, only_zeros)) in path.iter().enumerate().rev() {
            len = len.min(passed);
            if depth >= SHORT_CHAIN && (depth - SHORT_CHAIN).is_multiple_of(REMEMBERED_STRIDE) {
                self.traced.insert(key, (value, len));
            }
            if only_zeros {
                value = value.only_zeros();
            }
        }
        (value, len)
    }

    /// The writes through which the lowest bit of `source` came, the latest first, back to a result or a join.
    pub fn trail(&mut self, mut source: Source) -> Vec<Moment> {
        let mut writes = Vec::new();
        while let Source::Cell { cell, start, at } | Source::Zeros { cell, start, at } = source {
            let hop = self.hop((at, cell, start));
            writes.extend(hop.write.filter(|_| hop.covers));
            source = hop.source;
        }
        writes
    }

    fn hop(&mut self, (at, cell, start): (Moment, Cell, u32)) -> Hop {
        let end = |value| Hop { write: None, covers: false, source: Source::Known(value), len: u32::MAX };
        let moment = match self.reach(cell, at) {
            Reach::Write(moment) => moment,
            Reach::Join(node) => return end(Value::Join(Place { node, cell, start })),
            Reach::Start if self.program.cells.is_physical(cell) => {
                return end(Value::Given(Place { node: 0, cell, start }));
            }
            Reach::Start => return end(Value::Undefined),
        };
        let write = self.program.write(moment);
        if !write.span.contains(start) {
            let len = write.span.start.checked_sub(start).unwrap_or(u32::MAX);
            return Hop {
                write: Some(moment),
                covers: false,
                source: Source::Cell { cell, start, at: moment - 1 },
                len,
            };
        }
        let source = match write.content {
            Content::Copy { cell, start, at } => Source::Cell { cell, start, at },
            Content::ZeroIfZero { cell, start, at } => Source::Zeros { cell, start, at },
            Content::Undefined => Source::Known(Value::Undefined),
            Content::Constant(value) => Source::Known(Value::Constant(value)),
            Content::Result { .. } => Source::Known(Value::Result { write: moment, skip: 0 }),
            Content::Given => Source::Known(Value::Given(Place { node: write.node, cell, start: write.span.start })),
        };
        Hop {
            write: Some(moment),
            covers: true,
            source: source.skip(start - write.span.start),
            len: write.span.end() - start,
        }
    }

    /// In order.
    pub fn writes_of(&self, cell: Cell) -> &[Moment] {
        &self.by_cell[self.firsts[cell as usize] as usize..self.firsts[cell as usize + 1] as usize]
    }

    fn reach(&mut self, cell: Cell, at: Moment) -> Reach {
        let (writes, node_of) = (self.writes_of(cell), |moment: Moment| self.program.write(moment).node);
        let (Some(&first), Some(&last)) = (writes.first(), writes.last()) else { return Reach::Start };
        let node = node_of(at);
        if let Some(&latest) = writes[..writes.partition_point(|&write| write <= at)].last() {
            let is_only_source = node_of(first) == node_of(last) && self.dominance.dominates(node_of(last), node);
            if node_of(latest) == node || is_only_source {
                return Reach::Write(latest);
            }
        }
        if self.timelines[cell as usize].is_none() {
            self.timelines[cell as usize] = Some(self.timeline(cell));
        }
        let timeline = self.timelines[cell as usize].as_deref().unwrap_or_default();
        timeline[..timeline.partition_point(|&(from, _)| from <= node)].last().map_or(Reach::Start, |&(_, reach)| reach)
    }

    fn timeline(&mut self, cell: Cell) -> Timeline {
        let mut events: Vec<(NodeId, Reach)> = Vec::new();
        for &write in self.writes_of(cell) {
            let node = self.program.write(write).node;
            events.pop_if(|last| last.0 == node);
            events.push((node, Reach::Write(write)));
        }
        let mut done = 0;
        while let Some(&(node, _)) = events.get(done) {
            let joins = self.dominance.frontiers[node as usize].iter();
            let fresh = joins.filter(|&&join| std::mem::replace(&mut self.joined[join as usize], cell) != cell);
            events.extend(fresh.map(|&join| (join, Reach::Join(join))));
            done += 1;
        }
        events.sort_unstable_by_key(|&(node, reach)| (node, matches!(reach, Reach::Write(_))));
        let mut timeline = Vec::with_capacity(2 * events.len());
        // The events that dominate the present one, each with the node at which it stops doing so.
        let mut open: Vec<(NodeId, Reach)> = Vec::new();
        for (node, reach) in events.into_iter().chain([(NodeId::MAX - 1, Reach::Start)]) {
            while let Some((end, _)) = open.pop_if(|&mut (end, _)| end <= node) {
                timeline.push((end, open.last().map_or(Reach::Start, |&(_, outer)| outer)));
            }
            timeline.push((node + u32::from(matches!(reach, Reach::Write(_))), reach));
            open.extend(self.dominance.ends.get(node as usize).map(|&end| (end, reach)));
        }
        timeline.into()
    }
}
