//! The standard substitutions, and the quoting that keeps a substituted path one word.
//!
//! How to quote a path depends on the quotes around it, which are known only when the line is
//! complete. Until then a path with unusual characters stands between two private-use marks.

use std::path::{Path, PathBuf};

use crate::discovery::Test;

const OPEN: char = '\u{e000}';
const CLOSE: char = '\u{e001}';
/// A `%` that starts no substitution.
pub const PERCENT: &str = "\u{e002}";

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "/._-+=:,@%".contains(c) || !c.is_ascii() && !c.is_whitespace()
}

/// A path as the value of a substitution.
pub fn protect(path: &Path) -> String {
    let text = path.to_string_lossy().replace('%', PERCENT);
    if text.chars().all(is_plain) { text } else { format!("{OPEN}{text}{CLOSE}") }
}

/// Turns the marks of a complete line into quoting that this shell and bash read alike.
pub fn quote_protected(line: &str) -> String {
    let line = line.replace(PERCENT, "%");
    if !line.contains(OPEN) {
        return line;
    }
    let mut quoted = String::new();
    let (mut protected, mut escaped, mut quote) = (false, false, None);
    for c in line.chars() {
        match (c, quote) {
            (OPEN | CLOSE, _) => protected = c == OPEN,
            ('\'', Some('\'')) if protected => quoted += r"'\''",
            ('"' | '\\' | '$' | '`', Some('"')) if protected => quoted.extend(['"', '\\', c, '"']),
            (_, None) if protected && !is_plain(c) => quoted.extend(['\\', c]),
            _ => {
                quoted.push(c);
                let active = !std::mem::take(&mut escaped) && !protected;
                match (c, quote) {
                    ('\\', None | Some('"')) if active => escaped = true,
                    ('\'' | '"', None) if active => quote = Some(c),
                    _ if active && quote == Some(c) => quote = None,
                    _ => {}
                }
            }
        }
    }
    quoted
}

/// The values of `%s`, `%t` and their kin for one test.
pub struct Standard {
    source: PathBuf,
    scratch: PathBuf,
}

impl Standard {
    pub fn new(test: &Test) -> Self {
        Self { source: test.source(), scratch: test.scratch_file(".tmp") }
    }

    pub fn apply(&self, line: &str) -> String {
        let mut pieces = line.split('%');
        let mut replaced = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (value, after) = self.at_start(piece).unwrap_or_else(|| ("%".to_owned(), piece));
            replaced.extend([&value, after]);
        }
        replaced
    }

    pub fn defines(&self, name: &str) -> bool {
        let found = name.strip_prefix('%').and_then(|name| self.at_start(name));
        found.is_some_and(|(_, after)| after.is_empty())
    }

    /// The value of the name that `text` starts with, and the text after it.
    fn at_start<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let (value, after) = if let Some(braced) = text.strip_prefix('{') {
            let (name, after) = braced.split_once('}')?;
            (self.braced(name)?, after)
        } else if let Some(after) = text.strip_prefix("basename_t") {
            (self.braced("t:stem")?, after)
        } else if let Some(after) = text.strip_prefix("/et") {
            (self.scratch.to_string_lossy().replace('\\', &r"\".repeat(4)).into(), after)
        } else if let Some(relative) = text.strip_prefix(':') {
            let (letter, after) = relative.split_at_checked(1)?;
            (self.path(letter)?.strip_prefix("/").ok()?.to_owned(), after)
        } else {
            let (letter, after) = text.strip_prefix('/').unwrap_or(text).split_at_checked(1)?;
            (self.path(letter)?.to_owned(), after)
        };
        Some((protect(&value), after))
    }

    fn braced(&self, name: &str) -> Option<PathBuf> {
        match name {
            "pathsep" => return Some(":".into()),
            "fs-src-root" | "fs-tmp-root" | "fs-sep" => return Some("/".into()),
            "s:basename" | "t:stem" => return Some(self.source.file_name()?.into()),
            _ => {}
        }
        let (letter, form) = name.split_once(':')?;
        let path = self.path(letter.strip_prefix('/').unwrap_or(letter))?;
        match form {
            "real" => real(path),
            "regex_replacement" if letter.starts_with('/') => {
                Some(path.to_string_lossy().replace('&', r"\&").replace('@', r"\@").into())
            }
            _ => None,
        }
    }

    fn path(&self, letter: &str) -> Option<&Path> {
        match letter {
            "s" => Some(&self.source),
            "S" | "p" => self.source.parent(),
            "t" => Some(&self.scratch),
            _ => None,
        }
    }
}

/// `path` with the links resolved in as much of it as exists.
fn real(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(real(path.parent()?)?.join(path.file_name()?)))
}
