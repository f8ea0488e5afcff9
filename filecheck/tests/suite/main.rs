//! The tests of the crate, as one binary. Most are data: see `cases.rs`.

mod cases;
mod differential;
mod generate;
mod properties;
mod runner;
mod scale;
