//! Directives: a pattern, and the rule for where it must or must not match.

use std::fmt;

use crate::pattern::Pattern;
use crate::source::Source;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `CHECK` has a count of 1. A count is never 0.
    Count(u32),
    Next,
    Same,
    Empty,
    Not,
    Dag,
    Label,
    /// Stands after the last directive, so that trailing NOTs and DAGs have a match to precede.
    EndOfInput,
}

/// The kinds that a word after the prefix names, apart from `COUNT-n`.
pub const SUFFIXES: [(&str, Kind); 6] = [
    ("NEXT", Kind::Next),
    ("SAME", Kind::Same),
    ("EMPTY", Kind::Empty),
    ("NOT", Kind::Not),
    ("DAG", Kind::Dag),
    ("LABEL", Kind::Label),
];

impl Kind {
    pub fn suffix(self) -> Option<&'static str> {
        match self {
            Self::Count(2..) => Some("COUNT"),
            _ => SUFFIXES.iter().find(|(_, kind)| *kind == self).map(|(suffix, _)| *suffix),
        }
    }

    /// The kind's name in the input dump.
    pub fn abbreviation(self) -> String {
        let unsuffixed = if self == Self::EndOfInput { "eof" } else { "check" };
        self.suffix().unwrap_or(unsuffixed).to_ascii_lowercase()
    }

    /// Whether directives of this kind match one after the other, as NOT and DAG do not.
    pub fn is_ordered(self) -> bool {
        !matches!(self, Self::Not | Self::Dag)
    }

    /// Whether the match must be on a line that the previous match fixes.
    pub fn is_relative(self) -> bool {
        matches!(self, Self::Next | Self::Same | Self::Empty)
    }
}

/// Where a directive comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    CheckFile,
    /// The `--implicit-check-not` flag with this number, from 1.
    Flag(u32),
}

pub struct Directive<'a> {
    pub kind: Kind,
    pub prefix: &'a str,
    /// Whether it has the `{LITERAL}` modifier.
    pub literal: bool,
    pub origin: Origin,
    pub source: &'a Source,
    /// Where the pattern starts in `source`.
    pub at: usize,
    pub pattern: Pattern<'a>,
}

/// The directive's name, such as `CHECK-NEXT`.
impl fmt::Display for Directive<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.kind == Kind::EndOfInput {
            return out.write_str("implicit EOF");
        }
        out.write_str(self.prefix)?;
        if let Some(suffix) = self.kind.suffix() {
            write!(out, "-{suffix}")?;
        }
        out.write_str(if self.literal { "{LITERAL}" } else { "" })
    }
}
