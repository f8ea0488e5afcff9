//! The gate that every optional choice of a pass goes through.
//!
//! A decision is named `pass:function:kind:origin:n`. The origin is the instruction of the input that the choice
//! is about, and `n` counts the earlier decisions of that pass and kind there. So a name does not change when
//! decisions elsewhere do, and any subset of them may be refused.

use std::fmt::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::mir::{Function, InstId, Origin, print};

/// Writes a line of `-debug-only=regalloc`. The arguments are evaluated only if the trace is on.
macro_rules! trace {
    ($decisions:expr, $($format:tt)*) => {
        if $decisions.is_tracing {
            $decisions.log_line(format_args!($($format)*));
        }
    };
}
pub(crate) use trace;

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
    "narrow",
    "evict",
    "room",
    "spare",
    "fold",
    "rehint",
    "reuse",
    "hoist",
];

#[derive(Clone, Copy)]
struct Decision<'n> {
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
    pub fn is_empty(&self) -> bool {
        let has_no_group = !self.all && self.kinds.is_empty() && self.functions.is_empty() && self.passes.is_empty();
        has_no_group && self.names.is_empty() && self.allowed.is_empty()
    }

    /// `name` is that of `decision`.
    fn refuses(&self, decision: &Decision, name: &str) -> bool {
        let is_in_group = self.all
            || self.kinds.iter().any(|kind| kind == decision.kind)
            || self.functions.iter().any(|function| function == decision.function)
            || self.passes.contains(&decision.pass);
        self.names.contains(name) || is_in_group && !self.allowed.contains(name)
    }
}

/// How many decisions of each pass and kind have been made at each origin of one function.
#[derive(Default)]
struct Counts(FxHashMap<(&'static str, &'static str, Origin), u32>);

impl Counts {
    fn next<'n>(&mut self, pass: &'static str, function: &'n str, kind: &'static str, origin: Origin) -> Decision<'n> {
        let count = self.0.entry((pass, kind, origin)).or_default();
        *count += 1;
        Decision { pass, function, kind, origin, n: *count - 1 }
    }
}

/// The gate for one function, and the trace that tells what went through it.
pub struct Decisions<'p> {
    refusals: &'p Refusals,
    /// The name of the running pass, for those of decisions and for messages.
    pub pass: &'static str,
    /// The kinds that that pass has declared.
    pub own_kinds: &'static [&'static str],
    pub is_tracing: bool,
    /// What goes to stderr.
    pub log: String,
    counts: Counts,
    /// The names given to `-refuse` and `-allow` that were met.
    pub(super) met_names: Vec<String>,
    /// The decisions so far, if they are recorded.
    pub(super) records: Option<Vec<Record>>,
}

impl<'p> Decisions<'p> {
    pub(super) fn new(refusals: &'p Refusals, is_tracing: bool) -> Decisions<'p> {
        let (log, counts, met_names) = Default::default();
        Decisions { refusals, pass: "", own_kinds: &[], is_tracing, log, counts, met_names, records: None }
    }

    pub fn log_line(&mut self, line: fmt::Arguments) {
        let _ = writeln!(self.log, "{line}");
    }

    /// Asks whether a choice of `kind` about `inst` may be made. Ask last, when nothing else stands in its way.
    pub fn allows(&mut self, function: &Function, kind: &'static str, inst: InstId) -> bool {
        self.allows_because(function, kind, inst, None, String::new)
    }

    /// Likewise, with what the log says of the choice. `cost` is an `f32`, or `None` if the pass has not weighed it.
    /// `reason` is one line that says why the pass wants it, and is called only for the log and the trace.
    #[inline]
    pub fn allows_because(
        &mut self,
        function: &Function,
        kind: &'static str,
        inst: InstId,
        cost: impl Into<Option<f32>>,
        reason: impl FnOnce() -> String,
    ) -> bool {
        debug_assert!(KINDS.contains(&kind) || self.own_kinds.contains(&kind));
        if self.is_explaining() {
            self.decide(function, kind, inst, cost.into(), reason())
        } else {
            self.refusals.is_empty() || self.decide(function, kind, inst, None, String::new())
        }
    }

    /// Whether it matters that a choice is put to [`Decisions::allows_because`].
    pub fn is_observed(&self) -> bool {
        self.is_explaining() || !self.refusals.is_empty()
    }

    /// Whether anyone reads the reasons and costs of decisions.
    pub fn is_explaining(&self) -> bool {
        self.is_tracing || self.records.is_some()
    }

    fn decide(
        &mut self,
        function: &Function,
        kind: &'static str,
        inst: InstId,
        cost: Option<f32>,
        reason: String,
    ) -> bool {
        let decision = self.counts.next(self.pass, &function.name, kind, function[inst].origin);
        let name = decision.to_string();
        let taken = !self.refusals.refuses(&decision, &name);
        let colon = if reason.is_empty() { "" } else { ": " };
        trace!(self, "\tdecision {name}: {}{colon}{reason}", if taken { "taken" } else { "refused" });
        if self.refusals.names.contains(&name) || self.refusals.allowed.contains(&name) {
            self.met_names.push(name.clone());
        }
        if let Some(records) = &mut self.records {
            records.push(Record {
                name,
                pass: self.pass.to_string(),
                function: function.name.to_string(),
                kind: kind.to_string(),
                origin: decision.origin.to_string(),
                instruction: print::inst(function, inst),
                reason,
                cost: cost.filter(|cost| cost.is_finite()),
                taken,
            });
        }
        taken
    }
}
