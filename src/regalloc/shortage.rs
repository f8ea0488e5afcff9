//! The error for an instruction that needs more registers than there are.

use std::fmt::Write;

use super::Orders;
use crate::mir::{Diagnostic, Function, InstId, print};
use crate::target::{ClassId, PhysReg};

const EMPTY_CLASS: &str = "no registers from class available to allocate";
const TOO_FEW: &str = "ran out of registers during register allocation";

/// Whether `error` is a shortage for which llc names no place.
pub fn is_placeless_in_llc(error: &Diagnostic) -> bool {
    [EMPTY_CLASS, TOO_FEW].iter().any(|sentence| error.message.starts_with(sentence))
}

/// No register of `class` is left at `inst`. `occupant` says what is in the way in each, such as `%3` or `clobbered`.
pub fn shortage(
    function: &Function,
    inst: InstId,
    class: ClassId,
    orders: &Orders,
    occupant: impl Fn(PhysReg) -> String,
) -> Diagnostic {
    let (target, order) = (&function.target, orders.of(class));
    let sentence = match function[inst].opcode.is_inline_asm() {
        _ if order.is_empty() => EMPTY_CLASS,
        true => "inline assembly requires more registers than available",
        false => TOO_FEW,
    };
    let size = match order.len() {
        0 => "all of whose registers are reserved".to_string(),
        1 => "with 1 register".to_string(),
        count => format!("with {count} registers"),
    };
    let mut message = format!(
        "{sentence} in function '{}'\n- instruction: {}\n- class:       {}, {size}",
        function.name,
        print::inst(function, inst),
        target.class_name(class),
    );
    for &reg in order {
        let _ = write!(message, "\n- {:<12} {}", format!("${}:", target.reg_name(reg)), occupant(reg));
    }
    function.error_at(inst, message)
}
