//! The gate that every optional choice of a pass goes through.
//!
//! A decision is named `pass:function:kind:origin:n`. The origin is the instruction of the input that the choice
//! is about, and `n` counts the earlier decisions of that pass and kind there. So a name does not change when
//! decisions elsewhere do, and any subset of them may be refused.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::mir::Origin;

/// Every kind of decision, for checking the command line.
pub const KINDS: [&str; 12] = [
    "split",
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

/// The decisions that the command line refuses.
#[derive(Clone, Debug, Default)]
pub struct Refusals {
    pub names: FxHashSet<String>,
    pub kinds: Vec<String>,
    pub functions: Vec<String>,
}

impl Refusals {
    pub const KINDS: &[&str] = &KINDS;

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.kinds.is_empty() && self.functions.is_empty()
    }

    pub fn refuses(&self, decision: &Decision) -> bool {
        self.kinds.iter().any(|kind| kind == decision.kind)
            || self.functions.iter().any(|function| function == decision.function)
            || !self.names.is_empty() && self.names.contains(&decision.to_string())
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
