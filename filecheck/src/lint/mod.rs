//! Finds the lines of a check file that look like directives, but that no run reads as one.
//!
//! Only the first word of a line, or of a comment at its end, is judged, so prose that mentions
//! a directive is left alone.

mod run_lines;

use std::collections::BTreeSet;

use rapidfuzz::distance::osa;

use crate::checks::{is_prefix_byte, read_modifiers};
use crate::console::{Console, Severity};
use crate::cursor::Cursor;
use crate::directive::SUFFIXES;
use crate::options::Options;
use crate::source::{Source, show};

/// What starts a comment after code.
const COMMENT_STARTS: [&str; 3] = [" ; ", " # ", " // "];
/// Words with a colon that lit, LLVM's scripts or people write for other ends.
const KEYWORDS: [&str; 13] = [
    "RUN",
    "COM",
    "REQUIRES",
    "UNSUPPORTED",
    "XFAIL",
    "DEFINE",
    "REDEFINE",
    "ALLOW_RETRIES",
    "NOTE",
    "TODO",
    "FIXME",
    "XXX",
    "HACK",
];

/// Prints a warning for each such line.
pub fn check(file: &Source, options: &Options, console: &mut Console) {
    let candidates = candidates(&file.text, options);
    let in_run_lines = run_lines::prefixes(&show(&file.text));
    let linter = Linter {
        knows_all_prefixes: in_run_lines.is_some(),
        prefixes: in_run_lines.into_iter().flatten().chain(options.check_prefixes().map(str::to_owned)).collect(),
        suffixed: candidates
            .iter()
            .filter_map(|candidate| split_suffix(candidate.word))
            .map(|(stem, _)| stem)
            .collect(),
    };
    for candidate in &candidates {
        if let Some(message) = linter.judge(candidate) {
            let span = candidate.at..candidate.at + candidate.word.len();
            console.diagnostic(Severity::Warning, file, span, message);
        }
    }
}

/// A word in a place where a directive could stand.
struct Candidate<'a> {
    at: usize,
    word: &'a str,
    /// What follows on its line.
    rest: Cursor<'a>,
}

fn candidates<'a>(text: &'a [u8], options: &Options) -> Vec<Candidate<'a>> {
    let (mut candidates, mut start) = (Vec::new(), 0);
    for line in text.split(|&byte| byte == b'\n') {
        let end = start + line.len();
        let first = first_word(Cursor::within(text, start..end));
        let comment = COMMENT_STARTS.iter().filter_map(|mark| memchr::memmem::find(line, mark.as_bytes())).min();
        let is_comment =
            |word: &str| options.comment_prefixes().any(|prefix| prefix == word) || KEYWORDS.contains(&word);
        if let Some(first) = first.filter(|first| !(first.has_colon() && is_comment(first.word))) {
            // After a directive, what looks like a comment is part of its pattern.
            let comment = comment.filter(|&offset| start + offset > first.at && !first.has_colon());
            let second = comment.and_then(|offset| first_word(Cursor::within(text, start + offset..end)));
            candidates.push(first);
            candidates.extend(second.filter(|second| !is_comment(second.word)));
        }
        start = end + 1;
    }
    candidates
}

fn first_word(mut rest: Cursor) -> Option<Candidate> {
    rest.take_while(|byte| !byte.is_ascii_alphanumeric());
    let at = rest.at();
    let word = str::from_utf8(rest.take_while(is_prefix_byte)).ok()?;
    (!word.is_empty()).then_some(Candidate { at, word, rest })
}

impl Candidate<'_> {
    fn has_colon(&self) -> bool {
        read_modifiers(&mut { self.rest }).is_some()
    }

    fn has_pattern_syntax(&self) -> bool {
        self.rest.rest().windows(2).any(|pair| pair == b"{{" || pair == b"[[")
    }
}

/// Splits off a valid suffix such as `-NEXT` or `-COUNT-3`, with its dash.
fn split_suffix(word: &str) -> Option<(&str, &str)> {
    let (stem, last) = word.rsplit_once('-')?;
    let stem = match stem.strip_suffix("-COUNT") {
        Some(stem) if last.parse::<u32>().is_ok() => stem,
        _ => SUFFIXES.iter().any(|(suffix, _)| *suffix == last).then_some(stem)?,
    };
    Some(word.split_at(stem.len()))
}

/// Whether one slip of a finger, or the shift key, turns `meant` into `written`.
fn is_slip(written: &str, meant: &str) -> bool {
    osa::distance(written.to_ascii_uppercase().bytes(), meant.to_ascii_uppercase().bytes()) <= 1
}

struct Linter<'a> {
    /// Those of this run, and of the RUN lines.
    prefixes: BTreeSet<String>,
    knows_all_prefixes: bool,
    /// The words that stand before a valid suffix somewhere, and so are meant as prefixes.
    suffixed: BTreeSet<&'a str>,
}

impl Linter<'_> {
    fn judge(&self, candidate: &Candidate) -> Option<String> {
        let word = candidate.word;
        let (stem, suffix) = split_suffix(word).unwrap_or((word, ""));
        if self.prefixes.contains(word) || self.prefixes.contains(stem) {
            return judge_colon(candidate);
        }
        if !candidate.has_colon() {
            return None;
        }
        let upper = word.to_ascii_uppercase();
        if split_suffix(&upper).is_some_and(|(stem, _)| self.prefixes.contains(stem)) {
            return Some(format!("'{word}' is not a directive; did you mean '{upper}'?"));
        }
        self.judge_suffix(word).or_else(|| self.judge_prefix(candidate, stem, suffix))
    }

    /// Judges a word that starts with a prefix in use and goes on as no directive does.
    fn judge_suffix(&self, word: &str) -> Option<String> {
        let advice = self.prefixes.iter().rev().find_map(|prefix| {
            suffix_advice(prefix, word.strip_prefix(prefix.as_str())?.trim_start_matches(['-', '_']))
        })?;
        Some(format!("'{word}' is not a directive; {advice}"))
    }

    /// Judges a word with a colon whose prefix is not in use.
    fn judge_prefix(&self, candidate: &Candidate, stem: &str, suffix: &str) -> Option<String> {
        let is_shouted = !stem.bytes().skip(1).any(|byte| byte.is_ascii_lowercase());
        let is_meant = self.suffixed.contains(stem) || (is_shouted && candidate.has_pattern_syntax());
        // X86 and X64, or CHECK1 and CHECK2, are different prefixes and not slips.
        let letters = |word: &str| word.replace(|c: char| c.is_ascii_digit(), "");
        let is_near = |prefix: &&String| prefix.len() > 3 && is_slip(stem, prefix) && letters(stem) != letters(prefix);
        if let Some(prefix) = self.prefixes.iter().find(is_near).filter(|_| is_shouted || is_meant) {
            return Some(format!("'{}' is not a directive; did you mean '{prefix}{suffix}'?", candidate.word));
        }
        let is_unused = self.knows_all_prefixes && (is_meant || stem.starts_with("CHECK"));
        is_unused.then(|| format!("no RUN line uses the prefix '{stem}'"))
    }
}

/// What is wrong with a suffix, if it resembles a valid one at all.
fn suffix_advice(prefix: &str, written: &str) -> Option<String> {
    let mut suffixes = SUFFIXES.iter().map(|&(suffix, _)| suffix);
    let words = written.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let words: Vec<_> = words.collect();
    let is_known = |word: &&str| *word == "COUNT" || suffixes.clone().any(|suffix| suffix == *word);
    match words.as_slice() {
        [word] if is_slip(word, "COUNT") => Some(format!("a count is written '{prefix}-COUNT-<n>'")),
        [_, _, ..] if words.iter().all(is_known) => Some("suffixes cannot be combined".to_owned()),
        _ => {
            let meant = suffixes.find(|suffix| is_slip(written, suffix))?;
            Some(format!("did you mean '{prefix}-{meant}'?"))
        }
    }
}

/// Judges what follows the well-spelled name of a directive.
fn judge_colon(candidate: &Candidate) -> Option<String> {
    let Candidate { word, mut rest, .. } = *candidate;
    if candidate.has_colon() {
        return None;
    }
    let is_modified = rest.sees("{") && !rest.sees("{{");
    rest.skip_blanks();
    Some(if is_modified {
        format!("'{word}' is not followed by ':' or '{{LITERAL}}:'")
    } else if rest.sees(":") {
        format!("'{word}' has a blank before its colon")
    } else {
        format!("'{word}' has no colon")
    })
}
