//! `postrapseudos` and `x86-expand-pseudo`: copies and pseudo instructions become real ones.
//!
//! Both need allocated code. After the second, every instruction of the target can be emitted.

use smallvec::SmallVec;

use super::build::{self, Writer};
use super::{refusal, require_lowering, units};
use crate::mir::{Diagnostic, Function, InstId, Operand, Place, Probability, Reg, RegFlags, RegOperand};
use crate::pass::Context;
use crate::target::{Expansion, Lowering, Opcode, PhysReg, SubIdx, VarargSaves};

pub fn run_early(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let lowering = require_lowering(function, context)?;
    for inst in function.all_insts().collect::<Vec<_>>() {
        match function[inst].opcode {
            Opcode::COPY => lower_copy(function, &lowering, inst)?,
            Opcode::SUBREG_TO_REG => lower_widening(function, &lowering, inst)?,
            opcode if lowering.must_expand(opcode) => {
                if let Some(expansion) = lowering.expand_early(&function.view(inst)) {
                    expand(function, inst, &expansion);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn run_late(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let lowering = require_lowering(function, context)?;
    let pseudos: Vec<InstId> =
        function.all_insts().filter(|&inst| lowering.must_expand(function[inst].opcode)).collect();
    for inst in pseudos {
        let view = function.view(inst);
        if let Some(expansion) = lowering.expand_late(&view) {
            expand(function, inst, &expansion);
        } else if let Some(saves) = lowering.vararg_saves(&view) {
            save_vararg_vectors(function, inst, &saves);
            context.analyses.dominators = None;
        } else if lowering.expand_early(&view).is_none() && lowering.stack_effect(view.opcode, || view).is_none() {
            let name = function.target.opcode_name(function[inst].opcode);
            return Err(refusal(function, Some(inst), &format!("the pseudo instruction {name}")));
        }
    }
    Ok(())
}

fn expand(function: &mut Function, inst: InstId, expansion: &Expansion) {
    for (template, place) in [(&expansion.before, Place::Before(inst)), (&expansion.after, Place::After(inst))] {
        if let Some(template) = template {
            build::insert(function, template, inst, place);
        }
    }
    build::rewrite(function, inst, &expansion.main, expansion.implicit);
}

/// A copy that moves nothing still says which registers are live, if it has more operands or an undefined source.
fn lower_copy(function: &mut Function, lowering: &Lowering, copy: InstId) -> Result<(), Diagnostic> {
    let (to, from) = (function.reg_op(copy, 0).reg, function.reg_op(copy, 1));
    let mut implicit = SmallVec::<[Operand; 4]>::from(&function.ops(copy)[2..]);
    if function.all_defs_dead(copy) || from.is_undef() || to == from.reg && !implicit.is_empty() {
        function[copy].opcode = Opcode::KILL;
    } else if to == from.reg {
        function.remove(copy);
    } else {
        let is_written = |reg: PhysReg| to.phys().is_some_and(|to| function.target.overlap(to, reg));
        let operands = implicit.iter_mut().filter_map(Operand::as_reg_mut);
        for op in operands.filter(|op| op.reg.phys().is_some_and(is_written)) {
            op.flags -= RegFlags::KILL;
        }
        replace_by_move(function, lowering, copy, (to, from), &implicit)?;
    }
    Ok(())
}

fn lower_widening(function: &mut Function, lowering: &Lowering, inst: InstId) -> Result<(), Diagnostic> {
    let (whole, from) = (function.reg_op(inst, 0).reg, function.reg_op(inst, 2));
    let index = SubIdx(function.ops(inst)[3].as_imm().unwrap_or(0) as u16);
    let part = whole.phys().and_then(|whole| function.target.subreg(whole, index)).map_or(Reg::None, Reg::Phys);
    if function.all_defs_dead(inst) || part == from.reg || from.is_undef() {
        function[inst].opcode = Opcode::KILL;
        for index in [3, 1] {
            function.remove_op(inst, index);
        }
        return Ok(());
    }
    let defines_whole = Operand::reg(whole, SubIdx::NONE, RegFlags::DEF | RegFlags::IMPLICIT);
    replace_by_move(function, lowering, inst, (part, from), &[defines_whole])
}

fn replace_by_move(
    function: &mut Function,
    lowering: &Lowering,
    old: InstId,
    (to, from): (Reg, RegOperand),
    implicit: &[Operand],
) -> Result<(), Diagnostic> {
    let regs = to.phys().zip(from.reg.phys());
    let Some(template) = regs.and_then(|(to, reg)| lowering.copy(to, reg, from.is(RegFlags::KILL))) else {
        let [to, from] = [to, from.reg].map(|reg| crate::mir::print::reg(function, reg, SubIdx::NONE));
        return Err(function.error_at(old, format!("Cannot emit physreg copy instruction: none copies {from} to {to}")));
    };
    let new = build::insert(function, &template, old, Place::Before(old));
    for &operand in implicit.iter() {
        function.push_op(new, operand);
    }
    function.remove(old);
    Ok(())
}

/// Splits the block at `pseudo`, and puts the stores between the halves with a branch around them.
fn save_vararg_vectors(function: &mut Function, pseudo: InstId, saves: &VarargSaves) {
    let head = function.parent(pseudo);
    let [stores, rest] = build::split_with_middle(function, head, function.next(pseudo));
    for to in [stores, rest] {
        function.add_edge(head, to, Probability::even(2));
    }
    function.add_edge(stores, rest, Probability::ONE);
    function.rebuild_predecessors();
    for store in saves.stores.iter() {
        build::insert(function, store, pseudo, Place::End(stores));
    }
    if let Some(mut writer) = Writer::before(function, Some(pseudo), head) {
        writer.add(&saves.test);
        let branch = writer.add(&saves.branch);
        function.ops_mut(branch)[0] = Operand::Block(rest);
    }
    function.remove(pseudo);
    for block in [rest, stores] {
        units::compute_live_ins(function, block);
    }
}
