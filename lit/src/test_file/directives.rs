//! Finds the directives of a test file and joins their continuation lines.

use std::path::Path;

use memchr::memmem;

use super::Condition;
use super::conditional_text::Chooser;
use crate::discovery::Test;
use crate::error::{At, Error, Result};
use crate::files;

const KEYWORDS: [&str; 8] =
    ["RUN:", "DEFINE:", "REDEFINE:", "REQUIRES:", "UNSUPPORTED:", "XFAIL:", "ALLOW_RETRIES:", "END."];

#[derive(Default)]
pub struct Directives {
    /// In the order of the file. At least one is a RUN line, unless the configuration has a preamble.
    pub steps: Vec<Step>,
    pub requires: Vec<Condition>,
    pub unsupported: Vec<Condition>,
    pub xfail: Vec<Condition>,
    pub retries: Option<u32>,
}

/// A directive with its continuation lines.
pub struct Step {
    /// One of `KEYWORDS`.
    pub keyword: &'static str,
    /// Where it starts.
    pub line: usize,
    pub text: String,
}

impl Directives {
    pub fn read(test: &Test) -> Result<Self> {
        let file = &test.source();
        let bytes = files::read(file).at(file)?;
        let mut directives = Self::default();
        for step in join_continuations(file, scan(file, &bytes)?)? {
            let line = step.line;
            directives.add(step).map_err(|error| Error::on_line(file, line, error))?;
        }
        if !test.config.preamble.is_empty() || directives.steps.iter().any(|step| step.keyword == "RUN:") {
            Ok(directives)
        } else if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            Err("the file is UTF-16; save it as UTF-8").at(file)
        } else {
            Err("Test has no 'RUN:' line").at(file)
        }
    }

    fn add(&mut self, step: Step) -> Result<()> {
        let conditions = match step.keyword {
            "REQUIRES:" => &mut self.requires,
            "UNSUPPORTED:" => &mut self.unsupported,
            "XFAIL:" => &mut self.xfail,
            "ALLOW_RETRIES:" => {
                let retries = step.text.trim().parse().or(Err("ALLOW_RETRIES needs a whole number"))?;
                let earlier = self.retries.replace(retries);
                return earlier.map_or(Ok(()), |_| Err("a test has one ALLOW_RETRIES line at most".into()));
            }
            _ => {
                self.steps.push(step);
                return Ok(());
            }
        };
        for text in step.text.split(',').map(str::trim).filter(|text| !text.is_empty()) {
            let always = step.keyword == "XFAIL:" && text == "*";
            conditions.push(Condition::parse(if always { "true" } else { text }, step.line)?);
        }
        Ok(())
    }

    /// The conditions of REQUIRES, UNSUPPORTED and XFAIL.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.requires.iter().chain(&self.unsupported).chain(&self.xfail)
    }

    /// The conditions of `%if`, up to the first malformed one of each line.
    pub fn inline_conditions(&self) -> Vec<Condition> {
        let features = Default::default();
        let of_step = |step: &Step| {
            let mut chooser = Chooser::new(&features, step.line);
            let _ = chooser.choose(&step.text.replace("%%", ""));
            chooser.conditions
        };
        self.steps.iter().flat_map(of_step).collect()
    }
}

/// Each line that has a keyword, up to `END.`. The first keyword of a line counts.
fn scan(file: &Path, bytes: &[u8]) -> Result<Vec<Step>> {
    let occurrences = |keyword: &'static str| memmem::find_iter(bytes, keyword).map(move |start| (start, keyword));
    let mut found: Vec<_> = KEYWORDS.into_iter().flat_map(occurrences).collect();
    found.sort_unstable();
    let (mut steps, mut line, mut read) = (Vec::new(), 1, 0);
    for (start, keyword) in found {
        if start < read {
            continue;
        }
        line += memchr::memchr_iter(b'\n', &bytes[read..start]).count();
        read = memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let text = bytes[start + keyword.len()..read].trim_ascii_end();
        match keyword {
            "END." if text.is_empty() => break,
            "END." => {}
            _ => {
                let text = decode(text, line).map_err(|error| Error::on_line(file, line, error))?;
                steps.push(Step { keyword, line, text });
            }
        }
    }
    Ok(steps)
}

/// The text of one physical line, with `%(line)`, `%(line+N)` and `%(line-N)` filled in.
fn decode(bytes: &[u8], line: usize) -> Result<String> {
    let text = str::from_utf8(bytes).or(Err("this directive is not UTF-8"))?;
    if text.contains('\r') {
        return Err("a lone carriage return ends this line; save the file with LF or CRLF".into());
    }
    let mut pieces = text.split("%(line");
    let mut decoded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let reference = piece.split_once(')').and_then(|(offset, after)| Some((line_offset(offset)?, after)));
        decoded += &match reference {
            Some((offset, after)) => format!("{}{after}", line as i64 + i64::from(offset)),
            None => format!("%(line{piece}"),
        };
    }
    Ok(decoded)
}

fn line_offset(text: &str) -> Option<i32> {
    if text.is_empty() {
        return Some(0);
    }
    let (sign, digits) = text.trim_start_matches(' ').split_at_checked(1)?;
    let distance = digits.trim_start_matches(' ');
    let is_offset = matches!(sign, "+" | "-") && distance.bytes().all(|byte| byte.is_ascii_digit());
    [sign, distance].concat().parse().ok().filter(|_| is_offset)
}

/// Joins each line that ends with a backslash to the next one with the same keyword.
fn join_continuations(file: &Path, lines: Vec<Step>) -> Result<Vec<Step>> {
    let is_script = |step: &Step| KEYWORDS[..3].contains(&step.keyword);
    let unfinished = |step: &Step| {
        let cause = format!("Test has unterminated '{}' directive (with '\\')", step.keyword);
        Error::on_line(file, step.line, cause)
    };
    let mut steps: Vec<Step> = Vec::new();
    for next in lines {
        let same_kind = |step: &&mut Step| step.keyword == next.keyword || is_script(step) && is_script(&next);
        match steps.iter_mut().rev().find(same_kind).filter(|step| step.text.ends_with('\\')) {
            Some(open) if open.keyword != next.keyword => return Err(unfinished(open)),
            Some(open) if open.keyword.ends_with("DEFINE:") && next.text.is_empty() => {
                return Err(Error::on_line(file, next.line, "a definition is continued by an empty line"));
            }
            Some(open) if open.keyword.ends_with("DEFINE:") => {
                open.text.pop();
                open.text = format!("{} {}", open.text.trim_end(), next.text.trim_start());
            }
            Some(open) => {
                open.text.pop();
                open.text += if open.keyword == "RUN:" { &next.text } else { next.text.trim_start() };
            }
            None => steps.push(next),
        }
    }
    match steps.iter().find(|step| step.text.ends_with('\\')) {
        Some(open) => Err(unfinished(open)),
        None => Ok(steps),
    }
}
