//! The errors of a run.

use std::ffi::OsString;
use std::path::Path;

use crate::cli::Failure;
use crate::cli::pass_flags::PassFlags;
use crate::mir::{Diagnostic, Module, Source};
use crate::support::ErrorKind;

/// The run that an error stopped, from which follows how llc can take over.
pub struct Attempt<'r> {
    pub source: &'r Source<'r>,
    pub module: &'r Module<'r>,
    pub passes: &'r PassFlags,
    /// The name that rac was called by.
    pub program: &'r str,
    pub args: &'r [OsString],
    pub file: &'r Path,
}

impl Attempt<'_> {
    pub fn failure<'e>(&self, errors: impl Iterator<Item = &'e Diagnostic> + Clone) -> Failure {
        // The verifier's findings often follow from each other, so the first are enough. A pass's errors do not.
        let shown =
            errors.clone().enumerate().filter(|(count, error)| *count < 50 || error.kind != ErrorKind::BadMachineCode);
        let mut failure: Failure = shown.map(|(_, error)| self.render(error)).collect();
        if !failure.is_empty() && errors.into_iter().all(|error| error.kind == ErrorKind::Unsupported) {
            failure += &self.advice();
        }
        failure
    }

    /// Tests that call llc match its `<unknown>:0:0:`, so for them the place follows in a note.
    fn render(&self, error: &Diagnostic) -> String {
        if self.program != "llc" || error.kind != ErrorKind::OutOfRegisters {
            return self.source.error(error);
        }
        let (place, excerpt) = self.source.locate(error.offset);
        let (headline, details) = error.message.split_once('\n').unwrap_or((&error.message, ""));
        format!("error: <unknown>:0:0: {headline}\n{place}: note: at this instruction\n{excerpt}{details}\n")
    }
}
