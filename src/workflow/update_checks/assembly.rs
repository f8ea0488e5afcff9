//! The functions in assembly text, and their checks in the manner of LLVM's `update_llc_test_checks.py`.
//!
//! What changes for reasons that no test is about is left open: stack offsets, the numbers of constants, and the
//! operands of a shuffle that its comment explains.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::output::{Section, single_spaced};
use super::patterns::{Directive, Style, literal};
use super::selection::Selection;

const SPILL: &str = "[0-9]+-byte (Folded )?(Spill|Reload)";

static IS_SPILL: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("[#/;@] {SPILL}$")).expect("it is valid"));

pub static SHUFFLE: LazyLock<Loosening> = LazyLock::new(|| {
    loosening(r"^(\s*\w+\s)[^#]+#+ ((?:[xyz]mm\d+|mem)(?: \{%k\d\}(?: \{z\})?)? = .*)$", "${1}{{.*#+}} $2")
});
pub static SPILL_OFFSET: LazyLock<Loosening> =
    LazyLock::new(|| loosening(r"-?\d+\(%([er])[sb]p\)(.*(?:Spill|Reload))$", "{{[-0-9]+}}(%${1}{{[sb]}}p)$2"));
static STACK_OFFSET: LazyLock<Loosening> =
    LazyLock::new(|| loosening(r"([\s*])\d+\(%([er]sp)\)", "${1}{{[0-9]+}}(%$2)"));
pub static CONSTANT: LazyLock<Loosening> = LazyLock::new(|| loosening(r"\.?LCPI\d+_\d+", r"{{\.?LCPI[0-9]+_[0-9]+}}"));

/// Some text of an instruction, and the FileCheck pattern that takes its place.
pub struct Loosening(Regex, &'static str);

pub fn loosening(text: &str, pattern: &'static str) -> Loosening {
    Loosening(Regex::new(text).expect("it is valid"), pattern)
}

impl Loosening {
    pub fn apply(&self, line: &str) -> String {
        self.0.replace_all(line, self.1).into_owned()
    }
}

/// The index of each function's label, its name, and its lines from the first block to the last instruction.
pub fn functions<'o>(lines: &[&'o str]) -> impl Iterator<Item = (usize, &'o str, Range<usize>)> {
    lines.iter().enumerate().filter_map(|(at, line)| {
        let symbol = line.trim().strip_prefix(".type")?.trim_start().strip_suffix(",@function")?;
        let is_label = |line: &&str| line.strip_prefix(symbol).is_some_and(|rest| rest.starts_with(':'));
        let label = at + 1 + lines[at + 1..].iter().take(3).position(is_label)?;
        let end = label + lines[label..].iter().position(|line| line.starts_with(".Lfunc_end"))?;
        let is_opening = |line: &&&str| line.contains("$local") || line.trim() == ".cfi_startproc";
        let start = label + 1 + lines[label + 1..end].iter().take(3).take_while(is_opening).count();
        Some((label, symbol.trim_matches('"').trim_start_matches(".L"), start..end))
    })
}

/// The label without its comment.
pub fn label_of(line: &str) -> &str {
    line.split_once(" # @").map_or(line, |(label, _)| label.trim_end())
}

pub fn directives(section: &Section, selection: &Selection, style: Style) -> Vec<Directive> {
    let anchor = if section.label_is_ambiguous || style.anchored { "{{^}}" } else { "" };
    let mut directives = vec![Directive { suffix: "-LABEL", pattern: format!("{anchor}{}", literal(section.label)) }];
    if !selection.is_everything() {
        directives.extend(selected_lines(section, selection, style));
        return directives;
    }
    // The padding puts the lines where `-NEXT` puts the others.
    directives.extend(section.body.iter().enumerate().map(|(index, line)| match index {
        _ if line.trim().is_empty() => Directive { suffix: "-EMPTY", pattern: String::new() },
        0 => Directive { suffix: "", pattern: indented(line, if style.strict { "" } else { "      " }, style) },
        _ => Directive { suffix: "-NEXT", pattern: indented(line, if style.strict { "" } else { " " }, style) },
    }));
    directives
}

fn indented(line: &str, padding: &str, style: Style) -> String {
    let indent = if line.starts_with(char::is_whitespace) && !style.strict { "  " } else { "" };
    format!("{padding}{indent}{}", pattern(line, style))
}

fn pattern(line: &str, style: Style) -> String {
    let text = literal(&if style.strict { line.trim().to_string() } else { single_spaced(line) });
    let loose = [&SHUFFLE, &SPILL_OFFSET, &STACK_OFFSET, &CONSTANT].iter().fold(text, |text, each| each.apply(&text));
    [style.start_of(line), &loose, style.end_of(line)].concat()
}

/// Between the selected lines, any other of their sort is forbidden. The label before a spill says where it is.
fn selected_lines(section: &Section, selection: &Selection, style: Style) -> Vec<Directive> {
    let spills = selection.only_spills.then(|| ["{{", SPILL, "}}"].concat());
    let forbidden: Vec<_> = spills.into_iter().chain(selection.filters.iter().map(|filter| filter.pattern())).collect();
    let is_spill = |line: &str| selection.only_spills && IS_SPILL.is_match(line);
    let is_label =
        |line: &str| line.starts_with(".LBB") || line.trim_start_matches(['#', '/', ';', '@']).starts_with(" %bb.");
    let (mut patterns, mut follows_spill) = (Vec::new(), false);
    for block in section.body.chunk_by(|_, next| !is_label(next)) {
        let has_spill = block.iter().any(|line| is_spill(line));
        let shows_label = std::mem::replace(&mut follows_spill, has_spill) || has_spill;
        patterns.extend(block.iter().filter_map(|&line| {
            if selection.filters.iter().any(|filter| filter.matches(&single_spaced(line))) {
                Some(pattern(line, style))
            } else if is_spill(line) {
                let operands = if style.anchored { "{{[[:blank:]].*}}" } else { "{{.*}}" };
                let (mnemonic, comment) = (line.split_whitespace().next()?, IS_SPILL.find(line)?.as_str());
                Some([style.start_of(line), mnemonic, operands, comment].concat())
            } else {
                line.split_inclusive(':').next().filter(|_| shows_label && is_label(line)).map(literal)
            }
        }));
    }
    // The end of the function keeps the data after it out of the search.
    let forbid = || forbidden.iter().map(|pattern| Directive { suffix: "-NOT", pattern: pattern.clone() });
    let patterns = patterns.into_iter().chain([".Lfunc_end".to_string()]);
    patterns.flat_map(|pattern| forbid().chain([Directive { suffix: "", pattern }])).collect()
}
