//! Finding and running the user's llc.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rac_support::is_same_file;

use super::Version;
use crate::support::command::{Captured, Host};

pub struct Llc<'h> {
    /// Absolute, with its links not followed.
    pub path: PathBuf,
    pub host: Host<'h>,
    version: OnceLock<Result<Version, String>>,
}

impl<'h> Llc<'h> {
    /// The llc that `--llc` has `named`, else `$RAC_LLC`, else `llc` on the PATH, else the newest `llc-N` there. It is
    /// never a link to rac. Nothing is run.
    pub fn find(named: Option<&Path>, host: Host<'h>) -> Result<Llc<'h>, String> {
        let from_variable = host.var("RAC_LLC").map(|name| ("RAC_LLC", Path::new(name)));
        let path = match named.map(|name| ("--llc", name)).or(from_variable) {
            Some((origin, name)) => host.programs(name).find(|path| !is_rac(path)).ok_or_else(|| {
                let cause = if host.programs(name).next().is_some() { "rac itself" } else { "not a program" };
                format!("{origin} names '{}', which is {cause}", name.display())
            })?,
            None => on_path(host).ok_or("there is no llc on the PATH; name one with --llc or RAC_LLC")?,
        };
        Ok(Llc { path, host, version: OnceLock::new() })
    }

    /// llc is asked once.
    pub fn version(&self) -> Result<Version, String> {
        let ask = || {
            let banner = self.run(&["--version"], None)?.stdout;
            Version::in_banner(&String::from_utf8_lossy(&banner))
                .ok_or_else(|| format!("'{}' is not an llc: its --version names no LLVM", self.path.display()))
        };
        self.version.get_or_init(ask).clone()
    }

    /// The error is that it could not be run, or that it failed, with what it said.
    pub fn run(&self, args: &[impl AsRef<OsStr>], stdin: Option<&[u8]>) -> Result<Captured, String> {
        // llc quotes the line that it cannot read, in which the mark is invisible.
        let explain = |error: String| match error.contains("\n\u{feff}") {
            true => format!("{error}\nnote: the file starts with a byte-order mark, which llc does not accept"),
            false => error,
        };
        self.host.capture(&self.path, args, stdin)?.succeeded(&self.path).map_err(explain)
    }
}

fn on_path(host: Host) -> Option<PathBuf> {
    let find = |name: &str| host.programs(Path::new(name)).find(|path| !is_rac(path));
    find("llc").or_else(|| {
        let entries = host.search_path().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let mut numbers: Vec<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.strip_prefix("llc-")?.parse().ok()).collect();
        numbers.sort_by_key(|&number| Reverse(number));
        numbers.iter().find_map(|number| find(&format!("llc-{number}")))
    })
}

/// This rac under any name, or a link to another.
fn is_rac(path: &Path) -> bool {
    fs::canonicalize(path).is_ok_and(|file| file.ends_with("rac"))
        || std::env::current_exe().is_ok_and(|own| is_same_file(&own, path))
}
