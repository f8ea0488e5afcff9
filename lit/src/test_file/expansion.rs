//! From directives to commands: `%%`, `%if`, DEFINE, REDEFINE and the substitutions, in that order.

use std::borrow::Cow;
use std::sync::Arc;

use super::conditional_text::Chooser;
use super::paths::{PERCENT, Standard, quote_protected};
use super::substitution::check_length;
use super::{Directives, Substitution};
use crate::config::Config;
use crate::discovery::Test;
use crate::error::{Error, Result};

/// Each line is searched for each of them.
const MAX_SUBSTITUTIONS: usize = 10_000;
/// lit puts a label before each command while it substitutes, so no pattern finds the start of the line there.
const LABEL: &str = "\u{e003} ";

/// A command line for the shell.
pub struct RunLine {
    /// Where it starts in the test; 0 for a command of the configuration's preamble.
    pub line: usize,
    pub text: String,
}

pub fn run_lines(test: &Test, directives: &Directives) -> Result<Vec<RunLine>> {
    let mut expander = Expander {
        config: &test.config,
        substitutions: Cow::Borrowed(&test.config.substitutions),
        standard: Standard::new(test),
    };
    let preamble = test.config.preamble.iter().map(|text| ("RUN:", 0, text));
    let steps = directives.steps.iter().map(|step| (step.keyword, step.line, &step.text));
    let mut lines = Vec::new();
    for (keyword, line, text) in preamble.chain(steps) {
        let done = match keyword {
            "RUN:" => expander.expand(text, line).map(|text| lines.push(RunLine { line, text })),
            _ => expander.define(text, keyword == "REDEFINE:"),
        };
        done.map_err(|error| Error::on_line(&test.source(), line, error))?;
    }
    Ok(lines)
}

struct Expander<'a> {
    config: &'a Config,
    /// The DEFINEs so far, newest first, then the configuration's.
    substitutions: Cow<'a, [Arc<Substitution>]>,
    standard: Standard,
}

impl Expander<'_> {
    fn expand(&self, text: &str, line: usize) -> Result<String> {
        let text = [LABEL, text].concat();
        let text = match self.config.recursion_limit {
            Some(limit) => self.settle(text, line, limit)?,
            None => self.round(&text, line)?,
        };
        if text.contains("%T") {
            return Err("%T is not supported: make a folder with `mkdir -p %t`".into());
        }
        Ok(quote_protected(text.trim_start_matches(LABEL.trim_end()).trim()))
    }

    /// Substitutes until nothing changes.
    fn settle(&self, mut text: String, line: usize, limit: u32) -> Result<String> {
        for _ in 0..=limit {
            let next = self.round(&text, line)?;
            if next == text {
                return Ok(text);
            }
            text = next;
        }
        Err(format!("the substitutions still change this line after {limit} rounds").into())
    }

    fn round(&self, text: &str, line: usize) -> Result<String> {
        let mut text = Chooser::new(&self.config.features, line).choose(&text.replace("%%", PERCENT))?;
        for substitution in self.substitutions.iter() {
            if let Some(replaced) = substitution.apply(&text)? {
                text = replaced.replace("%%", PERCENT);
            }
            check_length(text.len())?;
        }
        Ok(self.standard.apply(&text))
    }

    fn define(&mut self, text: &str, again: bool) -> Result<()> {
        let (name, value) = text.split_once('=').ok_or("a definition is `%{name} = value`")?;
        let name = name.trim();
        if !is_valid_name(name) {
            let rule = "a letter or `_`, then letters, digits, `-`, `_` and `:`";
            return Err(format!("`{name}` must be `%{{name}}`, where the name is {rule}").into());
        }
        let new = Arc::new(Substitution::word(name.to_owned(), value.trim().to_owned()));
        let list = self.substitutions.to_mut();
        if list.len() >= MAX_SUBSTITUTIONS {
            return Err(format!("a test has at most {MAX_SUBSTITUTIONS} substitutions").into());
        }
        let clashes: Vec<_> = (0..list.len()).filter(|&index| list[index].key.contains(name)).collect();
        match (again, &clashes[..], self.standard.defines(name)) {
            (false, [], false) => list.insert(0, new),
            (false, ..) => return Err(format!("`{name}` is defined already; use REDEFINE").into()),
            (true, [], true) => list.push(new),
            (true, [], false) => {
                return Err(format!("`{name}` is not defined yet; use DEFINE").into());
            }
            (true, &[index], _) if list[index].key == name => list[index] = new,
            (true, ..) => {
                return Err(format!("`{name}` is part of another substitution's pattern").into());
            }
        }
        Ok(())
    }
}

fn is_valid_name(name: &str) -> bool {
    let inside = name.strip_prefix("%{").and_then(|it| it.strip_suffix('}'));
    inside.is_some_and(|inside| {
        inside.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && inside.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    })
}
