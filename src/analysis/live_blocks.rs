//! The blocks that one value is live into and out of, found by walking back from its reads to its defs.
//!
//! The value may be that of a virtual register, a register unit or a slot: the caller says which blocks write and read
//! it. A walk costs as much as the blocks that it reaches, however large the function is.

use index_vec::{IndexVec, index_vec};

use crate::mir::{BlockId, Function};

/// The number of the last walk that found each fact to hold of a block, so that starting a walk clears nothing.
#[derive(Clone, Copy, Default)]
struct Stamps {
    writes: u32,
    live_in: u32,
    live_out: u32,
}

pub struct LiveBlocks {
    stamps: IndexVec<BlockId, Stamps>,
    walk: u32,
    live_in: Vec<BlockId>,
    live_out: Vec<BlockId>,
}

impl LiveBlocks {
    pub fn new(function: &Function) -> LiveBlocks {
        let stamps = index_vec![Stamps::default(); function.blocks.len()];
        LiveBlocks { stamps, walk: 0, live_in: Vec::new(), live_out: Vec::new() }
    }

    /// Forgets the last value.
    #[inline]
    pub fn start(&mut self) {
        self.walk += 1;
        self.live_in.clear();
        self.live_out.clear();
    }

    /// `block` replaces the value. The reads of `block` that are told after this come below the write.
    #[inline]
    pub fn write(&mut self, block: BlockId) {
        debug_assert!(self.walk > 0, "a walk has been started");
        self.stamps[block].writes = self.walk;
    }

    #[inline]
    pub fn read(&mut self, block: BlockId) {
        if self.stamps[block].writes != self.walk {
            self.enter(block);
        }
    }

    /// A read at the end of `block`, as by a phi of a successor. All writes must have been told.
    #[inline]
    pub fn read_at_end(&mut self, block: BlockId) {
        if self.stamps[block].live_out != self.walk {
            self.stamps[block].live_out = self.walk;
            self.live_out.push(block);
            self.read(block);
        }
    }

    #[inline]
    fn enter(&mut self, block: BlockId) {
        if self.stamps[block].live_in != self.walk {
            self.stamps[block].live_in = self.walk;
            self.live_in.push(block);
        }
    }

    /// Follows the value back from the reads that have been told.
    #[inline]
    pub fn propagate(&mut self, function: &Function) {
        self.propagate_past(function, |_, _| false);
    }

    /// Likewise. `skips_writes` says of an edge that it leaves its block above the writes there, as one to a landing
    /// pad may.
    #[inline]
    pub fn propagate_past(&mut self, function: &Function, mut skips_writes: impl FnMut(BlockId, BlockId) -> bool) {
        let mut done = 0;
        while let Some(&block) = self.live_in.get(done) {
            done += 1;
            for &pred in &function.blocks[block].preds {
                self.read_at_end(pred);
                if skips_writes(pred, block) {
                    self.enter(pred);
                }
            }
        }
    }

    pub fn live_in(&self) -> &[BlockId] {
        &self.live_in
    }

    pub fn live_out(&self) -> &[BlockId] {
        &self.live_out
    }

    pub fn is_live_in(&self, block: BlockId) -> bool {
        self.stamps[block].live_in == self.walk
    }

    pub fn is_live_out(&self, block: BlockId) -> bool {
        self.stamps[block].live_out == self.walk
    }
}
