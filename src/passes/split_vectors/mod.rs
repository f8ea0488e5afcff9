//! `split-vectors`: operations on vectors that are wider than the target's registers become several that fit.
//!
//! It needs generic MIR in SSA form. First each wide operation is replaced on its own: its operands are unmerged,
//! it is repeated for each piece, and the results are merged. That code is already right. Then the merges and
//! unmerges that meet are cancelled, which leaves a wide value only where something that is not generic holds it.

mod cancel;
mod code;
mod elements;
mod lanewise;
mod memory;
mod splitter;
mod tidy;

use crate::mir::{Diagnostic, Function, Properties, print};
use crate::pass::{Context, trace};
use code::Code;
use splitter::Splitter;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if function.vregs.iter().all(|info| info.ty.is_none()) {
        return Ok(());
    }
    if !function.is(Properties::IS_SSA) {
        return Err(function.error(format!("split-vectors needs SSA form, and '{}' is not in it", function.name)));
    }
    let input = tidy::Input::of(function);
    let mut widths = function.target.vector_widths();
    widths.fixed = context.tuning.vector_bits.unwrap_or(widths.fixed);
    let mut splitter = Splitter::new(Code::new(function, widths));
    for inst in splitter.code.function.all_insts().collect::<Vec<_>>() {
        if splitter.must_split(inst) {
            let function = &*splitter.code.function;
            trace!(context.decisions, "splitting for {} bits: {}", widths.fixed, print::inst(function, inst));
            if let Err(cause) = splitter.split(inst) {
                context.errors.push(splitter.error(inst, cause));
            }
        }
    }
    let mut code = splitter.finish();
    if context.errors.is_empty() {
        let order = tidy::defs_first(code.function, &context.analyses.dominators(code.function));
        cancel::run(&mut code, &order, &input, &mut context.decisions);
        tidy::run(&mut code, &order, &input);
    }
    Ok(())
}
