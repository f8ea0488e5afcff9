//! What lowering adds where registers have lanes: the switches of the execution mask, moves of all lanes, and phis.
//!
//! A lane takes the input of a phi along when it leaves a block, though the wave may go another way. So a vector phi
//! is two moves, as llc will make it: into a shadow before the branches, and out of it once the lanes are back.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Lowering;
use crate::mir::{BlockId, Function, InstId, Operand, Reg, RegOperand};
use crate::target::{Formula, Meaning, Opcode, PhysReg, Props};
use crate::verify::equivalence::cells::Span;
use crate::verify::equivalence::dominance::NodeId;
use crate::verify::equivalence::literals::spill_slot;
use crate::verify::equivalence::program::{Content, Input, Output, Switch};
use crate::verify::equivalence::verdict::{Checked, Side};

pub struct Waves {
    mask: PhysReg,
    pub wide_copy: Option<Opcode>,
    /// The nodes in which BEFORE switches all lanes on for a purpose of its own.
    sections: FxHashSet<NodeId>,
    /// The block whose phis have yet to leave their shadows, and the one whose successors' have yet to enter them.
    arriving: Option<BlockId>,
    leaving: Option<BlockId>,
    /// The instructions that switch all lanes on and off again round the moves being lowered.
    bracket: SmallVec<[InstId; 2]>,
}

impl Waves {
    pub fn new(function: &Function) -> Option<Waves> {
        Some(Waves {
            mask: function.target.wave_mask()?,
            wide_copy: function.target.copy_of_all_lanes(),
            sections: FxHashSet::default(),
            arriving: None,
            leaving: None,
            bracket: SmallVec::new(),
        })
    }
}

impl Lowering<'_, '_> {
    fn waves(&mut self) -> &mut Waves {
        self.waves.as_mut().expect("the target has lanes")
    }

    pub(super) fn is_per_lane(&self, operand: &RegOperand) -> bool {
        self.waves.is_some() && self.parts(&self.register(*operand, None)).iter().any(|part| part.whole.is_per_lane())
    }

    /// Whether the result of `inst` is a virtual register that is flagged as living in all lanes.
    fn is_whole_wave(&self, inst: InstId) -> bool {
        let result = self.function.regs(inst).next().and_then(|def| def.reg.virt());
        result.is_some_and(|reg| self.function.vregs[reg].flags & self.function.target.whole_wave_flags() != 0)
    }

    pub(super) fn enter_with_lanes(&mut self, block: BlockId) {
        let function = self.function;
        let wakes = |&inst: &InstId| function.target.lane_logic(function[inst].opcode).wakes_at_top.is_some();
        if let Some(inst) = function.terminators(block).find(wakes) {
            self.forget_loaded();
            self.program.switches.push(Switch { at: self.now(), inst, is_at_top: true });
        }
        let has_phis = |block: BlockId| function.phis(block).next().is_some();
        self.waves().arriving = has_phis(block).then_some(block);
        self.waves().leaving = function.blocks[block].succs.iter().copied().any(has_phis).then_some(block);
    }

    /// Does the halves of phis that are due before `next`, or at the end of the block.
    pub(super) fn lane_phis(&mut self, next: Option<InstId>) {
        let (function, phis) = (self.function, self.phis);
        if let Some(block) = self.waves().arriving
            && !next.is_some_and(|next| self.is_in_prologue(next))
        {
            self.waves().arriving = None;
            for phi in function.phis(block) {
                self.move_phi(phi, None);
            }
        }
        if next.is_none_or(|next| function.desc(next).is(Props::TERMINATOR))
            && let Some(block) = self.waves().leaving.take()
        {
            for &(phi, index) in function.blocks[block].succs.iter().filter_map(|&to| phis.get(&(block, to))).flatten()
            {
                self.move_phi(phi, Some(function.reg_op(phi, index)));
            }
        }
    }

    /// Whether lanes come back at `inst`, or below it with no vector code between.
    fn is_in_prologue(&mut self, inst: InstId) -> bool {
        let (function, mask) = (self.function, self.waves().mask);
        let is_scalar = |&inst: &InstId| {
            let opcode = function[inst].opcode;
            opcode.is_phi()
                || opcode.is_debug()
                || !function.desc(inst).is(Props::TERMINATOR) && !function.regs(inst).any(|reg| self.is_per_lane(reg))
        };
        let first_switch =
            std::iter::successors(Some(inst), |&inst| function.next(inst)).take_while(is_scalar).find(|&inst| {
                function
                    .regs(inst)
                    .any(|def| def.is_def() && def.reg.phys().is_some_and(|reg| function.target.overlap(reg, mask)))
            });
        first_switch.is_some_and(|inst| {
            let logic = function.target.lane_logic(function[inst].opcode);
            matches!(logic.mask.or(logic.result), Some(Formula::Or(..))) && !self.switches_all_on(inst)
        })
    }

    /// Moves `input` into the shadow of a vector phi, or without one moves the shadow into the result.
    fn move_phi(&mut self, phi: InstId, input: Option<RegOperand>) {
        let result = self.function.reg_op(phi, 0);
        if !self.is_per_lane(&result) {
            return;
        }
        if self.is_whole_wave(phi) {
            self.program.wide_moves.insert(phi);
        }
        (self.inst, self.at, self.bundle_at) = (Some(phi), self.now(), self.now());
        let sources = input.filter(|input| !input.is_undef()).map(|input| self.parts(&self.register(input, None)));
        for (position, part) in self.parts(&self.register(result, None)).into_iter().enumerate() {
            let shadow = Span { cell: self.program.cells.shadow(part.span.cell), ..part.span };
            let (to, from) = match input {
                Some(_) => (shadow, sources.as_ref().and_then(|parts| Some(parts.get(position)?.span))),
                None => (part.span, Some(shadow)),
            };
            match from {
                Some(span) => {
                    self.transfer(&Input::Store(to), &Input::Memory { span, at: self.at, suffices: false }, None)
                }
                None => self.write(to, Content::Undefined),
            }
        }
    }

    pub(super) fn instruction_with_lanes(&mut self, inst: InstId) -> Checked {
        if self.waves().bracket.is_empty() {
            self.open_bracket(inst);
        }
        if self.waves().bracket.contains(&inst) {
            self.waves().bracket.retain(|other| *other != inst);
            return Ok(());
        }
        if !self.waves().bracket.is_empty()
            || self.function[inst].opcode == Opcode::IMPLICIT_DEF && self.is_whole_wave(inst)
        {
            self.program.wide_moves.insert(inst);
        }
        self.instruction(inst)?;
        let mask = self.function.target.pieces(self.waves().mask);
        // A callee leaves the mask as it found it.
        let switches = self.program.writes[self.at as usize + 1..].iter().any(|write| {
            mask.iter().any(|piece| Span::of(piece).overlaps(write.span))
                && !matches!(write.content, Content::Result { output: Output::Clobbered, .. })
        });
        if switches {
            self.program.switches.push(Switch { at: self.now(), inst, is_at_top: false });
            if self.side == Side::Before && self.switches_all_on(inst) {
                let node = self.node;
                self.waves().sections.insert(node);
            }
        }
        Ok(())
    }

    fn switches_all_on(&self, inst: InstId) -> bool {
        let (function, ops) = (self.function, self.function.ops(inst));
        ops.get(1) == Some(&Operand::Imm(-1)) && {
            let logic = function.target.lane_logic(function[inst].opcode);
            matches!(
                logic.mask,
                Some(Formula::Or(Formula::Operand(_) | Formula::Mask, Formula::Operand(_) | Formula::Mask))
            ) || self.plain_move(inst).is_some_and(|(to, _)| Some(to) == function.target.wave_mask())
        }
    }

    /// The physical register that `inst` does nothing but set, and what it is set to.
    fn plain_move(&self, inst: InstId) -> Option<(PhysReg, Reg)> {
        let (function, opcode) = (self.function, self.function[inst].opcode);
        let moves =
            opcode == Opcode::COPY || matches!(function.target.lane_logic(opcode).result, Some(Formula::Operand(1)));
        let [Operand::Reg(to), from, ..] = function.ops(inst) else { return None };
        Some((to.reg.phys().filter(|_| moves)?, from.as_reg().map_or(Reg::None, |from| from.reg)))
    }

    /// Notices if `inst` saves the mask, only for moves to run with all lanes on until it is restored. Those then count
    /// as moves of all lanes, and the mask as unchanged.
    fn open_bracket(&mut self, inst: InstId) {
        let (function, mask) = (self.function, self.waves().mask);
        let next = |inst: InstId| {
            std::iter::successors(function.next(inst), |&inst| function.next(inst))
                .find(|&inst| !function[inst].opcode.is_debug())
        };
        let Some(keeper) = function.regs(inst).next().filter(|def| def.is_def()).and_then(|def| def.reg.phys()) else {
            return;
        };
        let opening = match self.plain_move(inst) {
            Some((_, from)) if from == Reg::Phys(mask) => next(inst),
            _ => Some(inst).filter(|_| keeper != mask),
        };
        let Some(opening) = opening.filter(|&opening| self.switches_all_on(opening)) else { return };
        let node = self.node;
        let is_added = self.side == Side::After && !self.waves().sections.contains(&node);
        if !is_added && function.target.mask_keeper(function) != Some(keeper) {
            return;
        }
        let is_move = |inst: InstId| {
            let opcode = function[inst].opcode;
            let touches = |operand: &RegOperand| {
                let overlaps = |other| operand.reg.phys().is_some_and(|reg| function.target.overlap(reg, other));
                overlaps(keeper) || overlaps(mask) && !operand.is_implicit()
            };
            let moves = matches!(opcode, Opcode::COPY | Opcode::KILL | Opcode::IMPLICIT_DEF)
                || matches!(function.target.meaning(&function.view(inst)), Some(Meaning::Move))
                || Some(opcode) == function.target.copy_of_all_lanes()
                || function.ops(inst).iter().any(|operand| spill_slot(function, operand).is_some());
            moves && !function.regs(inst).any(touches)
        };
        let closing = std::iter::successors(next(opening), |&inst| next(inst)).find(|&inst| !is_move(inst));
        let Some(closing) = closing.filter(|&closing| self.plain_move(closing) == Some((mask, Reg::Phys(keeper))))
        else {
            return;
        };
        self.waves().bracket.extend([inst, opening, closing]);
        let defs = [inst, opening, closing].into_iter().flat_map(|inst| function.regs(inst)).filter(|def| def.is_def());
        for reg in defs.filter_map(|def| def.reg.phys()).filter(|&reg| !function.target.overlap(reg, mask)) {
            let first = self.now() + 1;
            for piece in function.target.pieces(reg) {
                self.write(Span::of(piece), Content::Undefined);
            }
            if self.is_reserved(reg) && Some(reg) != function.target.mask_keeper(function) {
                self.program.reserved_writes.extend(first..=self.now());
            }
        }
    }
}
