//! The results of matching, as the input dump shows them.

use std::ops::Range;

use crate::console::Style;
use crate::directive::Directive;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Matched,
    Forbidden,
    WrongLine,
    Discarded,
    Absent,
    Missing,
    InvalidPattern,
    NearMiss,
}

impl Outcome {
    /// The first character of the underline, its colour, and the words after it.
    pub fn appearance(self) -> (char, Style, &'static str) {
        match self {
            Self::Matched => ('^', Style::GREEN, ""),
            Self::Forbidden => ('!', Style::RED, "error: no match expected"),
            Self::WrongLine => ('!', Style::RED, "error: match on wrong line"),
            Self::Discarded => ('!', Style::CYAN, "discard: overlaps earlier match"),
            Self::Absent => ('X', Style::GREEN, ""),
            Self::Missing => ('X', Style::RED, "error: no match found"),
            Self::InvalidPattern => ('X', Style::RED, "error: match failed for invalid pattern"),
            Self::NearMiss => ('?', Style::MAGENTA, "possible intended match"),
        }
    }

    pub fn is_error(self) -> bool {
        !matches!(self, Self::Matched | Self::Discarded | Self::Absent)
    }
}

pub struct Mark<'a> {
    pub directive: &'a Directive<'a>,
    pub outcome: Outcome,
    /// A range of the input.
    pub span: Range<usize>,
    /// Set for a detail of the mark before, such as a variable's value.
    pub note: Option<String>,
}
