//! Questions about physical registers, answered from the code around an instruction.

use std::iter::successors;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::mir::{Function, InstId, Operand, RegFlags};
use crate::target::{PhysReg, Unit};

/// How far [`is_surely_dead_after`] looks each way. It is llc's reach, and it shows in the code that both choose.
const NEIGHBOURHOOD: usize = 10;

/// What one instruction does to a register.
#[derive(Clone, Copy, Default)]
struct Effect {
    reads: bool,
    kills: bool,
    writes: bool,
    /// All of it is written, or a mask clobbers it.
    replaces: bool,
    leaves_value: bool,
}

fn effect(function: &Function, inst: InstId, reg: PhysReg) -> Effect {
    let mut effect = Effect::default();
    for operand in function.ops(inst) {
        match operand {
            Operand::RegMask(mask) => effect.replaces |= !reg.is_in(function.mask(*mask)),
            Operand::Reg(operand) => {
                let Some(named) = operand.reg.phys().filter(|&named| function.target.overlap(named, reg)) else {
                    continue;
                };
                let is_whole = function.target.covers(named, reg);
                effect.reads |= operand.reads();
                effect.kills |= is_whole && operand.is(RegFlags::KILL);
                effect.writes |= operand.is_def();
                effect.replaces |= operand.is_def() && is_whole;
                effect.leaves_value |= operand.is_def() && !operand.is(RegFlags::DEAD);
            }
            _ => {}
        }
    }
    effect
}

pub fn reads(function: &Function, inst: InstId, reg: PhysReg) -> bool {
    effect(function, inst, reg).reads
}

/// Whether `reg` is needed after `inst`, if the next `reach` instructions tell.
fn look_ahead(function: &Function, inst: InstId, reg: PhysReg, reach: usize) -> Option<bool> {
    let mut later = successors(function.next(inst), |&inst| function.next(inst))
        .filter(|&inst| !function[inst].opcode.is_unindexed());
    let mut effects = later.by_ref().take(reach).map(|inst| effect(function, inst, reg));
    if let Some(decisive) = effects.find(|effect| effect.reads || effect.replaces) {
        return Some(decisive.reads);
    }
    let successors = &function.blocks[function.parent(inst)].succs;
    later.next().is_none().then(|| successors.iter().any(|&block| function.is_live_in(block, reg)))
}

/// Whether `reg` holds a value after `inst`, if that and the few instructions before it tell.
fn look_back(function: &Function, inst: InstId, reg: PhysReg) -> Option<bool> {
    let mut earlier =
        successors(Some(inst), |&inst| function.previous(inst)).filter(|&inst| !function[inst].opcode.is_unindexed());
    let mut effects = earlier.by_ref().take(NEIGHBOURHOOD).map(|inst| effect(function, inst, reg));
    if let Some(last) = effects.find(|effect| effect.reads || effect.writes || effect.replaces) {
        return Some(last.leaves_value || !last.replaces && (last.writes || !last.kills));
    }
    earlier.next().is_none().then(|| function.is_live_in(function.parent(inst), reg))
}

/// Whether `reg` may be clobbered right after `inst`. False where the neighbourhood does not tell.
pub fn is_surely_dead_after(function: &Function, inst: InstId, reg: PhysReg) -> bool {
    look_ahead(function, inst, reg, NEIGHBOURHOOD).or_else(|| look_back(function, inst, reg)) == Some(false)
}

/// Whether some path reads `unit` after `inst` before it is written.
pub fn is_unit_live_after(function: &Function, inst: InstId, unit: Unit) -> bool {
    function.target.unit_roots(unit).any(|root| look_ahead(function, inst, root, usize::MAX) != Some(false))
}

/// For the units that are asked about, the instructions that write them.
#[derive(Default)]
pub struct Writers {
    by_unit: FxHashMap<Unit, Vec<InstId>>,
    /// A register that any instruction writes is among them.
    written: Option<FixedBitSet>,
}

impl Writers {
    /// For a caller that has seen which registers are written.
    pub fn knowing(written: FixedBitSet) -> Writers {
        Writers { written: Some(written), ..Writers::default() }
    }

    /// In layout order as of the first question. Some may have been removed since.
    pub fn of(&mut self, function: &Function, unit: Unit) -> &[InstId] {
        self.by_unit.entry(unit).or_insert_with(|| {
            let holds = |reg: PhysReg| function.target.units(reg).any(|held| held == unit);
            let written = self.written.get_or_insert_with(|| {
                let defs = function.all_regs().filter(|operand| operand.is_def());
                defs.filter_map(|operand| operand.reg.phys()).map(|reg| usize::from(reg.0)).collect()
            });
            if !written.ones().any(|reg| holds(PhysReg(reg as u16))) {
                return Vec::new();
            }
            let writes = |&inst: &InstId| {
                function.regs(inst).any(|operand| operand.is_def() && operand.reg.phys().is_some_and(holds))
            };
            function.all_insts().filter(writes).collect()
        })
    }

    /// Call it when an instruction has come to write `reg`.
    pub fn forget(&mut self, function: &Function, reg: PhysReg) {
        for unit in function.target.units(reg) {
            self.by_unit.remove(&unit);
        }
        for written in self.written.iter_mut() {
            written.grow_and_insert(reg.0.into());
        }
    }

    /// Whether `reg` has one value throughout the function.
    pub fn is_constant(&mut self, function: &Function, reg: PhysReg) -> bool {
        let is_fixed = |unit: Unit| function.reserved.contains_unit(unit) || !function.target.in_allocatable_class(reg);
        let mut units = function.target.units(reg);
        function.target.is_constant(reg)
            || units.all(|unit| is_fixed(unit) && !self.of(function, unit).iter().any(|&inst| function.is_placed(inst)))
    }
}
