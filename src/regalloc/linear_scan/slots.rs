//! Spill slots. A web gets one when it first needs it, and takes over one of its size whose webs have all ended.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};

use super::webs::{WebId, Webs};
use crate::analysis::Position;
use crate::mir::{FrameIndex, Function};
use crate::pass::Decisions;
use crate::regalloc::slot_sharing::{self, SlotKind};
use crate::regalloc::spill_code;
use crate::target::ClassId;

/// Size, alignment and kind.
type Shape = ((u64, u64), SlotKind<'static>);

fn shape(function: &Function, class: ClassId) -> Shape {
    // Whole-wave values have had a round of their own.
    let kind = SlotKind { stack_id: function.target.spill_stack_id(class), is_whole_wave: false };
    (function.target.spill_layout(class), kind)
}

#[derive(Default)]
struct Pool {
    /// Each with the end of its last web.
    shared: BinaryHeap<Reverse<(Position, FrameIndex)>>,
    /// Those that hold a value only within one group of moves, and are free now.
    temporary: Vec<FrameIndex>,
}

pub struct Slots {
    by_web: IndexVec<WebId, Option<FrameIndex>>,
    pools: Vec<(Shape, Pool)>,
}

impl Slots {
    pub fn new(webs: &Webs) -> Slots {
        Slots { by_web: index_vec![None; webs.all.len()], pools: Vec::new() }
    }

    fn pool(&mut self, function: &Function, class: ClassId) -> &mut Pool {
        let shape = shape(function, class);
        let index = self.pools.iter().position(|(known, _)| *known == shape).unwrap_or_else(|| {
            self.pools.push((shape, Pool::default()));
            self.pools.len() - 1
        });
        &mut self.pools[index].1
    }

    pub fn of(&mut self, function: &mut Function, decisions: &mut Decisions, webs: &Webs, id: WebId) -> FrameIndex {
        if let Some(slot) = self.by_web[id] {
            return slot;
        }
        let (web, life) = (&webs[id], webs[id].start()..webs[id].end());
        let shared = &mut self.pool(function, web.class).shared;
        let is_free =
            slot_sharing::is_allowed(function) && shared.peek().is_some_and(|&Reverse((end, _))| end <= life.start);
        let reused = if is_free && decisions.allows(function, "share", web.origin) { shared.pop() } else { None };
        let slot = reused.map_or_else(|| spill_code::new_slot(function, web.class), |Reverse((_, slot))| slot);
        shared.push(Reverse((life.end, slot)));
        *self.by_web[id].insert(slot)
    }

    /// The slot of `web`, if any code uses one.
    pub fn existing(&self, web: WebId) -> Option<FrameIndex> {
        self.by_web[web]
    }

    pub fn borrow(&mut self, function: &mut Function, class: ClassId) -> FrameIndex {
        self.pool(function, class).temporary.pop().unwrap_or_else(|| spill_code::new_slot(function, class))
    }

    pub fn give_back(&mut self, function: &Function, class: ClassId, slot: FrameIndex) {
        self.pool(function, class).temporary.push(slot);
    }
}
