//! The tools around the passes, for writing and maintaining tests.

pub mod audit;
pub mod bisect;
pub mod debug_info;
pub mod decision_log;
pub mod diff;
pub mod explain;
pub mod lines;
pub mod overhead;
pub mod reduce;
pub mod table;
pub mod update_checks;
pub mod variables;
pub mod verdicts;
pub mod view;
