//! `--show-suites`, `--show-tests` and `--show-used-features`.

use std::collections::{BTreeMap, BTreeSet};

use crate::discovery::Test;
use crate::options::Options;
use crate::test_file::{self, Directives};

/// The text that the options ask for in the place of a run, if any.
pub fn listing(tests: &[Test], options: &Options) -> Option<String> {
    let mut text = String::new();
    if options.show_suites {
        text += &suites(tests);
    }
    if options.show_tests {
        text += "-- Available Tests --\n";
        text.extend(tests.iter().map(|test| format!("  {}\n", test.name)));
    }
    if options.show_used_features {
        text += &used_features(tests);
    }
    (!text.is_empty()).then_some(text)
}

fn suites(tests: &[Test]) -> String {
    let mut suites = BTreeMap::new();
    for suite in tests.iter().map(|test| &test.suite) {
        suites.entry((&suite.name, &suite.home)).or_insert((suite, 0)).1 += 1;
    }
    let mut text = String::from("-- Test Suites --\n");
    for (suite, count) in suites.into_values() {
        let features: Vec<_> = suite.config.features.iter().map(String::as_str).collect();
        let substitutions = suite.config.substitutions.iter();
        let substitutions = substitutions.map(|it| format!("{} => {}", it.key, test_file::quote_protected(&it.value)));
        let mut substitutions: Vec<_> = substitutions.collect();
        substitutions.sort();
        text += &format!("  {} - {count} tests\n", suite.name);
        text += &format!("    Source Root: {}\n", suite.source_root.display());
        text += &format!("    Exec Root  : {}\n", suite.exec_root.display());
        text += &format!("    Available Features: {}\n", features.join(" "));
        text += &format!("    Available Substitutions: {}\n", substitutions.join(&format!("\n{:29}", "")));
    }
    text
}

fn used_features(tests: &[Test]) -> String {
    let mut names = BTreeSet::new();
    for directives in tests.iter().filter_map(|test| Directives::read(test).ok()) {
        let features = directives.conditions().flat_map(|condition| condition.features());
        names.extend(features.map(|feature| feature.name.clone()));
    }
    Vec::from_iter(names).join(" ") + "\n"
}
