//! A function in the form of LLVM's debug output, `# Machine code for function ...`.

use super::body;
use super::inst::Printer;
use super::text::{Separator, Text};
use crate::mir::{BlockId, Function, InstId, ObjectKind, Probability, Properties};
use crate::target::SubIdx;

const PROPERTY_NAMES: [(Properties, &str); 11] = [
    (Properties::IS_SSA, "IsSSA"),
    (Properties::NO_PHIS, "NoPHIs"),
    (Properties::TRACKS_LIVENESS, "TracksLiveness"),
    (Properties::NO_VREGS, "NoVRegs"),
    (Properties::FAILED_ISEL, "FailedISel"),
    (Properties::LEGALIZED, "Legalized"),
    (Properties::REG_BANK_SELECTED, "RegBankSelected"),
    (Properties::SELECTED, "Selected"),
    (Properties::TIES_REWRITTEN, "TiedOpsRewritten"),
    (Properties::FAILS_VERIFICATION, "FailsVerification"),
    (Properties::TRACKS_DEBUG_USER_VALUES, "TracksDebugUserValues"),
];

/// What a line of a listing can have in its margin.
#[derive(Clone, Copy)]
pub enum Label {
    Block(BlockId),
    Inst(InstId),
}

/// With `margin`, every line of code starts with what that returns, and a tab.
pub fn listing(function: &Function, margin: Option<&dyn Fn(Label) -> String>) -> String {
    let mut out = Text::default();
    preamble(function, &mut out);
    let mut printer = Printer::for_listing(function, &mut out);
    let margin =
        |label: Option<Label>| margin.map_or(String::new(), |margin| label.map_or(String::new(), margin) + "\t");
    for &id in &function.layout {
        body::label(function, id, printer.out.push("\n").push(margin(Some(Label::Block(id)))));
        block_lists(function, id, &margin(None), printer.out);
        for inst in function.insts(id) {
            printer.out.push(margin(Some(Label::Inst(inst)))).push(if function[inst].is_inside_bundle() {
                "    "
            } else {
                "  "
            });
            printer.inst(inst);
            printer.out.push(body::bundle_ending(function[inst].flags, "\n  }\n"));
        }
    }
    out.show(format_args!("\n# End machine code for function {}.\n\n", function.name));
    out.into_string()
}

fn preamble(function: &Function, out: &mut Text) {
    let properties: Vec<_> =
        PROPERTY_NAMES.iter().filter(|&&(property, _)| function.is(property)).map(|&(_, name)| name).collect();
    out.show(format_args!("# Machine code for function {}: {}\n", function.name, properties.join(", ")));
    let frame = &function.frame;
    let mut heading = Separator("Frame Objects:\n  fi#", "  fi#");
    for (object, index) in frame.fixed.iter().chain(&frame.objects).zip(-(frame.fixed.len() as i64)..) {
        out.push(heading.next()).number(index);
        match object.kind {
            ObjectKind::VariableSized => out.push(": variable sized"),
            _ => out.push(": size=").number(object.size),
        };
        out.push(", align=").number(object.alignment).push(if index < 0 { ", fixed\n" } else { "\n" });
    }
    if !function.live_ins.is_empty() {
        let mut separator = Separator("Function Live Ins: ", ", ");
        for &(reg, copy) in &function.live_ins {
            out.push(separator.next()).push(super::reg(function, reg, SubIdx::NONE));
            if let Some(copy) = &copy {
                out.push(" in ").show(copy);
            }
        }
        out.push("\n");
    }
}

fn block_lists(function: &Function, id: BlockId, margin: &str, out: &mut Text) {
    let block = &function.blocks[id];
    if !block.preds.is_empty() {
        let preds: Vec<_> = block.preds.iter().map(BlockId::to_string).collect();
        out.push(margin).push("; predecessors: ").push(preds.join(", ")).push("\n");
    }
    if !block.succs.is_empty() {
        body::successors(block, true, out.push(margin).push("  "));
        let mut separator = Separator("; ", ", ");
        for (successor, probability) in block.succs.iter().zip(&block.probabilities) {
            let percent =
                (f64::from(probability.0) / f64::from(Probability::ONE.0) * 10_000.0).round_ties_even() / 100.0;
            out.push(separator.next()).show(format_args!("{successor}({percent:.2}%)"));
        }
        out.push("\n");
    }
    if !block.live_ins.is_empty() && function.is(Properties::TRACKS_LIVENESS) {
        body::live_ins(function, block, out.push(margin).push("  "));
    } else if !block.preds.is_empty() || !block.succs.is_empty() {
        out.push("\n");
    }
}
