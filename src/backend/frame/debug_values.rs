//! Debug values that name a frame index. The index becomes a register, and its distance goes into the expression.

use super::{Plan, addresses};
use crate::mir::{Function, InstId, Operand, Reg, RegFlags, TextKind};
use crate::target::{Opcode, SubIdx};

pub fn resolve(function: &mut Function, plan: &Plan, inst: InstId) {
    let is_list = match function[inst].opcode {
        Opcode::DBG_VALUE => false,
        Opcode::DBG_VALUE_LIST => true,
        _ => return,
    };
    let (first_location, at) = if is_list { (2, 1) } else { (0, 3) };
    for position in first_location..function.ops(inst).len() {
        let Operand::Frame(index) = function.ops(inst)[position] else { continue };
        let (base, distance) = addresses::locate(function, plan, index);
        let Some(mut terms) = expression(function, inst, at) else {
            function.ops_mut(inst)[position] = Operand::reg(Reg::None, SubIdx::NONE, RegFlags::DEBUG);
            continue;
        };
        if is_list {
            let argument = format!("DW_OP_LLVM_arg, {}", position - first_location);
            let displace = |term: String| {
                let addition = addition(distance).filter(|_| term == argument);
                [term].into_iter().chain(addition)
            };
            terms = terms.into_iter().flat_map(displace).collect();
        } else {
            describe_value(function, inst, function.frame[index].size, &mut terms);
            terms.splice(0..0, addition(distance));
        }
        let text = function.texts.push(format!("!DIExpression({})", terms.join(", ")).into());
        function.ops_mut(inst)[at] = Operand::Text(TextKind::Metadata, text);
        function.ops_mut(inst)[position] = Operand::reg(base, SubIdx::NONE, RegFlags::DEBUG);
    }
}

/// Each operation with its arguments. `None` if the expression is not written in place.
fn expression(function: &Function, inst: InstId, at: usize) -> Option<Vec<String>> {
    let &Operand::Text(_, text) = function.ops(inst).get(at)? else { return None };
    let words = function.texts[text].strip_prefix("!DIExpression(")?.strip_suffix(')')?.split(',').map(str::trim);
    let mut terms: Vec<String> = Vec::new();
    for word in words.filter(|word| !word.is_empty()) {
        match terms.last_mut().filter(|_| !word.starts_with("DW_OP")) {
            Some(term) => *term += &format!(", {word}"),
            None => terms.push(word.to_string()),
        }
    }
    Some(terms)
}

fn addition(distance: i64) -> Option<String> {
    match distance {
        0 => None,
        1.. => Some(format!("DW_OP_plus_uconst, {distance}")),
        _ => Some(format!("DW_OP_constu, {}, DW_OP_minus", distance.unsigned_abs())),
    }
}

/// An expression that computes is taken for an address unless it says otherwise. So a variable whose value is the
/// address must say so, and one that is computed from the object's content must load it.
fn describe_value(function: &mut Function, inst: InstId, size: u64, terms: &mut Vec<String>) {
    const IS_VALUE: &str = "DW_OP_stack_value";
    let is_indirect = function.ops(inst)[1].as_imm().is_some();
    let is_note = |term: &String| term.starts_with("DW_OP_LLVM_fragment") || term.starts_with("DW_OP_LLVM_tag_offset");
    if !is_indirect && terms.iter().all(is_note) {
        terms.insert(0, IS_VALUE.to_string());
    } else if is_indirect && terms.iter().any(|term| term == IS_VALUE) {
        terms.insert(0, format!("DW_OP_deref_size, {size}"));
        function.ops_mut(inst)[1] = Operand::reg(Reg::None, SubIdx::NONE, RegFlags::DEBUG);
    }
}
