//! POSIX extended regular expressions on bytes, with back-references.
//!
//! A match is the leftmost and, of those, the longest. Its repeats and choices, from left to right,
//! are each as long as they can be. `^` and `$` match at the ends of lines and of the searched
//! range; `.` and negated brackets never match a newline.
//!
//! A CHECK pattern is mostly used once, over a few lines, so nothing here precomputes tables. A
//! [`Regex`] is parsed once per distinct text; a [`Program`] is put together from regexes and
//! literal text in reused storage; a [`Searcher`] runs it.

mod anchor;
mod bracket;
mod byte_set;
mod greedy;
mod haystack;
mod machine;
mod memo;
mod program;
mod searcher;
mod syntax;

pub use memo::TooCostly;
pub use program::{Flavor, Program};
pub use searcher::Searcher;
pub use syntax::Regex;

/// The highest group that a back-reference can name.
pub const LAST_REFERABLE_GROUP: usize = 9;

/// The groups that back-references name.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct GroupSet(u16);

impl GroupSet {
    pub fn insert(&mut self, group: usize) {
        debug_assert!(group <= LAST_REFERABLE_GROUP);
        self.0 |= 1 << group;
    }

    pub fn insert_all(&mut self, other: Self) {
        self.0 |= other.0;
    }

    fn contains(self, group: usize) -> bool {
        group <= LAST_REFERABLE_GROUP && self.0 >> group & 1 == 1
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }
}
