//! `linear-scan` goes from SSA form to valid code that computes the same values, with few registers or many.

use crate::generator::Form;
use crate::sample::{self, Sample, read, run};

/// Zero is no limit. The others are few enough to spill most values, and enough for every instruction.
fn register_limits(sample: &Sample) -> [usize; 3] {
    if sample.machine.name == "x86" { [0, 7, 4] } else { [0, 12, 7] }
}

fn for_each_limit(name: &str, property: impl Fn(&Sample, &str)) {
    sample::for_each(name, |sample| {
        for limit in register_limits(sample).into_iter().filter(|_| sample.form == Form::Ssa) {
            property(sample, &format!("-stress-regalloc={limit}"));
        }
    });
}

#[test]
fn the_allocation_is_proved() {
    for_each_limit("linear-scan", |sample, limit| {
        let allocated = sample.transform(&sample.file, &["linear-scan"], &[limit.to_string()]);
        let text = read(&allocated);
        assert_eq!(text.matches("\nnoVRegs:         true").count(), sample.functions);
        assert!(limit.ends_with("=0") || text.contains("spill-slot"), "{limit} spills nothing");
        sample.prove(&sample.file, &allocated);
    });
}

#[test]
fn any_decisions_may_be_refused() {
    for_each_limit("linear-scan-refusals", |sample, limit| {
        let mut traced = sample.rac(&[]);
        traced.args(["-debug-only=regalloc", "-run-pass=linear-scan", limit]).arg(&sample.file);
        for mut flags in sample::refusals(sample, &run(&mut traced).stderr) {
            flags.push(limit.to_string());
            sample.prove(&sample.file, &sample.transform(&sample.file, &["linear-scan"], &flags));
        }
    });
}
