//! The tools around the passes, for writing and maintaining tests.

pub mod command;
pub mod decision_log;
pub mod update_checks;
