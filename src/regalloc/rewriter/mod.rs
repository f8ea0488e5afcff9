//! `virtregrewriter`: puts each virtual register's `preferred-register` in its place.
//!
//! It needs the assignment that `greedy` records, and checks one that comes from a file. It adds live-ins and kill
//! flags, takes bundles of copies apart, and deletes the copies that move nothing.

mod copies;
mod liveness;
mod operands;
mod walk;

use rustc_hash::FxHashMap;
use walk::Walk;

use super::{greedy, live_ins, round};
use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, InstId, Properties, Reg, VReg};
use crate::pass::Context;
use crate::target::PhysReg;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if round::is_idle(function, context.tuning) {
        return Ok(());
    }
    if context.tuning.round.is_some() {
        let due = round::due(function, context.tuning);
        let assigned = due.ones().map(VReg::new).filter_map(|reg| Some((reg, function.vregs[reg].hint.phys()?)));
        let assigned: FxHashMap<VReg, PhysReg> = assigned.collect();
        let live = context.take_intervals(function)?;
        return rewrite_some(function, live, &assigned);
    }
    if !context.analyses.is_assigned {
        context.analyses.intervals = Some(greedy::checked_intervals(function, context)?);
    } else if context.decisions.is_tracing {
        context.analyses.intervals = Some(context.take_intervals(function)?);
    }
    rewrite(function, context)
}

/// For an assignment that is known to have no overlap.
pub fn rewrite(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    match Walk::new(function) {
        Some(walk) => walk.rewrite(function),
        None => {
            let live = context.take_intervals(function)?;
            rewrite_by_intervals(function, live, &|_| true)?;
        }
    }
    function.vregs.clear();
    for (_, copy) in function.live_ins.iter_mut() {
        *copy = None;
    }
    function.properties = (function.properties - Properties::IS_SSA) | Properties::NO_VREGS;
    Ok(())
}

/// Ends a round that has given registers to some variables, and leaves the others as they are.
pub(super) fn rewrite_some(
    function: &mut Function,
    live: LiveIntervals,
    assigned: &FxHashMap<VReg, PhysReg>,
) -> Result<(), Diagnostic> {
    let hints: Vec<Reg> = function.vregs.iter().map(|info| info.hint).collect();
    for (reg, info) in function.vregs.iter_mut_enumerated() {
        info.hint = assigned.get(&reg).map_or(Reg::None, |&own| own.into());
    }
    rewrite_by_intervals(function, live, &|reg| assigned.contains_key(&reg))?;
    for (info, hint) in function.vregs.iter_mut().zip(hints) {
        info.hint = hint.virt().and_then(|reg| assigned.get(&reg)).map_or(hint, |&own| own.into());
    }
    Ok(())
}

/// Debug operands that `is_due` rejects are left for a later round.
fn rewrite_by_intervals(
    function: &mut Function,
    mut live: LiveIntervals,
    is_due: &dyn Fn(VReg) -> bool,
) -> Result<(), Diagnostic> {
    liveness::add_kill_flags(function, &mut live);
    liveness::add_live_ins(function, &live);
    let insts: Vec<InstId> = function.all_insts().collect();
    for &inst in insts.iter() {
        copies::keep_as_def(function, &live, inst);
    }
    let mut lost = Vec::new();
    for &inst in &insts {
        if function[inst].opcode.is_debug() {
            let slot = live.slots.before(function, inst);
            let is_there = |function: &Function, reg, sub| liveness::is_there(function, &live, slot, reg, sub);
            lost.extend(operands::rewrite_debug(function, inst, is_due, is_there));
        } else {
            operands::rewrite(function, inst, |reg| Some(live[reg].live_lanes(live.slots.get(inst)?)));
        }
    }
    for &inst in &insts {
        copies::unbundle(function, inst)?;
    }
    let mut has_stale_live_ins = false;
    for inst in insts {
        has_stale_live_ins |= copies::drop_identity(function, inst);
    }
    if has_stale_live_ins {
        live_ins::drop_unread(function);
    }
    for inst in lost {
        function.remove(inst);
    }
    Ok(())
}
