//! Files, signals and quoting, for the runner and for the tools that it runs in-process.
//!
//! They share one process, so they must share one list of temporary files and one answer to a signal.

pub(crate) mod files;
mod signals;
mod temporary;

use std::borrow::Cow;

pub use files::{is_same_file, read, read_at_most, replace_with};
pub use signals::Interrupt;
pub use temporary::{Temporary, remove_temporaries};

/// `word` as a shell reads it. It stays bare if it has only letters, digits and `punctuation`, as a flag such as
/// `-o=a.s` has, which shlex alone would quote.
pub fn quote<'w>(word: &'w str, punctuation: &str) -> Cow<'w, str> {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or(word.into()) }
}
