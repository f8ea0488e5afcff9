//! Spells the lines of a section as FileCheck directives.
//!
//! A virtual register or spill slot is captured where the checks first mention it, and is only used after that. So
//! renumbering fails no check, and a redefinition of the wrong register does.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::documents::{indent_of, is_blank, is_block_label};
use super::output::{Form, Section, single_spaced};
use super::selection::{Selection, SpillSlots};

/// A string, whose contents are not registers; or what may be captured.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|%(?:stack\.)?[0-9]+(?-u:\b)"#).expect("it is valid"));
/// What FileCheck would take for the start of a regular expression or a variable.
static OPENER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{\{+|\[\[+").expect("it is valid"));

/// FileCheck can use a variable on the line that captures it only if it is among this many groups.
const BACK_REFERENCES: usize = 9;

/// The names that LLVM's tests have for the results of generic opcodes.
const SHORT_NAMES: [(&str, &str); 11] = [
    ("IMPLICIT_DEF", "DEF"),
    ("CONSTANT", "C"),
    ("FCONSTANT", "C"),
    ("GLOBAL_VALUE", "GV"),
    ("MERGE_VALUES", "MV"),
    ("UNMERGE_VALUES", "UV"),
    ("INTRINSIC", "INT"),
    ("INTRINSIC_W_SIDE_EFFECTS", "INT"),
    ("INSERT_VECTOR_ELT", "IVEC"),
    ("EXTRACT_VECTOR_ELT", "EVEC"),
    ("SHUFFLE_VECTOR", "SHUF"),
];

#[derive(PartialEq, Eq)]
pub struct Directive {
    /// What follows the prefix, as in `-NEXT`.
    pub suffix: &'static str,
    pub pattern: String,
}

#[derive(Clone, Copy)]
pub struct Style {
    /// The checks will stand inside the function's one block, so they leave out its label.
    pub in_block: bool,
    /// FileCheck is told to take whitespace as it is.
    pub strict: bool,
    /// No check matches a longer word or a longer line, as `$x1` would in `$x10`.
    pub anchored: bool,
}

impl Style {
    /// What stands before the pattern of a whole line, so that `RET` does not match `IRET`.
    pub fn start_of(self, line: &str) -> &'static str {
        // No word ends in a sigil, or in one of MIR's keywords.
        let text = line.trim_start();
        let is_keyword = ["bb.", "liveins:", "successors:"].iter().any(|keyword| text.starts_with(keyword));
        match (line.starts_with(char::is_whitespace), self.strict) {
            _ if !self.anchored || is_keyword || !text.starts_with(|c: char| c.is_alphanumeric() || c == '_') => "",
            (false, _) => "{{^}}",
            (true, false) => "{{^ *}}",
            (true, true) => "{{^[[:blank:]]*}}",
        }
    }

    /// What stands after the pattern of a line, up to its last word. Nothing follows a label's colon or a bundle's
    /// brace.
    pub fn end_of(self, line: &str) -> &'static str {
        match line.chars().next_back() {
            _ if !self.anchored => "",
            None | Some(':' | '{') => "",
            Some(' ') if !self.strict => "{{ *$}}",
            Some(last) if last.is_whitespace() => "{{[[:blank:]]*$}}",
            Some(_) => "{{$}}",
        }
    }
}

pub fn directives(section: &Section, selection: &Selection, style: Style) -> Vec<Directive> {
    let is_mir = section.form == Form::Mir;
    let spills = (is_mir && selection.only_spills).then(|| SpillSlots::new(&section.preamble));
    let names = if is_mir { register_names(&section.body) } else { FxHashMap::default() };
    let mut writer = Writer { style, names, spills, slots: 0, captured: FxHashSet::default(), directives: Vec::new() };
    writer.label(section);
    if writer.spills.is_none() && selection.filters.is_empty() {
        writer.every_line(section);
    } else {
        writer.selected_lines(section, selection);
    }
    writer.directives
}

struct Writer<'o> {
    style: Style,
    /// The variable of each register that has a definition, and of each spill slot met so far.
    names: FxHashMap<&'o str, String>,
    /// Present if spills are selected.
    spills: Option<SpillSlots>,
    /// How many spill slots have a name.
    slots: usize,
    captured: FxHashSet<&'o str>,
    directives: Vec<Directive>,
}

impl<'o> Writer<'o> {
    fn push(&mut self, suffix: &'static str, pattern: String) {
        self.directives.push(Directive { suffix, pattern });
    }

    fn label(&mut self, section: &Section) {
        let text = if self.style.strict { section.label.to_string() } else { single_spaced(section.label) };
        self.push(
            "-LABEL",
            literal(&text) + if section.label_is_ambiguous { "{{$}}" } else { self.style.end_of(&text) },
        );
    }

    fn every_line(&mut self, section: &Section<'o>) {
        let is_mir = section.form == Form::Mir;
        let drops_label = is_mir && self.style.in_block && section.body.len() > 1;
        let lines = &section.body[usize::from(drops_label)..];
        let margin = lines.first().map_or(0, |line| indent_of(line));
        for (index, line) in lines.iter().enumerate() {
            let suffix = if index == 0 && is_mir { "" } else { "-NEXT" };
            if line.is_empty() {
                self.push("-EMPTY", String::new());
            } else if is_blank(line) {
                self.push(suffix, "{{  $}}".to_string());
            } else {
                let pattern = self.whole_line(line, margin.min(indent_of(line)));
                self.push(suffix, pattern);
            }
        }
    }

    /// Between the selected lines, any other of their sort is forbidden. The labels of the blocks around a spill say
    /// where it is, and the first block's keeps the header out of the search.
    fn selected_lines(&mut self, section: &Section<'o>, selection: &Selection) {
        let filters = selection.filters.iter().map(|filter| filter.pattern());
        let forbidden: Vec<_> = self.spills.iter().map(SpillSlots::pattern).chain(filters).collect();
        let forbid = |writer: &mut Self| forbidden.iter().for_each(|pattern| writer.push("-NOT", pattern.clone()));
        let mut follows_spill = section.form == Form::Mir;
        if !follows_spill {
            forbid(self);
        }
        for block in section.body.chunk_by(|_, next| !is_block_label(next)) {
            let has_spill = block.iter().any(|line| self.is_spill(line));
            let shows_label = std::mem::replace(&mut follows_spill, has_spill) || has_spill;
            for (index, &line) in block.iter().enumerate().filter(|(_, line)| !is_blank(line)) {
                let pattern = if index == 0 && shows_label || selection.filters.iter().any(|it| it.matches(line)) {
                    self.whole_line(line, indent_of(line))
                } else if self.is_spill(line) {
                    self.spill_pattern(line)
                } else {
                    continue;
                };
                self.push("", pattern);
                forbid(self);
            }
        }
    }

    fn is_spill(&self, text: &str) -> bool {
        self.spills.as_ref().is_some_and(|slots| slots.are_in(text))
    }

    /// The opcode and the memory operand, which tell what moves to or from which slot, but no register.
    fn spill_pattern(&mut self, line: &'o str) -> String {
        match (definitions_and_opcode(line), line.rsplit_once(" :: ")) {
            (Some((_, opcode)), Some((_, access))) if self.is_spill(access) => {
                let start = [if self.style.anchored { "{{ }}" } else { "" }, opcode, " {{.*}} :: "].concat();
                self.pattern(start, access)
            }
            _ => self.whole_line(line, indent_of(line)),
        }
    }

    /// Leaves out the first `margin` blanks. The rest of the indentation is only for the eye.
    fn whole_line(&mut self, line: &'o str, margin: usize) -> String {
        let (indentation, text) = line.split_at(indent_of(line));
        self.pattern([&indentation[margin..], self.style.start_of(line)].concat(), text)
    }

    /// Continues `pattern` with `line`, which runs to the end of its line.
    fn pattern(&mut self, mut pattern: String, line: &'o str) -> String {
        let (mut copied, mut late) = (0, Vec::new());
        let mut captures = 0;
        for found in TOKEN.find_iter(line) {
            let token = found.as_str();
            let is_slot = token.starts_with("%stack");
            if is_slot && self.is_spill(token) && !self.names.contains_key(token) {
                self.names.insert(token, numbered("SLOT", &mut self.slots));
            }
            let Some(name) = self.names.get(token) else { continue };
            pattern += &literal(&line[std::mem::replace(&mut copied, found.end())..found.start()]);
            let any = if is_slot { "%stack.[0-9]+" } else { "%[0-9]+" };
            if self.captured.insert(token) {
                captures += 1;
                if captures + pattern.matches("{{").count() > BACK_REFERENCES {
                    late.push(token);
                }
                pattern += &format!("[[{name}:{any}]]");
            } else if late.contains(&token) {
                pattern.extend(["{{", any, "}}"]);
            } else {
                pattern += &format!("[[{name}]]");
            }
        }
        pattern += &literal(line[copied..].trim_end());
        pattern += self.style.end_of(line);
        if self.style.strict { pattern } else { pattern.replace('\t', " ") }
    }
}

pub fn literal(text: &str) -> String {
    let escape = |found: &regex::Captures| {
        let one = if found[0].starts_with('{') { "[{]" } else { r"\[" };
        ["{{", &one.repeat(found[0].len()), "}}"].concat()
    };
    OPENER.replace_all(text, escape).into_owned()
}

/// Names each virtual register after the opcode that first defines it.
fn register_names<'o>(body: &[&'o str]) -> FxHashMap<&'o str, String> {
    let (mut names, mut counts) = (FxHashMap::default(), FxHashMap::default());
    for (definitions, opcode) in body.iter().filter_map(|line| definitions_and_opcode(line)) {
        for register in TOKEN.find_iter(definitions) {
            names.entry(register.as_str()).or_insert_with(|| {
                let stem = stem_of(opcode);
                numbered(&stem.clone(), counts.entry(stem).or_default())
            });
        }
    }
    names
}

/// The flags between `=` and the opcode are in lower case; an opcode has a capital.
fn definitions_and_opcode(line: &str) -> Option<(&str, &str)> {
    let is_definitions = |(left, _): &(&str, &str)| !left.contains(['"', '!']);
    let (definitions, rest) = line.split_once(" = ").filter(is_definitions).unwrap_or(("", line));
    let opcode = rest.split(' ').find(|word| word.contains(|letter: char| letter.is_ascii_uppercase()))?;
    opcode.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some((definitions, opcode))
}

/// Never ends in a digit, so a count can follow it.
fn stem_of(opcode: &str) -> String {
    let opcode = opcode.strip_prefix("G_").unwrap_or(opcode);
    // LLVM's tests have only the first seven letters of such an opcode.
    let opcode = if opcode.ends_with("_PSEUDO") { &opcode[..7] } else { opcode };
    let stem = SHORT_NAMES.iter().find(|(long, _)| *long == opcode).map_or(opcode, |(_, short)| short);
    if stem.ends_with(|last: char| last.is_ascii_digit()) { format!("{stem}_") } else { stem.to_string() }
}

/// `COPY`, `COPY1`, `COPY2` and so on.
fn numbered(stem: &str, count: &mut usize) -> String {
    *count += 1;
    if *count == 1 { stem.to_string() } else { format!("{stem}{}", *count - 1) }
}
