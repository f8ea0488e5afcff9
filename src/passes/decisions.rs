//! The gate that every optional choice of a pass goes through.
//!
//! A decision is named `pass:function:kind:origin:n`. The origin is the instruction of the input that the choice
//! is about, and `n` counts the earlier decisions of that pass and kind there. So a name does not change when
//! decisions elsewhere do, and any subset of them may be refused.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::mir::Origin;

/// Every kind of decision, for checking the command line.
pub const KINDS: &[&str] = &[
    "hint",
    "drop",
    "cancel",
    "alternative",
    "constrain",
    "split",
    "forward",
    "retarget",
    "erase",
    "wrap",
    "bypass",
    "append",
    "duplicate",
    "place",
    "share",
    "convert",
    "unfold",
    "reschedule",
    "rename",
    "join",
    "remat",
    "commute",
    "extend",
    "sink",
    "inflate",
    "evict",
    "spare",
    "fold",
    "rehint",
    "reuse",
    "hoist",
];

#[derive(Clone, Copy)]
pub struct Decision<'n> {
    pub pass: &'static str,
    pub function: &'n str,
    pub kind: &'static str,
    pub origin: Origin,
    pub n: u32,
}

impl fmt::Display for Decision<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}:{}:{}", self.pass, self.function, self.kind, self.origin, self.n)
    }
}

/// A decision that was asked for. The fields are the keys of the decision log, a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub pass: String,
    pub function: String,
    pub kind: String,
    /// As an [`Origin`] is displayed.
    pub origin: String,
    /// As it stood when the pass asked.
    pub instruction: String,
    /// Why the pass wants it.
    pub reason: String,
    /// What the pass weighed it at, if it did. Finite.
    pub cost: Option<f32>,
    pub taken: bool,
}

impl Record {
    /// The reason and the cost, for a message.
    pub fn justification(&self) -> String {
        self.cost.map_or(self.reason.clone(), |cost| format!("{} (cost {cost:.2})", self.reason))
    }
}

/// The decisions that the command line refuses.
#[derive(Clone, Debug, Default)]
pub struct Refusals {
    pub names: FxHashSet<String>,
    pub kinds: Vec<String>,
    pub functions: Vec<String>,
    pub passes: Vec<&'static str>,
    pub all: bool,
    /// The names that are taken although their kind, function or pass is refused, or all are.
    pub allowed: FxHashSet<String>,
}

impl Refusals {
    pub const KINDS: &[&str] = KINDS;

    pub fn is_empty(&self) -> bool {
        let has_no_group = !self.all && self.kinds.is_empty() && self.functions.is_empty() && self.passes.is_empty();
        has_no_group && self.names.is_empty() && self.allowed.is_empty()
    }

    /// `name` is that of `decision`.
    pub fn refuses(&self, decision: &Decision, name: &str) -> bool {
        let is_in_group = self.all
            || self.kinds.iter().any(|kind| kind == decision.kind)
            || self.functions.iter().any(|function| function == decision.function)
            || self.passes.contains(&decision.pass);
        self.names.contains(name) || is_in_group && !self.allowed.contains(name)
    }
}

/// How many decisions of each pass and kind have been made at each origin of one function.
#[derive(Default)]
pub struct Counts(FxHashMap<(&'static str, &'static str, Origin), u32>);

impl Counts {
    pub fn next<'n>(
        &mut self,
        pass: &'static str,
        function: &'n str,
        kind: &'static str,
        origin: Origin,
    ) -> Decision<'n> {
        let count = self.0.entry((pass, kind, origin)).or_default();
        *count += 1;
        Decision { pass, function, kind, origin, n: *count - 1 }
    }
}
