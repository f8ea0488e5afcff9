//! The tools around the passes, for writing and maintaining tests.

pub mod update_checks;
