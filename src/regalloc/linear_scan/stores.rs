//! Storing each spilled value as seldom as can be.
//!
//! A value never changes, so once stored it stays in its slot for as long as it lives. A store that another dominates
//! goes. The rest give way to one store after the def if that is cheaper. And a phi is in the slot without any store
//! if all its inputs are.

use fixedbitset::FixedBitSet;

use super::Problem;
use super::edges::MovePlace;
use super::line::DEF;
use super::locations::{Locations, Move};
use super::resolve::Plan;
use super::values::ValueId;
use crate::analysis::{Dominators, Position};
use crate::mir::Function;
use crate::pass::{Context, Decisions, trace};
use crate::regalloc::placement::may_unwind;

/// How many earlier stores of a value are asked whether they dominate one.
const LOOK_BACK: usize = 8;

struct Store {
    value: ValueId,
    /// For one on an edge, where the edge leaves.
    at: Position,
    frequency: f32,
    is_on_edge: bool,
    /// Its place in [`moves`].
    number: usize,
}

/// Every move of `plan`, with its position, its frequency and whether it is on an edge.
fn moves<'p>(problem: &'p Problem, plan: &'p Plan) -> impl Iterator<Item = (&'p Move, Position, f32, bool)> {
    let line = &problem.line;
    let inside = plan.inside.iter().map(|(at, each)| (each, *at, line.frequency(*at), false));
    inside.chain(plan.batches.iter().flat_map(move |batch| {
        let is_on_edge = batch.edge.place != MovePlace::Entry;
        let at = if is_on_edge { batch.edge.leave } else { line[batch.edge.to].start };
        batch.moves.iter().map(move |each| (each, at, batch.edge.frequency, is_on_edge))
    }))
}

pub fn place(function: &mut Function, context: &mut Context, locations: &mut Locations, plan: &mut Plan) {
    let problem = locations.problem;
    let store = |(number, (each, at, frequency, is_on_edge)): (usize, (&Move, _, _, _))| {
        Some(Store { value: each.saves?, at, frequency, is_on_edge, number })
    };
    let mut stores: Vec<Store> = moves(problem, plan).enumerate().filter_map(store).collect();
    if stores.is_empty() {
        return;
    }
    stores.sort_by_key(|store| (problem.webs.of(store.value), store.value, store.at));
    let (dominators, mut dropped) = (context.analyses.dominators(function), FixedBitSet::new());
    let mut planner =
        Planner { function, problem, locations, clean: FixedBitSet::with_capacity(problem.values.all.len()) };
    let mut at_def = Vec::new();
    for of_web in stores.chunk_by(|a, b| problem.webs.of(a.value) == problem.webs.of(b.value)) {
        let cost = |stores: &[Store]| (stores[0].value, drop_dominated(problem, &dominators, stores, &mut dropped));
        let costs: Vec<_> = of_web.chunk_by(|a, b| a.value == b.value).map(cost).collect();
        planner.choose(&mut context.decisions, &costs, &mut at_def);
    }
    let clean = planner.clean;
    let mut numbers = 0..;
    let mut stays = |each: &Move| {
        let is_dropped = numbers.next().is_some_and(|number| dropped.contains(number));
        !is_dropped && !each.saves.is_some_and(|value| clean.contains(value.index()))
    };
    plan.inside.retain(|(_, each)| stays(each));
    for batch in plan.batches.iter_mut() {
        batch.moves.retain(&mut stays);
    }
    for value in at_def {
        let birth = problem.webs.birth(value);
        trace!(context.decisions, "storing {} once, after its def at {birth}", problem.values[value].reg);
        let (from, to) = (
            locations.of_value(function, &mut context.decisions, value, birth),
            locations.in_memory(function, &mut context.decisions, value),
        );
        let store = Move { saves: Some(value), ..Move::new(from, to, problem.values[value].def) };
        plan.inside.push((birth.base() + DEF, store));
    }
}

/// `stores` are those of one value. Returns how often the remaining ones run.
fn drop_dominated(problem: &Problem, dominators: &Dominators, stores: &[Store], dropped: &mut FixedBitSet) -> f32 {
    let line = &problem.line;
    let (mut kept, mut cost) = (Vec::<Position>::new(), 0.0);
    for store in stores {
        let block = line.block_at(store.at);
        let dominates = |&earlier: &Position| {
            let above = line.block_at(earlier);
            above == block || earlier.base() <= line[above].first_exit && dominators.dominates(above, block)
        };
        if kept.first().into_iter().chain(kept.iter().rev().take(LOOK_BACK)).any(dominates) {
            dropped.grow_and_insert(store.number);
        } else {
            kept.extend((!store.is_on_edge).then_some(store.at));
            cost += store.frequency;
        }
    }
    cost
}

struct Planner<'p, 's> {
    function: &'p Function<'p>,
    problem: &'s Problem,
    locations: &'p Locations<'s>,
    /// The values that are in their slot from their def on.
    clean: FixedBitSet,
}

impl Planner<'_, '_> {
    fn starts_in_memory(&self, value: ValueId) -> bool {
        self.locations.held(&self.function.target, value, self.problem.webs.birth(value)).is_none()
    }

    /// How often a store after the def would run. It is infinite if control may leave the block before that store.
    fn price(&self, value: ValueId) -> f32 {
        let (at, def) = (self.problem.webs.birth(value).base(), self.problem.values[value].def);
        let stretch = &self.problem.line[self.problem.values[value].block];
        let may_leave = || self.function[def].opcode.is_inline_asm() || may_unwind(self.function, def);
        if self.starts_in_memory(value) {
            0.0
        } else if at == stretch.closing() || at == stretch.first_exit || at > stretch.first_exit && may_leave() {
            f32::INFINITY
        } else {
            stretch.frequency
        }
    }

    /// `costs` has the values of one web that are stored, each with how often.
    fn choose(&mut self, decisions: &mut Decisions, costs: &[(ValueId, f32)], at_def: &mut Vec<ValueId>) {
        let values = &self.problem.values;
        let phis = costs.iter().map(|&(value, _)| value).filter(|&value| values[value].is_phi);
        let (reached, roots) = self.mark_ancestors(phis.collect());
        let covered = costs.iter().filter(|(value, _)| self.clean.contains(value.index()));
        let apart: f32 = covered.map(|&(value, cost)| cost.min(self.price(value))).sum();
        let together: f32 = roots.iter().map(|&root| self.price(root)).sum();
        let reason = || "the inputs of its phis are stored less often than the phis would be".to_string();
        if together < apart
            && decisions.allows_because(self.function, "hoist", values[reached[0]].def, apart - together, reason)
        {
            at_def.extend(roots.into_iter().filter(|&root| !self.starts_in_memory(root)));
        } else {
            for value in reached.iter() {
                self.clean.remove(value.index());
            }
        }
        for &(value, cost) in costs {
            let price = self.price(value);
            let reason = || "one store after the def runs no more often than those where it is spilled".to_string();
            if self.clean.contains(value.index()) || self.starts_in_memory(value) {
                self.clean.insert(value.index());
            } else if price <= cost
                && decisions.allows_because(self.function, "hoist", values[value].def, cost - price, reason)
            {
                self.clean.insert(value.index());
                at_def.push(value);
            }
        }
    }

    /// Marks `reached` as clean, and the values that they get through phis of their web. Returns all those, and the
    /// ones among them that need a store of their own.
    fn mark_ancestors(&mut self, mut reached: Vec<ValueId>) -> (Vec<ValueId>, Vec<ValueId>) {
        let (function, values, mut roots, mut done) = (self.function, &self.problem.values, Vec::new(), 0);
        self.clean.extend(reached.iter().map(|value| value.index()));
        while let Some(&value) = reached.get(done) {
            done += 1;
            let inputs = || function.phi_inputs(values[value].def).map(|(input, _)| input).filter(|it| !it.is_undef());
            let inherits = values[value].is_phi
                && !self.starts_in_memory(value)
                && inputs().all(|input| self.problem.is_joined(&function.target, value, &input));
            if inherits {
                let inputs = inputs().filter_map(|input| values.read_by(&input));
                reached.extend(inputs.filter(|input| !self.clean.put(input.index())));
            } else {
                roots.push(value);
            }
        }
        (reached, roots)
    }
}
