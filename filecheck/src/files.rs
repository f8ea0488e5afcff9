//! Reads the check file and the input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::source::Source;

/// The searcher keeps offsets in 32 bits.
const MAX_SIZE: u64 = 1 << 31;
/// From this size on, reading a file takes several times as long as starting a thread.
const LARGE_SIZE: u64 = 1 << 18;

#[derive(Clone, Copy)]
pub struct Loader<'a> {
    pub cwd: &'a Path,
    pub strict_whitespace: bool,
}

impl Loader<'_> {
    /// Reads a file, or `stdin` for `-`. The error is a message that calls it the `role` file.
    pub fn load(self, path: &Path, stdin: &mut dyn Read, role: &str) -> Result<Source, String> {
        let (name, text) = if is_stdin(path) {
            ("<stdin>".to_owned(), read_all(stdin, 0))
        } else {
            (path.display().to_string(), read(&self.cwd.join(path)))
        };
        let text = text.map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" (os error").next().unwrap_or_default();
            format!("Could not open {role} file '{name}': {cause}")
        })?;
        Ok(Source::normalized(name, text, self.strict_whitespace))
    }

    pub fn is_large_file(self, path: &Path) -> bool {
        !is_stdin(path) && self.cwd.join(path).metadata().is_ok_and(|file| file.len() >= LARGE_SIZE)
    }
}

/// All of a file, within the limit.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    read_all(&mut &file, file.metadata()?.len())
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn read_all(stream: &mut dyn Read, expected_size: u64) -> io::Result<Vec<u8>> {
    rac_support::read_at_most(stream, expected_size, MAX_SIZE - 1)?
        .ok_or_else(|| io::Error::other("it is 2 GiB or larger"))
}
