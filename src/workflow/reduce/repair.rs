//! Makes a function valid again after instructions, blocks or edges have gone. Valid code stays as it is.
//!
//! A read of a register that some path leaves without a value becomes `undef`, and a block is no longer told that
//! such a register is live. Halves of call frames go.

use std::rc::Rc;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::code::all;
use crate::analysis::Dominators;
use crate::analysis::live::LiveIntervals;
use crate::mir::{BlockId, Function, InstId, Operand, Place, Properties, Reg, RegFlags, RegOperand, Sort};
use crate::target::{Opcode, Unit};
use crate::verify::machine;

pub fn repair(function: &mut Function) {
    let dominators = Rc::new(Dominators::new(function));
    if !machine::has_sound_call_frames(function) {
        drop_unpaired_call_frames(function);
    }
    define_generic_registers(function);
    Defined::solve(function, &dominators).mark_reads(function);
    if !function.is(Properties::IS_SSA) && !function.vregs.is_empty() && machine::verify(function, None).is_empty() {
        if function.target.tracks_lanes {
            mark_reads_of_empty_lanes(function, dominators.clone());
        }
        split_unconnected_values(function, dominators);
    }
}

/// Keeps the frames that open and close in one block.
fn drop_unpaired_call_frames(function: &mut Function) {
    let (mut unpaired, opcodes) = (Vec::new(), function.target.call_frame_opcodes());
    for &block in &function.layout {
        let mut open = None;
        for inst in function.insts(block).filter(|&inst| opcodes.contains(&function[inst].opcode)) {
            let opens = function[inst].opcode == opcodes[0];
            let size = machine::call_frame_size(function, inst, opens);
            match open.take() {
                Some((_, opened)) if !opens && opened == size => continue,
                earlier => unpaired.extend(earlier.map(|(opener, _)| opener)),
            }
            if opens { open = Some((inst, size)) } else { unpaired.push(inst) }
        }
        unpaired.extend(open.map(|(opener, _)| opener));
    }
    for inst in unpaired {
        function.remove(inst);
    }
    for block in function.blocks.iter_mut() {
        block.call_frame_size = 0;
    }
}

/// llc allows no `undef` on a generic register, so one that has lost its def gets a new one.
fn define_generic_registers(function: &mut Function) {
    let operands = function.all_insts().flat_map(|inst| function.regs(inst));
    let mut has_def: FixedBitSet =
        operands.filter(|operand| operand.is_def()).filter_map(|def| Some(def.reg.virt()?.index())).collect();
    has_def.grow(function.vregs.len());
    for inst in all(function).into_iter().filter(|&inst| !function[inst].opcode.is_debug()).collect::<Vec<_>>() {
        let named = function.regs(inst).filter_map(|operand| operand.reg.virt());
        let lost = named.filter(|&reg| function.is_generic(reg) && !has_def.put(reg.index()));
        for reg in lost.collect::<Vec<_>>() {
            let (def, entry) =
                (function.create(Opcode::G_IMPLICIT_DEF, &[Operand::def(reg)], inst), function.layout[0]);
            function.insert(def, Place::before_or_end(function.blocks[entry].first(), entry));
        }
    }
}

/// For the end of each block, the registers that hold a value on every path there: a bit for each register unit,
/// then one for each virtual register.
struct Defined(IndexVec<BlockId, FixedBitSet>);

fn bits(function: &Function, reg: Reg) -> SmallVec<[usize; 4]> {
    match reg {
        Reg::None => SmallVec::new(),
        Reg::Phys(reg) => function.target.units(reg).map(|unit| usize::from(unit.0)).collect(),
        Reg::Virt(reg) => SmallVec::from_elem(function.target.unit_count() + reg.index(), 1),
    }
}

impl Defined {
    /// Unreachable blocks end with everything defined, so that they take nothing from the others.
    fn solve(function: &Function, dominators: &Dominators) -> Defined {
        let mut everything = FixedBitSet::with_capacity(function.target.unit_count() + function.vregs.len());
        everything.insert_range(..);
        let mut defined = Defined(index_vec![everything; function.blocks.len()]);
        let mut is_changed = true;
        while std::mem::take(&mut is_changed) {
            for &block in dominators.reverse_postorder() {
                let mut state = defined.at_start(function, block);
                for head in function.heads(block) {
                    step(function, head, &mut state);
                }
                is_changed |= state != defined.0[block];
                defined.0[block] = state;
            }
        }
        defined
    }

    fn at_start(&self, function: &Function, block: BlockId) -> FixedBitSet {
        let (data, is_entry) = (&function.blocks[block], block == function.layout[0]);
        let mut state = FixedBitSet::with_capacity(self.0[block].len());
        state.set_range(.., !is_entry);
        for &pred in data.preds.iter() {
            state.intersect_with(&self.0[pred]);
        }
        let listed = data.live_ins.iter().map(|&(reg, _)| bits(function, reg.into()));
        let is_supplied = |units: &SmallVec<_>| is_entry || data.is_landing_pad() || holds_any(&state, units);
        let supplied: Vec<usize> = listed.filter(is_supplied).flatten().collect();
        state.remove_range(..function.target.unit_count());
        state.extend(supplied);
        state
    }

    fn mark_reads(&self, function: &mut Function) {
        for block in function.layout.clone() {
            let mut state = self.at_start(function, block);
            let mut live_ins = std::mem::take(&mut function.blocks[block].live_ins);
            live_ins.retain(|&(reg, _)| has_value(function, &state, reg.into()));
            function.blocks[block].live_ins = live_ins;
            for head in function.heads(block).collect::<Vec<_>>() {
                let insts = function.bundle(head).filter(|&inst| !function[inst].opcode.is_debug());
                for inst in insts.collect::<SmallVec<[_; 1]>>() {
                    self.mark(function, inst, &state);
                }
                step(function, head, &mut state);
            }
        }
    }

    fn mark(&self, function: &mut Function, inst: InstId, state: &FixedBitSet) {
        for index in 0..function.ops(inst).len() {
            let ops = function.ops(inst);
            let from = ops.get(index + 1).and_then(Operand::as_block).filter(|_| function[inst].opcode.is_phi());
            let state = from.map_or(state, |pred| &self.0[pred]);
            if ops[index].as_reg().is_some_and(|read| read.reads() && !has_value(function, state, read.reg)) {
                mark_undef(function.reg_op_mut(inst, index));
            }
        }
    }
}

fn holds_any(state: &FixedBitSet, bits: &[usize]) -> bool {
    bits.iter().any(|&bit| state.contains(bit))
}

/// True also of a register that may not be marked `undef`, or whose liveness nobody tracks.
fn has_value(function: &Function, state: &FixedBitSet, reg: Reg) -> bool {
    let is_exempt = match reg {
        Reg::None => true,
        Reg::Phys(reg) => {
            function.reserved.contains(reg)
                || function.has_unknown(Sort::Register)
                || !function.is(Properties::TRACKS_LIVENESS)
        }
        Reg::Virt(reg) => function.is_generic(reg),
    };
    is_exempt || holds_any(state, &bits(function, reg))
}

fn mark_undef(operand: &mut RegOperand) {
    operand.flags = (operand.flags - RegFlags::KILL) | RegFlags::UNDEF;
}

/// Moves past a bundle: first all that it ends, then all that it defines. A phi's kill flags speak of its edges.
fn step(function: &Function, head: InstId, state: &mut FixedBitSet) {
    let insts = function.bundle(head).filter(|&inst| !function[inst].opcode.is_debug());
    let ending = if function[head].opcode.is_phi() { RegFlags::DEAD } else { RegFlags::DEAD | RegFlags::KILL };
    for operand in insts.clone().flat_map(|inst| function.ops(inst)) {
        match *operand {
            Operand::Reg(end) if end.is(ending) => {
                for bit in bits(function, end.reg) {
                    state.remove(bit);
                }
            }
            Operand::RegMask(mask) => {
                let is_preserved =
                    |unit: usize| function.target.unit_roots(Unit(unit as u16)).all(|it| it.is_in(function.mask(mask)));
                let units = state.ones().take_while(|&bit| bit < function.target.unit_count());
                let clobbered: Vec<usize> = units.filter(|&unit| !is_preserved(unit)).collect();
                for unit in clobbered {
                    state.remove(unit);
                }
            }
            _ => {}
        }
    }
    let defs = insts.flat_map(|inst| function.regs(inst)).filter(|def| def.is_def() && !def.is(RegFlags::DEAD));
    state.extend(defs.flat_map(|def| bits(function, def.reg)));
}

/// Where lanes are tracked, llc also demands a value in one of the lanes that an operand reads.
fn mark_reads_of_empty_lanes(function: &mut Function, dominators: Rc<Dominators>) {
    // Computing intervals corrects flags and splits registers, so it gets a copy.
    let mut copy = function.clone();
    let Ok(live) = LiveIntervals::compute(&mut copy, dominators) else { return };
    for inst in copy.all_insts().filter(|&inst| !copy[inst].opcode.is_debug() && !copy[inst].opcode.is_phi()) {
        for (index, operand) in copy.ops(inst).iter().enumerate() {
            let Some(read) = operand.as_reg().filter(|operand| operand.is_use() && operand.reads()) else { continue };
            let Some((reg, slot)) = read.reg.virt().zip(live.slots.get(inst)) else { continue };
            if !live[reg].live_lanes(slot).overlaps(copy.operand_lanes(reg, read.sub)) {
                mark_undef(function.reg_op_mut(inst, index));
            }
        }
    }
}

/// llc's verifier of intervals demands that the values of one register be connected.
fn split_unconnected_values(function: &mut Function, dominators: Rc<Dominators>) {
    let mut copy = function.clone();
    let Ok(mut live) = LiveIntervals::compute(&mut copy, dominators) else { return };
    for reg in copy.vregs.indices() {
        drop(live.split_components(&mut copy, reg));
    }
    for inst in copy.all_insts() {
        for (operand, renamed) in function.regs_mut(inst).zip(copy.regs(inst)) {
            operand.reg = renamed.reg;
        }
    }
    function.vregs = copy.vregs;
}
