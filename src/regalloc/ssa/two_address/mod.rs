//! `twoaddressinstruction`: gives each tied use the register of its def, with a copy in front, and turns
//! `REG_SEQUENCE` and `INSERT_SUBREG` into copies.
//!
//! The coalescer removes such a copy if its source dies there. So the pass first tries to make that true, by
//! commuting or by moving an instruction, or to do without the tie.

mod commute;
mod convert;
mod hints;
mod index;
mod reschedule;
mod subregisters;
mod ties;

use rustc_hash::FxHashSet;

use super::block_liveness::{self, Access};
use super::{Mode, kills};
use crate::mir::{BlockId, Diagnostic, Function, InstId, Place, Properties, Reg, RegFlags};
use crate::pass::Context;
use crate::target::{Opcode, Props};
use hints::Hints;
use index::Index;

/// The indexes of a use and of the def that it is tied to.
#[derive(Clone, Copy)]
struct Tie {
    source: usize,
    result: usize,
}

/// What became of an instruction with one tie.
enum Outcome {
    /// This instruction, the same or its replacement, still needs the copy.
    Tied(InstId),
    /// This replacement has no tie.
    Untied(InstId),
    /// The instruction is now further down, and the walk goes on here.
    Moved(InstId),
}

struct Rewriter<'r, 'a, 'p> {
    function: &'r mut Function<'a>,
    context: &'r mut Context<'p>,
    /// With intervals, virtual registers have kill flags for the time of the pass.
    mode: Mode,
    index: Index,
    hints: Hints,
    /// Without liveness, the operands of statepoints whose register dies there.
    statepoint_kills: FxHashSet<(InstId, usize)>,
    /// The last `debug-instr-number` in use, once it is needed.
    last_debug_number: Option<u32>,
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mode = Mode::enter(context);
    if mode == Mode::Intervals {
        block_liveness::for_each_end(function, |function, event| {
            if event.access == Access::Read {
                function.reg_op_mut(event.inst, event.operand.into()).flags |= RegFlags::KILL;
            }
        });
    }
    let statepoint_kills = if mode == Mode::Blind { statepoint_kills(function) } else { FxHashSet::default() };
    let (index, hints) = (Index::new(function), Hints::default());
    let mut rewriter = Rewriter { function, context, mode, index, hints, statepoint_kills, last_debug_number: None };
    for position in 0..rewriter.function.layout.len() {
        rewriter.rewrite_block(rewriter.function.layout[position])?;
    }
    for inst in (0..function.inst_count()).map(InstId::new).filter(|_| mode == Mode::Intervals) {
        let operands = function.regs_mut(inst).filter(|operand| operand.reg.virt().is_some());
        for operand in operands {
            operand.flags -= RegFlags::KILL;
        }
    }
    function.properties = (function.properties - Properties::IS_SSA) | Properties::TIES_REWRITTEN;
    Ok(())
}

fn statepoint_kills(function: &mut Function) -> FxHashSet<(InstId, usize)> {
    let mut found = FxHashSet::default();
    if function.all_insts().any(|inst| function[inst].opcode == Opcode::STATEPOINT) {
        block_liveness::for_each_end(function, |function, event| {
            if event.access == Access::Read && function[event.inst].opcode == Opcode::STATEPOINT {
                let reg = function.reg_op(event.inst, event.operand.into()).reg;
                let named = |&index: &usize| function.ops(event.inst)[index].as_reg().is_some_and(|op| op.reg == reg);
                found.extend((0..function.ops(event.inst).len()).filter(named).map(|index| (event.inst, index)));
            }
        });
    }
    found
}

impl Rewriter<'_, '_, '_> {
    fn rewrite_block(&mut self, block: BlockId) -> Result<(), Diagnostic> {
        self.index.enter(block);
        self.hints.clear();
        let mut cursor = self.function.blocks[block].first();
        while let Some(inst) = cursor {
            cursor = self.function.next(inst);
            if self.function[inst].is_inside_bundle() {
                self.check_bundled(inst)?;
            } else if !self.function[inst].opcode.is_debug() {
                self.rewrite(inst, &mut cursor)?;
            }
        }
        Ok(())
    }

    fn rewrite(&mut self, mut inst: InstId, cursor: &mut Option<InstId>) -> Result<(), Diagnostic> {
        self.require_parts(inst)?;
        if self.function[inst].opcode == Opcode::REG_SEQUENCE {
            inst = self.expand_sequence(inst);
        }
        self.index.reach(inst);
        self.note_copy(inst);
        let mut ties = self.open_ties(inst);
        if let [tie] = ties[..] {
            match self.improve(inst, tie) {
                Outcome::Tied(tied) => inst = tied,
                Outcome::Untied(untied) => (inst, ties) = (untied, Default::default()),
                Outcome::Moved(next) => {
                    *cursor = Some(next);
                    self.index.postpone(inst);
                    self.hints.note_clobbers(self.function, inst);
                    return Ok(());
                }
            }
        }
        if self.function[inst].opcode == Opcode::STATEPOINT {
            ties.retain(|&mut tie| !self.relocate_in_place(inst, tie));
        }
        self.copy_tied_sources(inst, &ties)?;
        if self.function[inst].opcode == Opcode::INSERT_SUBREG {
            self.lower_insertion(inst);
        }
        self.index.pass(self.function, inst);
        self.hints.note_clobbers(self.function, inst);
        Ok(())
    }

    /// Tries the ways to spare the copy, the cheapest first.
    fn improve(&mut self, inst: InstId, tie: Tie) -> Outcome {
        let (result, source) = (self.reg(inst, tie.result), self.reg(inst, tie.source));
        let is_plain = self.function.bundle(inst).nth(1).is_none() && result.virt().and(source.virt()).is_some();
        if self.context.tuning.level == 0 || self.function.optnone || !is_plain {
            return Outcome::Tied(inst);
        }
        self.follow_result(result);
        let is_commuted = self.commute(inst, tie);
        if !is_commuted && let Some(next) = self.sink_below_kill(inst, source) {
            return Outcome::Moved(next);
        }
        let source = self.reg(inst, tie.source);
        let dies = self.dies_for_good(inst, source, true);
        if self.function.desc(inst).is(Props::CONVERTIBLE_TO_THREE_ADDRESS)
            && (!dies || self.hints.disagree(source, result, &self.function.target))
            && let Some(untied) = self.convert(inst)
        {
            self.hints.forget_tie(source, result);
            return Outcome::Untied(untied);
        }
        if !is_commuted && let Some(first) = self.hoist_kill(inst, source) {
            return Outcome::Moved(first);
        }
        Outcome::Tied(if is_commuted || dies { inst } else { self.unfold_load(inst, tie).unwrap_or(inst) })
    }

    fn reg(&self, inst: InstId, index: usize) -> Reg {
        self.function.reg_op(inst, index).reg
    }

    fn insert(&mut self, inst: InstId, place: Place) {
        self.function.insert(inst, place);
        self.index.add(self.function, inst);
    }

    /// Puts `new` in front of `current`, as an instruction that the walk has passed.
    fn insert_passed(&mut self, new: InstId, current: InstId) {
        self.insert(new, Place::Before(current));
        self.index.slip_in(self.function, new, current);
    }

    /// Whether `reg` is dead after `inst`, which reads it.
    fn dies(&self, inst: InstId, reg: Reg) -> bool {
        match reg {
            Reg::Phys(reg) if self.mode == Mode::Intervals => !self.function.reserved.contains(reg),
            _ => kills(self.function, inst, reg),
        }
    }

    /// Whether `reg` dies at `inst`, and still will once the copies that lead to it are coalesced. `is_hopeful`
    /// assumes that of any physical register.
    fn dies_for_good(&self, mut inst: InstId, mut reg: Reg, is_hopeful: bool) -> bool {
        for _ in 0..LONGEST_CHAIN {
            if let Reg::Phys(physical) = reg {
                return is_hopeful || self.dies(inst, reg) || self.index.is_read_once(self.function, physical);
            }
            if !self.dies(inst, reg) {
                return false;
            }
            let copy = self.index.only_def(self.function, reg).and_then(|def| Some((def, copied(self.function, def)?)));
            let Some((def, (_, source))) = copy else { break };
            (inst, reg) = (def, source);
        }
        true
    }
}

/// How far chains of copies and ties are followed, which keeps the pass linear.
const LONGEST_CHAIN: usize = 128;

/// The destination and the source of an instruction that the coalescer will see as a copy.
fn copied(function: &Function, inst: InstId) -> Option<(Reg, Reg)> {
    let source = match function[inst].opcode {
        Opcode::COPY => 1,
        Opcode::INSERT_SUBREG | Opcode::SUBREG_TO_REG => 2,
        _ => return None,
    };
    Some((function.reg_op(inst, 0).reg, function.ops(inst).get(source)?.as_reg()?.reg))
}

/// The register of the def that a use of `reg` in `inst` is tied to.
fn tied_result(function: &Function, inst: InstId, reg: Reg) -> Option<Reg> {
    let mut uses = function.regs(inst).filter(|operand| operand.reg == reg && operand.is_use());
    uses.find_map(|operand| operand.tied_to()).map(|def| function.reg_op(inst, def).reg)
}
