//! Reads the check file, and the patterns and variables on the command line, into directives.

mod definitions;
mod numeric;
mod pattern_parser;
mod scanner;

pub use definitions::Definitions;
pub use pattern_parser::STRAY_BRACKET;
pub use scanner::{is_prefix_byte, read_modifiers};

use std::collections::BTreeSet;
use std::ffi::OsString;

use crate::cursor::Cursor;
use crate::directive::{Directive, Kind, Origin};
use crate::options::Options;
use crate::pattern::Pattern;
use crate::source::{Problem, Source};
use crate::variables::Names;
use pattern_parser::PatternParser;
use scanner::{Heading, Scanner};

const IMPLICIT_NOT_FLAG: &[u8] = b"-implicit-check-not='";

pub struct Checks<'a> {
    /// In the file's order. The last is of an ordered kind.
    pub directives: Vec<Directive<'a>>,
    /// These stand, unwritten, after every ordered directive and before the first.
    pub implicit_nots: Vec<Directive<'a>>,
}

impl Checks<'_> {
    /// The complaint about prefixes that no directive has, unless the options allow that.
    pub fn unused_prefixes(&self, options: &Options) -> Option<String> {
        let mut unused: BTreeSet<_> = options.check_prefixes().collect();
        let mut directives = self.directives.iter();
        while let Some(directive) = directives.next().filter(|_| !unused.is_empty()) {
            unused.remove(directive.prefix);
        }
        let some_used = unused.len() < options.check_prefixes().count();
        let only_implicit = options.has_default_prefix() && !options.implicit_check_not.is_empty();
        if unused.is_empty() || only_implicit || (some_used && options.allow_unused_prefixes) {
            return None;
        }
        let plural = if unused.len() > 1 { "es" } else { "" };
        let list: Vec<_> = unused.iter().map(|prefix| format!("'{prefix}:'")).collect();
        Some(format!("no check strings found with prefix{plural} {}", list.join(", ")))
    }
}

/// Lays out an `--implicit-check-not` flag as a file for diagnostics to point into.
pub fn implicit_not_source(pattern: &OsString) -> Source {
    Source::new("command line", [IMPLICIT_NOT_FLAG, pattern.as_encoded_bytes(), b"'"].concat())
}

pub struct Reader<'a> {
    options: &'a Options,
    parser: PatternParser<'a>,
    checks: Checks<'a>,
    /// Whether a directive of an ordered kind has been read.
    has_ordered: bool,
}

impl<'a> Reader<'a> {
    pub fn new(options: &'a Options, names: Names<'a>) -> Self {
        let checks = Checks { directives: Vec::new(), implicit_nots: Vec::new() };
        Self { options, parser: PatternParser::new(options, names), checks, has_ordered: false }
    }

    /// Reads a source made by [`implicit_not_source`]. As in LLVM, the part of a faulty pattern that comes before
    /// the faulty block still counts.
    pub fn read_implicit_not(&mut self, source: &'a Source, number: u32) -> Result<(), Vec<Problem>> {
        let start = IMPLICIT_NOT_FLAG.len();
        let mut read_up_to = |end: usize| {
            let text = Cursor::within(&source.text, start..end);
            let heading = Heading { kind: Kind::Not, literal: false, prefix: "IMPLICIT-CHECK", at: 0, text };
            let pattern = self.pattern(&heading, None)?;
            self.checks.implicit_nots.push(directive(&heading, Origin::Flag(number), source, pattern));
            Ok(())
        };
        read_up_to(source.text.len() - 1).inspect_err(|problems: &Vec<Problem>| {
            let fault = problems.first().map_or(start, |problem| problem.at).min(source.text.len() - 1);
            let opens_block = |&at: &usize| [b"{{", b"[["].iter().any(|it| source.text[at..].starts_with(*it));
            if let Some(block) = (start..=fault).rfind(opens_block) {
                // An error means that nothing comes before it.
                let _ = read_up_to(block);
            }
        })
    }

    pub fn read_file(mut self, source: &'a Source) -> Result<Checks<'a>, Vec<Problem>> {
        let mut scanner = Scanner::new(source, self.options);
        let (mut line, mut counted) = (1, 0);
        self.checks.directives.reserve(scanner.most_directives() + 1);
        while let Some(mut heading) = scanner.next_heading()? {
            line += source.text[counted..heading.at].iter().filter(|&&byte| byte == b'\n').count();
            counted = scanner.at();
            if !self.options.keeps_outer_blanks() {
                heading.text.skip_blanks();
            }
            let pattern = self.pattern(&heading, Some(line))?;
            self.admit(&heading, &pattern).map_err(|message| Problem::new(heading.at, message))?;
            self.checks.directives.push(directive(&heading, Origin::CheckFile, source, pattern));
        }
        let ends_ordered = self.checks.directives.last().is_some_and(|last| last.kind.is_ordered());
        if !ends_ordered || !self.checks.implicit_nots.is_empty() {
            self.checks.directives.push(Directive {
                kind: Kind::EndOfInput,
                prefix: "",
                literal: false,
                origin: Origin::CheckFile,
                source,
                at: scanner.at(),
                pattern: Pattern::Fixed(b""),
            });
        }
        Ok(self.checks)
    }

    #[inline(always)]
    fn pattern(&mut self, heading: &Heading<'a>, line: Option<usize>) -> Result<Pattern<'a>, Vec<Problem>> {
        let &Heading { kind, literal, prefix, mut text, .. } = heading;
        if !self.options.keeps_outer_blanks() {
            text.trim_end();
        }
        let at = text.at();
        let refuse = |what| Err(Problem::new(at, format!("found {what} with prefix '{prefix}:'")).into());
        match (kind, text.is_empty()) {
            (Kind::Empty, true) => self.parser.empty_line(),
            (Kind::Empty, false) => refuse("non-empty check string for empty check"),
            (_, true) => refuse("empty check string"),
            _ if literal => Ok(Pattern::Fixed(text.rest())),
            _ => self.parser.parse(text, line, self.options.match_full_lines && kind != Kind::Not),
        }
    }

    /// Fails unless such a directive may come next.
    fn admit(&mut self, &Heading { kind, prefix, .. }: &Heading, pattern: &Pattern) -> Result<(), String> {
        let defines_string = || pattern.definitions().any(|(_, group)| group.format.is_none());
        if kind == Kind::Label && (pattern.substitutions().next().is_some() || defines_string()) {
            return Err(format!("found '{prefix}-LABEL:' with variable definition or use"));
        }
        if kind.is_relative() && !self.has_ordered {
            let suffix = kind.suffix().unwrap_or_default();
            return Err(format!("found '{prefix}-{suffix}' without previous '{prefix}: line"));
        }
        self.has_ordered |= kind.is_ordered();
        Ok(())
    }
}

fn directive<'a>(heading: &Heading<'a>, origin: Origin, source: &'a Source, pattern: Pattern<'a>) -> Directive<'a> {
    let &Heading { kind, prefix, literal, text, .. } = heading;
    Directive { kind, prefix, literal, origin, source, at: text.at(), pattern }
}
