//! What must hold of every case, with no oracle.

use crate::cases::examples;
use crate::generate::{RECIPES, cases};
use crate::runner::Case;

fn all_cases() -> impl Iterator<Item = Case> {
    let generated = RECIPES.into_iter().flat_map(|recipe| cases(recipe).take(60));
    examples().into_iter().map(|example| example.case).chain(generated)
}

#[test]
fn crlf_is_lf() {
    for case in all_cases() {
        let [checks, input] = [&case.checks, &case.input].map(|text| text.replace('\n', "\r\n"));
        assert_eq!(Case { checks, input, ..case.clone() }.run(), case.run(), "{case:?}");
    }
}

#[test]
fn an_untidy_check_file_gives_the_same_verdict() {
    let is_strict = |case: &Case| case.flags.iter().any(|flag| flag == "--strict-whitespace");
    for case in all_cases().filter(|case| !is_strict(case)) {
        let status = case.run().status;
        let text = &case.checks;
        for checks in [format!("\u{feff}{text}"), text.replace('\n', " \t\n"), text.trim_end().to_owned()] {
            let untidy = Case { checks, ..case.clone() };
            assert_eq!(untidy.run().status, status, "{untidy:?}");
        }
    }
}

#[test]
fn a_failure_names_lone_carriage_returns() {
    let outcome = Case::new("", "CHECK: a{{$}}", "a\rb\r").run();
    assert_eq!(outcome.status, 1);
    assert!(outcome.output.contains("lone carriage returns"));
}

/// Among other things, `-vv` turns off the shortcuts of DAG groups.
#[test]
fn reporting_does_not_change_the_verdict() {
    for case in all_cases() {
        let mut loud = case.clone();
        loud.flags.extend(["-vv", "--diff", "--color", "--dump-input=always"].map(String::from));
        assert_eq!(loud.run().status, case.run().status, "{case:?}");
    }
}

#[test]
fn lint_only_adds_failures() {
    for case in all_cases() {
        let mut linted = case.clone();
        linted.flags.push("--lint".to_owned());
        let linted = linted.run();
        let complains = linted.output.contains("warning: ") || linted.output.contains("error: ");
        assert!(linted.status == case.run().status || (linted.status != 0 && complains), "{case:?}");
    }
}
