//! What happens to a word when its command is about to run: globs and `%{readfile:FILE}`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::Halt;
use super::syntax::Word;
use crate::files;

/// The arguments that `word` stands for: at least one.
pub fn expand(word: &Word, cwd: &Path) -> Result<Vec<String>, Halt> {
    let is_glob = word.wildcards.iter().any(|&at| word.text[at..].starts_with(['*', '?']));
    let found = if is_glob { matches(word, cwd) } else { Vec::new() };
    if found.is_empty() {
        return Ok(vec![read_files(&word.text, cwd)?]);
    }
    let mut names: Vec<_> = found.iter().map(|path| path.display().to_string()).collect();
    names.sort();
    Ok(names)
}

/// The absolute paths that a glob matches. Hidden files need a written dot.
fn matches(word: &Word, cwd: &Path) -> Vec<PathBuf> {
    let mut paths = vec![if word.text.starts_with('/') { "/".into() } else { cwd.to_owned() }];
    let mut offset = 0;
    for name in word.text.split('/') {
        paths = match name_pattern(name, |at| word.wildcards.binary_search(&(offset + at)).is_ok()) {
            Some(pattern) => paths.iter().flat_map(|folder| entries(folder, &pattern)).collect(),
            None => paths.iter().map(|folder| folder.join(name)).collect(),
        };
        offset += name.len() + 1;
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    paths
}

/// One part of a path as a pattern, unless it is plain text.
fn name_pattern(name: &str, is_wildcard: impl Fn(usize) -> bool) -> Option<Pattern> {
    let mut pattern = String::new();
    for (at, c) in name.char_indices() {
        match is_wildcard(at) {
            true if c == '*' && pattern.ends_with('*') => {}
            true => pattern.push(c),
            false => pattern += &Pattern::escape(&c.to_string()),
        }
    }
    Pattern::new(&pattern).ok().filter(|_| (0..name.len()).any(is_wildcard))
}

fn entries(folder: &Path, pattern: &Pattern) -> Vec<PathBuf> {
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let matching = entries.filter(|entry| pattern.matches_with(&entry.file_name().to_string_lossy(), options));
    matching.map(|entry| entry.path()).collect()
}

fn read_files(text: &str, cwd: &Path) -> Result<String, Halt> {
    replace_readfiles(text, |file| {
        let fault = |cause: &dyn Display| Halt::Refused(format!("%{{readfile:{file}}}: {cause}"));
        let bytes = files::read(&cwd.join(file)).map_err(|error| fault(&error))?;
        String::from_utf8(files::with_unix_newlines(bytes)).map_err(|_| fault(&"it is not UTF-8"))
    })
}

/// Puts `value` of the file's name in the place of each `%{readfile:FILE}`.
pub fn replace_readfiles<E>(mut text: &str, mut value: impl FnMut(&str) -> Result<String, E>) -> Result<String, E> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("%{readfile:")
        && let Some((file, after)) = after.split_once('}')
    {
        expanded.extend([before, &value(file)?]);
        text = after;
    }
    Ok(expanded + text)
}
