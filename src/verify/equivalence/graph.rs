//! One flow graph for both functions. Each node is a stretch of BEFORE with the stretch of AFTER that runs with it.
//!
//! A block with one way in and one way out belongs to the edge that it lies on, so splitting an edge changes nothing.
//! The other blocks are paired by following the branches from the entry.

use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::dominance::{Dominance, NodeId};
use super::exits::{Exits, landing_label};
use super::verdict::{Checked, Finding, Side};
use crate::mir::{BlockFlags, BlockId, Function, InstId};
use crate::target::{Branch, IdleBranch, Opcode};

#[derive(Clone, Copy)]
pub enum Step {
    /// The phis of `to` take their values from `from`.
    Phis { from: BlockId, to: BlockId },
    /// A block starts.
    Enter(BlockId),
    /// The unwinder hands over to a landing pad.
    Landing(BlockId),
    /// From `first` to `last`, or else to the end of the block.
    Code { first: Option<InstId>, last: Option<InstId> },
}

pub struct Node {
    pub steps: [SmallVec<[Step; 3]>; 2],
    /// Where it starts, for messages.
    pub blocks: [BlockId; 2],
}

/// The opcode of the opposite branch, and the immediate whose lowest bit it has flipped.
pub type Inverse = (Opcode, Option<(usize, i64)>);

pub struct Graph {
    /// Numbered as `dominance` numbers them. The first is empty and comes before the entry blocks.
    pub nodes: Vec<Node>,
    pub dominance: Dominance,
    /// The branches of AFTER that test the opposite of their counterparts.
    pub inverted: FxHashMap<InstId, Inverse>,
    /// The pairs of blocks that start a node and that control may reach by their address.
    pub labels: FxHashSet<[BlockId; 2]>,
    /// Sorted.
    edges: Vec<Edge>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    /// Whether a wave goes this way only while none of its lanes is enabled.
    pub is_idle: bool,
}

struct Pairing<'f> {
    functions: [&'f Function<'f>; 2],
    exits: [IndexVec<BlockId, Exits>; 2],
    /// The node that a block starts.
    node_of: [IndexVec<BlockId, Option<NodeId>>; 2],
    nodes: Vec<Node>,
    edges: Vec<(NodeId, NodeId)>,
    /// The positions of the idle ones.
    idle_edges: Vec<usize>,
    /// Nodes whose blocks have not been left yet.
    pending: Vec<NodeId>,
    inverted: FxHashMap<InstId, Inverse>,
    labels: FxHashSet<[BlockId; 2]>,
    /// Each pair of successors that no branch names, with the nodes that lead there.
    unnamed: FxHashMap<[BlockId; 2], SmallVec<[NodeId; 1]>>,
}

impl Graph {
    pub fn pair(functions: [&Function; 2]) -> Checked<Graph> {
        let mut pairing = Pairing {
            functions,
            exits: [all_exits(Side::Before, functions[0])?, all_exits(Side::After, functions[1])?],
            node_of: functions.map(|function| index_vec![None; function.blocks.len()]),
            nodes: Vec::new(),
            edges: Vec::new(),
            idle_edges: Vec::new(),
            pending: Vec::new(),
            inverted: FxHashMap::default(),
            labels: FxHashSet::default(),
            unnamed: FxHashMap::default(),
        };
        let start = pairing.add(Default::default(), [BlockId::new(0); 2]);
        match functions.map(|function| function.layout.first()) {
            [Some(&old), Some(&new)] => pairing.enter(start, [old, new], [old, new])?,
            [None, None] => {}
            _ => return Finding::new("only one of the functions has a body").wrong(),
        }
        while let Some(node) = pairing.pending.pop() {
            pairing.leave(node)?;
        }
        pairing.check_jump_tables()?;
        let (dominance, numbers) = Dominance::new(pairing.nodes.len(), &pairing.edges);
        let renumbered = |&(from, to): &(NodeId, NodeId)| Edge {
            from: numbers[from as usize],
            to: numbers[to as usize],
            is_idle: false,
        };
        let mut edges: Vec<Edge> = pairing.edges.iter().map(renumbered).collect();
        for position in pairing.idle_edges {
            edges[position].is_idle = true;
        }
        edges.sort_unstable();
        let mut numbered: Vec<_> = numbers.into_iter().zip(pairing.nodes).collect();
        numbered.sort_unstable_by_key(|&(number, _)| number);
        Ok(Graph {
            nodes: numbered.into_iter().map(|(_, node)| node).collect(),
            dominance,
            inverted: pairing.inverted,
            labels: pairing.labels,
            edges,
        })
    }

    pub fn edges_from(&self, node: NodeId) -> impl Iterator<Item = Edge> {
        let first = self.edges.partition_point(|edge| edge.from < node);
        self.edges[first..].iter().copied().take_while(move |edge| edge.from == node)
    }
}

fn all_exits(side: Side, function: &Function) -> Checked<IndexVec<BlockId, Exits>> {
    let mut exits: IndexVec<BlockId, Exits> = function.blocks.iter().map(|_| Exits::default()).collect();
    for (position, &block) in function.layout.iter().enumerate() {
        exits[block] = Exits::of(side, function, block, function.layout.get(position + 1).copied())?;
    }
    Ok(exits)
}

impl Pairing<'_> {
    fn add(&mut self, steps: [SmallVec<[Step; 3]>; 2], blocks: [BlockId; 2]) -> NodeId {
        self.nodes.push(Node { steps, blocks });
        self.nodes.len() as NodeId - 1
    }

    /// Where `block` leads, if it belongs to an edge.
    fn passes_to(&self, side: Side, block: BlockId) -> Option<BlockId> {
        let (function, data) = (self.functions[side], &self.functions[side].blocks[block]);
        // Splitting the edge to the label of an `asm goto` makes the new block the label.
        let is_label = data.flags.contains(BlockFlags::ASM_BRANCH_TARGET) && !data.is_landing_pad();
        let is_plain =
            (data.flags.is_empty() || is_label) && data.ir_address_taken.is_empty() && function.layout[0] != block;
        self.exits[side][block].only().filter(|_| is_plain && data.preds.len() == 1)
    }

    /// A changed graph may still be right. The same graph with its edges crossed is not.
    fn differs<T>(&self, reason: &str, blocks: [BlockId; 2]) -> Checked<T> {
        let [old, new] = Side::BOTH.map(|side| {
            self.functions[side].layout.iter().filter(|&&block| self.passes_to(side, block).is_none()).count()
        });
        if old == new {
            return Finding::new(reason).at_blocks(self.functions, blocks).wrong();
        }
        Finding::new("the control flow changed by more than split edges").at_blocks(self.functions, blocks).undecided()
    }

    /// Leads from `node`, which ends the blocks `from`, to the paired blocks `to`.
    fn enter(&mut self, node: NodeId, from: [BlockId; 2], to: [BlockId; 2]) -> Checked {
        let target = match Side::BOTH.map(|side| self.node_of[side][to[side]]) {
            [Some(old), Some(new)] if old == new => old,
            [None, None] => self.start(to)?,
            _ => return self.differs("control goes to another block than before", from),
        };
        self.edges.push((node, target));
        Ok(())
    }

    fn start(&mut self, blocks: [BlockId; 2]) -> Checked<NodeId> {
        let [old, new] = Side::BOTH.map(|side| &self.functions[side].blocks[blocks[side]]);
        let entries = BlockFlags::LANDING_PAD | BlockFlags::FUNCLET_ENTRY | BlockFlags::SCOPE_ENTRY;
        if old.flags & entries != new.flags & entries || old.ir_address_taken != new.ir_address_taken {
            return self.differs("control goes to another block than before", blocks);
        }
        let steps = Side::BOTH.map(|side| {
            let (block, first) = (blocks[side], [old, new][side].first());
            let last = self.exits[side][block].cuts.first().map(|cut| cut.inst);
            if !old.is_landing_pad() {
                return smallvec![Step::Enter(block), Step::Code { first, last }];
            }
            // What stands above the label of a landing pad never runs.
            let is_above_cuts = |&label: &InstId| {
                self.functions[side].insts(block).take_while(|&inst| inst != label).all(|inst| Some(inst) != last)
            };
            let label = landing_label(self.functions[side], block).filter(is_above_cuts);
            smallvec![Step::Landing(block), Step::Enter(block), Step::Code { first: label.or(first), last }]
        });
        if !old.flags.is_empty() || !old.ir_address_taken.is_empty() {
            self.labels.insert(blocks);
        }
        let node = self.add(steps, blocks);
        for side in Side::BOTH {
            self.node_of[side][blocks[side]] = Some(node);
        }
        self.pending.push(node);
        Ok(node)
    }

    fn leave(&mut self, mut node: NodeId) -> Checked {
        let blocks = self.nodes[node as usize].blocks;
        let [old, new] = Side::BOTH.map(|side| &self.exits[side][blocks[side]]);
        let shape = |exits: &Exits| (exits.branches.len(), exits.default.is_some(), exits.unnamed.len());
        let [old_early, new_early] = [old, new].map(|exits| exits.cuts.iter().map(|cut| cut.targets.len()));
        if shape(old) != shape(new) || !old_early.eq(new_early) {
            return self.differs("the blocks do not end in the same branches", blocks);
        }
        let zip = |old: &[BlockId], new: &[BlockId]| -> SmallVec<[[BlockId; 2]; 4]> {
            old.iter().zip(new).map(|(&old, &new)| [old, new]).collect()
        };
        let (unnamed, cuts, idle) =
            (zip(&old.unnamed, &new.unnamed), [old.cuts.clone(), new.cuts.clone()], self.idle_exit(old));
        let [old_targets, mut new_targets] = [old, new].map(|exits| -> SmallVec<[BlockId; 4]> {
            exits.branches.iter().map(|&(_, target)| target).chain(exits.default).collect()
        });
        if let Some((branch, inverse)) = self.inversion(old, new) {
            new_targets.swap(old.branches.len() - 1, old.branches.len());
            self.inverted.insert(branch, inverse);
        }
        for number in 0..cuts[0].len() {
            for to in zip(&cuts[0][number].targets, &cuts[1][number].targets) {
                self.follow(node, blocks, to)?;
            }
            let rest = |side: Side| {
                let (first, next) = (self.functions[side].next(cuts[side][number].inst), cuts[side].get(number + 1));
                smallvec![Step::Code { first, last: next.map(|cut| cut.inst) }]
            };
            let head = std::mem::replace(&mut node, self.add(Side::BOTH.map(rest), blocks));
            self.edges.push((head, node));
        }
        for &to in unnamed.iter() {
            self.unnamed.entry(to).or_default().push(node);
        }
        for (position, to) in zip(&old_targets, &new_targets).into_iter().chain(unnamed).enumerate() {
            if idle == Some(position) {
                self.idle_edges.push(self.edges.len());
            }
            self.follow(node, blocks, to)?;
        }
        Ok(())
    }

    /// Which of the two ways out of a block of BEFORE is taken only while no lane is enabled.
    fn idle_exit(&self, exits: &Exits) -> Option<usize> {
        let (before, &[(branch, _)]) = (self.functions[0], &exits.branches[..]) else { return None };
        before.target.wave_mask().and(exits.default)?;
        before.target.idle_branch(before[branch].opcode).map(|idle| usize::from(matches!(idle, IdleBranch::NotTaken)))
    }

    /// The last conditional branch of AFTER, if it tests the opposite of BEFORE's.
    fn inversion(&self, old: &Exits, new: &Exits) -> Option<(InstId, Inverse)> {
        let [before, after] = self.functions;
        let (&(first, _), &(second, _), _) = (old.branches.last()?, new.branches.last()?, old.default?);
        let Branch::Conditional { opposite, condition } = after.target.branch(&after.view(second))? else {
            return None;
        };
        let is_flipped = |(index, value): (usize, i64)| before.ops(first)[index].as_imm() == Some(value);
        (opposite == before[first].opcode && condition.is_none_or(is_flipped))
            .then_some((second, (opposite, condition)))
    }

    /// Adds the edge from the blocks `from` to their successors `to`, with a node for all that happens on it.
    fn follow(&mut self, mut node: NodeId, from: [BlockId; 2], to: [BlockId; 2]) -> Checked {
        let [(old_steps, old_end), (new_steps, new_end)] = Side::BOTH.map(|side| self.walk(side, from[side], to[side]));
        if !old_steps.is_empty() || !new_steps.is_empty() {
            let source = std::mem::replace(&mut node, self.add([old_steps, new_steps], to));
            self.edges.push((source, node));
        }
        self.enter(node, from, [old_end, new_end])
    }

    /// The steps of an edge, and the block at its end. It has one: no cycle is entered through a lone predecessor.
    fn walk(&self, side: Side, mut from: BlockId, mut to: BlockId) -> (SmallVec<[Step; 3]>, BlockId) {
        let (function, mut steps) = (self.functions[side], SmallVec::new());
        loop {
            let first = function.blocks[to].first();
            if first.is_some_and(|first| function[first].opcode.is_phi()) {
                steps.push(Step::Phis { from, to });
            }
            let next = self.passes_to(side, to).filter(|_| function.blocks[to].preds[0] == from);
            let Some(next) = next else { return (steps, to) };
            steps.extend([Step::Enter(to), Step::Code { first, last: None }]);
            (from, to) = (to, next);
        }
    }

    /// The entries of a table must be paired as the successors of one block are.
    fn check_jump_tables(&self) -> Checked {
        let [old_tables, new_tables] = self.functions.map(|function| &function.tables.jump_tables);
        if !old_tables.iter().map(Vec::len).eq(new_tables.iter().map(Vec::len)) {
            return Finding::new("the jump tables differ in number or size").undecided();
        }
        let reached: FxHashSet<BlockId> = self.unnamed.keys().map(|pair| pair[0]).collect();
        for (old, new) in old_tables.iter().zip(new_tables) {
            let mut sources: Option<SmallVec<[NodeId; 1]>> = None;
            for (&old, &new) in old.iter().zip(new) {
                let leading = self.unnamed.get(&[old, new]).map_or(&[][..], |nodes| nodes);
                let is_right = if reached.contains(&old) {
                    let sources = sources.get_or_insert_with(|| leading.into());
                    sources.retain(|source| leading.contains(source));
                    !sources.is_empty()
                } else {
                    self.node_of[0][old] == self.node_of[1][new]
                };
                if !is_right {
                    return self.differs("an entry of a jump table leads to another block than before", [old, new]);
                }
            }
        }
        Ok(())
    }
}
