//! `rac verify` proves no function whose result has been damaged.
//!
//! Every generated function returns its first argument, so each damage here is sure to change what it computes.

use std::fs;

use crate::generator::Machine;
use crate::passes::pipeline;
use crate::sample::{self, read};

/// Changes the lines of one function.
type Damage = fn(&Machine, &mut Vec<String>);

/// The line that copies the first argument from its register.
fn arrival(machine: &Machine, lines: &[String]) -> usize {
    let is_arrival = |line: &String| line.contains(" = COPY ") && line.ends_with(machine.arguments[0].0);
    lines.iter().position(is_arrival).unwrap()
}

/// The line that copies the result to its register, in the last block that returns.
fn departure(machine: &Machine, lines: &[String]) -> usize {
    lines.iter().rposition(|line| line.trim_start().starts_with(&format!("{} = COPY ", machine.result))).unwrap()
}

/// Has the instruction give a constant.
fn make_constant(machine: &Machine, line: &str) -> String {
    let constant = machine.class(machine.arguments[0].1).source.replace("{imm}", "3");
    format!("{} = {constant}", line.split_once(" = ").unwrap().0)
}

const DAMAGES: [(&str, Damage); 4] = [
    ("takes another argument", |machine, lines| {
        let at = arrival(machine, lines);
        lines[at] = lines[at].replace("killed ", "").replace(machine.arguments[0].0, machine.arguments[1].0);
    }),
    ("overwrites the argument", |machine, lines| {
        let at = arrival(machine, lines);
        lines.insert(at + 1, make_constant(machine, &lines[at]));
    }),
    ("returns a constant", |machine, lines| {
        let at = departure(machine, lines);
        lines[at] = make_constant(machine, &lines[at]);
    }),
    ("returns another register", |machine, lines| {
        let at = departure(machine, lines);
        lines[at] = format!("    {} = COPY {}", machine.result, machine.arguments[1].0);
    }),
];

#[test]
fn damaged_results_are_rejected() {
    sample::for_each("damage", |sample| {
        let result = read(&sample.transform(&sample.file, &pipeline(sample), &[]));
        let (head, functions) = result.split_once("\nname:").unwrap();
        let mut called_wrong = 0;
        for (name, damage) in DAMAGES {
            let damage_function = |function: &str| {
                let mut lines: Vec<_> = function.split('\n').map(str::to_string).collect();
                damage(sample.machine, &mut lines);
                format!("\nname:{}", lines.join("\n"))
            };
            let file = sample.new_file();
            fs::write(
                &file,
                functions.split("\nname:").map(damage_function).fold(head.to_string(), |all, it| all + &it),
            )
            .unwrap();
            let ([proved, wrong, _], report) = sample.verdicts(&sample.file, &file);
            assert!(proved == 0, "each function {name}, but {proved} are proved: {report}");
            called_wrong += wrong;
        }
        // An opcode that the function did not have may leave it undecided. The other two damages bring none.
        assert!(called_wrong >= 2 * sample.functions, "only {called_wrong} damaged functions are called wrong");
    });
}
