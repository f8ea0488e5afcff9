//! The order of the instructions in a block: a doubly linked list, kept apart from their content, so an id stays valid
//! while instructions come and go.

use index_vec::Idx;

use super::{BlockId, Function, Inst, InstFlags, InstId};
use crate::target::Props;

/// An optional id in half the room of an `Option`.
#[derive(Clone, Copy, Debug)]
struct Packed(u32);

impl Packed {
    fn new(id: Option<impl Idx>) -> Packed {
        Packed(id.map_or(u32::MAX, |id| id.index() as u32))
    }

    #[inline]
    fn get<Id: Idx>(self) -> Option<Id> {
        (self.0 != u32::MAX).then(|| Id::from_usize(self.0 as usize))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Link {
    /// None before the instruction is inserted and after it is removed.
    block: Packed,
    previous: Packed,
    next: Packed,
}

impl Link {
    pub(super) const UNPLACED: Link =
        Link { block: Packed(u32::MAX), previous: Packed(u32::MAX), next: Packed(u32::MAX) };

    #[inline]
    pub(super) fn block(&self) -> Option<BlockId> {
        self.block.get()
    }

    pub(super) fn set_block(&mut self, block: Option<BlockId>) {
        self.block = Packed::new(block);
    }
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
    #[inline]
    pub fn is_placed(&self, inst: InstId) -> bool {
        self.links[inst].block().is_some()
    }

    #[inline]
    pub fn parent(&self, inst: InstId) -> BlockId {
        self.links[inst].block().expect("an instruction in a block")
    }

    #[inline]
    pub fn next(&self, inst: InstId) -> Option<InstId> {
        self.links[inst].next.get()
    }

    #[inline]
    pub fn previous(&self, inst: InstId) -> Option<InstId> {
        self.links[inst].previous.get()
    }

    /// Every instruction of `block`, those inside bundles too.
    #[inline]
    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        follow(&self.links.raw, self.blocks[block].first, |link| link.next)
    }

    #[inline]
    pub fn insts_rev(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        follow(&self.links.raw, self.blocks[block].last, |link| link.previous)
    }

    /// Every instruction of the function, in layout order.
    #[inline]
    pub fn all_insts(&self) -> impl Iterator<Item = InstId> + Clone {
        let (links, mut blocks, mut next) = (&self.links.raw[..], self.layout.iter(), Link::UNPLACED.next);
        std::iter::from_fn(move || {
            loop {
                if let Some(link) = links.get(next.0 as usize) {
                    return Some(InstId::from_raw(std::mem::replace(&mut next, link.next).0));
                }
                next = Packed::new(self.blocks[*blocks.next()?].first);
            }
        })
    }

    /// Whether `test` holds for an instruction, or for one that has been removed. It is far quicker than a walk.
    pub fn may_have(&self, test: impl FnMut(&Inst) -> bool) -> bool {
        self.insts.iter().any(test)
    }

    /// The instructions of `block`, with each bundle as its first.
    pub fn heads(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.insts(block).filter(|&inst| !self[inst].is_inside_bundle())
    }

    #[inline]
    pub fn bundle_head(&self, mut inst: InstId) -> InstId {
        while self[inst].is_inside_bundle()
            && let Some(previous) = self.previous(inst)
        {
            inst = previous;
        }
        inst
    }

    /// `head` and the instructions bundled after it.
    #[inline]
    pub fn bundle(&self, head: InstId) -> impl Iterator<Item = InstId> + Clone {
        std::iter::successors(Some(head), |&inst| {
            if self[inst].flags.contains(InstFlags::BUNDLED_WITH_NEXT) { self.next(inst) } else { None }
        })
    }

    /// Whether any instruction of the bundle has any of `props`.
    #[inline]
    pub fn bundle_is(&self, head: InstId, props: Props) -> bool {
        self.desc(head).is(props) || self[head].is_bundled() && self.any_member_is(head, props)
    }

    #[cold]
    fn any_member_is(&self, head: InstId, props: Props) -> bool {
        self.bundle(head).any(|inst| self.desc(inst).is(props))
    }

    #[inline]
    pub fn insert(&mut self, inst: InstId, place: Place) {
        let (block, previous, next) = match place {
            Place::Before(next) => (self.parent(next), self.previous(next), Some(next)),
            Place::After(previous) => (self.parent(previous), Some(previous), self.next(previous)),
            Place::End(block) => (block, self.blocks[block].last, None),
        };
        self.links[inst].set_block(Some(block));
        self.link(block, previous, Some(inst));
        self.link(block, Some(inst), next);
    }

    /// Takes `inst` out of its block and its bundle. It may be inserted again.
    pub fn remove(&mut self, inst: InstId) {
        let (block, previous, next) = (self.parent(inst), self.previous(inst), self.next(inst));
        self.links[inst] = Link::UNPLACED;
        let (joined_before, joined_after) = (InstFlags::BUNDLED_WITH_PREVIOUS, InstFlags::BUNDLED_WITH_NEXT);
        match (self[inst].flags.contains(joined_before), self[inst].flags.contains(joined_after), previous, next) {
            (true, false, Some(previous), _) => self[previous].flags -= joined_after,
            (false, true, _, Some(next)) => self[next].flags -= joined_before,
            _ => {}
        }
        self[inst].flags -= joined_before | joined_after;
        self.link(block, previous, next);
    }

    #[inline]
    fn link(&mut self, block: BlockId, previous: Option<InstId>, next: Option<InstId>) {
        match previous {
            Some(previous) => self.links[previous].next = Packed::new(next),
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.links[next].previous = Packed::new(previous),
            None => self.blocks[block].last = previous,
        }
    }
}

/// The instructions from `first` on, in one direction. The check of the bound also finds the end.
#[inline]
fn follow(
    links: &[Link],
    first: Option<InstId>,
    step: impl Fn(&Link) -> Packed + Clone,
) -> impl Iterator<Item = InstId> + Clone {
    let mut next = Packed::new(first);
    std::iter::from_fn(move || {
        let link = links.get(next.0 as usize)?;
        Some(InstId::from_raw(std::mem::replace(&mut next, step(link)).0))
    })
}
