//! `register-coalescer`: removes copies by giving their two sides one register.
//!
//! It needs code without phis, and keeps the live intervals right. It leaves SSA form. `docs/coalescer.md` has
//! the design.

mod abutting;
mod commute;
mod extend;
mod inflate;
mod join;
mod order;
mod pair;
mod remat;
mod reserved;
mod resolve;
mod rewrite;
mod sink;
mod trivial;

use rustc_hash::FxHashMap;

use super::dead_defs;
use super::physical::Writers;
use crate::analysis::Frequencies;
use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, Inst, InstId, Properties, Reg, VReg, print};
use crate::pass::{Context, trace};
use crate::target::Props;
use pair::{Move, Pair, VirtualPair};

/// A register that more instructions name keeps its number in a join, whichever llc would keep, and is not searched for
/// rivals of a copy. Doing either for each of its copies would take quadratic time.
const GIANT: usize = 1000;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    refuse_unsupported(function)?;
    crate::regalloc::early_reads::protect(function, context)?;
    let mut live = context.take_intervals(function)?;
    live.flag_reads_of_missing_lanes(function);
    trace!(context.decisions, "********** REGISTER COALESCER **********\n********** Function: {}", function.name);
    let (has_debug_values, has_bundles) = (live.has_debug_mentions, function.may_have(Inst::is_bundled));
    let free_registers = vec![None; function.target.class_names().count()];
    let frequencies =
        context.decisions.is_explaining().then(|| Frequencies::new(function, &context.analyses.dominators(function)));
    let mut coalescer = Coalescer {
        function,
        context,
        live,
        has_debug_values,
        has_bundles,
        frequencies,
        writers: Writers::default(),
        large_interval_tries: FxHashMap::default(),
        stale: Vec::new(),
        constrained: Vec::new(),
        free_registers,
        sides: Default::default(),
    };
    // After a second return from `setjmp`, a register that two values share could hold the later one.
    if coalescer.context.tuning.join_copies && !coalescer.function.is(Properties::EXPOSES_RETURNS_TWICE) {
        coalescer.join_all();
        coalescer.inflate_classes();
    }
    let Coalescer { mut live, .. } = coalescer;
    function.properties -= Properties::IS_SSA;
    if context.decisions.is_tracing {
        context.decisions.log += &live.dump(function);
    }
    // A value whose last readers were copies in a circle is still live, and erased copies leave gaps in the indexes.
    (context.analyses.intervals, context.analyses.intervals_are_loose) = (Some(live), true);
    Ok(())
}

fn refuse_unsupported(function: &Function) -> Result<(), Diagnostic> {
    let has_generic = function.vregs.indices().any(|reg| function.class_of(reg).is_none());
    let is_generic =
        |inst: InstId| function.regs(inst).any(|op| op.reg.virt().is_some_and(|reg| function.class_of(reg).is_none()));
    let mut suspects = function.all_insts().take_while(|_| has_generic);
    match suspects.find(|&inst| function[inst].opcode.is_copy_like() && is_generic(inst)) {
        Some(copy) => Err(function.error_at(
            copy,
            "register-coalescer needs a register class on every copied register; select instructions first",
        )),
        None => Ok(()),
    }
}

struct Coalescer<'c, 'a, 'p> {
    function: &'c mut Function<'a>,
    context: &'c mut Context<'p>,
    live: LiveIntervals,
    /// Some debug instruction names a virtual register.
    has_debug_values: bool,
    has_bundles: bool,
    /// Only if decisions are explained.
    frequencies: Option<Frequencies>,
    writers: Writers,
    /// How often a join has been tried on each interval since it became large.
    large_interval_tries: FxHashMap<VReg, u32>,
    /// Registers whose intervals still reach copies that have been rematerialized.
    stale: Vec<VReg>,
    /// Registers that a join left in a class smaller than they may need.
    constrained: Vec<VReg>,
    /// By class, how many of its registers are not reserved, once that has been asked.
    free_registers: Vec<Option<u16>>,
    /// Scratch space for resolving values.
    sides: [Vec<resolve::Fate>; 2],
}

/// What became of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Removed,
    /// It may go once other copies have.
    TryAgain,
    Settled,
}

impl Coalescer<'_, '_, '_> {
    fn coalesce(&mut self, copy: InstId) -> Outcome {
        trace!(self.context.decisions, "{}\t{}", self.live.slots.of(copy), print::inst(self.function, copy));
        let Some(moved) = Move::of(self.function, copy) else { return Outcome::Settled };
        match Pair::of(self.function, moved) {
            None => self.kept(Outcome::Settled, "no register or class can hold both sides"),
            Some(Pair::Physical(pair)) => self.coalesce_physical(copy, moved, pair),
            Some(Pair::Virtual(pair)) => self.coalesce_virtual(copy, moved, pair),
        }
    }

    fn coalesce_physical(&mut self, copy: InstId, moved: Move, pair: pair::PhysicalPair) -> Outcome {
        let is_candidate = self.live[pair.reg].main.defs.len() == 1 && self.function.reserved.contains(pair.physical);
        if is_candidate && let Some(outcome) = self.join_reserved(copy, pair) {
            return outcome;
        }
        let def = self.source_def(copy, moved).map(|(_, def)| def);
        if def.is_some_and(|def| self.function.desc(def).is(Props::REMATERIALIZABLE))
            && let Some(outcome) = self.rematerialize(copy, moved, &Pair::Physical(pair))
        {
            return outcome;
        }
        let source_is_copy = def.is_some_and(|def| self.function[def].opcode.is_copy_like());
        let reason = if is_candidate {
            "the reserved register changes or is read meanwhile"
        } else {
            "only a reserved physical register can be joined, with one value"
        };
        self.kept(if is_candidate || source_is_copy { Outcome::TryAgain } else { Outcome::Settled }, reason)
    }

    fn coalesce_virtual(&mut self, copy: InstId, moved: Move, mut pair: VirtualPair) -> Outcome {
        if let Some(objection) = self.objection(copy, moved, &pair) {
            return self.kept(Outcome::Settled, objection);
        }
        if let Some(outcome) = self.remove_trivial(copy, moved, &pair) {
            return outcome;
        }
        let [kept, gone] = [pair.kept.reg, pair.gone.reg];
        let is_longer =
            !moved.is_partial() && self.live[gone].main.segments.len() > self.live[kept].main.segments.len();
        let [of_kept, of_gone] = [kept, gone].map(|reg| self.live.mentions.count(reg));
        let keeps_giant = pair.gone.sub.is_none() && of_kept.max(of_gone) > GIANT;
        let keeps_other = if keeps_giant { of_gone > of_kept } else { is_longer };
        if keeps_other {
            pair.flip();
        }
        if let Some(outcome) =
            self.join(copy, moved, &pair).or_else(|| self.rematerialize(copy, moved, &Pair::Virtual(pair)))
        {
            return outcome;
        }
        if !moved.is_partial()
            && let (Reg::Virt(to), Reg::Virt(from)) = (moved.to.0, moved.from.0)
        {
            let remedies = [Self::extend_destination, Self::commute_source_def, Self::sink_into_predecessor];
            if let Some(outcome) = remedies.into_iter().find_map(|remedy| remedy(self, copy, to, from)) {
                return outcome;
            }
        }
        self.kept(Outcome::TryAgain, "the intervals interfere")
    }

    /// Why the two registers must stay apart, whatever their intervals.
    fn objection(&mut self, copy: InstId, moved: Move, pair: &VirtualPair) -> Option<&'static str> {
        if !self.function.target.is_allocatable_class(pair.class) || self.count_free(pair.class) == 0 {
            return Some("the common class has no register to allocate");
        }
        let (function, target) = (&*self.function, &self.function.target);
        let (source, destination) = pair.in_copy_order();
        let touches = |test: &dyn Fn(crate::target::Opcode) -> bool| {
            let defs = self.live.mentions.operands(function, source.reg).filter(|(.., operand)| operand.is_def());
            let uses = self.live.mentions.operands(function, destination.reg).filter(|(.., operand)| operand.is_use());
            defs.chain(uses).any(|(inst, ..)| test(function[inst].opcode))
        };
        let join = crate::target::Join {
            opcode: function[copy].opcode,
            is_between_parts: moved.to.1.is_some() && moved.from.1.is_some(),
            source: (function.class_of(source.reg)?, source.sub),
            destination: (function.class_of(destination.reg)?, destination.sub),
            touches: &touches,
        };
        (!target.should_coalesce(&join)).then_some("the target wants this copy")
    }

    #[inline]
    fn kept(&mut self, outcome: Outcome, reason: &str) -> Outcome {
        trace!(
            self.context.decisions,
            "\tKept{}: {reason}.",
            if outcome == Outcome::TryAgain { " for now" } else { "" }
        );
        outcome
    }

    /// Asks the gate. If it refuses, returns what becomes of the copy. The cost is how often the copy runs.
    fn refusal(
        &mut self,
        kind: &'static str,
        copy: InstId,
        reason: impl FnOnce(&Function) -> String,
    ) -> Option<Outcome> {
        let function = &*self.function;
        let cost = self.frequencies.as_ref().map(|frequencies| frequencies[function.parent(copy)]);
        (!self.context.decisions.allows_because(function, kind, copy, cost, || reason(function)))
            .then(|| self.kept(Outcome::Settled, "the decision was refused"))
    }

    /// The register that `copy` reads, and the instruction that gave it the value.
    #[inline]
    fn source_def(&self, copy: InstId, moved: Move) -> Option<(VReg, InstId)> {
        let reg = moved.from.0.virt()?;
        let range = &self.live[reg].main;
        Some((reg, self.live.slots.inst_at(range.def(range.value_at(self.live.slots.of(copy))?))?))
    }

    /// Trims an interval. Defs that die are flagged, and stay.
    fn shrink(&mut self, reg: VReg) {
        dead_defs::shrink(self.function, &mut self.live, reg, &mut Vec::new());
    }

    /// Recomputes an interval from the code. Defs that die are flagged, and stay.
    fn repair(&mut self, reg: VReg) {
        self.live.repair(self.function, reg);
    }
}
