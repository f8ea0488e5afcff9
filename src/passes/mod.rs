//! The passes, the table that names them, and the manager that runs a list of them on one function.

mod coalescer;
mod context;
mod dead_defs;
mod decisions;
mod manager;
mod options;
mod physical;
mod rematerialize;
mod table;

pub use context::Context;
pub use decisions::Refusals;
pub use manager::{Outcome, Pipeline};
pub use options::Tuning;
pub use table::{PASSES, Pass};
