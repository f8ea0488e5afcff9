//! `init-undef`: gives the undefined inputs of an instruction with an early clobber a value, by `INIT_UNDEF`.
//!
//! An input that holds nothing is live nowhere, so an allocator could let the early clobber overlap it, and some
//! targets reserve that encoding. The pass also gives a tied `$noreg` a register. It expects SSA form.

use index_vec::IndexVec;

use super::dead_lanes;
use crate::mir::{Diagnostic, Function, InstId, Operand, Place, Reg, RegFlags, VReg};
use crate::pass::Context;
use crate::regalloc::lanes::cover;
use crate::regalloc::sole_defs::sole_defs;
use crate::target::{ClassId, Lanes, Opcode, SubIdx};

pub fn run(function: &mut Function, _: &mut Context) -> Result<(), Diagnostic> {
    let is_concerned = |&inst: &InstId| {
        !function[inst].is_inside_bundle()
            && function.regs(inst).any(|operand| {
                operand.is(RegFlags::EARLY_CLOBBER) || operand.reg == Reg::None && operand.tied_to().is_some()
            })
    };
    let insts: Vec<InstId> = function.all_insts().filter(is_concerned).collect();
    if insts.is_empty() {
        return Ok(());
    }
    let defs = sole_defs(function);
    let missing = function.target.tracks_lanes.then(|| dead_lanes::undefined_lanes(function, &defs));
    for inst in insts {
        let has_early_clobber = function.regs(inst).any(|operand| operand.is(RegFlags::EARLY_CLOBBER));
        for index in 0..function.ops(inst).len() {
            let Some(&used) = function.ops(inst)[index].as_reg().filter(|it| it.is_use()) else { continue };
            match (used.reg, used.tied_to()) {
                (Reg::None, Some(def)) => name_passthru(function, inst, def, index),
                (Reg::Virt(reg), None) if has_early_clobber => {
                    initialize(function, (inst, index), reg, defs[reg], missing.as_ref())?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// A new register of `class`, which `opcode` defines just before `inst`.
fn define(function: &mut Function, opcode: Opcode, class: ClassId, inst: InstId) -> VReg {
    let reg = function.new_vreg(class);
    let def = function.create(opcode, &[Operand::def(reg)], inst);
    function.insert(def, Place::Before(inst));
    reg
}

fn name_passthru(function: &mut Function, inst: InstId, def: usize, index: usize) {
    if let Some(class) = function.operand_class(inst, index).filter(|_| function.reg_op(inst, def).reg.virt().is_some())
    {
        function.reg_op_mut(inst, index).reg = define(function, Opcode::IMPLICIT_DEF, class, inst).into();
    }
}

fn initialize(
    function: &mut Function,
    (inst, index): (InstId, usize),
    reg: VReg,
    def: Option<InstId>,
    missing: Option<&IndexVec<VReg, Lanes>>,
) -> Result<(), Diagnostic> {
    let Some(class) = function.class_of(reg) else { return Ok(()) };
    let used = function.reg_op(inst, index);
    let lanes = missing.map_or(Lanes::NONE, |missing| missing[reg]);
    let is_undefined = used.is_undef() || def.is_some_and(|def| function[def].opcode == Opcode::IMPLICIT_DEF);
    if !is_undefined && !lanes.overlaps(function.operand_lanes(reg, used.sub)) {
        return Ok(());
    }
    if function.target.opcode(function.target.opcode_name(Opcode::INIT_UNDEF)).is_none() {
        let version = function.target.label().version;
        return Err(function.error_at(inst, format!("init-undef needs INIT_UNDEF, which LLVM {version} lacks")));
    }
    let filled = match is_undefined {
        true => define(function, Opcode::INIT_UNDEF, class, inst),
        false => fill_lanes(function, inst, (reg, class), lanes),
    };
    let operand = function.reg_op_mut(inst, index);
    (operand.reg, operand.flags) = (filled.into(), operand.flags - RegFlags::UNDEF - RegFlags::KILL);
    Ok(())
}

/// A register with the value of `reg`, in which `lanes` are defined too.
fn fill_lanes(function: &mut Function, inst: InstId, (mut reg, class): (VReg, ClassId), lanes: Lanes) -> VReg {
    let target = function.target;
    for sub in cover(function, class, lanes).unwrap_or_default() {
        let holds_part = |&part: &ClassId| {
            target.is_allocatable_class(part) && target.matching_superclass(class, part, sub) == Some(class)
        };
        let size = |&part: &ClassId| (target.class_bits(part), target.members(part).len());
        let Some(part) = target.all_classes().filter(holds_part).max_by_key(size) else { continue };
        let garbage = define(function, Opcode::INIT_UNDEF, part, inst);
        if sub.is_none() {
            return garbage;
        }
        let (whole, read) = (function.clone_vreg(reg), |reg| Operand::reg(reg, SubIdx::NONE, RegFlags::empty()));
        let operands = [Operand::def(whole), read(reg), read(garbage), Operand::Imm(sub.0.into())];
        let insertion = function.create(Opcode::INSERT_SUBREG, &operands, inst);
        function.insert(insertion, Place::Before(inst));
        reg = whole;
    }
    reg
}
