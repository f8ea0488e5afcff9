//! Where a native suite keeps its files, so that its sources stay clean and may be read-only.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use crate::error::{At, Result};
use crate::process::Environment;

/// A folder that belongs to this user and the suite at `home`, and is the same on each run.
pub fn suite_folder(env: &Environment, home: &Path) -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let private = temporary_folder(env).join(format!("lit-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&private).at(&private)?;
    if fs::symlink_metadata(&private).at(&private)?.uid() != user {
        return Err("belongs to another user; set TMPDIR to a folder of your own").at(&private);
    }
    Ok(private.join(fingerprint(home)))
}

pub fn temporary_folder(env: &Environment) -> &Path {
    let chosen = env.get(OsStr::new("TMPDIR")).map(Path::new);
    chosen.filter(|it| it.is_absolute()).unwrap_or(Path::new("/tmp"))
}

/// A folder of links for PATH, so that the commands a test starts indirectly find its tools too.
/// It is named after its contents: runs that differ in them can share `exec_root`.
pub fn link_folder(exec_root: &Path, links: &BTreeMap<String, PathBuf>) -> Result<PathBuf> {
    let folder = exec_root.join(format!(".tools-{}", fingerprint(links)));
    fs::create_dir_all(&folder).at(&folder)?;
    for (name, target) in links {
        match symlink(target, folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => made.at(&folder)?,
        }
    }
    Ok(folder)
}

fn fingerprint(value: impl Hash) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(value);
    format!("{:012x}", hash >> 16)
}
