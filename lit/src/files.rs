//! Paths and files: normal forms, finding programs, bounded reading, atomic replacement.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::error::{At, Result};

/// Ends the reading of a stream that has no end.
const MAX_SIZE: u64 = 1 << 30;

/// `path` as seen from the absolute `base`, without `.` and `..`. Links are not followed.
pub fn absolute(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in base.join(path).components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Tells files apart, whatever links lead to them.
#[derive(Clone, Copy, PartialEq)]
pub struct Identity(u64, u64);

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }
}

impl From<&Metadata> for Identity {
    fn from(metadata: &Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }
}

/// The files that the command `name` could mean, best first.
pub fn programs<'a>(
    name: &'a str,
    search_path: &'a OsStr,
    cwd: &'a Path,
) -> impl Iterator<Item = (PathBuf, Identity)> + 'a {
    let is_path = name.contains('/');
    let folders = std::env::split_paths(if is_path { OsStr::new("") } else { search_path });
    folders.filter_map(move |folder| {
        let path = cwd.join(folder).join(name);
        let metadata = fs::metadata(&path).ok()?;
        let runs = metadata.is_file() && (is_path || metadata.mode() & 0o111 != 0);
        runs.then(|| (path, Identity::from(&metadata)))
    })
}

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
