//! Rules that no operand's class states: what one encoding can name, bundles, and the shapes of tiles.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cells::{Cell, Span};
use super::dominance::NodeId;
use super::graph::Step;
use super::history::{Source, Value, producer};
use super::program::{Kind, Moment, Program};
use super::rules::Rules;
use super::verdict::{Checked, Finding, Side};
use crate::mir::{Function, InstFlags, InstId, RegFlags, print};
use crate::target::{Opcode, SubIdx};

pub fn check(rules: &mut Rules) -> Checked {
    check_prefixes(rules.programs[1].function)?;
    check_bundles(rules)?;
    check_strides(rules)?;
    check_tiles(rules)
}

fn check_strides(rules: &mut Rules) -> Checked {
    for side in Side::BOTH {
        let program = &rules.programs[side];
        for (inst, input, bytes) in &program.strides {
            let mut rest = program.spans(input).first().copied().zip(input.read_at());
            let (mut wanted, mut is_right) = (Value::Constant(*bytes), rest.is_some());
            while let Some((span, at)) = rest.filter(|(span, _)| is_right && span.len > 0) {
                let (value, len) = rules.histories[side].trace(Source::of(span, at));
                is_right = value == wanted;
                (rest, wanted) = (Some((span.skip(len.min(span.len)), at)), wanted.skip(len));
            }
            if !is_right {
                let finding = Finding::new(format!("the rows in a spill slot are not known to be {bytes} bytes apart"));
                return finding.at(side, program.function, *inst).undecided();
            }
        }
    }
    Ok(())
}

fn check_prefixes(after: &Function) -> Checked {
    let awkward = after.target.awkward_registers();
    if !after.all_regs().any(|operand| operand.reg.phys().is_some_and(|reg| awkward.contains(&reg))) {
        return Ok(());
    }
    for inst in after
        .all_insts()
        .filter(|&inst| after[inst].opcode == Opcode::COPY || !after.target.is_shared(after[inst].opcode))
    {
        let mut explicit = after.regs(inst).filter(|operand| !operand.is_implicit());
        let Some(operand) = explicit.find(|operand| operand.reg.phys().is_some_and(|reg| awkward.contains(&reg)))
        else {
            continue;
        };
        let mut view = after.view(inst);
        view.args.truncate(after.explicit_count(inst));
        if after.target.excludes_awkward_registers(&view) {
            let name = print::reg(after, operand.reg, operand.sub);
            let reason =
                format!("{name} cannot be encoded in an instruction that needs a prefix for its other operands");
            return Finding::new(reason).at(Side::After, after, inst).wrong();
        }
    }
    Ok(())
}

struct Bundle {
    head: InstId,
    operations: usize,
    moves: usize,
}

/// Nothing may come between the operations of a bundle, and llc emits no code for a move that is added to one.
fn check_bundles(rules: &Rules) -> Checked {
    let functions = rules.programs.each_ref().map(|program| program.function);
    let has_bundles = |function: &&Function| function.all_insts().any(|inst| function[inst].is_inside_bundle());
    if !functions.iter().any(has_bundles) {
        return Ok(());
    }
    for node in 0..rules.graph.nodes.len() as NodeId {
        let [old, new] = Side::BOTH.map(|side| bundles(rules, side, node));
        let moves = |all: &[Bundle]| all.iter().map(|bundle| bundle.moves).sum::<usize>();
        if let Some(bundle) = new.iter().find(|bundle| bundle.moves > 0).filter(|_| moves(&new) > moves(&old)) {
            return Finding::new("a move is put inside a bundle").at(Side::After, functions[1], bundle.head).wrong();
        }
        for bundle in new.iter() {
            check_early_clobbers(functions[1], bundle.head)?;
        }
        let [old, mut new] = [old, new].map(|all| all.into_iter().filter(|bundle| bundle.operations > 1));
        for bundle in old {
            if new.next().is_none_or(|other| other.operations != bundle.operations) {
                let finding = Finding::new("a bundle has lost or gained an instruction");
                return finding.at(Side::Before, functions[0], bundle.head).wrong();
            }
        }
        if let Some(bundle) = new.next() {
            return Finding::new("a bundle is added").at(Side::After, functions[1], bundle.head).undecided();
        }
    }
    Ok(())
}

/// A bundle may be run again after a fault, so its header can ask that a result leaves all its inputs alone.
fn check_early_clobbers(after: &Function, head: InstId) -> Checked {
    let early = after.regs(head).filter(|def| after[head].opcode == Opcode::BUNDLE && def.is(RegFlags::EARLY_CLOBBER));
    for def in early.filter_map(|def| def.reg.phys()) {
        let mut inputs = after.regs(head).filter(|input| input.reads() && input.tied_to().is_none());
        if inputs.any(|input| input.reg.phys().is_some_and(|reg| after.target.overlap(reg, def))) {
            let name = print::reg(after, def, SubIdx::NONE);
            let finding = Finding::new(format!("the early-clobber result {name} overlaps an input of its bundle"));
            return finding.at(Side::After, after, head).wrong();
        }
    }
    Ok(())
}

fn bundles(rules: &Rules, side: Side, node: NodeId) -> Vec<Bundle> {
    let (program, function) = (&rules.programs[side], rules.programs[side].function);
    let operations: FxHashSet<InstId> = program.ops_in(node).map(|op| program.op(op).inst).collect();
    let blocks = rules.graph.nodes[node as usize].steps[side].iter();
    let heads =
        blocks.filter_map(|step| if let Step::Enter(block) = *step { Some(function.heads(block)) } else { None });
    let describe = |head: InstId| {
        let emits = |&inst: &InstId| {
            let opcode = function[inst].opcode;
            !opcode.is_unindexed() && !matches!(opcode, Opcode::BUNDLE | Opcode::KILL | Opcode::IMPLICIT_DEF)
        };
        let count = function.bundle(head).filter(|inst| operations.contains(inst)).count();
        let moves = function.bundle(head).filter(|inst| emits(inst) && !operations.contains(inst)).count();
        // Copies that are bundled only with one another must be unpacked when they get their registers.
        let is_virtual =
            function.bundle(head).any(|inst| function.regs(inst).any(|operand| operand.reg.virt().is_some()));
        (count > 0 || side == Side::Before || !is_virtual).then_some(Bundle { head, operations: count, moves })
    };
    heads
        .flatten()
        .filter(|&head| function[head].flags.contains(InstFlags::BUNDLED_WITH_NEXT))
        .filter_map(describe)
        .collect()
}

/// A configuration gives each tile register one shape, so all the values that a register holds must have that one.
fn check_tiles(rules: &mut Rules) -> Checked {
    let after = &rules.programs[1];
    let (function, target) = (after.function, &after.function.target);
    let Some(tiles) = target.tiles() else { return Ok(()) };
    let cells = target.members(tiles.class).iter().map(|&tile| Span::of(&target.pieces(tile)[0]));
    let mut shapes: FxHashMap<Cell, Vec<(Moment, [Value; 2])>> = FxHashMap::default();
    for span in cells {
        for at in rules.histories[1].writes_of(span.cell).to_vec() {
            let Some(shape) = shape_at(rules, span, at) else { continue };
            let earlier = shapes.entry(span.cell).or_default();
            if let Some(&(other, known)) = earlier.last().filter(|(_, known)| *known != shape) {
                let is_reconfigured =
                    after.ops.iter().any(|op| op.opcode == tiles.configure && (other..at).contains(&op.at));
                // Without optimization, each stretch of code gets a configuration of its own.
                if !(is_reconfigured && function.optnone) {
                    return clash(
                        after,
                        span.cell,
                        [other, at],
                        !is_reconfigured && surely_differ(after, known, shape),
                    );
                }
            }
            earlier.push((at, shape));
        }
    }
    Ok(())
}

fn surely_differ(after: &Program, a: [Value; 2], b: [Value; 2]) -> bool {
    // A join, or what is computed again, may be an earlier value under another name.
    let is_own =
        |value: Value| value.join().is_none() && producer(after, value).is_none_or(|(_, op)| op.kind != Kind::Mobile);
    a.into_iter().zip(b).any(|(a, b)| a != b && is_own(a) && is_own(b))
}

fn clash(after: &Program, tile: Cell, writes: [Moment; 2], is_sure: bool) -> Checked {
    let verb = if is_sure { "holds" } else { "may hold" };
    let mut finding = Finding::new(format!("{} {verb} tiles of two shapes", after.cells.name(tile)));
    for inst in writes.into_iter().filter_map(|write| after.write(write).inst) {
        finding = finding.at(Side::After, after.function, inst);
    }
    if is_sure { finding.wrong() } else { finding.undecided() }
}

/// The rows and columns of the tile that `span` holds at the moment `at`.
fn shape_at(rules: &mut Rules, span: Span, at: Moment) -> Option<[Value; 2]> {
    let (after, history) = (&rules.programs[1], &mut rules.histories[1]);
    let mut pending = vec![history.trace(Source::of(span, at)).0];
    let mut seen = FxHashSet::default();
    // Whatever reaches a join shares a register there, so any one of those values will do.
    let op = loop {
        let value = pending.pop()?;
        if let Some((_, op)) = producer(after, value) {
            break op;
        }
        if let Some(place) = value.join().filter(|_| seen.insert(value)) {
            let preds = rules.graph.dominance.preds[place.node as usize].iter();
            pending.extend(preds.map(|&pred| history.trace(value.on_edge(after.exits[pred as usize])).0));
        }
    };
    let [rows, columns] = after.function.target.tile_shape_operands(op.opcode)?.map(|index| {
        let input = after.inputs(op).get(index)?;
        Some(history.trace(Source::of(*after.spans(input).first()?, input.read_at()?)).0)
    });
    Some([rows?, columns?])
}
