//! The order in which copies are tried. An early join can rule out a later one, so the costly copies go first:
//! deep loops before shallow ones, and copies whose registers span blocks before those inside one.

use std::cmp::Reverse;

use super::pair::Move;
use super::{Coalescer, GIANT, Outcome};
use crate::analysis::loop_depths;
use crate::mir::{BlockId, InstId, Reg, VReg};
use crate::pass::trace;
use crate::target::{Opcode, Props};

impl Coalescer<'_, '_, '_> {
    pub(super) fn join_all(&mut self) {
        trace!(self.context.decisions, "********** JOINING INTERVALS ***********");
        let (mut waiting, mut locals) = (Vec::new(), Vec::new());
        let mut current_depth = u32::MAX;
        for (depth, block) in self.blocks_by_priority() {
            if std::mem::replace(&mut current_depth, depth) > depth {
                self.try_each(&mut locals);
                waiting.append(&mut locals);
            }
            let mut globals = self.collect_copies(block, &mut locals);
            self.try_each(&mut globals);
            waiting.append(&mut globals);
        }
        self.shrink_stale();
        self.try_each(&mut locals);
        waiting.append(&mut locals);
        while self.try_each(&mut waiting) {}
        self.shrink_stale();
    }

    /// With their loop depths. Blocks with many edges come early, while the intervals are still short.
    /// Ties go by the layout, since a reread changes the numbers of the blocks that were added.
    fn blocks_by_priority(&mut self) -> Vec<(u32, BlockId)> {
        let depths = loop_depths(self.function, &self.context.analyses.dominators(self.function));
        let mut blocks: Vec<_> = self.function.layout.iter().map(|&block| (depths[block], block)).collect();
        blocks.sort_by_cached_key(|&(depth, block)| {
            let edges = self.function.blocks[block].preds.len() + self.function.blocks[block].succs.len();
            Reverse((depth, self.context.tuning.join_split_edges && self.is_split_edge(block), edges))
        });
        blocks
    }

    /// Whether the block is only there to hold copies, and could go with them.
    fn is_split_edge(&self, block: BlockId) -> bool {
        let function = &*self.function;
        let is_jump = |inst| function.desc(inst).props().contains(Props::BRANCH | Props::BARRIER);
        (function.blocks[block].preds.len(), function.blocks[block].succs.len()) == (1, 1)
            && function.heads(block).all(|inst| function[inst].opcode.is_copy_like() || is_jump(inst))
    }

    /// Returns the copies of `block` to try now, and adds those that can wait to `locals`.
    fn collect_copies(&self, block: BlockId, locals: &mut Vec<InstId>) -> Vec<InstId> {
        let (function, tuning) = (&*self.function, self.context.tuning);
        let (mut globals, mut put_off) = (Vec::new(), Vec::new());
        let mut add = |copy| {
            if tuning.join_global_copies && self.is_local(copy) { locals.push(copy) } else { globals.push(copy) }
        };
        for copy in function
            .heads(block)
            .filter(|&inst| function[inst].opcode.is_copy_like() && function.bundle(inst).count() == 1)
        {
            if tuning.terminal_rule && self.should_wait(copy) { put_off.push(copy) } else { add(copy) }
        }
        for copy in put_off {
            add(copy);
        }
        globals
    }

    fn virtual_sides(&self, copy: InstId) -> Option<(VReg, VReg)> {
        Move::of(self.function, copy).and_then(|moved| moved.to.0.virt().zip(moved.from.0.virt()))
    }

    fn is_local(&self, copy: InstId) -> bool {
        let is_plain = self.function[copy].opcode == Opcode::COPY && !self.function.reg_op(copy, 1).is_undef();
        let in_one_block = |reg: VReg| self.live.sole_block(&self.live[reg].main).is_some();
        is_plain && self.virtual_sides(copy).is_some_and(|(to, from)| in_one_block(to) || in_one_block(from))
    }

    fn other_copies(&self, reg: VReg, copy: InstId) -> impl Iterator<Item = InstId> {
        let function = &*self.function;
        let mentions = self.live.mentions.candidates(function, reg);
        mentions.filter(move |&inst| {
            inst != copy && function[inst].opcode.is_copy_like() && function.mentions(inst, reg).next().is_some()
        })
    }

    /// The terminal rule. A copy into a register with no other copy gains only itself, so it waits if it would
    /// block the join of its source with a register that has more to gain.
    fn should_wait(&self, copy: InstId) -> bool {
        let is_terminal = |reg, copy| self.other_copies(reg, copy).next().is_none();
        let is_candidate =
            |&(to, from): &(VReg, VReg)| self.live.mentions.count(from) <= GIANT && is_terminal(to, copy);
        let Some((to, from)) = self.virtual_sides(copy).filter(is_candidate) else { return false };
        let mut neighbours =
            self.other_copies(from, copy).filter(|&other| self.function.parent(other) == self.function.parent(copy));
        neighbours.any(|other| {
            let far_side = Move::of(self.function, other)
                .map(|moved| if moved.to.0 == Reg::Virt(from) { moved.from.0 } else { moved.to.0 });
            far_side.and_then(Reg::virt).is_some_and(|rival| {
                !is_terminal(rival, other) && self.live[rival].main.overlaps_range(&self.live[to].main)
            })
        })
    }

    /// Keeps the copies that are worth another try. Returns whether any was removed.
    fn try_each(&mut self, copies: &mut Vec<InstId>) -> bool {
        let mut progress = false;
        copies.retain(|&copy| {
            let outcome = if self.function.is_placed(copy) { self.coalesce(copy) } else { Outcome::Settled };
            progress |= outcome == Outcome::Removed;
            outcome == Outcome::TryAgain
        });
        progress
    }
}
