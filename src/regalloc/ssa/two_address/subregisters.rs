//! `REG_SEQUENCE` and `INSERT_SUBREG` become copies into subregisters.

use smallvec::SmallVec;

use super::Rewriter;
use crate::mir::{Diagnostic, InstId, Operand, Place, RegFlags, RegOperand, VReg};
use crate::regalloc::lanes::{implied_parts, missing_part};
use crate::regalloc::ssa::Mode;
use crate::target::{Lanes, Opcode, SubIdx};

fn index_in(operand: &Operand) -> SubIdx {
    SubIdx(operand.as_imm().unwrap_or(0) as u16)
}

impl Rewriter<'_, '_, '_> {
    /// The copies that these two become must fit the class of the result.
    pub(super) fn require_parts(&mut self, inst: InstId) -> Result<(), Diagnostic> {
        let function = &mut *self.function;
        if !matches!(function[inst].opcode, Opcode::REG_SEQUENCE | Opcode::INSERT_SUBREG) {
            return Ok(());
        }
        for (reg, sub) in implied_parts(function, inst).into_iter().filter(|(_, sub)| sub.is_some()) {
            let Some(class) = function.class_of(reg) else { break };
            let narrowed = function.target.class_with_subreg(class, sub);
            function.set_class(reg, narrowed.ok_or_else(|| missing_part(function, inst, (reg, sub)))?);
        }
        Ok(())
    }

    /// One copy for each input that is not `undef`. Returns the first.
    pub(super) fn expand_sequence(&mut self, sequence: InstId) -> InstId {
        let (result, pairs) = (self.function.reg_op(sequence, 0), self.function.ops(sequence)[1..].chunks_exact(2));
        let inputs = pairs.filter_map(|pair| Some((*pair[0].as_reg()?, index_in(&pair[1]))));
        let inputs: SmallVec<[(RegOperand, SubIdx); 8]> = inputs.filter(|(input, _)| !input.is_undef()).collect();
        let mut first = None;
        for (position, &(input, sub)) in inputs.iter().enumerate() {
            let same = |(other, _): &&(RegOperand, SubIdx)| other.reg == input.reg;
            let is_last = !inputs[position + 1..].iter().any(|other| same(&other));
            let mut flags = input.flags;
            flags.set(RegFlags::KILL, is_last && inputs.iter().filter(same).any(|(other, _)| other.is(RegFlags::KILL)));
            let mut def = if first.is_none() { RegFlags::DEF | RegFlags::UNDEF } else { RegFlags::DEF };
            if self.mode == Mode::Intervals && position + 1 == inputs.len() {
                def |= result.flags & RegFlags::DEAD;
            }
            let operands = [Operand::reg(result.reg, sub, def), Operand::reg(input.reg, input.sub, flags)];
            let copy = self.function.create(Opcode::COPY, &operands, sequence);
            self.insert(copy, Place::Before(sequence));
            first.get_or_insert(copy);
        }
        let Some(first) = first else {
            self.function[sequence].opcode = Opcode::IMPLICIT_DEF;
            self.function.set_ops(sequence, &[Operand::Reg(result)]);
            return sequence;
        };
        self.function.remove(sequence);
        let written: Lanes = inputs.iter().map(|&(_, sub)| self.function.target.sub_lanes(sub)).collect();
        if let Some(reg) = result.reg.virt() {
            self.mark_unwritten_reads(reg, written, inputs.len());
        }
        first
    }

    /// The tie has been rewritten, so the result already holds the rest of the value.
    pub(super) fn lower_insertion(&mut self, inst: InstId) {
        let (sub, rest) = (index_in(&self.function.ops(inst)[3]), self.function.reg_op(inst, 1));
        self.function.remove_op(inst, 3);
        self.function.remove_op(inst, 1);
        self.function[inst].opcode = Opcode::COPY;
        let result = self.function.reg_op_mut(inst, 0);
        result.sub = sub;
        result.flags.set(RegFlags::UNDEF, rest.is_undef());
        if let Some(reg) = result.reg.virt().filter(|_| rest.is_undef()) {
            self.mark_unwritten_reads(reg, self.function.target.sub_lanes(sub), 1);
        }
    }

    /// With intervals for lanes, a read of lanes that are never written must say `undef`. `def_count` instructions
    /// have just been made to write `written`.
    fn mark_unwritten_reads(&mut self, reg: VReg, written: Lanes, def_count: usize) {
        let (target, function) = (self.function.target.target, &mut *self.function);
        if self.mode != Mode::Intervals
            || !function.tracks_lanes_of(reg)
            || self.index.defs(function, reg.into()).nth(def_count).is_some()
        {
            return;
        }
        self.index.mentions.update(function, reg, |_, operand| {
            let is_unwritten = operand.sub.is_some() && !target.sub_lanes(operand.sub).overlaps(written);
            if is_unwritten && operand.is_use() && !operand.is(RegFlags::DEBUG) {
                operand.flags |= RegFlags::UNDEF;
            }
        });
    }
}
