//! How often each block runs for one run of the function, going by the branch probabilities.
//!
//! Inner loops come first: one trip's flow through a loop tells how many trips it makes. A sweep in reverse postorder
//! then gives the frequencies. A cycle with several entries is no loop, and gets its share from a few more sweeps.

use std::ops::Index;

use index_vec::{IndexVec, index_vec};

use super::{Dominators, Loops};
use crate::mir::{BlockId, Function};

/// What a loop without an exit is taken to make.
const ENDLESS_TRIPS: f64 = 4096.0;
/// Frequencies stay between its inverse and it, so that sums of them are finite and no block is free.
const EXTREME: f64 = 1e18;
const IRREDUCIBLE_SWEEPS: usize = 16;

pub struct Frequencies(IndexVec<BlockId, f32>);

/// Each successor of `block`, with the share of the block's runs that go there.
pub fn edge_probabilities<'f>(function: &'f Function, block: BlockId) -> impl Iterator<Item = (BlockId, f32)> + 'f {
    let block = &function.blocks[block];
    let weights = block.probabilities.iter().map(|probability| f64::from(probability.0.max(1)));
    let sum: f64 = weights.clone().sum();
    block.succs.iter().copied().zip(weights.map(move |weight| (weight / sum) as f32))
}

impl Frequencies {
    pub fn new(function: &Function, dominators: &Dominators) -> Frequencies {
        let trips = trip_counts(function, dominators);
        let mut frequencies = index_vec![0.0; function.blocks.len()];
        let mut arriving: IndexVec<BlockId, f64> = index_vec![0.0; function.blocks.len()];
        for _ in 0..IRREDUCIBLE_SWEEPS {
            let mut is_settled = true;
            if let Some(&entry) = function.layout.first() {
                arriving[entry] += 1.0;
            }
            for &block in dominators.reverse_postorder() {
                frequencies[block] = (std::mem::take(&mut arriving[block]) * trips[block]).min(EXTREME);
                for (next, share) in edge_probabilities(function, block) {
                    if !dominators.dominates(next, block) {
                        arriving[next] += frequencies[block] * f64::from(share);
                        is_settled &= dominators.rank(next) > dominators.rank(block);
                    }
                }
            }
            if is_settled {
                break;
            }
        }
        Frequencies(frequencies.iter().map(|frequency: &f64| frequency.max(EXTREME.recip()) as f32).collect())
    }
}

/// How often each loop header runs each time that its loop is entered. Other blocks have one.
fn trip_counts(function: &Function, dominators: &Dominators) -> IndexVec<BlockId, f64> {
    let loops = Loops::new(function, dominators);
    let mut bodies: IndexVec<BlockId, Vec<BlockId>> = index_vec![Vec::new(); function.blocks.len()];
    for &block in dominators.reverse_postorder() {
        for header in loops.headers_around(block) {
            bodies[header].push(block);
        }
    }
    let mut trips = index_vec![1.0; function.blocks.len()];
    // For the blocks of the loop at hand: its header, and the flow that has reached them.
    let mut flows: IndexVec<BlockId, (Option<BlockId>, f64)> = index_vec![(None, 0.0); function.blocks.len()];
    for &header in dominators.reverse_postorder().iter().rev().filter(|&&header| !bodies[header].is_empty()) {
        for &block in bodies[header].iter() {
            flows[block] = (Some(header), f64::from(block == header));
        }
        let (mut returning, mut leaving) = (0.0, 0.0);
        for &block in &bodies[header] {
            let flow = (flows[block].1 * trips[block]).min(EXTREME);
            for (next, share) in edge_probabilities(function, block) {
                *match flows[next].0 {
                    _ if next == header => &mut returning,
                    inside if inside == Some(header) => &mut flows[next].1,
                    _ => &mut leaving,
                } += flow * f64::from(share);
            }
        }
        trips[header] = if leaving > 0.0 { (returning + leaving) / leaving } else { ENDLESS_TRIPS };
    }
    trips
}

impl Index<BlockId> for Frequencies {
    type Output = f32;

    fn index(&self, block: BlockId) -> &f32 {
        &self.0[block]
    }
}
