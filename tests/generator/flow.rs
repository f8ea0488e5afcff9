//! Random control flow: branches, joins, critical edges, loops, and loops with several entries.

use fastrand::Rng;

/// Each block is reached from the entry through lower blocks alone, so its dominators come before it. The entry has no
/// predecessor, the last block has no successor, and no block has more than two.
pub struct Flow {
    /// Of two, the first is that of the conditional branch or the early exit.
    pub successors: Vec<Vec<usize>>,
    pub scripts: Vec<Script>,
}

/// The templates that the control flow dictates for a block, in their order. Any may be empty.
#[derive(Clone, Default)]
pub struct Script {
    /// What follows the block's name.
    pub attribute: &'static str,
    pub live_ins: &'static str,
    pub phi: String,
    /// Comes after phis, but before the copies that stand for them.
    pub opening: String,
    /// Comes before the copies for the phis of the successors.
    pub closing: String,
    /// Takes the place of the compare and the conditional branch.
    pub leaving: String,
    pub gift: Option<Gift>,
    /// Opcodes that the block must not have outside SSA form.
    pub shunned: &'static [&'static str],
}

/// A register that `leaving` sets. It is not there on every path from the block, so a successor may read it only in
/// a phi, or if it has no other predecessor.
#[derive(Clone)]
pub struct Gift {
    pub name: String,
    pub class: &'static str,
    /// Otherwise only the second successor has it.
    pub is_on_both_edges: bool,
}

impl Flow {
    pub fn unconnected(blocks: usize) -> Flow {
        Flow { successors: vec![Vec::new(); blocks], scripts: vec![Script::default(); blocks] }
    }

    /// `blocks` is from 1 to 64.
    pub fn new(dice: &mut Rng, blocks: usize) -> Flow {
        let mut successors = vec![Vec::new(); blocks];
        for block in 1..blocks {
            let other = dice.usize(..block);
            let parent = if dice.bool() && successors[other].len() < 2 { other } else { block - 1 };
            successors[parent].push(block);
        }
        for (block, targets) in successors.iter_mut().enumerate().take(blocks - 1) {
            for _ in targets.len()..2 {
                let lowest = if dice.bool() { block + 1 } else { 1 };
                let target = dice.usize(lowest..blocks);
                if dice.u8(..10) < 6 && !targets.contains(&target) {
                    targets.push(target);
                }
            }
            dice.shuffle(targets);
        }
        Flow { successors, ..Flow::unconnected(blocks) }
    }

    pub fn predecessors(&self, block: usize) -> Vec<usize> {
        (0..self.successors.len()).filter(|&other| self.successors[other].contains(&block)).collect()
    }

    /// Of each block. The entry has none.
    pub fn immediate_dominators(&self) -> Vec<Option<usize>> {
        let mut dominators = vec![u64::MAX; self.successors.len()];
        dominators[0] = 1;
        loop {
            let before = dominators.clone();
            for (block, targets) in self.successors.iter().enumerate() {
                targets.iter().for_each(|&target| dominators[target] &= dominators[block] | 1 << target);
            }
            if dominators == before {
                let nearest = |(block, all): (usize, &u64)| (all & !(1 << block)).checked_ilog2().map(|it| it as usize);
                return dominators.iter().enumerate().map(nearest).collect();
            }
        }
    }
}
