//! A function's blocks.

use super::inst::Printer;
use super::text::{Separator, Text};
use crate::ir::names;
use crate::mir::{Block, BlockFlags, BlockId, Function, InstFlags, Probability, Sort};
use crate::target::Lanes;

pub fn print(function: &Function, simplify: bool, out: &mut Text) {
    let mut printer = Printer::for_file(function, out);
    for (position, &id) in function.layout.iter().enumerate() {
        let block = &function.blocks[id];
        if position > 0 {
            printer.out.push("  \n");
        }
        label(function, id, printer.out.push("  "));
        let with_weights = !simplify || !has_even_weights(block);
        let is_evident = || function.evident_successors(id, function.layout.get(position + 1).copied()) == block.succs;
        // Only llc knows whether such a block falls through.
        let ends_unknown = || {
            function.has_unknown(Sort::Opcode)
                && function
                    .insts_rev(id)
                    .find(|&inst| !function[inst].opcode.is_debug())
                    .is_some_and(|last| function.is_unknown(last))
        };
        let with_successors = with_weights && !block.succs.is_empty() || !is_evident() || ends_unknown();
        if with_successors {
            successors(block, with_weights, printer.out.push("    "));
            printer.out.push("\n");
        }
        if !block.live_ins.is_empty() {
            live_ins(function, block, printer.out.push("    "));
        }
        if (with_successors || !block.live_ins.is_empty()) && block.first().is_some() {
            printer.out.push("  \n");
        }
        for inst in function.insts(id) {
            let data = &function[inst];
            if data.is_inside_bundle() {
                printer.out.push("  ");
            }
            printer.out.push("    ");
            printer.inst(inst);
            match data.is_bundled() {
                true => printer.out.push(bundle_ending(data.flags, "\n    }\n")),
                false => printer.out.push("\n"),
            };
        }
    }
}

/// What ends the line of an instruction. `closing` ends the last of a bundle.
pub fn bundle_ending(flags: InstFlags, closing: &'static str) -> &'static str {
    match (flags.contains(InstFlags::BUNDLED_WITH_PREVIOUS), flags.contains(InstFlags::BUNDLED_WITH_NEXT)) {
        (false, true) => " {\n",
        (true, false) => closing,
        _ => "\n",
    }
}

fn has_even_weights(block: &Block) -> bool {
    let mut weights = block.probabilities.clone();
    Probability::normalize(&mut weights);
    weights.windows(2).all(|pair| pair[0] == pair[1])
}

/// A name that a label cannot hold goes into the parentheses, where it can be quoted.
pub fn label(function: &Function, id: BlockId, out: &mut Text) {
    let block = &function.blocks[id];
    out.push("bb.").number(id.raw());
    let mut separator = Separator(" (", ", ");
    let name = names::decode(&block.ir_block);
    if !name.is_empty() && !names::is_number(&block.ir_block) && names::fits_in_label(&name) {
        out.push(".").push(name);
    } else if !name.is_empty() {
        out.push(separator.next()).push("%ir-block.").push(&*block.ir_block);
    }
    for (flag, word) in BlockFlags::WORDS {
        if block.flags.contains(flag) && (flag != BlockFlags::SCOPE_ENTRY || function.syntax.has_notes_of_22()) {
            out.push(separator.next()).push(word);
        }
        if flag == BlockFlags::ADDRESS_TAKEN && !block.ir_address_taken.is_empty() {
            out.push(separator.next()).push("ir-block-address-taken %ir-block.").push(&*block.ir_address_taken);
        }
    }
    if block.alignment > 1 {
        out.push(separator.next()).push("align ").number(block.alignment);
    }
    if !block.section.is_empty() {
        out.push(separator.next()).push(&*block.section);
    }
    if block.call_frame_size != 0 {
        out.push(separator.next()).push("call-frame-size ").number(block.call_frame_size);
    }
    out.push(if separator.next() == ", " { "):\n" } else { ":\n" });
}

pub fn successors(block: &Block, with_weights: bool, out: &mut Text) {
    out.push("successors:");
    for (position, (successor, probability)) in block.succs.iter().zip(&block.probabilities).enumerate() {
        out.comma(position > 0);
        out.push("%bb.").number(successor.raw());
        if with_weights {
            out.push("(").hex32(probability.0).push(")");
        }
    }
}

pub fn live_ins(function: &Function, block: &Block, out: &mut Text) {
    out.push("liveins:");
    for (position, &(reg, lanes)) in block.live_ins.iter().enumerate() {
        out.comma(position > 0);
        out.push("$").name(function.target.reg_names(), reg.0.into(), || function.reg_name(reg));
        if lanes != Lanes::ALL {
            out.push(":0x").show(lanes);
        }
    }
    out.push("\n");
}
