//! Whether the clobbers and the named registers of an asm leave a register for every operand.
//!
//! The operands that the asm reads need different registers, and so do those that it writes. Each of the two is a
//! matching of operands with registers. Tuples that overlap without starting together are taken to be apart, so a
//! shortage may be left for the allocator to find, but none is made up.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bind::{Given, Item};
use super::choose::{Choice, Registers};
use super::{Fault, moves};
use crate::mir::{Function, print};
use crate::target::{PhysReg, SubIdx, Unit};

/// Where a register starts. Two that start at one place overlap.
type Start = (Unit, u32);

/// An item that needs a register while the asm reads its inputs, or while it writes its outputs.
struct Demand {
    item: usize,
    registers: Registers,
}

struct Asm<'f> {
    function: &'f Function<'f>,
    items: &'f [Item<'f>],
    choices: &'f [Option<Choice<'f>>],
}

/// A shortage that no clobber is to blame for is the allocator's to report, as in llc.
pub fn check(function: &Function, items: &[Item], choices: &[Option<Choice>], faults: &mut Vec<Fault>) {
    let asm = Asm { function, items, choices };
    let mut causes = Vec::new();
    for demands in [asm.demands(true), asm.demands(false)] {
        causes.extend(asm.conflicts(&demands));
        let short_anyway = asm.unmatched(&demands, false);
        let blamed = asm.unmatched(&demands, true).into_iter().filter(|item| !short_anyway.contains(item));
        causes.extend(blamed.map(|item| (item, asm.shortage(&demands, item))));
    }
    causes.sort_by_key(|&(item, _)| item);
    causes.dedup_by_key(|&mut (item, _)| item);
    faults.extend(causes.into_iter().map(|(item, cause)| items[item].constraint.fault(cause)));
}

pub fn suffices(function: &Function, items: &[Item], choices: &[Option<Choice>]) -> bool {
    let asm = Asm { function, items, choices };
    let is_met = |demands: Vec<Demand>| asm.conflicts(&demands).is_empty() && asm.unmatched(&demands, true).is_empty();
    is_met(asm.demands(true)) && is_met(asm.demands(false))
}

impl Asm<'_> {
    fn is_tied(&self, output: usize) -> bool {
        self.choices.iter().any(|choice| matches!(choice, Some(Choice::Tied(other)) if *other == output))
    }

    /// Named registers come first. Inputs with the same operand and registers count once.
    fn demands(&self, is_reading: bool) -> Vec<Demand> {
        let pointers = Registers { class: moves::pointer_class(&self.function.target), fixed: None };
        let mut seen = FxHashSet::default();
        let demand = |(index, (item, choice)): (usize, (&Item, &Option<Choice>))| {
            let registers = match ((*choice)?, item.given) {
                (Choice::Registers(registers), _) => registers,
                (Choice::Memory { .. }, Given::Register(..)) => pointers,
                _ => return None,
            };
            let is_needed = match (item.writes_operand(), item.given) {
                (true, _) => !is_reading || item.constraint.is_early || self.is_tied(index),
                (false, Given::Register(operand, _)) => {
                    is_reading && seen.insert((operand.reg, operand.sub, registers.class, registers.fixed))
                }
                (false, _) => is_reading,
            };
            is_needed.then_some(Demand { item: index, registers })
        };
        let mut demands: Vec<_> = self.items.iter().zip(self.choices).enumerate().filter_map(demand).collect();
        demands.sort_by_key(|demand| demand.registers.fixed.is_none());
        demands
    }

    /// Each clobbered register, with its constraint.
    fn clobbers(&self) -> impl Iterator<Item = (PhysReg, &str)> {
        self.choices.iter().zip(self.items).filter_map(|(choice, item)| match choice {
            Some(Choice::Clobber(reg)) => Some(((*reg)?, item.constraint.text)),
            _ => None,
        })
    }

    /// The named registers that are clobbered, or named twice.
    fn conflicts(&self, demands: &[Demand]) -> Vec<(usize, String)> {
        let target = &self.function.target;
        let fixed: Vec<_> = demands.iter().filter_map(|demand| Some((demand.item, demand.registers.fixed?))).collect();
        // llc lets an input be in the register of an early clobber that has no input of its own.
        let may_share = |earlier: usize, later: usize| {
            self.items[earlier].writes_operand() && !self.is_tied(earlier) && !self.items[later].is_output
        };
        let conflict = |(position, &(item, reg)): (usize, &(usize, PhysReg))| {
            let name = print::reg(self.function, reg, SubIdx::NONE);
            let is_popped = !self.items[item].is_output && target.asm_rules().is_popped(target, reg);
            if let Some((_, clobber)) = self.clobbers().find(|&(other, _)| !is_popped && target.overlap(reg, other)) {
                return Some((item, format!("the clobber '{clobber}' leaves no register for it: it needs {name}")));
            }
            let mut earlier = fixed[..position].iter().filter(|&&(_, other)| target.overlap(reg, other));
            let &(other, _) = earlier.find(|&&(other, _)| !may_share(other, item))?;
            Some((
                item,
                format!("it needs {name}, and so does operand {other} ('{}')", self.items[other].constraint.text),
            ))
        };
        fixed.iter().enumerate().filter_map(conflict).collect()
    }

    /// The items of a class that get no register, after all before them have one.
    fn unmatched(&self, demands: &[Demand], heeds_clobbers: bool) -> Vec<usize> {
        let target = &self.function.target;
        let named = demands.iter().filter_map(|demand| demand.registers.fixed);
        let clobbered = self.clobbers().map(|(reg, _)| reg).filter(|_| heeds_clobbers);
        let taken: FxHashSet<Unit> = named.chain(clobbered).flat_map(|reg| target.units(reg)).collect();
        let is_free = |&&reg: &&PhysReg| {
            !self.function.reserved.contains(reg) && !target.units(reg).any(|unit| taken.contains(&unit))
        };
        let start = |&reg: &PhysReg| target.pieces(reg).first().map(|piece| (piece.whole.unit, piece.start));
        let open: Vec<_> = demands.iter().filter(|demand| demand.registers.fixed.is_none()).collect();
        let candidates = |demand: &&Demand| {
            target.members(demand.registers.class).iter().filter(is_free).filter_map(start).collect()
        };
        let (candidates, mut holders): (Vec<Vec<Start>>, _) =
            (open.iter().map(candidates).collect(), FxHashMap::default());
        let unmatched =
            (0..open.len()).filter(|&demand| !seat(demand, &candidates, &mut holders, &mut FxHashSet::default()));
        unmatched.map(|demand| open[demand].item).collect()
    }

    fn shortage(&self, demands: &[Demand], item: usize) -> String {
        let target = &self.function.target;
        let class = demands.iter().find(|demand| demand.item == item).expect("an item with a demand").registers.class;
        let is_of_class = |reg| target.members(class).iter().any(|&member| target.overlap(member, reg));
        let clobbers: Vec<_> = self.clobbers().filter(|&(reg, _)| is_of_class(reg)).map(|(_, text)| text).collect();
        let (class, clobbers) = (target.class_name(class), clobbers.join(","));
        format!("the clobbers '{clobbers}' leave no register of class {class} for it")
    }
}

/// Gives `demand` a register, moving others to theirs if need be.
fn seat(
    demand: usize,
    candidates: &[Vec<Start>],
    holders: &mut FxHashMap<Start, usize>,
    tried: &mut FxHashSet<Start>,
) -> bool {
    let free = candidates[demand].iter().copied().find(|start| !holders.contains_key(start));
    let found = free.or_else(|| {
        candidates[demand]
            .iter()
            .copied()
            .find(|&start| tried.insert(start) && seat(holders[&start], candidates, holders, tried))
    });
    found.map(|start| holders.insert(start, demand)).is_some()
}
