//! `--lint`: tests that check less than they seem to.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use regex::Regex;

use crate::discovery::Test;
use crate::error::{At, Result};
use crate::execution;
use crate::shell::Command;
use crate::test_file::{self, Condition, Directives};

/// The command that reads check directives, in lower case.
const CHECKER: &str = "filecheck";

/// A comment that opens with `CHECK:`, or with any prefix and a suffix such as `-NEXT:`.
const CHECK_DIRECTIVE: &str = concat!(
    r"(?-u)^[\t ;#/*!@]*",
    r"(?:(CHECK)|([A-Za-z][\w-]*?)(?:-(?:NEXT|SAME|NOT|DAG|LABEL|EMPTY|COUNT-\d+))+)",
    r"(?:\{LITERAL\})?:",
);

/// A line for each finding in the `selected` tests.
pub fn findings(tests: &[Test], selected: &[usize]) -> String {
    let linter = Linter::new(tests);
    let mut report = String::new();
    for test in selected.iter().map(|&index| &tests[index]) {
        match linter.check(test) {
            Ok(findings) => {
                let file = test.source();
                let describe = |(line, text)| format!("{}:{line}: warning: {text}\n", file.display());
                report.extend(findings.into_iter().map(describe));
            }
            Err(error) => report += &format!("{error}\n"),
        }
    }
    report
}

/// A line of a test, and what is wrong there.
type Finding = (usize, String);

struct Linter {
    /// The features that any configuration has, or declares absent.
    features: BTreeSet<String>,
    /// The quoted strings of Python configurations, which add features only under conditions.
    quoted: HashSet<String>,
    check_directive: Regex,
}

impl Linter {
    fn new(tests: &[Test]) -> Self {
        let configs = || tests.iter().map(|test| &test.config);
        let features: BTreeSet<_> = configs().flat_map(|it| it.features.iter().chain(&it.absent_features)).collect();
        let sources: BTreeSet<_> = configs().flat_map(|it| &it.sources).collect();
        let mut quoted = HashSet::new();
        for text in sources.into_iter().filter_map(|it| crate::files::read_text(it).ok()) {
            let strings = text.lines().flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
            let pieces = strings.flat_map(|string| string.split("%s")).flat_map(|it| it.split(['{', '}']));
            quoted.extend(pieces.map(str::to_owned));
        }
        Self {
            features: features.into_iter().cloned().collect(),
            quoted,
            check_directive: Regex::new(CHECK_DIRECTIVE).expect("the pattern is valid"),
        }
    }

    fn check(&self, test: &Test) -> Result<Vec<Finding>> {
        if test.config.foreign_format.is_some() {
            return Ok(Vec::new());
        }
        let directives = Directives::read(test)?;
        let inline = directives.inline_conditions();
        let mut findings = self.unread_checks(test, &directives)?;
        findings.extend(directives.conditions().chain(&inline).flat_map(|it| self.unknown_features(it)));
        findings.sort();
        Ok(findings)
    }

    fn unknown_features(&self, condition: &Condition) -> Vec<Finding> {
        let mut features = condition.features();
        // A pattern is meant to match on some machines only.
        features.retain(|it| !it.name.contains("{{") && !it.is_in(&self.features) && !self.is_quoted(&it.name));
        let describe = |name| format!("no configuration knows the feature '{name}'");
        features.iter().map(|it| (condition.line, describe(&it.name))).collect()
    }

    /// Whether Python spells the name out, or builds it like `arch + "-registered-target"`.
    fn is_quoted(&self, name: &str) -> bool {
        let mut joints = name.match_indices(['-', '=']).map(|(at, _)| at);
        self.quoted.contains(name)
            || joints.any(|at| self.quoted.contains(&name[..=at]) || self.quoted.contains(&name[at..]))
    }

    /// The first directive of each prefix that no command looks for.
    fn unread_checks(&self, test: &Test, directives: &Directives) -> Result<Vec<Finding>> {
        let file = test.source();
        let readers = Readers::of(test, directives)?;
        let bytes = crate::files::read(&file).at(&file)?;
        let text = String::from_utf8_lossy(&bytes);
        let (mut seen, mut findings) = (HashSet::new(), Vec::new());
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let captures = self.check_directive.captures(line);
            if let Some(prefix) = captures.and_then(|it| it.get(1).or(it.get(2)))
                && seen.insert(prefix.as_str())
                && !readers.read(prefix.as_str())
            {
                findings.push((number, format!("no command reads the '{}' directives", prefix.as_str())));
            }
        }
        Ok(findings)
    }
}

/// What the RUN lines of a test look for. In doubt, a directive counts as read.
#[derive(Default)]
struct Readers {
    /// Some command checks against the test file, or against a scratch file made from it.
    any: bool,
    /// One of those names no prefix.
    default_prefix: bool,
    /// Every name in the RUN lines, in branches not taken too.
    names: HashSet<String>,
}

impl Readers {
    fn of(test: &Test, directives: &Directives) -> Result<Self> {
        let mut readers = Self::default();
        for step in &directives.steps {
            readers.add_names(&step.text);
            if step.text.contains("%if ") {
                readers.add_opaque(&step.text);
            }
        }
        for run_line in test_file::run_lines(test, directives)? {
            readers.add_names(&run_line.text);
            if test.config.external_shell {
                readers.add_opaque(&run_line.text);
                continue;
            }
            for pipeline in execution::parse(test, &run_line)? {
                for command in pipeline.commands.iter() {
                    readers.add_command(command, test);
                }
            }
        }
        Ok(readers)
    }

    fn add_names(&mut self, text: &str) {
        let names = text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
        self.names.extend(names.map(str::to_owned));
    }

    /// Text whose commands are not known: it is for another shell, or for another machine.
    fn add_opaque(&mut self, text: &str) {
        let checks = text.to_ascii_lowercase().contains(CHECKER);
        self.any |= checks;
        self.default_prefix |= checks;
    }

    fn add_command(&mut self, command: &Command, test: &Test) {
        let words: Vec<_> = command.words.iter().map(|word| Path::new(&word.text)).collect();
        let is_checker = |word: &&Path| {
            let name = word.file_name().unwrap_or_default();
            name.to_string_lossy().to_ascii_lowercase().starts_with(CHECKER) && word.extension().is_none()
        };
        let Some(start) = words.iter().position(is_checker) else {
            let scripts = command.words.windows(2).filter(|pair| pair[0].text == "-c");
            return scripts.for_each(|pair| self.add_opaque(&pair[1].text));
        };
        let (args, file, scratch) = (&words[start + 1..], test.source(), test.scratch_folder());
        let reads_own = args.iter().any(|arg| *arg == file || arg.starts_with(&scratch));
        let reads_another = args.iter().any(|arg| arg.starts_with(&test.suite.source_root));
        if reads_own || !reads_another {
            self.any = true;
            self.default_prefix |= !command.words.iter().any(|word| word.text.contains("-check-prefix"));
        }
    }

    fn read(&self, prefix: &str) -> bool {
        self.any && (self.names.contains(prefix) || prefix == "CHECK" && self.default_prefix)
    }
}
