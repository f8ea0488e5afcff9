//! The order of the pipeline, and the stretch of it that `-start-before` and its kin cut out.
//!
//! The list is llc's. It also names the passes that rac lacks: they do nothing, but a stretch may start or stop at
//! them, as it does in existing tests.

use std::ops::Range;

use super::table;
use crate::pass::{Pass, Traits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Allocator {
    Greedy,
    Fast,
    LinearScan,
}

/// In which pipelines a pass runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Always,
    /// Above `-O0`.
    Optimizing,
    /// Before any allocator but the fast one at `-O0`.
    Preparing,
    /// Before the allocators that do not read SSA form.
    LeavingSsa,
    /// Both of those.
    Coalescing,
    With(Allocator),
}

/// Each string is a run of passes.
const ORDER: &[(When, &str)] = &[
    (When::Always, "lower-inline-asm"),
    (
        When::Optimizing,
        "finalize-isel x86-domain-reassignment early-tailduplication opt-phis stack-coloring localstackalloc \
         dead-mi-elimination early-ifcvt machine-combiner x86-cmov-conversion early-machinelicm machine-cse \
         machine-sink peephole-opt lrshrink x86-fixup-setcc x86-optimize-leas x86-cf-opt x86-avoid-sfb x86-slh \
         x86-flags-copy-lowering x86-dyn-alloca-expander",
    ),
    (When::Preparing, "detect-dead-lanes init-undef processimpdefs unreachable-mbb-elimination"),
    (When::Coalescing, "livevars machine-loops"),
    (When::LeavingSsa, "phi-node-elimination si-lower-control-flow twoaddressinstruction"),
    (
        When::Coalescing,
        "slotindexes register-coalescer rename-independent-subregs rewrite-partial-reg-uses machine-scheduler si-wqm \
         si-optimize-exec-masking-pre-ra si-form-memory-clauses livedebugvars livestacks virtregmap liveregmatrix",
    ),
    (When::With(Allocator::Fast), "regallocfast"),
    (When::With(Allocator::LinearScan), "linear-scan"),
    (When::With(Allocator::Greedy), "greedy virtregrewriter"),
    (
        When::Optimizing,
        "regallocscoringpass stack-slot-coloring machine-cp machinelicm x86-fp-stackifier removeredundantdebugvalues \
         fixup-statepoint-caller-saved postra-machine-sink shrink-wrap",
    ),
    (When::Always, "prologepilog"),
    (When::Optimizing, "machine-latecleanup branch-folder tailduplication machine-cp"),
    (When::Always, "postrapseudos x86-expand-pseudo kcfi"),
    (When::Optimizing, "post-RA-sched postmisched gc-analysis block-placement"),
    (When::Always, "fentry-insert xray-instrumentation patchable-function"),
    (When::Optimizing, "x86-execution-domain-fix break-false-deps"),
    (When::Always, "x86-indirect-branch-tracking x86-issue-vzero-upper"),
    (When::Optimizing, "x86-fixup-bw-insts x86-fixup-leas x86-fixup-inst-tuning x86-fixup-vector-constants"),
    (
        When::Always,
        "x86-compress-evex funclet-layout remove-loads-into-fake-uses stackmap-liveness livedebugvalues \
         machine-outliner stack-frame-layout x86-return-thunks cfi-instr-inserter unpack-mi-bundles x86-asm-printer",
    ),
];

const SLOT_SHARING: &str = "stack-slot-coloring";

/// Those of `passes` that come before the allocator, and those from there that assign registers and spill slots.
pub fn around_allocator(passes: &[&'static Pass]) -> (Vec<&'static Pass>, Vec<&'static Pass>) {
    let (before, rest) =
        passes.split_at(passes.iter().take_while(|pass| !pass.traits.contains(Traits::ALLOCATES)).count());
    let assigns =
        |pass: &&Pass| pass.traits.intersects(Traits::ALLOCATES | Traits::ENDS_ALLOCATED) || pass.name == SLOT_SHARING;
    (before.to_vec(), rest.iter().copied().take_while(assigns).collect())
}

/// The passes for a round of allocation that is not the last. As in llc, `-regalloc` does not choose these.
pub fn early_round() -> Vec<&'static Pass> {
    steps().filter(|step| step.0 == When::With(Allocator::Greedy)).filter_map(|(_, name)| table::named(name)).collect()
}

fn steps() -> impl Iterator<Item = (When, &'static str)> {
    ORDER.iter().flat_map(|&(when, names)| names.split_ascii_whitespace().map(move |name| (when, name)))
}

/// The position of the first step that runs `when`.
fn first(when: When) -> usize {
    steps().position(|step| step.0 == when).expect("each condition has a step")
}

/// The positions of the steps of all the allocators, which stand together.
fn allocation() -> Range<usize> {
    let allocates = |step: &(When, &str)| matches!(step.0, When::With(_));
    let start = steps().take_while(|step| !allocates(step)).count();
    start..start + steps().filter(allocates).count()
}

/// Every name that can bound a stretch.
pub fn step_names() -> impl Iterator<Item = &'static str> {
    steps().map(|(_, name)| name)
}

/// One end of a stretch.
#[derive(Clone, Copy)]
pub struct Bound {
    pub name: &'static str,
    /// How many runs of that pass come before it, as the command line says.
    pub run: usize,
    pub is_after: bool,
    when: When,
    /// How many steps come before it.
    position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Before,
    Allocation,
    After,
}

impl Bound {
    /// Before or after a pass, which is written `NAME`, or `NAME,N` for the run of it that `N` others precede.
    pub fn new(text: &str, is_after: bool) -> Option<Bound> {
        let (name, instance) = text.split_once(',').unwrap_or((text, "0"));
        let pass = table::named(name);
        let has = |traits| pass.is_some_and(|pass| pass.traits.contains(traits));
        let (name, run) = (pass.map_or(name, |pass| pass.name), instance.parse().ok()?);
        let instance = if has(Traits::ONCE_FOR_ALL_KINDS) { 0 } else { run };
        let (position, (when, name)) = steps().enumerate().filter(|(_, step)| step.1 == name).nth(instance)?;
        // The allocators stand for each other, so each one's ends are those of all.
        // One that only assigns has not ended before its rewriter has.
        let position = match (has(Traits::ALLOCATES), is_after) {
            (true, false) => allocation().start,
            (true, true) if !has(Traits::ASSIGNS) => allocation().end,
            _ => position + usize::from(is_after),
        };
        Some(Bound { name, run, is_after, when, position })
    }

    /// Where a file must stand for `pass` to run on it, if the pass has a place.
    pub fn for_input_of(pass: &Pass) -> Option<Bound> {
        match pass.name {
            "lower-inline-asm" | "split-vectors" => Some(Bound::after_ssa_optimization()),
            "linear-scan" => Some(Bound::before_step(first(When::LeavingSsa))),
            name => Bound::new(name, false),
        }
    }

    /// Where rac's own passes start, but for those that work on input that llc does not write.
    pub fn after_ssa_optimization() -> Bound {
        Bound::before_step(first(When::Preparing))
    }

    fn before_step(position: usize) -> Bound {
        let (when, name) = steps().nth(position).expect("it is a step's position");
        let run = step_names().take(position).filter(|&earlier| earlier == name).count();
        Bound { name, run, is_after: false, when, position }
    }

    /// The starts of all the steps from here on.
    pub fn following(self) -> impl Iterator<Item = Bound> {
        (self.position..steps().count()).map(Bound::before_step)
    }

    /// That of the pass which it names.
    pub fn phase(self) -> Phase {
        match self.when {
            When::With(_) => Phase::Allocation,
            _ if self.position <= allocation().start => Phase::Before,
            _ => Phase::After,
        }
    }

    pub fn is_end_of_allocation(self) -> bool {
        self.position == allocation().end
    }
}

/// A stretch of the pipeline, as the command line asks for it.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub start: Option<Bound>,
    pub stop: Option<Bound>,
    pub allocator: Option<Allocator>,
    pub optimizes: bool,
}

impl Stretch {
    pub fn passes(&self) -> Result<Vec<&'static Pass>, String> {
        let allocator = self.allocator();
        let Range { mut start, end: stop } = self.positions();
        if let Some((first, last)) = self.start.zip(self.stop).filter(|_| stop < start) {
            return Err(format!(
                "the pipeline is told to stop before it starts: {} comes before {}",
                last.name, first.name
            ));
        }
        if let Some(bound) = self.stop.filter(|bound| self.is_replaced(bound, allocator)) {
            return Err(format!("'{}' is not part of the pipeline with this -regalloc and -O", bound.name));
        }
        // PHI elimination works as it does in llc's pipeline only with the analyses that llc runs just before it.
        let analyses = first(When::Coalescing);
        if (analyses..=first(When::LeavingSsa)).contains(&start)
            && start < stop
            && self.runs(When::Coalescing, allocator)
        {
            start = analyses;
        }
        let running = steps().take(stop).skip(start).filter(|step| self.runs(step.0, allocator));
        Ok(running.filter_map(|(_, name)| table::named(name)).collect())
    }

    fn positions(&self) -> Range<usize> {
        self.start.map_or(0, |bound| bound.position)..self.stop.map_or(steps().count(), |bound| bound.position)
    }

    /// Whether it includes the place of `step`, whether or not rac has that pass and runs it.
    pub fn includes(&self, step: &str) -> bool {
        step_names().position(|name| name == step).is_some_and(|position| self.positions().contains(&position))
    }

    pub fn allocates(&self) -> bool {
        self.positions().contains(&allocation().start)
    }

    /// Whether its allocator reads SSA form.
    pub fn allocates_ssa(&self) -> bool {
        self.allocates() && !self.runs(When::LeavingSsa, self.allocator())
    }

    /// Whether it goes on after registers and spill slots are assigned.
    pub fn goes_past_allocation(&self) -> bool {
        let last = Bound::new(SLOT_SHARING, true).expect("it is a step");
        self.positions().end > last.position
    }

    /// The part of it that follows `start`, with the same allocator.
    pub fn starting_at(&self, start: Bound) -> Stretch {
        let start = self.stop.filter(|stop| stop.position < start.position).unwrap_or(start);
        Stretch { start: Some(start), allocator: Some(self.allocator()), ..*self }
    }

    /// The one that was chosen, or that a bound names or prepares for, or the default of the level.
    fn allocator(&self) -> Allocator {
        let whens = || self.start.iter().chain(&self.stop).map(|bound| bound.when);
        let named = whens().find_map(|when| if let When::With(allocator) = when { Some(allocator) } else { None });
        let is_prepared = self.optimizes || whens().any(|when| matches!(when, When::Preparing | When::Coalescing));
        self.allocator.or(named).unwrap_or(if is_prepared { Allocator::Greedy } else { Allocator::Fast })
    }

    fn runs(&self, when: When, allocator: Allocator) -> bool {
        match when {
            When::Always => true,
            When::Optimizing => self.optimizes,
            When::Preparing => self.optimizes || allocator != Allocator::Fast,
            When::LeavingSsa => allocator != Allocator::LinearScan,
            When::Coalescing => self.runs(When::Preparing, allocator) && self.runs(When::LeavingSsa, allocator),
            When::With(wanted) => wanted == allocator,
        }
    }

    /// Whether stopping at `bound` would promise MIR of a form that this pipeline never has.
    fn is_replaced(&self, bound: &Bound, allocator: Allocator) -> bool {
        let is_still_ssa = bound.position <= first(When::LeavingSsa);
        matches!(bound.when, When::LeavingSsa | When::Coalescing) && !is_still_ssa && !self.runs(bound.when, allocator)
    }
}
