//! `x86-issue-vzero-upper`: clears the upper halves of the vector registers before control leaves AVX code.
//!
//! SSE code is slow while they hold anything. They are cleared before each call and return that an instruction on a
//! wide register may have come before, unless it passes or preserves such a register.

use index_vec::{IndexVec, index_vec};

use super::{build, require_lowering, units};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Place};
use crate::pass::Context;
use crate::target::{Lowering, PhysReg, Props};

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let lowering = require_lowering(function, context)?;
    let Some((clearing, mut wide)) = lowering.upper_clearing() else { return Ok(()) };
    wide.sort();
    let mut starts_dirty: IndexVec<BlockId, bool> = index_vec![false; function.blocks.len()];
    if let Some(&entry) = function.layout.first() {
        starts_dirty[entry] = function.live_ins.iter().any(|(reg, _)| wide.contains(reg));
    }
    let mut exits = Vec::new();
    let mut pending = function.layout.clone();
    while let Some(block) = pending.pop() {
        if ends_dirty(function, &lowering, &wide, (block, starts_dirty[block]), &mut exits) {
            let successors = function.blocks[block].succs.iter();
            pending.extend(successors.filter(|&&next| !std::mem::replace(&mut starts_dirty[next], true)));
        }
    }
    exits.sort();
    exits.dedup();
    for exit in exits {
        // Nothing may stand between two terminators.
        let is_terminator = function.desc(exit).is(Props::TERMINATOR);
        let first = function.first_terminator(function.parent(exit)).filter(|_| is_terminator).unwrap_or(exit);
        if first == exit && !is_conditional(function, exit) {
            build::insert(function, &clearing, exit, Place::Before(exit));
        }
    }
    Ok(())
}

/// A conditional tail call, after which wide registers may still be needed.
fn is_conditional(function: &Function, inst: InstId) -> bool {
    function.desc(inst).is(Props::TERMINATOR) && !function.desc(inst).is(Props::BARRIER)
}

/// Follows one block, and adds the calls and returns that need clearing to `exits`.
fn ends_dirty(
    function: &Function,
    lowering: &Lowering,
    wide: &[PhysReg],
    (block, mut is_dirty): (BlockId, bool),
    exits: &mut Vec<InstId>,
) -> bool {
    for inst in function.insts(block).filter(|&inst| !function[inst].opcode.is_debug()) {
        let (desc, mask) = (function.desc(inst), units::mask(function, inst));
        let keeps_wide = mask.is_some_and(|mask| wide.iter().any(|reg| reg.is_in(mask)));
        if keeps_wide || units::named(function, inst).any(|reg| wide.binary_search(&reg).is_ok()) {
            is_dirty = !lowering.clears_uppers(function[inst].opcode);
        } else if mask.is_some() || desc.is(Props::RETURN) {
            exits.extend(is_dirty.then_some(inst));
            is_dirty &= is_conditional(function, inst);
        }
    }
    is_dirty
}
