//! Files and signals, for the runner and for the tools that it runs in-process.
//!
//! They share one process, so they must share one list of temporary files and one answer to a signal.

pub(crate) mod files;
mod signals;
mod temporary;

pub use files::{is_same_file, read, replace_with};
pub use signals::Interrupt;
pub use temporary::{Temporary, remove_temporaries};
