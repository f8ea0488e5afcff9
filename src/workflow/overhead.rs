//! The instructions that allocation adds, and what they cost.
//!
//! Only the file is looked at, so llc's output is measured as ours is.

use std::iter::Sum;

use serde::Serialize;

use crate::analysis::{Dominators, Frequencies};
use crate::mir::{FrameFlags, FrameIndex, Function, InstId, MemFlags, ObjectKind, Operand, Pointer, Reg, RegOperand};
use crate::target::{Opcode, Props};

const LOAD: f64 = 4.0;
const STORE: f64 = 1.0;
const REMAT: f64 = 1.0;
const COPY: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overhead {
    Spill,
    Reload,
    /// Another instruction with a spill slot for an operand.
    Fold {
        loads: bool,
        stores: bool,
    },
    Copy,
    /// Any instruction that makes a value from nothing. A file does not say which of them is the original.
    Remat,
}

impl Overhead {
    /// `None` for the program's own work.
    pub fn of(function: &Function, inst: InstId) -> Option<Overhead> {
        let (target, opcode) = (&function.target, function[inst].opcode);
        if let Some(access) = slot_accesses(function, inst).map(|(_, access)| access).reduce(MemFlags::union) {
            let (loads, stores) = (access.contains(MemFlags::LOAD), access.contains(MemFlags::STORE));
            let is_plain = if function.is_unknown(inst) {
                looks_like_transfer(function, inst, access)
            } else {
                target.transfer(opcode).is_some() || target.list_transfer(opcode).is_some()
            };
            Some(match (is_plain, stores) {
                (true, true) => Overhead::Spill,
                (true, false) => Overhead::Reload,
                (false, _) => Overhead::Fold { loads, stores },
            })
        } else if let Some((to, from)) = copied(function, inst) {
            ((to.reg, to.sub) != (from.reg, from.sub)).then_some(Overhead::Copy)
        } else {
            needs_no_input(function, inst).then_some(Overhead::Remat)
        }
    }

    /// What one run of it adds to the score.
    pub fn weight(self) -> f64 {
        match self {
            Overhead::Spill => STORE,
            Overhead::Reload => LOAD,
            Overhead::Fold { loads, stores } => LOAD * f64::from(loads) + STORE * f64::from(stores),
            Overhead::Copy => COPY,
            Overhead::Remat => REMAT,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Overhead::Spill => "spill",
            Overhead::Reload => "reload",
            Overhead::Fold { .. } => "fold",
            Overhead::Copy => "copy",
            Overhead::Remat => "remat",
        }
    }
}

/// Whether an instruction stores one register and writes none, or loads one and reads none. Its address does not count.
fn looks_like_transfer(function: &Function, inst: InstId, access: MemFlags) -> bool {
    let is_value = |reg: Reg| reg != Reg::None && reg.phys().is_none_or(|reg| !function.reserved.contains(reg));
    let values = function.regs(inst).filter(|operand| is_value(operand.reg) && !operand.is_implicit());
    let counts =
        (values.clone().filter(|operand| operand.is_def()).count(), values.filter(|operand| operand.is_use()).count());
    (access, counts) == (MemFlags::STORE, (0, 1)) || (access, counts) == (MemFlags::LOAD, (1, 0))
}

/// The slots in which the prologue saves registers are not the allocator's.
pub fn is_spill_slot(function: &Function, index: FrameIndex) -> bool {
    let object = &function.frame[index];
    matches!(index, FrameIndex::Stack(_)) && object.kind == ObjectKind::SpillSlot && object.callee_saved.is_none()
}

/// The spill slots that `inst` touches, each with `LOAD`, `STORE` or both. Memory operands tell, since they outlast
/// the layout of the frame; the other operands do if there are none.
pub fn slot_accesses(function: &Function, inst: InstId) -> impl Iterator<Item = (FrameIndex, MemFlags)> {
    let memory = if function[inst].opcode == Opcode::BUNDLE { &[] } else { function.mem_operands(inst) };
    let described = memory.iter().filter_map(|memory| match memory.pointer {
        Pointer::Frame(index) => Some((index, memory.flags & (MemFlags::LOAD | MemFlags::STORE))),
        _ => None,
    });
    let operands = if memory.is_empty() { function.ops(inst) } else { &[] };
    let named = operands.iter().filter_map(move |operand| {
        let &Operand::Frame(index) = operand else { return None };
        let mut access = MemFlags::empty();
        access.set(MemFlags::LOAD, function.may_load(inst));
        access.set(MemFlags::STORE, function.may_store(inst));
        Some((index, access))
    });
    described.chain(named).filter(|&(index, access)| !access.is_empty() && is_spill_slot(function, index))
}

/// The destination and source of a `COPY` or, once the frame is laid out, of the move that a `COPY` becomes.
pub fn copied(function: &Function, inst: InstId) -> Option<(RegOperand, RegOperand)> {
    let is_copy =
        function[inst].opcode == Opcode::COPY || is_laid_out(function) && function.desc(inst).is(Props::MOVE_REGISTER);
    match function.ops(inst) {
        [Operand::Reg(to), Operand::Reg(from), ..] if is_copy => Some((*to, *from)),
        _ => None,
    }
}

fn is_laid_out(function: &Function) -> bool {
    function.frame.flags.contains(FrameFlags::CALLEE_SAVED_INFO_VALID)
}

fn needs_no_input(function: &Function, inst: InstId) -> bool {
    let is_always_there = |operand: &RegOperand| match operand.reg {
        Reg::None => true,
        Reg::Phys(reg) => function.reserved.contains(reg),
        Reg::Virt(_) => false,
    };
    let explicit = &function.ops(inst)[..function.explicit_count(inst)];
    // The pseudo that makes a zero ends up as a register combined with itself.
    let is_idiom = matches!(explicit, [_, Operand::Reg(a), Operand::Reg(b)] if a.is_undef() && a.reg == b.reg);
    (function.desc(inst).is(Props::REMATERIALIZABLE) || is_idiom && is_laid_out(function))
        && !function.target.is_shared(function[inst].opcode)
        && explicit
            .iter()
            .filter_map(Operand::as_reg)
            .filter(|operand| operand.is_use() && !operand.is_undef())
            .all(is_always_there)
        && function.is_safe_to_move(inst, true)
}

/// The fields are keys of `rac stats --json`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Stats {
    pub spills: u32,
    pub reloads: u32,
    pub folds: u32,
    pub copies: u32,
    pub remats: u32,
    /// The weight of each of those, times how often its block runs for one run of the function.
    pub score: f64,
}

impl Stats {
    /// Those of [`Stats::counts`].
    pub const HEADINGS: [&str; 5] = ["spills", "reloads", "folds", "copies", "remats"];

    pub fn of(function: &Function) -> Stats {
        let (frequencies, mut stats) = (frequencies(function), Stats::default());
        for inst in function.all_insts() {
            if let Some(overhead) = Overhead::of(function, inst) {
                stats.add(overhead, frequencies[function.parent(inst)]);
            }
        }
        stats
    }

    pub fn add(&mut self, overhead: Overhead, frequency: f32) {
        *match overhead {
            Overhead::Spill => &mut self.spills,
            Overhead::Reload => &mut self.reloads,
            Overhead::Fold { .. } => &mut self.folds,
            Overhead::Copy => &mut self.copies,
            Overhead::Remat => &mut self.remats,
        } += 1;
        self.score += overhead.weight() * f64::from(frequency);
    }

    pub fn counts(&self) -> [u32; 5] {
        [self.spills, self.reloads, self.folds, self.copies, self.remats]
    }
}

impl Sum for Stats {
    fn sum<I: Iterator<Item = Stats>>(all: I) -> Stats {
        all.fold(Stats::default(), |a, b| Stats {
            spills: a.spills + b.spills,
            reloads: a.reloads + b.reloads,
            folds: a.folds + b.folds,
            copies: a.copies + b.copies,
            remats: a.remats + b.remats,
            score: a.score + b.score,
        })
    }
}

pub fn frequencies(function: &Function) -> Frequencies {
    Frequencies::new(function, &Dominators::new(function))
}
