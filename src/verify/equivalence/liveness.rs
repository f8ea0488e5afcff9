//! Whether a bit of a cell may still be read. It is worked out for a bit when that is first asked about.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::cells::{ANY_WIDTH, Cell, Span};
use super::dominance::Dominance;
use super::history::History;
use super::program::{Content, Input, Moment, Program};

pub struct Liveness<'p> {
    program: &'p Program<'p>,
    dominance: &'p Dominance,
    /// Sorted by cell, and then by moment.
    reads: Vec<(Moment, Span)>,
    /// For a bit of a cell, the nodes at whose end it is live.
    live_out: FxHashMap<(Cell, u32), FixedBitSet>,
}

impl<'p> Liveness<'p> {
    pub fn new(program: &'p Program<'p>, dominance: &'p Dominance) -> Liveness<'p> {
        let mut reads = Vec::new();
        for write in &program.writes {
            if let Content::Copy { cell, start, at } = write.content {
                reads.push((at, Span { cell, start, len: write.span.len }));
            }
        }
        for op in &program.ops {
            let implicit =
                program.implicit(op, false).map(|&operand| Input::Register { operand, width: ANY_WIDTH, at: op.at });
            for input in program.inputs(op).iter().copied().chain(implicit) {
                let Some(at) = input.read_at() else { continue };
                reads.extend(program.spans(&input).into_iter().map(|span| (at, span)));
            }
        }
        reads.sort_unstable_by_key(|&(at, span)| (span.cell, at));
        Liveness { program, dominance, reads, live_out: FxHashMap::default() }
    }

    /// Whether what the bit holds at the moment `at` may be read.
    pub fn is_live(&mut self, history: &History, cell: Cell, bit: u32, at: Moment) -> bool {
        let node = self.program.node_at(at);
        let exit = self.program.exits[node as usize];
        let overwritten = self.first_write(history, cell, bit, at, exit);
        if self.reads_of(cell, bit, at).next().is_some_and(|read| read < overwritten.unwrap_or(exit + 1)) {
            return true;
        }
        if overwritten.is_some() {
            return false;
        }
        if !self.live_out.contains_key(&(cell, bit)) {
            self.live_out.insert((cell, bit), self.find_live_out(history, cell, bit));
        }
        self.live_out[&(cell, bit)].contains(node as usize)
    }

    fn reads_of(&self, cell: Cell, bit: u32, from: Moment) -> impl Iterator<Item = Moment> {
        let first = self.reads.partition_point(|&(at, span)| (span.cell, at) < (cell, from));
        let own = self.reads[first..].iter().take_while(move |(_, span)| span.cell == cell);
        own.filter(move |(_, span)| span.contains(bit)).map(|&(at, _)| at)
    }

    /// The first write of the bit after the moment `from`, up to `to`.
    fn first_write(&self, history: &History, cell: Cell, bit: u32, from: Moment, to: Moment) -> Option<Moment> {
        let writes = history.writes_of(cell);
        let within = writes[writes.partition_point(|&write| write <= from)..].iter().take_while(|&&write| write <= to);
        within.copied().find(|&write| self.program.write(write).span.contains(bit))
    }

    fn find_live_out(&self, history: &History, cell: Cell, bit: u32) -> FixedBitSet {
        let program = self.program;
        let mut live_out = FixedBitSet::with_capacity(program.exits.len());
        let mut pending: Vec<Moment> = self.reads_of(cell, bit, 0).collect();
        while let Some(at) = pending.pop() {
            let node = program.node_at(at);
            if self.first_write(history, cell, bit, program.entry(node), at).is_none() {
                let fresh = self.dominance.preds[node as usize].iter().filter(|&&pred| !live_out.put(pred as usize));
                pending.extend(fresh.map(|&pred| program.exits[pred as usize]));
            }
        }
        live_out
    }
}
