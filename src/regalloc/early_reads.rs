//! Intervals take every edge to leave at the end of its block. So if a variable is written again below a call or an
//! `asm goto`, they miss that the landing pad or the target reads its earlier value. That value gets a variable of its
//! own, which nothing writes there.

use super::execution_mask::MaskChanges;
use super::sole_defs::sole_defs;
use super::ssa::block_liveness::Events;
use super::{placement, spill_code};
use crate::analysis::LiveBlocks;
use crate::mir::{BlockId, Diagnostic, Function, Operand, Place, RegFlags, VReg};
use crate::pass::Context;
use crate::target::{Opcode, SubIdx};

/// Call it before computing intervals.
pub fn protect(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut suspects = written_below_exits(function);
    if !suspects.is_empty() {
        let defs = sole_defs(function);
        suspects.retain(|&(reg, _)| defs[reg].is_none());
    }
    if suspects.is_empty() {
        return Ok(());
    }
    let (events, mut walk, mut endangered) = (Events::new(function), LiveBlocks::new(function), Vec::new());
    for of_reg in suspects.chunk_by(|a, b| a.0 == b.0) {
        let reg = of_reg[0].0;
        events.walk(function, reg, &mut walk);
        let is_suspect = |&&block: &&BlockId| of_reg.binary_search(&(reg, block)).is_ok();
        endangered.extend(walk.live_in().iter().filter(is_suspect).map(|&block| (reg, block)));
    }
    if endangered.is_empty() {
        return Ok(());
    }
    endangered.sort_unstable();
    for &(reg, block) in &endangered {
        carry(function, block, reg);
    }
    define_on_entry(function, &endangered, &mut walk);
    for operand in function.all_regs_mut() {
        if operand.reg.virt().is_some_and(|reg| endangered.binary_search_by_key(&reg, |it| it.0).is_ok()) {
            operand.flags -= RegFlags::DEAD | RegFlags::KILL;
        }
    }
    // The earlier value and the later one need no longer meet.
    context.analyses.intervals = None;
    let mut live = context.take_intervals(function)?;
    for &(reg, _) in &endangered {
        live.split_components(function, reg);
    }
    Ok(())
}

/// Each variable that is written below an early exit, with the block that the exit leads to. They are sorted.
fn written_below_exits(function: &Function) -> Vec<(VReg, BlockId)> {
    let mut found = Vec::new();
    for &block in function.layout.iter().filter(|&&block| placement::is_entered_early(function, block)) {
        for exit in function.blocks[block].preds.iter().filter_map(|&pred| placement::early_exit(function, pred, block))
        {
            let below = std::iter::successors(function.bundle(exit).last(), |&inst| function.next(inst)).skip(1);
            let defs = below.flat_map(|inst| function.regs(inst)).filter(|operand| operand.is_def());
            found.extend(defs.filter_map(|def| Some((def.reg.virt()?, block))));
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// On some path, the write below the exit may be the first. The copy above it then reads nothing defined, and must say
/// so.
fn define_on_entry(function: &mut Function, carried: &[(VReg, BlockId)], walk: &mut LiveBlocks) {
    let events = Events::new(function);
    for &(reg, block) in carried.chunk_by(|a, b| a.0 == b.0).map(|of_reg| &of_reg[0]) {
        events.walk(function, reg, walk);
        let origin = function.blocks[block].first().expect("it has the copy");
        for &root in walk.live_in() {
            if root == function.layout[0] || function.blocks[root].preds.is_empty() {
                let def = function.create(Opcode::IMPLICIT_DEF, &[Operand::def(reg)], origin);
                function.insert(def, placement::top(function, &MaskChanges::default(), root, false));
            }
        }
    }
}

fn carry(function: &mut Function, block: BlockId, reg: VReg) {
    let (carrier, masks) = (function.clone_vreg(reg), MaskChanges::default());
    let mut origin = None;
    for pred in function.blocks[block].preds.clone() {
        let exit = placement::bottom(function, &masks, (pred, block), false);
        // What the asm itself writes does reach its targets.
        let writer = exit.filter(|&exit| function.mentions(exit, reg).any(|operand| operand.is_def()));
        let Some(near) = exit.or(function.blocks[pred].last()).or(function.blocks[block].first()) else { continue };
        if let Some(writer) = writer {
            let (into, back) = (
                spill_code::copy(function, carrier, (reg.into(), SubIdx::NONE), near),
                spill_code::copy(function, reg, (carrier.into(), SubIdx::NONE), near),
            );
            if function.reads_vreg(writer, reg) {
                function.insert(into, Place::Before(writer));
            }
            for operand in function.mentions_mut(writer, reg) {
                operand.reg = carrier.into();
            }
            function.insert(back, Place::After(writer));
        } else {
            let copy = spill_code::copy(function, carrier, (reg.into(), SubIdx::NONE), near);
            function.insert(copy, Place::before_or_end(exit, pred));
        }
        origin = Some(near);
    }
    let origin = origin.expect("some predecessor has the instruction that leaves early");
    let copy = spill_code::copy(function, reg, (carrier.into(), SubIdx::NONE), origin);
    function.insert(copy, placement::top(function, &masks, block, false));
}
