//! Making the moves of the edges, with a new block on each critical edge that has some.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::Problem;
use super::edges::{Edge, Way};
use super::moves::Mover;
use super::resolve::Batch;
use super::spots::{Holder, Spots};
use crate::mir::{Block, BlockId, Diagnostic, Function, InstId, Place};
use crate::passes::Context;
use crate::passes::allocation::execution_mask::MaskChanges;
use crate::passes::allocation::placement;
use crate::passes::context::trace;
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
    spots: &mut Spots,
    batches: Vec<Batch>,
) -> Result<(), Diagnostic> {
    let (problem, block_count) = (spots.problem, function.blocks.len());
    let mut splitter = Splitter { followers: index_vec![SmallVec::new(); block_count], outcasts: Vec::new() };
    for Batch { edge, moves, kept, unfilled } in batches {
        let is_idle = moves.iter().all(|each| each.from.holder == Holder::Undefined);
        let start = problem.line[edge.to].start;
        // What the code itself keeps in registers, what stays in place, and what the moves read.
        let arriving = |function: &Function| {
            let own = function.blocks[edge.to].live_ins.iter().copied();
            let own = own
                .filter(|&(reg, _)| function.reserved.contains(reg) || problem.fixed.is_taken(reg, start, start + 1));
            let held = kept.iter().copied().chain(moves.iter().filter_map(|each| each.from.held()));
            own.chain(held.map(|(reg, _)| reg).chain(unfilled.iter().copied()).map(|reg| (reg, Lanes::ALL))).collect()
        };
        let place = match edge.way {
            Way::Entry => {
                let regs = arriving(function);
                set_live_ins(&mut function.blocks[edge.to], regs);
                opening(function, edge.to)
            }
            Way::Exit => Place::before_or_end(function.first_terminator(edge.from), edge.from),
            _ if is_idle => continue,
            Way::Split | Way::Rigid => {
                let (middle, regs) = (splitter.split(function, problem, &edge, moves[0].origin), arriving(function));
                trace!(context, "splitting the edge from {} to {} with {middle}", edge.from, edge.to);
                set_live_ins(&mut function.blocks[middle], regs);
                opening(function, middle)
            }
        };
        Mover::new(function, problem, &mut spots.slots, (place, start), &|_| kept.clone()).run(&moves)?;
    }
    if function.blocks.len() > block_count {
        let with_followers = |&block: &BlockId| std::iter::once(block).chain(splitter.followers[block].iter().copied());
        function.layout = function.layout.iter().flat_map(with_followers).chain(splitter.outcasts).collect();
        function.rebuild_predecessors();
        context.dominators = None;
    }
    Ok(())
}

/// The old blocks are numbered in layout order, and the layout is stale until the end.
struct Splitter {
    /// For each old block, the new ones that are laid out right after it.
    followers: IndexVec<BlockId, SmallVec<[BlockId; 2]>>,
    /// The new blocks whose predecessor falls into another. They go last.
    outcasts: Vec<BlockId>,
}

impl Splitter {
    fn split(&mut self, function: &mut Function, problem: &Problem, edge: &Edge, origin: InstId) -> BlockId {
        let Edge { from, to, .. } = *edge;
        let middle = function.new_block_into(to);
        if function.may_fall_through(from) && to != from + 1 {
            self.outcasts.push(middle);
        } else {
            self.followers[from].push(middle);
        }
        let mut next = function.first_terminator(from);
        while let Some(inst) = next {
            function.retarget(inst, |block| if block == to { middle } else { block });
            next = function.next(inst);
        }
        let table = problem.edges.jump_tables.get(&from).map(|&table| &mut function.tables.jump_tables[table]);
        let targets = function.blocks[from].succs.iter_mut().chain(table.into_iter().flatten());
        targets.filter(|target| **target == to).for_each(|target| *target = middle);
        let jump = function.add_jump(middle, to, origin);
        function[jump].debug_location = None;
        middle
    }
}
