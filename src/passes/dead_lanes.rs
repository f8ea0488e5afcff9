//! `detect-dead-lanes`: flags defs whose lanes are never used as dead, and uses of undefined lanes as `undef`.
//!
//! Copies, phis and the subregister opcodes only move lanes about. Each of their sources is a wire to the result.
//! Defined lanes spread forward along the wires and used lanes backward, from the other instructions. The pass
//! expects SSA form: no wire leads to a register with several defs.

use index_vec::{IndexVec, index_vec};

use crate::mir::{Diagnostic, Function, InstId, Reg, RegFlags, RegOperand, VReg};
use crate::pass::Context;
use crate::regalloc::sole_defs::sole_defs;
use crate::target::{Lanes, Opcode, SubIdx};

pub fn run(function: &mut Function, _: &mut Context) -> Result<(), Diagnostic> {
    if function.target.tracks_lanes {
        let defs = sole_defs(function);
        while Network::solve(function, &defs).flag(function) {}
    }
    Ok(())
}

/// For each register, the lanes that are used but that nothing defines.
pub(super) fn undefined_lanes(function: &Function, defs: &IndexVec<VReg, Option<InstId>>) -> IndexVec<VReg, Lanes> {
    let Network { defined, used, .. } = Network::solve(function, defs);
    used.iter().zip(&defined).map(|(&used, &defined)| used & !defined).collect()
}

/// Where the lanes of a source end up in the result.
#[derive(Clone, Copy)]
enum Transfer {
    Same,
    /// They become this subregister.
    Into(SubIdx),
    /// They stay where they are, but for this subregister.
    Around(SubIdx),
    /// This subregister becomes the whole.
    OutOf(SubIdx),
}

/// The transfer of operand `index`, if `inst` only moves lanes.
fn transfer(function: &Function, inst: InstId, index: usize) -> Option<Transfer> {
    let sub = |index: usize| function.ops(inst)[index].as_imm().map(|number| SubIdx(number as u16));
    Some(match (function[inst].opcode, index) {
        (Opcode::COPY, 1) | (Opcode::PHI, _) => Transfer::Same,
        (Opcode::REG_SEQUENCE, _) | (Opcode::INSERT_SUBREG, 2) => Transfer::Into(sub(index + 1)?),
        (Opcode::INSERT_SUBREG, 1) => Transfer::Around(sub(3)?),
        (Opcode::EXTRACT_SUBREG, 1) => Transfer::OutOf(sub(2)?),
        _ => return None,
    })
}

/// Operand `index` of `inst`, as a source of `to`.
#[derive(Clone, Copy)]
struct Wire {
    inst: InstId,
    index: usize,
    from: RegOperand,
    to: VReg,
    transfer: Transfer,
    /// The two sides have no lanes in common, so the wire defines all, and uses all if any is needed.
    is_opaque: bool,
}

impl Wire {
    fn new(function: &Function, inst: InstId, index: usize, to: VReg, transfer: Transfer) -> Wire {
        let (target, from) = (&function.target, function.reg_op(inst, index));
        let classes = from.reg.virt().and_then(|reg| function.class_of(reg)).zip(function.class_of(to));
        let subs = match transfer {
            Transfer::Same | Transfer::Around(_) => (from.sub, SubIdx::NONE),
            Transfer::Into(sub) => (from.sub, sub),
            Transfer::OutOf(sub) => (target.compose(sub, from.sub), SubIdx::NONE),
        };
        let is_transparent = classes.is_some_and(|(source, result)| match subs {
            _ if source == result => true,
            (sub, SubIdx::NONE) => target.matching_superclass(source, result, sub).is_some(),
            (SubIdx::NONE, sub) => target.matching_superclass(result, source, sub).is_some(),
            _ => target.common_superclass((source, subs.0), (result, subs.1)).is_some(),
        });
        Wire { inst, index, from, to, transfer, is_opaque: !is_transparent }
    }

    /// Lanes of the operand, as lanes of the result.
    fn forward(&self, function: &Function, lanes: Lanes) -> Lanes {
        let target = &function.target;
        function.lanes_of(self.to)
            & match self.transfer {
                Transfer::Same => lanes,
                Transfer::Into(sub) => target.widen_lanes(sub, lanes) & target.sub_lanes(sub),
                Transfer::Around(sub) => lanes & !target.sub_lanes(sub),
                Transfer::OutOf(sub) => target.narrow_lanes(sub, lanes),
            }
    }

    /// The lanes of the operand that `lanes` of the result need.
    fn backward(&self, function: &Function, lanes: Lanes) -> Lanes {
        let target = &function.target;
        let is_covered = || function.class_of(self.to).is_some_and(|class| target.is_covered_by_subregs(class));
        match self.transfer {
            Transfer::Same => lanes,
            Transfer::Into(sub) => target.narrow_lanes(sub, lanes),
            Transfer::Around(sub) if is_covered() => lanes & !target.sub_lanes(sub),
            Transfer::Around(_) => function.lanes_of(self.to),
            Transfer::OutOf(sub) => target.widen_lanes(sub, lanes),
        }
    }
}

struct Network {
    wires: Vec<Wire>,
    defined: IndexVec<VReg, Lanes>,
    used: IndexVec<VReg, Lanes>,
}

impl Network {
    fn solve(function: &Function, defs: &IndexVec<VReg, Option<InstId>>) -> Network {
        let mut network = Network {
            wires: Vec::new(),
            defined: function.vregs.indices().map(|reg| function.lanes_of(reg)).collect(),
            used: index_vec![Lanes::NONE; function.vregs.len()],
        };
        for inst in function.all_insts().filter(|&inst| !function[inst].opcode.is_debug()) {
            network.add(function, inst, defs);
        }
        let wires = network.wires.iter().filter_map(|&wire| Some((wire.from.reg.virt()?, wire)));
        let passable = wires.clone().filter(|(_, wire)| !wire.is_opaque);
        let target = &function.target;
        spread(&mut network.defined, passable.map(|(from, wire)| (from, wire.to, wire)), |wire, _, lanes| {
            wire.forward(function, target.narrow_lanes(wire.from.sub, lanes))
        });
        spread(&mut network.used, wires.map(|(from, wire)| (wire.to, from, wire)), |wire, from, lanes| {
            match wire.backward(function, lanes) {
                needed if wire.is_opaque && !needed.is_empty() => function.operand_lanes(from, wire.from.sub),
                needed => target.widen_lanes(wire.from.sub, needed) & function.lanes_of(from),
            }
        });
        network
    }

    /// Adds the wires of `inst`, and the lanes that it defines and uses whatever the others do.
    fn add(&mut self, function: &Function, inst: InstId, defs: &IndexVec<VReg, Option<InstId>>) {
        let (opcode, ops) = (function[inst].opcode, function.ops(inst));
        let moves_lanes = opcode == Opcode::PHI || ops.len() > 1 && transfer(function, inst, 1).is_some();
        let result =
            ops.first().and_then(|op| op.as_reg()?.reg.virt()).filter(|&reg| moves_lanes && defs[reg] == Some(inst));
        for def in function.regs(inst).filter(|operand| operand.is_def()) {
            let Some(reg) = def.reg.virt().filter(|&reg| defs[reg].is_some()) else { continue };
            if Some(reg) == result || opcode == Opcode::IMPLICIT_DEF || def.is(RegFlags::DEAD) {
                self.defined[reg] = Lanes::NONE;
            }
        }
        for (index, operand) in ops.iter().enumerate() {
            let Some(operand) = operand.as_reg().filter(|op| op.is_use() && !op.is_undef() && op.reg != Reg::None)
            else {
                continue;
            };
            if let Some(to) = result {
                let wire =
                    Wire::new(function, inst, index, to, transfer(function, inst, index).unwrap_or(Transfer::Same));
                let wire = Wire { is_opaque: wire.is_opaque || operand.is_implicit(), ..wire };
                self.wires.push(wire);
                if wire.is_opaque {
                    self.defined[to] |= wire.forward(function, Lanes::ALL);
                }
            } else if let Some(reg) = operand.reg.virt().filter(|_| opcode != Opcode::KILL) {
                self.used[reg] |= function.operand_lanes(reg, operand.sub);
            }
        }
    }

    /// Returns whether an opaque wire was cut, so that less may be defined than was thought.
    fn flag(&self, function: &mut Function) -> bool {
        let target = function.target.target;
        for inst in (0..function.inst_count()).map(InstId::new) {
            for operand in function.regs_mut(inst) {
                let Some(reg) = operand.reg.virt() else { continue };
                if operand.is_def() && self.used[reg].is_empty() {
                    operand.flags |= RegFlags::DEAD;
                } else if operand.is_use()
                    && !(self.defined[reg] & self.used[reg]).overlaps(target.sub_lanes(operand.sub))
                {
                    operand.flags |= RegFlags::UNDEF;
                }
            }
        }
        let mut has_cut = false;
        for wire in self.wires.iter().filter(|wire| wire.from.reg.virt().is_some()) {
            if wire.backward(function, self.used[wire.to]).is_empty() {
                let operand = function.reg_op_mut(wire.inst, wire.index);
                has_cut |= wire.is_opaque && !operand.is_undef();
                operand.flags |= RegFlags::UNDEF;
            }
        }
        has_cut
    }
}

/// Grows `lanes` until each link, from its first register to its second, has nothing to add.
fn spread(
    lanes: &mut IndexVec<VReg, Lanes>,
    links: impl Iterator<Item = (VReg, VReg, Wire)>,
    carry: impl Fn(&Wire, VReg, Lanes) -> Lanes,
) {
    let mut links: Vec<_> = links.collect();
    links.sort_by_key(|&(start, ..)| start);
    let mut pending: Vec<VReg> = links.iter().map(|&(start, ..)| start).collect();
    pending.dedup();
    while let Some(reg) = pending.pop() {
        let first = links.partition_point(|&(start, ..)| start < reg);
        for (_, end, wire) in links[first..].iter().take_while(|&&(start, ..)| start == reg) {
            let carried = carry(wire, *end, lanes[reg]);
            if !lanes[*end].contains(carried) {
                lanes[*end] |= carried;
                pending.push(*end);
            }
        }
    }
}
