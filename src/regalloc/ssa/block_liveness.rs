//! The blocks that a virtual register is live into and out of, found for one register at a time by walking back
//! from its reads. A phi reads its input at the end of the predecessor.

use crate::analysis::{Buckets, LiveBlocks};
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
pub struct Events(Buckets<Event>);

impl Events {
    pub fn new(function: &Function) -> Events {
        let mut found: Vec<(usize, Event)> = Vec::with_capacity(function.inst_count() * 2);
        for &block in &function.layout {
            for inst in visible_insts(function, block) {
                let operands = function.ops(inst).iter().enumerate().filter_map(|(index, operand)| {
                    operand.as_reg().and_then(|operand| Some((index, operand, operand.reg.virt()?)))
                });
                let reads = operands.clone().rev().filter(|(_, operand, _)| operand.is_use() && operand.reads());
                for (index, operand, reg) in reads.chain(operands.filter(|(_, operand, _)| operand.is_def())) {
                    found.push((reg.index(), event(function, block, inst, index, operand)));
                }
            }
        }
        Events(Buckets::new(function.vregs.len(), found.iter().copied()))
    }

    pub fn of(&self, reg: VReg) -> &[Event] {
        &self.0[reg.index()]
    }

    /// Leaves the liveness of `reg` in `blocks`.
    pub fn walk(&self, function: &Function, reg: VReg, blocks: &mut LiveBlocks) {
        blocks.start();
        for event in self.of(reg) {
            match event.access {
                Access::Read | Access::Modify => blocks.read(event.block),
                Access::Replace => blocks.write(event.block),
                Access::Leave => {}
            }
        }
        for event in self.of(reg).iter().filter(|event| event.access == Access::Leave) {
            blocks.read_at_end(event.block);
        }
        blocks.propagate(function);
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

/// Calls `found` on each read after which its register is dead, and on each def that nothing reads.
pub fn for_each_end<'a>(function: &mut Function<'a>, mut found: impl FnMut(&mut Function<'a>, Event)) {
    let (events, mut walk) = (Events::new(function), LiveBlocks::new(function));
    for reg in function.vregs.indices() {
        events.walk(function, reg, &mut walk);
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
