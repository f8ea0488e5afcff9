//! Placing the stores of one variable.
//!
//! Every path from a def to a read of the slot needs one, at a gap where a register holds the value. The cheapest such
//! set of gaps is a minimum cut. Inside it, the slot may be stale.

use super::timeline::{Action, Timeline};
use crate::mir::Function;
use crate::regalloc::greedy::cut::Network;
use crate::regalloc::greedy::variables::{Layout, Variables};
use crate::target::Opcode;

/// Of two equally good places, the one at the def wins, whatever the rounding of frequencies.
const AWAY_FROM_DEF: f32 = 1.01;

/// Why the slot may be stale at a point of a block.
#[derive(Clone, Copy)]
enum Staleness {
    Current,
    /// It may have been at the start of the block.
    Inherited,
    Written,
}

/// A gap that gets a store if `stale` is inside the cut, and `current` is not.
struct Choice {
    event: usize,
    stale: Option<u32>,
    current: Option<u32>,
}

pub struct Placer<'p> {
    pub function: &'p Function<'p>,
    pub layout: &'p Layout,
    pub variables: &'p Variables,
    pub network: &'p mut Network,
}

impl Placer<'_> {
    /// Chooses the stores. Without `may_move`, each def has its own if it can. Returns whether any is not at a def.
    pub fn place(&mut self, timeline: &mut Timeline, may_move: bool) -> bool {
        self.network.reset(2 * timeline.visits.len());
        let mut choices = Vec::new();
        for visit in 0..timeline.visits.len() {
            self.describe(timeline, visit, &mut choices);
            for next in timeline.after(visit) {
                self.network.connect(2 * visit as u32 + 1, 2 * next as u32, [f32::INFINITY, 0.0]);
            }
        }
        let floor = f32::NEG_INFINITY;
        let _ = if may_move { self.network.solve(floor) } else { self.network.solve_with_effort(floor, 0) };
        for event in &mut timeline.events {
            if let Action::MayStore { is_chosen, .. } = &mut event.action {
                *is_chosen = false;
            }
        }
        let mut has_moved = false;
        for Choice { event, stale, current } in choices {
            let is_cut = stale.is_none_or(|node| self.network.is_inside(node))
                && current.is_none_or(|node| !self.network.is_inside(node));
            if let (true, Action::MayStore { is_chosen, .. }) = (is_cut, &mut timeline.events[event].action) {
                *is_chosen = true;
                has_moved |= stale.is_some();
            }
        }
        has_moved
    }

    /// Adds what a block demands and offers. Its start is node `2 * visit`, and its end the next.
    fn describe(&mut self, timeline: &Timeline, visit: usize, choices: &mut Vec<Choice>) {
        let (start, end, visit) = (2 * visit as u32, 2 * visit as u32 + 1, &timeline.visits[visit]);
        let frequency = self.layout.frequencies[visit.block];
        let cost = |gap: Option<usize>, factor: f32| gap.map_or(f32::INFINITY, |_| frequency * factor);
        let (mut staleness, mut gap) = (if visit.is_live_in { Staleness::Inherited } else { Staleness::Current }, None);
        for index in visit.events() {
            match timeline.events[index].action {
                Action::MayStore { from: Some(_), .. } => gap = gap.or(Some(index)),
                Action::Write { access, reg, .. } => {
                    let access = &self.variables.accesses[access];
                    let is_garbage = self.function[access.inst].opcode == Opcode::IMPLICIT_DEF;
                    // It changes none of the lanes that it keeps. But those of a constant may never have been stored.
                    let constants = &self.variables.all[timeline.variable].constants;
                    if is_garbage && access.reads && constants.iter().all(|constant| constant.is_garbage) {
                        continue;
                    }
                    let is_garbage = is_garbage && !access.reads;
                    (staleness, gap) =
                        (if reg.is_none() || is_garbage { Staleness::Current } else { Staleness::Written }, None);
                }
                action if action.reads_slot() => {
                    let stale = match std::mem::replace(&mut staleness, Staleness::Current) {
                        Staleness::Current => continue,
                        Staleness::Inherited => Some(start),
                        Staleness::Written => None,
                    };
                    if let Some(node) = stale {
                        self.network.bias[node as usize] = -cost(gap, AWAY_FROM_DEF);
                    }
                    choices.extend(gap.map(|event| Choice { event, stale, current: None }));
                }
                _ => {}
            }
        }
        let stale = match staleness {
            Staleness::Inherited if visit.is_live_out => {
                self.network.connect(start, end, [cost(gap, AWAY_FROM_DEF), 0.0]);
                Some(start)
            }
            Staleness::Written if visit.is_live_out => {
                self.network.bias[end as usize] = cost(gap, 1.0);
                None
            }
            _ => return,
        };
        choices.extend(gap.map(|event| Choice { event, stale, current: Some(end) }));
    }
}
