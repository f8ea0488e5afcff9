//! The user's LLVM: finding it, asking for the passes of a compile, and stopping that compile between two of them.
//!
//! Every error is one message without a prefix or a final newline. It may go on with the tool's own words.

// The commands that use this layer are landing one by one.
#![allow(dead_code, unused_imports)]

mod compile;
mod llc;
mod passes;
mod version;

pub use compile::Compile;
pub use llc::Llc;
pub use passes::{PassList, PassRun, Stop};
pub use version::Version;
