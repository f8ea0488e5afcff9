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

    /// The comment that opens the test. The error is a message without a place.
    pub fn run_lines(self, flags: &[String]) -> Result<String, String> {
        let quoted = |flags: &mut dyn Iterator<Item = &String>| -> Result<String, String> {
            flags.map(|flag| quote(flag).map(|word| format!(" {word}"))).collect()
        };
        let llc = format!("# RUN: llc{} %s -o", quoted(&mut flags.iter())?);
        Ok(match self {
            TestKind::Checked => format!("{llc} - | FileCheck %s\n\n"),
            TestKind::Succeeds => format!("{llc} /dev/null\n\n"),
            TestKind::Proved => {
                let names_target = |flag: &&String| {
                    let name = flag.trim_start_matches('-').split('=').next();
                    matches!(name, Some("mtriple" | "march" | "mcpu" | "mattr"))
                };
                format!("{llc} %t\n# RUN: rac verify{} %s %t\n\n", quoted(&mut flags.iter().filter(names_target))?)
            }
        })
    }
}

/// The word as lit's shell and its substitutions need it.
fn quote(word: &str) -> Result<String, String> {
    if word.contains(['\n', '\r']) {
        return Err(format!("a RUN line cannot hold the flag {word:?}"));
    }
    Ok(shell_word(word).replace('%', "%%"))
}
