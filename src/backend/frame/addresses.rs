//! Call sequences become moves of the stack pointer, and frame indexes a register and a displacement.
//!
//! One walk does both, as an address that counts from the stack pointer depends on what a sequence has pushed so far.

use std::iter::successors;

use super::survey::{effect, is_plain_call};
use super::{Plan, debug_values};
use crate::backend::build::{self, Writer};
use crate::backend::refusal;
use crate::mir::{BlockId, Cfi, Diagnostic, FrameIndex, Function, InstId, Operand, Place, RegFlags};
use crate::target::{Lowering, Opcode, PhysReg, Props, StackEffect, SubIdx};

pub fn resolve(function: &mut Function, plan: &Plan) -> Result<(), Diagnostic> {
    for block in function.layout.clone() {
        let opened = i64::from(std::mem::take(&mut function.blocks[block].call_frame_size));
        let depth = if plan.holds_arguments { 0 } else { aligned(plan, opened) };
        let insts: Vec<InstId> = function.insts(block).collect();
        let mut walk = Walk { function, plan, block, depth, is_in_sequence: opened != 0, owed_directives: 0 };
        for inst in insts {
            walk.step(inst)?;
        }
    }
    Ok(())
}

fn aligned(plan: &Plan, bytes: i64) -> i64 {
    (bytes as u64).next_multiple_of(plan.stack_alignment) as i64
}

/// The register that addresses an object in the body of the function, and the object's distance from it.
pub fn locate(function: &Function, plan: &Plan, index: FrameIndex) -> (PhysReg, i64) {
    let above_return_address = function.frame[index].offset.saturating_add(Lowering::WORD);
    let is_realigned = plan.shape.realigns && matches!(index, FrameIndex::Stack(_));
    if plan.shape.has_frame_pointer && !is_realigned {
        return (plan.lowering.frame_pointer(), above_return_address.saturating_add(Lowering::WORD));
    }
    let base = if plan.shape.has_base_pointer { plan.lowering.base_pointer() } else { plan.lowering.stack_pointer() };
    (base, above_return_address.saturating_add(function.frame.stack_size as i64))
}

struct Walk<'f, 'a> {
    function: &'f mut Function<'a>,
    plan: &'f Plan,
    block: BlockId,
    /// How far the stack pointer is below where the prologue left it.
    depth: i64,
    is_in_sequence: bool,
    /// How many pushes of this sequence may still have a directive of the input ahead.
    owed_directives: usize,
}

impl Walk<'_, '_> {
    fn step(&mut self, inst: InstId) -> Result<(), Diagnostic> {
        if !self.function.is_placed(inst) {
            return Ok(());
        }
        if self.function[inst].opcode.is_debug() {
            debug_values::resolve(self.function, self.plan, inst);
            return Ok(());
        }
        if self.owed_directives > 0 && self.describes_move(inst) {
            self.owed_directives -= 1;
            self.function.remove(inst);
            return Ok(());
        }
        let effect = effect(self.function, &self.plan.lowering, inst);
        self.resolve_indexes(inst)?;
        match effect {
            Some(StackEffect::OpensCall(bytes)) => self.open(inst, bytes),
            Some(StackEffect::ClosesCall { bytes, popped }) => self.close(inst, bytes, popped.clamp(0, bytes)),
            Some(StackEffect::PushesWord) if self.is_in_sequence => self.follow_push(inst),
            _ => {}
        }
        Ok(())
    }

    fn resolve_indexes(&mut self, inst: InstId) -> Result<(), Diagnostic> {
        let mut is_base_alone = false;
        for position in 0..self.function.ops(inst).len() {
            let Operand::Frame(index) = self.function.ops(inst)[position] else { continue };
            let (base, distance) = self.locate_for(inst, index)?;
            let (function, at) = (&mut *self.function, position + Lowering::DISPLACEMENT);
            function.ops_mut(inst)[position] = Operand::reg(base, SubIdx::NONE, RegFlags::empty());
            function.ops_mut(inst)[at] = displaced(function, function.ops(inst).get(at).copied(), distance)
                .map_err(|what| refusal(function, Some(inst), what))?;
            is_base_alone = function.ops(inst)[at] == Operand::Imm(0);
        }
        let copy = is_base_alone.then(|| self.plan.lowering.address_as_copy(&self.function.view(inst))).flatten();
        if let Some(copy) = copy {
            build::insert(self.function, &copy, inst, Place::Before(inst));
            self.function.remove(inst);
        }
        Ok(())
    }

    /// A tail call comes after the epilogue, when the stack pointer is back at the return address.
    fn locate_for(&self, inst: InstId, index: FrameIndex) -> Result<(PhysReg, i64), Diagnostic> {
        let stack_pointer = self.plan.lowering.stack_pointer();
        if !self.function.desc(inst).is(Props::RETURN) {
            let (base, distance) = locate(self.function, self.plan, index);
            return Ok((base, distance.saturating_add(if base == stack_pointer { self.depth } else { 0 })));
        }
        let distance = self.function.frame[index].offset.saturating_add(Lowering::WORD);
        if distance < -Lowering::RED_ZONE || self.plan.shape.realigns && matches!(index, FrameIndex::Stack(_)) {
            return Err(refusal(self.function, Some(inst), "a tail call through a slot of the frame that it leaves"));
        }
        Ok((stack_pointer, distance))
    }

    /// The pushes of the sequence make room for themselves.
    fn open(&mut self, inst: InstId, bytes: i64) {
        let function = &*self.function;
        let rest = successors(function.next(inst), |&inst| function.next(inst));
        let effects = rest.map(|inst| effect(function, &self.plan.lowering, inst));
        let inside = effects
            .take_while(|effect| !matches!(effect, Some(StackEffect::OpensCall(_) | StackEffect::ClosesCall { .. })));
        let pushed = inside.filter(|&effect| effect == Some(StackEffect::PushesWord)).count() as i64 * Lowering::WORD;
        let room = if self.plan.holds_arguments { 0 } else { aligned(self.plan, bytes) - pushed };
        (self.depth, self.is_in_sequence) = (self.depth + room, true);
        self.replace_by_move(inst, -room);
    }

    fn close(&mut self, inst: InstId, bytes: i64, popped: i64) {
        (self.depth, self.is_in_sequence, self.owed_directives) = (0, false, 0);
        let function = &*self.function;
        let mut rest = successors(function.next(inst), |&inst| function.next(inst));
        let goes_on = function.blocks[self.block].succs.iter().any(|&next| !function.blocks[next].is_landing_pad())
            || rest.any(|inst| !function.desc(inst).is(Props::META));
        if !goes_on {
            return self.function.remove(inst);
        }
        if popped != 0 {
            self.follow_callee_pops(inst, popped);
        }
        self.replace_by_move(inst, if self.plan.holds_arguments { 0 } else { aligned(self.plan, bytes) - popped });
    }

    /// What a callee pops of a frame that holds its arguments is claimed again at once.
    fn follow_callee_pops(&mut self, closing: InstId, popped: i64) {
        let function = &*self.function;
        let call =
            successors(Some(closing), |&inst| function.previous(inst)).find(|&inst| is_plain_call(function, inst));
        let next = call.map_or(Some(closing), |call| function.next(call));
        let Some(mut writer) = Writer::before(self.function, next, self.block) else { return };
        if self.plan.holds_arguments {
            let pointer = self.plan.lowering.stack_pointer();
            writer.add(&self.plan.lowering.set_pointer(pointer, pointer, -popped));
        } else if self.plan.describes_stack_pointer() {
            writer.describe(Cfi::AdjustCfaOffset(-popped));
        }
    }

    /// A push has a directive right after it exactly if the unwinder follows the stack pointer. An allocator may have
    /// put moves between the push and the directive that came with it, so that one goes when the walk reaches it.
    fn follow_push(&mut self, push: InstId) {
        self.depth += Lowering::WORD;
        self.owed_directives += 1;
        let next = self.function.next(push);
        if let Some(mut writer) = Writer::before(self.function, next, self.block) {
            writer.describes = self.plan.describes_stack_pointer();
            writer.location = writer.function[push].debug_location;
            writer.describe(Cfi::AdjustCfaOffset(Lowering::WORD));
        }
    }

    fn describes_move(&self, inst: InstId) -> bool {
        let directive = build::directive(self.function, inst);
        matches!(directive, Some(Cfi::AdjustCfaOffset(_) | Cfi::DefCfaOffset(_)))
    }

    /// Puts one addition to the stack pointer in the place of `inst` and of the additions next to it.
    fn replace_by_move(&mut self, inst: InstId, mut bytes: i64) {
        if bytes != 0 {
            let previous = self.function.previous(inst);
            let described = previous.filter(|&inst| self.describes_move(inst));
            bytes += self.absorb(described.map_or(previous, |directive| self.function.previous(directive)));
            bytes += self.absorb(self.function.next(inst));
        }
        if let Some(mut writer) = Writer::before(self.function, Some(inst), self.block).filter(|_| bytes != 0) {
            writer.describes = self.plan.describes_stack_pointer();
            writer.add(&self.plan.lowering.add_to_stack(bytes));
            writer.describe(Cfi::AdjustCfaOffset(-bytes));
        }
        self.function.remove(inst);
    }

    /// Removes `inst` and its directive if it adds to the stack pointer, and returns what it added.
    fn absorb(&mut self, inst: Option<InstId>) -> i64 {
        let Some(inst) = inst.filter(|&inst| self.function[inst].opcode != Opcode::CFI_INSTRUCTION) else { return 0 };
        let Some(StackEffect::Adds(bytes)) = effect(self.function, &self.plan.lowering, inst) else { return 0 };
        let directive = self.function.next(inst).filter(|&next| self.describes_move(next));
        // After probes, the last directive stands for more than the last addition.
        if self.plan.probe_interval.is_some() || directive.is_some() != self.plan.describes_stack_pointer() {
            return 0;
        }
        for inst in directive.into_iter().chain([inst]) {
            self.function.remove(inst);
        }
        bytes
    }
}

/// The displacement of an address, `distance` bytes further on. The error says what is in the way.
fn displaced(function: &mut Function, displacement: Option<Operand>, distance: i64) -> Result<Operand, &'static str> {
    let add = |offset: i64| {
        i32::try_from(offset.saturating_add(distance)).map(i64::from).map_err(|_| "a displacement of 2 GiB or more")
    };
    match displacement {
        Some(Operand::Imm(offset)) => add(offset).map(Operand::Imm),
        Some(Operand::Symbol(symbol)) => {
            let mut symbol = function.symbols[symbol].clone();
            symbol.offset = add(symbol.offset)?;
            Ok(Operand::Symbol(function.symbols.push(symbol)))
        }
        _ => Err("a frame index that is not the base of an address"),
    }
}
