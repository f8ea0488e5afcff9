//! Reading files within a limit, and replacing them atomically.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{At, Result};

/// Ends the reading of a stream that has no end.
const MAX_SIZE: u64 = 1 << 30;

/// All of a file, within the limit.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    read_all(&mut &file, file.metadata()?.len())
}

pub fn read_text(path: &Path) -> io::Result<String> {
    String::from_utf8(read(path)?).map_err(|_| io::Error::other("it is not UTF-8"))
}

pub fn read_all(stream: &mut dyn Read, expected_size: u64) -> io::Result<Vec<u8>> {
    if expected_size < MAX_SIZE {
        let mut bytes = Vec::with_capacity(expected_size as usize);
        if (stream.take(MAX_SIZE).read_to_end(&mut bytes)? as u64) < MAX_SIZE {
            return Ok(bytes);
        }
    }
    Err(io::Error::other("it is 1 GiB or larger"))
}

/// Writes a file so that readers see all of the old or all of the new. It writes through a link, and keeps the
/// permissions of the file that was there.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe has no contents to keep whole.
        return fs::write(path, contents).at(path);
    }
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = real.parent().unwrap_or(path);
    fs::create_dir_all(folder).at(folder)?;
    let mut builder = tempfile::Builder::new();
    let builder = builder.permissions(Permissions::from_mode(0o666));
    let mut file = builder.tempfile_in(folder).at(path)?;
    existing.map_or(Ok(()), |metadata| file.as_file().set_permissions(metadata.permissions())).at(path)?;
    file.as_file_mut().write_all(contents).at(path)?;
    file.persist(&real).map(drop).at(path)
}
