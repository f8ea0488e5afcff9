//! The error for an instruction that needs more registers than there are.

use std::fmt::Write;

use super::Orders;
use crate::mir::{Diagnostic, Function, InstId, print};
use crate::support::ErrorKind;
use crate::target::{ClassId, PhysReg};

/// No register of `class` is left at `inst`. `occupant` says what is in the way in each, such as `%3` or `clobbered`.
pub fn shortage(
    function: &Function,
    inst: InstId,
    class: ClassId,
    orders: &Orders,
    occupant: impl Fn(PhysReg) -> String,
) -> Diagnostic {
    let (target, order) = (&function.target, orders.of(class));
    let (kind, sentence) = match function[inst].opcode.is_inline_asm() {
        _ if order.is_empty() => (ErrorKind::OutOfRegisters, "no registers from class available to allocate"),
        true => (ErrorKind::Other, "inline assembly requires more registers than available"),
        false => (ErrorKind::OutOfRegisters, "ran out of registers during register allocation"),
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
    function.error_at(inst, Diagnostic::new(kind, message))
}
