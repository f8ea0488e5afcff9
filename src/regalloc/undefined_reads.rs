//! Which register an `undef` operand gets. Its contents do not matter, but its number does: an instruction whose early
//! clobber overlaps an input has a reserved encoding on some targets, such as RISC-V's `vrgather`, and traps.

use crate::mir::{Function, RegOperand};
use crate::target::{ClassId, PhysReg};

use super::Orders;

/// Whether `operand` is a use that reads nothing, and that no tie gives a register.
pub fn is_free_to_choose(operand: &RegOperand) -> bool {
    operand.is_use() && operand.is_undef() && operand.tied_to().is_none()
}

/// The first of `preferred`, and then of all of `class`, that overlaps none of the instruction's `early` clobbers. If
/// they leave none, any will have to do.
pub fn choose(
    function: &Function,
    orders: &Orders,
    class: ClassId,
    preferred: impl Iterator<Item = PhysReg>,
    early: impl Iterator<Item = PhysReg> + Clone,
) -> Option<PhysReg> {
    let is_clear = |&reg: &PhysReg| !early.clone().any(|written| function.target.overlap(written, reg));
    let order = orders.of(class).iter().copied();
    // It holds no value, so it may lie beyond `-stress-regalloc`.
    let others = function.target.raw_order(class).iter().copied().filter(|&reg| !function.reserved.contains(reg));
    preferred.chain(order.clone()).chain(others).find(is_clear).or_else(|| order.clone().next())
}
