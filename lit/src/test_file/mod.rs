//! What a test file says: its directives, and its RUN lines once everything is substituted.

mod condition;
mod conditional_text;
mod directives;
mod expansion;
mod paths;
mod substitution;

pub use condition::Condition;
pub use directives::Directives;
pub use expansion::{RunLine, run_lines};
pub use paths::{protect, quote_protected};
pub use substitution::Substitution;
