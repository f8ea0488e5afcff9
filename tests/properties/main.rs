//! Properties of the `rac` binary on random functions.
//!
//! `RAC_TEST_FUNCTIONS` sets how many functions each file has, and `RAC_TEST_SEED` the seed of the first. A failure
//! prints its command, whose files stay under `target/tmp`. `RAC_TEST_BINARY` names another build of rac to test.

#[path = "../generator/mod.rs"]
mod generator;
#[path = "../interpreter/mod.rs"]
mod interpreter;

mod allocators;
mod campaign;
mod checker;
mod linear_scan;
mod mutants;
mod mutation;
mod oracle;
mod passes;
mod reading;
mod sample;
mod shortages;
mod steering;
mod trial;
mod tuples;
mod vectors;
