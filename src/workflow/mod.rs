//! The tools around the passes, for writing and maintaining tests.

pub mod bisect;
pub mod command;
pub mod decision_log;
pub mod diff;
pub mod overhead;
pub mod reduce;
pub mod shell_word;
pub mod table;
pub mod update_checks;
pub mod view;
