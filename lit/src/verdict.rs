//! The outcomes that a test can have.

use std::time::Duration;

/// In the order of the summary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Excluded,
    Skipped,
    Unsupported,
    Pass,
    FlakyPass,
    XFail,
    Unresolved,
    Timeout,
    Fail,
    XPass,
}

impl Verdict {
    /// The word on a result line.
    pub fn code(self) -> &'static str {
        self.names().0
    }

    /// The words in the summary.
    pub fn label(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Excluded => ("EXCLUDED", "Excluded"),
            Self::Skipped => ("SKIPPED", "Skipped"),
            Self::Unsupported => ("UNSUPPORTED", "Unsupported"),
            Self::Pass => ("PASS", "Passed"),
            Self::FlakyPass => ("FLAKYPASS", "Passed With Retry"),
            Self::XFail => ("XFAIL", "Expectedly Failed"),
            Self::Unresolved => ("UNRESOLVED", "Unresolved"),
            Self::Timeout => ("TIMEOUT", "Timed Out"),
            Self::Fail => ("FAIL", "Failed"),
            Self::XPass => ("XPASS", "Unexpectedly Passed"),
        }
    }

    pub fn is_failure(self) -> bool {
        self >= Self::Unresolved
    }

    /// Whether the test was so much as read.
    pub fn was_started(self) -> bool {
        self > Self::Skipped
    }
}

pub struct Outcome {
    pub verdict: Verdict,
    /// The commands with their output, or why there were none.
    pub log: String,
    pub elapsed: Duration,
    /// Attempts made and allowed, if more than one was made.
    pub attempts: Option<(u32, u32)>,
    /// What `--update-tests` did.
    pub update: Option<String>,
}

impl Outcome {
    pub fn new(verdict: Verdict, log: impl ToString) -> Self {
        Self { verdict, log: log.to_string(), elapsed: Duration::ZERO, attempts: None, update: None }
    }
}
