//! What rac does not emit. Each refusal names it, and opens with the same words.

use crate::mir::{Diagnostic, Function, InstId, IrFunction, Reg};

const OPENING: &str = "rac does not emit";

/// Attributes that ask for code from passes that rac lacks.
const ATTRIBUTES: [(&str, &str); 7] = [
    ("fentry-call", "calls of __fentry__"),
    ("patchable-function", "patchable functions"),
    ("patchable-function-entry", "patchable functions"),
    ("patchable-function-prefix", "patchable functions"),
    ("function-instrument", "XRay sleds"),
    ("xray-instruction-threshold", "XRay sleds"),
    ("fn_ret_thunk_extern", "return thunks"),
];

pub fn refusal(what: impl std::fmt::Display) -> String {
    format!("{OPENING} {what}")
}

/// Whether the input is sound, so that llc can take over.
pub fn is_refusal(error: &Diagnostic) -> bool {
    error.message.starts_with(OPENING)
}

/// The first thing in `function` that no pass could make fit to emit.
pub fn check(function: &Function, ir: Option<&IrFunction>) -> Result<(), Diagnostic> {
    let name = &function.name;
    let is_asked = |attribute: &str| {
        ir.and_then(|ir| ir.attribute(attribute)).is_some_and(|value| !matches!(value, "0" | "false" | "xray-never"))
    };
    if let Some((attribute, what)) = ATTRIBUTES.iter().find(|(attribute, _)| is_asked(attribute)) {
        return Err(function.error(refusal(format_args!("{what}: '{name}' has the attribute {attribute}"))));
    }
    if let Some(pad) = function.layout.iter().find(|&&block| function.blocks[block].is_landing_pad()) {
        let message = refusal(format_args!("C++ exception tables: {pad} of '{name}' is a landing pad"));
        let offset = function.blocks[*pad].source_offset.unwrap_or(function.source_offset);
        return Err(Diagnostic { offset: Some(offset as usize), message });
    }
    let Some(inst) = first_x87(function) else { return Ok(()) };
    let opcode = function.target.opcode_name(function[inst].opcode);
    Err(function.error_at(inst, refusal(format_args!("x87 code: {opcode} in '{name}' uses the floating-point stack"))))
}

/// Calls and inline assembly may clobber the stack without using it.
fn first_x87(function: &Function) -> Option<InstId> {
    let target = &function.target;
    let classes = ["rfp32", "rfp64", "rfp80", "rst"].map(|name| target.class(name).expect("x86 has it"));
    let is_x87 = |reg: Reg| match reg {
        Reg::Virt(reg) => function.class_of(reg).is_some_and(|class| classes.contains(&class)),
        Reg::Phys(reg) => classes[2..].iter().any(|&class| target.class_contains(class, reg)),
        Reg::None => false,
    };
    let mut insts = function.all_insts().filter(|&inst| !function[inst].opcode.is_debug());
    insts.find(|&inst| function.regs(inst).any(|operand| !operand.is_implicit() && is_x87(operand.reg)))
}
