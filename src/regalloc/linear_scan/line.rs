//! The code as one line: an order of the blocks, and positions along it.
//!
//! A *step* is what no move can be put into: an instruction, a bundle, or all the terminators of a block. Each block
//! opens with an empty step, where its phis are defined, and closes with that of its terminators, which may be empty.

use std::cell::Cell;
use std::iter::successors;
use std::ops::Index;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use crate::analysis::{Buckets, Dominators, Frequencies, Loops, Position, edge_probabilities};
use crate::mir::{BlockId, Function, InstId};
use crate::regalloc::placement;
use crate::target::Props;

// A step has one entry of positions, and these are the offsets in it. Its base is the *gap*, where values change
// places.

/// Tied sources are moved to their defs, and what leaves its register during the step is stored.
pub const TIE: u32 = 1;
/// Operands are read. Early clobbers and tied defs are written.
pub const USE: u32 = 2;
/// The other defs are written, and calls clobber.
pub const DEF: u32 = 3;
pub const STEP: u32 = Position::STRIDE;

/// Hotter blocks count as this hot, so that sums of frequencies keep their small terms.
const HOTTEST: f32 = 1e9;

/// The blocks with each after its dominators, each loop in one piece, and the hotter of two branches first.
pub struct Order {
    pub blocks: Vec<BlockId>,
    loops: Loops,
    frequencies: Frequencies,
}

impl Order {
    pub fn new(function: &Function, dominators: &Dominators) -> Order {
        let (loops, frequencies) = (Loops::new(function, dominators), Frequencies::new(function, dominators));
        let top = function.blocks.len();
        let by_loop = |&block: &BlockId| (outer_header(&loops, block).map_or(top, BlockId::index), block);
        let members = Buckets::new(top + 1, postorder(function, &frequencies).iter().map(by_loop));
        let (mut blocks, mut pending) = (Vec::with_capacity(top), members[top].to_vec());
        while let Some(block) = pending.pop() {
            blocks.push(block);
            pending.extend_from_slice(&members[block.index()]);
        }
        Order { blocks, loops, frequencies }
    }
}

/// The header of the innermost loop that holds `block` and is not its own.
fn outer_header(loops: &Loops, block: BlockId) -> Option<BlockId> {
    loops.headers_around(block).find(|&header| header != block)
}

/// Colder successors are visited first.
fn postorder(function: &Function, frequencies: &Frequencies) -> Vec<BlockId> {
    let visit = |block: BlockId| {
        let mut rest = function.blocks[block].succs.clone();
        rest.sort_by(|&a, &b| frequencies[b].total_cmp(&frequencies[a]).then(a.cmp(&b)));
        (block, rest)
    };
    let mut seen = index_vec![false; function.blocks.len()];
    let (mut order, mut stack) = (Vec::with_capacity(seen.len()), vec![visit(function.layout[0])]);
    while let Some((block, rest)) = stack.last_mut() {
        seen[*block] = true;
        match rest.pop() {
            Some(next) if seen[next] => {}
            Some(next) => stack.push(visit(next)),
            None => order.extend(stack.pop().map(|(block, _)| block)),
        }
    }
    order
}

/// A block's part of the line.
#[derive(Clone, Default)]
pub struct BlockRange {
    pub start: Position,
    pub end: Position,
    /// The gap of the first step at which control may leave.
    pub first_exit: Position,
    pub frequency: f32,
    /// How often it is entered from earlier blocks.
    pub entry: f32,
    /// The header of its innermost loop, which may be itself, and that of the innermost one that is not its own.
    pub header: Option<BlockId>,
    pub outer: Option<BlockId>,
    /// Where its loop ends, if it is a header.
    pub loop_end: Position,
    /// The sum of the frequencies of all earlier steps.
    time: f64,
}

impl BlockRange {
    /// The gap of the closing step.
    pub fn closing(&self) -> Position {
        self.end - STEP
    }
}

struct Step {
    /// Folding replaces it.
    first: Cell<Option<InstId>>,
    block: BlockId,
}

pub struct Line {
    pub blocks: Vec<BlockId>,
    stretches: IndexVec<BlockId, BlockRange>,
    steps: Vec<Step>,
    /// Each debug instruction, with the last position before it.
    pub debug: Vec<(InstId, Position)>,
}

impl Index<BlockId> for Line {
    type Output = BlockRange;

    fn index(&self, block: BlockId) -> &BlockRange {
        &self.stretches[block]
    }
}

impl Line {
    pub fn new(function: &Function, Order { blocks, loops, frequencies }: Order) -> Line {
        let stretches = index_vec![BlockRange::default(); function.blocks.len()];
        let steps = Vec::with_capacity(function.inst_count() + blocks.len());
        let (mut line, mut time) = (Line { blocks: Vec::new(), stretches, steps, debug: Vec::new() }, 0.0);
        for &block in &blocks {
            let (start, frequency) = (line.end(), frequencies[block].min(HOTTEST));
            line.number(function, block);
            let (end, header, outer) = (line.end(), loops.header_of(block), outer_header(&loops, block));
            let (entry, first_exit) = (if start.entry() == 0 { 1.0 } else { line[block].entry }, end - STEP);
            line.stretches[block] =
                BlockRange { start, end, first_exit, frequency, entry, header, outer, loop_end: end, time };
            time += f64::from(frequency) * (end.entry() - start.entry()) as f64;
            for (next, share) in edge_probabilities(function, block) {
                let exit = line.early_exit(function, block, next).unwrap_or(Position::NONE);
                line.stretches[block].first_exit = exit.min(line[block].first_exit);
                if line[next].end.entry() == 0 {
                    line.stretches[next].entry += frequency * share;
                }
            }
        }
        for &block in blocks.iter().rev() {
            if let Some(outer) = line[block].outer {
                line.stretches[outer].loop_end = line[outer].loop_end.max(line[block].loop_end);
            }
        }
        Line { blocks, ..line }
    }

    fn number(&mut self, function: &Function, block: BlockId) {
        let step = |first| Step { first: Cell::new(first), block };
        self.steps.push(step(None));
        let mut terminator = None;
        for inst in function.insts(block) {
            let opcode = function[inst].opcode;
            if opcode.is_debug() {
                self.debug.push((inst, self.end() - 1));
            } else if terminator.is_some() || function[inst].is_inside_bundle() {
            } else if function.bundle_is(inst, Props::TERMINATOR) {
                terminator = Some(inst);
            } else if !(opcode.is_phi() || opcode.is_position() || opcode.is_unindexed()) {
                self.steps.push(step(Some(inst)));
            }
        }
        self.steps.push(step(terminator));
    }

    pub fn end(&self) -> Position {
        Position::of_entry(self.steps.len())
    }

    fn step(&self, pos: Position) -> &Step {
        &self.steps[pos.entry()]
    }

    pub fn block_at(&self, pos: Position) -> BlockId {
        self.step(pos).block
    }

    pub fn first_inst(&self, pos: Position) -> Option<InstId> {
        self.step(pos).first.get()
    }

    pub fn replace_first(&self, pos: Position, inst: InstId) {
        self.step(pos).first.set(Some(inst));
    }

    /// The instructions of the step at `pos`.
    pub fn insts(&self, function: &Function, pos: Position) -> SmallVec<[InstId; 2]> {
        let step = self.step(pos);
        let closes = pos.next_base() == self[step.block].end;
        let mut insts = SmallVec::new();
        let next = |&inst: &InstId| function.next(inst).filter(|&next| closes || function[next].is_inside_bundle());
        for inst in successors(step.first.get(), next).filter(|&inst| !function[inst].opcode.is_debug()) {
            insts.push(inst);
        }
        insts
    }

    /// The gaps of the steps of `block`.
    pub fn gaps(&self, block: BlockId) -> impl DoubleEndedIterator<Item = Position> + use<> {
        (self[block].start.entry()..self[block].end.entry()).map(Position::of_entry)
    }

    /// The gap of the call or the `asm goto` at which `block` is left for `next`, if it is not left at its end.
    pub fn early_exit(&self, function: &Function, block: BlockId, next: BlockId) -> Option<Position> {
        let exit = placement::early_exit(function, block, next)?;
        self.gaps(block).rfind(|&at| self.insts(function, at).contains(&exit))
    }

    pub fn frequency(&self, pos: Position) -> f32 {
        self[self.block_at(pos)].frequency
    }

    /// How often a move at `pos` would run. One for the start of a loop is made on the way in.
    pub fn move_frequency(&self, pos: Position) -> f32 {
        let stretch = &self[self.block_at(pos)];
        if pos == stretch.start { stretch.entry } else { stretch.frequency }
    }

    /// How many steps run, in all, between two positions. `from` is less than `to`.
    pub fn time(&self, from: Position, to: Position) -> f32 {
        let until = |pos: Position, steps: usize| {
            let stretch = &self[self.block_at(pos)];
            stretch.time + f64::from(stretch.frequency) * (pos.entry() - stretch.start.entry() + steps) as f64
        };
        (until(to - 1, 1) - until(from, 0)) as f32
    }
}

/// Whether an operand of `inst` is `block`.
pub fn names(function: &Function, inst: InstId, block: BlockId) -> bool {
    function.ops(inst).iter().any(|operand| function.block_of(operand) == Some(block))
}
