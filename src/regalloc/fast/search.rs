//! A complete search for the registers of one site, for when choosing them one by one has run into a dead end.
//!
//! Any value that the site does not name can be spilled, so only the site's own operands and the physical registers
//! that live across it matter. Inputs must not overlap each other, nor must outputs; what lives through is both.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use super::site::{Need, Site};
use super::state::{Holder, State};
use crate::mir::Function;
use crate::regalloc::Orders;
use crate::target::{PhysReg, Target, Unit};

/// How many choices may turn out wrong. Matching sees through a plain shortage at once, so only tuples that
/// overlap in many ways can use these up.
const MOST_RETREATS: u32 = 20_000;

/// By the index of a need, the registers of its input and of its output.
pub struct Plan(Vec<[Option<PhysReg>; 2]>);

impl Plan {
    pub fn place(&self, index: usize, is_input: bool) -> Option<PhysReg> {
        self.0[index][usize::from(!is_input)]
    }
}

/// A register to choose.
#[derive(Clone)]
struct Choice {
    need: usize,
    is_input: bool,
    /// Whether it is taken before the site, and after it.
    sides: [bool; 2],
    candidates: Vec<PhysReg>,
}

/// `state` is that below the site.
pub fn search(function: &Function, orders: &Orders, state: &State, site: &Site) -> Option<Plan> {
    let mut choices = Vec::new();
    for (index, need) in site.needs.iter().enumerate() {
        let mut add = |is_input, sides| {
            let is_open = |&reg: &PhysReg| obstacle(function, state, site, sides, reg).is_none();
            let candidates = orders.of(need.class).iter().copied().filter(is_open).collect();
            choices.push(Choice { need: index, is_input, sides, candidates });
        };
        if need.first_def.is_some() {
            add(false, sides(need, false));
        }
        if need.first_read.is_some() && !need.is_updated() {
            add(true, sides(need, true));
        }
    }
    let plan = Plan(vec![[None; 2]; site.needs.len()]);
    let mut search = Search { target: function.target.target, plan, retreats_left: MOST_RETREATS };
    search.complete(choices).then_some(search.plan)
}

fn sides(need: &Need, is_input: bool) -> [bool; 2] {
    [is_input || need.lives_through(), !is_input]
}

/// Why nothing that is taken on `sides` can be in `reg`.
fn obstacle(function: &Function, state: &State, site: &Site, sides: [bool; 2], reg: PhysReg) -> Option<String> {
    let ([before, after], target) = (sides, &function.target);
    let mut writes = site.writes.iter().filter(|write| target.overlap(write.reg, reg));
    let is_written = |unit: Unit| site.writes.iter().any(|write| target.units(write.reg).any(|own| own == unit));
    if let Some(write) = writes.find(|write| after || write.is_early) {
        Some(format!("the instruction writes ${}", target.reg_name(write.reg)))
    } else if let Some(read) = site.reads.iter().find(|read| before && target.overlap(read.reg, reg)) {
        Some(format!("the instruction reads ${}", target.reg_name(read.reg)))
    } else if before && after && site.is_clobbered(function, reg) {
        Some("the call clobbers it".to_string())
    } else {
        let is_live = target.units(reg).any(|unit| state.holder(unit) == Holder::FIXED && !is_written(unit));
        is_live.then(|| "it is live across the instruction".to_string())
    }
}

/// What keeps the need with `index` from `reg`, after a step that was stuck at it has been taken back.
pub fn occupant(function: &Function, state: &State, site: &Site, index: usize, reg: PhysReg) -> String {
    let need = &site.needs[index];
    let is_input = need.first_def.is_none() || need.output.is_some();
    let holds = |place: Option<PhysReg>| place.is_some_and(|place| function.target.overlap(place, reg));
    let is_there = |other: &&Need| holds(other.input) || holds(other.output) && (!is_input || other.is_early);
    let named = || Some(format!("it holds {}", site.needs.iter().find(is_there)?.reg));
    obstacle(function, state, site, sides(need, is_input), reg).or_else(named).unwrap_or_default()
}

struct Search {
    target: &'static Target,
    plan: Plan,
    retreats_left: u32,
}

impl Search {
    /// Makes all of `open`, the most constrained first.
    fn complete(&mut self, mut open: Vec<Choice>) -> bool {
        if !(0..2).all(|side| self.has_matching(&open, side)) {
            return false;
        }
        let width = |choice: &Choice| self.target.units(choice.candidates[0]).count();
        let urgency = |&index: &usize| (open[index].candidates.len(), std::cmp::Reverse(width(&open[index])));
        let Some(next) = (0..open.len()).min_by_key(urgency) else { return true };
        let choice = open.remove(next);
        for &reg in &choice.candidates {
            let mut rest = open.clone();
            for other in rest.iter_mut().filter(|other| (0..2).any(|side| other.sides[side] && choice.sides[side])) {
                other.candidates.retain(|&candidate| !self.target.overlap(candidate, reg));
            }
            self.plan.0[choice.need][usize::from(!choice.is_input)] = Some(reg);
            if self.complete(rest) {
                return true;
            }
            let Some(left) = self.retreats_left.checked_sub(1) else { break };
            self.retreats_left = left;
        }
        false
    }

    /// Whether the choices on `side` can each have a first unit of their own, and there are units enough for all.
    fn has_matching(&self, open: &[Choice], side: usize) -> bool {
        let choices: Vec<&Choice> = open.iter().filter(|choice| choice.sides[side]).collect();
        let sizes = |choice: &&Choice| choice.candidates.iter().map(|&reg| self.target.units(reg).count()).min();
        let mut units = FixedBitSet::with_capacity(self.target.unit_count());
        for &reg in choices.iter().flat_map(|choice| &choice.candidates) {
            units.extend(self.target.units(reg).map(|unit| usize::from(unit.0)));
        }
        let mut owners = FxHashMap::default();
        choices.iter().filter_map(sizes).sum::<usize>() <= units.count_ones(..)
            && (0..choices.len()).all(|choice| {
                units.clear();
                self.augment(&choices, choice, &mut owners, &mut units)
            })
    }

    /// Finds a unit for `choice`, moving others on if it must.
    fn augment(
        &self,
        choices: &[&Choice],
        choice: usize,
        owners: &mut FxHashMap<Unit, usize>,
        tried: &mut FixedBitSet,
    ) -> bool {
        let mut units = choices[choice].candidates.iter().filter_map(|&reg| self.target.units(reg).next());
        let found = units.clone().find(|unit| !owners.contains_key(unit)).or_else(|| {
            units.find(|unit| !tried.put(unit.0.into()) && self.augment(choices, owners[unit], owners, tried))
        });
        found.map(|unit| owners.insert(unit, choice)).is_some()
    }
}
