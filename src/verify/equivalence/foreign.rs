//! Signs that more than an allocation lies between the two functions. A difference then shows no fault.

use rustc_hash::FxHashMap;

use super::dominance::NodeId;
use super::exits::landing_label;
use super::literals::spill_slot;
use super::program::{Kind, Op, Program};
use super::verdict::{Finding, Side, Verdict};
use crate::mir::{Function, InstId, MemOperand, Operand, Pointer, Reg};
use crate::target::{Opcode, Props};

const ADVICE: &str = "compare the states just before and after the allocator";

/// A sign takes the place of any other finding, since it is the likelier cause.
pub fn overrule(verdict: Box<Verdict>, sign: Option<Finding>) -> Box<Verdict> {
    sign.map_or(verdict, |sign| Box::new(Verdict::Undecided(sign)))
}

/// Instructions that only another pass adds or removes.
pub fn in_instructions(functions: [&Function; 2]) -> Option<Finding> {
    in_opcodes(functions)
        .or_else(|| in_last_restores(functions))
        .or_else(|| in_tile_configuration(functions))
        .or_else(|| in_landing_pads(functions[0]))
}

/// A comparison with a spill slot that `verdict` points at, or any in a function whose conditions have changed.
pub fn in_swapped_compares(functions: [&Function; 2], verdict: &Verdict) -> Option<Finding> {
    let after = Some(functions[1]).filter(|after| after.target.description.swaps_folded_compares)?;
    let names_slot = |inst: InstId| after.ops(inst).iter().any(|operand| spill_slot(after, operand).is_some());
    let mut compares = after.all_insts().filter(|&inst| after.desc(inst).is(Props::COMPARE) && names_slot(inst));
    let place = verdict.finding()?.notes.iter().find(|note| note.label == "after").and_then(|note| note.offset);
    let blamed = compares.clone().find(|&inst| Some(after[inst].source_offset as usize) == place);
    let compare = blamed.or_else(|| compares.next())?;
    let flags = after.desc(compare).implicit_defs().first()?;
    let [old, new] = functions.map(|function| {
        let readers = function.all_insts().filter(|&inst| function.desc(inst).implicit_uses().contains(flags));
        readers.map(|inst| immediates(function, inst).last()).collect::<Vec<_>>()
    });
    let reason =
        "a comparison with a spill slot may have had its operands exchanged, and the conditions after it reversed";
    (blamed.is_some() || old != new).then(|| Finding::new(reason).at(Side::After, after, compare))
}

/// Code above the label of a landing pad never runs, so what BEFORE means by it cannot be told.
fn in_landing_pads(before: &Function) -> Option<Finding> {
    let mut pads = before.layout.iter().copied().filter(|&block| before.blocks[block].is_landing_pad());
    let stray = pads.find_map(|pad| {
        let label = landing_label(before, pad)?;
        let mut above = before.insts(pad).take_while(|&inst| inst != label);
        above.find(|&inst| !before[inst].opcode.is_phi() && !before.desc(inst).is(Props::META))
    })?;
    let reason = "an earlier pass has put an instruction above the label of a landing pad, where it never runs";
    Some(Finding::new(reason).at(Side::Before, before, stray))
}

/// Once the tiles have registers, a pass stores their shapes in the object from which the configuration is loaded.
fn in_tile_configuration([before, after]: [&Function; 2]) -> Option<Finding> {
    let tiles = after.target.tiles()?;
    let object = *after.ops(after.all_insts().find(|&inst| after[inst].opcode == tiles.configure)?).first()?;
    let stores = |function: &Function| -> Vec<InstId> {
        function
            .all_insts()
            .filter(|&inst| function.may_store(inst) && function.ops(inst).first() == Some(&object))
            .collect()
    };
    let reason = format!("shapes of tiles are stored, so the pass {} lies between the files: {ADVICE}", tiles.pass);
    Some(Finding::new(reason).at(Side::After, after, *stores(after).get(stores(before).len())?))
}

/// Nothing needs the lanes that are switched on just before a wave ends.
fn in_last_restores(functions: [&Function; 2]) -> Option<Finding> {
    let (end, pass) = functions[0].target.end_of_wave()?;
    let [old, new] = functions.map(|function| {
        let ends =
            function.all_insts().filter(|&inst| function[inst].opcode == end && function.regs(inst).count() == 0);
        let restores = |&inst: &InstId| {
            let result = function.regs(inst).next().filter(|def| def.is_def()).and_then(|def| def.reg.phys());
            result.is_some() && result == function.target.wave_mask()
        };
        ends.filter_map(|inst| function.previous(inst)).filter(restores).collect::<Vec<InstId>>()
    });
    let reason =
        format!("the mask is no longer restored at the end, so the pass {pass} may lie between the files: {ADVICE}");
    Some(Finding::new(reason).at(Side::Before, functions[0], *old.get(new.len())?))
}

fn in_opcodes(functions: [&Function; 2]) -> Option<Finding> {
    let mut counts: FxHashMap<Opcode, [usize; 2]> = FxHashMap::default();
    for side in Side::BOTH {
        for inst in functions[side].all_insts() {
            counts.entry(functions[side][inst].opcode).or_default()[side] += 1;
        }
    }
    [Side::After, Side::Before].into_iter().find_map(|side| {
        let (function, is_added) = (functions[side], side == Side::After);
        function.all_insts().find_map(|inst| {
            let opcode = function[inst].opcode;
            let [old, new] = counts[&opcode];
            (if is_added { new > old } else { new == 0 }).then_some(())?;
            let (pass, name) = (function.target.foreign_pass(opcode, is_added)?, function.target.opcode_name(opcode));
            let verb = if is_added { "added" } else { "lowered" };
            let reason = format!("{name} was {verb}, so the pass {pass} lies between the files: {ADVICE}");
            Some(Finding::new(reason).at(side, function, inst))
        })
    })
}

/// Accesses that have changed places, if each such pair may be one that a scheduler knew to be independent.
pub fn in_order(programs: &[Program; 2]) -> Option<Finding> {
    let [before, after] = programs.each_ref().map(|program| program.function);
    let mut sign = None;
    for node in 0..programs[0].exits.len() as NodeId {
        let (old, mut new) = (accesses(&programs[0], node), accesses(&programs[1], node));
        // Each access of BEFORE with its counterpart.
        let mut placed: Vec<(&Op, &Op)> = Vec::new();
        let mut latest = (0, 0);
        for op in old {
            let Some(position) = new.iter().position(|other| is_same_access([before, after], [op.inst, other.inst]))
            else {
                continue;
            };
            let moved = new.remove(position);
            latest = latest.max((moved.epoch, moved.at));
            let earlier = if latest == (moved.epoch, moved.at) { &[] } else { &placed[..] };
            let passed = earlier.iter().filter(|(earlier, now)| {
                (now.epoch, now.at) > (moved.epoch, moved.at)
                    && (earlier.kind == Kind::Effect || op.kind == Kind::Effect)
            });
            for &(earlier, now) in passed {
                may_pass(before, [earlier.inst, op.inst]).then_some(())?;
                sign = sign.or(Some([moved.inst, now.inst]));
            }
            placed.push((op, moved));
        }
    }
    let reason = format!("two instructions have changed places, so a scheduler may lie between the files: {ADVICE}");
    Some(sign?.into_iter().fold(Finding::new(reason), |finding, inst| finding.at(Side::After, after, inst)))
}

/// What touches the program's memory in a node, or may raise a floating-point exception.
fn accesses<'p>(program: &'p Program, node: NodeId) -> Vec<&'p Op> {
    let is_access = |op: &&Op| {
        op.kind == Kind::Pinned || op.kind == Kind::Effect && !program.function.mem_operands(op.inst).is_empty()
    };
    let mut all: Vec<&Op> = program.ops_in(node).map(|op| program.op(op)).filter(is_access).collect();
    all.dedup_by_key(|op| op.inst);
    all
}

fn immediates<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = i64> + 'f {
    function.ops(inst).iter().filter_map(Operand::as_imm)
}

fn is_same_access([before, after]: [&Function; 2], [old, new]: [InstId; 2]) -> bool {
    match (before.mem_operands(old).first(), after.mem_operands(new).first()) {
        (None, None) => before[old].opcode == after[new].opcode,
        (Some(a), Some(b)) if (a.flags, a.offset, a.address_space) == (b.flags, b.offset, b.address_space) => {
            a.pointer == b.pointer
                && (a.pointer != Pointer::Unknown || immediates(before, old).eq(immediates(after, new)))
        }
        _ => false,
    }
}

/// Whether anything in the function gives a reason to think that the two touch different bytes.
fn may_pass(function: &Function, [first, second]: [InstId; 2]) -> bool {
    let is_plain = |inst: InstId| {
        let memory = function.mem_operands(inst);
        let touches_memory = function.may_load(inst) || function.may_store(inst);
        memory.iter().all(MemOperand::is_unordered) && memory.is_empty() != touches_memory
    };
    let uses = |inst| function.regs(inst).filter(|op| op.is_use() && !op.is_implicit() && op.reg != Reg::None);
    // Where an address has many operands, llc's scheduler does not compare them.
    let differ_in_offset = !function.target.has_memory_forms()
        && uses(first).any(|a| uses(second).any(|b| a.reg == b.reg))
        && immediates(function, first).ne(immediates(function, second));
    let may_be_apart = |a: &MemOperand, b: &MemOperand| {
        let ends_before = |a: &MemOperand, b: &MemOperand| {
            a.ty.is_some_and(|ty| i128::from(a.offset) + i128::from(ty.bytes()) <= i128::from(b.offset))
        };
        match (&a.pointer, &b.pointer) {
            _ if a.address_space != b.address_space => true,
            (Pointer::Unknown, _) | (_, Pointer::Unknown) => differ_in_offset,
            (one, other) => one != other || ends_before(a, b) || ends_before(b, a),
        }
    };
    is_plain(first)
        && is_plain(second)
        && function.mem_operands(first).iter().all(|a| function.mem_operands(second).iter().all(|b| may_be_apart(a, b)))
}
