//! Giving the metadata of a printed file the numbers that llc would, so that CHECK lines may name them.

use rustc_hash::FxHashMap;

use crate::ir::{Numbering, numbers};
use crate::mir::Module;

/// How a file starts that llc wrote. Its numbers are right, and large files are of this kind.
const FROM_LLC: &str = "--- |\n  ; ModuleID = ";

pub struct Renumberer<'a> {
    numbering: Numbering<'a>,
    /// The new numbers of the current function's `machineMetadataNodes`, which follow those of the IR.
    local: FxHashMap<u32, u32>,
}

impl<'a> Renumberer<'a> {
    /// `None` if there is nothing to change.
    pub fn new(module: &Module<'a>) -> Option<Renumberer<'a>> {
        let ir = module.ir.as_ref().filter(|_| !module.source.starts_with(FROM_LLC))?;
        Some(Renumberer { numbering: Numbering::of(ir.text)?, local: FxHashMap::default() })
    }

    pub fn ir(&mut self, text: &str) -> String {
        self.rewrite(text, false)
    }

    /// In the header only some fields hold metadata, and YAML's quotes hide nothing.
    pub fn function(&mut self, document: &str) -> String {
        self.local.clear();
        let (header, body) = document.split_at(document.find("\nbody:").unwrap_or(document.len()));
        let mut text = String::with_capacity(document.len());
        for line in header.split_inclusive('\n') {
            let is_node = line.trim_ascii_start().starts_with("- '!");
            let start = if is_node { 0 } else { line.find("debug-info-").unwrap_or(line.len()) };
            text.extend([&line[..start], &self.rewrite(&line[start..], false)]);
        }
        text + &self.rewrite(body, true)
    }

    fn rewrite(&mut self, text: &str, is_body: bool) -> String {
        let (mut new, mut copied) = (String::with_capacity(text.len()), 0);
        for (range, old) in numbers(text) {
            new += &text[copied..range.start];
            copied = range.end;
            let is_location = is_body && new.ends_with("debug-location ");
            let spelling = match self.numbering.nodes.get(&old).copied() {
                Some(node) if text[copied..].trim_ascii_start().starts_with('=') => format!("!{}", node.label),
                Some(node) => match node.stray_location.filter(|_| is_location) {
                    Some(location) => self.rewrite(location, false),
                    None => format!("!{}", node.reference),
                },
                None => {
                    let next = self.numbering.count + self.local.len() as u32;
                    format!("!{}", self.local.entry(old).or_insert(next))
                }
            };
            new += &spelling;
        }
        new + &text[copied..]
    }
}
