//! The plumbing that rac, its FileCheck and its lit share: files, child processes, signals, quoting and flags.
//!
//! They run in one process, so they must have one list of temporary files and one answer to a signal. This crate is no
//! interface for other programs, and changes freely.

pub mod children;
mod files;
pub mod flags;
mod signals;
mod temporary;

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use files::{is_same_file, read, read_all, read_at_most, replace_with};
pub use signals::Interrupt;
pub use temporary::{Temporary, remove_temporaries};

/// Locks data that stays valid when a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `word` as a shell reads it. It stays bare if it has only letters, digits and `punctuation`, as a flag such as
/// `-o=a.s` has, which shlex alone would quote.
pub fn quote<'w>(word: &'w str, punctuation: &str) -> Cow<'w, str> {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    if is_plain { word.into() } else { shlex::try_quote(word).unwrap_or(word.into()) }
}
