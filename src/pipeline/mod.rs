//! The passes that rac has, by name, and llc's order of them.

mod order;
mod table;

pub use order::{Allocator, Bound, Stretch, step_names};
pub use table::PASSES;
