//! The log of a test, in lit's layout: its commands, with all else as shell comments.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

const MAX_SHOWN: usize = 1 << 20;
/// A failing command's files can be read in full where they are.
const MAX_SHOWN_OF_FILE: u64 = 1024;
const RULE_WIDTH: usize = 32;

/// `word` as a shell would have to be given it.
pub fn quote(word: &str) -> Cow<'_, str> {
    rac_support::quote(word, "/._-+=:,@%")
}

/// A command that has ended.
pub struct Entry<'a> {
    pub words: &'a [String],
    pub stdout: &'a [u8],
    pub stderr: &'a [u8],
    pub written: &'a [PathBuf],
    pub signal: Option<i32>,
    /// After any `not`.
    pub status: i32,
}

impl Entry<'_> {
    pub fn write(&self, log: &mut String) {
        *log += "# executed command:";
        for word in self.words {
            log.extend([" ", &quote(word)]);
        }
        log.push('\n');
        block(log, "command stdout", self.stdout);
        block(log, "command stderr", self.stderr);
        if let Some(signal) = self.signal {
            *log += &format!("# note: command was ended by signal {signal}\n");
        }
        if self.status == 0 {
            return;
        }
        for path in self.written.iter().filter(|path| path.is_file()) {
            let mut head = Vec::new();
            if File::open(path).and_then(|file| file.take(MAX_SHOWN_OF_FILE).read_to_end(&mut head)).is_ok() {
                block(log, &format!("start of redirected output in '{}'", path.display()), &head);
            }
        }
        *log += &format!("# error: command failed with exit status: {}\n", self.status);
    }
}

/// Appends a stream in a frame, unless it is blank.
pub fn block(log: &mut String, title: &str, bytes: &[u8]) {
    if bytes.trim_ascii().is_empty() {
        return;
    }
    *log += &format!("{:-<RULE_WIDTH$}\n", format!("# .---{title}"));
    for line in String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SHOWN)]).lines() {
        log.extend(["# | ", line, "\n"]);
    }
    let cut = if bytes.len() > MAX_SHOWN { "data was truncated" } else { "" };
    *log += &format!("{:-<RULE_WIDTH$}\n", format!("# `---{cut}"));
}
