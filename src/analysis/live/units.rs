//! The live ranges of register units. They are computed from the code when they are asked for.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use super::sweep::OpenReads;
use super::{LiveIntervals, LiveRange};
use crate::mir::{BlockId, Function, Operand, Reg, RegFlags, RegOperand};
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
    /// The sweep drops their kill flags.
    pub(super) fn watch_incoming_units(&mut self, function: &Function) {
        self.watched_units.extend(incoming(function).map(|(unit, _)| usize::from(unit.0)));
    }

    /// Adds `units` to those that a dump shows, and drops the kill flags on them. LLVM does both for each unit
    /// whose range it has had to compute, and its tests see the difference.
    pub fn watch_units(&mut self, function: &mut Function, units: impl IntoIterator<Item = Unit>) {
        let target = function.target.target;
        let is_new = |unit: &Unit| !self.watched_units.put(unit.0.into()) && !function.reserved.contains_unit(*unit);
        let added: FixedBitSet = units.into_iter().filter(is_new).map(|unit| usize::from(unit.0)).collect();
        if added.is_empty() {
            return;
        }
        for operand in function.all_regs_mut().filter(|operand| operand.is(RegFlags::KILL)) {
            if operand.reg.phys().is_some_and(|reg| target.units(reg).any(|unit| added.contains(unit.0.into()))) {
                operand.flags -= RegFlags::KILL;
            }
        }
    }

    /// The range of each unit that the code names and that `is_wanted`. That of a reserved unit has only its defs.
    pub fn unit_ranges(&mut self, function: &Function, is_wanted: impl Fn(Unit) -> bool) -> Vec<(Unit, LiveRange)> {
        let target = function.target.target;
        let mut ranges = UnitRanges { positions: vec![UNSEEN; target.unit_count()], found: Vec::with_capacity(32) };
        let (mut open, mut entering) = (OpenReads::new(target.unit_count()), incoming(function).peekable());
        // The registers that have turned out to have no wanted unit.
        let mut ignored = FixedBitSet::new();
        for &block in &function.layout {
            let block_start = self.slots.start(block);
            while let Some((unit, _)) = entering.next_if(|&(_, entered)| entered == block) {
                if let Some(range) = ranges.of(unit, &is_wanted) {
                    range.meet_def(block_start);
                }
            }
            for inst in function.insts(block).filter(|&inst| !function[inst].opcode.is_debug()) {
                let Some(base) = self.slots.get(inst) else { continue };
                for (index, operand) in function.ops(inst).iter().enumerate() {
                    let Operand::Reg(operand @ RegOperand { reg: Reg::Phys(reg), .. }) = operand else { continue };
                    if ignored.contains(reg.0.into()) {
                        continue;
                    }
                    let mut is_ignored = true;
                    let is_plain = operand.tied_to().is_none() && !operand.is(RegFlags::EARLY_CLOBBER);
                    let slot = if is_plain { base.reg() } else { self.access_slot(function, inst, index) };
                    for unit in target.units(*reg) {
                        let Some(range) = ranges.of(unit, &is_wanted) else { continue };
                        is_ignored = false;
                        if operand.is_def() {
                            range.meet_def(slot);
                        } else if operand.reads()
                            && !function.reserved.contains_unit(unit)
                            && !range.meet_read(slot, block_start)
                        {
                            open.push(unit.0.into(), slot);
                        }
                    }
                    if is_ignored {
                        ignored.grow_and_insert(reg.0.into());
                    }
                }
            }
        }
        for (unit, range) in ranges.found.iter_mut() {
            self.close(function, range, &open, unit.0.into());
        }
        ranges.found
    }
}

const UNSEEN: u16 = u16::MAX;
const UNWANTED: u16 = u16::MAX - 1;

struct UnitRanges {
    /// By unit: its place in `found`, or [`UNSEEN`] or [`UNWANTED`].
    positions: Vec<u16>,
    found: Vec<(Unit, LiveRange)>,
}

impl UnitRanges {
    #[inline]
    fn of(&mut self, unit: Unit, is_wanted: impl Fn(Unit) -> bool) -> Option<&mut LiveRange> {
        let position = &mut self.positions[usize::from(unit.0)];
        if *position == UNSEEN {
            *position = if is_wanted(unit) { self.found.len() as u16 } else { UNWANTED };
            let roomy = || LiveRange { segments: SmallVec::with_capacity(32), ..LiveRange::default() };
            self.found.extend(is_wanted(unit).then(|| (unit, roomy())));
        }
        self.found.get_mut(usize::from(*position)).map(|(_, range)| range)
    }
}
