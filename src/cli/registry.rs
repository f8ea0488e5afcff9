//! The passes that the command line knows: rac's own, and those of a program that uses rac as a library.

use std::sync::OnceLock;

use crate::pass::{KINDS, Pass};
use crate::pipeline::{PASSES, step_names};

/// It is set before any command runs, so lit's in-process commands see it too.
static ADDED: OnceLock<Vec<Pass>> = OnceLock::new();

pub fn register(added: Vec<Pass>) {
    for (position, pass) in added.iter().enumerate() {
        let name = pass.name;
        // The name goes into those of decisions, and into lists that commas divide.
        let is_plain =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        assert!(is_plain, "the name of a pass has only letters, digits, '-' and '_', unlike '{name}'");
        let is_taken = PASSES.iter().chain(&added[..position]).any(|other| other.answers_to(name));
        assert!(!is_taken && step_names().all(|step| step != name), "there is a pass named '{name}' already");
    }
    assert!(ADDED.set(added).is_ok(), "rac's command line runs once in a process");
}

pub fn passes() -> impl Iterator<Item = &'static Pass> {
    PASSES.iter().chain(ADDED.get().into_iter().flatten())
}

pub fn named(name: &str) -> Option<&'static Pass> {
    passes().find(|pass| pass.answers_to(name))
}

pub fn decision_kinds() -> Vec<&'static str> {
    let mut kinds = KINDS.to_vec();
    for &kind in passes().flat_map(|pass| pass.kinds) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds
}
