//! What the scan must heed on a GPU. `regalloc/execution_mask.rs` gives the rules.
//!
//! The scan itself sees one thread. Edges on which the mask changes are rigid, the vector moves that land where some
//! lanes are switched off are slid to where they are on, and a value that crosses a stray change is not moved at all.

use super::Problem;
use super::scan::Assignment;
use crate::mir::{Diagnostic, Function, InstId, Operand, Place, RegFlags, VReg};
use crate::pass::Context;
use crate::regalloc::execution_mask::{MaskChanges, is_allocatable_vector, is_per_lane};
use crate::regalloc::{placement, spill_code};
use crate::target::{Props, SubIdx};

/// Copies each scalar input of a vector phi into a vector register. So no move between blocks names a register of both
/// kinds, and a vector move may pass scalar code.
pub fn prepare_phis(function: &mut Function) -> Result<(), Diagnostic> {
    let masks = MaskChanges::new(function);
    let phis: Vec<InstId> = function.layout.iter().flat_map(|&block| function.phis(block)).collect();
    for phi in phis {
        let Some(result) = function.reg_op(phi, 0).reg.virt().filter(|&reg| is_per_lane(function, reg)) else {
            continue;
        };
        if masks.strands_lanes(function, function.parent(phi)) {
            let message =
                "linear-scan cannot allocate a vector phi in a block that does not start by restoring the mask";
            return Err(function.error_at(phi, message));
        }
        let inputs: Vec<_> = function.phi_inputs(phi).collect();
        for (position, (input, pred)) in inputs.into_iter().enumerate() {
            if input.is_undef() || input.reg.virt().is_some_and(|reg| is_per_lane(function, reg)) {
                continue;
            }
            let vector = function.clone_vreg(result);
            let copy = spill_code::copy(function, vector, (input.reg, input.sub), phi);
            let exit = placement::bottom(function, &masks, (pred, function.parent(phi)), true);
            function.insert(copy, Place::before_or_end(exit, pred));
            function.ops_mut(phi)[1 + 2 * position] = Operand::reg(vector, SubIdx::NONE, RegFlags::empty());
        }
    }
    Ok(())
}

/// The vector registers that are live across a stray change of the mask.
pub fn confined(function: &mut Function, context: &mut Context) -> Result<Vec<VReg>, Diagnostic> {
    let masks = MaskChanges::new(function);
    if masks.stray.is_empty() {
        return Ok(Vec::new());
    }
    context.analyses.intervals = None;
    let live = context.take_intervals(function)?;
    Ok(function.vregs.indices().filter(|&reg| masks.confines(function, &live, reg)).collect())
}

/// Whether the value of `reg` has one register wherever it is live.
pub fn stays_put(problem: &Problem, assignment: &Assignment, reg: VReg) -> bool {
    let Some(value) = problem.values.named(reg) else { return true };
    let web = problem.webs.of(value);
    let (history, home) = (&assignment[web], assignment[web].at(problem.webs.birth(value)));
    let mut ranges = problem.webs[web].ranges.iter().filter(|range| range.value == value);
    ranges.all(|range| {
        let next = history.changes().partition_point(|&(pos, _)| pos <= range.start);
        home.is_some()
            && history.at(range.start) == home
            && history.changes().get(next).is_none_or(|&(pos, _)| pos >= range.end)
    })
}

/// Takes the vector moves from above the opening of each block to below it, and those below its closing to above that.
pub fn slide_moves(function: &mut Function, masks: &MaskChanges) -> Result<(), Diagnostic> {
    for block in function.layout.clone() {
        if let Some(opening) = masks.opening(block) {
            let above = function.insts(block).take_while(|&inst| inst != opening).collect();
            let place = placement::top(function, masks, block, true);
            slide(function, above, place)?;
        }
        if let Some(closing) = masks.closing(block).filter(|&write| !function.bundle_is(write, Props::TERMINATOR)) {
            let below = std::iter::successors(function.next(closing), |&inst| function.next(inst)).collect();
            slide(function, below, Place::Before(closing))?;
        }
    }
    Ok(())
}

/// The only vector code that the input has among `insts` is that which parks scalars in single lanes.
fn slide(function: &mut Function, insts: Vec<InstId>, place: Place) -> Result<(), Diagnostic> {
    let vectors = |inst: InstId| {
        let named = function.regs(inst).filter_map(|operand| operand.reg.phys());
        named.filter(|&reg| is_allocatable_vector(function, reg))
    };
    let (staying, moves): (Vec<InstId>, Vec<InstId>) =
        (insts.into_iter().filter(|&inst| vectors(inst).next().is_some()))
            .partition(|&inst| function.target.spills_all_lanes(function[inst].opcode));
    for &inst in &staying {
        let is_moved =
            |reg| moves.iter().flat_map(|&other| vectors(other)).any(|own| function.target.overlap(own, reg));
        if vectors(inst).any(is_moved) {
            let message = "linear-scan cannot move a value in or out of this register before the mask is restored: \
                           give it the flag WWM_REG, or list it in wwmReservedRegs";
            return Err(function.error_at(inst, message));
        }
    }
    for inst in moves {
        function.remove(inst);
        function.insert(inst, place);
    }
    Ok(())
}
