//! The live ranges of register units. They are computed from the code when they are asked for.

use fixedbitset::FixedBitSet;

use super::compute::with_dead_defs;
use super::{LiveIntervals, LiveRange};
use crate::analysis::Slot;
use crate::mir::{BlockId, Function, RegFlags};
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

/// The units whose ranges LLVM computes at once.
pub fn incoming_units(function: &Function) -> FixedBitSet {
    incoming(function).map(|(unit, _)| usize::from(unit.0)).collect()
}

/// LLVM drops the kill flags of every unit whose range it computes.
pub fn clear_kill_flags(function: &mut Function) {
    let (target, units) = (function.target.target, incoming_units(function));
    let tracked: FixedBitSet =
        units.ones().filter(|&unit| !function.reserved.contains_unit(Unit(unit as u16))).collect();
    for inst in (0..function.inst_count()).map(crate::mir::InstId::new).filter(|_| !tracked.is_empty()) {
        for operand in function.regs_mut(inst).filter(|operand| operand.is(RegFlags::KILL)) {
            if operand.reg.phys().is_some_and(|reg| target.units(reg).any(|unit| tracked.contains(unit.0.into()))) {
                operand.flags -= RegFlags::KILL;
            }
        }
    }
}

impl LiveIntervals {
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
