//! The one table that names the passes. `order.rs` has their places in the pipeline.

use super::{Context, late};
use crate::mir::{Diagnostic, Function};

type Run = fn(&mut Function, &mut Context) -> Result<(), Diagnostic>;

pub struct Pass {
    /// As `llc -run-pass` knows it.
    pub name: &'static str,
    /// As `llc -passes` knows it.
    new_names: &'static [&'static str],
    /// As llc calls it in dumps and timings. `-print-after` prints it.
    pub title: &'static str,
    pub run: Run,
    /// Whether `Context::intervals` is still right after it.
    pub keeps_intervals: bool,
    /// Whether `-verify-regalloc` proves its result equivalent to its input.
    pub is_proved: bool,
}

pub const PASSES: &[Pass] = &[
    Pass {
        name: "split-vectors",
        new_names: &[],
        title: "Split Wide Vectors",
        run: super::split_vectors::run,
        keeps_intervals: false,
        is_proved: false,
    },
    Pass {
        name: "lower-inline-asm",
        new_names: &[],
        title: "Lower Inline Asm Constraints",
        run: super::lower_inline_asm::run,
        keeps_intervals: false,
        is_proved: false,
    },
    Pass {
        name: "detect-dead-lanes",
        new_names: &[],
        title: "Detect Dead Lanes",
        run: super::dead_lanes::run,
        keeps_intervals: false,
        is_proved: false,
    },
    Pass {
        name: "init-undef",
        new_names: &[],
        title: "Init Undef Pass",
        run: super::init_undef::run,
        keeps_intervals: false,
        is_proved: false,
    },
    Pass {
        name: "processimpdefs",
        new_names: &["process-imp-defs"],
        title: "Process Implicit Definitions",
        run: super::implicit_defs::run,
        keeps_intervals: false,
        is_proved: false,
    },
    Pass {
        name: "unreachable-mbb-elimination",
        new_names: &[],
        title: "Remove unreachable machine basic blocks",
        run: super::ssa::unreachable::run,
        keeps_intervals: false,
        is_proved: false,
    },
    Pass {
        name: "livevars",
        new_names: &["require<live-vars>"],
        title: "Live Variable Analysis",
        run: super::ssa::live_variables::run,
        keeps_intervals: false,
        is_proved: false,
    },
    Pass {
        name: "machine-loops",
        new_names: &["require<machine-loops>"],
        title: "Machine Natural Loop Construction",
        run: |_, context| {
            context.has_loops = true;
            Ok(())
        },
        keeps_intervals: true,
        is_proved: false,
    },
    Pass {
        name: "phi-node-elimination",
        new_names: &[],
        title: "Eliminate PHI nodes for register allocation",
        run: super::ssa::phis::run,
        keeps_intervals: false,
        is_proved: true,
    },
    Pass {
        name: "twoaddressinstruction",
        new_names: &["two-address-instruction"],
        title: "Two-Address instruction pass",
        run: super::ssa::two_address::run,
        keeps_intervals: false,
        is_proved: true,
    },
    Pass {
        name: "register-coalescer",
        new_names: &["simple-register-coalescing"],
        title: "Register Coalescer",
        run: super::coalescer::run,
        keeps_intervals: true,
        is_proved: true,
    },
    Pass {
        name: "liveintervals",
        new_names: &["require<live-intervals>"],
        title: "Live Interval Analysis",
        run: |function, context| context.take_intervals(function).map(|intervals| context.intervals = Some(intervals)),
        keeps_intervals: true,
        is_proved: false,
    },
    Pass {
        name: "rename-independent-subregs",
        new_names: &[],
        title: "Rename Disconnected Subregister Components",
        run: super::independent_subregs::run,
        keeps_intervals: true,
        is_proved: false,
    },
    late("machine-cp", &[], "Machine Copy Propagation Pass", late::copies::run),
    late("postra-machine-sink", &[], "PostRA Machine Sink", late::copies::sink::run),
    late("shrink-wrap", &[], "Shrink Wrapping analysis", late::frame::shrink_wrap::run),
    late("prologepilog", &["prolog-epilog"], "Prologue/Epilogue Insertion & Frame Finalization", late::frame::run),
    late("branch-folder", &[], "Control Flow Optimizer", late::flow::fold::run),
    late("tailduplication", &[], "Tail Duplication", late::flow::duplicate::run),
    late("postrapseudos", &["post-ra-pseudos"], "Post-RA pseudo instruction expansion pass", late::pseudos::run_early),
    late("x86-expand-pseudo", &["x86-pseudo"], "X86 pseudo instruction expansion pass", late::pseudos::run_late),
    late("block-placement", &[], "Branch Probability Basic Block Placement", late::flow::placement::run),
    late("x86-indirect-branch-tracking", &[], "X86 Indirect Branch Tracking", late::landing_marks::run),
    late("x86-issue-vzero-upper", &[], "X86 vzeroupper inserter", late::upper_halves::run),
    late("cfi-instr-inserter", &[], "Check CFA info and insert CFI instructions if needed", late::unwind::run),
    Pass {
        name: "regallocfast",
        new_names: &[],
        title: "Fast Register Allocator",
        run: super::fast::run,
        keeps_intervals: false,
        is_proved: true,
    },
    Pass {
        name: "linear-scan",
        new_names: &[],
        title: "Linear Scan Register Allocator",
        run: super::linear_scan::run,
        keeps_intervals: false,
        is_proved: true,
    },
    Pass {
        name: "stack-slot-coloring",
        new_names: &[],
        title: "Stack Slot Coloring",
        run: super::stack_slots::run,
        keeps_intervals: false,
        is_proved: true,
    },
    Pass {
        name: "greedy",
        new_names: &["greedy<all>"],
        title: "Greedy Register Allocator",
        run: super::greedy::run,
        keeps_intervals: true,
        is_proved: true,
    },
    Pass {
        name: "virtregrewriter",
        new_names: &["virt-reg-rewriter"],
        title: "Virtual Register Rewriter",
        run: super::rewriter::run,
        keeps_intervals: false,
        is_proved: true,
    },
    Pass {
        name: "print<live-intervals>",
        new_names: &[],
        title: "Print live intervals",
        run: print_intervals,
        keeps_intervals: true,
        is_proved: false,
    },
    Pass {
        name: "print<slot-indexes>",
        new_names: &[],
        title: "Print slot indexes",
        run: print_slot_indexes,
        keeps_intervals: true,
        is_proved: false,
    },
    Pass {
        name: "machineverifier",
        new_names: &["verify"],
        title: "Verify generated machine code",
        run: |function, context| {
            context.errors = crate::verify::machine::verify(function, context.intervals.as_ref());
            Ok(())
        },
        keeps_intervals: true,
        is_proved: false,
    },
];

/// A pass that runs after allocation.
const fn late(name: &'static str, new_names: &'static [&'static str], title: &'static str, run: Run) -> Pass {
    Pass { name, new_names, title, run, keeps_intervals: false, is_proved: false }
}

impl Pass {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.new_names.iter().copied())
    }

    pub fn named(name: &str) -> Option<&'static Pass> {
        PASSES.iter().find(|pass| pass.names().any(|known| known == name))
    }
}

fn print_intervals(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut intervals = context.take_intervals(function)?;
    context.log += &format!("Live intervals for machine function: {}:\n{}", function.name, intervals.dump(function));
    context.intervals = Some(intervals);
    Ok(())
}

fn print_slot_indexes(function: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let listing = crate::analysis::SlotIndexes::new(function)?.listing(function);
    context.log += &format!("Slot indexes in machine function: {}\n{listing}", function.name);
    Ok(())
}
