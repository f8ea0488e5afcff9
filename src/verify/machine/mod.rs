//! The machine verifier.
//!
//! It accepts what llc accepts, and its messages open with llc's words. It works in stages, and a stage runs only
//! if those before it found nothing, so each may rely on them, as the passes rely on all.

mod call_frames;
mod findings;
mod flow;
mod forms;
mod intervals;
mod operands;
mod physical_reads;
mod ranges;
mod types;
mod virtual_reads;

use crate::analysis::live::LiveIntervals;
use crate::mir::{Diagnostic, Function, Properties, Sort};
use crate::target::Opcode;
pub use call_frames::call_frame_size;
pub(super) use findings::Fault;
use findings::Findings;

/// What is malformed in `function`, and in `intervals` as a description of it.
pub fn verify(function: &Function, intervals: Option<&LiveIntervals>) -> Vec<Diagnostic> {
    let mut findings = check_form(function);
    if findings.is_empty() {
        call_frames::check(function, &mut findings);
    }
    check_reads(function, intervals, findings)
}

/// What would keep passes from working on `function`. Its call frames need not pair up for that.
pub fn verify_input(function: &Function) -> Vec<Diagnostic> {
    check_reads(function, None, check_form(function))
}

fn check_reads<'f>(
    function: &'f Function,
    intervals: Option<&LiveIntervals>,
    mut findings: Findings<'f>,
) -> Vec<Diagnostic> {
    if findings.is_empty() && function.is(Properties::TRACKS_LIVENESS) {
        flow::check_live_ins(function, &mut findings);
        // An unknown register may hold any of the known ones.
        if !function.has_unknown(Sort::Register) {
            physical_reads::check(function, &mut findings);
        }
        virtual_reads::check(function, &mut findings);
    }
    if let Some(live) = intervals.filter(|_| findings.is_empty()) {
        intervals::check(function, live, &mut findings);
    }
    findings.into_diagnostics()
}

/// What is malformed in `function`, leaving aside whether the registers that it reads hold anything.
pub fn verify_form(function: &Function) -> Vec<Diagnostic> {
    check_form(function).into_diagnostics()
}

/// The first thing that [`verify_form`] finds.
pub(super) fn first_fault_of_form(function: &Function) -> Option<Fault> {
    check_form(function).into_first()
}

/// Whether the call frames of `function` pair up. Its edges must be well formed.
pub fn has_sound_call_frames(function: &Function) -> bool {
    let mut findings = Findings::new(function);
    call_frames::check(function, &mut findings);
    findings.is_empty()
}

fn check_form<'f>(function: &'f Function) -> Findings<'f> {
    let mut findings = Findings::new(function);
    let mut operands = operands::Checker::new(function);
    let has_types = function.vregs.iter().any(|info| info.ty.is_some());
    for inst in function.all_insts() {
        let earlier = findings.count();
        operands.check(inst, &mut findings);
        // The opcodes of a target have no forms, and no types.
        if findings.count() > earlier || !function.target.is_shared(function[inst].opcode) {
            continue;
        }
        forms::check(function, inst, &mut findings);
        if findings.count() == earlier && (has_types || function[inst].opcode != Opcode::COPY) {
            types::check(function, inst, &mut findings);
        }
    }
    if findings.is_empty() {
        flow::check(function, &mut findings);
    }
    findings
}

#[cfg(test)]
mod tests;
