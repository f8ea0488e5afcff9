//! Finds a Python that has the lit package, by looking at how the installed `lit` starts.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Loader;
use crate::locate;

pub struct Installation {
    /// The interpreter and its leading arguments: never empty.
    pub python: Vec<OsString>,
    /// A folder to add to Python's path.
    pub package: Option<PathBuf>,
}

/// `LIT_PYTHON` if it is set, else the Python of the installed lit, else `python3`.
pub fn find(loader: &Loader) -> Installation {
    let search_path = loader.env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let on_path = locate::programs("lit", &search_path, loader.cwd).map(|(path, _)| path);
    let mut launchers = on_path.chain(std::iter::once_with(debian_launchers).flatten());
    let installed = launchers.find_map(|launcher| Some((interpreter(&launcher)?, package_beside(&launcher))));
    let (python, package) = installed.unwrap_or_else(|| (vec!["python3".into()], None));
    let chosen = loader.env.get(OsStr::new("LIT_PYTHON"));
    Installation { python: chosen.map_or(python, |chosen| vec![chosen.clone()]), package }
}

/// Debian and Ubuntu keep each LLVM off PATH. The newest comes first.
fn debian_launchers() -> Vec<PathBuf> {
    let found = glob::glob("/usr/lib/llvm-[0-9][0-9]/bin/lit").into_iter().flatten();
    let mut launchers: Vec<_> = found.flatten().collect();
    launchers.reverse();
    launchers
}

/// The `#!` line of a Python script.
fn interpreter(script: &Path) -> Option<Vec<OsString>> {
    let mut head = [0; 256];
    let length = File::open(script).ok()?.read(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head[..length]);
    let line = head.strip_prefix("#!")?.lines().next()?;
    line.contains("python").then(|| line.split_whitespace().map(OsString::from).collect())
}

/// An LLVM installation has the package in `utils/lit`, beside `bin`.
fn package_beside(launcher: &Path) -> Option<PathBuf> {
    let package = launcher.canonicalize().ok()?.parent()?.parent()?.join("utils/lit");
    package.is_dir().then_some(package)
}
