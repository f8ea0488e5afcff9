//! The RUN lines that make a reduced file a test.

use super::Goal;
use crate::support::shell_word;

/// What the test demands of llc with some flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TestKind {
    /// It prints what it prints today. The checks are yet to be written.
    Checked,
    /// It succeeds, as it does not today.
    Succeeds,
    /// Its result is proved right, as it is not today.
    Proved,
}

impl TestKind {
    pub fn of(goal: Goal) -> TestKind {
        match goal {
            Goal::Succeeds => TestKind::Checked,
            Goal::Fails => TestKind::Succeeds,
            Goal::Wrong => TestKind::Proved,
        }
    }

    /// The comment that opens the test. `command` is llc and its flags. The error is a message without a place.
    pub fn run_lines(self, command: &[String]) -> Result<String, String> {
        let llc = format!("# RUN:{} %s -o", run_line_words(command)?);
        Ok(match self {
            TestKind::Checked => format!("{llc} - | FileCheck %s\n\n"),
            TestKind::Succeeds => format!("{llc} /dev/null\n\n"),
            TestKind::Proved => format!("{llc} %t\n# RUN: rac verify{} %s %t\n\n", verify_flags(command)?),
        })
    }
}

/// Those of llc's flags that `rac verify` needs too, as part of a RUN line.
pub fn verify_flags(flags: &[String]) -> Result<String, String> {
    let names_target = |flag: &&String| {
        matches!(rac_support::flags::split(flag), Some(("mtriple" | "march" | "mcpu" | "mattr" | "target-abi", _)))
    };
    run_line_words(flags.iter().filter(names_target))
}

/// Each word after a space.
pub fn run_line_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<String, String> {
    words.into_iter().map(|word| Ok(format!(" {}", quote(word.as_ref())?))).collect()
}

/// The word as lit's shell and its substitutions need it.
fn quote(word: &str) -> Result<String, String> {
    if word.contains(['\n', '\r']) {
        return Err(format!("a RUN line cannot hold the flag {word:?}"));
    }
    Ok(shell_word(word).replace('%', "%%"))
}
