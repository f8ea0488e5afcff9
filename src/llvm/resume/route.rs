//! Where rac's passes stand among those of a compile, and so which passes are left to llc.

use std::ops::Range;

use crate::llvm::{PassList, PassRun, Stop};
use crate::pipeline::{self, Bound, Phase, Stretch};

/// rac's pipeline passes over it on every target.
const SCHEDULER: &str = "machine-scheduler";

pub struct Route {
    passes: Vec<PassRun>,
    /// The positions of each round of allocation, with its rewriter. Never empty.
    rounds: Vec<Range<usize>>,
    /// The passes before allocation that rac lacks, and that a program can do without.
    optional: &'static [&'static str],
}

/// How a stretch of the pipeline begins.
pub struct Entry {
    /// Where llc must have brought the code.
    pub stop: Stop,
    /// The last pass before that which only llc has, if the stretch includes one.
    pub foreign: Option<PassRun>,
    /// What is left for rac.
    pub rest: Stretch,
}

impl Route {
    pub(super) fn new(list: PassList, optional: &'static [&'static str]) -> Result<Route, String> {
        let rounds: Vec<_> = list.rounds().into_iter().map(|round| round.positions).collect();
        if rounds.is_empty() {
            return Err("llc allocates no registers for this target".to_string());
        }
        Ok(Route { passes: list.0, rounds, optional })
    }

    pub fn round_count(&self) -> usize {
        self.rounds.len()
    }

    pub fn before_allocation(&self) -> Stop {
        self.before(self.rounds[0].start)
    }

    pub fn after_allocation(&self) -> Stop {
        Stop::After(self.passes[self.allocated() - 1].clone())
    }

    /// Whether `pass` runs before `stop`.
    pub fn precedes(&self, pass: &PassRun, stop: &Stop) -> bool {
        let (Stop::Before(last) | Stop::After(last)) = stop;
        self.passes.iter().take_while(|&each| each != last).any(|each| each == pass)
    }

    /// The passes between `round` and the next.
    pub fn after_round(&self, round: usize) -> impl Iterator<Item = &str> {
        self.passes[self.rounds[round].end..self.rounds[round + 1].start].iter().map(|pass| pass.name.as_str())
    }

    /// The round in which a file stands that starts at `bound`: `greedy,1` is the second on RISC-V.
    pub fn round_at(&self, bound: Option<Bound>) -> usize {
        let is_named = |pass: &PassRun| bound.is_some_and(|it| it.name == pass.name && it.run == pass.number);
        self.rounds.iter().position(|round| is_named(&self.passes[round.start])).unwrap_or(0)
    }

    /// The point that llc's flags have for `bound`, if it names a pass of this compile.
    pub fn point(&self, bound: Bound) -> Option<Stop> {
        if bound.is_end_of_allocation() {
            return Some(self.after_allocation());
        }
        let pass = self.passes[self.named(bound)?].clone();
        Some(if bound.is_after { Stop::After(pass) } else { Stop::Before(pass) })
    }

    /// The point at `bound`, or at the next pass that this compile has.
    pub fn point_near(&self, bound: Bound) -> Stop {
        self.point(bound).unwrap_or_else(|| self.before(self.position(bound)))
    }

    /// A stretch without a start begins at the IR if `is_ir`, and otherwise at rac's first pass.
    pub fn entry(&self, stretch: &Stretch, is_ir: bool) -> Result<Entry, String> {
        let start = match stretch.start {
            None if is_ir => 0,
            start => self.position(start.unwrap_or_else(Bound::after_ssa_optimization)),
        };
        let end = stretch.stop.map_or(usize::MAX, |stop| self.position(stop)).min(self.rounds[0].start);
        let is_foreign = |name: &str| !pipeline::has_pass(name) && name != SCHEDULER && !self.optional.contains(&name);
        let Some(last) = (start..end).rfind(|&at| is_foreign(&self.passes[at].name)) else {
            let stop = stretch.start.map_or_else(|| self.before(start), |bound| self.point_near(bound));
            return Ok(Entry { stop, foreign: None, rest: *stretch });
        };
        // rac's own passes on SSA form may all run again, or where llc at -O0 has none.
        let is_ssa = self.passes[..=last].iter().all(|pass| pass.name != "phi-node-elimination");
        let foreign = self.passes[last].clone();
        if !is_ssa && stretch.allocates_ssa() {
            return Err(format!("linear-scan needs SSA form, but llc must run {foreign} after it has left that form"));
        }
        let next = self.passes[last + 1..].iter().find_map(|pass| Bound::new(&pass.name, false));
        let rest = next.filter(|_| !is_ssa).map_or(*stretch, |next| stretch.starting_at(next));
        Ok(Entry { stop: self.before(last + 1), foreign: Some(foreign), rest })
    }

    fn allocated(&self) -> usize {
        self.rounds[self.rounds.len() - 1].end
    }

    fn before(&self, position: usize) -> Stop {
        Stop::Before(self.passes[position.min(self.passes.len() - 1)].clone())
    }

    /// The positions in which a pass of that phase is looked for.
    fn positions(&self, phase: Phase) -> Range<usize> {
        match phase {
            Phase::Before => 0..self.rounds[0].start,
            Phase::Allocation => self.rounds[0].start..self.rounds[0].start,
            Phase::After => self.allocated()..self.passes.len(),
        }
    }

    fn named(&self, bound: Bound) -> Option<usize> {
        let mut runs = self.positions(bound.phase()).filter(|&at| self.passes[at].name == bound.name);
        // rac's first passes are the last runs of theirs on SSA form; some targets have earlier ones.
        if bound.phase() == Phase::Before && pipeline::has_pass(bound.name) {
            runs.next_back()
        } else {
            runs.nth(bound.run)
        }
    }

    /// How many passes come before `bound`.
    fn position(&self, bound: Bound) -> usize {
        if bound.is_end_of_allocation() {
            return self.allocated();
        }
        let own = self.named(bound).map(|at| at + usize::from(bound.is_after));
        let next = || bound.following().take_while(|it| it.phase() == bound.phase()).find_map(|it| self.named(it));
        own.or_else(next).unwrap_or(self.positions(bound.phase()).end)
    }
}
