//! The text of an IR test: its functions, and where their checks go.
//!
//! Checks stand below a function's `define` line and the comments that follow it. Directives outside functions were
//! written by hand, and stay.

use rustc_hash::FxHashMap;

use super::Group;
use crate::workflow::update_checks::header::Header;
use crate::workflow::update_checks::layout::{Rewritten, UNUSED, is_directive, lines_of};

pub struct TestText<'t> {
    text: &'t str,
    /// With their line ends.
    lines: Vec<&'t str>,
    /// Where the note on unused prefixes is, or the number of lines.
    note: usize,
}

pub struct Plan<'r> {
    /// The prefixes whose old directives go.
    pub owned: Vec<&'r str>,
    /// A function that is not here stays as it is.
    pub groups: FxHashMap<&'r str, Vec<Group<'r>>>,
    /// If there are any, they replace all directives in the file.
    pub at_end: Vec<Group<'r>>,
    pub unused: Vec<&'r str>,
}

enum Position<'p> {
    Outside,
    /// Below the `define` line of a function whose checks are still to be written.
    Opening(&'p [Group<'p>]),
    Inside,
}

impl<'t> TestText<'t> {
    pub fn new(text: &'t str) -> TestText<'t> {
        let lines = lines_of(text);
        let note = lines.iter().position(|line| comment(line) == Some(UNUSED)).unwrap_or(lines.len());
        TestText { text, lines, note }
    }

    pub fn triple(&self) -> Option<&'t str> {
        let rest = self.lines.iter().find_map(|line| line.trim_start().strip_prefix("target triple"))?;
        rest.split('"').nth(1)
    }

    pub fn function_names(&self) -> impl Iterator<Item = &'t str> {
        self.enabled().filter(|&(_, is_enabled)| is_enabled).filter_map(|(line, _)| defined_function(line))
    }

    /// Whether there is one other than the placeholder of an unused prefix.
    pub fn has_directive(&self, prefix: &str) -> bool {
        self.lines[..self.note].iter().filter_map(|line| comment(line)).any(|text| is_directive(text, &[prefix]))
    }

    /// Each line, and whether it stands outside the stretches that `UTC_ARGS: --disable` protects.
    fn enabled(&self) -> impl Iterator<Item = (&'t str, bool)> {
        let mut is_enabled = true;
        self.lines.iter().map(move |&line| {
            match comment(line).and_then(|text| text.strip_prefix("UTC_ARGS:")).map(str::trim) {
                Some("--disable") => is_enabled = false,
                Some("--enable") => is_enabled = true,
                _ => {}
            }
            (line, is_enabled)
        })
    }

    pub fn rewrite(&self, header: &Header, plan: &Plan) -> String {
        let mut text = Rewritten::new(self.text);
        for line in header.lines(';') {
            text.add(&line);
        }
        let opening = self.lines.iter().take_while(|line| line.trim().is_empty() || header.owns(line)).count();
        let mut position = Position::Outside;
        for (at, (line, is_enabled)) in self.enabled().enumerate() {
            let is_placeholder = at > self.note && comment(line).is_some_and(|text| text.ends_with(": {{.*}}"));
            if at < opening && header.owns(line) || at == self.note || is_placeholder {
                continue;
            }
            let is_check = comment(line).is_some_and(|text| is_directive(text, &plan.owned));
            match position {
                Position::Opening(_) if line.trim().is_empty() => continue,
                Position::Opening(groups) if is_check || comment(line).is_none() => {
                    text.add_groups("", groups);
                    position = Position::Inside;
                }
                _ => {}
            }
            let is_rewritten = is_enabled && (matches!(position, Position::Inside) || !plan.at_end.is_empty());
            if !(is_rewritten && (is_check || line.trim() == ";")) {
                text.keep(line);
            }
            match position {
                Position::Inside if line.trim() == "}" => position = Position::Outside,
                Position::Opening(_) => {}
                _ => {
                    let groups = defined_function(line).filter(|_| is_enabled).and_then(|name| plan.groups.get(name));
                    position = groups.map_or(position, |groups| Position::Opening(groups));
                }
            }
        }
        if let Position::Opening(groups) = position {
            text.add_groups("", groups);
        }
        text.add_groups("", &plan.at_end);
        text.add_unused(';', &plan.unused);
        text.finish()
    }
}

fn comment(line: &str) -> Option<&str> {
    Some(line.trim().strip_prefix(';')?.trim_start_matches(';').trim_start())
}

fn defined_function(line: &str) -> Option<&str> {
    let (_, rest) = line.trim_start().strip_prefix("define")?.strip_prefix([' ', '\t'])?.split_once('@')?;
    let name = rest.split_once('(')?.0.trim_end().trim_matches('"');
    let is_plain = |each: char| each.is_alphanumeric() || "_.$-".contains(each);
    name.chars().all(is_plain).then_some(name)
}
