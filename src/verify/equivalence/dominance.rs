//! Dominators and dominance frontiers of the paired graph.

use smallvec::SmallVec;

pub type NodeId = u32;
type Lists = Vec<SmallVec<[NodeId; 2]>>;

/// Nodes are numbered in preorder of the dominator tree, so those that a node dominates follow it without a gap.
pub struct Dominance {
    pub preds: Lists,
    pub frontiers: Lists,
    /// One past the last node that each dominates.
    pub ends: Vec<NodeId>,
}

impl Dominance {
    /// Node zero must reach all. Also returns each node's new number.
    pub fn new(count: usize, edges: &[(NodeId, NodeId)]) -> (Dominance, Vec<NodeId>) {
        let ranks = reverse_postorder_ranks(&lists(count, edges.iter().copied()));
        let preds_by = |numbers: &[NodeId]| {
            lists(count, edges.iter().map(|&(from, to)| (numbers[to as usize], numbers[from as usize])))
        };
        let parents = immediate_dominators(preds_by(&ranks));
        let mut sizes = vec![1; count];
        for rank in (1..count).rev() {
            sizes[parents[rank] as usize] += sizes[rank];
        }
        let (mut number_of, mut next_child) = (vec![0; count], vec![1; count]);
        let (mut ends, mut idoms) = (vec![count as NodeId; count], vec![0; count]);
        for rank in 1..count {
            let parent = parents[rank] as usize;
            let number = next_child[parent];
            next_child[parent] += sizes[rank];
            (number_of[rank], next_child[rank]) = (number, number + 1);
            (ends[number as usize], idoms[number as usize]) = (number + sizes[rank], number_of[parent]);
        }
        let numbers: Vec<NodeId> = ranks.iter().map(|&rank| number_of[rank as usize]).collect();
        let preds = preds_by(&numbers);
        (Dominance { frontiers: frontiers(&preds, &idoms), preds, ends }, numbers)
    }

    pub fn dominates(&self, above: NodeId, below: NodeId) -> bool {
        (above..self.ends[above as usize]).contains(&below)
    }
}

fn lists(count: usize, pairs: impl Iterator<Item = (NodeId, NodeId)>) -> Lists {
    let mut lists = vec![SmallVec::new(); count];
    for (owner, member) in pairs {
        lists[owner as usize].push(member);
    }
    lists
}

fn reverse_postorder_ranks(succs: &Lists) -> Vec<NodeId> {
    let (mut ranks, mut seen, mut left) = (vec![0; succs.len()], vec![false; succs.len()], succs.len() as NodeId);
    let mut stack = vec![(0, succs[0].iter())];
    while let Some((node, rest)) = stack.last_mut() {
        if let Some(&next) = rest.find(|&&next| !std::mem::replace(&mut seen[next as usize], true)) {
            stack.push((next as usize, succs[next as usize].iter()));
        } else {
            left -= 1;
            ranks[*node] = left;
            stack.pop();
        }
    }
    ranks
}

/// For nodes numbered in reverse postorder.
fn immediate_dominators(mut preds: Lists) -> Vec<NodeId> {
    // With the deepest predecessor first, the meeting point only climbs.
    for list in preds.iter_mut() {
        list.sort_unstable_by(|a, b| b.cmp(a));
    }
    let mut parents = vec![NodeId::MAX; preds.len()];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for node in 1..preds.len() {
            let meet = |mut a: NodeId, mut b: NodeId| {
                while a != b {
                    (a, b) = (parents[a.max(b) as usize], a.min(b));
                }
                a
            };
            let known = preds[node].iter().copied().filter(|&pred| parents[pred as usize] != NodeId::MAX);
            let parent = known.reduce(meet).expect("a predecessor comes earlier");
            changed |= std::mem::replace(&mut parents[node], parent) != parent;
        }
    }
    parents
}

fn frontiers(preds: &Lists, idoms: &[NodeId]) -> Lists {
    let mut frontiers: Lists = vec![SmallVec::new(); preds.len()];
    for (join, preds) in (0..).zip(preds) {
        for mut node in preds.iter().copied() {
            while node != idoms[join as usize] && frontiers[node as usize].last() != Some(&join) {
                frontiers[node as usize].push(join);
                node = idoms[node as usize];
            }
        }
    }
    frontiers
}
