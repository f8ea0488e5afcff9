//! rac, a workbench for register allocation on LLVM MIR.
//!
//! Its interface is the command line, which the README describes; `docs/code-map.md` describes the code.
//! Each module here uses only those listed before it in that map.

mod analysis;
mod cli;
mod emit;
mod mir;
mod passes;
mod target;
mod verify;
mod workflow;

pub use cli::main;
#[cfg(feature = "fuzzing")]
pub use cli::run_passes;
