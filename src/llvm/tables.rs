//! Which tables a command uses: the built-in ones, or some that `rac target add` has stored.

use std::fmt;

use super::Version;
use super::store::{Store, Stored};
use crate::mir::TableSource;
use crate::target::{Target, Triple};

/// The releases of LLVM whose tables will do. Those that differ only in their last number have the same targets.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    version: Version,
    /// Whether only the first number counts.
    is_major_alone: bool,
}

impl Release {
    /// `19`, `19.1` or `19.1.7`, as `--llvm` takes it.
    pub fn parse(text: &str) -> Result<Release, &'static str> {
        let version = Version::parse(text).ok_or("expected a version of LLVM, such as 19 or 19.1.7")?;
        Ok(Release { version, is_major_alone: !text.contains('.') })
    }

    pub fn major(self) -> u32 {
        self.version.major
    }

    pub fn accepts(self, other: Version) -> bool {
        self.version.major == other.major && (self.is_major_alone || self.version.minor == other.minor)
    }

    fn accepts_built_in(self) -> bool {
        self.accepts(built_in_version())
    }
}

impl From<Version> for Release {
    fn from(version: Version) -> Release {
        Release { version, is_major_alone: false }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_major_alone { self.version.major.fmt(f) } else { self.version.fmt(f) }
    }
}

pub fn built_in_version() -> Version {
    let version = Target::built_in().next().and_then(|target| Version::parse(target.label().version));
    version.expect("the built-in tables have a version")
}

#[derive(Debug)]
pub struct Tables {
    pub store: Store,
    /// With none, a built-in target has its built-in tables, and any other its newest.
    pub release: Option<Release>,
}

impl Tables {
    /// Whether there are any tables of the release. An unreadable store is reported when it is needed.
    pub fn has_release(&self) -> bool {
        self.release.is_none_or(Release::accepts_built_in) || !self.candidates().is_ok_and(|files| files.is_empty())
    }

    /// The best first.
    fn candidates(&self) -> Result<Vec<Stored>, String> {
        let mut files = self.store.files()?;
        if let Some(release) = self.release {
            files.retain(|file| release.accepts(file.version));
            files.sort_by_key(|file| file.version != release.version);
        }
        Ok(files)
    }

    /// The stored tables for `text`, which is a triple of the target `built_in` if of any that is built in.
    fn stored(&self, text: &str, built_in: Option<&Target>) -> Result<Option<Stored>, String> {
        let mut files = self.candidates()?.into_iter();
        if let Some(built_in) = built_in {
            return Ok(files.find(|file| file.target == built_in.label().target));
        }
        // A file that cannot say whose it is matters only if no other is the one.
        let (arch, mut unreadable) = (text.split('-').next().unwrap_or(text), None);
        for file in files {
            match file.has_architecture(arch) {
                Ok(true) if unreadable.as_ref().is_none_or(|(target, _)| *target != file.target) => {
                    return Ok(Some(file));
                }
                Ok(_) => {}
                Err(fault) => unreadable = Some((file.target, fault)),
            }
        }
        unreadable.map_or(Ok(None), |(_, fault)| Err(fault))
    }
}

impl TableSource for Tables {
    fn triple(&self, text: &str) -> Result<Option<Triple>, String> {
        let built_in = Triple::parse(text);
        if built_in.is_some() && self.release.is_none() {
            return Ok(built_in);
        }
        if let Some(file) = self.stored(text, built_in.map(|triple| triple.arch))? {
            return Ok(Triple::parse_for(text, file.load()?));
        }
        match (self.release, built_in) {
            (Some(release), Some(triple)) if !release.accepts_built_in() => {
                let (target, own) = (triple.arch.label().target, built_in_version());
                Err(format!(
                    "rac has no tables for {target} of LLVM {release}: `rac target add LLVM_CONFIG {target}` adds them, \
                     and `--llvm={}` takes the built-in ones of LLVM {own}, which may give wrong verdicts",
                    own.major
                ))
            }
            (Some(release), None) => Err(format!(
                "unable to get target for '{text}': rac has no tables for it of LLVM {release}; \
                 `rac target add LLVM_CONFIG TARGET` adds them"
            )),
            _ => Ok(built_in),
        }
    }
}
