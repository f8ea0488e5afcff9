//! Sets of register units, and the live-in lists that say which hold values between blocks.

use fixedbitset::FixedBitSet;

use crate::mir::{BlockId, Function, InstId, Operand, RegOperand};
use crate::target::{Lanes, PhysReg, Target};

#[derive(Clone)]
pub struct Units {
    target: &'static Target,
    bits: FixedBitSet,
}

impl Units {
    pub fn new(function: &Function) -> Units {
        Units { target: function.target.target, bits: FixedBitSet::with_capacity(function.target.unit_count()) }
    }

    pub fn clear(&mut self) {
        self.bits.clear();
    }

    pub fn set(&mut self, reg: PhysReg, is_in: bool) {
        for unit in self.target.units(reg) {
            self.bits.set(unit.0.into(), is_in);
        }
    }

    pub fn overlaps(&self, reg: PhysReg) -> bool {
        self.target.units(reg).any(|unit| self.bits.contains(unit.0.into()))
    }

    /// Makes it the set of what the successors of `block` take in.
    pub fn start_at_end(&mut self, function: &Function, block: BlockId) {
        self.clear();
        for &next in &function.blocks[block].succs {
            for &(reg, _) in function.blocks[next].live_ins.iter() {
                self.set(reg, true);
            }
        }
    }

    /// From what is live after `inst` to what is live before it. What a call clobbers is left as it was.
    pub fn step_back(&mut self, function: &Function, inst: InstId) {
        for reg in written(function, inst) {
            self.set(reg, false);
        }
        for reg in read(function, inst) {
            self.set(reg, true);
        }
    }
}

fn physical<'f>(
    function: &'f Function,
    inst: InstId,
    test: fn(&RegOperand) -> bool,
) -> impl Iterator<Item = PhysReg> + 'f {
    function.regs(inst).filter(move |operand| test(operand)).filter_map(|operand| operand.reg.phys())
}

pub fn written<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = PhysReg> + 'f {
    physical(function, inst, RegOperand::is_def)
}

pub fn read<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = PhysReg> + 'f {
    physical(function, inst, RegOperand::reads)
}

pub fn named<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = PhysReg> + 'f {
    physical(function, inst, |_| true)
}

/// The registers that `inst` preserves, if it is a call.
pub fn mask<'f>(function: &'f Function, inst: InstId) -> Option<&'f [u32]> {
    let as_mask = |operand: &Operand| if let Operand::RegMask(mask) = *operand { Some(mask) } else { None };
    function.ops(inst).iter().find_map(as_mask).map(|mask| function.mask(mask))
}

/// Whether `inst` writes any part of `reg`, or is a call that does not preserve it.
pub fn changes(function: &Function, inst: InstId, reg: PhysReg) -> bool {
    written(function, inst).any(|other| function.target.overlap(other, reg))
        || mask(function, inst).is_some_and(|mask| !reg.is_in(mask))
}

pub fn add_live_in(function: &mut Function, block: BlockId, reg: PhysReg) {
    let live_ins = &mut function.blocks[block].live_ins;
    match live_ins.iter_mut().find(|(live, _)| *live == reg) {
        Some((_, lanes)) => *lanes = Lanes::ALL,
        None => live_ins.push((reg, Lanes::ALL)),
    }
}

/// Works out the live-ins of a new block from its instructions and its successors.
pub fn compute_live_ins(function: &mut Function, block: BlockId) {
    let successors = function.blocks[block].succs.iter().map(|&next| &function.blocks[next]);
    let mut live: Vec<PhysReg> = successors.flat_map(|next| &next.live_ins).map(|&(reg, _)| reg).collect();
    for inst in function.insts_rev(block).filter(|&inst| !function[inst].opcode.is_debug()) {
        live.retain(|&reg| !written(function, inst).any(|def| function.target.covers(def, reg)));
        live.extend(read(function, inst).filter(|&reg| !function.reserved.contains(reg)));
        live.sort();
        live.dedup();
    }
    for reg in live {
        add_live_in(function, block, reg);
    }
}
