//! What is known of each virtual register beyond the block at hand: whether its value may be needed in another
//! block, and which physical register it is a copy of.
//!
//! Correctness rests on one fact, found in a single scan: whether some block reads a register before it writes it.
//! The other reasons to call a value live out are llc's, and are kept so that both write the same code.

use std::cmp::Reverse;
use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::site::Site;
use crate::mir::{BlockId, Function, InstId, Operand, Reg, RegOperand, VReg};
use crate::target::{Opcode, PhysReg, Props};

/// A register with this many uses or defs still to come is taken to cross blocks.
const MANY: usize = 8;
/// How many defs of a register are asked for a hint, and how many further copies are followed from each.
const HINT_REACH: usize = 3;

#[derive(Clone, Copy)]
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
    /// The last instruction that the scan has found to use it.
    last_user: Option<InstId>,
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
    /// A terminator or an `asm goto` may write a virtual register.
    pub has_late_defs: bool,
}

impl Survey {
    pub fn new(function: &Function, site: &mut Site) -> Survey {
        let facts = index_vec![Facts::default(); function.vregs.len()];
        let defs = Vec::with_capacity(function.inst_count());
        let mut survey =
            Survey { facts, defs, block: 0, has_successors: false, is_self_loop: false, has_late_defs: false };
        for &block in &function.layout {
            survey.scan(function, block, site);
        }
        // The scan has left the number of each register's defs in the end of its range.
        let mut start = 0;
        for facts in survey.facts.iter_mut() {
            let count = facts.defs_left.end;
            (facts.defs_left, facts.crosses) = (start..start, facts.is_exposed && count > 0);
            start += count;
        }
        for def in survey.defs.clone() {
            let own = &mut survey.facts[def.reg].defs_left;
            survey.defs[own.end as usize] = def;
            own.end += 1;
        }
        Survey { block: 0, ..survey }
    }

    fn scan(&mut self, function: &Function, block: BlockId, site: &mut Site) {
        self.enter(function, block);
        let (first_def, has_predecessors) = (self.defs.len(), !function.blocks[block].preds.is_empty());
        for head in function.heads(block).filter(|&inst| !function[inst].opcode.is_debug()) {
            if function[head].is_bundled() || !self.scan_plain(function, head, has_predecessors) {
                self.scan_site(function, head, site, has_predecessors);
            }
        }
        self.defs[first_def..].reverse();
    }

    /// For an instruction that writes no virtual register, or all of one. Otherwise it notes only uses, and says so.
    #[inline(always)]
    fn scan_plain(&mut self, function: &Function, inst: InstId, has_predecessors: bool) -> bool {
        let mut written = None;
        for operand in function.ops(inst) {
            let Operand::Reg(operand @ RegOperand { reg: Reg::Virt(reg), .. }) = operand else { continue };
            if operand.is_use() {
                self.note_use(*reg, inst, operand.reads() && has_predecessors);
            } else if written.replace(*reg).is_some() || operand.sub.is_some() {
                return false;
            }
        }
        if let Some(reg) = written {
            self.note_def(function, reg, inst);
        }
        true
    }

    #[inline(never)]
    fn scan_site(&mut self, function: &Function, head: InstId, site: &mut Site, has_predecessors: bool) {
        site.gather(function, head);
        for need in &site.needs {
            let facts = &mut self.facts[need.reg];
            facts.is_exposed |= facts.last_def_block != self.block && has_predecessors && need.needs_old_value();
            if need.is_used {
                self.note_use(need.reg, head, false);
            }
            if let Some((inst, _)) = need.first_def {
                self.note_def(function, need.reg, inst);
                self.has_late_defs |= function[head].is_bundled();
            }
        }
    }

    /// It may be told again of the same site.
    #[inline(always)]
    fn note_use(&mut self, reg: VReg, head: InstId, may_expose: bool) {
        let facts = &mut self.facts[reg];
        if facts.last_def_block != self.block {
            facts.is_exposed |= may_expose;
            facts.is_carried |= self.is_self_loop;
        }
        facts.last_use_block = self.block;
        facts.uses_left += u32::from(facts.last_user.replace(head) != Some(head));
    }

    #[inline(always)]
    fn note_def(&mut self, function: &Function, reg: VReg, inst: InstId) {
        let (facts, opcode) = (&mut self.facts[reg], function[inst].opcode);
        facts.last_def_block = self.block;
        facts.defs_left.end += 1;
        let source = match function.ops(inst) {
            [Operand::Reg(to), Operand::Reg(from), ..]
                if opcode == Opcode::COPY && to.sub.is_none() && from.sub.is_none() =>
            {
                from.reg
            }
            _ => {
                self.has_late_defs |= opcode == Opcode::INLINEASM_BR || function.desc(inst).is(Props::TERMINATOR);
                Reg::None
            }
        };
        self.defs.push(Def { reg, position: self.defs.len() as u32, source });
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
    #[inline]
    pub fn may_live_out(&mut self, reg: VReg) -> bool {
        let facts = &mut self.facts[reg];
        let comes_round = facts.is_carried || facts.defs_left.is_empty() || facts.last_def_block > self.block;
        facts.crosses |=
            self.is_self_loop && comes_round || facts.last_use_block > self.block || facts.uses_left as usize >= MANY;
        facts.crosses && self.has_successors
    }

    /// Call it for each read, before [`Survey::may_live_out`].
    #[inline]
    pub fn note_read(&mut self, reg: VReg) {
        let facts = &mut self.facts[reg];
        facts.crosses |= facts.last_def_block > self.block || facts.defs_left.len() >= MANY;
    }

    /// Counts a def of `reg` as allocated, or with `false` takes that back.
    pub fn set_def_done(&mut self, reg: VReg, is_done: bool) {
        let left = &mut self.facts[reg].defs_left;
        left.start = if is_done { left.start + 1 } else { left.start - 1 };
    }

    /// For a use that is added to the block at hand.
    pub fn add_use(&mut self, reg: VReg) {
        self.facts[reg].uses_left += 1;
    }

    pub fn set_use_done(&mut self, reg: VReg) {
        self.facts[reg].uses_left -= 1;
    }

    fn defs_left(&self, reg: VReg) -> &[Def] {
        let left = &self.facts[reg].defs_left;
        &self.defs[left.start as usize..left.end as usize]
    }

    /// A physical register that `reg` is copied from, through a few registers that have no other def.
    #[inline]
    pub fn copied_from(&self, reg: VReg) -> Option<PhysReg> {
        match self.defs_left(reg) {
            [def] => self.origin(def),
            defs if defs.iter().rev().take(MANY).all(|def| def.source == Reg::None) => None,
            defs => {
                let mut latest = SmallVec::<[Def; MANY]>::from_slice(&defs[defs.len().saturating_sub(MANY)..]);
                latest.sort_unstable_by_key(|def| Reverse(def.position));
                latest.iter().take(HINT_REACH).find_map(|def| self.origin(def))
            }
        }
    }

    #[inline]
    fn origin(&self, def: &Def) -> Option<PhysReg> {
        let mut source = def.source;
        for _ in 0..HINT_REACH {
            let Reg::Virt(copy) = source else { break };
            let [def] = self.defs_left(copy) else { break };
            source = def.source;
        }
        source.phys()
    }
}
