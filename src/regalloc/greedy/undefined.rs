//! What is undefined is live nowhere, so the matrix knows nothing of it. Two cases need care all the same.

use super::lanes;
use super::variables::Variables;
use crate::mir::{Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::regalloc::{Orders, undefined_reads};
use crate::target::{Lanes, Opcode, PhysReg};

/// The copies that read lanes which are not live.
pub fn partial_copies(function: &Function, variables: &Variables) -> Vec<InstId> {
    let mut copies = Vec::new();
    for (reg, variable) in variables.all.iter_enumerated().filter(|(_, variable)| !variable.shape.lanes.is_empty()) {
        for access in variables.of(reg).iter().filter(|access| function[access.inst].opcode == Opcode::COPY) {
            let live = lanes::live_groups(variable, access.at, Lanes::ALL).fold(Lanes::NONE, |all, lanes| all | lanes);
            if !live.contains(lanes::lanes_read(function, reg, access)) {
                copies.push(access.inst);
            }
        }
    }
    copies
}

/// Such a copy defines those lanes of its destination, and spill code may read them alone. If it moves nothing, the
/// rewriter would delete the only def that they have. With a further operand it leaves a `KILL`.
pub fn keep_as_defs(function: &mut Function, partial_copies: &[InstId]) {
    for &copy in partial_copies {
        if !function.is_placed(copy) || function.ops(copy).len() != 2 || function.reg_op(copy, 1).is_undef() {
            continue;
        }
        let mut source = function.reg_op(copy, 1);
        if assigned(function, &function.reg_op(copy, 0)) == assigned(function, &source) {
            source.flags = RegFlags::IMPLICIT;
            function.push_op(copy, Operand::Reg(source));
        }
    }
}

/// Gives each `undef` operand that shares a register with an early clobber of its instruction a new variable with
/// another. Returns whether there was any.
pub fn keep_from_early_clobbers(function: &mut Function, orders: &Orders) -> bool {
    let is_early = |operand: &RegOperand| operand.is(RegFlags::EARLY_CLOBBER);
    if !function.all_regs().any(is_early) {
        return false;
    }
    let insts: Vec<InstId> = function.all_insts().filter(|&inst| function.regs(inst).any(is_early)).collect();
    let count = function.vregs.len();
    for inst in insts {
        let early: Vec<PhysReg> =
            function.regs(inst).filter(|def| is_early(def)).filter_map(|def| assigned(function, def)).collect();
        for index in 0..function.ops(inst).len() {
            let Some(&operand) = function.ops(inst)[index].as_reg() else { continue };
            let Some(reg) = operand.reg.virt().filter(|_| undefined_reads::is_free_to_choose(&operand)) else {
                continue;
            };
            let is_hit = |own: PhysReg| early.iter().any(|&written| function.target.overlap(written, own));
            let Some(class) = function.class_of(reg).filter(|_| assigned(function, &operand).is_some_and(is_hit))
            else {
                continue;
            };
            let other = function.clone_vreg(reg);
            let chosen = undefined_reads::choose(function, orders, class, std::iter::empty(), early.iter().copied());
            function.vregs[other].hint = chosen.map_or(function.vregs[reg].hint, Reg::from);
            for same in function.mentions_mut(inst, reg).filter(|same| undefined_reads::is_free_to_choose(same)) {
                same.reg = other.into();
            }
        }
    }
    function.vregs.len() > count
}

fn assigned(function: &Function, operand: &RegOperand) -> Option<PhysReg> {
    let Reg::Virt(reg) = operand.reg else { return operand.reg.phys() };
    function.target.subreg(function.vregs[reg].hint.phys()?, operand.sub)
}
