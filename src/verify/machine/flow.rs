//! The control-flow graph: edge lists, the order inside a block, branches and phis against the edges.

use index_vec::{IndexVec, index_vec};

use super::findings::{Findings, Site};
use crate::mir::{BlockFlags, BlockId, Function, InstId, Operand, Properties, Sort, print};
use crate::target::{Opcode, Props, SubIdx};

pub fn check(function: &Function, findings: &mut Findings) {
    let mut checker = Checker {
        function,
        findings,
        marks: index_vec![Marks::default(); function.blocks.len()],
        reachable: reachable(function),
    };
    checker.check_symmetry();
    for (position, &block) in function.layout.iter().enumerate() {
        checker.mark_edges(block);
        let terminator = checker.check_order(block);
        if !(function.has_unknown(Sort::Opcode) && function.insts(block).any(|inst| function.is_unknown(inst))) {
            checker.check_exits(block, terminator, function.layout.get(position + 1).copied());
        }
    }
}

/// While there are phis, only virtual registers carry values from block to block.
pub fn check_live_ins(function: &Function, findings: &mut Findings) {
    if function.is(Properties::NO_PHIS) {
        return;
    }
    let fault = "MBB has allocatable live-in, but isn't entry, landing-pad, or inlineasm-br-indirect-target.";
    for &block in function.layout.iter().skip(1).filter(|&&block| !is_side_entry(function, block)) {
        for &(reg, _) in
            function.blocks[block].live_ins.iter().filter(|(reg, _)| function.reserved.is_allocatable(*reg))
        {
            findings.report(Site::Block(block), fault).detail("p. register", print::reg(function, reg, SubIdx::NONE));
        }
    }
}

/// Whether control gets there by no branch.
fn is_side_entry(function: &Function, block: BlockId) -> bool {
    function.blocks[block].flags.intersects(BlockFlags::LANDING_PAD | BlockFlags::ASM_BRANCH_TARGET)
}

/// What a block was last found to be. They make membership of an edge list one comparison.
#[derive(Clone, Default)]
struct Marks {
    successor_of: Option<BlockId>,
    predecessor_of: Option<BlockId>,
    input_of: Option<InstId>,
}

struct Checker<'c, 'f> {
    function: &'c Function<'c>,
    findings: &'c mut Findings<'f>,
    marks: IndexVec<BlockId, Marks>,
    reachable: IndexVec<BlockId, bool>,
}

fn reachable(function: &Function) -> IndexVec<BlockId, bool> {
    let mut seen = index_vec![false; function.blocks.len()];
    let mut pending = Vec::from_iter(function.layout.first().copied());
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            pending.extend_from_slice(&function.blocks[block].succs);
        }
    }
    seen
}

impl Checker<'_, '_> {
    /// Each block's predecessors must be the blocks that list it. Sums of hashes compare the two without sorting.
    fn check_symmetry(&mut self) {
        let (blocks, layout) = (&self.function.blocks, &self.function.layout);
        let hash =
            |block: BlockId| (u64::from(block.raw()) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29) | 1;
        let mut sums: IndexVec<BlockId, u64> = index_vec![0; blocks.len()];
        for &block in layout {
            for &to in blocks[block].succs.iter() {
                sums[to] = sums[to].wrapping_add(hash(block).wrapping_pow(3));
            }
        }
        for &block in layout {
            let sum = blocks[block].preds.iter().fold(0_u64, |sum, &from| sum.wrapping_add(hash(from).wrapping_pow(3)));
            if sum != sums[block] || blocks[block].probabilities.len() != blocks[block].succs.len() {
                self.findings.report(Site::Block(block), "Inconsistent CFG");
            }
        }
    }

    fn mark_edges(&mut self, block: BlockId) {
        for &successor in &self.function.blocks[block].succs {
            if self.marks[successor].successor_of.replace(block) == Some(block) {
                self.findings
                    .report(Site::Block(block), "MBB has duplicate entries in its successor list.")
                    .detail("successor", successor);
            }
        }
        for &pred in self.function.blocks[block].preds.iter() {
            self.marks[pred].predecessor_of = Some(block);
        }
    }

    fn is_successor(&self, block: BlockId, successor: BlockId) -> bool {
        self.marks[successor].successor_of == Some(block)
    }

    /// Phis come first and terminators last. Returns the first terminator.
    fn check_order(&mut self, block: BlockId) -> Option<InstId> {
        let function = self.function;
        let (mut is_past_phis, mut terminator) = (false, None);
        for inst in function.heads(block) {
            let opcode = function[inst].opcode;
            if opcode.is_phi() {
                self.check_phi(block, inst, is_past_phis);
            } else if opcode == Opcode::INLINEASM_BR {
                self.check_asm_targets(block, inst);
            }
            is_past_phis |= !opcode.is_phi();
            if function.bundle_is(inst, Props::TERMINATOR) {
                terminator = terminator.or(Some(inst));
            } else if let Some(first) =
                terminator.filter(|&first| function[first].opcode != Opcode::G_INVOKE_REGION_START)
            {
                self.findings
                    .report(Site::Inst(inst), "Non-terminator instruction after the first terminator")
                    .note(format_args!("First terminator was:\t{}", print::inst(function, first)));
            }
        }
        terminator
    }

    fn check_phi(&mut self, block: BlockId, phi: InstId, is_late: bool) {
        if self.function.is(Properties::NO_PHIS) {
            self.findings.report(Site::Inst(phi), "Found PHI instruction with NoPHIs property set");
        }
        if is_late {
            self.findings.report(Site::Inst(phi), "Found PHI instruction after non-PHI");
        }
        for (index, operand) in self.function.ops(phi).iter().enumerate() {
            let Some(input) = operand.as_block() else { continue };
            self.marks[input].input_of = Some(phi);
            if self.marks[input].predecessor_of != Some(block) {
                self.findings.report(Site::Operand(phi, index), "PHI input is not a predecessor block");
            }
        }
        for &pred in &self.function.blocks[block].preds {
            if self.marks[pred].input_of != Some(phi) && self.reachable[block] {
                self.findings
                    .report(Site::Inst(phi), "Missing PHI operand")
                    .note(format_args!("{pred} is a predecessor according to the CFG."));
            }
        }
    }

    fn check_asm_targets(&mut self, block: BlockId, asm: InstId) {
        for (index, operand) in self.function.ops(asm).iter().enumerate() {
            if operand.as_block().is_some_and(|target| !self.is_successor(block, target)) {
                self.findings
                    .report(Site::Operand(asm, index), "INLINEASM_BR indirect target missing from successor list");
            }
        }
    }

    /// The target of a branch that does nothing else. llc takes one on undefined flags to be beyond analysis.
    fn plain_target(&self, inst: InstId) -> Option<BlockId> {
        let (function, desc) = (self.function, self.function.desc(inst));
        let is_plain = desc.is(Props::BRANCH)
            && !desc.is(Props::INDIRECT_BRANCH | Props::GENERIC | Props::CALL | Props::RETURN)
            && function.regs(inst).all(|operand| operand.is_use() && !(operand.is_implicit() && operand.is_undef()));
        function.ops(inst).iter().find_map(Operand::as_block).filter(|_| is_plain)
    }

    /// The successors against the terminators, if those are at most a conditional and an unconditional branch.
    fn check_exits(&mut self, block: BlockId, first: Option<InstId>, next: Option<BlockId>) {
        let function = self.function;
        let second = first.and_then(|first| function.next(first));
        let is_jump = |inst: InstId| function.desc(inst).is(Props::BARRIER);
        let branches = [first, second].map(|inst| inst.and_then(|inst| Some((inst, self.plain_target(inst)?))));
        let falls_through = match (first, second) {
            _ if branches.iter().flatten().count() != first.iter().chain(&second).count() => return,
            (Some(first), Some(second)) if is_jump(first) || !is_jump(second) || function.next(second).is_some() => {
                return;
            }
            _ => !second.or(first).is_some_and(is_jump),
        };
        let faults = [
            "MBB exits via jump or conditional branch, but its target isn't a CFG successor!",
            "MBB exits via conditional branch, but its target isn't a CFG successor!",
        ];
        for ((inst, target), fault) in branches.into_iter().flatten().zip(faults) {
            if !self.is_successor(block, target) {
                self.findings.report(Site::Inst(inst), fault);
            }
        }
        if let Some(branch) = first.filter(|_| falls_through) {
            self.check_fall_through(block, branch, next);
        }
        let is_branched_to = |successor| branches.iter().flatten().any(|&(_, target)| target == successor);
        for &successor in &function.blocks[block].succs {
            if !(is_branched_to(successor)
                || falls_through && Some(successor) == next
                || is_side_entry(self.function, successor))
            {
                let fault = "MBB has unexpected successors which are not branch targets, fallthrough, EHPads, or \
                             inlineasm_br targets.";
                self.findings.report(Site::Block(block), fault).detail("successor", successor);
            }
        }
    }

    fn check_fall_through(&mut self, block: BlockId, branch: InstId, next: Option<BlockId>) {
        let fault = match next {
            None => "MBB conditionally falls through out of function!",
            Some(next) if self.is_successor(block, next) => return,
            Some(_) => {
                "MBB exits via conditional branch/fall-through but the CFG successors don't match the actual successors!"
            }
        };
        self.findings.report(Site::Inst(branch), fault);
    }
}
