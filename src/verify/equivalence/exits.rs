//! The ways in which control leaves one block.

use smallvec::SmallVec;

use super::verdict::{Checked, Finding, Side};
use crate::mir::inline_asm::{self, Extra};
use crate::mir::{BlockFlags, BlockId, Function, InstId, Operand, RegFlags, RegOperand, SymbolKind};
use crate::target::{Branch, Opcode, Props};

/// A call that may unwind, or an `asm goto`: the instructions after it do not run on the way to its targets.
#[derive(Clone)]
pub struct Cut {
    pub inst: InstId,
    pub targets: SmallVec<[BlockId; 1]>,
}

#[derive(Default)]
pub struct Exits {
    /// The blocks that conditional branches name, in order, each with its branch.
    pub branches: SmallVec<[(InstId, BlockId); 2]>,
    /// Where control goes when no branch is taken.
    pub default: Option<BlockId>,
    /// In order.
    pub cuts: Vec<Cut>,
    /// The other successors, such as those of an indirect jump.
    pub unnamed: SmallVec<[BlockId; 1]>,
}

/// The target of an unconditional jump that does nothing else. It may clobber what the assembler needs to make it
/// longer.
pub fn jump_target(function: &Function, inst: InstId) -> Option<BlockId> {
    let is_jump = function.desc(inst).props().contains(Props::BRANCH | Props::BARRIER);
    let (true, [Operand::Block(target), rest @ ..]) = (is_jump, function.ops(inst)) else { return None };
    let only_clobbers = rest.iter().all(|operand| operand.as_reg().is_some_and(|def| is_scratch(function, def)));
    // Where every instruction has a condition, that of a jump is "always".
    (only_clobbers || function.view(inst).args.into_iter().eq(function.target.jump_operands())).then_some(*target)
}

/// Whether `operand` is a def that gives no value to the code after it, as of a scratch register or the program counter.
fn is_scratch(function: &Function, operand: &RegOperand) -> bool {
    let is_unread = |reg| operand.is(RegFlags::DEAD) || function.reserved.contains(reg);
    operand.is_def() && operand.is_implicit() && operand.reg.phys().is_some_and(is_unread)
}

/// The label at which the unwinder enters a landing pad. Other labels come in pairs, round a call. A pad of Windows'
/// exceptions has none of its own, and is entered at its top.
pub fn landing_label(function: &Function, block: BlockId) -> Option<InstId> {
    let mut labels = function.insts(block).filter(|&inst| function[inst].opcode == Opcode::EH_LABEL);
    labels.next().filter(|_| labels.count() % 2 == 0)
}

/// Whether `inst` returns from a funclet to the unwinder, which goes on in another block of the function.
pub fn leaves_funclet(function: &Function, inst: InstId) -> bool {
    function.desc(inst).props().contains(Props::RETURN | Props::BARRIER)
        && !function.desc(inst).is(Props::CALL)
        && !function.blocks[function.parent(inst)].succs.is_empty()
        && function.layout.iter().any(|&block| function.blocks[block].flags.contains(BlockFlags::FUNCLET_ENTRY))
}

/// The calls of `block` that may unwind to its landing pads. The exception table covers those between its last two
/// labels; of a block without them, the last call is the one that was meant.
pub fn throwing(function: &Function, block: BlockId) -> Vec<InstId> {
    if function.terminators(block).any(|inst| leaves_funclet(function, inst)) {
        return Vec::new();
    }
    let may_throw = |&inst: &InstId| {
        function.desc(inst).is(Props::CALL) || inline_asm::extra(function, inst).contains(Extra::UNWIND)
    };
    let is_code = |&inst: &InstId| function[inst].opcode != Opcode::EH_LABEL;
    let covered = function.insts_rev(block).skip_while(is_code).skip(1).take_while(is_code);
    let mut calls = covered.filter(may_throw);
    match calls.next() {
        Some(last) => calls.filter(|&call| !prepares_arguments(function, call)).chain([last]).collect(),
        None => function.insts_rev(block).filter(may_throw).take(1).collect(),
    }
}

/// Whether `call` is one that llc adds to copy or convert an argument. Those never throw.
fn prepares_arguments(function: &Function, call: InstId) -> bool {
    let is_runtime = |operand: &Operand| {
        let Operand::Symbol(symbol) = *operand else { return false };
        matches!(&function.symbols[symbol].kind, SymbolKind::External(name) if name.starts_with("mem") || name.starts_with('_'))
    };
    function.ops(call).iter().any(is_runtime)
}

impl Exits {
    /// `next` follows `block` in the layout.
    pub fn of(side: Side, function: &Function, block: BlockId, next: Option<BlockId>) -> Checked<Exits> {
        let mut exits = Exits::default();
        let succs = &function.blocks[block].succs;
        let is_pad = |block: &BlockId| function.blocks[*block].is_landing_pad();
        let pads: SmallVec<[BlockId; 1]> = succs.iter().copied().filter(is_pad).collect();
        let throwing = if pads.is_empty() { Vec::new() } else { throwing(function, block) };
        for inst in function.insts(block).filter(|&inst| !function[inst].opcode.is_phi()) {
            if let Err(reason) = exits.add(function, inst) {
                return Finding::new(reason).at(side, function, inst).undecided();
            }
            if throwing.contains(&inst) {
                exits.cuts.push(Cut { inst, targets: pads.clone() });
            }
        }
        if exits.cuts.windows(2).any(|pair| pair[0].inst == pair[1].inst) {
            return Finding::new("an asm goto may unwind").at(side, function, exits.cuts[0].inst).undecided();
        }
        if exits.default.is_none() && function.may_fall_through(block) {
            exits.default = next.filter(|next| succs.contains(next) && !is_pad(next));
        }
        let is_named = |succ: &BlockId| {
            exits.default == Some(*succ)
                || exits.cuts.iter().any(|cut| cut.targets.contains(succ))
                || exits.branches.iter().any(|(_, target)| target == succ)
        };
        exits.unnamed = succs.iter().copied().filter(|succ| !is_named(succ)).collect();
        Ok(exits)
    }

    fn add(&mut self, function: &Function, inst: InstId) -> Result<(), &'static str> {
        let opcode = function[inst].opcode;
        let mut targets = function.ops(inst).iter().filter_map(|operand| function.block_of(operand));
        if opcode.is_unindexed() {
            return Ok(());
        }
        // What a branch clobbers counts as lost on every way out of the block, as it does for llc.
        let defines = |inst: InstId| {
            let is_clobber = |def| function.desc(inst).is(Props::BRANCH) && is_scratch(function, def);
            function.regs(inst).any(|def| def.is_def() && !is_clobber(def))
        };
        if self.default.is_some() {
            return if defines(inst) { Err("a register is written after an unconditional jump") } else { Ok(()) };
        }
        // A branch that has a result is a pseudo-instruction, which branches only after the pinned terminators.
        let has_left = |&(branch, _): &(InstId, BlockId)| {
            !defines(branch) || function.target.branch(&function.view(inst)) != Some(Branch::Pinned)
        };
        if self.branches.iter().any(has_left) && defines(inst) {
            return Err("a register is written between the branches of a block");
        }
        if let Some(target) = jump_target(function, inst) {
            self.default = Some(target);
        } else if opcode == Opcode::INLINEASM_BR {
            self.cuts.push(Cut { inst, targets: targets.collect() });
        } else if leaves_funclet(function, inst) {
            // A second block only tells in which funclet the first lies.
            self.branches.extend(targets.next().map(|target| (inst, target)));
        } else if function.desc(inst).is(Props::TERMINATOR) {
            self.branches.extend(targets.map(|target| (inst, target)));
        }
        Ok(())
    }

    /// The one place to which control can go, if that is at the end and without a test.
    pub fn only(&self) -> Option<BlockId> {
        self.default.filter(|_| self.branches.is_empty() && self.cuts.is_empty() && self.unnamed.is_empty())
    }
}
