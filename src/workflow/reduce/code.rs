//! Edits of instructions and their operands. Branches are left to `flow`.

use super::flow::is_branch;
use super::steps::Picker;
use crate::ir::words;
use crate::mir::{Function, InstFlags, InstId, Operand, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Opcode, Props};

pub fn remove_bundle(function: &mut Function, head: InstId) {
    for inst in function.bundle(head).collect::<Vec<_>>() {
        function.remove(inst);
    }
}

pub fn all(function: &Function) -> Vec<InstId> {
    function.all_insts().collect()
}

/// The instructions that are in no bundle and that the edges do not rely on.
fn free_standing<'f>(function: &'f Function) -> impl Iterator<Item = InstId> + 'f {
    let is_alone = |inst: InstId| !function[inst].is_inside_bundle() && function.bundle(inst).nth(1).is_none();
    function.all_insts().filter(move |&inst| is_alone(inst) && !is_branch(function, inst))
}

/// A bundle is one item.
pub fn instructions(function: &mut Function, picker: &mut Picker) {
    let heads = function.layout.iter().flat_map(|&block| function.heads(block));
    let chosen = picker.among(heads.filter(|&head| !is_branch(function, head)));
    for head in chosen {
        remove_bundle(function, head);
    }
}

/// Replaces an instruction that has one result by `IMPLICIT_DEF`, which keeps that live and frees the inputs.
pub fn operations(function: &mut Function, picker: &mut Picker) {
    let result = |inst: InstId| {
        let mut defs = function.regs(inst).filter(|def| def.is_def() && !def.is_implicit() && def.reg != Reg::None);
        let (def, opcode) = (*defs.next()?, function[inst].opcode);
        let is_pinned = opcode.is_phi() || function.desc(inst).is(Props::TERMINATOR);
        let is_new = !matches!(opcode, Opcode::IMPLICIT_DEF | Opcode::G_IMPLICIT_DEF);
        (is_new && !is_pinned && defs.next().is_none()).then_some((inst, def))
    };
    for (inst, def) in picker.among(free_standing(function).filter_map(result)) {
        function[inst].opcode = function.declaration_of(def.reg);
        function[inst].flags = InstFlags::empty();
        function.set_ops(inst, &[Operand::reg(def.reg, def.sub, def.flags - RegFlags::EARLY_CLOBBER)]);
        function.set_mem_operands(inst, []);
    }
}

/// Deletes a whole copy between virtual registers, and gives both one name, in a class that suits both.
pub fn copies(function: &mut Function, picker: &mut Picker) {
    let pair = |function: &Function, inst: InstId| {
        let [to, from] = [0, 1].map(|index| function.reg_op(inst, index).reg.virt());
        let (to, from) = to.zip(from)?;
        Some((to, from, function.target.common_subclass(function.class_of(to)?, function.class_of(from)?)?))
    };
    let joinable =
        free_standing(function).filter(|&inst| function.is_full_copy(inst) && pair(function, inst).is_some());
    let (chosen, mut names) = (picker.among(joinable), Vec::from_iter(function.vregs.indices()));
    let rename = |names: &[VReg], operand: &mut RegOperand| {
        while let Some(reg) = operand.reg.virt().filter(|reg| names[reg.index()] != *reg) {
            operand.reg = names[reg.index()].into();
        }
    };
    for &copy in &chosen {
        for operand in function.regs_mut(copy) {
            rename(&names, operand);
        }
        if let Some((to, from, class)) = pair(function, copy) {
            names[to.index()] = from;
            function.set_class(from, class);
            function.remove(copy);
        }
    }
    for inst in all(function).into_iter().filter(|_| !chosen.is_empty()) {
        for operand in function.regs_mut(inst) {
            rename(&names, operand);
        }
    }
}

/// Those that the opcode does not demand, such as the arguments of a call.
pub fn implicit_operands(function: &mut Function, picker: &mut Picker) {
    for inst in free_standing(function).filter(|&inst| !function[inst].opcode.is_inline_asm()).collect::<Vec<_>>() {
        let (target, desc) = (function.target, function.desc(inst));
        let defs = desc.implicit_defs().iter().map(|&reg| (reg, true));
        let mut demanded: Vec<_> = defs.chain(desc.implicit_uses().iter().map(|&reg| (reg, false))).collect();
        let is_spare = |&index: &usize| {
            let Some(operand) = function.ops(inst)[index].as_reg().filter(|operand| operand.is_implicit()) else {
                return false;
            };
            let is_it = |&(reg, is_def): &(_, bool)| {
                is_def == operand.is_def() && operand.reg.phys().is_some_and(|named| target.overlap(named, reg))
            };
            demanded.iter().position(is_it).map(|position| demanded.swap_remove(position)).is_none()
        };
        let chosen = picker.among((0..function.ops(inst).len()).filter(is_spare));
        for index in chosen.into_iter().rev() {
            function.remove_op(inst, index);
        }
    }
}

/// Marks a read of a virtual register `undef`, after which its def may go.
pub fn reads(function: &mut Function, picker: &mut Picker) {
    for inst in all(function).into_iter().filter(|&inst| !function[inst].opcode.is_debug()).collect::<Vec<_>>() {
        for index in 0..function.ops(inst).len() {
            let read = function.ops(inst)[index].as_reg().filter(|operand| operand.reads());
            if read.and_then(|read| read.reg.virt()).is_some_and(|reg| !function.is_generic(reg)) && picker.takes() {
                let operand = function.reg_op_mut(inst, index);
                operand.flags = (operand.flags - RegFlags::KILL) | RegFlags::UNDEF;
            }
        }
    }
}

/// All of a function's are one item. Each that stays ends its value there, whatever moves later.
pub fn kill_flags(function: &mut Function, picker: &mut Picker) {
    let has_kill = function.all_insts().any(|inst| function.regs(inst).any(|operand| operand.is(RegFlags::KILL)));
    if has_kill && picker.takes() {
        for inst in all(function) {
            for operand in function.regs_mut(inst) {
                operand.flags -= RegFlags::KILL;
            }
        }
    }
}

/// What an instruction says of itself: memory operands, flags, a debug location, symbols, and kills.
pub fn annotations(function: &mut Function, picker: &mut Picker) {
    for inst in all(function) {
        let is_generic = function.desc(inst).is(Props::GENERIC);
        if !function.mem_operands(inst).is_empty() && !is_generic && picker.takes() {
            function.set_mem_operands(inst, []);
        }
        let data = &mut function[inst];
        let bundling = data.flags & (InstFlags::BUNDLED_WITH_PREVIOUS | InstFlags::BUNDLED_WITH_NEXT);
        picker.resets(&mut data.flags, bundling);
        picker.resets(&mut data.annotations, None);
        if !data.opcode.is_debug() {
            picker.resets(&mut data.debug_location, None);
        }
        for operand in function.regs_mut(inst) {
            let plain = operand.flags - RegFlags::KILL - RegFlags::RENAMABLE;
            picker.resets(&mut operand.flags, plain);
        }
    }
}

/// Zero takes the place of an entry of the constant pool, and of a number that is moved or compared.
/// Other immediates are encodings, of which LLVM's verifier accepts only some.
pub fn constants(function: &mut Function, picker: &mut Picker) {
    for constant in function.tables.constants.iter_mut().filter(|constant| !constant.is_target_specific) {
        let zero = format!("{} zeroinitializer", words(&constant.value).next().unwrap_or(""));
        if zero.len() < constant.value.len() && !zero.starts_with("ptr") && picker.takes() {
            constant.value = zero.into();
        }
    }
    let takes_numbers =
        |&inst: &InstId| function.desc(inst).is(Props::MOVE_IMMEDIATE | Props::COMPARE) && !function.may_load(inst);
    for inst in function.all_insts().filter(takes_numbers).collect::<Vec<_>>() {
        let long = function.ops_mut(inst).iter_mut().filter(|op| op.as_imm().is_some_and(|it| !(0..10).contains(&it)));
        for operand in picker.among(long) {
            *operand = Operand::Imm(0);
        }
    }
}
