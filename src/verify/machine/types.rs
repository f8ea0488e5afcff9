//! The low-level types of generic instructions and of copies, as far as descriptors tell.

use super::findings::{Findings, Site};
use crate::mir::{Function, InstId, Operand, Properties, Type};
use crate::target::{Opcode, Props};

pub fn check(function: &Function, inst: InstId, findings: &mut Findings) {
    if function.desc(inst).is(Props::GENERIC) && function.target.is_shared(function[inst].opcode) {
        check_generic(function, inst, findings);
    } else if function[inst].opcode == Opcode::COPY
        && let Some(to) = type_of(function, &function.ops(inst)[0])
        && let Some(from) = type_of(function, &function.ops(inst)[1]).filter(|&from| from != to)
    {
        findings
            .report(Site::Inst(inst), "Copy Instruction is illegal with mismatching types")
            .note(format_args!("Def = {to}, Src = {from}"));
    }
}

fn type_of(function: &Function, operand: &Operand) -> Option<Type> {
    function.vregs[operand.as_reg()?.reg.virt()?].ty
}

fn check_generic(function: &Function, inst: InstId, findings: &mut Findings) {
    if function.is(Properties::SELECTED) && !function.is(Properties::FAILED_ISEL) {
        findings.report(Site::Inst(inst), "Unexpected generic instruction in a Selected function");
        return;
    }
    let (infos, mut types) = (function.desc(inst).operands(), [None; 6]);
    for (index, operand) in function.ops(inst).iter().enumerate() {
        let is_physical = operand.as_reg().is_some_and(|op| op.reg.phys().is_some());
        let fault = match (infos.get(index).and_then(|info| info.type_index()), type_of(function, operand)) {
            _ if is_physical => "Generic instruction cannot have physical register",
            (Some(_), _) if operand.as_reg().is_none() => "generic instruction must use register operands",
            (Some(_), None) => "Generic instruction is missing a virtual register type",
            (Some(shared), Some(ty)) if *types[shared].get_or_insert(ty) != ty => {
                "Type mismatch in generic instruction"
            }
            _ => continue,
        };
        findings.report(Site::Operand(inst, index), fault);
    }
}
