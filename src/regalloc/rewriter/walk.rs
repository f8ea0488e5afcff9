//! Rewriting without intervals, for the usual function: no lanes, no bundles, and a def before every read.
//!
//! A forward walk and a search find the blocks that each variable enters and leaves. A backward walk then sets the
//! flags that `liveness.rs` would, and replaces the registers.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};

use super::{copies, liveness, operands};
use crate::analysis::{Chains, LiveBlocks};
use crate::mir::{BlockId, Function, InstId, Operand, Properties, Reg, RegFlags, RegOperand, VReg};
use crate::regalloc::live_ins;
use crate::target::{Lanes, PhysReg, Props, Target};

const NOWHERE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct UnitState {
    /// Some variable has it, so the kill flags that the code has on it are dropped.
    is_assigned: bool,
    /// The block at hand, if the code reads the unit by name after this point.
    live_in: Option<BlockId>,
}

#[derive(Clone, Copy, Default)]
struct VariableState {
    /// The block at hand, if the variable is live after this point.
    live_in: Option<BlockId>,
    /// The last instruction whose def of it was found to be read.
    live_def: Option<InstId>,
}

pub struct Walk {
    /// By block, the variables that are live at its start, and at its end.
    entering: Chains<VReg>,
    leaving: Chains<VReg>,
    variables: IndexVec<VReg, VariableState>,
    units: Vec<UnitState>,
    has_stale_live_ins: bool,
}

/// By variable, the blocks that write it, and those that read it before they do.
fn touches(function: &Function) -> Option<[Chains<BlockId>; 2]> {
    let [mut writing, mut reading] = [(); 2].map(|()| Chains::new(function.vregs.len()));
    // For each variable, the last block that read it first; and the last that wrote it, with the first def there.
    let mut last: IndexVec<VReg, (u32, u32, InstId)> =
        index_vec![(NOWHERE, NOWHERE, InstId::new(0)); function.vregs.len()];
    for &block in &function.layout {
        for inst in function.insts(block).filter(|&inst| !function[inst].opcode.is_debug()) {
            if function[inst].is_inside_bundle() {
                return None;
            }
            for operand in function.ops(inst) {
                let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(reg), .. }) = operand else { continue };
                let (read_in, written_in, def) = &mut last[*reg];
                if operand.reads() & (*read_in != block.raw()) & ((*written_in != block.raw()) | (*def == inst)) {
                    *read_in = block.raw();
                    reading.push(reg.index(), block);
                }
                if operand.is_def() & (*written_in != block.raw()) {
                    (*written_in, *def) = (block.raw(), inst);
                    writing.push(reg.index(), block);
                }
            }
        }
    }
    Some([writing, reading])
}

impl Walk {
    /// `None` if the function needs intervals.
    pub fn new(function: &Function) -> Option<Walk> {
        if function.target.tracks_lanes || !function.is(Properties::TRACKS_LIVENESS) {
            return None;
        }
        let [writing, reading] = touches(function)?;
        let [mut entering, mut leaving] = [(); 2].map(|()| Chains::new(function.blocks.len()));
        let mut units = vec![UnitState::default(); function.target.unit_count()];
        let (mut walk, mut seen) =
            (LiveBlocks::new(function), FixedBitSet::with_capacity(function.target.reg_names().count()));
        for (reg, info) in function.vregs.iter_enumerated() {
            let is_new = |own: &PhysReg| writing.of(reg.index()).next().is_some() && !seen.put(own.0.into());
            let assigned = info.hint.phys().filter(is_new);
            for unit in assigned.into_iter().flat_map(|assigned| function.target.units(assigned)) {
                units[usize::from(unit.0)].is_assigned = !function.reserved.contains_unit(unit);
            }
            if reading.of(reg.index()).next().is_none() {
                continue;
            }
            walk.start();
            for block in reading.of(reg.index()) {
                walk.read(block);
            }
            for block in writing.of(reg.index()) {
                walk.write(block);
            }
            walk.propagate(function);
            for &block in walk.live_in() {
                if function.blocks[block].preds.is_empty() || block == function.layout[0] {
                    return None;
                }
                entering.push(block.index(), reg);
            }
            for &block in walk.live_out() {
                leaving.push(block.index(), reg);
            }
        }
        let variables = index_vec![VariableState::default(); function.vregs.len()];
        Some(Walk { entering, leaving, variables, units, has_stale_live_ins: false })
    }

    pub fn rewrite(mut self, function: &mut Function) {
        for position in 0..function.layout.len() {
            self.rewrite_block(function, function.layout[position]);
        }
        let mut added = Vec::new();
        for (id, block) in function.blocks.iter_mut_enumerated() {
            added.clear();
            added.extend(self.entering.of(id.index()).filter_map(|reg| function.vregs[reg].hint.phys()));
            block.live_ins.extend(added.iter().map(|&reg| (reg, Lanes::ALL)));
        }
        liveness::sort_live_ins(function);
        if self.has_stale_live_ins {
            live_ins::drop_unread(function);
        }
    }

    fn rewrite_block(&mut self, function: &mut Function, block: BlockId) {
        for reg in self.leaving.of(block.index()) {
            self.variables[reg].live_in = Some(block);
        }
        for next in function.blocks[block].succs.iter().map(|&next| &function.blocks[next]) {
            for &(reg, _) in next.live_ins.iter().filter(|_| !next.is_landing_pad()) {
                self.set_live(function.target.target, reg, Some(block));
            }
        }
        // The instruction before the run of debug instructions at hand, once it has been looked for.
        let (mut previous, mut before_run) = (function.blocks[block].last(), None);
        while let Some(inst) = previous {
            previous = function.previous(inst);
            if !function[inst].opcode.is_debug() {
                before_run = None;
                self.step_back(function, inst, block);
                self.has_stale_live_ins |= copies::drop_identity(function, inst);
                continue;
            }
            let mut earlier = std::iter::successors(previous, |&inst| function.previous(inst));
            let before = *before_run.get_or_insert_with(|| earlier.find(|&inst| !function[inst].opcode.is_unindexed()));
            let is_there = |function: &Function, reg: VReg, _| {
                self.variables[reg].live_in == Some(block)
                    || before.is_some_and(|before| function.mentions(before, reg).any(RegOperand::is_def))
            };
            if operands::rewrite_debug(function, inst, |_| true, is_there).is_some() {
                function.remove(inst);
            }
        }
    }

    fn set_live(&mut self, target: &Target, reg: PhysReg, live_in: Option<BlockId>) {
        for unit in target.units(reg) {
            self.units[usize::from(unit.0)].live_in = live_in;
        }
    }

    /// Sets the flags of `inst`, and replaces its registers.
    #[inline]
    fn step_back(&mut self, function: &mut Function, inst: InstId, block: BlockId) {
        let (target, here) = (function.target.target, Some(block));
        let is_plain = !function.desc(inst).is(Props::EXTRA_DEF_CONSTRAINTS | Props::EXTRA_SOURCE_CONSTRAINTS);
        let ((ops, vregs), mut is_done) = (function.ops_and_vregs_mut(inst), true);
        let mut replace = |operand: &mut RegOperand, reg: VReg| match is_plain && operand.sub.is_none() {
            true => (operand.reg, operand.flags) = (vregs[reg].hint, operand.flags | RegFlags::RENAMABLE),
            false => is_done = false,
        };
        for operand in ops.iter_mut().filter_map(Operand::as_reg_mut).filter(|operand| operand.is_def()) {
            match operand.reg {
                Reg::Virt(reg) => {
                    let state = &mut self.variables[reg];
                    if state.live_in.take() == here {
                        state.live_def = Some(inst);
                    } else if state.live_def != Some(inst) {
                        operand.flags |= RegFlags::DEAD;
                    }
                    replace(operand, reg);
                }
                Reg::Phys(reg) => self.set_live(target, reg, None),
                Reg::None => {}
            }
        }
        for operand in ops.iter_mut().filter_map(Operand::as_reg_mut).filter(|operand| operand.is_use()) {
            match operand.reg {
                Reg::Virt(reg) => {
                    // A variable may live on in a register past the last read of that register by name.
                    let is_last = operand.reads() && self.variables[reg].live_in.replace(block) != here;
                    let is_shared = |own| target.units(own).any(|unit| self.units[usize::from(unit.0)].live_in == here);
                    operand.flags.set(RegFlags::KILL, is_last && !vregs[reg].hint.phys().is_some_and(is_shared));
                    replace(operand, reg);
                }
                Reg::Phys(reg) => self.read_by_name(target, operand, reg, block),
                Reg::None => {}
            }
        }
        if !is_done {
            let keeping_lanes = function.regs(inst).filter(|operand| operand.is_def() && operand.reads());
            for reg in keeping_lanes.filter_map(|def| def.reg.virt()) {
                self.variables[reg].live_in = here;
            }
            operands::rewrite(function, inst, |_| None);
        }
    }

    #[inline]
    fn read_by_name(&mut self, target: &Target, operand: &mut RegOperand, reg: PhysReg, block: BlockId) {
        for unit in target.units(reg) {
            let state = &mut self.units[usize::from(unit.0)];
            operand.flags -= if state.is_assigned { RegFlags::KILL } else { RegFlags::empty() };
            state.live_in = if operand.reads() { Some(block) } else { state.live_in };
        }
    }
}
