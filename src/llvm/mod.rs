//! The user's LLVM: finding it, asking for the passes of a compile, and stopping that compile between two of them.
//!
//! Every error is one message without a prefix or a final newline. It may go on with the tool's own words.

mod clang;
mod command_line;
mod compile;
mod extractor;
mod llc;
mod llc_compile;
mod passes;
pub mod resume;
mod rustc;
mod steps;
mod store;
mod tables;
mod version;

pub use command_line::CommandLine;
pub use compile::Compile;
pub use extractor::LlvmConfig;
pub use llc::Llc;
pub use llc_compile::{is_llc_value, split_llc_words};
pub use passes::{PassList, PassRun, Stop};
pub use steps::Step;
pub use store::Store;
pub use tables::{Release, Tables, built_in_version};
pub use version::Version;
