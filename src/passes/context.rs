//! What a pass gets beside the function: its options, the cached analyses, the trace and the decision gate.

use std::fmt::{self, Write};
use std::rc::Rc;

use super::decisions::{self, Counts};
use super::{Record, Refusals, Tuning};
use crate::analysis::Dominators;
use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, InstId, print};

/// Writes a line of `-debug-only=regalloc`. The arguments are evaluated only if the trace is on.
macro_rules! trace {
    ($context:expr, $($format:tt)*) => {
        if $context.is_tracing {
            $context.log_line(format_args!($($format)*));
        }
    };
}
pub(super) use trace;

/// One for each function, kept from pass to pass.
pub struct Context<'p> {
    pub tuning: &'p Tuning,
    pub refusals: &'p Refusals,
    /// The running pass.
    pub pass: &'static str,
    /// The pass that ran before it, or nothing.
    pub previous_pass: &'static str,
    pub is_tracing: bool,
    /// What goes to stderr.
    pub log: String,
    /// For a pass that has more to report than the one error that it can return.
    pub errors: Vec<Diagnostic>,
    /// `livevars` has run, and the kill and dead flags of virtual registers have been kept exact since.
    pub has_live_variables: bool,
    /// Intervals were computed, and only the passes that leave SSA form have dropped them since.
    pub had_intervals: bool,
    /// `machine-loops` has run, so the splitting of edges heeds loops.
    pub has_loops: bool,
    /// The run goes on until no virtual register is left. Only then may a `DBG_PHI` name one, as llc cannot allocate
    /// that.
    pub ends_allocated: bool,
    /// They describe the function as it is. A pass that changes the code takes them, and puts them back if it
    /// keeps them right; the manager drops them after a pass that does not keep intervals.
    pub intervals: Option<LiveIntervals>,
    /// `intervals` are valid, but may be longer than those that a reread would give. Only the verifier and dumps see them.
    pub intervals_are_loose: bool,
    /// A pass that changes the edges clears it.
    pub dominators: Option<Rc<Dominators>>,
    pub(super) counts: Counts,
    /// The names given to `-refuse` and `-allow` that were met.
    pub(super) met_names: Vec<String>,
    /// The decisions so far, if they are recorded.
    pub(super) records: Option<Vec<Record>>,
}

impl<'p> Context<'p> {
    pub fn new(tuning: &'p Tuning, refusals: &'p Refusals, is_tracing: bool) -> Context<'p> {
        Context {
            tuning,
            refusals,
            pass: "",
            previous_pass: "",
            is_tracing,
            log: String::new(),
            errors: Vec::new(),
            has_live_variables: false,
            had_intervals: false,
            has_loops: false,
            ends_allocated: false,
            intervals: None,
            intervals_are_loose: false,
            dominators: None,
            counts: Counts::default(),
            met_names: Vec::new(),
            records: None,
        }
    }

    pub fn log_line(&mut self, line: fmt::Arguments) {
        let _ = writeln!(self.log, "{line}");
    }

    pub fn dominators(&mut self, function: &Function) -> Rc<Dominators> {
        self.dominators.get_or_insert_with(|| Rc::new(Dominators::new(function))).clone()
    }

    /// The cached intervals, or new ones.
    pub fn take_intervals(&mut self, function: &mut Function) -> Result<LiveIntervals, Diagnostic> {
        let are_loose = std::mem::take(&mut self.intervals_are_loose);
        if let Some(intervals) = self.intervals.take().filter(|_| !are_loose) {
            return Ok(intervals);
        }
        let mut intervals = LiveIntervals::compute(function, self.dominators(function))?;
        self.has_live_variables = false;
        if self.is_tracing {
            self.log += &intervals.dump(function);
        }
        Ok(intervals)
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
        debug_assert!(decisions::KINDS.contains(&kind));
        if self.is_explaining() {
            self.decide(function, kind, inst, cost.into(), reason())
        } else {
            self.refusals.is_empty() || self.decide(function, kind, inst, None, String::new())
        }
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
