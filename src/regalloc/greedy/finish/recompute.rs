//! Rematerializing instructions that read virtual registers. Whether that works is known only when all registers are
//! chosen: each input must still have its value, in a register, where the result is wanted.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::timeline::{Action, Source, Timeline};
use crate::analysis::points::{Position, Span};
use crate::mir::{Function, InstId, VReg};
use crate::pass::Decisions;
use crate::regalloc::greedy::ranges::Assignment;
use crate::regalloc::greedy::variables::Layout;
use crate::regalloc::physical::Writers;
use crate::regalloc::rematerialize;
use crate::target::PhysReg;

pub struct Recomputer<'r> {
    layout: &'r Layout,
    assignment: &'r Assignment,
    writers: Writers,
    /// The cut variables whose code is settled, so that nothing more may read them.
    settled: FixedBitSet,
    /// Where each of the inputs that have been asked about has a register.
    held: FxHashMap<VReg, Vec<(Span, PhysReg)>>,
}

impl<'r> Recomputer<'r> {
    pub fn new(layout: &'r Layout, assignment: &'r Assignment) -> Self {
        let settled = FixedBitSet::with_capacity(assignment.variables.all.len());
        Recomputer { layout, assignment, writers: Writers::default(), settled, held: FxHashMap::default() }
    }

    /// Replaces each reload that it can by the def of its value, and lets such a def go if nothing needs it then.
    pub fn choose(&mut self, function: &Function, timeline: &mut Timeline, decisions: &mut Decisions) {
        let (variable, variables) = (timeline.variable, &self.assignment.variables);
        self.settled.insert(variable.index());
        if variables.all[variable].is_narrow || variables.all[variable].is_confined {
            return;
        }
        let defs = variables.of(variable).iter().filter(|access| access.writes).map(|access| access.inst);
        let mut formulas: Vec<InstId> = defs.filter(|&def| self.is_formula(function, def, variable)).collect();
        formulas.sort_unstable();
        let is_formula = |def: &InstId| formulas.binary_search(def).is_ok();
        for event in timeline.events.iter_mut().take_while(|_| !formulas.is_empty()) {
            match &mut event.action {
                Action::Write { access, reg: Some(_), is_disposable, .. } => {
                    *is_disposable |= is_formula(&variables.accesses[*access].inst);
                }
                Action::Fill { reg, source: source @ Source::Slot, .. } => {
                    let Some(def) = self.def_before(variable, event.at).filter(is_formula) else { continue };
                    let reason = || format!("the inputs of {variable} are in registers where it is reloaded");
                    if self.can_take(function, def, variable, *reg)
                        && self.has_inputs(function, def, event.at)
                        && decisions.allows_because(function, "remat", def, None, reason)
                    {
                        *source = Source::Constant(def);
                    }
                }
                _ => {}
            }
        }
    }

    fn is_formula(&mut self, function: &Function, def: InstId, variable: VReg) -> bool {
        let is_open = |input: VReg| {
            let found = self.assignment.variables.all.get(input).filter(|_| !self.settled.contains(input.index()));
            found.is_some_and(|found| !(found.is_confined || found.is_cut && found.is_narrow))
        };
        rematerialize::is_formula(function, def, variable, &mut self.writers)
            && rematerialize::inputs(function, def).all(is_open)
    }

    /// The instruction whose result `variable` holds at `gap`.
    fn def_before(&self, variable: VReg, gap: Position) -> Option<InstId> {
        let (live, slot) = (&self.layout.live, self.layout.points.slot_before(gap));
        let range = &live[variable].main;
        live.slots.inst_at(Some(range.def(range.value_at(slot)?)).filter(|def| !def.is_base())?)
    }

    /// Whether the operands of `def` that name `variable` may be `reg`.
    fn can_take(&self, function: &Function, def: InstId, variable: VReg, reg: PhysReg) -> bool {
        let at = self.layout.points.of(self.layout.live.slots.of(def));
        let access = self.assignment.variables.access_at(variable, at);
        access.is_some_and(|access| function.target.class_contains(access.class, reg))
    }

    fn has_inputs(&mut self, function: &Function, def: InstId, gap: Position) -> bool {
        let slot = self.layout.points.slot_before(gap);
        rematerialize::inputs_reach(function, &self.layout.live, def, slot, &mut self.writers)
            && rematerialize::inputs(function, def).all(|input| {
                let held = self.held.entry(input).or_default();
                if held.is_empty() {
                    self.assignment.list_held(input, held);
                }
                register_across(held, gap).is_some_and(|reg| self.can_take(function, def, input, reg))
            })
    }
}

/// The register that holds a variable both before and after the moves of `gap`.
pub fn register_across(held: &[(Span, PhysReg)], gap: Position) -> Option<PhysReg> {
    let &(span, reg) = held[..held.partition_point(|(span, _)| span.start < gap)].last()?;
    (gap < span.end).then_some(reg)
}
