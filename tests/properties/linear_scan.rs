//! `linear-scan` goes from SSA form to valid code that computes the same values, with few registers or many.

use crate::generator::Form;
use crate::sample::{self, Sample, read};

const PASSES: &[&str] = &["linear-scan"];

fn stress(registers: usize) -> [String; 1] {
    [format!("-stress-regalloc={registers}")]
}

fn for_each(name: &str, property: impl Fn(&Sample)) {
    sample::for_each(name, |sample| {
        if sample.form == Form::Ssa {
            property(sample);
        }
    });
}

#[test]
fn the_scan_is_proved() {
    for_each("scan", |sample| {
        for registers in [0, sample.machine.fewest_registers + 2, sample.machine.fewest_registers] {
            let output = sample.transform(&sample.file, PASSES, &stress(registers));
            assert!(!read(&output).contains("noVRegs:         false"), "{output:?} has virtual registers");
            sample.prove(&sample.file, &output);
        }
    });
}

#[test]
fn any_decisions_of_the_scan_may_be_refused() {
    for_each("scan-refusals", |sample| {
        sample.prove_under_refusals(&sample.file, PASSES, &stress(sample.machine.fewest_registers));
    });
}

#[test]
fn the_scan_does_not_depend_on_threads() {
    for_each("scan-threads", |sample| {
        sample.compare_threads(&sample.file, PASSES, &stress(sample.machine.fewest_registers));
    });
}
