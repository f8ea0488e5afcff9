//! `x86-indirect-branch-tracking`: marks each place where an indirect branch may land, if the module asks for it.
//!
//! It needs the final blocks, since a mark must be the first instruction at its address. Jump tables need none: their
//! branch was selected as one that is not tracked.

use super::build::Writer;
use super::frame::is_plain_call;
use super::require_lowering;
use crate::ir::CodeModel;
use crate::mir::{BlockFlags, BlockId, Diagnostic, Function, InstId, Operand, Properties, SymbolKind, names};
use crate::pass::Context;
use crate::target::Props;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mark = require_lowering(function, context)?.landing_mark();
    if !function.ir.module.as_ref().is_some_and(|module| module.protects_branches()) {
        return Ok(());
    }
    for (block, next) in landing_places(function) {
        let mut rest = std::iter::successors(next, |&inst| function.next(inst)).map(|inst| function[inst].opcode);
        if rest.find(|opcode| !opcode.is_debug()) == Some(mark.opcode) {
            continue;
        }
        if let Some(mut writer) = Writer::before(function, next, block) {
            writer.add(&mark);
        }
    }
    Ok(())
}

/// Each is before an instruction of a block, or at its end.
fn landing_places(function: &Function) -> Vec<(BlockId, Option<InstId>)> {
    // If the address of such a function is loaded, as in the large code model, any call through a register may go
    // there.
    let mut others = function.all_insts().filter(|&inst| !function.desc(inst).is(Props::CALL));
    let is_loaded = function.is(Properties::EXPOSES_RETURNS_TWICE)
        && others.any(|inst| names_returning_twice(function, inst) == Some(true));
    let returns_twice =
        |&inst: &InstId| is_plain_call(function, inst) && names_returning_twice(function, inst).unwrap_or(is_loaded);
    let mut places = Vec::new();
    for (position, &id) in function.layout.iter().enumerate() {
        let block = &function.blocks[id];
        let is_taken = block.flags.contains(BlockFlags::ADDRESS_TAKEN) || !block.ir_address_taken.is_empty();
        if is_taken || position == 0 && may_be_called_indirectly(function) {
            places.push((id, block.first()));
        } else if block.is_landing_pad() {
            // The unwinder arrives at the label.
            let label = function.insts(id).find(|&inst| function[inst].opcode.is_label());
            places.push((id, label.map_or(block.first(), |label| function.next(label))));
        }
        let calls = function.insts(id).filter(returns_twice);
        places.extend(calls.map(|call| (id, function.next(call))));
    }
    places
}

/// In the large code model every call is indirect.
fn may_be_called_indirectly(function: &Function) -> bool {
    let is_exposed = || {
        let module = function.ir.module.as_ref()?;
        Some(module.may_be_called_indirectly(module.global(&names::encode(function.name.as_bytes()))?))
    };
    function.ir.attribute("nocf_check").is_none()
        && (function.ir.models.code_model == Some(CodeModel::Large) || is_exposed() != Some(false))
}

/// Whether `inst` names a function such as `setjmp`, whose second return is an indirect jump. `None` if it names no
/// symbol.
fn names_returning_twice(function: &Function, inst: InstId) -> Option<bool> {
    let symbol = function.ops(inst).iter().find_map(|operand| match operand {
        Operand::Symbol(symbol) => Some(&function.symbols[*symbol].kind),
        _ => None,
    })?;
    let (SymbolKind::Global(name), Some(module)) = (symbol, &function.ir.module) else { return Some(false) };
    let callee = module.global(name).and_then(|global| module.function(global));
    Some(callee.is_some_and(|callee| callee.attribute("returns_twice").is_some()))
}
