//! Checks on machine functions.

pub mod equivalence;
pub mod machine;
