//! `machine-cp`: removes copies between physical registers, within each block.
//!
//! Three sweeps do it. The first makes an instruction write its result where a copy would take it. The second reads
//! a copy's source in the place of its destination, and drops copies of what is there already. The third drops the
//! copies that nothing reads any more. Only `renamable` operands change.

mod forward;
mod retarget;
pub mod sink;

use rustc_hash::{FxHashMap, FxHashSet};

use super::require_allocated;
use super::units::{self, Units};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Properties, Reg, RegFlags};
use crate::pass::{Context, Decisions};
use crate::regalloc::execution_mask::MaskChanges;
use crate::target::{Opcode, PhysReg};

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    require_allocated(function, context)?;
    if function.optnone {
        return Ok(());
    }
    let (mut forwarder, mut live) = (forward::Forwarder::new(function), Units::new(function));
    // A copy before such a change and a read after it are not of the same lanes.
    let masked: FxHashSet<BlockId> = MaskChanges::new(function).stray.iter().map(|&it| function.parent(it)).collect();
    for block in function.layout.clone().into_iter().filter(|block| !masked.contains(block)) {
        let has_copy = function.insts(block).any(|inst| function[inst].opcode == Opcode::COPY);
        if has_copy && !function.insts(block).any(|inst| function[inst].is_inside_bundle()) {
            retarget::sweep(function, &mut context.decisions, block);
            forwarder.sweep(function, &mut context.decisions, block);
            if function.is(Properties::TRACKS_LIVENESS) || function.blocks[block].succs.is_empty() {
                drop_unread(function, &mut context.decisions, block, &mut live);
            }
        }
    }
    Ok(())
}

/// The destination and the source, if `inst` copies a register to another that shares no part with it.
fn as_copy(function: &Function, inst: InstId) -> Option<(PhysReg, PhysReg)> {
    if function[inst].opcode != Opcode::COPY {
        return None;
    }
    let (to, from) = (function.reg_op(inst, 0).reg.phys()?, function.reg_op(inst, 1).reg.phys()?);
    (!function.target.overlap(to, from)).then_some((to, from))
}

/// Whether operand `index` may name `reg` in the place of its own register.
fn may_rename(function: &Function, inst: InstId, index: usize, reg: PhysReg) -> bool {
    let (target, operand) = (&function.target, function.reg_op(inst, index));
    let Some(old) = operand.reg.phys().filter(|_| operand.is(RegFlags::RENAMABLE)) else { return false };
    let is_implied = || {
        let mut implied = function.regs(inst).filter(|other| other.is_implicit() && other.is_def() == operand.is_def());
        implied.any(|other| other.reg.phys().is_some_and(|other| target.overlap(other, old)))
    };
    if operand.is(RegFlags::IMPLICIT | RegFlags::UNDEF) || operand.tied_to().is_some() || is_implied() {
        return false;
    }
    // A class may hold registers that cannot meet in one instruction, as x86's high bytes show.
    let is_low = |reg: PhysReg| target.pieces(reg).iter().all(|piece| piece.start == 0);
    if function[inst].opcode != Opcode::COPY {
        return is_low(reg)
            && function.operand_class(inst, index).is_some_and(|class| target.class_contains(class, reg));
    }
    function.reg_op(inst, 1 - index).reg.phys().is_some_and(|other| {
        let mut classes = target.all_classes().filter(|&class| target.is_allocatable_class(class));
        is_low(other)
            && is_low(reg)
            && classes.any(|class| target.class_contains(class, reg) && target.class_contains(class, other))
    })
}

fn drop_unread(function: &mut Function, decisions: &mut Decisions, block: BlockId, live: &mut Units) {
    live.start_at_end(function, block);
    // The debug values further on, by the register that they name, while nothing in between writes it.
    let mut observers: FxHashMap<PhysReg, Vec<InstId>> = FxHashMap::default();
    let mut cursor = function.blocks[block].last();
    while let Some(inst) = cursor {
        cursor = function.previous(inst);
        if function[inst].opcode.is_debug() {
            for reg in units::named(function, inst) {
                observers.entry(reg).or_default().push(inst);
            }
            continue;
        }
        let is_unread = |reg: PhysReg| !live.overlaps(reg) && !function.reserved.contains(reg);
        let dead = as_copy(function, inst).filter(|_| units::written(function, inst).all(is_unread));
        let reason = || "nothing reads the copy".to_string();
        if let Some((to, from)) = dead.filter(|_| decisions.allows_because(function, "erase", inst, None, reason)) {
            for observer in observers.remove(&to).unwrap_or_default() {
                for op in function.regs_mut(observer).filter(|op| op.reg == Reg::Phys(to)) {
                    op.reg = from.into();
                }
                observers.entry(from).or_default().push(observer);
            }
            function.remove(inst);
            continue;
        }
        observers.retain(|&reg, _| !units::changes(function, inst, reg));
        live.step_back(function, inst);
    }
}
