//! Stack maps, patch points and statepoints that record a value in a spill slot, in the place of a register.

use super::Lowering;
use crate::mir::{Function, InstId, Operand, RegOperand};
use crate::verify::equivalence::literals::spill_slot;
use crate::verify::equivalence::program::{Input, Inputs};
use crate::verify::equivalence::verdict::{Checked, Side};

fn results<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = &'f RegOperand> {
    function.ops(inst).iter().map_while(|operand| operand.as_reg().filter(|operand| operand.is_def()))
}

/// The size and the offset, if a location in a spill slot starts at operand `index`. It has four operands.
fn location(function: &Function, inst: InstId, index: usize) -> Option<(u16, i64)> {
    let [Operand::Imm(1), Operand::Imm(bytes), slot, Operand::Imm(offset), ..] = &function.ops(inst)[index..] else {
        return None;
    };
    spill_slot(function, slot).and(Some((u16::try_from(*bytes).ok()?, *offset)))
}

/// The first operand of each entry after the results.
fn entries(function: &Function, inst: InstId) -> Vec<usize> {
    let within = |index: usize| Some(index).filter(|&index| index < function.ops(inst).len());
    let next = |&index: &usize| within(index + location(function, inst, index).map_or(1, |_| 4));
    let all = std::iter::successors(within(results(function, inst).count()), next);
    all.filter(|&index| !function.ops(inst)[index].is_implicit()).collect()
}

impl Lowering<'_, '_> {
    /// A pointer that a statepoint of BEFORE relocates is rewritten in its slot.
    pub(super) fn stack_map(&mut self, inst: InstId) -> Checked {
        let (function, own) = (self.function, entries(self.function, inst));
        let mut sources = Inputs::new();
        for &index in &own {
            sources.push(match location(function, inst, index) {
                Some((bytes, offset)) => {
                    let span = self.slot_at(inst, index + 2, Some(offset), 8 * u32::from(bytes))?;
                    Input::Memory { span, at: self.at, suffices: false }
                }
                None if spill_slot(function, &function.ops(inst)[index]).is_none() => self.input(inst, index),
                None => return self.finding("a stack map records the address of a spill slot").undecided(),
            });
        }
        let mut inputs = self.explicit(inst, 0..results(function, inst).count());
        if let Some(&twin) = self.twins.get(&inst).filter(|_| self.side == Side::After) {
            let theirs = entries(self.before, twin);
            let result = |def: &RegOperand| {
                let position = theirs.binary_search(&def.tied_to()?).ok()?;
                match *sources.get(position)? {
                    Input::Memory { span, .. } => Some(Input::Store(span)),
                    _ => Some(self.input(inst, function.ops(inst)[own[position]].as_reg()?.tied_to()?)),
                }
            };
            let relocated: Option<Inputs> = results(self.before, twin).map(result).collect();
            let in_registers = |all: &Inputs| all.iter().filter(|input| input.as_reg().is_some()).count();
            match relocated.filter(|all| in_registers(all) == inputs.len()) {
                Some(all) => inputs = all,
                None => return self.finding("the results of a statepoint cannot be paired").undecided(),
            }
        }
        inputs.extend(sources);
        self.operation(inst, function[inst].opcode, inputs);
        Ok(())
    }
}
