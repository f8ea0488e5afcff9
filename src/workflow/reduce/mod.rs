//! Shrinks a MIR file for as long as a property holds.
//!
//! The state is the text of the best file so far. `draft` reads it for editing, with its IR module in `ir`. `steps`
//! lists the kinds of edit, which are in `module`, `flow`, `code` and `header`; each numbers the items that it could
//! remove, and removes those that a `Picker` names. `repair` makes the code valid again. `search` chooses the items,
//! tries the candidates in parallel and keeps the first for which the `property` holds. `test` turns the result into
//! a lit test.

mod code;
mod draft;
mod flow;
mod header;
mod ir;
mod module;
mod property;
mod repair;
mod search;
mod steps;
mod test;

pub use draft::{Candidate, Size};
pub use ir::{Entity, Ir};
pub use property::{Goal, Property};
pub use search::{Event, Search, Stop};
pub use test::{TestKind, run_line_words, verify_flags};
