//! The order of the instructions in a block: a doubly linked list, kept apart from their content, so an id stays valid
//! while instructions come and go.

use super::{BlockId, Function, InstFlags, InstId};
use crate::target::Props;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    /// `None` before the instruction is inserted and after it is removed.
    pub(super) block: Option<BlockId>,
    previous: Option<InstId>,
    next: Option<InstId>,
}

/// Where an instruction goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Before(InstId),
    After(InstId),
    End(BlockId),
}

impl Place {
    /// Before `inst`, or at the end of `block` if there is none.
    pub fn before_or_end(inst: Option<InstId>, block: BlockId) -> Place {
        inst.map_or(Place::End(block), Place::Before)
    }
}

impl Function<'_> {
    /// Whether the instruction is in a block.
    pub fn is_placed(&self, inst: InstId) -> bool {
        self.links[inst].block.is_some()
    }

    pub fn parent(&self, inst: InstId) -> BlockId {
        self.links[inst].block.expect("an instruction in a block")
    }

    pub fn next(&self, inst: InstId) -> Option<InstId> {
        self.links[inst].next
    }

    pub fn previous(&self, inst: InstId) -> Option<InstId> {
        self.links[inst].previous
    }

    /// Every instruction of `block`, those inside bundles too.
    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        std::iter::successors(self.blocks[block].first, |&inst| self.next(inst))
    }

    pub fn insts_rev(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        std::iter::successors(self.blocks[block].last, |&inst| self.previous(inst))
    }

    /// Every instruction of the function, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = InstId> + Clone {
        self.layout.iter().flat_map(|&block| self.insts(block))
    }

    /// The instructions of `block`, with each bundle as its first.
    pub fn heads(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.insts(block).filter(|&inst| !self[inst].is_inside_bundle())
    }

    pub fn bundle_head(&self, mut inst: InstId) -> InstId {
        while let Some(previous) = self.previous(inst).filter(|_| self[inst].is_inside_bundle()) {
            inst = previous;
        }
        inst
    }

    /// `head` and the instructions bundled after it.
    pub fn bundle(&self, head: InstId) -> impl Iterator<Item = InstId> + Clone {
        std::iter::successors(Some(head), |&inst| {
            self.next(inst).filter(|_| self[inst].flags.contains(InstFlags::BUNDLED_WITH_NEXT))
        })
    }

    /// Whether any instruction of the bundle has any of `props`.
    pub fn bundle_is(&self, head: InstId, props: Props) -> bool {
        self.bundle(head).any(|inst| self.desc(inst).is(props))
    }

    pub fn insert(&mut self, inst: InstId, place: Place) {
        let (block, previous, next) = match place {
            Place::Before(next) => (self.parent(next), self.previous(next), Some(next)),
            Place::After(previous) => (self.parent(previous), Some(previous), self.next(previous)),
            Place::End(block) => (block, self.blocks[block].last, None),
        };
        self.links[inst].block = Some(block);
        self.link(block, previous, Some(inst));
        self.link(block, Some(inst), next);
    }

    /// Takes `inst` out of its block and its bundle. It may be inserted again.
    pub fn remove(&mut self, inst: InstId) {
        let (block, Link { previous, next, .. }) = (self.parent(inst), std::mem::take(&mut self.links[inst]));
        let (joined_before, joined_after) = (InstFlags::BUNDLED_WITH_PREVIOUS, InstFlags::BUNDLED_WITH_NEXT);
        match (self[inst].flags.contains(joined_before), self[inst].flags.contains(joined_after), previous, next) {
            (true, false, Some(previous), _) => self[previous].flags -= joined_after,
            (false, true, _, Some(next)) => self[next].flags -= joined_before,
            _ => {}
        }
        self[inst].flags -= joined_before | joined_after;
        self.link(block, previous, next);
    }

    fn link(&mut self, block: BlockId, previous: Option<InstId>, next: Option<InstId>) {
        match previous {
            Some(previous) => self.links[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.links[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
    }
}
