//! On some targets llc allocates in several rounds, each for some kinds of register, and runs other passes between
//! them. An allocator that stands in for an early round leaves the other virtual registers as they are.

use fixedbitset::FixedBitSet;

use crate::mir::{Function, VReg};
use crate::pass::Tuning;

/// Whether `reg` gets its physical register in `round`, which is `None` for the last.
#[inline]
pub fn is_due(function: &Function, round: Option<usize>, reg: VReg) -> bool {
    round.is_none_or(|round| of(function, reg).is_some_and(|own| own <= round))
}

/// Whether an earlier round has taken `reg`, or a later one will.
pub fn is_of_other_round(function: &Function, tuning: &Tuning, reg: VReg) -> bool {
    !is_due(function, tuning.round, reg) || of(function, reg).is_some_and(|own| own < tuning.rounds_done)
}

fn of(function: &Function, reg: VReg) -> Option<usize> {
    Some(function.target.round_of(function.class_of(reg)?, function.vregs[reg].flags))
}

pub fn due(function: &Function, tuning: &Tuning) -> FixedBitSet {
    let mut due = FixedBitSet::with_capacity(function.vregs.len());
    due.extend(function.vregs.indices().filter(|&reg| is_due(function, tuning.round, reg)).map(VReg::index));
    due
}

/// Whether this is an early round that has nothing to do.
pub fn is_idle(function: &Function, tuning: &Tuning) -> bool {
    let mut named = function.all_insts().flat_map(|inst| function.regs(inst)).filter_map(|operand| operand.reg.virt());
    tuning.round.is_some() && !named.any(|reg| is_due(function, tuning.round, reg))
}
