//! Finding which of many changes make a command fail.

pub mod mix;
pub mod search;
