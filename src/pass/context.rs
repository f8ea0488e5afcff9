//! What a pass gets beside the function. It lends each of its phases the part that that needs.

use super::{Analyses, Decisions, Refusals, Tuning};
use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function};

/// One for each function, kept from pass to pass.
pub struct Context<'p> {
    pub tuning: &'p Tuning,
    pub analyses: Analyses,
    pub decisions: Decisions<'p>,
    /// For a pass that has more to report than the one error that it can return.
    pub errors: Vec<Diagnostic>,
    /// The run goes on until no virtual register is left. Only then may a `DBG_PHI` name one, as llc cannot allocate
    /// that.
    pub ends_allocated: bool,
}

impl<'p> Context<'p> {
    pub fn new(tuning: &'p Tuning, refusals: &'p Refusals, is_tracing: bool) -> Context<'p> {
        let (analyses, decisions) = (Analyses::default(), Decisions::new(refusals, is_tracing));
        Context { tuning, analyses, decisions, errors: Vec::new(), ends_allocated: false }
    }

    /// The cached intervals, or new ones, which the trace then shows.
    pub fn take_intervals(&mut self, function: &mut Function) -> Result<LiveIntervals, Diagnostic> {
        let are_loose = std::mem::take(&mut self.analyses.intervals_are_loose);
        if let Some(intervals) = self.analyses.intervals.take()
            && !are_loose
        {
            return Ok(intervals);
        }
        let mut intervals = LiveIntervals::compute(function, self.analyses.dominators(function))?;
        self.analyses.has_live_variables = false;
        if self.decisions.is_tracing {
            self.decisions.log += &intervals.dump(function);
        }
        Ok(intervals)
    }
}
