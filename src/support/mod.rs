//! Plumbing that knows nothing of MIR. What lit needs as well is in `rac_support`.

pub mod command;
mod diagnostic;
pub mod flags;

use std::borrow::Cow;

pub use diagnostic::{Diagnostic, ErrorKind, Source, position_in};

/// `word` as a shell reads it, for commands that are shown to the user or written into a test.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    rac_support::quote(word, "-_=,.:+/")
}
