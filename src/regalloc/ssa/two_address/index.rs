//! Where registers are defined and read, and how far the walk down the current block has come.

use std::cell::OnceCell;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Mentions;
use crate::mir::{BlockId, Function, InstId, Reg, VReg};
use crate::regalloc::ssa::defines;
use crate::target::PhysReg;

/// When the instructions that the walk has passed touched a register. Times before the block's start mean never.
#[derive(Clone, Copy, Default)]
struct Touches {
    first_read: u32,
    last_def: u32,
}

pub struct Index {
    pub mentions: Mentions,
    /// A list may keep instructions that have been removed or no longer define the register.
    defs: IndexVec<VReg, SmallVec<[InstId; 2]>>,
    touches: IndexVec<VReg, Touches>,
    /// When the walk reached each instruction, or zero.
    times: IndexVec<InstId, u32>,
    /// The time of the current instruction.
    now: u32,
    /// The time before the first instruction of the current block.
    start: u32,
    block: BlockId,
    physical_reads: OnceCell<FxHashMap<PhysReg, u32>>,
    /// The last instruction of the current block, copies aside, that defines each physical register.
    physical_defs: OnceCell<FxHashMap<PhysReg, InstId>>,
}

impl Index {
    pub fn new(function: &Function) -> Index {
        let mut index = Index {
            mentions: Mentions::new(function),
            defs: index_vec![SmallVec::new(); function.vregs.len()],
            touches: index_vec![Touches::default(); function.vregs.len()],
            times: index_vec![0; function.inst_count()],
            now: 0,
            start: 0,
            block: BlockId::new(0),
            physical_reads: OnceCell::new(),
            physical_defs: OnceCell::new(),
        };
        for inst in function.all_insts() {
            index.add_defs(function, inst);
        }
        index
    }

    /// Records a new instruction.
    pub fn add(&mut self, function: &Function, inst: InstId) {
        self.defs.resize(function.vregs.len(), SmallVec::new());
        self.touches.resize(function.vregs.len(), Touches::default());
        self.times.resize(function.inst_count(), 0);
        self.mentions.note(function, inst);
        self.add_defs(function, inst);
    }

    fn add_defs(&mut self, function: &Function, inst: InstId) {
        for reg in function.regs(inst).filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.virt()) {
            self.defs[reg].push(inst);
        }
    }

    /// Puts `new` wherever `old` is named.
    pub fn rename(&mut self, function: &mut Function, old: VReg, new: VReg) {
        for inst in self.mentions.take(function, old) {
            for operand in function.mentions_mut(inst, old) {
                operand.reg = new.into();
            }
            self.mentions.push(new, inst);
        }
        let defs = std::mem::take(&mut self.defs[old]);
        self.defs[new].extend(defs);
    }

    pub fn enter(&mut self, block: BlockId) {
        (self.block, self.start) = (block, self.now);
        self.physical_defs.take();
    }

    pub fn is_current(&self, block: BlockId) -> bool {
        block == self.block
    }

    /// Makes `inst` the current instruction.
    pub fn reach(&mut self, inst: InstId) {
        self.now += 1;
        self.times[inst] = self.now;
    }

    /// The current instruction will be reached again.
    pub fn postpone(&mut self, inst: InstId) {
        self.times[inst] = 0;
    }

    /// The current instruction has its final operands.
    pub fn pass(&mut self, function: &Function, inst: InstId) {
        for operand in function.regs(inst) {
            let Some(touches) = operand.reg.virt().map(|reg| &mut self.touches[reg]) else { continue };
            if operand.is_def() {
                touches.last_def = self.now;
            } else if touches.first_read <= self.start {
                touches.first_read = self.now;
            }
        }
    }

    /// Passes `new`, which was put in front of `current`.
    pub fn slip_in(&mut self, function: &Function, new: InstId, current: InstId) {
        self.times[new] = self.now;
        self.pass(function, new);
        self.reach(current);
    }

    /// The current instruction is going away, so the one before it is current again.
    pub fn step_back(&mut self) {
        self.now -= 1;
    }

    /// How many instructions ago the walk reached `inst`, which is in the current block.
    pub fn age(&self, inst: InstId) -> Option<u32> {
        (self.times[inst] > 0).then(|| self.now - self.times[inst])
    }

    /// When the passed part of the block last defined `reg`.
    pub fn last_def(&self, reg: Reg) -> Option<u32> {
        Some(self.touches[reg.virt()?].last_def).filter(|&time| time > self.start)
    }

    /// Whether the passed part of the block reads `reg`, and only after its last def.
    pub fn was_read(&self, reg: Reg) -> bool {
        let after = self.last_def(reg).unwrap_or(self.start);
        reg.virt().is_some_and(|reg| (after + 1..self.now).contains(&self.touches[reg].first_read))
    }

    /// An instruction comes once for each operand that defines `reg`.
    pub fn defs<'i>(&'i self, function: &'i Function, reg: Reg) -> impl Iterator<Item = InstId> + 'i {
        let listed = reg.virt().into_iter().flat_map(|reg| &self.defs[reg]).copied();
        listed.filter(move |&inst| function.is_placed(inst) && defines(function, inst, reg))
    }

    pub fn only_def(&self, function: &Function, reg: Reg) -> Option<InstId> {
        only(self.defs(function, reg))
    }

    /// Of a physical register, only the last that is not a copy.
    pub fn local_defs<'i>(&'i self, function: &'i Function, reg: Reg) -> impl Iterator<Item = InstId> + 'i {
        let scan = || {
            let insts = function.insts(self.block).filter(|&inst| !function[inst].opcode.is_copy_like());
            let defs =
                |inst| function.regs(inst).filter(|op| op.is_def()).filter_map(move |op| Some((op.reg.phys()?, inst)));
            insts.flat_map(defs).collect()
        };
        let physical = reg.phys().and_then(|reg| self.physical_defs.get_or_init(scan).get(&reg).copied());
        let all = self.defs(function, reg).chain(physical.filter(|&inst| function.is_placed(inst)));
        all.filter(|&inst| function.parent(inst) == self.block)
    }

    pub fn only_local_def(&self, function: &Function, reg: VReg) -> Option<InstId> {
        only(self.local_defs(function, reg.into()))
    }

    /// Whether just one operand of the function reads `reg`.
    pub fn is_read_once(&self, function: &Function, reg: PhysReg) -> bool {
        let count = || {
            let mut counts = FxHashMap::default();
            let uses = function.all_insts().flat_map(|inst| function.regs(inst)).filter(|operand| operand.is_use());
            for reg in uses.filter_map(|operand| operand.reg.phys()) {
                *counts.entry(reg).or_default() += 1;
            }
            counts
        };
        self.physical_reads.get_or_init(count).get(&reg) == Some(&1)
    }
}

pub fn only<Item>(mut items: impl Iterator<Item = Item>) -> Option<Item> {
    items.next().filter(|_| items.next().is_none())
}
