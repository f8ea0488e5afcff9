//! Carrying out the edits of a step, and the spills and reloads at the ends of a block.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::debug::Tracker;
use super::edges;
use super::step::Edit;
use crate::mir::{BlockId, Diagnostic, FrameIndex, Function, InstId, Operand, Place, RegFlags, VReg};
use crate::regalloc::execution_mask::{MaskChanges, is_per_lane, mask_write};
use crate::regalloc::placement;
use crate::regalloc::spill_code::{self, Models, kill_if};
use crate::support::ErrorKind;
use crate::target::{Lanes, Opcode, PhysReg, Props, SubIdx};

pub struct Writer {
    pub debug: Tracker,
    /// A register keeps its slot for the whole function.
    pub slots: IndexVec<VReg, Option<FrameIndex>>,
    /// The spills at the start of blocks. No reload may come before one.
    edge_spills: FxHashSet<InstId>,
    masks: MaskChanges,
    models: Models,
}

impl Writer {
    pub fn new(function: &Function) -> Writer {
        let (slots, masks) = (index_vec![None; function.vregs.len()], MaskChanges::new(function));
        Writer { debug: Tracker::default(), slots, edge_spills: FxHashSet::default(), masks, models: Models::default() }
    }

    pub fn slot(&mut self, function: &mut Function, reg: VReg) -> FrameIndex {
        let class = function.class_of(reg).expect("generic registers were refused");
        *self.slots[reg].get_or_insert_with(|| spill_code::new_slot(function, class))
    }

    /// A reload if `flags` make a def, and a spill otherwise.
    fn transfer(
        &mut self,
        function: &mut Function,
        value: (VReg, PhysReg),
        flags: RegFlags,
        origin: InstId,
    ) -> Result<InstId, Diagnostic> {
        let slot = self.slot(function, value.0);
        self.models.transfer(function, value, flags, slot, origin)
    }

    /// Carries out an edit of the site at `head`, whose operands are rewritten already.
    pub fn apply(&mut self, function: &mut Function, head: InstId, edit: Edit) -> Result<(), Diagnostic> {
        let is_terminator = function.bundle_is(head, Props::TERMINATOR);
        let inst = match edit {
            Edit::Placed { reg, place, is_input } => {
                self.debug.placed(function, reg, place, head, is_input);
                return Ok(());
            }
            // The successors spill it. A reload that wanted it sooner has been refused.
            Edit::Spill { .. } if is_terminator => return Ok(()),
            _ if is_terminator => {
                let message = "ran out of registers during register allocation: the terminators of a block must keep \
                               all their values in registers";
                return Err(function.error_at(head, Diagnostic::new(ErrorKind::OutOfRegisters, message)));
            }
            Edit::Spill { reg, place, is_kill, .. } => self.transfer(function, (reg, place), kill_if(is_kill), head)?,
            Edit::Reload { reg, place } => self.transfer(function, (reg, place), RegFlags::DEF, head)?,
            Edit::Move { from, to } => {
                let operands = [Operand::def(to), Operand::reg(from, SubIdx::NONE, RegFlags::KILL)];
                function.create(Opcode::COPY, &operands, head)
            }
        };
        let mut last = function.bundle(head).last().unwrap_or(head);
        while let Some(next) = function.next(last).filter(|next| self.edge_spills.contains(next)) {
            last = next;
        }
        function.insert(inst, Place::After(last));
        if let Edit::Spill { reg, place, is_kill, is_live_out } = edit {
            let slot = self.slot(function, reg);
            self.debug.spilled(function, reg, slot, inst, is_live_out);
            if function[head].opcode == Opcode::INLINEASM_BR {
                let (block, targets) = (function.parent(head), edges::targets(function, head));
                for target in targets {
                    // The others are shared only if no block reads the value.
                    if target != block && function.blocks[target].preds.iter().all(|&pred| pred == block) {
                        self.spill_on_entry(function, target, (reg, place), is_kill, head)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Spills, first thing in `block`, a value that its only predecessor leaves in a register.
    pub fn spill_on_entry(
        &mut self,
        function: &mut Function,
        block: BlockId,
        value: (VReg, PhysReg),
        is_kill: bool,
        origin: InstId,
    ) -> Result<(), Diagnostic> {
        let spill = self.transfer(function, value, kill_if(is_kill), origin)?;
        let place = placement::top(function, &self.masks, block, is_per_lane(function, value.0));
        function.insert(spill, place);
        self.edge_spills.insert(spill);
        if function.blocks[block].live_ins.iter().all(|&(live, _)| live != value.1) {
            function.blocks[block].live_ins.push((value.1, Lanes::ALL));
        }
        Ok(())
    }

    /// Loads the values that `block` expects in registers, after its labels. No vector value is among them if the
    /// block restores the execution mask. As in llc, the others wait for that too where they can.
    pub fn reload_on_entry(
        &mut self,
        function: &mut Function,
        block: BlockId,
        values: &[(VReg, PhysReg)],
    ) -> Result<(), Diagnostic> {
        let Some(first) = function.blocks[block].first().filter(|_| !values.is_empty()) else { return Ok(()) };
        let is_marker = |inst: &InstId| function[*inst].opcode.is_label() || self.edge_spills.contains(inst);
        let early = function.heads(block).find(|inst| !is_marker(inst));
        let is_prologue = |inst: &InstId| is_marker(inst) || is_block_prologue(function, *inst);
        // A debug instruction inside the prologue must not end it, or the code would depend on debug info.
        let is_debug = |inst: &InstId| function[*inst].opcode.is_debug();
        let leading = function.heads(block).take_while(|inst| is_prologue(inst) || is_debug(inst));
        let body = match leading.filter(is_prologue).last() {
            Some(last) => function.bundle(last).last().and_then(|end| function.next(end)),
            None => Some(first),
        };
        let prologue = std::iter::successors(early, |&inst| function.next(inst)).take_while(|&inst| Some(inst) != body);
        let named: SmallVec<[PhysReg; 8]> = prologue
            .filter(|inst| !is_debug(inst))
            .flat_map(|inst| function.regs(inst))
            .filter_map(|operand| operand.reg.phys())
            .collect();
        let mut early = early;
        for &(reg, place) in values {
            let is_needed_early = named.iter().any(|&other| function.target.overlap(other, place));
            let next = if is_needed_early { early } else { body };
            let is_argument = |&(live, _): &(PhysReg, Lanes)| function.target.overlap(live, place);
            // Its value is undefined there, so it may as well be the argument's.
            if function.blocks[block].preds.is_empty() && function.blocks[block].live_ins.iter().any(is_argument) {
                continue;
            }
            let reload = self.transfer(function, (reg, place), RegFlags::DEF, next.unwrap_or(first))?;
            function.insert(reload, Place::before_or_end(next, block));
            if is_needed_early {
                early = Some(reload);
            }
        }
        Ok(())
    }
}

/// Whether llc counts `inst`, at the start of a block, among the instructions that set up the lanes that run there.
fn is_block_prologue(function: &Function, inst: InstId) -> bool {
    let (target, opcode) = (&function.target, function[inst].opcode);
    let Some(mask) = target.execution_mask() else { return false };
    let is_exempt = opcode == Opcode::COPY || function.desc(inst).is(Props::TERMINATOR);
    target.spills_all_lanes(opcode) || !is_exempt && mask_write(function, inst, mask).is_some()
}
