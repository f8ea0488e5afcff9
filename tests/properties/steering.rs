//! Whatever `-assign` and `-spill` ask for is either done and proved, or refused with the reason.

use std::fs;

use regex::Regex;

use crate::generator::{self, Form};
use crate::sample::{self, read, report};

/// Some registers of each class that the generator draws. `#` is a number from 10 to 15.
const REGISTERS: &[(&str, &str)] = &[
    ("gr64", "r#"),
    ("gr32", "r#d"),
    ("gr16", "r#w"),
    ("gr8", "r#b"),
    ("vr128", "xmm#"),
    ("vgpr_32", "vgpr#"),
    ("vreg_64", "vgpr10_vgpr11"),
    ("sreg_32", "sgpr#"),
    ("sreg_64", "sgpr10_sgpr11"),
];

#[test]
fn steered_allocations_are_proved() {
    let def = Regex::new(r"(?m)^ +(?:undef )?%(\d+)(?:\.\w+)?:(\w+) = ").unwrap();
    sample::for_each("steering", |sample| {
        let allocators =
            if sample.form == Form::Ssa { &["linear-scan"][..] } else { &["regallocfast", "greedy,virtregrewriter"] };
        let mut obeyed = 0;
        for seed in sample.seed..sample.seed + sample.functions as u64 / 2 {
            let (text, mut dice) =
                (generator::function(sample.machine, sample.form, seed), fastrand::Rng::with_seed(seed));
            let name = text.lines().find_map(|line| line.strip_prefix("name: ")).unwrap();
            let mut values: Vec<[&str; 2]> = def.captures_iter(&text).map(|found| found.extract().1).collect();
            dice.shuffle(&mut values);
            let mut flags = Vec::new();
            for [value, class] in values.into_iter().take(3) {
                flags.push(match REGISTERS.iter().find(|(known, _)| *known == class && dice.bool()) {
                    Some((_, reg)) => {
                        format!("-assign={name}:%{value}={}", reg.replace('#', &dice.u8(10..16).to_string()))
                    }
                    None => format!("-spill={name}:%{value}"),
                });
            }
            let (input, output) = (sample.new_file(), sample.new_file());
            fs::write(&input, &text).unwrap();
            let mut command = sample.rac(&["-verify-machineinstrs"]);
            command.arg(format!("-run-pass={}", dice.choice(allocators).unwrap()));
            let done = command.args(&flags).arg(&input).arg("-o").arg(&output).output().unwrap();
            if done.status.success() {
                let (counts, verdicts) = sample.verdicts(&input, &output);
                assert_eq!(counts, [1, 0, 0], "{command:?}\n{verdicts}");
                assert!(read(&output).contains("spill-slot") || flags.iter().all(|flag| flag.starts_with("-assign")));
                obeyed += 1;
            } else {
                let said = String::from_utf8_lossy(&done.stderr);
                let is_explained = flags.iter().any(|flag| said.contains(&format!("error: {flag}: ")));
                assert!(is_explained && !said.contains("is wrong after"), "{}", report(&command, &done));
            }
        }
        assert!(obeyed >= sample.functions / 8, "only {obeyed} were obeyed");
    });
}
