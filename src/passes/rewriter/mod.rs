//! `virtregrewriter`: puts each virtual register's `preferred-register` in its place.
//!
//! It needs the assignment that `greedy` records, and checks one that comes from a file. It adds live-ins and kill flags, takes bundles of
//! copies apart, and deletes the copies that move nothing.

mod copies;
mod liveness;
mod operands;

use super::{Context, greedy};
use crate::mir::{Diagnostic, Function, InstId, Properties};

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut live = match context.previous_pass {
        "greedy" => context.take_intervals(function)?,
        _ => greedy::checked_intervals(function, context)?,
    };
    liveness::add_kill_flags(function, &mut live);
    liveness::add_live_ins(function, &live);
    let insts: Vec<InstId> = function.all_insts().collect();
    insts.iter().for_each(|&inst| copies::keep_as_def(function, &live, inst));
    let mut lost = Vec::new();
    for &inst in &insts {
        match function[inst].opcode.is_debug() {
            true => lost.extend(operands::rewrite_debug(function, &live, inst)),
            false => operands::rewrite(function, &live, inst),
        }
    }
    for &inst in &insts {
        copies::unbundle(function, inst)?;
    }
    insts.into_iter().for_each(|inst| copies::drop_identity(function, inst));
    lost.into_iter().for_each(|inst| function.remove(inst));
    function.vregs.clear();
    function.live_ins.iter_mut().for_each(|(_, copy)| *copy = None);
    function.properties = (function.properties - Properties::IS_SSA) | Properties::NO_VREGS;
    Ok(())
}
