//! The proof for the lanes of a wave that are switched off for a while.
//!
//! The main proof follows a lane that is always enabled. Any other lane misses the vector writes that run while it is
//! off, and is hit only by those that ignore the execution mask. `masks` and `states` work out from BEFORE where a lane
//! can be on or off, and `walk` follows each vector read back through those states on both sides.

mod masks;
mod states;
mod walk;

use super::cells::Span;
use super::dominance::NodeId;
use super::history::Source;
use super::liveness::Liveness;
use super::program::{Moment, Switch};
use super::rules::Claim;
use super::solver::Solver;
use super::verdict::{Checked, Finding, Side};
use crate::target::Bits;

/// A stretch of one node in which the execution mask does not change.
struct Segment {
    node: NodeId,
    /// On each side, the moment before its first write, and that of its last.
    from: [Moment; 2],
    to: [Moment; 2],
    /// What ends it in BEFORE, unless the node does.
    switch: Option<Switch>,
}

/// In the order of their moments.
struct Segments(Vec<Segment>);

impl Segments {
    /// The one in which an instruction runs that reads at the moment `at`.
    fn at(&self, side: Side, at: Moment) -> usize {
        self.0.partition_point(|segment| segment.from[side] <= at) - 1
    }

    fn first_of(&self, node: NodeId) -> usize {
        self.0.partition_point(|segment| segment.node < node)
    }
}

pub fn check(solver: &mut Solver) -> Checked {
    let (graph, before) = (solver.rules.graph, &solver.rules.programs[0]);
    let target = &before.function.target;
    let Some(mask) = target.wave_mask().map(|mask| target.pieces(mask)) else { return Ok(()) };
    let segments = segments(solver, mask)?;
    let mut liveness = solver.rules.programs.each_ref().map(|program| Liveness::new(program, &graph.dominance));
    let mut done = None;
    // The halves of a wave seldom differ in where their lanes can be off.
    for half in mask {
        let steps = masks::Steps::new(&solver.rules, Span::of(half).cell);
        let states = states::explore(&solver.rules, &segments, &steps, &mut liveness[0])?;
        if done.as_ref() != Some(&states) {
            walk::check(solver, &segments, &states, &mut liveness)?;
        }
        done = Some(states);
    }
    Ok(())
}

/// Pairs the switches of each node, in order.
fn segments(solver: &mut Solver, mask: &[Bits]) -> Checked<Segments> {
    let (graph, programs) = (solver.rules.graph, solver.rules.programs);
    let mut segments = Vec::new();
    for node in 0..graph.nodes.len() as NodeId {
        let mut switches = programs.each_ref().map(|program| {
            let first = program.switches.partition_point(|switch| switch.at < program.entry(node));
            let within =
                program.switches[first..].iter().take_while(|switch| switch.at <= program.exits[node as usize]);
            within.copied().collect::<Vec<Switch>>()
        });
        if switches[0].len() != switches[1].len() {
            for side in Side::BOTH {
                drop_idle_switches(solver, side, node, mask, &mut switches[side]);
            }
        }
        let mut from = programs.each_ref().map(|program| program.entry(node));
        let mut is_paired = switches[0].len() == switches[1].len();
        for (&old, new) in switches[0].iter().zip(&switches[1]) {
            let to = [old.at, new.at];
            for span in mask.iter().map(Span::of) {
                is_paired &=
                    solver.holds(Claim { sources: to.map(|at| Source::of(span, at)), len: span.len, operand: None })?;
            }
            segments.push(Segment { node, from: std::mem::replace(&mut from, to), to, switch: Some(old) });
        }
        if !is_paired {
            let (functions, blocks) =
                (programs.each_ref().map(|program| program.function), graph.nodes[node as usize].blocks);
            return Finding::new("the execution mask is set in other steps than before")
                .at_blocks(functions, blocks)
                .undecided();
        }
        segments.push(Segment {
            node,
            from,
            to: programs.each_ref().map(|program| program.exits[node as usize]),
            switch: None,
        });
    }
    Ok(Segments(segments))
}

/// Leaves out the copies that give the mask the value that it has.
fn drop_idle_switches(solver: &mut Solver, side: Side, node: NodeId, mask: &[Bits], switches: &mut Vec<Switch>) {
    let mut previous = solver.rules.programs[side].entry(node);
    let history = &mut solver.rules.histories[side];
    switches.retain(|switch| {
        let moments = [std::mem::replace(&mut previous, switch.at), switch.at];
        let changes = |piece: &Bits| {
            let [old, new] = moments.map(|at| history.trace(Source::of(Span::of(piece), at)).0);
            old != new
        };
        switch.is_at_top || mask.iter().any(changes)
    });
}
