//! Making the moves of the edges, with a new block on each critical edge that has some.

use rustc_hash::FxHashMap;

use super::edges::{Edge, MovePlace};
use super::locations::{Locations, Storage};
use super::moves::Mover;
use super::resolve::Batch;
use crate::mir::{Block, BlockId, Diagnostic, Function, InstId, Place};
use crate::pass::{Context, trace};
use crate::regalloc::edge_splitting::{EdgeSplitter, Position};
use crate::regalloc::execution_mask::MaskChanges;
use crate::regalloc::placement;
use crate::target::{Lanes, PhysReg};

/// Where code goes that is to run first in `block`. Vector moves slide further down at the end.
pub fn opening(function: &Function, block: BlockId) -> Place {
    placement::top(function, &MaskChanges::default(), block, false)
}

pub fn set_live_ins(block: &mut Block, mut regs: Vec<(PhysReg, Lanes)>) {
    regs.sort_unstable();
    regs.dedup();
    block.live_ins = regs;
}

pub fn emit(
    function: &mut Function,
    context: &mut Context,
    locations: &mut Locations,
    batches: Vec<Batch>,
) -> Result<(), Diagnostic> {
    let problem = locations.problem;
    let edges = EdgeSplitter::new(function, problem.edges.jump_tables.clone());
    let mut splitter = Splitter { edges, last_follower: FxHashMap::default() };
    for Batch { edge, moves, kept, unfilled } in batches {
        let is_idle = moves.iter().all(|each| each.from.storage == Storage::Undefined);
        let start = problem.line[edge.to].start;
        // What the code itself keeps in registers, what stays in place, and what the moves read.
        let arriving = |function: &Function| {
            let own = function.blocks[edge.to].live_ins.iter().copied();
            let own = own
                .filter(|&(reg, _)| function.reserved.contains(reg) || problem.fixed.is_taken(reg, start, start + 1));
            let held = kept.iter().copied().chain(moves.iter().filter_map(|each| each.from.held()));
            own.chain(held.map(|(reg, _)| reg).chain(unfilled.iter().copied()).map(|reg| (reg, Lanes::ALL))).collect()
        };
        let place = match edge.place {
            MovePlace::Entry => {
                let regs = arriving(function);
                set_live_ins(&mut function.blocks[edge.to], regs);
                opening(function, edge.to)
            }
            MovePlace::Exit => Place::before_or_end(function.first_terminator(edge.from), edge.from),
            _ if is_idle => continue,
            MovePlace::Split | MovePlace::Rigid => {
                let (middle, regs) = (splitter.split(function, &edge, moves[0].origin), arriving(function));
                trace!(context.decisions, "splitting the edge from {} to {} with {middle}", edge.from, edge.to);
                set_live_ins(&mut function.blocks[middle], regs);
                opening(function, middle)
            }
        };
        Mover::new(function, problem, &mut locations.slots, (place, start), &|_| kept.clone()).run(&moves)?;
    }
    if splitter.edges.finish(function) {
        context.analyses.dominators = None;
    }
    Ok(())
}

struct Splitter {
    edges: EdgeSplitter,
    /// For each old block, the last of the new ones that are laid out right after it.
    last_follower: FxHashMap<BlockId, BlockId>,
}

impl Splitter {
    /// The new block follows its predecessor, unless that falls into another. The old blocks are numbered in layout
    /// order.
    fn split(&mut self, function: &mut Function, &Edge { from, to, .. }: &Edge, origin: InstId) -> BlockId {
        let is_outcast = function.may_fall_through(from) && to != from + 1;
        let previous = self.last_follower.get(&from).copied().unwrap_or(from);
        let position = if is_outcast { Position::Last } else { Position::After(previous) };
        let middle = self.edges.split(function, (from, to), position);
        if !is_outcast {
            self.last_follower.insert(from, middle);
        }
        let jump = function.add_jump(middle, to, origin);
        function[jump].debug_location = None;
        middle
    }
}
