//! Intervals take every edge to leave at the end of its block. So if a variable is written again below a call or an
//! `asm goto`, they miss that the landing pad or the target reads its earlier value. That value gets a variable of its
//! own, which nothing writes there.

use crate::analysis::live::LiveIntervals;
use crate::mir::{BlockId, Function, Place, VReg};
use crate::passes::allocation::execution_mask::MaskChanges;
use crate::passes::allocation::{placement, spill_code};
use crate::target::SubIdx;

/// Returns whether it changed the function.
pub fn protect(function: &mut Function, live: &LiveIntervals) -> bool {
    let mut endangered: Vec<(BlockId, VReg)> = Vec::new();
    for &block in function.layout.iter().filter(|&&block| placement::is_entered_early(function, block)) {
        for exit in function.blocks[block].preds.iter().filter_map(|&pred| placement::early_exit(function, pred, block))
        {
            let below = std::iter::successors(function.bundle(exit).last(), |&inst| function.next(inst)).skip(1);
            for def in below.flat_map(|inst| function.regs(inst)).filter(|operand| operand.is_def()) {
                let Some(reg) = def.reg.virt() else { continue };
                let range = &live[reg].main;
                if range.is_live_at(live.slots.start(block)) && range.used_values().nth(1).is_some() {
                    endangered.push((block, reg));
                }
            }
        }
    }
    endangered.sort_unstable();
    endangered.dedup();
    for &(block, reg) in &endangered {
        carry(function, block, reg);
    }
    !endangered.is_empty()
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
            function.mentions_mut(writer, reg).for_each(|operand| operand.reg = carrier.into());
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
