//! The one table that names the passes. `order.rs` has their places in the pipeline.

use crate::backend;
use crate::mir::{Diagnostic, Function};
use crate::pass::{Context, Pass, Traits};
use crate::passes;
use crate::regalloc;

pub const PASSES: &[Pass] = &[
    Pass::new("split-vectors", "Split Wide Vectors", &passes::split_vectors::run),
    Pass::new("lower-inline-asm", "Lower Inline Asm Constraints", &passes::lower_inline_asm::run)
        .is(Traits::TAKES_CONSTRAINT_STRINGS),
    Pass::new("detect-dead-lanes", "Detect Dead Lanes", &passes::dead_lanes::run),
    Pass::new("init-undef", "Init Undef Pass", &passes::init_undef::run),
    Pass::new("processimpdefs", "Process Implicit Definitions", &passes::implicit_defs::run)
        .also_named(&["process-imp-defs"]),
    Pass::new(
        "unreachable-mbb-elimination",
        "Remove unreachable machine basic blocks",
        &regalloc::ssa::unreachable::run,
    ),
    Pass::new("livevars", "Live Variable Analysis", &regalloc::ssa::live_variables::run)
        .also_named(&["require<live-vars>"]),
    Pass::new("machine-loops", "Machine Natural Loop Construction", &|_, context| {
        context.analyses.has_loops = true;
        Ok(())
    })
    .also_named(&["require<machine-loops>"])
    .is(Traits::KEEPS_INTERVALS),
    Pass::new("phi-node-elimination", "Eliminate PHI nodes for register allocation", &regalloc::ssa::phis::run)
        .is(Traits::PROVED),
    Pass::new("twoaddressinstruction", "Two-Address instruction pass", &regalloc::ssa::two_address::run)
        .also_named(&["two-address-instruction"])
        .is(Traits::PROVED),
    Pass::new("register-coalescer", "Register Coalescer", &regalloc::coalescer::run)
        .also_named(&["simple-register-coalescing"])
        .is(Traits::KEEPS_INTERVALS)
        .is(Traits::PROVED),
    Pass::new("liveintervals", "Live Interval Analysis", &|function, context| {
        context.take_intervals(function).map(|intervals| context.analyses.intervals = Some(intervals))
    })
    .also_named(&["require<live-intervals>"])
    .is(Traits::KEEPS_INTERVALS),
    Pass::new(
        "rename-independent-subregs",
        "Rename Disconnected Subregister Components",
        &passes::independent_subregs::run,
    )
    .is(Traits::KEEPS_INTERVALS),
    Pass::new("machine-cp", "Machine Copy Propagation Pass", &backend::copies::run),
    Pass::new("postra-machine-sink", "PostRA Machine Sink", &backend::copies::sink::run),
    Pass::new("shrink-wrap", "Shrink Wrapping analysis", &backend::frame::shrink_wrap::run),
    Pass::new("prologepilog", "Prologue/Epilogue Insertion & Frame Finalization", &backend::frame::run)
        .also_named(&["prolog-epilog"]),
    Pass::new("branch-folder", "Control Flow Optimizer", &backend::flow::fold::run),
    Pass::new("tailduplication", "Tail Duplication", &backend::flow::duplicate::run),
    Pass::new("postrapseudos", "Post-RA pseudo instruction expansion pass", &backend::pseudos::run_early)
        .also_named(&["post-ra-pseudos"]),
    Pass::new("x86-expand-pseudo", "X86 pseudo instruction expansion pass", &backend::pseudos::run_late)
        .also_named(&["x86-pseudo"]),
    Pass::new("block-placement", "Branch Probability Basic Block Placement", &backend::flow::placement::run),
    Pass::new("x86-indirect-branch-tracking", "X86 Indirect Branch Tracking", &backend::landing_marks::run),
    Pass::new("x86-issue-vzero-upper", "X86 vzeroupper inserter", &backend::upper_halves::run),
    Pass::new("cfi-instr-inserter", "Check CFA info and insert CFI instructions if needed", &backend::unwind::run),
    Pass::new("regallocfast", "Fast Register Allocator", &regalloc::fast::run)
        .is(Traits::ALLOCATES)
        .is(Traits::ONCE_FOR_ALL_KINDS)
        .is(Traits::PROVED)
        .is(Traits::ENDS_ALLOCATED),
    Pass::new("linear-scan", "Linear Scan Register Allocator", &regalloc::linear_scan::run)
        .is(Traits::ALLOCATES)
        .is(Traits::PROVED),
    Pass::new("stack-slot-coloring", "Stack Slot Coloring", &regalloc::stack_slots::run)
        .is(Traits::ONCE_FOR_ALL_KINDS)
        .is(Traits::PROVED),
    Pass::new("greedy", "Greedy Register Allocator", &regalloc::greedy::run)
        .is(Traits::ALLOCATES)
        .is(Traits::ONCE_FOR_ALL_KINDS)
        .also_named(&["greedy<all>"])
        .is(Traits::KEEPS_INTERVALS)
        .is(Traits::PROVED)
        .is(Traits::ASSIGNS),
    Pass::new("virtregrewriter", "Virtual Register Rewriter", &regalloc::rewriter::run)
        .is(Traits::ONCE_FOR_ALL_KINDS)
        .also_named(&["virt-reg-rewriter"])
        .is(Traits::PROVED)
        .is(Traits::ENDS_ALLOCATED),
    Pass::new("print<live-intervals>", "Print live intervals", &print_intervals).is(Traits::KEEPS_INTERVALS),
    Pass::new("print<slot-indexes>", "Print slot indexes", &print_slot_indexes).is(Traits::KEEPS_INTERVALS),
    Pass::new("machineverifier", "Verify generated machine code", &|function, context| {
        context.errors = crate::verify::machine::verify(function, context.analyses.intervals.as_ref());
        Ok(())
    })
    .also_named(&["verify"])
    .is(Traits::KEEPS_INTERVALS)
    .is(Traits::TAKES_CONSTRAINT_STRINGS),
];

pub fn has_pass(name: &str) -> bool {
    named(name).is_some()
}

pub(super) fn named(name: &str) -> Option<&'static Pass> {
    PASSES.iter().find(|pass| pass.answers_to(name))
}

fn print_intervals(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut intervals = context.take_intervals(function)?;
    context.decisions.log +=
        &format!("Live intervals for machine function: {}:\n{}", function.name, intervals.dump(function));
    context.analyses.intervals = Some(intervals);
    Ok(())
}

fn print_slot_indexes(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let listing = crate::analysis::SlotIndexes::new(function)?.listing(function);
    context.decisions.log += &format!("Slot indexes in machine function: {}\n{listing}", function.name);
    Ok(())
}
