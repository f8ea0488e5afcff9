//! Turning phis into copies.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::LiveInputs;
use crate::mir::{BlockFlags, BlockId, Diagnostic, Function, InstId, Operand, Place, Reg, RegFlags, RegOperand, VReg};
use crate::pass::Context;
use crate::regalloc::execution_mask::{MaskChanges, is_per_lane};
use crate::regalloc::ssa::{add_kill, defines, kills, read_of, reads, remove_kill};
use crate::regalloc::{debug_values, placement, spill_code};
use crate::target::{Opcode, PhysReg, Props, SubIdx};

type Inputs = Vec<(RegOperand, BlockId)>;

struct Lowering<'l, 'a, 'p> {
    function: &'l mut Function<'a>,
    context: &'l mut Context<'p>,
    /// Present if kill flags are to be kept exact.
    live: Option<&'l LiveInputs>,
    execution_mask: Option<PhysReg>,
    masks: MaskChanges,
    /// The registers that something other than an `IMPLICIT_DEF` defines.
    has_value: FixedBitSet,
    /// Undefined inputs. Their `IMPLICIT_DEF` goes if nothing else reads them.
    undefined_inputs: FixedBitSet,
    /// How many phis that are not lowered yet read a register from a block.
    pending_reads: FxHashMap<(Reg, BlockId), u32>,
    /// The register that carries these inputs, for blocks whose predecessors all have other successors. The flags
    /// say where in the predecessors it is written.
    carriers: FxHashMap<(Inputs, u8), VReg>,
    /// For each block, the last phi that has put its copy there.
    served: IndexVec<BlockId, Option<InstId>>,
}

pub fn lower_phis(function: &mut Function, context: &mut Context, live: Option<&LiveInputs>) -> Result<(), Diagnostic> {
    let (mut has_value, mut pending_reads) = (FixedBitSet::with_capacity(function.vregs.len()), FxHashMap::default());
    for inst in function.all_insts().filter(|&inst| function[inst].opcode != Opcode::IMPLICIT_DEF) {
        let defs = function.regs(inst).filter(|operand| operand.is_def());
        for reg in defs.filter_map(|operand| operand.reg.virt()) {
            has_value.insert(reg.index());
        }
        if live.is_some() && function[inst].opcode.is_phi() {
            let inputs = function.phi_inputs(inst).filter(|(input, _)| !input.is_undef());
            for (input, pred) in inputs {
                *pending_reads.entry((input.reg, pred)).or_default() += 1;
            }
        }
    }
    let mut lowering = Lowering {
        execution_mask: function.target.execution_mask(),
        masks: MaskChanges::new(function),
        undefined_inputs: FixedBitSet::new(),
        carriers: FxHashMap::default(),
        served: index_vec![None; function.blocks.len()],
        function,
        context,
        live,
        has_value,
        pending_reads,
    };
    for position in 0..lowering.function.layout.len() {
        lowering.lower_block(lowering.function.layout[position])?;
    }
    remove_unread_implicit_defs(lowering.function, lowering.undefined_inputs);
    Ok(())
}

fn remove_unread_implicit_defs(function: &mut Function, mut regs: FixedBitSet) {
    if regs.is_clear() {
        return;
    }
    regs.grow(function.vregs.len());
    let operands = function.all_insts().flat_map(|inst| function.regs(inst));
    let uses = operands.filter(|operand| operand.is_use() && !operand.is(RegFlags::DEBUG));
    for reg in uses.filter_map(|operand| operand.reg.virt()) {
        regs.remove(reg.index());
    }
    let is_unread = |&inst: &InstId| {
        function[inst].opcode == Opcode::IMPLICIT_DEF
            && function.reg_op(inst, 0).reg.virt().is_some_and(|reg| regs.contains(reg.index()))
    };
    let unread: Vec<InstId> = function.all_insts().filter(is_unread).collect();
    for inst in unread {
        function.remove(inst);
    }
}

impl Lowering<'_, '_, '_> {
    fn lower_block(&mut self, block: BlockId) -> Result<(), Diagnostic> {
        let function = &*self.function;
        let Some(last_phi) = function.phis(block).last() else { return Ok(()) };
        let opening = function.insts(block).take_while(|&inst| self.opens_block(inst)).last().unwrap_or(last_phi);
        let preds = &function.blocks[block].preds;
        let may_share = preds.len() > 1 && preds.iter().all(|&pred| function.blocks[pred].succs.len() > 1);
        while let Some(phi) = self.function.blocks[block].first().filter(|&phi| self.function[phi].opcode.is_phi()) {
            self.lower(phi, last_phi, opening, may_share)?;
        }
        Ok(())
    }

    /// Whether copies at the start of a block belong after `inst`.
    fn opens_block(&self, inst: InstId) -> bool {
        let (function, opcode) = (&*self.function, self.function[inst].opcode);
        let sets_mask = |mask: PhysReg| {
            let mut defs = function.regs(inst).filter(|operand| operand.is_def()).filter_map(|def| def.reg.phys());
            let is_exempt = opcode == Opcode::COPY || function.desc(inst).is(Props::TERMINATOR);
            !is_exempt && defs.any(|def| function.target.overlap(def, mask))
        };
        opcode.is_phi() || opcode.is_position() || self.execution_mask.is_some_and(sets_mask)
    }

    fn is_undefined(&self, input: &RegOperand) -> bool {
        input.is_undef() || input.reg.virt().is_some_and(|reg| !self.has_value.contains(reg.index()))
    }

    /// `opening` is the last of the phis, labels and the like that open the block.
    fn lower(&mut self, phi: InstId, last_phi: InstId, opening: InstId, may_share: bool) -> Result<(), Diagnostic> {
        let (block, result) = (self.function.parent(phi), self.function.reg_op(phi, 0));
        let Some(reg) = result.reg.virt() else {
            return Err(self.function.error_at(phi, "a phi must define a virtual register"));
        };
        let inputs: smallvec::SmallVec<[_; 8]> = self.function.phi_inputs(phi).collect();
        let has_value = inputs.iter().any(|(input, _)| input.reg != result.reg && !self.is_undefined(input));
        self.has_value.set(reg.index(), has_value);
        let dead = if self.live.is_some() { result.flags & RegFlags::DEAD } else { RegFlags::empty() };
        let def = Operand::reg(reg, SubIdx::NONE, RegFlags::DEF | dead);
        let mut fresh = None;
        if has_value {
            let (carrier, is_fresh) = self.carrier(phi, reg, &inputs, may_share);
            let copy = spill_code::copy(self.function, reg, (carrier.into(), SubIdx::NONE), phi);
            self.function.reg_op_mut(copy, 0).flags |= dead;
            let place = self.lane_place(block, reg, opening);
            let place = place.unwrap_or_else(|| self.result_place(phi, last_phi, opening, carrier));
            self.function.insert(copy, place);
            self.kill_carrier(copy, carrier, is_fresh);
            if self.context.ends_allocated
                && let Some(marker) = debug_values::phi_marker(self.function, phi, carrier)
            {
                self.function.insert(marker, Place::Before(copy));
            }
            fresh = is_fresh.then_some(carrier);
        } else {
            let undefined = self.function.create(Opcode::IMPLICIT_DEF, &[def], phi);
            self.function.insert(undefined, Place::After(opening));
        }
        self.function.remove(phi);
        for (input, pred) in inputs.iter().filter(|(input, _)| !input.is_undef()) {
            self.pending_reads.entry((input.reg, *pred)).and_modify(|count| *count -= 1);
        }
        for &(input, pred) in inputs.iter().rev() {
            if self.served[pred].replace(phi) != Some(phi) {
                self.serve(phi, input, (pred, block), fresh)?;
            }
        }
        Ok(())
    }

    /// The register that brings the inputs into the block, and whether the predecessors have yet to write it.
    fn carrier(
        &mut self,
        phi: InstId,
        result: VReg,
        inputs: &[(RegOperand, BlockId)],
        may_share: bool,
    ) -> (VReg, bool) {
        let key = may_share.then(|| {
            let bare = |input: &RegOperand| RegOperand::new(input.reg, input.sub, input.flags & RegFlags::UNDEF);
            let entry = self.function.blocks[self.function.parent(phi)].flags & EARLY_ENTRY;
            (inputs.iter().map(|(input, pred)| (bare(input), *pred)).collect(), entry.bits())
        });
        if let Some(&shared) = key.as_ref().and_then(|key| self.carriers.get(key))
            && self.context.decisions.allows_because(self.function, "share", phi, None, || {
                format!("{shared} carries the same inputs to another phi")
            })
        {
            return (shared, false);
        }
        let carrier = self.function.clone_vreg(result);
        if self.function.class_of(result).is_some() {
            self.function.vregs[carrier].ty = None;
        }
        if let Some(key) = key {
            self.carriers.entry(key).or_insert(carrier);
        }
        (carrier, true)
    }

    /// Where a vector result is copied, if llc's `opening` ends before the mask is restored or after it changes again.
    fn lane_place(&self, block: BlockId, result: VReg, opening: InstId) -> Option<Place> {
        let function = &*self.function;
        self.execution_mask.filter(|_| is_per_lane(function, result))?;
        let opcode = function[opening].opcode;
        let own = Some(opening).filter(|_| !opcode.is_phi() && !opcode.is_position());
        (own != self.masks.opening(block)).then(|| placement::top(function, &self.masks, block, true))
    }

    /// Each result is copied right after the opening of the block, unless an instruction of the opening reads it.
    /// On a target with an execution mask, and with no such opening, llc puts off the copy of the last phi until the
    /// first read in the block.
    fn result_place(&self, phi: InstId, last_phi: InstId, opening: InstId, carrier: VReg) -> Place {
        let (function, result) = (&*self.function, self.function.reg_op(phi, 0).reg);
        if self.execution_mask.is_none() || last_phi == opening && phi != opening {
            return Place::After(opening);
        }
        let end = function.next(opening).filter(|_| phi != opening);
        let stretch = std::iter::successors(function.next(last_phi), |&inst| function.next(inst))
            .take_while(|&inst| Some(inst) != end && !defines(function, inst, carrier.into()));
        let is_reader = |&inst: &InstId| function.regs(inst).any(|operand| operand.reg == result && operand.is_use());
        match stretch.into_iter().find(is_reader).map(|reader| function.bundle_head(reader)) {
            Some(reader) if function.bundle_is(reader, Props::TERMINATOR) => {
                Place::Before(function.first_terminator(function.parent(phi)).unwrap_or(reader))
            }
            Some(reader) => Place::Before(reader),
            None => Place::After(opening),
        }
    }

    /// A shared carrier may be read by other copies of the block too. The last of them kills it.
    fn kill_carrier(&mut self, copy: InstId, carrier: VReg, is_fresh: bool) {
        let (function, carrier) = (&mut *self.function, Reg::from(carrier));
        if self.live.is_none() {
            return;
        }
        let insts = function.insts(function.parent(copy)).take_while(|_| !is_fresh);
        let mut readers = insts.filter(|&inst| inst == copy || kills(function, inst, carrier));
        match (readers.next(), readers.next()) {
            (Some(first), Some(_)) if first == copy => return,
            (Some(first), Some(_)) => {
                drop(readers);
                remove_kill(function, first, carrier);
            }
            _ => drop(readers),
        }
        add_kill(function, copy, carrier);
    }

    /// Writes `input` to `carrier`, if there is one, where `edge` leaves its block, and marks where `input` dies.
    fn serve(
        &mut self,
        phi: InstId,
        input: RegOperand,
        edge: (BlockId, BlockId),
        carrier: Option<VReg>,
    ) -> Result<(), Diagnostic> {
        let per_lane = carrier.is_some_and(|carrier| is_per_lane(self.function, carrier));
        let (pred, exit) = (edge.0, self.exit_point(input.reg, edge, per_lane));
        if self.is_undefined(&input) {
            if let Some(carrier) = carrier {
                let undefined = self.function.create(Opcode::IMPLICIT_DEF, &[Operand::def(carrier)], phi);
                self.function.insert(undefined, Place::before_or_end(exit, pred));
                self.undefined_inputs.extend(input.reg.virt().map(VReg::index));
            }
            return Ok(());
        }
        if let Some(carrier) = carrier {
            self.copy_input(phi, input, carrier, Place::before_or_end(exit, pred))?;
        }
        let is_pending = self.pending_reads.get(&(input.reg, pred)).is_some_and(|&count| count > 0);
        if self.live.is_some_and(|live| !is_pending && !live.outlives(self.function, input.reg, pred)) {
            let last = self.function.insts_rev(pred).find(|&inst| reads(self.function, inst, input.reg));
            if let Some(last) = last {
                add_kill(self.function, last, input.reg);
            }
        }
        Ok(())
    }

    fn copy_input(&mut self, phi: InstId, input: RegOperand, carrier: VReg, place: Place) -> Result<(), Diagnostic> {
        let function = &mut *self.function;
        let operands = [Operand::def(carrier), read_of(input.reg, input.sub)];
        let rest = std::iter::successors(if let Place::Before(exit) = place { Some(exit) } else { None }, |&inst| {
            function.next(inst)
        });
        let late_def =
            rest.filter(|&inst| defines(function, inst, input.reg) && function.desc(inst).is(Props::TERMINATOR)).last();
        let (copy, place) = match late_def {
            None => (spill_code::copy(function, carrier, (input.reg, input.sub), phi), place),
            Some(def) => {
                let bits = function.class_of(carrier).map_or(0, |class| function.target.class_bits(class));
                let Some((opcode, mask)) = function.target.terminator_copy(bits).zip(self.execution_mask) else {
                    // Nothing can follow the terminator, as at the end of a hardware loop, so it writes the carrier.
                    let is_shared = function.all_insts().any(|inst| inst != phi && reads(function, inst, input.reg));
                    if is_shared || input.sub.is_some() {
                        return Err(function.error_at(def, "cannot copy the result of a terminator into a phi"));
                    }
                    for operand in function.regs_mut(def).filter(|operand| operand.reg == input.reg) {
                        operand.reg = carrier.into();
                    }
                    return Ok(());
                };
                let copy = function.create_whole(opcode, &operands, phi);
                function.push_op(copy, Operand::reg(mask, SubIdx::NONE, RegFlags::IMPLICIT));
                (copy, Place::After(def))
            }
        };
        function[copy].debug_location = None;
        function.insert(copy, place);
        Ok(())
    }

    /// The instruction before which `reg` is copied for an edge. That is where the edge leaves, unless `reg` is only
    /// defined later.
    fn exit_point(&self, reg: Reg, (pred, block): (BlockId, BlockId), per_lane: bool) -> Option<InstId> {
        let function = &*self.function;
        let exit = placement::bottom(function, &self.masks, (pred, block), per_lane);
        if exit == function.first_terminator(pred) && !placement::is_entered_early(function, block) {
            return exit;
        }
        let start = match function.insts_rev(pred).find(|&inst| defines(function, inst, reg) || Some(inst) == exit) {
            Some(def) if defines(function, def, reg) => function.next(def),
            _ => return exit,
        };
        std::iter::successors(start, |&inst| function.next(inst))
            .find(|&inst| !self.opens_block(inst) && !function[inst].is_inside_bundle())
    }
}

/// Blocks that are entered from the middle of a predecessor.
const EARLY_ENTRY: BlockFlags = BlockFlags::LANDING_PAD.union(BlockFlags::ASM_BRANCH_TARGET);
