//! `livevars`: sets the kill and dead flags. The flags are all that it leaves behind.

mod physical;

use super::block_liveness::{self, Access};
use super::unreachable;
use crate::mir::{Diagnostic, Function, InstId, Reg, RegFlags};
use crate::pass::Context;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    unreachable::run(function, context)?;
    clear_flags(function);
    physical::mark(function);
    block_liveness::for_each_end(function, |function, event| {
        let flag = if event.access == Access::Read { RegFlags::KILL } else { RegFlags::DEAD };
        function.reg_op_mut(event.inst, event.operand.into()).flags |= flag;
    });
    (context.analyses.has_live_variables, context.analyses.had_intervals) = (true, false);
    Ok(())
}

/// Reserved registers are not tracked, so they keep their flags.
fn clear_flags(function: &mut Function) {
    let (reserved, mut insts) = (function.reserved.clone(), Vec::<InstId>::new());
    for position in 0..function.layout.len() {
        insts.extend(block_liveness::visible_insts(function, function.layout[position]));
        for inst in insts.drain(..) {
            let tracked = |reg: Reg| reg.phys().is_none_or(|reg| !reserved.contains(reg));
            let operands = function.regs_mut(inst).filter(|operand| tracked(operand.reg));
            for operand in operands {
                operand.flags -= RegFlags::KILL | RegFlags::DEAD;
            }
        }
    }
}
