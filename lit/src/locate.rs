//! Which file a path or the name of a command means.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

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
