//! Facts about a function: dominators, loops, slot indexes and live intervals.

mod dominators;
pub mod live;
mod loops;
mod mentions;
mod slots;

pub use dominators::Dominators;
pub use loops::{Loops, loop_depths};
pub use mentions::Mentions;
pub use slots::{Slot, SlotIndexes};
