//! Making the live-in lists exact.
//!
//! A register that is listed but never read is more than untidy: llc's x87 stackifier pops a value at its last read, so
//! one that has none stays on the stack for good.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};

use super::placement;
use crate::analysis::{Buckets, LiveBlocks};
use crate::mir::{BlockId, Function, InstId};
use crate::target::PhysReg;

/// Drops from the lists each register that no path reads before it is written. Those of the entry block and the
/// exception registers stay, as they tell what the block is given, and so do reserved ones.
pub fn drop_unread(function: &mut Function) {
    let live = live_units(function);
    let target = function.target;
    let exception: Vec<PhysReg> = target.exception_registers().collect();
    for &block in &function.layout[1..] {
        let is_pad = function.blocks[block].is_landing_pad();
        function.blocks[block].live_ins.retain(|&(reg, _)| {
            target.units(reg).any(|unit| live[block].contains(unit.0.into()))
                || function.reserved.contains(reg)
                || is_pad && exception.iter().any(|&set| target.overlap(set, reg))
        });
    }
}

/// The first thing that a block does to a unit.
#[derive(Clone, Copy)]
struct FirstAccess {
    block: BlockId,
    writes: bool,
    /// The instruction that writes it, unless that is by a call's mask, which holds on the way to a landing pad too.
    def: Option<InstId>,
}

fn first_accesses(function: &Function) -> Buckets<FirstAccess> {
    let target = function.target.target;
    let (mut found, mut last_block) = (Vec::new(), vec![None; target.unit_count()]);
    // A read of an undefined value may lie below a call. That must not keep a register on the x87 stack through it.
    let listed = function.blocks.iter().flat_map(|block| &block.live_ins).map(|&(reg, _)| reg);
    let mut stacked: Vec<PhysReg> = listed.filter(|&reg| function.target.is_on_register_stack(reg)).collect();
    stacked.sort_unstable();
    stacked.dedup();
    for inst in function.all_insts().filter(|&inst| !function[inst].opcode.is_debug()) {
        let block = function.parent(inst);
        let mut note = |reg: PhysReg, writes: bool, def: Option<InstId>| {
            for unit in target.units(reg) {
                if last_block[usize::from(unit.0)].replace(block) != Some(block) {
                    found.push((usize::from(unit.0), FirstAccess { block, writes, def }));
                }
            }
        };
        for reg in function.regs(inst).filter(|operand| operand.reads()).filter_map(|operand| operand.reg.phys()) {
            note(reg, false, None);
        }
        for &reg in stacked.iter().filter(|&&reg| function.mask_clobbers(inst, reg)) {
            note(reg, true, None);
        }
        for reg in function.regs(inst).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.phys()) {
            note(reg, true, Some(inst));
        }
    }
    Buckets::new(target.unit_count(), found.iter().copied())
}

/// For each block, the units that some path from its start reads.
fn live_units(function: &Function) -> IndexVec<BlockId, FixedBitSet> {
    let (accesses, mut walk) = (first_accesses(function), LiveBlocks::new(function));
    let mut live = index_vec![FixedBitSet::new(); function.blocks.len()];
    let mut first_write = index_vec![None; function.blocks.len()];
    for unit in (0..function.target.unit_count()).filter(|&unit| !accesses[unit].is_empty()) {
        walk.start();
        for &FirstAccess { block, writes, def } in &accesses[unit] {
            if writes {
                walk.write(block);
                first_write[block] = def.map(|inst| (unit, inst));
            } else {
                walk.read(block);
            }
        }
        walk.propagate_past(function, |pred, block| {
            let write = first_write[pred].filter(|&(written, _)| written == unit);
            let Some(((_, write), exit)) = write.zip(placement::early_exit(function, pred, block)) else {
                return false;
            };
            std::iter::successors(Some(exit), |&inst| function.next(inst)).any(|inst| inst == write)
        });
        for &block in walk.live_in() {
            live[block].grow_and_insert(unit);
        }
    }
    live
}
