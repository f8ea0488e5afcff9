//! The passes that take a function out of SSA form, and the liveness that guides them.

pub(super) mod block_liveness;
pub mod live_variables;
pub mod phis;
pub(super) mod rebuild;
pub mod two_address;
pub mod unreachable;

use crate::mir::{Function, InstId, Operand, Reg, RegFlags, RegOperand};
use crate::pass::Context;
use crate::target::{ClassId, SubIdx};

/// Which analysis of liveness ran before the pass. As in llc, the passes do less without one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Blind,
    /// Kill and dead flags are exact, and must stay so.
    Variables,
    /// There are no kill flags on virtual registers.
    Intervals,
}

impl Mode {
    /// The intervals themselves are dropped. They are computed again when a pass takes them.
    fn enter(context: &mut Context) -> Mode {
        context.analyses.had_intervals |= context.analyses.intervals.take().is_some();
        match (context.analyses.had_intervals, context.analyses.has_live_variables) {
            (true, _) => Mode::Intervals,
            (false, true) => Mode::Variables,
            (false, false) => Mode::Blind,
        }
    }
}

fn read_of(reg: impl Into<Reg>, sub: SubIdx) -> Operand {
    Operand::reg(reg, sub, RegFlags::empty())
}

fn is_read_of(operand: &RegOperand, reg: Reg) -> bool {
    operand.reg == reg && operand.is_use() && !operand.is(RegFlags::UNDEF | RegFlags::DEBUG)
}

fn reads(function: &Function, inst: InstId, reg: Reg) -> bool {
    function.regs(inst).any(|operand| is_read_of(operand, reg))
}

fn defines(function: &Function, inst: InstId, reg: Reg) -> bool {
    function.regs(inst).any(|operand| operand.reg == reg && operand.is_def())
}

fn kills(function: &Function, inst: InstId, reg: Reg) -> bool {
    function.regs(inst).any(|operand| operand.reg == reg && operand.is(RegFlags::KILL))
}

/// The flag goes on the first operand that reads `reg`.
fn add_kill(function: &mut Function, inst: InstId, reg: Reg) {
    if let Some(operand) = function.regs_mut(inst).find(|operand| is_read_of(operand, reg)) {
        operand.flags |= RegFlags::KILL;
    }
}

fn remove_kill(function: &mut Function, inst: InstId, reg: Reg) {
    for operand in function.regs_mut(inst).filter(|operand| operand.reg == reg) {
        operand.flags -= RegFlags::KILL;
    }
}

/// The class that the virtual register `reg` gets if it must also be in the class of `other`.
fn shared_class(function: &Function, reg: Reg, other: Reg) -> Option<ClassId> {
    function.target.common_subclass(function.class_of(reg.virt()?)?, function.class_of(other.virt()?)?)
}

/// Narrows the class of `reg` to that of `other`, if both have one and they meet.
fn constrain_like(function: &mut Function, reg: Reg, other: Reg) -> bool {
    let narrowed = reg.virt().zip(shared_class(function, reg, other));
    let Some((reg, class)) = narrowed else { return false };
    function.set_class(reg, class);
    true
}
