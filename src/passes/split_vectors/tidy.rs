//! Removing the merges and unmerges that nothing reads any more, and the registers that only they named.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};

use super::code::Code;
use crate::analysis::Dominators;
use crate::mir::{BlockId, Function, InstId, Reg, RegFlags, VReg};

/// What the function had before the pass.
pub struct Input {
    inst_count: usize,
    /// One entry for each register.
    reads: IndexVec<VReg, u32>,
}

impl Input {
    pub fn of(function: &Function) -> Input {
        Input { inst_count: function.inst_count(), reads: count_reads(function) }
    }

    pub fn has(&self, inst: InstId) -> bool {
        inst.index() < self.inst_count
    }
}

/// All blocks, each after those that dominate it.
pub fn defs_first(function: &Function, dominators: &Dominators) -> Vec<BlockId> {
    let unreachable = function.layout.iter().filter(|&&block| !dominators.is_reachable(block));
    dominators.reverse_postorder().iter().chain(unreachable).copied().collect()
}

/// The virtual registers that `inst` defines, or those that it reads.
fn named<'f>(function: &'f Function, inst: InstId, as_def: bool) -> impl Iterator<Item = VReg> + 'f {
    function.regs(inst).filter(move |operand| operand.is_def() == as_def).filter_map(|operand| operand.reg.virt())
}

fn count_reads(function: &Function) -> IndexVec<VReg, u32> {
    let mut reads = index_vec![0; function.vregs.len()];
    for inst in function.all_insts().filter(|&inst| !function[inst].opcode.is_debug()) {
        for reg in named(function, inst, false) {
            reads[reg] += 1;
        }
    }
    reads
}

pub fn run(code: &mut Code, order: &[BlockId], input: &Input) {
    remove_unread(code, order, input);
    if code.function.inst_count() > input.inst_count {
        repair_operands(code.function, input);
    }
}

/// What was dead in the input stays, unless it is wide.
fn remove_unread(code: &mut Code, order: &[BlockId], input: &Input) {
    let mut reads = count_reads(code.function);
    let mut gone = FixedBitSet::with_capacity(reads.len());
    let insts: Vec<_> = order.iter().rev().flat_map(|&block| code.function.insts_rev(block)).collect();
    for inst in insts {
        let results = || named(code.function, inst, true);
        let Some(grouping) = code.grouping(inst).filter(|_| results().all(|reg| reads[reg] == 0)) else { continue };
        if !input.has(inst) || code.is_wide(code.ty(grouping.whole)) || results().any(|reg| input.reads[reg] > 0) {
            gone.extend(results().map(VReg::index));
            for reg in named(code.function, inst, false) {
                reads[reg] -= 1;
            }
            code.function.remove(inst);
        }
    }
    for inst in code.function.all_insts().filter(|&inst| code.function[inst].opcode.is_debug()).collect::<Vec<_>>() {
        let is_gone = |reg: Reg| reg.virt().is_some_and(|reg| gone.contains(reg.index()));
        for operand in code.function.regs_mut(inst).filter(|operand| is_gone(operand.reg)) {
            operand.reg = Reg::None;
        }
    }
}

/// Numbers the new registers that are left in the order of their first mention, and drops stale flags.
fn repair_operands(function: &mut Function, input: &Input) {
    let first_new = VReg::new(input.reads.len());
    let new = function.vregs.split_off(first_new);
    let mut numbers = vec![None; new.len()];
    for inst in function.all_insts().collect::<Vec<_>>() {
        for index in 0..function.ops(inst).len() {
            let Some(mut reg) = function.ops(inst)[index].as_reg().and_then(|operand| operand.reg.virt()) else {
                continue;
            };
            if let Some(position) = reg.index().checked_sub(first_new.index()) {
                reg = *numbers[position].get_or_insert_with(|| function.vregs.push(new.raw[position].clone()));
            }
            let stale =
                if function.vregs[reg].ty.is_some() { RegFlags::KILL | RegFlags::DEAD } else { RegFlags::empty() };
            let operand = function.reg_op_mut(inst, index);
            (operand.reg, operand.flags) = (reg.into(), operand.flags - stale);
        }
    }
}
