//! The live ranges of register units. They are computed from the code when they are asked for.

use fixedbitset::FixedBitSet;

use super::compute::with_dead_defs;
use super::{LiveIntervals, LiveRange};
use crate::analysis::Slot;
use crate::mir::{BlockId, Function, InstId, RegFlags};
use crate::target::Unit;

/// The units that hold a value on entry to the function or to a landing pad, each with that block.
fn incoming<'f>(function: &'f Function) -> impl Iterator<Item = (Unit, BlockId)> + 'f {
    let entries = function
        .layout
        .iter()
        .enumerate()
        .filter(|&(position, &block)| position == 0 || function.blocks[block].is_landing_pad());
    entries.flat_map(move |(_, &block)| {
        function.blocks[block]
            .live_ins
            .iter()
            .flat_map(move |&(reg, _)| function.target.units(reg).map(move |unit| (unit, block)))
    })
}

impl LiveIntervals {
    pub(super) fn watch_incoming_units(&mut self, function: &mut Function) {
        let units: Vec<Unit> = incoming(function).map(|(unit, _)| unit).collect();
        self.watch_units(function, units);
    }

    /// Adds `units` to those that a dump shows, and drops the kill flags on them. LLVM does both for each unit
    /// whose range it has had to compute, and its tests see the difference.
    pub fn watch_units(&mut self, function: &mut Function, units: impl IntoIterator<Item = Unit>) {
        let target = function.target.target;
        let is_new = |unit: &Unit| !self.watched_units.put(unit.0.into()) && !function.reserved.contains_unit(*unit);
        let added: FixedBitSet = units.into_iter().filter(is_new).map(|unit| usize::from(unit.0)).collect();
        for inst in (0..function.inst_count()).map(InstId::new).take_while(|_| !added.is_empty()) {
            for operand in function.regs_mut(inst).filter(|operand| operand.is(RegFlags::KILL)) {
                if operand.reg.phys().is_some_and(|reg| target.units(reg).any(|unit| added.contains(unit.0.into()))) {
                    operand.flags -= RegFlags::KILL;
                }
            }
        }
    }

    /// The range of each of `units`, in their order. That of a reserved unit has only its defs.
    pub fn unit_ranges(&mut self, function: &Function, units: &FixedBitSet) -> Vec<(Unit, LiveRange)> {
        let wanted: Vec<Unit> = units.ones().map(|unit| Unit(unit as u16)).collect();
        let mut accesses: Vec<(Vec<Slot>, Vec<Slot>)> = vec![Default::default(); wanted.len()];
        let position = |unit: Unit| wanted.binary_search(&unit).ok();
        for (unit, block) in incoming(function) {
            position(unit).inspect(|&index| accesses[index].0.push(self.slots.start(block)));
        }
        for inst in
            function.all_insts().filter(|&inst| self.slots.get(inst).is_some() && !function[inst].opcode.is_debug())
        {
            for (index, operand) in function.ops(inst).iter().enumerate() {
                let Some(operand) = operand.as_reg().filter(|operand| operand.is_def() || operand.reads()) else {
                    continue;
                };
                for found in
                    operand.reg.phys().into_iter().flat_map(|reg| function.target.units(reg)).filter_map(position)
                {
                    let (defs, reads) = &mut accesses[found];
                    if operand.is_def() { defs } else { reads }.push(self.access_slot(function, inst, index));
                }
            }
        }
        let range = |(&unit, (defs, reads)): (&Unit, (Vec<Slot>, Vec<Slot>))| {
            let mut range = with_dead_defs(defs.into_iter());
            if !function.reserved.contains_unit(unit) {
                self.extend(function, &mut range, reads, &[]);
            }
            (unit, range)
        };
        wanted.iter().zip(accesses).map(range).collect()
    }
}
