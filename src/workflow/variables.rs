//! Which source variables a register or a spill slot holds at some instruction, before allocation or after it.
//!
//! Debug instructions name a value once, near where it is computed. So the value is followed back through copies,
//! spills and reloads, and whatever is said of it on the way counts.

use std::collections::VecDeque;
use std::iter::successors;

use index_vec::{IndexVec, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};

use super::debug_info::{self, Variable};
use super::lines::block_of;
use super::overhead::{self, Overhead, slot_accesses};
use crate::mir::print::Label;
use crate::mir::{BlockId, FrameIndex, Function, InstId, MemFlags, Operand, Reg, TextKind, VReg};
use crate::regalloc::spill_code;
use crate::target::{Opcode, Unit};

/// The operand number by which a `DBG_INSTR_REF` names what an instruction stores.
const MEMORY_OPERAND: u32 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Home {
    Virtual(VReg),
    /// The first unit of the widest register around it that is no tuple.
    Physical(Unit),
    Frame(FrameIndex),
}

impl Home {
    /// A tuple goes by its first register.
    pub fn of(function: &Function, reg: impl Into<Reg>) -> Option<Home> {
        match reg.into() {
            Reg::None => None,
            Reg::Virt(reg) => Some(Home::Virtual(reg)),
            Reg::Phys(reg) => function.target.pieces(reg).first().map(|piece| Home::Physical(piece.whole.unit)),
        }
    }

    fn named_by(function: &Function, operand: &Operand) -> Option<Home> {
        if let Operand::Frame(index) = *operand {
            Some(Home::Frame(index))
        } else {
            Home::of(function, operand.as_reg()?.reg)
        }
    }
}

/// Of two at one position, the write comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Written(InstId),
    /// By this debug instruction.
    Named(InstId),
}

pub struct Variables<'f> {
    function: &'f Function<'f>,
    /// In layout order, counting from one.
    positions: IndexVec<InstId, u32>,
    /// Sorted by position.
    events: FxHashMap<Home, Vec<(u32, Event)>>,
}

#[derive(Default)]
pub struct Provenance {
    /// The likeliest first.
    pub variables: Vec<Variable>,
    /// The instructions that compute the value.
    pub defs: Vec<InstId>,
}

impl<'f> Variables<'f> {
    /// `None` for a function without debug info.
    pub fn new(function: &'f Function<'f>) -> Option<Variables<'f>> {
        function.ir.module.as_ref()?;
        function
            .all_insts()
            .find(|&inst| function[inst].debug_location.is_some() || function[inst].opcode.is_debug())?;
        let mut positions = index_vec![0; function.inst_count()];
        let mut numbered: FxHashMap<u32, Vec<InstId>> = FxHashMap::default();
        for (position, inst) in (1..).zip(function.all_insts()) {
            positions[inst] = position;
            let number = match (function[inst].opcode, function.ops(inst)) {
                (Opcode::DBG_PHI, &[_, Operand::Imm(number), ..]) => number as u32,
                _ => function[inst].debug_number,
            };
            if number != 0 {
                numbered.entry(number).or_default().push(inst);
            }
        }
        let substitutions = function.tables.substitutions.iter().map(|row| ([row[0], row[1]], [row[2], row[3]]));
        let substitutions: FxHashMap<[u32; 2], [u32; 2]> = substitutions.collect();
        let mut events: FxHashMap<Home, Vec<(u32, Event)>> = FxHashMap::default();
        let mut note = |home: Option<Home>, at: InstId, event: Event| {
            if let Some(home) = home {
                events.entry(home).or_default().push((positions[at], event));
            }
        };
        for inst in function.all_insts().filter(|&inst| function[inst].opcode != Opcode::BUNDLE) {
            for def in function.regs(inst).filter(|operand| operand.is_def()) {
                let pieces = def.reg.phys().map_or(&[][..], |reg| function.target.pieces(reg));
                for piece in pieces {
                    note(Some(Home::Physical(piece.whole.unit)), inst, Event::Written(inst));
                }
                note(def.reg.virt().map(Home::Virtual), inst, Event::Written(inst));
            }
            note(stored_slot(function, inst), inst, Event::Written(inst));
            match statement(function, inst) {
                Some((_, &Operand::Text(TextKind::InstrRef, text))) => {
                    let chain = successors(reference(&function.texts[text]), |to| substitutions.get(to).copied());
                    let Some([number, operand]) = chain.take(substitutions.len() + 1).last() else { continue };
                    for &def in numbered.get(&number).into_iter().flatten() {
                        let home = match operand {
                            MEMORY_OPERAND => stored_slot(function, def),
                            _ => function.ops(def).get(operand as usize).and_then(|it| Home::named_by(function, it)),
                        };
                        note(home, def, Event::Named(inst));
                    }
                }
                Some((_, location)) => note(Home::named_by(function, location), inst, Event::Named(inst)),
                None => {}
            }
        }
        for list in events.values_mut() {
            list.sort_unstable();
            list.dedup();
        }
        Some(Variables { function, positions, events })
    }

    /// What some homes hold, each for an instruction that reads it.
    pub fn read_by(&self, reads: impl IntoIterator<Item = (Home, InstId)>) -> Provenance {
        let start = |(home, inst)| (home, self.function.parent(inst), self.positions[inst], 0);
        self.search(reads.into_iter().map(start).collect())
    }

    /// The likeliest variable in `home` just below `label`. The debug instructions that follow that count.
    pub fn below(&self, home: Home, label: Label) -> Option<Variable> {
        let (function, block) = (self.function, block_of(self.function, label));
        let first = if let Label::Inst(inst) = label { function.next(inst) } else { function.blocks[block].first() };
        let next = successors(first, |&inst| function.next(inst)).find(|&inst| !function[inst].opcode.is_debug());
        let position = next.map_or(u32::MAX, |inst| self.positions[inst]);
        self.search([(home, block, position, 0)].into()).variables.into_iter().next()
    }

    /// Each of `pending` is a position to search upwards from, with how many copies lie between it and the start.
    fn search(&self, mut pending: VecDeque<(Home, BlockId, u32, u32)>) -> Provenance {
        let function = self.function;
        let (mut seen, mut named, mut defs) = (FxHashSet::default(), Vec::new(), Vec::new());
        while let Some((home, block, below, copies)) = pending.pop_front() {
            if !seen.insert((home, block, below)) {
                continue;
            }
            if let Home::Frame(index) = home
                && !function.frame[index].debug_info[0].is_empty()
            {
                named.push((copies, 0, &*function.frame[index].debug_info[0]));
                continue;
            }
            let events = self.events_in(home, block, below);
            let write = events.iter().rposition(|(_, event)| matches!(event, Event::Written(_)));
            for &(_, event) in &events[write.unwrap_or(0)..] {
                if let Event::Named(inst) = event {
                    let depth = debug_info::inlining_depth(function, inst);
                    named.extend(statement(function, inst).map(|(variable, _)| (copies, depth, variable)));
                }
            }
            let Some((position, Event::Written(inst))) = write.map(|write| events[write]) else {
                for &pred in &function.blocks[block].preds {
                    pending.push_front((home, pred, u32::MAX, copies));
                }
                continue;
            };
            if function[inst].opcode.is_phi() {
                for (input, pred) in function.phi_inputs(inst) {
                    pending.extend(Home::of(function, input.reg).map(|source| (source, pred, u32::MAX, copies + 1)));
                }
                continue;
            }
            match moved_from(function, inst) {
                // Only a copy between virtual registers can be an assignment of the source.
                Some(source @ Home::Virtual(_)) => pending.push_back((source, block, position, copies + 1)),
                Some(source) => pending.push_front((source, block, position, copies)),
                None => defs.push(inst),
            }
            if matches!(home, Home::Virtual(reg) if function.mentions(inst, reg).any(|def| def.is_def() && def.reads()))
            {
                pending.push_front((home, block, position, copies));
            }
        }
        named.sort_by_key(|&(copies, depth, _)| (copies, depth));
        let (mut nodes, mut variables) = (FxHashSet::default(), Vec::new());
        for (.., node) in named.into_iter().filter(|&(.., node)| nodes.insert(node)) {
            variables.extend(function.ir.module.as_deref().and_then(|ir| Variable::of(ir, node)));
        }
        Provenance { variables, defs }
    }

    /// The variable that spill code touches, or that a copy moves.
    pub fn moved_by(&self, inst: InstId) -> Option<Variable> {
        let function = self.function;
        let slot = slot_accesses(function, inst).next().map(|(slot, _)| Home::Frame(slot));
        let home = slot.or_else(|| Home::of(function, overhead::copied(function, inst)?.0.reg))?;
        self.below(home, Label::Inst(inst))
    }

    /// What happens to `home` in `block` above the position `below`.
    fn events_in(&self, home: Home, block: BlockId, below: u32) -> &[(u32, Event)] {
        let data = &self.function.blocks[block];
        let (Some(events), Some(first), Some(last)) = (self.events.get(&home), data.first(), data.last()) else {
            return &[];
        };
        let bounds = [self.positions[first], below.min(self.positions[last] + 1)];
        let [start, end] = bounds.map(|bound| events.partition_point(|&(position, _)| position < bound));
        &events[start..end]
    }
}

fn stored_slot(function: &Function, inst: InstId) -> Option<Home> {
    slot_accesses(function, inst)
        .find(|(_, access)| access.contains(MemFlags::STORE))
        .map(|(slot, _)| Home::Frame(slot))
}

/// The source of an instruction that only moves a value.
fn moved_from(function: &Function, inst: InstId) -> Option<Home> {
    let operand = |index: usize| Home::named_by(function, function.ops(inst).get(index)?);
    match (function[inst].opcode, Overhead::of(function, inst)) {
        (Opcode::COPY | Opcode::KILL, _) | (_, Some(Overhead::Copy)) => operand(1),
        (Opcode::SUBREG_TO_REG, _) => operand(2),
        (opcode, Some(Overhead::Spill)) => operand(function.target.transfer(opcode).map_or(0, |it| it.data.into())),
        (_, Some(Overhead::Reload)) => slot_accesses(function, inst).next().map(|(slot, _)| Home::Frame(slot)),
        // Without optimization a variable has an object in the frame, and its values are loaded from there.
        _ => {
            let load = spill_code::as_transfer(function, inst).filter(|transfer| !transfer.stores)?;
            (!function.frame[load.slot].debug_info[0].is_empty()).then_some(Home::Frame(load.slot))
        }
    }
}

/// The variable and the location, if `inst` says that the one is in the other, and not that it follows from it.
fn statement<'f>(function: &'f Function, inst: InstId) -> Option<(&'f str, &'f Operand)> {
    let (variable, expression, location, is_indirect) = match (function[inst].opcode, function.ops(inst)) {
        (Opcode::DBG_VALUE, [location, offset, variable, expression]) => {
            (variable, expression, location, offset.as_imm().is_some())
        }
        (Opcode::DBG_VALUE_LIST | Opcode::DBG_INSTR_REF, [variable, expression, location]) => {
            (variable, expression, location, false)
        }
        _ => return None,
    };
    let (&Operand::Text(_, variable), &Operand::Text(_, expression)) = (variable, expression) else { return None };
    let is_slot = matches!(location, Operand::Frame(_));
    let keeps_value = |word: &str| match word {
        "DW_OP_LLVM_arg" | "DW_OP_LLVM_fragment" | "DW_OP_LLVM_convert" | "DW_OP_stack_value" => true,
        "DW_OP_deref" => is_slot,
        _ => !word.starts_with("DW_OP_"),
    };
    let is_plain = function.texts[expression].split(['(', ')', ',', ' ']).all(keeps_value);
    (is_plain && (is_slot || !is_indirect)).then(|| (&*function.texts[variable], location))
}

/// The numbers of `dbg-instr-ref(7, 0)`.
fn reference(text: &str) -> Option<[u32; 2]> {
    let (inst, operand) = text.split_once('(')?.1.trim_end_matches(')').split_once(',')?;
    Some([inst.trim().parse().ok()?, operand.trim().parse().ok()?])
}
