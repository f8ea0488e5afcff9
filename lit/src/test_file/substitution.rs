//! One substitution of a configuration or a DEFINE line.
//!
//! LLVM's suites have some hundred patterns, of which a line needs two or three. So a pattern is
//! compiled only when a line holds the plain text that each of its matches must contain.

use std::sync::OnceLock;

use fancy_regex::{Captures, Expr, Regex};

use crate::error::Result;
use crate::python_regex;

pub struct Substitution {
    /// The name or the pattern, as it was written.
    pub key: String,
    pub value: String,
    /// `None` if the key and the value are plain text.
    pattern: Option<Pattern>,
}

struct Pattern {
    /// Part of every match; empty if nothing is known.
    required: String,
    regex: OnceLock<Result<Regex, String>>,
    /// Whether the value may refer to the groups of a match.
    is_template: bool,
}

impl Substitution {
    /// Replaces plain text by plain text.
    pub fn word(key: String, value: String) -> Self {
        Self { key, value, pattern: None }
    }

    /// Replaces each match of a Python pattern. As in lit, the value is plain text, backslashes and all, unless the
    /// configuration has marked it as a template for `re.sub`.
    pub fn pattern(key: String, value: String, is_template: bool) -> Self {
        let plain = |c: char| c.is_alphanumeric() || "%_-:/ ".contains(c);
        let name = key.strip_prefix("%{").and_then(|it| it.strip_suffix('}'));
        let name = name.filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()));
        if name.unwrap_or(&key).chars().all(plain) && !is_template {
            return Self::word(key, value);
        }
        let mut runs = vec![String::new()];
        if let Ok(Ok(tree)) = python_regex::respell(&key).map(|pattern| Expr::parse_tree(&pattern)) {
            literal_runs(&tree.expr, &mut runs);
        }
        let required = runs.into_iter().max_by_key(String::len).unwrap_or_default();
        let pattern = Pattern { required, regex: OnceLock::new(), is_template };
        Self { key, value, pattern: Some(pattern) }
    }

    /// `line` with every match replaced, if it may have one.
    pub fn apply(&self, line: &str) -> Result<Option<String>> {
        let Some(pattern) = &self.pattern else {
            if !line.contains(&self.key) {
                return Ok(None);
            }
            check_length(line.matches(&self.key).count().saturating_mul(self.value.len()))?;
            return Ok(Some(line.replace(&self.key, &self.value)));
        };
        if !line.contains(&pattern.required) {
            return Ok(None);
        }
        let fault = |cause: &dyn std::fmt::Display| format!("in the substitution `{}`: {cause}", self.key);
        let compile = || python_regex::compile(&self.key).map_err(|error| fault(&error));
        let regex = pattern.regex.get_or_init(compile).as_ref().map_err(String::clone)?;
        let (mut replaced, mut copied) = (String::new(), 0);
        for captures in regex.captures_iter(line) {
            let captures = captures.map_err(|error| fault(&error))?;
            let range = captures.get(0).map_or(copied..copied, |whole| whole.range());
            replaced += &line[copied..range.start];
            if pattern.is_template {
                fill_template(&self.value, &captures, &mut replaced).map_err(|error| fault(&error))?;
            } else {
                replaced += &self.value;
            }
            check_length(replaced.len())?;
            copied = range.end;
        }
        Ok(Some(replaced + &line[copied..]))
    }
}

/// Stops substitutions that multiply before they fill the memory.
pub fn check_length(bytes: usize) -> Result<()> {
    if bytes > 1 << 20 { Err("the substitutions make this line longer than a megabyte".into()) } else { Ok(()) }
}

/// Extends the last of `runs` with text that must match next, and starts a new run at all else.
fn literal_runs(expr: &Expr, runs: &mut Vec<String>) {
    match (expr, runs.last_mut()) {
        (Expr::Literal { val, casei: false }, Some(run)) => *run += val,
        (Expr::Concat(parts), _) => parts.iter().for_each(|part| literal_runs(part, runs)),
        (Expr::Group(inner), _) => literal_runs(inner, runs),
        _ => runs.push(String::new()),
    }
}

/// Appends a Python replacement template: `\1`, `\g<name>` and the usual escapes.
fn fill_template(template: &str, captures: &Captures<str>, out: &mut String) -> Result<()> {
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('\\') {
        *out += before;
        let digits = after.bytes().take(2).take_while(u8::is_ascii_digit).count();
        let named = after.strip_prefix("g<").and_then(|it| it.split_once('>'));
        if let Some((group, after)) = named.or((digits > 0).then(|| after.split_at(digits))) {
            let matched = match group.parse() {
                Ok(index) if index >= captures.len() => {
                    return Err(format!("there is no group {index}").into());
                }
                Ok(index) => captures.get(index),
                Err(_) => captures.name(group),
            };
            *out += matched.map_or("", |it| it.as_str());
            rest = after;
            continue;
        }
        let escaped = after.chars().next().ok_or("its value ends with a backslash")?;
        match crate::tools::control_character(escaped) {
            Some(byte) => out.push(byte.into()),
            None if escaped.is_ascii_alphabetic() => {
                return Err(format!("`\\{escaped}` is no escape").into());
            }
            None => out.extend(['\\', escaped]),
        }
        rest = &after[escaped.len_utf8()..];
    }
    *out += rest;
    Ok(())
}
