//! `rename-independent-subregs`: gives lanes that never meet in an operand a virtual register of their own.
//!
//! The values of each subrange fall into connected groups, and an operand unites the groups that it touches. Each
//! part that remains becomes a register of the same class, which the allocator may place by itself.

use smallvec::SmallVec;

use crate::analysis::Slot;
use crate::analysis::live::{Components, Interval, LiveIntervals, SubRange, Value};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Operand, Place, Reg, RegFlags, RegOperand, VReg};
use crate::pass::{Context, trace};
use crate::regalloc::execution_mask::MaskChanges;
use crate::regalloc::placement;
use crate::target::{Lanes, Opcode, SubIdx};

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut live = context.take_intervals(function)?;
    let mut has_new_insts = false;
    for reg in live.intervals.indices() {
        // Where the coalescer has removed copies that ran in a circle, whole values may have come apart.
        live.split_components(function, reg);
        let Some(parts) = Parts::find(function, &live, reg) else { continue };
        let first = live.mentions.operands(function, reg).next();
        let reason = || format!("the lanes of {reg} form {} groups that no operand unites", parts.components.count);
        if !first.is_some_and(|(inst, ..)| context.decisions.allows_because(function, "rename", inst, None, reason)) {
            continue;
        }
        let regs = separate(function, &mut live, reg, &parts);
        trace!(context.decisions, "{reg}: Found {} equivalence classes, now in {regs:?}", regs.len());
        for part in regs {
            update_flags(function, &live, part);
            if define_on_bare_edges(function, &mut live, part) {
                has_new_insts = true;
            } else {
                live.recompute(function, part);
                live.revive_defs(function, part);
                live.shrink_to_uses(function, part, &mut Vec::new());
            }
        }
    }
    // The new instructions have no slots, so a pass that wants intervals has to compute them again.
    context.analyses.intervals = (!has_new_insts).then_some(live);
    Ok(())
}

/// The part that each value of each subrange belongs to.
struct Parts {
    /// For each subrange, the number of its first value. The newest subrange comes first, as in llc.
    offsets: Vec<usize>,
    components: Components,
}

impl Parts {
    /// `None` if the register is all of a piece.
    fn find(function: &Function, live: &LiveIntervals, reg: VReg) -> Option<Parts> {
        let subranges = &live[reg].subranges;
        if subranges.len() < 2 || live[reg].main.defs.len() < 2 {
            return None;
        }
        let (mut offsets, mut count) = (vec![0; subranges.len()], 0);
        for (offset, sub) in offsets.iter_mut().zip(subranges).rev() {
            (*offset, count) = (count, count + sub.range.defs.len());
        }
        let mut components = Components::new(count);
        for (&offset, sub) in offsets.iter().zip(subranges) {
            let connected = Components::of_range(function, &live.slots, &sub.range);
            let mut leaders = vec![None; connected.count];
            for value in 0..sub.range.defs.len() {
                components.unite(offset + *leaders[connected.group(value)].get_or_insert(value), offset + value);
            }
        }
        for (inst, index, _) in live.mentions.operands(function, reg) {
            let mut values =
                touched(function, live, subranges, inst, index).map(|(sub, value)| offsets[sub] + value.index());
            let Some(first) = values.next() else { continue };
            for other in values {
                components.unite(first, other);
            }
        }
        Some(Parts { offsets, components: components.finish() }).filter(|parts| parts.components.count > 1)
    }

    fn of(&self, subrange: usize, value: Value) -> usize {
        self.components.group(self.offsets[subrange] + value.index())
    }
}

/// The values that operand `index` defines or uses, each with the position of its subrange.
fn touched<'a>(
    function: &Function,
    live: &LiveIntervals,
    subranges: &'a [SubRange],
    inst: InstId,
    index: usize,
) -> impl Iterator<Item = (usize, Value)> + use<'a> {
    let operand = function.reg_op(inst, index);
    let pred = function.ops(inst).get(index + 1).and_then(Operand::as_block).filter(|_| function[inst].opcode.is_phi());
    let slot = live.slots.get(inst).filter(|_| operand.is_def() || operand.reads()).map(|slot| match pred {
        Some(pred) => live.slots.end(pred).just_before(),
        None if operand.is_def() => slot.def(operand.is(RegFlags::EARLY_CLOBBER)),
        None => slot,
    });
    let lanes = function.target.sub_lanes(operand.sub);
    let overlapping = subranges.iter().enumerate().filter(move |(_, sub)| sub.lanes.overlaps(lanes));
    overlapping.filter_map(move |(position, sub)| Some((position, sub.range.value_at(slot?)?)))
}

/// Moves the operands and subranges of each part to its register. The first part keeps `reg`. The main ranges
/// are left empty.
fn separate(function: &mut Function, live: &mut LiveIntervals, reg: VReg, parts: &Parts) -> Vec<VReg> {
    let Interval { subranges, .. } = std::mem::take(&mut live[reg]);
    let regs: Vec<VReg> =
        [reg].into_iter().chain((1..parts.components.count).map(|_| live.clone_vreg(function, reg))).collect();
    for inst in live.mentions.take(function, reg) {
        for index in 0..function.ops(inst).len() {
            let Some(&operand) = function.ops(inst)[index].as_reg().filter(|op| op.reg == Reg::Virt(reg)) else {
                continue;
            };
            let Some((sub, value)) = touched(function, live, &subranges, inst, index).next() else { continue };
            // A tied use follows its def even if it reads nothing.
            let partner = operand.tied_to().filter(|&other| function.reg_op(inst, other).reg == operand.reg);
            for renamed in [index].into_iter().chain(partner) {
                function.reg_op_mut(inst, renamed).reg = regs[parts.of(sub, value)].into();
            }
        }
        let is_part = |named: &VReg| *named == reg || *named >= regs[1];
        let mut named: SmallVec<[VReg; 4]> =
            function.regs(inst).filter_map(|op| op.reg.virt()).filter(is_part).collect();
        named.sort_unstable();
        named.dedup();
        for part in named {
            live.mentions.push(part, inst);
        }
    }
    for (position, sub) in subranges.iter().enumerate() {
        let pieces = sub.range.distribute(regs.len(), |value| parts.of(position, value));
        for (&part, range) in regs.iter().zip(pieces).filter(|(_, range)| !range.is_empty()) {
            live[part].subranges.push(SubRange { lanes: sub.lanes, range });
        }
    }
    for &part in regs[1..].iter() {
        live[part].subranges.reverse();
    }
    regs
}

/// A subregister def may now be the first or the last thing that happens to its register.
fn update_flags(function: &mut Function, live: &LiveIntervals, reg: VReg) {
    live.mentions.update(function, reg, |inst, operand: &mut RegOperand| {
        let Some(slot) = live.slots.get(inst).filter(|_| operand.is_def() && operand.sub.is_some()) else { return };
        for (at, flag) in [(slot, RegFlags::UNDEF), (slot.dead(), RegFlags::DEAD)] {
            if live[reg].lanes_live_at(at).is_empty() {
                operand.flags |= flag;
            }
        }
    });
}

/// Where values meet, every predecessor must bring one, and some brought only lanes that have moved elsewhere.
/// Those get an `IMPLICIT_DEF`. Returns whether there were any.
fn define_on_bare_edges(function: &mut Function, live: &mut LiveIntervals, reg: VReg) -> bool {
    let defs = live[reg].subranges.iter().rev().flat_map(|sub| sub.range.used_values());
    let joins = defs.filter(|(_, def)| def.is_base()).map(|(_, def)| live.slots.block_at(def));
    let is_bare = |end: Slot| live[reg].lanes_live_at(end.just_before()).is_empty();
    let edges = joins.flat_map(|join| function.blocks[join].preds.iter().map(move |&pred| (pred, join)));
    let mut edges: Vec<(BlockId, BlockId)> = edges.filter(|&(pred, _)| is_bare(live.slots.end(pred))).collect();
    edges.sort_by_key(|&(pred, _)| pred);
    edges.dedup_by_key(|&mut (pred, _)| pred);
    let Some((origin, ..)) = live.mentions.operands(function, reg).next() else { return false };
    for &(pred, join) in &edges {
        let exit = placement::bottom(function, &MaskChanges::default(), (pred, join), false);
        let is_in_use = |slot| live[reg].lanes_live_at(slot).any();
        if !exit.and_then(|exit| live.slots.get(exit)).is_some_and(is_in_use) {
            let def = function.create(Opcode::IMPLICIT_DEF, &[def_of_lanes(function, &live[reg], reg)], origin);
            function[def].debug_location = None;
            function.insert(def, Place::before_or_end(exit, pred));
        }
    }
    !edges.is_empty()
}

/// A def of just the lanes that `interval` has, if one subregister holds exactly those, or else of all.
fn def_of_lanes(function: &Function, interval: &Interval, reg: VReg) -> Operand {
    let (target, class) = (&function.target, function.class_of(reg));
    let lanes: Lanes = interval.subranges.iter().map(|sub| sub.lanes).collect();
    let fits = |&sub: &SubIdx| {
        target.sub_lanes(sub) == lanes && class.and_then(|class| target.class_with_subreg(class, sub)) == class
    };
    let sub = (1..target.sub_names().count() as u16).map(SubIdx).find(fits);
    sub.map_or(Operand::def(reg), |sub| Operand::reg(reg, sub, RegFlags::DEF | RegFlags::UNDEF))
}
