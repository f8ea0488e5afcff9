//! MIR operands as the arguments of an instruction.

use super::Lowering;
use crate::backend::emit::limits::refusal;
use crate::backend::emit::statement::{Argument, Expression, Label, Modifier};
use crate::mir::{Operand, Reg, Symbol, SymbolKind, names, print};
use crate::support::Diagnostic;

/// The label of a name as MIR spells it.
pub fn label_spelled(spelling: &str) -> Result<Label, Diagnostic> {
    match String::from_utf8_lossy(&names::decode(spelling)).trim_start_matches('\u{1}') {
        "" => Err("this label has lost its name; llc keeps the names in MIR with -save-temp-labels".into()),
        name => Ok(Label::named(name)),
    }
}

impl Lowering<'_> {
    pub(super) fn argument(&self, operand: &Operand) -> Result<Argument, Diagnostic> {
        let unfinished = |pass: &str| {
            Err(format!(
                "{} is left at the end of the pipeline; start before {pass}",
                print::operand(self.function, operand)
            )
            .into())
        };
        Ok(match *operand {
            Operand::Reg(operand) => match operand.reg {
                Reg::Virt(_) => return unfinished("the register allocator"),
                reg => Argument::Register(reg.phys()),
            },
            Operand::Imm(value) => Argument::Value(value.into()),
            Operand::Block(block) => Argument::Value(self.label_of(block).into()),
            Operand::Symbol(symbol) => Argument::Value(self.expression(&self.function.symbols[symbol])?),
            Operand::Frame(_) => return unfinished("prologepilog"),
            _ => return Err(refusal(format_args!("the operand {}", print::operand(self.function, operand)))),
        })
    }

    fn expression(&self, symbol: &Symbol) -> Result<Expression, Diagnostic> {
        let label = match &symbol.kind {
            SymbolKind::Global(name) => match self.program.find(name) {
                Some(global) => global.local_alias.clone().unwrap_or_else(|| global.label()),
                None => label_spelled(name)?,
            },
            SymbolKind::External(name) | SymbolKind::Assembler(name) => label_spelled(name)?,
            SymbolKind::BlockAddress { function, block } => {
                self.program.block_label(function, block).ok_or("this block address is not spelled as llc spells it")?
            }
            SymbolKind::Constant(index) => Label::Constant(self.number, *index),
            SymbolKind::JumpTable(index) => Label::JumpTable(self.number, *index),
            SymbolKind::Flagged(Operand::Block(block)) => self.label_of(*block),
            SymbolKind::Flagged(_) | SymbolKind::TargetIndex(_) => return Err(refusal("flags on a plain operand")),
        };
        let expression = Expression { offset: symbol.offset, ..label.into() };
        let Some(flag) = usize::from(symbol.direct_flag).checked_sub(1) else { return Ok(expression) };
        let flag = self.function.target.direct_flag_names().get(flag);
        match Modifier::ALL.iter().find(|entry| entry.1 == flag) {
            Some(&(modifier, ..)) => Ok(Expression { modifier: Some(modifier), ..expression }),
            None if flag == "x86-pic-base-offset" => {
                Ok(Expression { minus: Some(Label::named(&format!(".L{}$pb", self.number))), ..expression })
            }
            None => Err(refusal(format_args!("operands with the flag {flag}"))),
        }
    }
}
