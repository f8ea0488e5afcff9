//! `linear-scan`: allocates registers straight from SSA form, in one sweep over the code. See `docs/linear-scan.md`.
//!
//! It needs one def for each virtual register, and leaves neither virtual registers nor phis. A *value* is a def with
//! all its copies. A *web* is a set of values that are never live together and share their register and their slot.

mod coalesce;
mod commute;
mod copies;
mod debug;
mod edges;
mod families;
mod fixed;
mod line;
mod liveness;
mod locations;
mod lower;
mod moves;
mod ranges;
mod resolve;
mod rewrite;
mod scan;
mod slots;
mod split_edges;
mod statepoints;
mod stores;
mod unread;
mod values;
mod waves;
mod webs;

use super::dedicated::{self, Configurations};
use super::edge_splitting::JumpTables;
use super::execution_mask::MaskChanges;
use super::{Orders, high_bytes, in_memory, live_ins, ssa};
use crate::mir::{BlockFlags, Diagnostic, Function, Properties};
use crate::pass::{Context, trace};
use edges::Edges;
use families::Families;
use fixed::Fixed;
use line::{Line, Order};
use liveness::Liveness;
use scan::Assignment;
use slots::Slots;
use values::Values;
use webs::Webs;

/// All that is known before the scan. The later phases only read it.
struct Problem {
    orders: Orders,
    masks: MaskChanges,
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
    for (_, copy) in function.live_ins.iter_mut() {
        *copy = None;
    }
    function.properties -= Properties::IS_SSA;
    function.properties |= Properties::NO_PHIS | Properties::NO_VREGS | Properties::TIES_REWRITTEN;
    context.analyses.has_live_variables = false;
    Ok(())
}

fn allocate(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if function.blocks.iter().any(|block| block.flags.contains(BlockFlags::FUNCLET_ENTRY)) {
        return Err(function.error("linear-scan cannot allocate a function with exception funclets"));
    }
    ssa::unreachable::run(function, context)?;
    if context.tuning.rounds_done > 0 && !function.is(Properties::IS_SSA) {
        ssa::rebuild::run(function, context)?;
    }
    dedicated::run(function, context, Configurations::OneForAll)?;
    high_bytes::constrain(function)?;
    dedicated::steering::run(function, context)?;
    statepoints::relocate_in_slots(function, &Orders::new(function, context.tuning))?;
    let (problem, slots, assignment) = solve(function, context)?;
    let mut locations = locations::Locations { problem: &problem, assignment: &assignment, slots };
    let mut plan = resolve::plan(function, &mut context.decisions, &mut locations)?;
    stores::place(function, context, &mut locations, &mut plan);
    unread::drop_moves(function, &mut context.decisions, &problem, &assignment, &mut plan);
    debug::rewrite(function, &locations);
    rewrite::run(function, &mut context.decisions, &mut locations, plan.inside)?;
    split_edges::emit(function, context, &mut locations, plan.batches)?;
    waves::slide_moves(function, &problem.masks)?;
    live_ins::drop_unread(function);
    Ok(())
}

/// If the scan moves a value that must stay where it is, all such values go to memory, and it starts again.
fn solve(function: &mut Function, context: &mut Context) -> Result<(Problem, Slots, Assignment), Diagnostic> {
    let attempt = |function: &mut Function, context: &mut Context| {
        let problem = analyze(function, context)?;
        let mut slots = Slots::new(&problem.webs);
        let assignment = scan::run(function, &mut context.decisions, &problem, &mut slots)?;
        Ok((problem, slots, assignment))
    };
    if function.target.execution_mask().is_some() {
        waves::prepare_phis(function)?;
    }
    let confined = waves::confined(function, context)?;
    if !confined.is_empty() {
        let input = function.clone();
        let (problem, slots, assignment) = attempt(function, context)?;
        if confined.iter().all(|&reg| waves::stays_put(&problem, &assignment, reg)) {
            return Ok((problem, slots, assignment));
        }
        trace!(context.decisions, "starting again, with the values that cross a stray change of the mask in memory");
        *function = input;
        in_memory::spill_everywhere(function, &confined)?;
    }
    attempt(function, context)
}

fn analyze(function: &mut Function, context: &mut Context) -> Result<Problem, Diagnostic> {
    let orders = Orders::new(function, context.tuning);
    let order = Order::new(function, &context.analyses.dominators(function));
    let jump_tables = JumpTables::new(function);
    let mut families = Families::new(function);
    let (values, distant_reads) = Values::new(function, &mut context.decisions, &order.blocks, &mut families, &orders)?;
    let (line, masks) = (Line::new(function, order), MaskChanges::new(function));
    let live = Liveness::new(function, &line, &values, distant_reads)?;
    let edges = Edges::new(function, &line, &masks, jump_tables);
    let fixed = Fixed::new(function, &line);
    let mut lives = ranges::build(function, &mut context.decisions, &line, &values, &live)?;
    coalesce::add_phis(&mut lives, &values, &live, &line, &edges, &fixed);
    let joined = coalesce::run(function, &mut context.decisions, &mut lives, &values, &mut families, &orders);
    let webs = Webs::new(function, lives, joined, &values, &mut families, (&line, &fixed));
    if context.decisions.is_tracing {
        context.decisions.log += &webs.listing(function, &line);
    }
    Ok(Problem { orders, masks, line, values, live, edges, fixed, webs })
}
