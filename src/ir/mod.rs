//! The embedded LLVM IR. It is kept as text; this is an index of the names and facts that MIR refers to.

mod allocas;
mod attributes;
mod brackets;
mod cursor;
mod entities;
mod function;
mod marks;
mod metadata;
mod models;
pub mod names;
mod numbering;
mod types;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

use crate::support::position_in;
pub use allocas::Alloca;
pub use attributes::Attribute;
pub use brackets::{top_level, words};
pub use cursor::{Cursor, Read};
pub use entities::{entity_spans, first_global};
pub use function::{IrFunction, Locals};
pub use marks::numbers;
pub use metadata::plain_value;
pub use models::{CodeModel, Models, RelocationModel};
pub use numbering::Numbering;
pub use types::{Parser, Shape, Type};

#[derive(Default)]
pub struct Ir<'a> {
    pub text: &'a str,
    pub triple: Option<&'a str>,
    pub data_layout: Option<&'a str>,
    /// The lines that define a comdat, the source's name or assembly. Each runs on to the end of the text.
    pub outline: Vec<&'a str>,
    /// By name as llc spells it. The value indexes `entities`.
    globals: FxHashMap<Cow<'a, str>, usize>,
    /// Where each variable, alias, declaration and definition stands, in order.
    entities: Vec<Range<usize>>,
    attribute_groups: FxHashMap<&'a str, &'a str>,
    /// The text after `!N = `.
    metadata: FxHashMap<u32, &'a str>,
    /// The named metadata: each name, and the text after its `=`.
    lists: Vec<(&'a str, &'a str)>,
    flags: Vec<Attribute<'a>>,
    /// The text after `%name = type`.
    types: FxHashMap<&'a str, &'a str>,
    /// The globals that are mentioned otherwise than by a direct call. Only control-flow protection asks, so it is
    /// empty without that.
    address_taken: FixedBitSet,
    /// Comment lines that are directives of a test.
    directives: Vec<Range<usize>>,
}

impl<'a> Ir<'a> {
    /// Looks only at how each line starts. The inside of a function is indexed when it is asked for.
    pub fn index(text: &'a str) -> Arc<Ir<'a>> {
        let mut ir = Ir { text, ..Ir::default() };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1).chain([text.len()]) {
            // Most lines are instructions and labels, and their first byte shows it.
            let first = text.as_bytes()[start..end].iter().find(|&&byte| byte > b' ');
            if matches!(first, Some(b'@' | b'd' | b'!' | b'a' | b't' | b';' | b'$' | b'm' | b's')) {
                ir.index_line(start..end);
            }
            start = end;
        }
        ir.index_types();
        ir.flags = ir.read_flags();
        if ir.protects_branches() {
            ir.index_addresses();
        }
        Arc::new(ir)
    }

    /// Most instructions start with `%` as well, so the definitions are found by their middle.
    fn index_types(&mut self) {
        let mut searched = 0;
        for middle in memchr::memmem::find_iter(self.text.as_bytes(), "= type") {
            let from = std::mem::replace(&mut searched, middle);
            let newline = memchr::memrchr(b'\n', &self.text.as_bytes()[from..middle]);
            let Some(start) = newline.map(|newline| from + newline + 1).or((from == 0).then_some(0)) else { continue };
            let mut cursor = Cursor::new(self.text, &self.text[start..]);
            if let [name, "=", "type"] = [cursor.next(), cursor.next(), cursor.next()] {
                self.types.insert(name, cursor.rest);
            }
        }
    }

    fn index_addresses(&mut self) {
        self.address_taken.grow(self.entities.len());
        for sigil in memchr::memchr_iter(b'@', self.text.as_bytes()) {
            let (before, after) = (&self.text[..sigil], &self.text[sigil + 1..]);
            let name = names::leading(after);
            if !after[name.len()..].starts_with('(') && !before.ends_with("blockaddress(") {
                self.address_taken.extend(self.global(&names::canonical(name)));
            }
        }
    }

    fn index_line(&mut self, range: Range<usize>) {
        let line = self.text[range.clone()].trim_ascii();
        let value = || line.split_once('=').map(|(name, value)| (name.trim_ascii_end(), value.trim_ascii_start()));
        let text = self.text;
        let onward = |part: &str| &text[position_in(text, part).unwrap_or(text.len())..];
        match line.as_bytes().first() {
            Some(b'@') => self.add_global(line, range.start),
            // A label may start with these words too.
            Some(b'd') if matches!(line.split_ascii_whitespace().next(), Some("define" | "declare")) => {
                self.add_global(&self.text[range.start..], range.start)
            }
            Some(b'!') => {
                let Some((name, node)) = value() else { return };
                match name[1..].parse() {
                    Ok(number) => drop(self.metadata.insert(number, node)),
                    Err(_) => self.lists.push((name, onward(node))),
                }
            }
            Some(b'$') => self.outline.push(onward(line)),
            Some(b'm' | b's') if line.starts_with("module ") || line.starts_with("source_filename") => {
                self.outline.push(onward(line));
            }
            Some(b'a') if line.starts_with("attributes") => {
                self.attribute_groups
                    .extend(value().and_then(|(name, group)| Some((name.split_once('#')?.1, onward(group)))));
            }
            Some(b't') if line.starts_with("target triple") => self.triple = line.split('"').nth(1),
            Some(b't') if line.starts_with("target datalayout") => self.data_layout = line.split('"').nth(1),
            Some(b';') if is_directive(line) => self.directives.push(range),
            _ => {}
        }
    }

    fn add_global(&mut self, text: &'a str, start: usize) {
        let Some(name) = first_global(text) else { return };
        if let Some(previous) = self.entities.last_mut() {
            previous.end = start;
        }
        self.globals.insert(names::canonical(name), self.entities.len());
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

    fn entity(&self, global: usize) -> &'a str {
        self.text[self.entities[global].clone()].trim_ascii_start()
    }

    pub fn function(self: &Arc<Self>, global: usize) -> Option<IrFunction<'a>> {
        let text = self.entity(global);
        text.starts_with('d').then(|| IrFunction::new(text, self.clone()))
    }

    /// The functions that a compile makes code for, in order, each with its name as llc spells it.
    pub fn compiled_functions(&self) -> Vec<&str> {
        let is_compiled = |global: usize| {
            self.entity(global).starts_with("define")
                && self.qualifiers(global).all(|word| word != "available_externally")
        };
        let mut all: Vec<_> = self.globals.iter().filter(|&(_, &global)| is_compiled(global)).collect();
        all.sort_unstable_by_key(|&(_, &global)| global);
        all.into_iter().map(|(name, _)| &**name).collect()
    }

    /// The words that give a global its linkage, its visibility and their kin. A function's return type is among them.
    pub fn qualifiers(&self, global: usize) -> impl Iterator<Item = &'a str> {
        let mut cursor = Cursor::new(self.text, self.entity(global));
        cursor.next();
        let words = std::iter::repeat_with(move || cursor.next());
        words.take_while(|word| {
            !matches!(*word, "global" | "constant" | "alias" | "ifunc" | "") && !word.starts_with('@')
        })
    }

    /// Whether indirect branches may land only where the code says so.
    pub fn protects_branches(&self) -> bool {
        self.flag("cf-protection-branch").is_some()
    }

    /// Whether a pointer to a function may exist, in this module or another.
    pub fn may_be_called_indirectly(&self, global: usize) -> bool {
        assert!(self.protects_branches(), "addresses are indexed only for control-flow protection");
        self.address_taken.contains(global)
            || !self.qualifiers(global).any(|word| matches!(word, "internal" | "private"))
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

#[derive(Clone, Copy)]
pub struct PointerWidths {
    pub bits: u32,
    /// Of the offsets that are added to it.
    pub index_bits: u32,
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

/// The target's layout decides, as in llc. The file's own adds the address spaces that the target lacks.
pub fn pointer_bits(of_target: &str, of_file: Option<&str>, address_space: u32) -> u32 {
    let in_file = || pointer_widths(of_file?, address_space).filter(|_| address_space != 0);
    let widths = pointer_widths(of_target, address_space).or_else(in_file).or_else(|| pointer_widths(of_target, 0));
    widths.map_or(64, |widths| widths.bits)
}
