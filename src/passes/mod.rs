//! The passes, the table that names them, and the manager that runs a list of them on one function.

mod allocation;
mod coalescer;
mod context;
mod dead_defs;
mod dead_lanes;
mod decisions;
mod dedicated;
mod fast;
mod greedy;
mod implicit_defs;
mod independent_subregs;
mod init_undef;
pub mod late;
mod linear_scan;
mod lower_inline_asm;
mod manager;
mod options;
mod order;
mod physical;
mod rewriter;
mod sole_defs;
mod split_vectors;
mod ssa;
mod stack_slots;
mod table;

pub use allocation::is_placeless_in_llc;
pub use context::Context;
pub use decisions::{Record, Refusals};
pub use manager::{Outcome, Pipeline};
pub use options::Tuning;
pub use order::{Allocator, Bound, Stretch, step_names};
pub use table::{PASSES, Pass};
