//! `lower-inline-asm`: an `INLINEASM` that holds a constraint string gets the operand groups that llc would write.
//!
//! The string is parsed, each constraint is bound to its operand, and one of its codes is chosen. Only an asm
//! without any fault is rewritten. SSA form is kept, and other code stays fit for any later pass.

mod bind;
mod choose;
mod codes;
mod moves;
mod names;
mod room;
mod ssa;
mod symbols;
mod syntax;
mod write;

use crate::mir::{Diagnostic, Function, InstId, Properties, inline_asm};
use crate::pass::{Context, Decisions};
use bind::Item;
use choose::Choice;

/// What is wrong, and at which byte of the constraint string.
struct Fault {
    offset: usize,
    message: String,
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let (mut redefined, is_ssa) = (Vec::new(), function.is(Properties::IS_SSA));
    let mut asms = std::mem::take(&mut function.constraint_strings);
    asms.retain(|&(inst, _)| function.is_placed(inst));
    if let Some(&(inst, _)) = asms.first().filter(|_| function.target.asm_rules().natural_codes().is_empty()) {
        let target = function.target.label().target;
        return Err(function.error_at(inst, format!("rac does not know the constraints of inline asm on {target}")));
    }
    for (inst, string_offset) in asms {
        let string = inline_asm::constraint_string(function, inst);
        let mut faults = Vec::new();
        let constraints = syntax::parse(&function.target, &string, &mut faults);
        let items = bind::bind(function, inst, &constraints, &mut faults);
        let mut choices = choose::choose(function, &items, &mut faults);
        room::check(function, &items, &choices, &mut faults);
        if faults.is_empty() {
            decide(function, inst, &items, &mut choices, &mut context.decisions);
            redefined.extend(items.iter().filter(|_| is_ssa).filter_map(Item::redefined));
            let written = write::write(function, inst, &items, &choices, &mut context.decisions);
            context.errors.extend(written.err());
        }
        faults.sort_by_key(|fault| fault.offset);
        let locate = |Fault { offset, message }| Diagnostic::at(Some(string_offset as usize + offset), message);
        context.errors.extend(faults.into_iter().map(locate));
    }
    if context.errors.is_empty() && !redefined.is_empty() {
        let dominators = context.analyses.dominators(function);
        ssa::restore(function, &redefined, &dominators);
    }
    Ok(())
}

/// llc takes a constant or memory where a register would do too. That is optional as long as there is one to spare.
fn decide(
    function: &Function,
    inst: InstId,
    items: &[Item],
    choices: &mut [Option<Choice>],
    decisions: &mut Decisions,
) {
    for (index, item) in items.iter().enumerate() {
        let Some(register) = choices[index].and_then(|choice| choice.in_register()) else { continue };
        let preferred = choices[index].replace(register);
        let reason = || format!("'{}' need not be in a register", item.constraint.text);
        if !room::suffices(function, items, choices)
            || decisions.allows_because(function, "alternative", inst, None, reason)
        {
            choices[index] = preferred;
        }
    }
}
