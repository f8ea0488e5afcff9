//! What is known of each virtual register beyond the block at hand: whether its value may be needed in another
//! block, and which physical register it is a copy of.
//!
//! Correctness rests on one fact, found in a single scan: whether some block reads a register before it writes it.
//! The other reasons to call a value live out are llc's, and are kept so that both write the same code.

use std::cmp::Reverse;
use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::site::{Need, Site};
use crate::mir::{BlockId, Function, Reg, VReg};
use crate::target::PhysReg;

/// A register with this many uses or defs still to come is taken to cross blocks.
const MANY: usize = 8;
/// How many defs of a register are asked for a hint, and how many further copies are followed from each.
const HINT_REACH: usize = 3;

struct Def {
    reg: VReg,
    /// Grows along the layout.
    position: u32,
    /// What it copies, if it is a whole copy.
    source: Reg,
}

#[derive(Clone, Default)]
struct Facts {
    /// Some block that has a predecessor reads it before writing it.
    is_exposed: bool,
    /// Once set, its last def in each block is spilled.
    crosses: bool,
    /// A block that loops to itself uses it, if only as undefined, before writing it.
    is_carried: bool,
    /// Positions in the layout, from one.
    last_use_block: u32,
    last_def_block: u32,
    /// How many sites that use it are not allocated yet.
    uses_left: u32,
    /// Its part of `Survey::defs`, less those that are allocated.
    defs_left: Range<u32>,
}

pub struct Survey {
    facts: IndexVec<VReg, Facts>,
    /// By register, then in the order of allocation: blocks forwards, instructions backwards.
    defs: Vec<Def>,
    /// The position of the block at hand, from one.
    block: u32,
    has_successors: bool,
    is_self_loop: bool,
}

impl Survey {
    pub fn new(function: &Function, site: &mut Site) -> Survey {
        let facts = index_vec![Facts::default(); function.vregs.len()];
        let mut survey = Survey { facts, defs: Vec::new(), block: 0, has_successors: false, is_self_loop: false };
        for &block in &function.layout {
            survey.scan(function, block, site);
        }
        survey.defs.sort_by_key(|def| def.reg);
        for (index, def) in survey.defs.iter().enumerate().rev() {
            let facts = &mut survey.facts[def.reg];
            facts.defs_left = index as u32..facts.defs_left.end.max(index as u32 + 1);
            facts.crosses = facts.is_exposed;
        }
        Survey { block: 0, ..survey }
    }

    fn scan(&mut self, function: &Function, block: BlockId, site: &mut Site) {
        self.enter(function, block);
        let (first_def, has_predecessors) = (self.defs.len(), !function.blocks[block].preds.is_empty());
        for head in function.heads(block).filter(|&inst| !function[inst].opcode.is_debug()) {
            site.gather(function, head);
            for need in &site.needs {
                let facts = &mut self.facts[need.reg];
                let is_unwritten = facts.last_def_block != self.block;
                facts.is_exposed |= is_unwritten && has_predecessors && need.needs_old_value();
                facts.is_carried |= is_unwritten && self.is_self_loop && need.is_used;
                if need.is_used {
                    (facts.last_use_block, facts.uses_left) = (self.block, facts.uses_left + 1);
                }
                if let Some((inst, _)) = need.first_def {
                    facts.last_def_block = self.block;
                    let source = if function.is_full_copy(inst) { function.reg_op(inst, 1).reg } else { Reg::None };
                    self.defs.push(Def { reg: need.reg, position: self.defs.len() as u32, source });
                }
            }
        }
        self.defs[first_def..].reverse();
    }

    /// Blocks are entered in layout order.
    pub fn enter(&mut self, function: &Function, block: BlockId) {
        let successors = &function.blocks[block].succs;
        self.block += 1;
        (self.has_successors, self.is_self_loop) = (!successors.is_empty(), successors.contains(&block));
    }

    pub fn is_exposed(&self, reg: VReg) -> bool {
        self.facts[reg].is_exposed
    }

    /// Asked at the last mention of `reg` in the block.
    pub fn may_live_out(&mut self, reg: VReg) -> bool {
        let facts = &mut self.facts[reg];
        let comes_round = facts.is_carried || facts.defs_left.is_empty() || facts.last_def_block > self.block;
        facts.crosses |=
            self.is_self_loop && comes_round || facts.last_use_block > self.block || facts.uses_left as usize >= MANY;
        facts.crosses && self.has_successors
    }

    /// Call it for each read, before [`Survey::may_live_out`].
    pub fn note_read(&mut self, reg: VReg) {
        let facts = &mut self.facts[reg];
        facts.crosses |= facts.last_def_block > self.block || facts.defs_left.len() >= MANY;
    }

    /// Counts the def of `need` as allocated, or with `false` takes that back.
    pub fn set_def_done(&mut self, need: &Need, is_done: bool) {
        let left = &mut self.facts[need.reg].defs_left;
        left.start = if is_done { left.start + 1 } else { left.start - 1 };
    }

    /// For a use that is added to the block at hand.
    pub fn add_use(&mut self, reg: VReg) {
        self.facts[reg].uses_left += 1;
    }

    pub fn set_use_done(&mut self, need: &Need) {
        self.facts[need.reg].uses_left -= u32::from(need.is_used);
    }

    fn defs_left(&self, reg: VReg) -> &[Def] {
        let left = &self.facts[reg].defs_left;
        &self.defs[left.start as usize..left.end as usize]
    }

    /// A physical register that `reg` is copied from, through a few registers that have no other def.
    pub fn copied_from(&self, reg: VReg) -> Option<PhysReg> {
        let mut latest: SmallVec<[&Def; MANY]> = self.defs_left(reg).iter().rev().take(MANY).collect();
        latest.sort_unstable_by_key(|def| Reverse(def.position));
        let source_of = |copy: &Reg| if let [def] = self.defs_left(copy.virt()?) { Some(def.source) } else { None };
        let origin =
            |def: &&Def| std::iter::successors(Some(def.source), source_of).take(1 + HINT_REACH).last()?.phys();
        latest.iter().take(HINT_REACH).find_map(origin)
    }
}
