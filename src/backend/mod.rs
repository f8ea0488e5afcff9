//! The passes that run after allocation, and take a function to the form in which it is emitted, and the emitter.

mod build;
pub mod copies;
pub mod emit;
pub mod flow;
pub mod frame;
pub mod known;
pub mod landing_marks;
pub mod pseudos;
pub mod resuming;
mod units;
pub mod unwind;
pub mod upper_halves;

use crate::mir::{Diagnostic, Function, InstId};
use crate::pass::Context;
use crate::support::ErrorKind;
use crate::target::Lowering;

/// Every late pass starts with it.
fn require_allocated(function: &Function, context: &Context) -> Result<(), Diagnostic> {
    let is_virtual = |&inst: &InstId| {
        !function[inst].opcode.is_debug() && function.regs(inst).any(|operand| operand.reg.virt().is_some())
    };
    let found = if function.vregs.is_empty() { None } else { function.all_insts().find(is_virtual) };
    found.map_or(Ok(()), |inst| {
        Err(function.error_at(
            inst,
            format!("{} needs allocated code, but this has a virtual register", context.decisions.pass),
        ))
    })
}

/// What the passes that write instructions of the target start with.
fn require_lowering(function: &Function, context: &Context) -> Result<Lowering, Diagnostic> {
    let what = || format!("{} for any target but x86-64 System V", context.decisions.pass);
    let lowering = function.target.lowering().ok_or_else(|| refusal(function, None, &what()))?;
    require_allocated(function, context).map(|()| lowering)
}

/// The error for what rac does not do.
pub fn refusal(function: &Function, inst: Option<InstId>, what: &str) -> Diagnostic {
    let message = format!("rac does not support {what} (in function '{}')", function.name);
    let error = Diagnostic::new(ErrorKind::Unsupported, message);
    match inst {
        Some(inst) => function.error_at(inst, error),
        None => function.error(error),
    }
}
