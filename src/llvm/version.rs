//! The release of LLVM that a tool is built on.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// `22`, `22.1.8` or `23.0.0git`.
    pub fn parse(text: &str) -> Option<Version> {
        let end = text.find(|each: char| !each.is_ascii_digit() && each != '.').unwrap_or(text.len());
        let mut numbers = text[..end].split('.').map(|number| number.parse().ok());
        let mut next = || numbers.next().flatten();
        Some(Version { major: next()?, minor: next().unwrap_or(0), patch: next().unwrap_or(0) })
    }

    /// From what `llc --version`, `clang --version` or `rustc -vV` prints.
    pub(super) fn in_banner(banner: &str) -> Option<Version> {
        let after = |words| Version::parse(banner.split_once(words)?.1.trim_start_matches([':', ' ']));
        after("LLVM version").or_else(|| after("clang version"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
