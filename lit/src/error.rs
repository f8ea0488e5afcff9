//! The crate's one error: a message for the user that names the place and the cause.

use std::fmt::{self, Display};
use std::path::Path;

/// Why a test or its configuration could not be read or run.
#[derive(Debug)]
pub struct Error(String);

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn on_line(file: &Path, line: usize, cause: impl Display) -> Self {
        Self(format!("{}:{line}: {cause}", file.display()))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self(message.to_owned())
    }
}

/// Names the file that an error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error(format!("{}: {cause}", path.display())))
    }
}
