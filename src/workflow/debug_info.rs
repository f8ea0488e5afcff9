//! What the debug metadata says of a place in the source, or of a variable.

use std::fmt;
use std::iter::successors;
use std::path::Path;

use serde::Serialize;

use crate::mir::{Function, InstId, Ir, names};

/// No chain of scopes or of inlined calls is longer, unless it is a circle.
const DEEPEST: usize = 1000;

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl SourceLine {
    /// Of a `DILocation` or a variable. Line zero means that the compiler knows none.
    pub fn of(ir: &Ir, node: &str) -> Option<SourceLine> {
        let line = ir.field(node, "line")?.parse().ok().filter(|&line| line != 0)?;
        let mut scopes = successors(Some(node), |&node| ir.field(node, "scope")).take(DEEPEST);
        let file = scopes.find_map(|scope| ir.field(ir.field(scope, "file")?, "filename"));
        Some(SourceLine { file: file.map_or(String::new(), text), line })
    }

    /// Whether the two are one line, where either may leave out the folders that the other starts with.
    pub fn matches(&self, other: &SourceLine) -> bool {
        let [own, its] = [self, other].map(|each| Path::new(each.file.trim_start_matches("./")));
        self.line == other.line && !self.file.is_empty() && (own.ends_with(its) || its.ends_with(own))
    }
}

/// The folders of an absolute path would fill the line.
impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let short = self.file.rsplit_once('/').filter(|_| self.file.starts_with('/'));
        write!(f, "{}:{}", short.map_or(&*self.file, |(_, name)| name), self.line)
    }
}

fn text(quoted: &str) -> String {
    String::from_utf8_lossy(&names::decode(quoted)).into_owned()
}

/// The location of `inst`, and then each call through which it was inlined.
fn locations<'f>(function: &'f Function, inst: InstId) -> impl Iterator<Item = &'f str> {
    let first = function[inst].debug_location.map(|text| &*function.texts[text]);
    successors(first, |&node| function.ir.module.as_ref()?.field(node, "inlinedAt")).take(DEEPEST)
}

pub fn inlining_depth(function: &Function, inst: InstId) -> usize {
    locations(function, inst).count().saturating_sub(1)
}

/// The line of `inst`, and those of the calls through which it was inlined. Empty if it has none of its own.
pub fn lines_of(function: &Function, inst: InstId) -> Vec<SourceLine> {
    let Some(ir) = function.ir.module.as_deref() else { return Vec::new() };
    locations(function, inst).map_while(|node| SourceLine::of(ir, node)).collect()
}

#[derive(Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub declared: Option<SourceLine>,
}

impl Variable {
    /// `node` is `!7`, or spelled out. The compiler's own variables may have no name.
    pub fn of(ir: &Ir, node: &str) -> Option<Variable> {
        Some(Variable { name: text(ir.field(node, "name")?), declared: SourceLine::of(ir, node) })
    }
}
