//! What a run tells: a line for each test, a summary, listings and report files.

mod console;
mod files;
mod listing;
mod summary;

use std::path::Path;
use std::time::Duration;

use crate::discovery::Test;
use crate::options::Options;
use crate::verdict::Outcome;
pub use console::Console;
pub use files::{check_destinations, write_files};
pub use listing::listing;
pub use summary::summary;

const STARS: &str = "********************";

pub struct Results<'a> {
    /// Every discovered test, in the order of their names.
    pub outcomes: Vec<(&'a Test, Outcome)>,
    pub elapsed: Duration,
}

/// The name of a test, as the user asked to see it.
fn shown_name(test: &Test, options: &Options, cwd: &Path) -> String {
    match options.relative_paths {
        true => from_folder(&test.source(), cwd),
        false => test.name.clone(),
    }
}

/// `path` without `folder`, if it lies within.
fn from_folder(path: &Path, folder: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).display().to_string()
}
