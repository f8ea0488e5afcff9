//! Whether two listings of the same shapes are one function under two sets of names.
//!
//! Each read demands that a place of the old function and a place of the new hold the same value. The demand travels
//! backwards along every path, and must end at one def that writes both, or at the entry with both the same argument.

use std::collections::BTreeMap;

use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::listing::{Line, Listing, essential_operands, is_essential, is_shown};
use super::{NEW, OLD};
use crate::mir::{BlockId, FrameIndex, Function, InstId, MemFlags, Operand, Reg, RegOperand, Sort, SymbolKind, VReg};
use crate::target::{Opcode, Props, Unit};
use crate::workflow::overhead::{is_spill_slot, slot_accesses};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Unit(Unit),
    Virt(VReg),
    Slot(FrameIndex),
}

type Places = SmallVec<[Place; 4]>;

/// A place of the old function, and one of the new.
type Pair = [Place; 2];

/// A pair, and the line that reads it.
type Demand = (Pair, usize);

/// The positions of the lines that differ by more than a renaming, in order, each with a word for how.
pub fn mismatches(listings: &[Listing; 2]) -> BTreeMap<usize, &'static str> {
    let functions = listings.each_ref().map(|listing| listing.function);
    let lines = || listings[OLD].lines.iter().zip(&listings[NEW].lines).map(<[&Line; 2]>::from);
    let mut objects = Objects::default();
    let unlike = lines().enumerate().filter(|&(_, lines)| !details_agree(functions, lines, &mut objects));
    let mut found: BTreeMap<_, _> = unlike.map(|(position, _)| (position, "")).collect();
    if found.is_empty() {
        let effects: Vec<Effect> = lines().map(|lines| Effect::of(functions, lines)).collect();
        found.extend(unmet_demands(listings, &effects).into_iter().map(|position| (position, "input")));
    }
    found
}

/// For each side, the stack object of the other side that each of its own has been seen to stand for.
type Objects = [FxHashMap<FrameIndex, FrameIndex>; 2];

/// Compares what a shape leaves out, but for which register or spill slot is named.
fn details_agree(functions: [&Function; 2], lines: [&Line; 2], objects: &mut Objects) -> bool {
    let [old, new] = functions;
    let [Some(old_inst), Some(new_inst)] = lines.map(|line| line.inst) else {
        let (old, new) = (&old.blocks[lines[OLD].block], &new.blocks[lines[NEW].block]);
        return (&old.succs, &old.probabilities, old.flags) == (&new.succs, &new.probabilities, new.flags);
    };
    let mut operands = essential_operands(old, old_inst).zip(essential_operands(new, new_inst));
    (old[old_inst].flags == new[new_inst].flags || old[old_inst].opcode == Opcode::COPY)
        && operands.all(|((_, first), (_, second))| match (first, second) {
            (Operand::Reg(first), Operand::Reg(second)) => are_alike(functions, [first, second]),
            (&Operand::Frame(first), &Operand::Frame(second)) if !is_spill_slot(old, first) => {
                *objects[OLD].entry(first).or_insert(second) == second
                    && *objects[NEW].entry(second).or_insert(first) == first
            }
            _ => old.block_of(first) == new.block_of(second) && jump_table(old, first) == jump_table(new, second),
        })
}

fn jump_table<'f>(function: &'f Function, operand: &Operand) -> Option<&'f Vec<BlockId>> {
    let &Operand::Symbol(symbol) = operand else { return None };
    let SymbolKind::JumpTable(index) = function.symbols[symbol].kind else { return None };
    function.tables.jump_tables.get(index as usize)
}

/// Whether the two are registers of one sort.
fn are_alike([old, new]: [&Function; 2], [first, second]: [&RegOperand; 2]) -> bool {
    let is_same_sort = match (first.reg, second.reg) {
        (Reg::Virt(a), Reg::Virt(b)) => {
            first.is_use() || (old.kind_name(a), old.vregs[a].ty) == (new.kind_name(b), new.vregs[b].ty)
        }
        (Reg::Phys(a), Reg::Phys(b)) => a == b || old.target.subregs(a).count() == new.target.subregs(b).count(),
        (a, b) => a == b,
    };
    let subs = old.target.sub_names();
    is_same_sort
        && old.name_in(subs, Sort::SubIndex, first.sub.0.into())
            == new.name_in(subs, Sort::SubIndex, second.sub.0.into())
}

/// What a line does in both functions.
#[derive(Default)]
struct Effect {
    reads: SmallVec<[Pair; 8]>,
    writes: SmallVec<[Pair; 4]>,
    /// For each side, what is said to be defined from here on although nothing wrote it. Any value will do there.
    arbitrary: [Places; 2],
}

impl Effect {
    fn of(functions: [&Function; 2], lines: [&Line; 2]) -> Effect {
        let arbitrary = [OLD, NEW].map(|side| arbitrary_places(functions[side], lines[side]));
        let mut effect = Effect { arbitrary, ..Effect::default() };
        let ([old, new], [Some(old_inst), Some(new_inst)]) = (functions, lines.map(|line| line.inst)) else {
            return effect;
        };
        for ((_, first), (_, second)) in essential_operands(old, old_inst).zip(essential_operands(new, new_inst)) {
            if let (Operand::Reg(first), Operand::Reg(second)) = (first, second) {
                let pairs = places(old, first.reg).into_iter().zip(places(new, second.reg)).map(Pair::from);
                effect.reads.extend(pairs.clone().filter(|_| first.reads() && second.reads()));
                effect.writes.extend(pairs.filter(|_| first.is_def()));
            }
        }
        for ((first, access), (second, _)) in slot_accesses(old, old_inst).zip(slot_accesses(new, new_inst)) {
            let pair = [Place::Slot(first), Place::Slot(second)];
            effect.reads.extend(access.contains(MemFlags::LOAD).then_some(pair));
            effect.writes.extend(access.contains(MemFlags::STORE).then_some(pair));
        }
        effect
    }
}

/// The units of a register come in the order of their lanes, so that those of two registers of one sort correspond.
fn places(function: &Function, reg: Reg) -> Places {
    match reg {
        Reg::None => Places::new(),
        Reg::Virt(reg) => smallvec![Place::Virt(reg)],
        Reg::Phys(reg) => {
            let mut units: SmallVec<[_; 4]> = function.target.unit_lanes(reg).collect();
            units.sort_by_key(|&(_, lanes)| lanes.0);
            units.into_iter().map(|(unit, _)| Place::Unit(unit)).collect()
        }
    }
}

/// What the operands and the instructions that the listing leaves out define, from `line` up to the next.
fn arbitrary_places(function: &Function, line: &Line) -> Places {
    let first_hidden = line.inst.map_or(function.blocks[line.block].first(), |inst| function.next(inst));
    let hidden = std::iter::successors(first_hidden, |&inst| function.next(inst));
    let hidden = hidden.take_while(|&inst| !is_shown(function, inst));
    let mut found = Places::new();
    for inst in line.inst.into_iter().chain(hidden.filter(|&inst| function[inst].opcode != Opcode::BUNDLE)) {
        let is_hidden = |index: usize| Some(inst) != line.inst || !is_essential(function, inst, index);
        let operands = || function.ops(inst).iter().enumerate().filter_map(|(index, op)| Some((index, op.as_reg()?)));
        for (_, def) in operands().filter(|&(index, operand)| operand.is_def() && is_hidden(index)) {
            let passes_on = |place: &Place| {
                let mut reads = operands().filter(|&(index, operand)| operand.reads() && is_hidden(index));
                reads.any(|(_, operand)| places(function, operand.reg).contains(place))
            };
            found.extend(places(function, def.reg).into_iter().filter(|place| !passes_on(place)));
        }
    }
    found
}

/// Whether `inst` is a call that does not preserve `place`.
fn clobbers(function: &Function, inst: Option<InstId>, place: Place) -> bool {
    let (Some(inst), Place::Unit(unit)) = (inst, place) else { return false };
    function.ops(inst).iter().any(|operand| {
        let &Operand::RegMask(mask) = operand else { return false };
        !function.target.unit_roots(unit).any(|root| root.is_in(function.mask(mask)))
    })
}

/// The lines whose demands are not met.
fn unmet_demands(listings: &[Listing; 2], effects: &[Effect]) -> Vec<usize> {
    let (function, lines) = (listings[OLD].function, &listings[OLD].lines);
    let mut ends: IndexVec<BlockId, usize> = index_vec![0; function.blocks.len()];
    for (position, line) in lines.iter().enumerate() {
        ends[line.block] = position + 1;
    }
    let mut waiting: BTreeMap<BlockId, Vec<Demand>> = function.layout.iter().map(|&block| (block, vec![])).collect();
    let (mut visited, mut seen, mut unmet) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
    while let Some((block, mut demands)) = waiting.pop_last() {
        let is_first_visit = visited.insert(block);
        for position in (0..ends[block]).rev().take_while(|&position| lines[position].block == block) {
            let effect = &effects[position];
            let is_call = lines[position].inst.is_some_and(|inst| function.desc(inst).is(Props::CALL));
            demands.retain(|&(pair, reader)| {
                let is_written = |side: usize| effect.writes.iter().any(|written| written[side] == pair[side]);
                let is_arbitrary = |side: usize| !is_written(side) && effect.arbitrary[side].contains(&pair[side]);
                let is_lost =
                    |side: usize| clobbers(listings[side].function, listings[side].lines[position].inst, pair[side]);
                if effect.writes.contains(&pair) || is_arbitrary(OLD) || is_arbitrary(NEW) {
                    return false;
                }
                let is_broken = is_written(OLD) || is_written(NEW) || is_call && is_lost(OLD) != is_lost(NEW);
                unmet.extend(is_broken.then_some(reader));
                !is_broken
            });
            for &pair in effect.reads.iter().filter(|_| is_first_visit) {
                if demands.iter().all(|&(other, _)| other != pair) {
                    demands.push((pair, position));
                }
            }
        }
        for (pair, reader) in demands.into_iter().filter(|&(pair, _)| seen.insert((block, pair))) {
            let is_argument = |side: usize| is_argument(listings[side].function, pair[side]);
            if block == function.layout[0] && pair[OLD] != pair[NEW] && (is_argument(OLD) || is_argument(NEW)) {
                unmet.push(reader);
            }
            for &pred in function.blocks[block].preds.iter() {
                waiting.entry(pred).or_default().push((pair, reader));
            }
        }
    }
    unmet
}

fn is_argument(function: &Function, place: Place) -> bool {
    let mut live_ins = function.blocks[function.layout[0]].live_ins.iter();
    live_ins.any(|&(reg, _)| function.target.units(reg).any(|unit| Place::Unit(unit) == place))
}
