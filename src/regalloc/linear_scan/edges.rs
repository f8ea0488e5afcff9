//! The edges of the flow graph, and where the moves of each can go.

use super::line::{DEF, Line, names};
use crate::analysis::{Buckets, Position, edge_probabilities};
use crate::mir::{BlockId, Function, InstId, Reg};
use crate::regalloc::edge_splitting::JumpTables;
use crate::regalloc::execution_mask::MaskChanges;
use crate::target::Props;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MovePlace {
    /// At the start of the successor, which has no other way in.
    Entry,
    /// Before the jump that ends the predecessor.
    Exit,
    /// In a new block.
    Split,
    /// Nowhere: it leaves from a call or an `asm goto`, or by a jump that cannot be led elsewhere.
    Rigid,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: BlockId,
    pub to: BlockId,
    pub place: MovePlace,
    /// Whether a new block could be put on it. On a rigid edge that is a last resort.
    pub can_split: bool,
    /// The last position of the step at which it leaves.
    pub leave: Position,
    pub frequency: f32,
}

pub struct Edges {
    /// By successor, with the predecessors in the order of the line.
    incoming: Buckets<Edge>,
    pub jump_tables: JumpTables,
    pub has_rigid: bool,
}

impl Edges {
    pub fn new(function: &Function, line: &Line, masks: &MaskChanges, jump_tables: JumpTables) -> Edges {
        let mut edges = Vec::with_capacity(2 * line.blocks.len());
        for &from in &line.blocks {
            let ending = Ending::of(function, line, from, jump_tables.is_owner(from), masks);
            let first = edges.len();
            for (to, share) in edge_probabilities(function, from) {
                let (frequency, leave) = (line[from].frequency * share, line[from].closing() + DEF);
                let early = line.early_exit(function, from, to);
                let edge = Edge { from, to, place: MovePlace::Rigid, can_split: false, leave, frequency };
                edges.extend(early.map(|exit| Edge { leave: exit + DEF, ..edge }));
                let is_led = ending.leads_to(function, to);
                if early.is_none() || is_led && !function.blocks[to].is_landing_pad() {
                    let can_split = early.is_none() && (is_led && !ending.is_indirect || ending.owns_table);
                    let place = if can_split && !ending.diverges { MovePlace::Split } else { MovePlace::Rigid };
                    edges.push(Edge { place, can_split, ..edge });
                }
            }
            let mut late = edges[first..].iter_mut().filter(|edge| edge.leave > line[from].closing());
            if let (Some(only), None, true) = (late.next(), late.next(), ending.is_bare) {
                only.place = MovePlace::Exit;
            }
        }
        let mut incoming = Buckets::new(function.blocks.len(), edges.iter().map(|edge| (edge.to.index(), *edge)));
        let mut has_rigid = false;
        for block in &line.blocks {
            match &mut incoming[block.index()] {
                [only] => only.place = MovePlace::Entry,
                several => has_rigid |= several.iter().any(|edge| edge.place == MovePlace::Rigid),
            }
        }
        Edges { incoming, jump_tables, has_rigid }
    }

    pub fn to(&self, block: BlockId) -> &[Edge] {
        &self.incoming[block.index()]
    }

    pub fn rigid_to(&self, block: BlockId) -> impl Iterator<Item = &Edge> + Clone {
        self.to(block).iter().filter(|edge| edge.place == MovePlace::Rigid)
    }
}

/// What the terminators of a block do.
struct Ending {
    terminators: smallvec::SmallVec<[InstId; 2]>,
    /// The block that it falls into.
    follower: Option<BlockId>,
    /// They name no register, so a move may stand before them whatever it changes.
    is_bare: bool,
    is_indirect: bool,
    owns_table: bool,
    /// The lanes of a wave may go both ways, and a block on an edge would run for the wrong ones.
    diverges: bool,
}

impl Ending {
    /// The blocks are numbered in layout order.
    fn of(function: &Function, line: &Line, block: BlockId, owns_table: bool, masks: &MaskChanges) -> Ending {
        let terminators = line.insts(function, line[block].closing());
        let insts = || terminators.iter().copied();
        Ending {
            follower: function.may_fall_through(block).then(|| block + 1),
            is_bare: insts().all(|inst| function.regs(inst).all(|operand| operand.reg == Reg::None)),
            is_indirect: insts().any(|inst| function.desc(inst).is(Props::INDIRECT_BRANCH)),
            diverges: masks.diverges(function, block)
                || function.target.execution_mask().is_some()
                    && insts().any(|inst| function.target.branch(&function.view(inst)).is_none()),
            terminators,
            owns_table,
        }
    }

    fn leads_to(&self, function: &Function, to: BlockId) -> bool {
        self.follower == Some(to) && !function.blocks[to].is_landing_pad()
            || self.terminators.iter().any(|&inst| names(function, inst, to))
    }
}
