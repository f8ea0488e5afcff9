//! Keeping a value in a register where an allocation had it in a slot. Nothing here is trusted: the checker judges the
//! result.

use smallvec::{SmallVec, smallvec};

use super::stays::Stay;
use crate::mir::print::Label;
use crate::mir::{FrameIndex, Function, Operand, Place, RegFlags};
use crate::regalloc::debug_values;
use crate::target::{Arg, Bits, Lanes, Opcode, PhysReg, SubIdx, Subtarget};
use crate::verify::equivalence::SlotAccess;
use crate::workflow::lines::Lines;

/// An opcode with all its operands.
type Code = (Opcode, Vec<Operand>);

pub struct Rewrite {
    /// `None` if the stay only has to be deleted.
    pub reg: Option<PhysReg>,
    /// For each access of the stay, what takes its place.
    code: Vec<SmallVec<[Code; 1]>>,
}

impl Rewrite {
    /// `None` if some access has no form that takes `reg`.
    pub fn new(function: &Function, stay: &Stay, reg: PhysReg) -> Option<Rewrite> {
        let code = stay.accesses.iter().map(|access| on_register(function, access, reg)).collect::<Option<_>>()?;
        Some(Rewrite { reg: Some(reg), code })
    }

    /// For a stay on which nothing depends.
    pub fn deletion(stay: &Stay) -> Rewrite {
        Rewrite { reg: None, code: vec![SmallVec::new(); stay.accesses.len()] }
    }

    /// `lines` are those of the function as it was before any rewrite.
    pub fn apply(&self, function: &mut Function, lines: &Lines, stay: &Stay) {
        let target = function.target;
        for &label in stay.spans.iter().flat_map(|&span| lines.within(span)) {
            let Some(reg) = self.reg else { break };
            match label {
                Label::Block(block) => {
                    let listed = &mut function.blocks[block].live_ins;
                    listed.retain(|&(other, _)| !target.covers(reg, other));
                    listed.push((reg, Lanes::ALL));
                }
                Label::Inst(inst) => {
                    for operand in function.regs_mut(inst) {
                        if operand.reg.phys().is_some_and(|other| target.overlap(reg, other)) {
                            operand.flags -= RegFlags::KILL | RegFlags::DEAD;
                        }
                    }
                }
            }
        }
        for (access, code) in stay.accesses.iter().zip(&self.code) {
            // One instruction may touch the slots of two stays, and the first rewrite has then replaced it.
            if !function.is_placed(access.inst) {
                continue;
            }
            for (opcode, operands) in code {
                let new = function.create(*opcode, operands, access.inst);
                if *opcode != Opcode::COPY {
                    function[new].flags = function[access.inst].flags;
                }
                function.insert(new, Place::Before(access.inst));
            }
            function.remove(access.inst);
        }
    }
}

/// Makes debug instructions say nothing of slots that are no longer written.
pub fn forget_slots(function: &mut Function, is_stale: impl Fn(u32) -> bool) {
    for inst in function.all_insts().filter(|&inst| function[inst].opcode.is_debug()).collect::<Vec<_>>() {
        for index in 0..function.ops(inst).len() {
            if matches!(function.ops(inst)[index], Operand::Frame(FrameIndex::Stack(slot)) if is_stale(slot)) {
                debug_values::set_undefined(function, inst, index);
            }
        }
    }
}

/// The registers in and around `reg` that start at its bit `start`, each with its width.
fn parts_at(target: &Subtarget, reg: PhysReg, start: u32) -> impl Iterator<Item = (PhysReg, u32)> {
    let pieces = target.pieces(reg);
    let outer = if let [only] = pieces { only.whole.reg } else { reg };
    let parts = [reg, outer].into_iter().chain(target.subregs(outer).map(|(_, part)| part));
    parts.filter(|&part| target.in_allocatable_class(part)).filter_map(move |part| {
        let first = target.pieces(part).first()?;
        let index = pieces.iter().position(|piece| piece.whole.unit == first.whole.unit)?;
        let below: u32 = pieces[..index].iter().map(|piece| piece.len).sum();
        let width = target.pieces(part).iter().map(|piece| piece.len).sum();
        (below + first.start == start + pieces[index].start).then_some((part, width))
    })
}

/// The code that does to `reg` what `access` does to its slot.
fn on_register(function: &Function, access: &SlotAccess, reg: PhysReg) -> Option<SmallVec<[Code; 1]>> {
    let (target, inst) = (&function.target, access.inst);
    let (opcode, ops) = (function[inst].opcode, function.ops(inst));
    let slot = ops.iter().position(|operand| *operand == Operand::Frame(FrameIndex::Stack(access.slot)))?;
    let operand = |part: PhysReg, flags: RegFlags| Operand::reg(part, SubIdx::NONE, flags);
    let part_for = |opcode: Opcode, index: usize| {
        let class = target.operand_class(target.desc(opcode).operands().get(index)?)?;
        parts_at(target, reg, access.start).map(|(part, _)| part).find(|&part| target.class_contains(class, part))
    };
    let implicit = &ops[function.explicit_count(inst)..];
    // What the rewriter added for liveness. The others are the spill opcode's own.
    let markers = implicit.iter().copied().filter(|operand| {
        operand.as_reg().and_then(|operand| operand.reg.phys()).is_some_and(|reg| !function.reserved.contains(reg))
    });
    let copy = |data: usize, start: u32, bits: u32| {
        let wide_enough = parts_at(target, reg, start).filter(|&(_, width)| width >= bits);
        let (part, _) = wide_enough.min_by_key(|&(_, width)| width)?;
        let (data, mut operands) = (*ops[data].as_reg()?, Vec::new());
        if data.is_def() {
            operands.extend([Operand::Reg(data), operand(part, RegFlags::empty())]);
        } else {
            operands.extend([operand(part, RegFlags::DEF), Operand::Reg(data)]);
        }
        operands.extend(markers.clone());
        let is_idle = data.reg.phys() == Some(part) && operands.len() == 2;
        // What was there must outlast the copy, in `reg` too.
        for operand in operands.iter_mut().filter_map(Operand::as_reg_mut) {
            if operand.reg.phys().is_some_and(|other| target.overlap(reg, other)) {
                operand.flags -= RegFlags::KILL;
            }
        }
        Some((!is_idle).then_some((Opcode::COPY, operands)))
    };
    let transfer = target.transfer(opcode).filter(|transfer| usize::from(transfer.slot) == slot);
    let Bits { whole, len, .. } = target.pieces(reg)[0];
    let extends = whole.file.clears && (access.bits < len || markers.clone().next().is_some());
    if let Some(load) = target.extending_load(opcode).filter(|_| slot == 1) {
        let mut operands = vec![ops[0], operand(part_for(load.opcode, 1)?, RegFlags::empty())];
        operands.extend(load.last.and_then(|last| match last {
            Arg::Imm(value) => Some(Operand::Imm(value)),
            Arg::Phys(reg) => Some(operand(reg, RegFlags::empty())),
            _ => None,
        }));
        return Some(smallvec![(load.opcode, operands)]);
    }
    // A load of the low bits clears the others, which a `COPY` need not do.
    if let Some(fold) = target
        .unfolded(opcode, Some(slot))
        .filter(|fold| fold.element.is_none() && (transfer.is_none() || extends && fold.loads && !fold.suffices))
        && let Some(part) = part_for(fold.opcode, fold.operand)
    {
        let mut operands = ops[..slot].to_vec();
        operands.extend(fold.stores.then(|| operand(part, RegFlags::DEF)));
        operands.extend(fold.loads.then(|| operand(part, RegFlags::empty())));
        operands.extend(&ops[slot + target.address_len()..]);
        return Some(smallvec![(fold.opcode, operands)]);
    }
    if let Some(list) = target.list_transfer(opcode) {
        let places = list.places(target, function.explicit_count(inst));
        let copies: Option<Vec<_>> =
            places.map(|(index, start)| copy(index, access.start + start, list.bits)).collect();
        return Some(copies?.into_iter().flatten().collect());
    }
    let data = transfer.map(|transfer| transfer.data.into()).or(target.scalar_load_bits(opcode).map(|_| 0))?;
    Some(copy(data, access.start, access.bits)?.into_iter().collect())
}
