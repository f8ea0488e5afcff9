//! `postra-machine-sink`: moves a copy into the one successor that needs its result.
//!
//! The other paths then run without it. Where it saves an argument in a callee-saved register, they may also run
//! without a frame.

use super::as_copy;
use super::forward::clear_kills;
use crate::backend::require_allocated;
use crate::backend::units::{self, Units};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Place, Properties, Reg, RegFlags};
use crate::pass::{Context, Decisions};
use crate::target::{PhysReg, Props};

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    require_allocated(function, context)?;
    if function.optnone || !function.is(Properties::TRACKS_LIVENESS) || function.target.execution_mask().is_some() {
        return Ok(());
    }
    let mut sinker = Sinker { named: Units::new(function), written: Units::new(function), passed: Vec::new() };
    for &block in context.analyses.dominators(function).reverse_postorder() {
        sinker.sweep(function, &mut context.decisions, block);
    }
    Ok(())
}

/// What the instructions after the one at hand do.
struct Sinker {
    named: Units,
    written: Units,
    /// Those of them that kill a register or, as debug values, name one.
    passed: Vec<InstId>,
}

impl Sinker {
    fn sweep(&mut self, function: &mut Function, decisions: &mut Decisions, block: BlockId) {
        self.named.clear();
        self.written.clear();
        self.passed.clear();
        let mut cursor = function.blocks[block].last().filter(|_| !function.blocks[block].succs.is_empty());
        while let Some(inst) = cursor.filter(|&inst| !function.desc(inst).is(Props::CALL)) {
            cursor = function.previous(inst);
            if let Some((to, from, next)) = self.destination(function, inst)
                && decisions.allows_because(function, "sink", inst, None, || format!("only {next} reads the copy"))
            {
                self.sink(function, inst, (to, from), next);
                continue;
            }
            let is_debug = function[inst].opcode.is_debug();
            if !is_debug {
                for reg in units::named(function, inst) {
                    self.named.set(reg, true);
                }
                for reg in units::written(function, inst) {
                    self.written.set(reg, true);
                }
            }
            if function.regs(inst).any(|op| op.reg != Reg::None && (is_debug || op.is(RegFlags::KILL))) {
                self.passed.push(inst);
            }
        }
    }

    /// The registers of a copy that can move, and the block that it can move to.
    fn destination(&self, function: &Function, inst: InstId) -> Option<(PhysReg, PhysReg, BlockId)> {
        let (to, from) = as_copy(function, inst)?;
        let is_free = function.reg_op(inst, 0).is(RegFlags::RENAMABLE)
            && !function[inst].is_inside_bundle()
            && !units::written(function, inst).any(|reg| self.named.overlaps(reg))
            && !units::read(function, inst).any(|reg| self.written.overlaps(reg));
        let is_needed = |next: &BlockId| units::written(function, inst).any(|reg| function.is_live_in(*next, reg));
        let mut needing = function.blocks[function.parent(inst)].succs.iter().copied().filter(is_needed);
        let next = needing.next().filter(|_| is_free && needing.next().is_none())?;
        let block = &function.blocks[next];
        let is_private = block.preds.len() == 1 && block.flags.is_empty() && block.ir_address_taken.is_empty();
        (is_private && next != function.layout[0] && next != function.parent(inst)).then_some((to, from, next))
    }

    fn sink(&mut self, function: &mut Function, copy: InstId, (to, from): (PhysReg, PhysReg), next: BlockId) {
        let (target, read) = (function.target.target, units::read(function, copy).collect::<Vec<_>>());
        for &inst in &self.passed {
            for &reg in read.iter() {
                clear_kills(function, inst, reg);
            }
            for operand in function.regs_mut(inst).filter(|operand| operand.is(RegFlags::DEBUG)) {
                match operand.reg.phys() {
                    Some(reg) if reg == to => operand.reg = from.into(),
                    Some(reg) if target.overlap(reg, to) => operand.reg = Reg::None,
                    _ => {}
                }
            }
        }
        let written: Vec<PhysReg> = units::written(function, copy).collect();
        function.remove(copy);
        function.insert(copy, Place::before_or_end(function.blocks[next].first(), next));
        function.blocks[next].live_ins.retain(|&(live, _)| !written.iter().any(|&reg| target.covers(reg, live)));
        for reg in read {
            units::add_live_in(function, next, reg);
        }
        function.blocks[next].live_ins.sort();
    }
}
