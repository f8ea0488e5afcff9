//! Making the live-in lists exact.
//!
//! A register that is listed but never read is more than untidy: llc's x87 stackifier pops a value at its last read, so
//! one that has none stays on the stack for good.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};

use super::placement;
use crate::mir::{BlockId, Function, InstId};
use crate::target::PhysReg;

/// Drops from the lists each register that no path reads before it is written. Those of the entry block and the
/// exception registers stay, as they tell what the block is given, and so do reserved ones.
pub fn drop_unread(function: &mut Function) {
    let live = live_units(function);
    let target = function.target;
    let exception: Vec<PhysReg> =
        target.hooks.exception_registers().iter().filter_map(|name| target.reg(name)).collect();
    for &block in &function.layout[1..] {
        let is_pad = function.blocks[block].is_landing_pad();
        function.blocks[block].live_ins.retain(|&(reg, _)| {
            target.units(reg).any(|unit| live[block].contains(unit.0.into()))
                || function.reserved.contains(reg)
                || is_pad && exception.iter().any(|&set| target.overlap(set, reg))
        });
    }
}

/// What a stretch of a block does to the register units.
struct Effect {
    /// Read before they are written.
    read: FixedBitSet,
    written: FixedBitSet,
}

/// The effect of `block` from its start to its end, or to just before `exit`.
fn effect(function: &Function, block: BlockId, exit: Option<InstId>) -> Effect {
    let (target, none) = (function.target.target, FixedBitSet::with_capacity(function.target.unit_count()));
    let mut effect = Effect { read: none.clone(), written: none };
    for inst in function.insts(block).take_while(|&inst| Some(inst) != exit) {
        if function[inst].opcode.is_debug() {
            continue;
        }
        for reg in function.regs(inst).filter(|operand| operand.reads()).filter_map(|operand| operand.reg.phys()) {
            for unit in target.units(reg).map(|unit| usize::from(unit.0)) {
                if !effect.written.contains(unit) {
                    effect.read.insert(unit);
                }
            }
        }
        for reg in function.regs(inst).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.phys()) {
            effect.written.extend(target.units(reg).map(|unit| usize::from(unit.0)));
        }
    }
    effect
}

/// For each block, the units that some path from its start reads.
fn live_units(function: &Function) -> IndexVec<BlockId, FixedBitSet> {
    let mut live = index_vec![FixedBitSet::new(); function.blocks.len()];
    let mut written = live.clone();
    for &block in &function.layout {
        let whole = effect(function, block, None);
        (live[block], written[block]) = (whole.read, whole.written);
    }
    let mut pending = function.layout.clone();
    let mut is_pending = index_vec![true; function.blocks.len()];
    let mut passed = FixedBitSet::new();
    while let Some(block) = pending.pop() {
        is_pending[block] = false;
        for &pred in &function.blocks[block].preds {
            passed.clone_from(&live[block]);
            match placement::early_exit(function, pred, block) {
                Some(exit) => passed.difference_with(&effect(function, pred, Some(exit)).written),
                None => passed.difference_with(&written[pred]),
            }
            if !passed.is_subset(&live[pred]) {
                live[pred].union_with(&passed);
                if !std::mem::replace(&mut is_pending[pred], true) {
                    pending.push(pred);
                }
            }
        }
    }
    live
}
