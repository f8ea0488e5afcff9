//! From live ranges to code. Each cut variable is taken through these steps, and only then does the function change.

mod debug;
mod edits;
mod moves;
mod needs;
mod recompute;
mod sources;
mod stores;
mod timeline;

use edits::Editor;
use needs::Needs;
use recompute::Recomputer;
use sources::Tracker;
use stores::Placer;
use timeline::Timeline;

use super::cut::Network;
use super::ranges::Assignment;
use super::spill::Memory;
use super::variables::Layout;
use crate::mir::{Diagnostic, Function, VReg};
use crate::pass::{Context, Decisions};

pub fn run(
    function: &mut Function,
    context: &mut Context,
    layout: &Layout,
    assignment: &Assignment,
    memory: Memory,
) -> Result<(), Diagnostic> {
    let (dominators, mut successions) = (context.analyses.dominators(function), None);
    let (mut timeline, mut network) = (Timeline::new(function), Network::default());
    let mut recomputer = Recomputer::new(layout, assignment);
    let all = &assignment.variables.all;
    let mut cut: Vec<VReg> = all.indices().filter(|&variable| all[variable].is_cut).collect();
    // Recomputing a variable adds reads of others, which must come after it.
    cut.sort_by_key(|&variable| all[variable].formula.is_none());
    let mut editor = Editor::new(function, layout, assignment, memory);
    for variable in cut {
        let function = &*editor.function;
        timeline.trace(function, layout, assignment, &dominators, variable);
        Tracker { function, layout, assignment }.choose_sources(&mut timeline, &mut context.decisions);
        recomputer.choose(function, &mut timeline, &mut context.decisions);
        let placer = Placer { function, layout, variables: &assignment.variables, network: &mut network };
        let ends = settle(placer, &mut timeline, &mut context.decisions);
        editor.apply(&mut timeline)?;
        if timeline.has_notes {
            let successions = successions.get_or_insert_with(|| debug::successions(editor.function, layout));
            editor.describe_places(&timeline, &ends, successions);
        }
    }
    editor.commit()
}

/// Places the stores. One may need a register that was reloaded for nothing else, and that reload needs a store too.
fn settle(mut placer: Placer, timeline: &mut Timeline, decisions: &mut Decisions) -> Vec<Needs> {
    let (function, variable, mut served, mut may_move) = (placer.function, timeline.variable, 0, None);
    loop {
        let ends = needs::mark(timeline);
        let reads = timeline.events.iter().filter(|event| event.action.reads_slot()).count();
        if std::mem::replace(&mut served, reads) == reads {
            return ends;
        }
        if placer.place(timeline, may_move != Some(false)) && may_move.is_none() {
            let reason = || format!("{variable} is stored where that runs less often than its defs");
            let first = placer.variables.of(variable)[0].inst;
            if !*may_move.insert(decisions.allows_because(function, "hoist", first, None, reason)) {
                placer.place(timeline, false);
            }
        }
    }
}
