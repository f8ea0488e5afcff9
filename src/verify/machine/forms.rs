//! The operands of the opcodes that all targets share, whose descriptors say too little.
//!
//! The instruction has the operands that its descriptor lists, and its defs are registers.

use super::findings::{Findings, Site};
use crate::mir::inline_asm::{self, Extra};
use crate::mir::{Function, InstId, Operand, RegFlags, RegOperand, SymbolKind, TextKind};
use crate::target::Opcode;

/// What is wrong, and with which operand if not with the whole.
type Fault = (&'static str, Option<usize>);
type Checked = Result<(), Fault>;

pub fn check(function: &Function, inst: InstId, findings: &mut Findings) {
    let form = Form { function, inst, ops: function.ops(inst) };
    let checked = match function[inst].opcode {
        Opcode::COPY => form.source(1),
        Opcode::EXTRACT_SUBREG => form.source(1).and(form.sub_index(2)),
        Opcode::INSERT_SUBREG => form.source(1).and(form.source(2)).and(form.sub_index(3)),
        Opcode::SUBREG_TO_REG => form.subreg_to_reg(),
        Opcode::REG_SEQUENCE => form.reg_sequence(),
        Opcode::PHI | Opcode::G_PHI => form.phi(),
        Opcode::INLINEASM | Opcode::INLINEASM_BR => form.inline_asm(),
        Opcode::STATEPOINT => form.statepoint(),
        Opcode::DBG_VALUE | Opcode::DBG_VALUE_LIST => form.debug_value(),
        _ => Ok(()),
    };
    if let Err((fault, index)) = checked {
        findings.report(index.map_or(Site::Inst(inst), |index| Site::Operand(inst, index)), fault);
    }
}

fn require(holds: bool, fault: &'static str, index: impl Into<Option<usize>>) -> Checked {
    if holds { Ok(()) } else { Err((fault, index.into())) }
}

struct Form<'f> {
    function: &'f Function<'f>,
    inst: InstId,
    ops: &'f [Operand],
}

impl Form<'_> {
    fn imm(&self, index: usize) -> Option<i64> {
        self.ops.get(index)?.as_imm()
    }

    fn is_source(&self, index: usize) -> bool {
        self.ops[index].as_reg().is_some_and(RegOperand::is_use)
    }

    fn is_sub_index(&self, index: usize) -> bool {
        self.imm(index).is_some_and(|value| (1..self.function.sub_index_count() as i64).contains(&value))
    }

    fn is_external_symbol(&self, index: usize) -> bool {
        matches!(self.ops[index], Operand::Symbol(id) if matches!(self.function.symbols[id].kind, SymbolKind::External(_)))
    }

    fn source(&self, index: usize) -> Checked {
        require(self.is_source(index), "Expected a register operand.", index)
    }

    fn sub_index(&self, index: usize) -> Checked {
        require(self.is_sub_index(index), "Invalid subregister index operand", index)
    }

    fn subreg_to_reg(&self) -> Checked {
        require(self.imm(1).is_some(), "Expected a non-register operand.", 1)?;
        self.source(2).and(self.sub_index(3))
    }

    fn reg_sequence(&self) -> Checked {
        require(self.ops.len() % 2 == 1, "Invalid number of operands for REG_SEQUENCE", None)?;
        for index in (1..self.ops.len()).step_by(2) {
            require(self.is_source(index), "Invalid register operand for REG_SEQUENCE", index)?;
            require(self.is_sub_index(index + 1), "Invalid subregister index operand for REG_SEQUENCE", index + 1)?;
        }
        let def = self.function.reg_op(self.inst, 0);
        require(def.reg.virt().is_some(), "REG_SEQUENCE does not support physical register results", None)?;
        require(def.sub.is_none(), "Invalid subreg result for REG_SEQUENCE", None)
    }

    fn phi(&self) -> Checked {
        let is_plain = |index| {
            let operand = self.function.reg_op(self.inst, index);
            let flagged = operand.is(RegFlags::IMPLICIT | RegFlags::INTERNAL | RegFlags::EARLY_CLOBBER);
            require(!flagged && operand.tied_to().is_none(), "Unexpected flag on PHI operand", index)
        };
        let is_virtual = |index| self.function.reg_op(self.inst, index).reg.virt().is_some();
        is_plain(0)?;
        require(is_virtual(0), "Expected first PHI operand to be a virtual register", 0)?;
        for index in (1..self.ops.len()).step_by(2) {
            require(self.is_source(index), "Expected PHI operand to be a register", index)?;
            is_plain(index)?;
            require(is_virtual(index), "Expected PHI operand to be a virtual register", index)?;
            let block = (index + 1).min(self.ops.len() - 1);
            require(self.ops[block].as_block().is_some(), "Expected PHI operand to be a basic block", block)?;
        }
        require(self.function.bundle(self.function.bundle_head(self.inst)).nth(1).is_none(), "PHI in a bundle", None)
    }

    /// One with fewer operands is a stub, as tests write them.
    fn debug_value(&self) -> Checked {
        let has_location = self.function[self.inst].debug_location.is_some();
        require(self.ops.len() != 4 || has_location, "Missing DebugLoc for debug instruction", None)
    }

    fn inline_asm(&self) -> Checked {
        require(self.ops.len() >= 2, "Too few operands on inline asm", None)?;
        require(self.is_external_symbol(0), "Asm string must be an external symbol", 0)?;
        if self.is_external_symbol(1) {
            // A constraint string. The pass that lowers it matches the operands with it.
            return Ok(());
        }
        let extra = self.imm(1).ok_or(("Asm flags must be an immediate", Some(1)))?;
        require(Extra::from_bits(extra).is_some(), "Unknown asm flags", 1)?;
        let mut end = 2;
        for (index, word) in inline_asm::groups(self.function, self.inst) {
            end = index + 1 + word.operand_count();
            require(end <= self.ops.len(), "Missing operands in last group", index)?;
        }
        end += usize::from(matches!(self.ops.get(end), Some(Operand::Text(TextKind::Metadata, _))));
        (end..self.ops.len()).try_for_each(|index| {
            require(self.ops[index].is_implicit(), "Expected implicit register after groups", index)
        })
    }

    /// Results, an id, a size, a call, two constants, then counted lists: deoptimization state, pointers, stack
    /// objects, and pairs of base and derived pointer.
    fn statepoint(&self) -> Checked {
        let results = self.ops.iter().take_while(|op| op.as_reg().is_some_and(RegOperand::is_def)).count();
        let arguments = self.imm(results).and(self.imm(results + 1)).and(self.imm(results + 2));
        let arguments = arguments.ok_or(("meta operands to STATEPOINT not constant!", None))?;
        let convention = results + 4 + self.within_operands(arguments)?;
        self.map_constant(convention)?;
        self.map_constant(convention + 2)?;
        let pointers = self.map_list_end(convention + 4)?;
        let objects = self.map_list_end(pointers)?;
        self.map_constant(self.map_list_end(objects)?)?;
        (0..results).try_for_each(|result| match self.function.reg_op(self.inst, result).tied_to() {
            None => Err(("STATEPOINT defs expected to be tied", Some(result))),
            Some(tied) => require((pointers..objects).contains(&tied), "STATEPOINT def tied to non-gc operand", result),
        })
    }

    fn within_operands(&self, count: i64) -> Result<usize, Fault> {
        usize::try_from(count).ok().filter(|&count| count < self.ops.len()).ok_or(OUT_OF_RANGE)
    }

    /// The constant whose marker is operand `index`.
    fn map_constant(&self, index: usize) -> Result<i64, Fault> {
        require(index + 1 < self.ops.len(), OUT_OF_RANGE.0, None)?;
        let value = self.imm(index + 1).filter(|_| self.imm(index) == Some(MAP_CONSTANT));
        value.ok_or(("stack map constant to STATEPOINT not well formed!", Some(index)))
    }

    /// The index after the list whose count starts at `index`.
    fn map_list_end(&self, index: usize) -> Result<usize, Fault> {
        let count = self.within_operands(self.map_constant(index)?)?;
        Ok((0..count).fold(index + 2, |entry, _| match self.imm(entry) {
            Some(MAP_ADDRESS) => entry + 3,
            Some(MAP_IN_MEMORY) => entry + 4,
            Some(MAP_CONSTANT) => entry + 2,
            _ => entry + 1,
        }))
    }
}

/// The markers that open an entry of a stack map.
const MAP_ADDRESS: i64 = 0;
const MAP_IN_MEMORY: i64 = 1;
const MAP_CONSTANT: i64 = 2;
const OUT_OF_RANGE: Fault = ("stack map constant to STATEPOINT is out of range!", None);
