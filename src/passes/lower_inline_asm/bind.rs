//! Giving each constraint its operand.

use super::syntax::{Constraint, Role};
use super::{Fault, moves};
use crate::mir::{Function, InstId, Operand, Properties, Reg, RegOperand, TextKind, VReg, print};
use crate::target::Opcode;
use crate::target::asm::{Integer, Value};

/// The searches for free registers are cubic in these.
const MAX_OPERANDS: usize = 256;
const MAX_CONSTRAINTS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Given {
    Register(RegOperand, Value),
    Number(Integer),
    /// A symbol or a block.
    Symbol(Operand),
    StackObject(Operand),
    /// For a clobber, and for an operand whose fault has been reported.
    Nothing,
}

/// One group of the result. They stand in its order, in which the inputs of `+` follow the other inputs.
#[derive(Clone, Copy)]
pub struct Item<'c> {
    pub constraint: &'c Constraint<'c>,
    pub is_output: bool,
    pub given: Given,
    /// For the input of a `+`, the index of its output.
    pub output: Option<usize>,
}

impl Item<'_> {
    pub fn reg(&self) -> Option<Reg> {
        if let Given::Register(operand, _) = self.given { Some(operand.reg) } else { None }
    }

    /// Whether the asm changes the operand itself, not what it points at.
    pub fn writes_operand(&self) -> bool {
        self.is_output && !self.constraint.is_indirect
    }

    /// The virtual register that gets one more def than it had.
    pub fn redefined(&self) -> Option<VReg> {
        let Given::Register(operand, _) = self.given else { return None };
        operand.reg.virt().filter(|_| self.writes_operand() && operand.is_use())
    }
}

/// The operands after those of the constraints: a source location, and implicit registers.
pub fn trailing<'f>(function: &'f Function, inst: InstId) -> &'f [Operand] {
    let operands = &function.ops(inst)[2..];
    let trails = |operand: &&Operand| operand.is_implicit() || matches!(operand, Operand::Text(TextKind::Metadata, _));
    &operands[operands.len() - operands.iter().rev().take_while(trails).count()..]
}

/// Empty if the operands do not match the constraints at all.
pub fn bind<'c>(
    function: &Function,
    inst: InstId,
    constraints: &'c [Constraint],
    faults: &mut Vec<Fault>,
) -> Vec<Item<'c>> {
    let operands = &function.ops(inst)[2..function.ops(inst).len() - trailing(function, inst).len()];
    let may_take_two = |constraint: &Constraint| constraint.role == Role::Both && !constraint.is_indirect;
    let wanted = constraints.iter().filter(|constraint| constraint.role != Role::Clobber).count();
    let takes_two =
        operands.len() == wanted + constraints.iter().filter(|&constraint| may_take_two(constraint)).count();
    let has_operands = takes_two || operands.len() == wanted;
    let mut report = |cause: String| faults.push(Fault { offset: 0, message: format!("inline asm {cause}") });
    if operands.len() > MAX_OPERANDS || constraints.len() > MAX_CONSTRAINTS {
        report(format!("has more than {MAX_OPERANDS} operands or {MAX_CONSTRAINTS} constraints"));
        return Vec::new();
    }
    if !has_operands {
        report(format!(
            "takes one operand for each constraint that is not a clobber: expected {wanted}, found {}",
            operands.len()
        ));
    }
    if function.bundle(function.bundle_head(inst)).nth(1).is_some() {
        report("with a constraint string cannot be in a bundle".to_string());
    }
    let (mut operands, mut items, mut inputs) = (operands.iter().filter(|_| has_operands), Vec::new(), Vec::new());
    for constraint in constraints {
        let is_output = matches!(constraint.role, Role::Output | Role::Both);
        let is_pair = takes_two && may_take_two(constraint);
        let mut next = |is_def: Option<bool>| {
            let operand = operands.next().filter(|_| !constraint.columns.is_empty())?;
            let given =
                check_role(function, inst, constraint, operand, is_def).and_then(|()| classify(function, operand));
            given.map_err(|cause| faults.push(constraint.fault(cause))).ok()
        };
        let given = match constraint.role {
            Role::Clobber => None,
            Role::Both if !is_pair && !constraint.is_indirect => next(None),
            _ => next(Some(is_output && !constraint.is_indirect)),
        };
        if constraint.role == Role::Both {
            let given = if is_pair { next(Some(false)) } else { given }.unwrap_or(Given::Nothing);
            inputs.push(Item { constraint, is_output: false, given, output: Some(items.len()) });
        }
        items.push(Item { constraint, is_output, given: given.unwrap_or(Given::Nothing), output: None });
    }
    let clobbers = items.iter().rev().take_while(|item| item.constraint.role == Role::Clobber).count();
    let end = items.len() - clobbers;
    items.splice(end..end, inputs);
    items
}

/// `is_def` is `None` for the one operand of a `+`.
fn check_role(
    function: &Function,
    inst: InstId,
    constraint: &Constraint,
    operand: &Operand,
    is_def: Option<bool>,
) -> Result<(), String> {
    let (shown, register) = (print::operand(function, operand), operand.as_reg());
    let is_ssa = function.is(Properties::IS_SSA) && register.is_some_and(|operand| operand.reg.virt().is_some());
    let is_label = constraint.role == Role::Label;
    Err(match (is_def, register) {
        _ if is_label && (operand.as_block().is_none() || function[inst].opcode != Opcode::INLINEASM_BR) => {
            "a label is a block, and belongs to an INLINEASM_BR".to_string()
        }
        (Some(true) | None, None) => format!("an output must be a register, not {shown}"),
        (Some(true), Some(operand)) if operand.is_use() => {
            format!("an output must be marked 'def', as in 'def {shown}'")
        }
        (Some(false), Some(operand)) if operand.is_def() => {
            format!("the asm only reads '{shown}', so it cannot be a def")
        }
        (None, Some(operand)) if is_ssa && (operand.is_def() || operand.sub.is_some()) => {
            format!("in SSA form '{shown}' cannot be both read and written; give the result, then the input")
        }
        _ => return Ok(()),
    })
}

fn classify(function: &Function, operand: &Operand) -> Result<Given, String> {
    let given = match *operand {
        Operand::Reg(register) => moves::value_of(function, register).map(|value| Given::Register(register, value)),
        Operand::Symbol(_) | Operand::Block(_) => Some(Given::Symbol(*operand)),
        Operand::Frame(_) => Some(Given::StackObject(*operand)),
        _ => function.integer(operand).map(Given::Number),
    };
    given.ok_or_else(|| {
        let shown = print::operand(function, operand);
        format!(
            "'{shown}' is not a register that holds a value, an integer of up to 64 bits, a symbol or a stack object"
        )
    })
}
