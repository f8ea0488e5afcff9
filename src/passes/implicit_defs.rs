//! `processimpdefs`: replaces each `IMPLICIT_DEF` by `undef` flags on what reads it.
//!
//! A copy or phi of nothing but undefined values is itself undefined. The pass expects SSA form, and leaves alone
//! a virtual register with several defs.

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

use crate::mir::{Diagnostic, Function, InstId, Operand, Reg, RegFlags, VReg};
use crate::pass::Context;
use crate::regalloc::sole_defs::sole_defs;
use crate::target::{Opcode, PhysReg, Unit};

pub fn run(function: &mut Function, _: &mut Context) -> Result<(), Diagnostic> {
    let seeds: Vec<InstId> =
        function.all_insts().filter(|&inst| function[inst].opcode == Opcode::IMPLICIT_DEF).collect();
    if seeds.is_empty() {
        return Ok(());
    }
    let (insts, regs) = undefined(function, seeds);
    for inst in (0..function.inst_count()).map(InstId::new) {
        let is_debug = function[inst].opcode.is_debug();
        for operand in function.regs_mut(inst).filter(|operand| operand.is_use() && !is_debug) {
            if operand.reg.virt().is_some_and(|reg| regs.contains(reg.index())) {
                operand.flags |= RegFlags::UNDEF;
            }
        }
    }
    for inst in insts {
        let def = function.reg_op(inst, 0);
        function[inst].opcode = Opcode::IMPLICIT_DEF;
        function.set_ops(inst, &[Operand::reg(def.reg, def.sub, def.flags)]);
        if def.reg.phys().is_none_or(|reg| flag_physical_reads(function, inst, reg)) {
            function.remove(inst);
        }
    }
    Ok(())
}

fn only_moves_values(opcode: Opcode) -> bool {
    opcode.is_copy_like() || opcode.is_phi() || matches!(opcode, Opcode::INSERT_SUBREG | Opcode::REG_SEQUENCE)
}

/// The instructions whose one result is undefined, and the virtual registers among those results.
fn undefined(function: &Function, mut pending: Vec<InstId>) -> (Vec<InstId>, FixedBitSet) {
    let defs = sole_defs(function);
    let mut defined_inputs = vec![0_u32; function.inst_count()];
    let mut moves: Vec<(VReg, InstId, u32)> = Vec::new();
    for inst in function.all_insts().filter(|&inst| only_moves_values(function[inst].opcode)) {
        for operand in function.regs(inst).filter(|operand| operand.is_use()) {
            let weight = u32::from(!operand.is_undef());
            defined_inputs[inst.index()] += weight;
            moves.extend(operand.reg.virt().map(|reg| (reg, inst, weight)));
        }
    }
    moves.sort_unstable();
    let (mut insts, mut regs) = (Vec::new(), FixedBitSet::with_capacity(function.vregs.len()));
    let mut seen = FixedBitSet::with_capacity(function.inst_count());
    while let Some(inst) = pending.pop() {
        let result = function.reg_op(inst, 0).reg;
        let has_other_defs = function.regs(inst).skip(1).any(|operand| operand.is_def());
        let is_bundled = function.bundle(function.bundle_head(inst)).nth(1).is_some();
        if has_other_defs || is_bundled || result.virt().is_some_and(|reg| defs[reg].is_none()) {
            continue;
        }
        insts.push(inst);
        let Reg::Virt(reg) = result else { continue };
        regs.insert(reg.index());
        let first = moves.partition_point(|&(source, ..)| source < reg);
        for &(_, user, weight) in moves[first..].iter().take_while(|&&(source, ..)| source == reg) {
            defined_inputs[user.index()] -= weight;
            if defined_inputs[user.index()] == 0 && !seen.put(user.index()) {
                pending.push(user);
            }
        }
    }
    (insts, regs)
}

/// Flags the reads of what `def` leaves in `reg`. Returns whether `def` can go: the block does something with
/// `reg`, no operand mixes it with defined bits, and no successor expects it.
fn flag_physical_reads(function: &mut Function, def: InstId, reg: PhysReg) -> bool {
    let target = function.target.target;
    let mut undefined: SmallVec<[Unit; 8]> = target.units(reg).collect();
    let (mut cursor, mut is_touched) = (function.next(def), false);
    while let Some(inst) = cursor.filter(|_| !undefined.is_empty()) {
        cursor = function.next(inst);
        if function[inst].opcode.is_debug() {
            continue;
        }
        for operand in function.regs_mut(inst) {
            let Some(named) = operand.reg.phys() else { continue };
            let mut units = target.units(named).map(|unit| undefined.contains(&unit));
            if !units.clone().any(|is_undefined| is_undefined) {
                continue;
            }
            is_touched = true;
            if operand.is_use() && !operand.is_undef() {
                if !units.all(|is_undefined| is_undefined) {
                    return false;
                }
                operand.flags |= RegFlags::UNDEF;
            }
        }
        for operand in function.ops(inst) {
            match operand {
                Operand::RegMask(mask) if is_touched && !reg.is_in(function.mask(*mask)) => undefined.clear(),
                Operand::Reg(op) if op.is_def() => {
                    undefined
                        .retain(|unit| !op.reg.phys().is_some_and(|reg| target.units(reg).any(|own| own == *unit)));
                }
                _ => {}
            }
        }
    }
    let expected = function.blocks[function.parent(def)].succs.iter().flat_map(|&next| &function.blocks[next].live_ins);
    is_touched && !expected.flat_map(|&(live, _)| target.units(live)).any(|unit| undefined.contains(&unit))
}
