//! Rewriting without intervals, for the usual function: no lanes, no bundles, and a def before every read.
//!
//! A forward walk and a search find the blocks that each variable enters and leaves. A backward walk then sets the
//! flags that `liveness.rs` would, and replaces the registers.

use index_vec::{IndexVec, index_vec};

use super::{copies, liveness, operands};
use crate::analysis::Chains;
use crate::mir::{BlockId, Function, InstId, Operand, Properties, Reg, RegFlags, RegOperand, VReg};
use crate::target::{Lanes, PhysReg, Props, Target};

const NOWHERE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct UnitState {
    /// Some variable has it, so the kill flags that the code has on it are dropped.
    is_assigned: bool,
    /// The block at hand, if the code reads the unit by name after this point.
    live_in: Option<BlockId>,
}

pub struct Walk {
    /// By block, the variables that are live at its start, and at its end.
    entering: Chains<VReg>,
    leaving: Chains<VReg>,
    /// The block at hand, if the variable is live after this point.
    live_in: IndexVec<VReg, Option<BlockId>>,
    units: Vec<UnitState>,
    /// The indexes of the operands of the instruction at hand: virtual defs and uses, then physical ones.
    indexes: [Vec<u16>; 4],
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
        // For each block, the last variable found to be written in it, to enter it, and to leave it.
        let mut marks: IndexVec<BlockId, [Option<VReg>; 3]> = index_vec![[None; 3]; function.blocks.len()];
        let mut pending = Vec::new();
        for (reg, info) in function.vregs.iter_enumerated() {
            let assigned = info.hint.phys().filter(|_| writing.of(reg.index()).next().is_some());
            for unit in assigned.into_iter().flat_map(|assigned| function.target.units(assigned)) {
                units[usize::from(unit.0)].is_assigned = !function.reserved.contains_unit(unit);
            }
            pending.extend(reading.of(reg.index()));
            if !pending.is_empty() {
                writing.of(reg.index()).for_each(|block| marks[block][0] = Some(reg));
            }
            while let Some(block) = pending.pop() {
                if marks[block][1].replace(reg) == Some(reg) {
                    continue;
                }
                if function.blocks[block].preds.is_empty() || block == function.layout[0] {
                    return None;
                }
                entering.push(block.index(), reg);
                for &pred in &function.blocks[block].preds {
                    if marks[pred][2].replace(reg) != Some(reg) {
                        leaving.push(pred.index(), reg);
                        pending.extend((marks[pred][0] != Some(reg)).then_some(pred));
                    }
                }
            }
        }
        Some(Walk {
            entering,
            leaving,
            live_in: index_vec![None; function.vregs.len()],
            units,
            indexes: Default::default(),
        })
    }

    pub fn rewrite(mut self, function: &mut Function) {
        for position in 0..function.layout.len() {
            self.rewrite_block(function, function.layout[position]);
        }
        let mut added = Vec::new();
        for (id, block) in function.blocks.iter_mut_enumerated() {
            added.clear();
            added.extend(self.entering.of(id.index()).filter_map(|reg| function.vregs[reg].hint.phys()));
            added.sort_unstable();
            block.live_ins.extend(added.iter().map(|&reg| (reg, Lanes::ALL)));
        }
        liveness::sort_live_ins(function);
    }

    fn rewrite_block(&mut self, function: &mut Function, block: BlockId) {
        self.leaving.of(block.index()).for_each(|reg| self.live_in[reg] = Some(block));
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
                copies::drop_identity(function, inst);
                continue;
            }
            let mut earlier = std::iter::successors(previous, |&inst| function.previous(inst));
            let before = *before_run.get_or_insert_with(|| earlier.find(|&inst| !function[inst].opcode.is_unindexed()));
            let is_there = |function: &Function, reg: VReg, _| {
                self.live_in[reg] == Some(block)
                    || before.is_some_and(|before| function.mentions(before, reg).any(RegOperand::is_def))
            };
            if operands::rewrite_debug(function, inst, is_there).is_some() {
                function.remove(inst);
            }
        }
    }

    fn set_live(&mut self, target: &Target, reg: PhysReg, live_in: Option<BlockId>) {
        target.units(reg).for_each(|unit| self.units[usize::from(unit.0)].live_in = live_in);
    }

    /// Sets the flags of `inst`, and replaces its registers.
    #[inline]
    fn step_back(&mut self, function: &mut Function, inst: InstId, block: BlockId) {
        let (target, here, mut has_parts) = (function.target.target, Some(block), false);
        self.indexes.iter_mut().for_each(Vec::clear);
        for (operand, index) in function.ops(inst).iter().zip(0..) {
            if let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(_) | Reg::Phys(_), .. }) = operand {
                has_parts |= operand.sub.is_some();
                self.indexes[2 * usize::from(operand.reg.phys().is_some()) + usize::from(operand.is_use())].push(index);
            }
        }
        let Walk { indexes: [defs, uses, named_defs, named_uses], live_in, units, .. } = self;
        let desc = function.desc(inst);
        let (ops, vregs) = function.ops_and_vregs_mut(inst);
        each(ops, named_defs, |operand| {
            operand
                .reg
                .phys()
                .into_iter()
                .flat_map(|reg| target.units(reg))
                .for_each(|unit| units[usize::from(unit.0)].live_in = None);
        });
        each_virtual(ops, defs, |reg, operand| {
            operand.flags |= if live_in[reg] == here { RegFlags::empty() } else { RegFlags::DEAD }
        });
        each_virtual(ops, defs, |reg, _| live_in[reg] = None);
        each_virtual(ops, uses, |reg, operand| {
            // A variable may live on in a register past the last read of that register by name.
            let is_shared = |own| target.units(own).any(|unit| units[usize::from(unit.0)].live_in == here);
            let is_last = operand.reads() && std::mem::replace(&mut live_in[reg], here) != here;
            operand.flags.set(RegFlags::KILL, is_last && !vregs[reg].hint.phys().is_some_and(is_shared));
        });
        each(ops, named_uses, |operand| {
            for unit in operand.reg.phys().into_iter().flat_map(|reg| target.units(reg)) {
                let state = &mut units[usize::from(unit.0)];
                operand.flags -= if state.is_assigned { RegFlags::KILL } else { RegFlags::empty() };
                state.live_in = if operand.reads() { here } else { state.live_in };
            }
        });
        if has_parts || desc.is(Props::EXTRA_DEF_CONSTRAINTS | Props::EXTRA_SOURCE_CONSTRAINTS) {
            each_virtual(ops, defs, |reg, operand| live_in[reg] = if operand.reads() { here } else { live_in[reg] });
            return operands::rewrite(function, inst, |_| None);
        }
        for indexes in [defs, uses] {
            each_virtual(ops, indexes, |reg, operand| {
                (operand.reg, operand.flags) = (vregs[reg].hint, operand.flags | RegFlags::RENAMABLE);
            });
        }
    }
}

#[inline]
fn each(ops: &mut [Operand], indexes: &[u16], mut see: impl FnMut(&mut RegOperand)) {
    for &index in indexes {
        ops[usize::from(index)].as_reg_mut().into_iter().for_each(&mut see);
    }
}

#[inline]
fn each_virtual(ops: &mut [Operand], indexes: &[u16], mut see: impl FnMut(VReg, &mut RegOperand)) {
    each(ops, indexes, |operand| operand.reg.virt().into_iter().for_each(|reg| see(reg, operand)));
}
