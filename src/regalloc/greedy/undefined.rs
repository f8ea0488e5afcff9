//! An `undef` operand is live nowhere, so the matrix does not keep it from an early clobber of its own instruction.

use crate::mir::{Function, InstId, Reg, RegFlags, RegOperand};
use crate::regalloc::{Orders, undefined_reads};
use crate::target::PhysReg;

/// Gives each such operand a new variable with another register. Returns whether there was any.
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
