//! Reading files within a limit, and replacing them atomically.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Temporary;

/// Ends the reading of a stream that has no end.
const MAX_SIZE: u64 = 1 << 30;

/// All of a file, unless it is 1 GiB or larger.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    read_all(&mut &file, file.metadata()?.len())
}

/// Likewise, of a stream.
pub fn read_all(stream: &mut dyn Read, expected_size: u64) -> io::Result<Vec<u8>> {
    read_at_most(stream, expected_size, MAX_SIZE - 1)?.ok_or_else(|| io::Error::other("it is 1 GiB or larger"))
}

/// All of a stream, or `None` if it has more than `limit` bytes or is expected to.
pub fn read_at_most(stream: &mut dyn Read, expected_size: u64, limit: u64) -> io::Result<Option<Vec<u8>>> {
    if expected_size > limit {
        return Ok(None);
    }
    // With a spare byte, the read that finds the end does not grow the buffer.
    let mut bytes = Vec::with_capacity(expected_size as usize + 1);
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

/// Whether the two paths lead to one regular file, through whatever links, or to one place where none is yet.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    match [first, second].map(fs::metadata) {
        [Ok(first), Ok(second)] => first.is_file() && (first.dev(), first.ino()) == (second.dev(), second.ino()),
        [Err(_), Err(_)] => {
            let place = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
            place(first).is_some_and(|first| Some(first) == place(second))
        }
        _ => false,
    }
}

/// Writes a file so that readers see all of the old or all of the new. It writes through a link, and keeps the
/// permissions of the file that was there.
pub fn replace_with(path: &Path, write_all: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe has no contents to keep whole.
        return write_all(&mut File::create(path)?);
    }
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (temporary, mut file) = Temporary::file_in(real.parent().unwrap_or(path))?;
    // Only a new file is subject to the umask.
    existing.map_or(Ok(()), |metadata| file.set_permissions(metadata.permissions()))?;
    write_all(&mut file)?;
    temporary.persist(&real)
}
