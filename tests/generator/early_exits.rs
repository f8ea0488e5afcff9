//! Edges that leave a block before its end: to the landing pad of what may throw, and to the label of an `asm goto`.

use fastrand::Rng;

use super::flow::{Flow, Gift};

/// A kind of block that such edges lead to. In its templates, `#` stands for the number of the block that has them.
pub struct Destination {
    pub attribute: &'static str,
    pub live_ins: &'static str,
    pub opening: &'static str,
    /// Whether an ordinary branch may lead there too.
    pub takes_branches: bool,
    pub exits: &'static [EarlyExit],
}

pub struct EarlyExit {
    /// It ends a block, and sets `result#`.
    pub template: &'static str,
    pub result_class: &'static str,
    /// Whether the result is written before the edge leaves.
    pub has_early_result: bool,
    /// Opcodes that the block must not have outside SSA form.
    pub shunned: &'static [&'static str],
}

/// Turns some of the conditional branches of `flow` into early exits.
pub fn add(dice: &mut Rng, flow: &mut Flow, destinations: &[Destination]) {
    for target in 1..flow.successors.len() {
        let Some(destination) = dice.choice(destinations) else { return };
        let predecessors = flow.predecessors(target);
        let mut sources = predecessors.clone();
        sources.retain(|&block| flow.successors[block].len() == 2 && flow.scripts[block].leaving.is_empty());
        let may_arrive = sources == predecessors || destination.takes_branches && !sources.is_empty();
        if !may_arrive || dice.u8(..4) == 0 {
            continue;
        }
        let script = &mut flow.scripts[target];
        (script.attribute, script.live_ins) = (destination.attribute, destination.live_ins);
        script.opening = destination.opening.replace('#', &target.to_string());
        for source in sources {
            let exit = &destination.exits[dice.usize(..destination.exits.len())];
            flow.successors[source].sort_by_key(|&successor| successor != target);
            flow.scripts[source].leaving = exit.template.replace('#', &source.to_string());
            flow.scripts[source].shunned = exit.shunned;
            flow.scripts[source].gift = Some(Gift {
                name: format!("result{source}"),
                class: exit.result_class,
                is_on_both_edges: exit.has_early_result,
            });
        }
    }
}
