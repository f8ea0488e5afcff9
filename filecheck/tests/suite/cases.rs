//! Runs the examples in `tests/cases/`. Each line of an example starts with a sign:
//!
//! | sign | the rest of the line is |
//! | --- | --- |
//! | `#` | the example's name; with `(ours)` at its end if LLVM behaves otherwise |
//! | `$`, `%` | the flags; the value of `FILECHECK_OPTS` |
//! | `:`, `<` | a line of the check file; a line of the input |
//! | `>` | text that the output holds, after that of the `>` before |
//! | `\|` | a whole line of the output; consecutive ones are consecutive there |
//! | `!` | text that the output does not hold |
//! | `=` | the exit status, if it is not 0 |
//!
//! An example that passes and expects no output must print none. `<TAB>` is a tab, `<BOM>` a
//! byte-order mark, and `<END>` nothing, to show trailing blanks.

use std::fs;
use std::path::Path;

use crate::runner::{Case, Outcome, llvm_filecheck};

#[derive(Default)]
pub struct Example {
    pub name: String,
    pub case: Case,
    status: u8,
    expected: Vec<String>,
    absent: Vec<String>,
}

impl Example {
    fn parse(text: &str) -> Self {
        let (mut example, mut previous) = (Self::default(), "");
        for line in text.lines() {
            let (sign, rest) = (&line[..1], line.get(2..).unwrap_or_default());
            let rest = rest.replace("<TAB>", "\t").replace("<END>", "");
            let rest = rest.replace("<BOM>", "\u{feff}");
            match sign {
                "#" => example.name = rest,
                "$" => example.case.flags = shlex::split(&rest).unwrap(),
                "%" => example.case.variable = rest,
                ":" => example.case.checks += &(rest + "\n"),
                "<" => example.case.input += &(rest + "\n"),
                ">" => example.expected.push(rest),
                "|" if previous == "|" => *example.expected.last_mut().unwrap() += &(rest + "\n"),
                "|" => example.expected.push(format!("\n{rest}\n")),
                "!" => example.absent.push(rest),
                "=" => example.status = rest.parse().unwrap(),
                _ => panic!("unknown sign in {line:?}"),
            }
            previous = sign;
        }
        example
    }

    fn verify(&self, outcome: &Outcome) {
        let output = format!("\n{}\n", outcome.output);
        let context = format!("in '{}', whose output is:{output}", self.name);
        assert_eq!(outcome.status, self.status, "{context}");
        let mut rest = output.as_str();
        for text in &self.expected {
            let at = rest.find(text).unwrap_or_else(|| panic!("{text:?} is missing {context}"));
            rest = &rest[at + text.trim_end_matches('\n').len()..];
        }
        for text in &self.absent {
            assert!(!output.contains(text), "{text:?} is {context}");
        }
        let is_silent = self.status == 0 && self.expected.is_empty();
        assert!(!is_silent || outcome.output.is_empty(), "silence is expected {context}");
    }
}

pub fn examples() -> Vec<Example> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap();
    let texts: Vec<_> = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(!texts.is_empty());
    texts.iter().flat_map(|text| text.split("\n\n")).map(Example::parse).collect()
}

#[test]
fn examples_hold() {
    examples().iter().for_each(|example| example.verify(&example.case.run()));
}

#[test]
fn examples_hold_for_llvm() {
    let Some(llvm) = llvm_filecheck("cases::examples_hold_for_llvm") else {
        return;
    };
    for example in examples().iter().filter(|example| !example.name.ends_with("(ours)")) {
        example.verify(&example.case.run_llvm(&llvm).expect(&example.name));
    }
}
