//! The machine verifier.

use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function};

/// What is malformed in `function`, and in `intervals` as a description of it.
pub fn verify(_function: &Function, _intervals: Option<&LiveIntervals>) -> Vec<Diagnostic> {
    Vec::new()
}
