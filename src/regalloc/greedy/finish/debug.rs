//! Debug instructions that name a cut variable. Each is given a place that holds the value, and is repeated wherever
//! the value moves on in the same block. Across blocks, llc's `livedebugvalues` follows it.

use rustc_hash::FxHashMap;

use super::edits::Editor;
use super::moves::Move;
use super::needs::Needs;
use super::timeline::{Action, Source, Timeline};
use crate::analysis::points::Position;
use crate::mir::{Function, InstId, Operand, VReg};
use crate::regalloc::debug_values;
use crate::regalloc::greedy::variables::Layout;
use crate::target::Opcode;

/// For each `DBG_VALUE`, the gap of the next in its block that is about the same source variable.
pub fn successions(function: &Function, layout: &Layout) -> FxHashMap<InstId, Position> {
    let (mut found, mut last) = (FxHashMap::default(), FxHashMap::default());
    for &block in &function.layout {
        let mut gap = layout.points.blocks[block].start.next_base();
        for inst in function.insts(block) {
            gap = layout.live.slots.get(inst).map_or(gap, |slot| layout.points.of(slot).next_base());
            let position = if function[inst].opcode == Opcode::DBG_VALUE { 2 } else { 0 };
            if let (true, Some(&Operand::Text(_, text))) =
                (function[inst].opcode.is_debug(), function.ops(inst).get(position))
            {
                found.extend(last.insert(&function.texts[text], inst).map(|earlier| (earlier, gap)));
            }
        }
        last.clear();
    }
    found
}

impl Editor<'_, '_> {
    /// `ends` are the needs at the end of each visit.
    pub fn describe_places(&mut self, timeline: &Timeline, ends: &[Needs], successions: &FxHashMap<InstId, Position>) {
        for (visit, end) in timeline.visits.iter().zip(ends) {
            let events = &timeline.events[visit.events()];
            if !events.iter().any(|event| matches!(event.action, Action::Note(_))) {
                continue;
            }
            let mut after = vec![end.clone(); events.len()];
            for index in (1..events.len()).rev() {
                after[index - 1] = after[index].clone();
                after[index - 1].step_back(&mut events[index].action.clone());
            }
            let last_gap = self.layout.points.blocks[visit.block].last_gap;
            // Each debug value still in force: its original form, where it says the value is, and its last gap.
            let mut open: Vec<(InstId, Source, Position)> = Vec::new();
            for (event, needs) in events.iter().zip(&after) {
                let gap = if matches!(event.action, Action::Read { .. }) { event.at.next_base() } else { event.at };
                let best = needs.best().filter(|_| !matches!(event.action, Action::Write { .. }));
                open.retain(|&(.., until)| best.is_some() && gap < until && gap <= last_gap);
                let Some(best) = best else { continue };
                for (original, place, _) in open.iter_mut().filter(|(_, place, _)| !needs.contains(*place)) {
                    let again = self.function.duplicate(*original);
                    self.locate(again, timeline.variable, best);
                    self.moves.push((gap, Move::Note(again)));
                    *place = best;
                }
                if let Action::Note(inst) = event.action {
                    let until = successions.get(&inst).copied().unwrap_or(Position::NONE);
                    let is_single = self.function[inst].opcode == Opcode::DBG_VALUE;
                    open.extend(is_single.then(|| (self.function.duplicate(inst), best, until)));
                    self.locate(inst, timeline.variable, best);
                }
            }
        }
    }

    /// What is left naming `variable` has no place, which the rewriter then says.
    fn locate(&mut self, inst: InstId, variable: VReg, place: Source) {
        let Source::Register(reg) = place else {
            // No one slot holds a variable that is in pieces.
            if self.assignment.variables.all[variable].is_narrow {
                return;
            }
            let slot = self.slot(variable);
            for index in self.function.operands_naming(inst, variable) {
                debug_values::say_in_slot(self.function, inst, index, slot);
            }
            return;
        };
        let name = self.name(variable, reg);
        for operand in self.function.mentions_mut(inst, variable) {
            operand.reg = name.into();
        }
    }
}
