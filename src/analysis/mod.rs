//! Facts about a function: dominators, loops, frequencies, slot indexes and live intervals.

mod buckets;
mod chains;
mod dominators;
mod frequencies;
pub mod live;
mod live_blocks;
mod loops;
mod mentions;
pub mod points;
mod slots;

pub use buckets::Buckets;
pub use chains::Chains;
pub use dominators::Dominators;
pub use frequencies::{Frequencies, edge_probabilities};
pub use live_blocks::LiveBlocks;
pub use loops::{Loops, loop_depths};
pub use mentions::Mentions;
pub use points::{Position, Slot};
pub use slots::SlotIndexes;
