//! The passes, the table that names them, and the manager that runs a list of them on one function.

mod context;
mod decisions;
mod manager;
mod options;
mod table;

pub use context::Context;
pub use decisions::Refusals;
pub use manager::{Outcome, Pipeline};
pub use options::Tuning;
pub use table::{PASSES, Pass};
