//! Calls that return twice. `longjmp` restores the preserved registers, but a slot keeps what was last stored in it.
//!
//! So a slot that is needed after such a call must not get another value before a later call. The exception is the slot
//! of a variable that BEFORE assigns to as well, whose value is then indeterminate. `__builtin_setjmp` is no call,
//! but a terminator that clobbers all registers and names the block at which it returns again.

use fixedbitset::FixedBitSet;

use super::cells::Span;
use super::dominance::NodeId;
use super::history::{Source, Value};
use super::liveness::Liveness;
use super::obligations::Partners;
use super::program::{Moment, Op};
use super::rules::{Claim, Rules};
use super::solver::Solver;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{Function, Operand, Properties, SymbolKind};
use crate::target::Props;

/// The functions that return twice whatever their declarations say, less leading underscores.
const KNOWN_NAMES: &[&str] = &["setjmp", "sigsetjmp", "setjmp3", "setjmpex", "savectx", "vfork", "getcontext"];

/// Slots are examined in steps of this many bits, and no further than the widest register goes.
const STEP: usize = 32;
const WIDEST: u32 = 8192;

pub fn check(solver: &mut Solver, partners: &Partners) -> Checked {
    let (graph, [before, after]) = (solver.rules.graph, solver.rules.programs);
    let (builtins, is_exposed) =
        (builtins(&solver.rules, partners), before.function.is(Properties::EXPOSES_RETURNS_TWICE));
    if !is_exposed && builtins.is_empty() {
        return Ok(());
    }
    let calls: Vec<[&Op; 2]> = (before.ops.iter().zip(&partners[0]))
        .filter(|(op, _)| before.function.desc(op.inst).is(Props::CALL) && op.load.is_none())
        .filter_map(|(op, partner)| Some([op, after.op((*partner)?)]))
        .collect();
    let mut search = Search {
        liveness: [before, after].map(|program| Liveness::new(program, &graph.dominance)),
        leads_to_call: closure(graph.nodes.len(), calls.iter().map(|call| call[1].node), |node| {
            graph.dominance.preds[node as usize].to_vec()
        }),
        calls: &calls,
        solver,
    };
    let answers: Vec<Option<bool>> = calls.iter().map(|call| returns_twice(before.function, call[0])).collect();
    // If no callee is known to be the one, then a call site says so, and it may be any.
    let is_found = answers.contains(&Some(true));
    let mut doubt = Ok(());
    let suspects = calls.iter().zip(answers).filter(|&(_, answer)| is_exposed && (answer != Some(false) || !is_found));
    let suspects = suspects.map(|(&call, answer)| ((call, call.map(|op| op.at)), answer));
    for ((call, again), answer) in suspects.chain(builtins.into_iter().map(|builtin| (builtin, Some(true)))) {
        let Some(write) = search.overwrite(call, again)? else { continue };
        let (write, verb) = (after.write(write), if answer == Some(true) { "returns" } else { "may return" });
        let name = after.cells.name(write.span.cell);
        let mut finding = Finding::new(format!("{name} holds another value when a call {verb} for the second time"));
        finding = finding.at(Side::After, after.function, call[1].inst);
        if let Some(inst) = write.inst {
            finding = finding.quote("overwritten by", Side::After, after.function, inst);
        }
        if answer == Some(true) {
            return finding.wrong();
        }
        doubt = doubt.and(finding.undecided());
    }
    doubt
}

/// Each `__builtin_setjmp`, with the moments at which it returns again.
fn builtins<'p>(rules: &Rules<'p>, partners: &Partners) -> Vec<([&'p Op; 2], [Moment; 2])> {
    let (graph, [before, after]) = (rules.graph, rules.programs);
    let mut found = Vec::new();
    if graph.labels.is_empty() {
        return found;
    }
    for (op, partner) in before.ops.iter().zip(&partners[0]) {
        let (Some(block), Some(partner)) = (before.function.second_return(op.inst), partner) else { continue };
        for edge in graph.edges_from(op.node).filter(|edge| graph.nodes[edge.to as usize].blocks[0] == block) {
            found.push(([op, after.op(*partner)], [before.entry(edge.to), after.entry(edge.to)]));
        }
    }
    found
}

/// `None` if the callee or its declaration is not known.
fn returns_twice(function: &Function, call: &Op) -> Option<bool> {
    let (name, is_declared) = function.ops(call.inst).iter().find_map(|operand| {
        let Operand::Symbol(symbol) = *operand else { return None };
        match &function.symbols[symbol].kind {
            SymbolKind::Global(name) => Some((name, true)),
            SymbolKind::External(name) => Some((name, false)),
            _ => None,
        }
    })?;
    let is_known = KNOWN_NAMES.contains(&name.trim_start_matches('_'));
    if is_known || !is_declared {
        return Some(is_known);
    }
    let ir = function.ir.module.as_ref()?;
    Some(ir.function(ir.global(name)?)?.attribute("returns_twice").is_some())
}

/// The nodes that one step or more lead to from `starts`.
fn closure(count: usize, starts: impl Iterator<Item = NodeId>, next: impl Fn(NodeId) -> Vec<NodeId>) -> FixedBitSet {
    let (mut found, mut pending) = (FixedBitSet::with_capacity(count), starts.collect::<Vec<_>>());
    while let Some(node) = pending.pop() {
        pending.extend(next(node).into_iter().filter(|&other| !found.put(other as usize)));
    }
    found
}

struct Search<'s, 'p> {
    solver: &'s mut Solver<'p>,
    liveness: [Liveness<'p>; 2],
    calls: &'s [[&'p Op; 2]],
    leads_to_call: FixedBitSet,
}

impl Search<'_, '_> {
    /// A write of AFTER that destroys what is needed once `call` returns again, at the moments `again`.
    fn overwrite(&mut self, call: [&Op; 2], again: [Moment; 2]) -> Checked<Option<Moment>> {
        let (graph, programs) = (self.solver.rules.graph, self.solver.rules.programs);
        let reached = closure(graph.nodes.len(), [call[1].node].into_iter(), |node| {
            graph.edges_from(node).map(|edge| edge.to).collect()
        });
        let later_writes = |side: Side| {
            let follows = |at: Moment, node: NodeId| {
                reached.contains(node as usize) || node == call[side].node && at > call[side].at
            };
            let writes = (0..).zip(&programs[side].writes).filter(|&(at, write)| follows(at, write.node));
            writes.map(|(at, write)| (at, write.span)).collect::<Vec<(Moment, Span)>>()
        };
        let mut assigned = later_writes(Side::Before);
        assigned
            .retain(|&(_, span)| span.cell > programs[0].cells.loaded() && self.is_live(Side::Before, span, again[0]));
        for (at, whole) in
            later_writes(Side::After).into_iter().filter(|(_, span)| programs[1].cells.is_slot(span.cell))
        {
            let node = programs[1].node_at(at);
            let precedes_call = self.leads_to_call.contains(node as usize)
                || self.calls.iter().any(|[_, later]| later.node == node && later.at >= at);
            if !precedes_call {
                continue;
            }
            for skipped in (0..whole.len.min(WIDEST)).step_by(STEP) {
                let span = Span { len: (whole.len - skipped).min(STEP as u32), ..whole.skip(skipped) };
                let [old, new] = [call[1].at, at].map(|at| self.value(Side::After, span, at));
                let is_lost = old != new && old != Value::Undefined && self.is_live(Side::After, span, again[1]);
                if is_lost && !self.is_assignment(&assigned, call, span, skipped, at)? {
                    return Ok(Some(at));
                }
            }
        }
        Ok(None)
    }

    /// Whether `slot` holds the same variable at `call` and at the moment `at`, from its bit `skipped` on.
    fn is_assignment(
        &mut self,
        assigned: &[(Moment, Span)],
        call: [&Op; 2],
        slot: Span,
        skipped: u32,
        at: Moment,
    ) -> Checked<bool> {
        let [before, after] = self.solver.rules.programs;
        let node = after.node_at(at);
        for &(written, whole) in assigned.iter().filter(|(_, whole)| whole.len > skipped) {
            let variable = whole.skip(skipped);
            let mut agree = |moments: [Moment; 2]| {
                let sources = [(variable, moments[0]), (slot, moments[1])].map(|(span, at)| Source::of(span, at));
                let is_defined = self.value(Side::Before, variable, moments[0]) != Value::Undefined;
                Ok::<_, Box<_>>(is_defined && self.solver.holds(Claim { sources, len: slot.len, operand: None })?)
            };
            if agree(call.map(|op| op.at))?
                && (agree([written, at])?
                    || agree([before.entry(node), at])?
                    || agree([before.exits[node as usize], at])?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn value(&mut self, side: Side, span: Span, at: Moment) -> Value {
        self.solver.rules.histories[side].trace(Source::of(span, at)).0
    }

    fn is_live(&mut self, side: Side, span: Span, at: Moment) -> bool {
        self.liveness[side].is_live(&self.solver.rules.histories[side], span.cell, span.start, at)
    }
}
