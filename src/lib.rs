//! rac, a workbench for register allocation on LLVM MIR, as a crate on which to write an allocator.
//!
//! | to | use |
//! | --- | --- |
//! | read a file, and look at its functions, intervals and target | [`Module`], [`Function`] |
//! | write an allocator | [`Allocator`], [`Allocation`], [`Matrix`] |
//! | run rac's whole command line with it | [`main_with`] |
//!
//! The manual's page "Writing an allocator" walks through a whole one, the example `basic-allocator`.

#![warn(missing_docs)]

// Each module uses only those before it in `docs/code-map.md`.
mod analysis;
mod backend;
mod cli;
mod ir;
mod library;
mod llvm;
mod mir;
mod pass;
mod passes;
mod pipeline;
mod regalloc;
mod support;
mod target;
mod verify;
mod workflow;

#[cfg(feature = "fuzzing")]
pub use cli::run_passes;
pub use cli::{main, main_with};
pub use library::{
    Allocation, Allocator, Block, Error, Function, Instruction, Interval, Matrix, Module, PhysReg, Target, VirtReg,
};
