//! Writing the chosen registers into the operands of a site.

use smallvec::SmallVec;

use super::site::{At, Need, Site};
use super::state::State;
use crate::mir::{Diagnostic, Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::regalloc::{Orders, shortage, undefined_reads};
use crate::target::{Opcode, PhysReg, Props, SubIdx};

/// `state` is that above the site.
pub fn rewrite(function: &mut Function, orders: &Orders, state: &State, site: &Site) -> Result<(), Diagnostic> {
    if is_whole(function, site.head) {
        flag_ends(function.ops_mut(site.head), site);
    }
    rewrite_members(function, orders, state, site)
}

/// Whether the operands of `head` speak for all of its site.
#[inline]
pub fn is_whole(function: &Function, head: InstId) -> bool {
    !function[head].is_bundled() || function[head].opcode == Opcode::BUNDLE
}

/// Sets the kill and dead flags among `ops`, which are those of the head.
fn flag_ends(ops: &mut [Operand], site: &Site) {
    let mut set = |(inst, index): At, flag| {
        if let Some(Operand::Reg(operand)) = ops.get_mut(index as usize).filter(|_| inst == site.head) {
            operand.flags |= flag;
        }
    };
    for write in site.writes.iter().filter(|write| write.is_end) {
        set(write.at, RegFlags::DEAD);
    }
    for read in site.reads.iter().filter(|read| read.is_end) {
        set(read.at, RegFlags::KILL);
    }
    for need in site.needs.iter().filter(|need| !need.ending.is_empty()) {
        if let Some(at) = if need.ending == RegFlags::DEAD { need.first_def } else { need.first_read } {
            set(at, need.ending);
        }
    }
}

/// Rewrites the operands of a plain instruction, which are given with the registers that hold all of their values.
pub fn rewrite_parts(function: &mut Function, inst: InstId, places: impl Iterator<Item = (usize, PhysReg)>) {
    let mut killed = SmallVec::<[PhysReg; 2]>::new();
    for (index, whole) in places {
        let operand = function.reg_op(inst, index);
        let part = function.target.subreg(whole, operand.sub);
        set_register(function, (inst, index), part.expect("every register of the class has the subregister"));
        if operand.sub.is_some() && operand.is(RegFlags::KILL) {
            killed.push(whole);
        }
    }
    for whole in killed {
        name_whole(function, inst, whole, RegFlags::KILL);
    }
}

fn rewrite_members(function: &mut Function, orders: &Orders, state: &State, site: &Site) -> Result<(), Diagnostic> {
    let members: SmallVec<[InstId; 2]> = function.bundle(site.head).collect();
    for inst in members.into_iter().filter(|_| !site.needs.is_empty()) {
        if function[inst].opcode.is_debug() {
            continue;
        }
        // Where an operand names a part, but its flags speak of the whole register.
        let mut wholes = SmallVec::<[(PhysReg, RegFlags); 2]>::new();
        for index in 0..function.ops(inst).len() {
            let Some(&operand) = function.ops(inst)[index].as_reg() else { continue };
            let Some(need) = operand.reg.virt().and_then(|reg| site.need(reg)) else { continue };
            let is_tied_undef = operand.is_use() && operand.is_undef() && operand.tied_to().is_some();
            let def = operand.tied_to().filter(|_| is_tied_undef).map(|def| function.reg_op(inst, def).reg);
            let whole = place_of(need, &operand).or_else(|| undefined_place(function, orders, state, site, need));
            let whole = whole.ok_or_else(|| shortage(function, inst, need.class, orders, |_| String::new()))?;
            let part = def.and_then(Reg::phys).or(function.target.subreg(whole, operand.sub));
            set_register(function, (inst, index), part.expect("every register of the class has the subregister"));
            if operand.sub.is_some() && operand.is(RegFlags::KILL) && need.first_def.is_some() && need.is_updated() {
                function.reg_op_mut(inst, index).flags -= RegFlags::KILL;
            } else if operand.sub.is_some() && operand.is(RegFlags::KILL) && operand.reads() {
                wholes.push((whole, RegFlags::KILL));
            } else if operand.sub.is_some() && operand.is_def() && operand.is_undef() {
                wholes.push((whole, operand.flags & (RegFlags::DEF | RegFlags::DEAD)));
            }
        }
        for (whole, flags) in wholes {
            name_whole(function, inst, whole, flags);
        }
    }
    Ok(())
}

fn place_of(need: &Need, operand: &RegOperand) -> Option<PhysReg> {
    if operand.is_def() || operand.is(RegFlags::INTERNAL) { need.output } else { need.input }
}

/// A register for a use that reads nothing. Any will do that is not written early.
fn undefined_place(function: &Function, orders: &Orders, state: &State, site: &Site, need: &Need) -> Option<PhysReg> {
    let is_tied = need.first_def.is_some_and(|(inst, index)| function.reg_op(inst, index as usize).tied_to().is_some());
    let values = site.needs.iter().filter(|other| other.is_early).filter_map(|other| other.output);
    let early = site.writes.iter().filter(|write| write.is_early).map(|write| write.reg).chain(values);
    let own = need.output.filter(|_| is_tied).into_iter().chain(state.value(need.reg).place);
    undefined_reads::choose(function, orders, need.class, own, early)
}

/// Puts `reg` in the place of a virtual register and its subregister index.
pub fn set_register(function: &mut Function, (inst, index): (InstId, usize), reg: PhysReg) {
    let desc = function.desc(inst);
    let operand = function.reg_op_mut(inst, index);
    let pinned = if operand.is_def() { Props::EXTRA_DEF_CONSTRAINTS } else { Props::EXTRA_SOURCE_CONSTRAINTS };
    (operand.reg, operand.sub) = (reg.into(), SubIdx::NONE);
    operand.flags.set(RegFlags::RENAMABLE, !desc.is(pinned));
}

/// Makes `inst` kill or define all of `whole`. A kill or dead flag moves there from its parts.
fn name_whole(function: &mut Function, inst: InstId, whole: PhysReg, flags: RegFlags) {
    let (target, end) = (function.target.target, flags - RegFlags::DEF);
    let mut is_named = false;
    for index in 0..function.ops(inst).len() {
        let Some(&operand) = function.ops(inst)[index].as_reg() else { continue };
        let is_alike =
            if flags.contains(RegFlags::DEF) { operand.is_def() } else { operand.is_use() && operand.reads() };
        let Some(reg) = operand.reg.phys().filter(|&reg| is_alike && target.covers(whole, reg)) else { continue };
        if reg == whole {
            is_named = true;
            function.reg_op_mut(inst, index).flags |= end;
        } else {
            function.reg_op_mut(inst, index).flags -= end;
        }
    }
    if !is_named {
        function.push_op(inst, Operand::reg(whole, SubIdx::NONE, flags | RegFlags::IMPLICIT));
    }
}
