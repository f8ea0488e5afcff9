//! The embedded LLVM IR. It is kept as text; this is an index of the names and facts that MIR refers to.

mod function;
mod marks;
pub mod names;
mod numbering;

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::types::PointerWidths;
pub use function::{IrFunction, Locals};
pub use marks::numbers;
pub use numbering::Numbering;

#[derive(Default)]
pub struct Ir<'a> {
    pub text: &'a str,
    pub triple: Option<&'a str>,
    pub data_layout: Option<&'a str>,
    /// By name as llc spells it. The value indexes `entities`.
    globals: FxHashMap<Cow<'a, str>, usize>,
    /// Where each variable, alias, declaration and definition stands, in order.
    entities: Vec<Range<usize>>,
    attribute_groups: FxHashMap<&'a str, &'a str>,
    /// The text after `!N = `.
    metadata: FxHashMap<u32, &'a str>,
    /// Comment lines that are directives of a test.
    directives: Vec<Range<usize>>,
}

impl<'a> Ir<'a> {
    /// Looks only at how each line starts. The inside of a function is indexed when it is asked for.
    pub fn index(text: &'a str) -> Ir<'a> {
        let mut ir = Ir { text, ..Ir::default() };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1).chain([text.len()]) {
            // Most lines are instructions and labels, and their first byte shows it.
            let first = text.as_bytes()[start..end].iter().find(|&&byte| byte > b' ');
            if matches!(first, Some(b'@' | b'd' | b'!' | b'a' | b't' | b';')) {
                ir.index_line(start..end);
            }
            start = end;
        }
        ir
    }

    fn index_line(&mut self, range: Range<usize>) {
        let line = self.text[range.clone()].trim_ascii();
        let value = || line.split_once('=').map(|(name, value)| (name.trim_ascii_end(), value.trim_ascii_start()));
        match line.as_bytes().first() {
            Some(b'@') => self.add_global(line, range.start),
            Some(b'd') if line.starts_with("define") || line.starts_with("declare") => {
                self.add_global(&self.text[range.start..], range.start)
            }
            Some(b'!') => self.metadata.extend(value().and_then(|(name, node)| Some((name[1..].parse().ok()?, node)))),
            Some(b'a') if line.starts_with("attributes") => {
                self.attribute_groups.extend(value().and_then(|(name, group)| Some((name.split_once('#')?.1, group))));
            }
            Some(b't') if line.starts_with("target triple") => self.triple = line.split('"').nth(1),
            Some(b't') if line.starts_with("target datalayout") => self.data_layout = line.split('"').nth(1),
            Some(b';') if is_directive(line) => self.directives.push(range),
            _ => {}
        }
    }

    fn add_global(&mut self, text: &'a str, start: usize) {
        let Some((_, after_sigil)) = text.split_once('@') else { return };
        if let Some(previous) = self.entities.last_mut() {
            previous.end = start;
        }
        self.globals.insert(names::canonical(names::leading(after_sigil)), self.entities.len());
        self.entities.push(start..self.text.len());
    }

    /// The text to print: all of it but the directives, which a CHECK line would otherwise match itself in.
    pub fn pieces(&self) -> impl Iterator<Item = &'a str> {
        let starts = [0].into_iter().chain(self.directives.iter().map(|directive| directive.end));
        let ends = self.directives.iter().map(|directive| directive.start).chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }

    /// The position of a global among all. `name` is spelled as llc spells it.
    pub fn global(&self, name: &str) -> Option<usize> {
        self.globals.get(name).copied()
    }

    /// The text of each global, by its position. It runs on up to the next.
    pub fn entities(&self) -> impl Iterator<Item = &'a str> {
        (0..self.entities.len()).map(|global| self.entity(global))
    }

    /// The text from each line on that may define a type, a comdat, the source's name, assembly or named metadata.
    pub fn outline(&self) -> impl Iterator<Item = &'a str> {
        let text = self.text;
        let starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()));
        starts.filter_map(move |start| {
            let line = text[start..].strip_prefix('\n').unwrap_or(text).trim_start_matches([' ', '\t']);
            let is_type = |rest: &str| rest[names::leading(rest).len()..].trim_ascii_start().starts_with("= type");
            let is_other = ["$", "module ", "source_filename", "!llvm."].iter().any(|word| line.starts_with(word));
            (is_other || line.strip_prefix('%').is_some_and(is_type)).then_some(line)
        })
    }

    fn entity(&self, global: usize) -> &'a str {
        self.text[self.entities[global].clone()].trim_ascii_start()
    }

    pub fn function(&self, global: usize) -> Option<IrFunction<'a>> {
        let text = self.entity(global);
        text.starts_with('d').then(|| IrFunction::new(text, &self.attribute_groups))
    }

    pub fn global_address_space(&self, global: usize) -> u32 {
        let before_type = self
            .entity(global)
            .split_ascii_whitespace()
            .take_while(|word| !matches!(*word, "global" | "constant" | "alias"));
        before_type
            .take(12)
            .take_while(|word| !matches!(*word, "define" | "declare"))
            .find_map(address_space_in)
            .unwrap_or(0)
    }

    /// The node `!number`, from its opening `!` on.
    pub fn metadata(&self, number: u32) -> Option<&'a str> {
        self.metadata.get(&number).map(|node| node.strip_prefix("distinct").unwrap_or(node).trim_ascii_start())
    }
}

/// Whether a comment reads like `; CHECK-NEXT: ...` or `; RUN: ...`.
fn is_directive(comment: &str) -> bool {
    let words = comment.trim_start_matches([';', ' ']);
    let rest = words
        .trim_start_matches(|each: char| each.is_ascii_uppercase() || each.is_ascii_digit() || "-_".contains(each));
    rest.starts_with(':') && rest.len() < words.len()
}

/// The `N` of the first `addrspace(N)` in `text`.
pub fn address_space_in(text: &str) -> Option<u32> {
    text.split_once("addrspace(")?.1.split_once(')')?.0.parse().ok()
}

/// The widths of pointers in `address_space` under a data layout, if the layout names that space.
pub fn pointer_widths(data_layout: &str, address_space: u32) -> Option<PointerWidths> {
    data_layout.split('-').find_map(|item| {
        let mut fields = item.strip_prefix('p')?.split(':');
        let space = fields.next()?.trim_start_matches(|each: char| each.is_ascii_alphabetic());
        let bits = fields.next().filter(|_| space.parse().unwrap_or(0) == address_space)?.parse().ok()?;
        Some(PointerWidths { bits, index_bits: fields.nth(2).and_then(|bits| bits.parse().ok()).unwrap_or(bits) })
    })
}
