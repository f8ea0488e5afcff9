//! Matching without backtracking, for a regex that is a plain series of bytes and runs.
//!
//! A run that starts later never ends earlier. So if taking the most at each run leads to a match, no other is longer.

use super::Regex;
use super::syntax::{Node, UNBOUNDED};

impl Regex {
    /// What follows the match at the start of `text` in which each run takes all it can. `None` if there is no such
    /// match, or the regex has other parts.
    pub fn pass_greedily<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        match &self.root {
            Node::Sequence(parts) => parts.iter().try_fold(text, |rest, part| pass(part, rest)),
            root => pass(root, text),
        }
    }
}

#[inline]
fn pass<'t>(node: &Node, text: &'t [u8]) -> Option<&'t [u8]> {
    match node {
        Node::Byte(byte) => text.strip_prefix(&[*byte]),
        Node::Run(run) => {
            let most = if run.max == UNBOUNDED { text.len() } else { run.max.into() };
            let length = text.iter().take(most).take_while(|&&byte| run.set.contains(byte)).count();
            (length >= run.min.into()).then(|| &text[length..])
        }
        _ => None,
    }
}
