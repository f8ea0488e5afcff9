//! The blocks that a virtual register is live into and out of, found for one register at a time by walking back
//! from its reads. A phi reads its input at the end of the predecessor.

use index_vec::{IndexVec, index_vec};

use crate::mir::{BlockId, Function, InstId, RegOperand, VReg};
use crate::target::Opcode;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// A def that keeps nothing of the old value.
    Replace,
    /// A def that keeps the other lanes.
    Modify,
    /// The input of a phi. The event's block is the predecessor.
    Leave,
}

#[derive(Clone, Copy)]
pub struct Event {
    pub block: BlockId,
    pub inst: InstId,
    pub operand: u16,
    pub access: Access,
}

/// What happens to each register, in layout order. An instruction's reads, the last first, come before its defs.
pub struct Events {
    /// Those of register `n` are `events[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    events: Vec<Event>,
}

impl Events {
    pub fn new(function: &Function) -> Events {
        let mut found: Vec<(VReg, Event)> = Vec::with_capacity(function.inst_count() * 2);
        for &block in &function.layout {
            for inst in visible_insts(function, block) {
                let operands = function.ops(inst).iter().enumerate().filter_map(|(index, operand)| {
                    operand.as_reg().and_then(|operand| Some((index, operand, operand.reg.virt()?)))
                });
                let reads = operands.clone().rev().filter(|(_, operand, _)| operand.is_use() && operand.reads());
                for (index, operand, reg) in reads.chain(operands.filter(|(_, operand, _)| operand.is_def())) {
                    found.push((reg, event(function, block, inst, index, operand)));
                }
            }
        }
        let mut starts = vec![0; function.vregs.len() + 1];
        found.iter().for_each(|(reg, _)| starts[reg.index()] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut events: Vec<Event> = found.iter().map(|&(_, event)| event).collect();
        for &(reg, event) in found.iter().rev() {
            starts[reg.index()] -= 1;
            events[starts[reg.index()] as usize] = event;
        }
        Events { starts, events }
    }

    pub fn of(&self, reg: VReg) -> &[Event] {
        &self.events[self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize]
    }
}

/// The instructions of `block` that bear on liveness. A `BUNDLE` speaks for those in it.
pub fn visible_insts(function: &Function, block: BlockId) -> impl Iterator<Item = InstId> {
    let mut is_summarized = false;
    function.insts(block).filter(move |&inst| {
        let (opcode, is_inside) = (function[inst].opcode, function[inst].is_inside_bundle());
        is_summarized = if is_inside { is_summarized } else { opcode == Opcode::BUNDLE };
        !(opcode.is_unindexed() || is_inside && is_summarized)
    })
}

fn event(function: &Function, block: BlockId, inst: InstId, index: usize, operand: &RegOperand) -> Event {
    let incoming = || function.ops(inst).get(index + 1)?.as_block().filter(|_| function[inst].opcode.is_phi());
    let (block, access) = match (operand.is_def(), operand.reads()) {
        (true, true) => (block, Access::Modify),
        (true, false) => (block, Access::Replace),
        (false, _) => incoming().map_or((block, Access::Read), |pred| (pred, Access::Leave)),
    };
    Event { block, inst, operand: index as u16, access }
}

/// The number of the last walk that found each fact to hold of a block.
#[derive(Clone, Copy, Default)]
struct Stamps {
    defines: u32,
    live_in: u32,
    live_out: u32,
}

/// The liveness of the register that was walked last.
pub struct Walk {
    stamps: IndexVec<BlockId, Stamps>,
    number: u32,
    live_in: Vec<BlockId>,
}

impl Walk {
    pub fn new(function: &Function) -> Walk {
        Walk { stamps: index_vec![Stamps::default(); function.blocks.len()], number: 0, live_in: Vec::new() }
    }

    pub fn run(&mut self, function: &Function, events: &[Event]) {
        self.number += 1;
        self.live_in.clear();
        for event in events {
            match event.access {
                Access::Read | Access::Modify => self.enter(event.block),
                Access::Replace => self.stamps[event.block].defines = self.number,
                Access::Leave => {}
            }
        }
        events.iter().filter(|event| event.access == Access::Leave).for_each(|event| self.leave(event.block));
        let mut done = 0;
        while let Some(&block) = self.live_in.get(done) {
            function.blocks[block].preds.iter().for_each(|&pred| self.leave(pred));
            done += 1;
        }
    }

    fn leave(&mut self, block: BlockId) {
        self.stamps[block].live_out = self.number;
        self.enter(block);
    }

    fn enter(&mut self, block: BlockId) {
        let stamps = &mut self.stamps[block];
        if stamps.defines != self.number && stamps.live_in != self.number {
            stamps.live_in = self.number;
            self.live_in.push(block);
        }
    }

    pub fn live_in(&self) -> &[BlockId] {
        &self.live_in
    }

    pub fn is_live_out(&self, block: BlockId) -> bool {
        self.stamps[block].live_out == self.number
    }
}

/// Calls `found` on each read after which its register is dead, and on each def that nothing reads.
pub fn for_each_end<'a>(function: &mut Function<'a>, mut found: impl FnMut(&mut Function<'a>, Event)) {
    let (events, mut walk) = (Events::new(function), Walk::new(function));
    for reg in function.vregs.indices() {
        walk.run(function, events.of(reg));
        let (mut block, mut is_live, mut live_after) = (None, false, (None, false));
        for &event in events.of(reg).iter().rev().filter(|event| event.access != Access::Leave) {
            if block.replace(event.block) != Some(event.block) {
                is_live = walk.is_live_out(event.block);
            }
            if live_after.0 != Some(event.inst) {
                live_after = (Some(event.inst), is_live);
            }
            if !(if event.access == Access::Read { is_live } else { live_after.1 }) {
                found(function, event);
            }
            is_live = event.access != Access::Replace;
        }
    }
}
