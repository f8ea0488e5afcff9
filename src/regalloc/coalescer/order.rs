//! The order in which copies are tried. An early join can rule out a later one, so the costly copies go first:
//! deep loops before shallow ones, and copies whose registers span blocks before those inside one.

use super::pair::Move;
use super::{Coalescer, GIANT, Outcome};
use crate::analysis::loop_depths;
use crate::mir::{BlockId, InstId, Reg, VReg};
use crate::pass::trace;
use crate::target::{Opcode, Props};

impl Coalescer<'_, '_, '_> {
    pub(super) fn join_all(&mut self) {
        trace!(self.context.decisions, "********** JOINING INTERVALS ***********");
        let (mut waiting, mut locals, mut globals) = (Vec::new(), Vec::new(), Vec::new());
        let mut current_depth = u32::MAX;
        for (depth, block) in self.blocks_by_priority() {
            if std::mem::replace(&mut current_depth, depth) > depth {
                self.try_each(&mut locals);
                waiting.append(&mut locals);
            }
            self.collect_copies(block, &mut globals, &mut locals);
            if !globals.is_empty() {
                self.try_each(&mut globals);
                waiting.append(&mut globals);
            }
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
        let turn = |(&block, position): (&BlockId, u32)| {
            let edges = self.function.blocks[block].preds.len() + self.function.blocks[block].succs.len();
            let is_split_edge = self.context.tuning.join_split_edges && self.is_split_edge(block);
            let priority = u64::from(depths[block]) << 33 | u64::from(is_split_edge) << 32 | edges as u64;
            u128::from(!priority) << 32 | u128::from(position)
        };
        let mut turns: Vec<u128> = self.function.layout.iter().zip(0..).map(turn).collect();
        turns.sort_unstable();
        let blocks = turns.into_iter().map(|turn| self.function.layout[turn as u32 as usize]);
        blocks.map(|block| (depths[block], block)).collect()
    }

    /// Whether the block is only there to hold copies, and could go with them.
    fn is_split_edge(&self, block: BlockId) -> bool {
        let function = &*self.function;
        let is_jump = |inst| function.desc(inst).props().contains(Props::BRANCH | Props::BARRIER);
        (function.blocks[block].preds.len(), function.blocks[block].succs.len()) == (1, 1)
            && function.heads(block).all(|inst| function[inst].opcode.is_copy_like() || is_jump(inst))
    }

    /// Adds the copies of `block` to try now to `globals`, and those that can wait to `locals`.
    fn collect_copies(&self, block: BlockId, globals: &mut Vec<InstId>, locals: &mut Vec<InstId>) {
        let (function, tuning, mut put_off) = (&*self.function, self.context.tuning, Vec::new());
        for copy in function.insts(block) {
            if !function[copy].opcode.is_copy_like() || function[copy].is_bundled() {
                continue;
            }
            let sides = Move::of(function, copy).and_then(|moved| moved.to.0.virt().zip(moved.from.0.virt()));
            let is_local = tuning.join_global_copies && sides.is_some_and(|sides| self.is_local(copy, sides));
            if tuning.terminal_rule && sides.is_some_and(|sides| self.should_wait(copy, sides)) {
                put_off.push((copy, is_local));
            } else {
                if is_local { locals.push(copy) } else { globals.push(copy) }
            }
        }
        for (copy, is_local) in put_off {
            if is_local { locals.push(copy) } else { globals.push(copy) }
        }
    }

    #[inline]
    fn is_local(&self, copy: InstId, (to, from): (VReg, VReg)) -> bool {
        let is_plain = self.function[copy].opcode == Opcode::COPY && !self.function.reg_op(copy, 1).is_undef();
        let in_one_block = |reg: VReg| self.live.sole_block(&self.live[reg].main).is_some();
        is_plain && (in_one_block(to) || in_one_block(from))
    }

    #[inline]
    fn other_copies(&self, reg: VReg, copy: InstId) -> impl Iterator<Item = InstId> {
        let function = &*self.function;
        let mentions = self.live.mentions.candidates(function, reg);
        mentions.filter(move |&inst| {
            inst != copy && function[inst].opcode.is_copy_like() && function.mentions(inst, reg).next().is_some()
        })
    }

    /// The terminal rule. A copy into a register with no other copy gains only itself, so it waits if it would
    /// block the join of its source with a register that has more to gain.
    fn should_wait(&self, copy: InstId, (to, from): (VReg, VReg)) -> bool {
        let is_terminal = |reg, copy| self.other_copies(reg, copy).next().is_none();
        if self.live.mentions.count(from) > GIANT || !is_terminal(to, copy) {
            return false;
        }
        let (function, block) = (&*self.function, self.function.parent(copy));
        let mut neighbours =
            self.live.mentions.candidates(function, from).filter(|&other| {
                function.parent(other) == block && other != copy && function[other].opcode.is_copy_like()
            });
        neighbours.any(|other| {
            let far_side = Move::of(self.function, other)
                .map(|moved| if moved.to.0 == Reg::Virt(from) { moved.from.0 } else { moved.to.0 });
            far_side.and_then(Reg::virt).is_some_and(|rival| {
                function.mentions(other, from).next().is_some()
                    && !is_terminal(rival, other)
                    && self.live[rival].main.overlaps_range(&self.live[to].main)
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
