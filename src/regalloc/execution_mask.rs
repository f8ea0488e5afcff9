//! Where a GPU's execution mask changes, and what that means for moves of vector registers.
//!
//! A vector move acts only on the active lanes. Seen from one lane, though, structured code is an ordinary program: a
//! lane that a branch switches off takes the edge that the wave would take with no lane left, and wakes up where the
//! mask is restored at the top of that block. So an allocation that is right on the flow graph is right for each lane,
//! if no vector move stands below the write that *closes* a block or above the one that *opens* it.
//!
//! Any other write of the mask is *stray*: no edge shows where the lanes go. A vector value that is live across one
//! must keep one register, or live in its slot with a store after each def and a reload before each use.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use crate::analysis::live::LiveIntervals;
use crate::mir::{BlockId, Function, InstId, Reg, RegOperand, VReg};
use crate::target::{IdleBranch, MaskWrite, Opcode, PhysReg, Props};

#[derive(Clone, Copy, Default)]
struct Edges {
    opening: Option<InstId>,
    closing: Option<InstId>,
}

/// All instructions are heads of bundles. It is empty on a target without a mask.
#[derive(Default)]
pub struct MaskChanges {
    blocks: IndexVec<BlockId, Edges>,
    /// In layout order.
    pub stray: Vec<InstId>,
}

/// Whether a move of `reg` reaches only the active lanes.
pub fn is_per_lane(function: &Function, reg: VReg) -> bool {
    let target = &function.target;
    function.vregs[reg].flags == 0 && function.class_of(reg).is_some_and(|class| target.is_per_thread(class))
}

/// Whether an allocator's moves may name `reg`, and depend on the mask. Whole-wave registers are reserved by then.
pub fn is_allocatable_vector(function: &Function, reg: PhysReg) -> bool {
    function.target.is_vector_register(reg) && !function.reserved.contains(reg)
}

/// How the bundle at `head` changes `mask`, if it does.
pub fn mask_write(function: &Function, head: InstId, mask: PhysReg) -> Option<MaskWrite> {
    let is_mask =
        |def: &RegOperand| def.is_def() && def.reg.phys().is_some_and(|reg| function.target.overlap(reg, mask));
    let writes = |&inst: &InstId| match function[inst].opcode {
        // llc gives a copy of the mask an implicit def of it, only to keep its scheduler from moving code past.
        Opcode::COPY => is_mask(&function.reg_op(inst, 0)),
        _ => function.regs(inst).any(is_mask),
    };
    let last = function.bundle(head).filter(writes).last()?;
    Some(function.target.mask_write(&function.view(last)))
}

/// Whether the bundle at `head` names a vector register whose contents it reaches through the mask.
pub fn depends_on_lanes(function: &Function, head: InstId) -> bool {
    let is_vector = |operand: &RegOperand| match operand.reg {
        Reg::Virt(reg) => is_per_lane(function, reg),
        Reg::Phys(reg) => is_allocatable_vector(function, reg),
        Reg::None => false,
    };
    function.bundle(head).any(|inst| {
        let opcode = function[inst].opcode;
        let is_inert = opcode.is_phi()
            || opcode.is_debug()
            || opcode == Opcode::IMPLICIT_DEF && !function.reg_op(inst, 0).reads()
            || function.target.spills_all_lanes(opcode);
        !is_inert && function.regs(inst).any(is_vector)
    })
}

impl MaskChanges {
    pub fn new(function: &Function) -> MaskChanges {
        let Some(mask) = function.target.execution_mask() else { return MaskChanges::default() };
        let mut changes =
            MaskChanges { blocks: index_vec![Edges::default(); function.blocks.len()], stray: Vec::new() };
        let mut is_entered_idle = index_vec![false; function.blocks.len()];
        for successor in function.layout.iter().flat_map(|&block| idle_successors(function, block)) {
            is_entered_idle[successor] = true;
        }
        for &block in &function.layout {
            let opening = find_opening(function, block, mask, is_entered_idle[block]);
            changes.blocks[block] = Edges { opening, closing: find_closing(function, block, mask, opening) };
        }
        for &block in &function.layout {
            changes.add_stray(function, block, mask);
        }
        changes
    }

    /// The last instruction that restores the mask at the top of `block`.
    pub fn opening(&self, block: BlockId) -> Option<InstId> {
        self.blocks.get(block)?.opening
    }

    /// The first instruction that changes the mask for the successors of `block`.
    pub fn closing(&self, block: BlockId) -> Option<InstId> {
        self.blocks.get(block)?.closing
    }

    /// Whether some lanes may leave `block` by another edge than the wave does. They would not run a block on that
    /// edge.
    pub fn diverges(&self, function: &Function, block: BlockId) -> bool {
        !self.blocks.is_empty() && (self.closing(block).is_some() || !idle_successors(function, block).is_empty())
    }

    /// Whether a stray write lies inside the interval of `reg`, and moves of `reg` depend on it.
    pub fn confines(&self, function: &Function, live: &LiveIntervals, reg: VReg) -> bool {
        if self.stray.is_empty() || !is_per_lane(function, reg) {
            return false;
        }
        live[reg].main.segments.iter().any(|segment| {
            let next = self.stray.partition_point(|&write| live.slots.of(write).reg() <= segment.start);
            self.stray.get(next).is_some_and(|&write| live.slots.of(write).reg() < segment.end)
        })
    }

    /// Whether `block` is where lanes wait that a branch has switched off, though it does not start by waking them.
    pub fn strands_lanes(&self, function: &Function, block: BlockId) -> bool {
        let is_idle_way =
            |&pred: &BlockId| self.closing(pred).is_some() && idle_successors(function, pred).contains(&block);
        function.blocks[block].preds.iter().any(is_idle_way) && !self.wakes_lanes(function, block)
    }

    fn wakes_lanes(&self, function: &Function, block: BlockId) -> bool {
        self.opening(block).is_some()
            || function.insts(block).any(|inst| function.target.rejoins_at_block_start(function[inst].opcode))
    }

    fn add_stray(&mut self, function: &Function, block: BlockId, mask: PhysReg) {
        let Edges { opening, closing } = self.blocks[block];
        let idle = idle_successors(function, block);
        let end = closing.filter(|_| !idle.is_empty() && idle.iter().all(|&next| self.wakes_lanes(function, next)));
        let mut is_inside = opening.is_none();
        for head in function.heads(block).take_while(|&head| Some(head) != end) {
            if is_inside && mask_write(function, head, mask).is_some() {
                self.stray.push(head);
            }
            is_inside |= Some(head) == opening;
        }
    }
}

/// Where the wave goes from `block` when no lane is left. It is empty if `block` does not branch on that.
fn idle_successors(function: &Function, block: BlockId) -> SmallVec<[BlockId; 2]> {
    for inst in function.terminators(block) {
        let Some(way) = function.target.idle_branch(function[inst].opcode) else { continue };
        let named = function.ops(inst).iter().find_map(|operand| function.block_of(operand));
        let is_idle = |&next: &BlockId| (Some(next) == named) == (way == IdleBranch::Taken);
        return function.blocks[block].succs.iter().copied().filter(is_idle).collect();
    }
    SmallVec::new()
}

fn find_opening(function: &Function, block: BlockId, mask: PhysReg, is_entered_idle: bool) -> Option<InstId> {
    let mut opening = None;
    for head in function.heads(block) {
        if function.bundle_is(head, Props::TERMINATOR) || depends_on_lanes(function, head) {
            break;
        }
        match mask_write(function, head, mask) {
            None => {}
            Some(MaskWrite::Rejoins) => opening = Some(head),
            Some(MaskWrite::Replaces) if is_entered_idle && opening.is_none() => opening = Some(head),
            Some(_) => break,
        }
    }
    opening
}

fn find_closing(function: &Function, block: BlockId, mask: PhysReg, opening: Option<InstId>) -> Option<InstId> {
    let mut closing = None;
    for head in function.insts_rev(block).filter(|&inst| !function[inst].is_inside_bundle()) {
        if Some(head) == opening || depends_on_lanes(function, head) {
            break;
        }
        match mask_write(function, head, mask) {
            None => {}
            Some(MaskWrite::Rejoins | MaskWrite::EntersWholeWave) => break,
            Some(_) => closing = Some(head),
        }
    }
    closing
}
