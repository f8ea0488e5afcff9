//! Restoring SSA form after `+` has given registers a second def.

use rustc_hash::{FxHashMap, FxHashSet};

use super::moves::plain;
use crate::analysis::Dominators;
use crate::mir::{BlockId, Function, InstId, Operand, Place, Properties, Reg, RegFlags, VReg};
use crate::target::Opcode;

/// A register with several defs. Each def but the first has been given a register of its own.
#[derive(Default)]
struct Variable {
    /// The last def in each block that has one.
    last_defs: FxHashMap<BlockId, VReg>,
    /// The operands that read what a block starts with, and that block.
    open_reads: Vec<(InstId, usize, BlockId)>,
    /// The operands of phis, and the block at whose end they read.
    phi_reads: Vec<(InstId, usize, BlockId)>,
}

pub fn restore(function: &mut Function, registers: &[VReg], dominators: &Dominators) {
    let mut variables: FxHashMap<_, _> = registers.iter().map(|&reg| (reg, Variable::default())).collect();
    for inst in function.all_insts().collect::<Vec<_>>() {
        for defs in [false, true] {
            rename_in_block(function, inst, defs, &mut variables);
        }
    }
    for &reg in registers {
        if let Some(variable) = variables.remove(&reg) {
            variable.connect(function, reg, dominators);
        }
    }
}

fn rename_in_block(function: &mut Function, inst: InstId, defs: bool, variables: &mut FxHashMap<VReg, Variable>) {
    let block = function.parent(inst);
    for index in 0..function.ops(inst).len() {
        let reg = function.ops(inst)[index].as_reg().filter(|op| op.is_def() == defs).and_then(|op| op.reg.virt());
        let Some((reg, variable)) = reg.and_then(|reg| Some((reg, variables.get_mut(&reg)?))) else { continue };
        function.reg_op_mut(inst, index).flags -= RegFlags::KILL | RegFlags::DEAD;
        if defs {
            let own = if variable.last_defs.is_empty() { reg } else { function.clone_vreg(reg) };
            variable.last_defs.insert(block, own);
        } else if function[inst].opcode.is_phi() {
            variable.phi_reads.extend(function.ops(inst)[index + 1].as_block().map(|from| (inst, index, from)));
            continue;
        }
        match variable.last_defs.get(&block) {
            Some(&current) => function.reg_op_mut(inst, index).reg = current.into(),
            None => variable.open_reads.push((inst, index, block)),
        }
    }
}

impl Variable {
    /// The blocks whose start value is read, in reverse postorder.
    fn live_in(&self, function: &Function, dominators: &Dominators) -> Vec<BlockId> {
        let passes_on = |block: &BlockId| !self.last_defs.contains_key(block);
        let open = self.open_reads.iter().filter(|read| !function[read.0].opcode.is_debug()).map(|read| read.2);
        let mut pending: Vec<_> = open.chain(self.phi_reads.iter().map(|read| read.2).filter(passes_on)).collect();
        let (mut seen, mut blocks) = (FxHashSet::default(), Vec::new());
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                blocks.push(block);
                pending.extend(function.blocks[block].preds.iter().copied().filter(passes_on));
            }
        }
        blocks.sort_by_key(|&block| (dominators.rank(block), block));
        blocks
    }

    /// A block gets a phi once two of its predecessors are seen to end with different values.
    fn connect(self, function: &mut Function, reg: VReg, dominators: &Dominators) {
        let blocks = self.live_in(function, dominators);
        let (mut starts, mut phis) = (FxHashMap::<BlockId, VReg>::default(), FxHashSet::default());
        let at_end =
            |starts: &FxHashMap<_, _>, block: BlockId| self.last_defs.get(&block).or(starts.get(&block)).copied();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &blocks {
                let mut values = function.blocks[block].preds.iter().filter_map(|&pred| at_end(&starts, pred));
                let Some(mut value) = values.next().filter(|_| !phis.contains(&block)) else { continue };
                if values.any(|other| other != value) {
                    value = function.clone_vreg(reg);
                    phis.insert(block);
                }
                has_changed |= starts.insert(block, value) != Some(value);
            }
        }
        let read = |value: Option<VReg>| value.map_or(Operand::reg(reg, Default::default(), RegFlags::UNDEF), plain);
        for &block in blocks.iter().filter(|block| phis.contains(block)) {
            let mut preds = function.blocks[block].preds.to_vec();
            preds.sort();
            preds.dedup();
            let inputs = preds.iter().flat_map(|&pred| [read(at_end(&starts, pred)), Operand::Block(pred)]);
            let operands: Vec<_> = [Operand::def(starts[&block])].into_iter().chain(inputs).collect();
            let opcode = if function.class_of(reg).is_some() { Opcode::PHI } else { Opcode::G_PHI };
            let first = function.blocks[block].first();
            let reader = self.open_reads.iter().chain(&self.phi_reads).next().expect("a phi is read").0;
            let phi = function.create(opcode, &operands, first.unwrap_or(reader));
            function.insert(phi, Place::before_or_end(first, block));
            function.properties -= Properties::NO_PHIS;
        }
        let open = self.open_reads.iter().map(|&(inst, index, block)| (inst, index, starts.get(&block).copied()));
        for (inst, index, value) in
            open.chain(self.phi_reads.iter().map(|&(inst, index, block)| (inst, index, at_end(&starts, block))))
        {
            let is_debug = function[inst].opcode.is_debug();
            let operand = function.reg_op_mut(inst, index);
            match value {
                Some(value) => operand.reg = value.into(),
                None if is_debug => (operand.reg, operand.sub) = (Reg::None, Default::default()),
                None => operand.flags |= RegFlags::UNDEF,
            }
        }
    }
}
