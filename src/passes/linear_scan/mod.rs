//! `linear-scan`: allocates registers straight from SSA form, in one sweep over the code. See `docs/linear-scan.md`.
//!
//! It needs one def for each virtual register, and leaves neither virtual registers nor phis. A *value* is a def with
//! all its copies. A *web* is a set of values that are never live together and share their register and their slot.

mod buckets;
mod coalesce;
mod commute;
mod copies;
mod debug;
mod edges;
mod families;
mod fixed;
mod line;
mod liveness;
mod lower;
mod moves;
mod ranges;
mod resolve;
mod rewrite;
mod scan;
mod slots;
mod split_edges;
mod spots;
mod stores;
mod unread;
mod values;
mod webs;

use super::allocation::Orders;
use super::{Context, ssa};
use crate::mir::{BlockFlags, Diagnostic, Function, Properties};
use edges::Edges;
use families::Families;
use fixed::Fixed;
use line::{Line, Order};
use liveness::Liveness;
use slots::Slots;
use values::Values;
use webs::Webs;

/// All that is known before the scan. The later phases only read it.
struct Problem {
    orders: Orders,
    line: Line,
    values: Values,
    live: Liveness,
    edges: Edges,
    fixed: Fixed,
    webs: Webs,
}

pub fn run(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if !function.vregs.is_empty() && !function.layout.is_empty() {
        allocate(function, context)?;
    }
    function.vregs.clear();
    function.live_ins.iter_mut().for_each(|(_, copy)| *copy = None);
    function.properties -= Properties::IS_SSA;
    function.properties |= Properties::NO_PHIS | Properties::NO_VREGS | Properties::TIES_REWRITTEN;
    context.has_live_variables = false;
    Ok(())
}

fn allocate(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if function.blocks.iter().any(|block| block.flags.contains(BlockFlags::FUNCLET_ENTRY)) {
        return Err(function.error("linear-scan cannot allocate a function with exception funclets"));
    }
    ssa::unreachable::run(function, context)?;
    warn_of_threads(function, context);
    let problem = analyze(function, context)?;
    let mut slots = Slots::new(function, &problem.webs);
    let assignment = scan::run(function, context, &problem, &mut slots)?;
    let mut spots = spots::Spots { problem: &problem, assignment: &assignment, slots };
    let mut plan = resolve::plan(function, context, &mut spots)?;
    stores::place(function, context, &mut spots, &mut plan);
    unread::drop_moves(function, context, &problem, &assignment, &mut plan);
    debug::rewrite(function, &spots);
    rewrite::run(function, context, &mut spots, plan.inside)?;
    split_edges::emit(function, context, &mut spots, plan.batches)
}

/// A move reaches only the threads that run, and the scan places moves with no regard to which those are.
fn warn_of_threads(function: &Function, context: &mut Context) {
    let Some(mask) = function.target.execution_mask() else { return };
    let operands = function.all_insts().flat_map(|inst| function.regs(inst));
    let mut written = operands.filter(|operand| operand.is_def()).filter_map(|def| def.reg.phys());
    if written.any(|reg| function.target.overlap(reg, mask)) {
        context.log += &format!(
            "warning: function '{}' changes ${}, but linear-scan allocates it as one thread; \
             the result may be wrong on a GPU, so use greedy there\n",
            function.name,
            function.target.reg_name(mask),
        );
    }
}

fn analyze(function: &mut Function, context: &mut Context) -> Result<Problem, Diagnostic> {
    let orders = Orders::new(function, context.tuning);
    let order = Order::new(function, &context.dominators(function));
    let jump_tables = ssa::phis::private_jump_tables(function);
    let mut families = Families::new(function);
    let (values, distant_reads) = Values::new(function, context, &order.blocks, &mut families, &orders)?;
    let line = Line::new(function, order);
    let live = Liveness::new(function, &line, &values, distant_reads)?;
    let edges = Edges::new(function, &line, jump_tables);
    let fixed = Fixed::new(function, &line);
    let mut lives = ranges::build(function, context, &line, &values, &live)?;
    coalesce::add_phis(&mut lives, &values, &live, &line, &edges, &fixed);
    let joined = coalesce::run(function, context, &mut lives, &values, &mut families, &orders);
    let webs = Webs::new(function, lives, joined, &values, &mut families, (&line, &fixed));
    if context.is_tracing {
        context.log += &webs.listing(function, &line);
    }
    Ok(Problem { orders, line, values, live, edges, fixed, webs })
}
