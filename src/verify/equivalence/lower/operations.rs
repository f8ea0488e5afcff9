//! Instructions that compute or have effects.

use super::Lowering;
use super::moves::CLEARED;
use crate::mir::{FrameIndex, Function, InstId, MemOperand, Operand};
use crate::target::{ElementMove, Meaning, Opcode, Props};
use crate::verify::equivalence::literals::pool_entry;
use crate::verify::equivalence::program::{Content, Input, Inputs, Kind, Load, Op, OpId, Output};
use crate::verify::equivalence::verdict::Side;

impl Lowering<'_, '_> {
    /// The operands of `inst` within `range` that are not implicit.
    pub(super) fn explicit(&self, inst: InstId, range: std::ops::Range<usize>) -> Inputs {
        let ops = self.function.ops(inst);
        range.filter(|&index| !ops[index].is_implicit()).map(|index| self.input(inst, index)).collect()
    }

    pub(super) fn plain_operation(&mut self, inst: InstId) {
        let (mut opcode, mut inputs) =
            (self.function[inst].opcode, self.explicit(inst, 0..self.function.ops(inst).len()));
        if let Some(&(opposite, condition)) = self.graph.inverted.get(&inst).filter(|_| self.side == Side::After) {
            opcode = opposite;
            if let Some((index, value)) = condition {
                inputs[index] = Input::Literal(Operand::Imm(value));
            }
        }
        self.operation(inst, opcode, inputs);
    }

    /// Lowers `inst` as if it had this opcode and these explicit operands.
    pub(super) fn operation(&mut self, inst: InstId, mut opcode: Opcode, mut inputs: Inputs) {
        let target = &self.function.target;
        let (mut constant, view) = (None, self.program.view(opcode, &inputs));
        let mut meaning = target.meaning(&view);
        if let Some(ElementMove { bits, extension }) = target.element_move(&view) {
            if let Input::Register { width, .. } = &mut inputs[1] {
                *width = bits;
            }
            inputs.truncate(2);
            inputs.extend(extension.and_then(|(_, last)| last).map(|last| Input::Literal(Operand::Imm(last))));
            (opcode, meaning) = extension.map_or((opcode, Some(Meaning::Move)), |(opcode, _)| (opcode, None));
        }
        if let Some(bits) = target.broadcast_bits(opcode) {
            self.side_defs(inst, None);
            return self.repeat(&inputs[0], &inputs[1], bits);
        }
        match meaning {
            Some(Meaning::Move) => {
                self.side_defs(inst, None);
                return self.transfer(&inputs[0], &inputs[1], Some(CLEARED));
            }
            Some(Meaning::Constant(value)) => constant = Some(value),
            Some(Meaning::SelfTest(test)) => (opcode, inputs[1]) = (test, inputs[0]),
            Some(Meaning::WithImmediate(general)) => opcode = general,
            Some(Meaning::Alias(other, last)) => {
                opcode = other;
                if let Some((input, value)) = inputs.last_mut().zip(last) {
                    *input = Input::Literal(Operand::Imm(value));
                }
            }
            Some(Meaning::Sum(_)) | None => {}
        }
        self.compute(inst, opcode, &inputs, kind(self.function, inst, opcode), constant);
    }

    /// Adds an operation and writes its results, which are `constant` if that is known.
    pub(super) fn compute(
        &mut self,
        inst: InstId,
        opcode: Opcode,
        inputs: &[Input],
        kind: Kind,
        constant: Option<i64>,
    ) {
        let op = self.push_op(inst, opcode, inputs, None, kind);
        self.side_defs(inst, Some(op));
        for (index, def) in (0..).zip(inputs).filter(|(_, input)| input.is_def()) {
            let is_unknown = opcode.is_inline_asm() && !def.as_reg().is_some_and(|def| self.boxes(def));
            let rest = if is_unknown { Content::Undefined } else { CLEARED };
            self.fill(def, Some(rest), |start, len| {
                let result = Content::Result { op, output: Output::Explicit(index), start };
                (constant.map_or(result, |value| Content::Constant(value >> start.min(63))), len)
            });
        }
    }

    pub(super) fn push_op(
        &mut self,
        inst: InstId,
        opcode: Opcode,
        inputs: &[Input],
        load: Option<Load>,
        kind: Kind,
    ) -> OpId {
        let first = self.program.inputs.len() as u32;
        self.program.inputs.extend_from_slice(inputs);
        let inputs = first..first + inputs.len() as u32;
        let Lowering { node, epoch, at, .. } = *self;
        self.program.ops.push(Op { inst, opcode, load, inputs, kind, node, epoch, at });
        self.epoch += u32::from(kind == Kind::Effect);
        self.program.ops.len() as OpId - 1
    }
}

/// How freely `inst` may move, when it counts as `opcode`.
pub fn kind(function: &Function, inst: InstId, opcode: Opcode) -> Kind {
    let desc = function.target.desc(opcode);
    let acts = Props::CALL | Props::TERMINATOR | Props::RETURN | Props::BRANCH | Props::MAY_STORE | Props::SIDE_EFFECTS;
    let is_asm = opcode.is_inline_asm();
    let asm_acts =
        is_asm && (function.may_store(inst) || function.has_side_effects(inst) || opcode == Opcode::INLINEASM_BR);
    if desc.is(acts) || opcode.is_position() || asm_acts {
        return Kind::Effect;
    }
    match kind_of_load(function, inst) {
        kind @ (Kind::Effect | Kind::Pinned) if desc.is(Props::MAY_LOAD) || is_asm && function.may_load(inst) => kind,
        _ if function.may_raise_fp_exception(inst) => Kind::Pinned,
        Kind::Mobile if function.desc(inst).is(Props::MAY_LOAD) => Kind::Mobile,
        _ if desc.is(Props::REMATERIALIZABLE) || function.desc(inst).is(Props::REMATERIALIZABLE) => Kind::Mobile,
        _ => Kind::Local,
    }
}

/// The kind that its reading of memory gives `inst`.
pub fn kind_of_load(function: &Function, inst: InstId) -> Kind {
    let is_argument = |operand: &Operand| matches!(*operand, Operand::Frame(index @ FrameIndex::Fixed(_)) if function.frame[index].immutable);
    let reloads_argument = || {
        function.ops(inst).iter().any(is_argument)
            && function.regs(inst).all(|op| op.is_def() || op.reg.virt().is_none())
    };
    let reads_pool = || {
        function.mem_operands(inst).is_empty()
            && function.ops(inst).iter().any(|operand| pool_entry(function, operand).is_some())
    };
    if !function.mem_operands(inst).iter().all(MemOperand::is_unordered) {
        Kind::Effect
    } else if function.is_invariant_load(inst) || reloads_argument() || reads_pool() {
        Kind::Mobile
    } else {
        Kind::Pinned
    }
}
