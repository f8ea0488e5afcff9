//! The pseudos that set up and destroy a call's frame: on every path they alternate, and agree on the size.

use index_vec::{IndexVec, index_vec};

use super::findings::{Findings, Site};
use crate::mir::{BlockId, Function, InstId, Operand};
use crate::target::{Opcode, Props};

/// The size of the frame that is open, if one is.
type State = Option<i64>;

pub fn check(function: &Function, findings: &mut Findings) {
    let (Some(&entry), opcodes) = (function.layout.first(), function.target.call_frame_opcodes()) else { return };
    let mut at_start: IndexVec<BlockId, Option<State>> = index_vec![None; function.blocks.len()];
    at_start[entry] = Some(None);
    let mut pending = vec![(entry, None)];
    while let Some((block, state)) = pending.pop() {
        let earlier = findings.count();
        let state = walk(function, block, state, opcodes, findings);
        // What follows a fault would only repeat it.
        if findings.count() > earlier {
            continue;
        }
        for &successor in &function.blocks[block].succs {
            match at_start[successor] {
                None => pending.push((successor, *at_start[successor].insert(state))),
                Some(known) if known == state => {}
                Some(known) => {
                    findings
                        .report(Site::Block(successor), "The exit stack state of a predecessor is inconsistent.")
                        .note(format_args!("{block} brings {}, and another way in {}.", words(state), words(known)));
                }
            }
        }
    }
}

/// The size of the frame that `inst` sets up or destroys. Setting up counts what was pushed before it too.
pub fn call_frame_size(function: &Function, inst: InstId, sets_up: bool) -> i64 {
    let sizes = function.ops(inst).iter().take(1 + usize::from(sets_up)).filter_map(Operand::as_imm);
    sizes.fold(0, i64::wrapping_add)
}

/// Returns the state at the end of `block`.
fn walk(
    function: &Function,
    block: BlockId,
    mut state: State,
    [setup, destroy]: [Opcode; 2],
    findings: &mut Findings,
) -> State {
    let declared = function.blocks[block].call_frame_size;
    if i64::from(declared) != state.unwrap_or(0) {
        findings
            .report(Site::Block(block), "Call frame size on entry does not match value computed from predecessor")
            .note(format_args!("Its call-frame-size is {declared}, and it is entered with {}.", words(state)));
    }
    for inst in function.insts(block) {
        let opcode = function[inst].opcode;
        if opcode == setup && state.replace(call_frame_size(function, inst, true)).is_some() {
            findings.report(Site::Inst(inst), "FrameSetup is after another FrameSetup");
        } else if opcode == destroy {
            match (state.take(), call_frame_size(function, inst, false)) {
                (None, _) => _ = findings.report(Site::Inst(inst), "FrameDestroy is not after a FrameSetup"),
                (Some(opened), closed) if opened != closed => {
                    findings
                        .report(Site::Inst(inst), "FrameDestroy <n> is after FrameSetup <m>")
                        .note(format_args!("FrameDestroy <{closed}> is after FrameSetup <{opened}>."));
                }
                _ => {}
            }
        }
    }
    let returns = |last: InstId| function.bundle_is(function.bundle_head(last), Props::RETURN);
    if state.is_some() && function.insts_rev(block).next().is_some_and(returns) {
        findings.report(Site::Block(block), "A return block ends with a FrameSetup.");
    }
    state
}

fn words(state: State) -> String {
    state.map_or("no open frame".to_string(), |size| format!("an open frame of {size} bytes"))
}
