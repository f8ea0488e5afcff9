//! Temporary files, folders and links that do not outlive the process, even if a signal ends it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::Builder;

use crate::lock;

/// Each is made, renamed and removed under this lock, so the list is true whenever a signal comes.
static EXISTING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Removes every [`Temporary`], for a process that is about to end. Any thread that then touches one waits for that.
pub fn remove_temporaries() {
    let existing = lock(&EXISTING);
    for path in existing.iter() {
        remove(path);
    }
    std::mem::forget(existing);
}

/// Nobody is left to tell of a failure.
fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// Something under a fresh name, which goes when this is dropped.
pub struct Temporary(PathBuf);

impl Temporary {
    fn make<T>(create: impl FnOnce() -> io::Result<(T, PathBuf)>) -> io::Result<(Temporary, T)> {
        super::signals::listen()?;
        let mut existing = lock(&EXISTING);
        let (value, path) = create()?;
        existing.push(path.clone());
        Ok((Temporary(path), value))
    }

    /// It has the permissions of any new file.
    pub(super) fn file_in(folder: &Path) -> io::Result<(Temporary, File)> {
        Self::make(|| Ok(Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?.keep()?))
    }

    /// A folder whose name starts with `prefix`.
    pub fn folder_in(parent: &Path, prefix: &str) -> io::Result<Temporary> {
        Self::make(|| Ok(((), Builder::new().prefix(prefix).tempdir_in(parent)?.keep()))).map(|made| made.0)
    }

    pub fn link_in(folder: &Path, target: &Path) -> io::Result<Temporary> {
        Self::make(|| Ok(Builder::new().make_in(folder, |fresh| symlink(target, fresh))?.keep()?)).map(|made| made.0)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes it last, in the place of whatever is at `path`.
    pub fn persist(self, path: &Path) -> io::Result<()> {
        let mut existing = lock(&EXISTING);
        fs::rename(&self.0, path)?;
        existing.retain(|other| *other != self.0);
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut existing = lock(&EXISTING);
        if let Some(position) = existing.iter().position(|path| *path == self.0) {
            remove(&existing.swap_remove(position));
        }
    }
}
