//! `%if CONDITION %{ text %} %else %{ text %}` in RUN lines.

use std::collections::BTreeSet;

use super::Condition;
use crate::error::Result;

const MAX_DEPTH: usize = 100;

/// Chooses among the branches of one line.
pub struct Chooser<'a> {
    features: &'a BTreeSet<String>,
    line: usize,
    /// Every condition met so far, in branches not taken too.
    pub conditions: Vec<Condition>,
}

impl<'a> Chooser<'a> {
    pub fn new(features: &'a BTreeSet<String>, line: usize) -> Self {
        Self { features, line, conditions: Vec::new() }
    }

    /// `text` with each `%if` replaced by its chosen branch.
    pub fn choose(&mut self, mut text: &str) -> Result<String> {
        self.sequence(&mut text, 0)
    }

    /// Reads to the end of the text, or, inside a branch, through its `%}`.
    fn sequence(&mut self, rest: &mut &str, depth: usize) -> Result<String> {
        if depth > MAX_DEPTH {
            return Err(format!("`%if` is nested too deeply: the limit is {MAX_DEPTH}").into());
        }
        let mut chosen = String::new();
        loop {
            let closing = rest.find("%}").filter(|_| depth > 0);
            match (rest[..closing.unwrap_or(rest.len())].find("%if "), closing) {
                (Some(start), _) => {
                    chosen += &rest[..start];
                    *rest = &rest[start + "%if ".len()..];
                    chosen += &self.conditional(rest, depth + 1)?;
                }
                (None, Some(end)) => {
                    chosen += &rest[..end];
                    *rest = &rest[end + "%}".len()..];
                    return Ok(chosen);
                }
                (None, None) if depth > 0 => return Err("a branch of `%if` lacks its `%}`".into()),
                (None, None) => return Ok(chosen + rest),
            }
        }
    }

    fn conditional(&mut self, rest: &mut &str, depth: usize) -> Result<String> {
        let (condition, after) = rest.split_once("%{").ok_or("`%if` lacks its `%{`")?;
        let condition = Condition::parse(condition, self.line)?;
        let holds = condition.holds(self.features);
        self.conditions.push(condition);
        *rest = after;
        let then = self.sequence(rest, depth)?;
        let mut otherwise = String::new();
        if let Some(after) = rest.trim_start().strip_prefix("%else") {
            *rest = after.trim_start().strip_prefix("%{").ok_or("`%else` lacks its `%{`")?;
            otherwise = self.sequence(rest, depth)?;
        }
        Ok(if holds { then } else { otherwise })
    }
}
