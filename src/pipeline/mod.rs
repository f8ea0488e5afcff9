//! The passes that rac has, by name, and llc's order of them.

mod order;
mod table;

pub use order::{Allocator, Bound, Phase, Stretch, around_allocator, early_round, step_names};
pub use table::{PASSES, has_pass};
