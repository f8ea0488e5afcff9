//! `greedy`: a global allocator that evicts, splits and spills by block frequency. `docs/greedy.md` has the design.
//!
//! It needs code that is out of SSA form, with tied operands made equal. It leaves virtual registers, each with its
//! physical one as its `preferred-register`, for `virtregrewriter`. It keeps the blocks and edges.

mod assign;
mod check;
mod costs;
mod cut;
mod describe;
mod finish;
mod lanes;
mod matrix;
mod points;
mod queue;
mod ranges;
mod recolor;
mod repair;
mod row;
mod short_forms;
mod spill;
mod split;
mod undefined;
mod unsplit;
mod variables;

pub use check::checked_intervals;
pub use unsplit::Unsplit;

use assign::Allocator;
use matrix::Matrix;
use points::Points;
use ranges::Assignment;
use variables::{Layout, Variables};

use super::dedicated::{self, Configurations};
use super::execution_mask::MaskChanges;
use super::{Orders, early_reads, high_bytes, round, shortage, ssa};
use crate::analysis::Frequencies;
use crate::mir::{BlockId, Diagnostic, Function, Properties, VReg};
use crate::pass::Context;

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if round::is_idle(function, context.tuning) {
        return Ok(());
    }
    if context.tuning.round.is_some() && function.is(Properties::IS_SSA) {
        // The last round reads SSA form, so the other registers stay as near to that as they can.
        ssa::phis::run(function, context)?;
        dedicated::leave_ssa(function, round::due(function, context.tuning), false)?;
    }
    let narrowed = prepare(function, context)?;
    let (layout, mut assignment) = survey(function, context)?;
    for reg in narrowed {
        assignment.variables.keep_class(reg);
    }
    function.properties -= Properties::IS_SSA;
    let orders = Orders::new(function, context.tuning);
    let (queue, splitter, memory) = Default::default();
    let has_short_forms = function.target.has_short_forms();
    let mut allocator = Allocator {
        function,
        decisions: &mut context.decisions,
        layout: &layout,
        orders: &orders,
        assignment,
        queue,
        splitter,
        memory,
        has_short_forms,
    };
    allocator.run(context.tuning.round)?;
    allocator.repair_hints();
    allocator.split_around_hints()?;
    let Allocator { assignment, memory, .. } = allocator;
    record_registers(function, context.tuning.round, &layout, &assignment, &orders)?;
    if assignment.variables.all.iter().any(|variable| variable.is_cut) {
        finish::run(function, context, &layout, &assignment, memory)?;
        undefined::keep_from_early_clobbers(function, &orders);
    } else if !undefined::keep_from_early_clobbers(function, &orders) {
        context.analyses.intervals = Some(layout.live);
    }
    Ok(())
}

/// What comes before any choice. Returns the variables whose classes may not widen.
pub fn prepare(function: &mut Function, context: &mut Context) -> Result<Vec<VReg>, Diagnostic> {
    early_reads::protect(function, context)?;
    if dedicated::is_needed(function) {
        check::check_input(function, context)?;
        dedicated::run(function, context, Configurations::OneForAll)?;
    }
    let narrowed = high_bytes::constrain(function)?;
    dedicated::steering::run(function, context).map(|()| narrowed)
}

fn survey(function: &mut Function, context: &mut Context) -> Result<(Layout, Assignment), Diagnostic> {
    // Intervals that earlier passes have kept up have other slots than those of a reread.
    context.analyses.intervals = None;
    let mut live = context.take_intervals(function)?;
    let frequencies = Frequencies::new(function, &context.analyses.dominators(function));
    let masks = MaskChanges::new(function);
    let points = Points::new(function, &live.slots, &masks);
    let matrix = Matrix::new(function, &mut live, &points);
    let weighted =
        |&block: &BlockId| frequencies[block] * (points.blocks[block].end.0 - points.blocks[block].start.0) as f32;
    let mean_frequency = function.layout.iter().map(weighted).sum::<f32>() / points.end().0.max(1) as f32;
    let layout = Layout { live, masks, points, frequencies, mean_frequency };
    let assignment = Assignment::new(Variables::new(function, &layout, context)?, matrix);
    Ok((layout, assignment))
}

/// A variable that is cut, or never live, is left only in `undef` operands, for which any register will do.
fn record_registers(
    function: &mut Function,
    round: Option<usize>,
    layout: &Layout,
    assignment: &Assignment,
    orders: &Orders,
) -> Result<(), Diagnostic> {
    for (reg, variable) in assignment.variables.all.iter_enumerated() {
        if let Some(own) = variable.ranges.first().and_then(|&whole| assignment.ranges[whole].reg) {
            function.vregs[reg].hint = own.into();
            continue;
        }
        let is_named = layout.live.mentions.count(reg) > 0 && round::is_due(function, round, reg);
        let Some((inst, ..)) = is_named.then(|| layout.live.mentions.operands(function, reg).next()).flatten() else {
            continue;
        };
        let any = orders.of(variable.class).first().copied();
        let none = || shortage(function, inst, variable.class, orders, |_| String::new());
        function.vregs[reg].hint = any.ok_or_else(none)?.into();
    }
    Ok(())
}
