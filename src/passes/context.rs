//! What a pass gets beside the function: its options, the cached analyses, the trace and the decision gate.

use std::fmt::{self, Write};
use std::rc::Rc;

use super::decisions::{self, Counts};
use super::{Refusals, Tuning};
use crate::analysis::Dominators;
use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, InstId};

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
    /// They describe the function as it is. A pass that changes the code takes them, and puts them back if it
    /// keeps them right; the manager drops them after a pass that does not keep intervals.
    pub intervals: Option<LiveIntervals>,
    /// `intervals` are valid, but may be longer than those that a reread would give. Only the verifier and dumps see them.
    pub intervals_are_loose: bool,
    /// A pass that changes the edges clears it.
    pub dominators: Option<Rc<Dominators>>,
    pub(super) counts: Counts,
    /// The names given to `-refuse` that were met.
    pub(super) refused_names: Vec<String>,
}

impl<'p> Context<'p> {
    pub fn new(tuning: &'p Tuning, refusals: &'p Refusals, is_tracing: bool) -> Context<'p> {
        Context {
            tuning,
            refusals,
            pass: "",
            is_tracing,
            log: String::new(),
            errors: Vec::new(),
            has_live_variables: false,
            had_intervals: false,
            has_loops: false,
            intervals: None,
            intervals_are_loose: false,
            dominators: None,
            counts: Counts::default(),
            refused_names: Vec::new(),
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
        debug_assert!(decisions::KINDS.contains(&kind));
        if !self.is_tracing && self.refusals.is_empty() {
            return true;
        }
        let decision = self.counts.next(self.pass, &function.name, kind, function[inst].origin);
        let is_refused = self.refusals.refuses(&decision);
        if is_refused {
            self.refused_names.push(decision.to_string());
        }
        trace!(self, "\tdecision {decision}: {}", if is_refused { "refused" } else { "taken" });
        !is_refused
    }
}
