//! Checks on machine functions.

pub mod machine;
