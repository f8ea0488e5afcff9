//! Which passes of a compile the checker can follow, and the stops around them.
//!
//! All comes from the compile's own list, so a target needs no entry here.

use std::ops::Range;

use super::{PassList, PassRun, Stop};

/// These assign registers, and leave it to [`REWRITER`] to write them into the code.
const ASSIGNERS: &[&str] = &["greedy", "regallocbasic"];
const REWRITER: &str = "virtregrewriter";
const FAST: &str = "regallocfast";
const AROUND_ALLOCATION: &[&str] =
    &["phi-node-elimination", "twoaddressinstruction", "register-coalescer", "stack-slot-coloring"];
const COPY_PROPAGATION: &str = "machine-cp";

/// Passes of every target that can come right after a step. No target attaches one of them to another pass.
const UNATTACHED: &[&str] =
    &["machine-scheduler", "machinelicm", "removeredundantdebugvalues", "rename-independent-subregs"];

/// Adjacent passes, and the stops between which they run.
#[derive(Clone, Debug)]
pub struct Step {
    /// The first of them.
    pub pass: PassRun,
    pub before: Stop,
    pub after: Stop,
    /// Whether it is one round of allocation, with its rewriter.
    pub is_round: bool,
    /// The smaller steps into which it can be taken apart, if any.
    pub parts: Vec<Step>,
    /// Its place in the list of passes.
    pub(super) positions: Range<usize>,
}

impl Step {
    /// How many passes run before it.
    pub fn position(&self) -> usize {
        self.positions.start
    }

    /// The flags of llc that start and stop its pipeline at this step.
    pub(super) fn as_flags(&self) -> Vec<String> {
        vec![self.before.to_string().replacen("-stop-", "-start-", 1), self.after.to_string()]
    }
}

impl PassList {
    /// The longest stretches of passes that only move values about.
    pub fn steps(&self) -> Vec<Step> {
        let singles = self.single_steps();
        let join = |adjacent: &[Step]| match adjacent {
            [only] => only.clone(),
            _ => {
                let positions = adjacent[0].positions.start..adjacent[adjacent.len() - 1].positions.end;
                Step {
                    before: adjacent[0].before.clone(),
                    is_round: false,
                    parts: adjacent.to_vec(),
                    ..self.step(positions)
                }
            }
        };
        singles.chunk_by(|first, second| first.positions.end == second.positions.start).map(join).collect()
    }

    /// The rounds of allocation, in order.
    pub fn rounds(&self) -> Vec<Step> {
        self.single_steps().into_iter().filter(|step| step.is_round).collect()
    }

    /// Where instruction selection starts.
    fn selection(&self) -> Option<usize> {
        self.0.iter().position(|pass| pass.name.ends_with("-isel") || pass.name == "irtranslator")
    }

    /// The passes from instruction selection on that are in no step.
    pub fn outside_steps(&self) -> Vec<&PassRun> {
        let steps = self.single_steps();
        let positions = self.selection().unwrap_or(0)..self.0.len();
        positions.filter(|at| !steps.iter().any(|step| step.positions.contains(at))).map(|at| &self.0[at]).collect()
    }

    fn single_steps(&self) -> Vec<Step> {
        let (mut steps, mut at) = (Vec::new(), 0);
        while let Some(PassRun { name, number }) = self.0.get(at) {
            let (name, next) = (name.as_str(), at + 1);
            let step = match name {
                _ if ASSIGNERS.contains(&name) => Some(self.round(at)),
                FAST => Some(Step { is_round: true, ..self.step(at..next) }),
                // Its allocator is one that LLVM does not list, as PBQP is.
                REWRITER if at > 0 => {
                    Some(Step { before: Stop::After(self.0[at - 1].clone()), is_round: true, ..self.step(at..next) })
                }
                // Later runs work on code that has its frame.
                COPY_PROPAGATION if *number == 0 && self.position("prologepilog").is_none_or(|frames| at < frames) => {
                    Some(self.step(at..next))
                }
                _ => AROUND_ALLOCATION.contains(&name).then(|| self.step(at..next)),
            };
            at = step.as_ref().map_or(next, |step| step.positions.end);
            steps.extend(step);
        }
        steps
    }

    /// From the allocator at `start` through the next rewriter. MIR cannot hold an assignment that is not rewritten, so
    /// only the last allocator before the rewriter shares a part with it.
    fn round(&self, start: usize) -> Step {
        let end = (start..self.0.len()).find(|&at| self.0[at].name == REWRITER).unwrap_or(start) + 1;
        let allocators: Vec<usize> = (start..end).filter(|&at| ASSIGNERS.contains(&&*self.0[at].name)).collect();
        let mut parts = Vec::new();
        if let [earlier @ .., last] = &allocators[..]
            && !earlier.is_empty()
        {
            parts.extend(earlier.iter().map(|&at| self.step(at..at + 1)));
            parts.push(self.step(*last..end));
        }
        Step { is_round: true, parts, ..self.step(start..end) }
    }

    fn step(&self, positions: Range<usize>) -> Step {
        let pass = self.0[positions.start].clone();
        // `-stop-after` runs the passes that the target has attached, and `-stop-before` those that have no name.
        let after = match self.0.get(positions.end) {
            Some(next) if !UNATTACHED.contains(&&*next.name) => Stop::Before(next.clone()),
            _ => Stop::After(self.0[positions.end - 1].clone()),
        };
        Step { before: Stop::Before(pass.clone()), pass, after, is_round: false, parts: Vec::new(), positions }
    }
}
