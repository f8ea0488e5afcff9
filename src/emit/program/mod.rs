//! What the embedded IR says of symbols and data. The bodies of its functions are never read.

mod constants;
mod cursor;
mod globals;
mod numbers;
mod types;

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::sections::Content;
use super::statement::Label;
use crate::mir::{Ir, names};
pub use constants::Constant;
use cursor::Cursor;
pub use cursor::Read;
pub use globals::{Global, Kind, Linkage, Placement};
pub use types::{Parser, Shape};

pub struct Program<'a> {
    pub source: &'a str,
    ir: Option<&'a Ir<'a>>,
    pub options: &'a Options,
    /// In the order of the IR.
    pub globals: Vec<Global<'a>>,
    pub source_name: Option<Cow<'a, [u8]>>,
    /// The lines of `module asm`, each as it stands in the source.
    pub assembly: Vec<&'a str>,
    /// The text of `!llvm.ident`'s strings.
    pub idents: Vec<Cow<'a, [u8]>>,
    has_debug_info: bool,
    /// The strings that name the module's flags.
    flags: Vec<&'a str>,
    /// The text after `%name = type`.
    types: FxHashMap<&'a str, &'a str>,
    /// Comdats that the linker may not merge. They need no group.
    distinct_comdats: FxHashSet<String>,
    /// Those of `llvm.used`.
    retained: FxHashSet<Label>,
    /// For each function, the IR blocks whose address is taken, with their labels.
    block_addresses: FxHashMap<Cow<'a, str>, FxHashMap<Cow<'a, str>, u32>>,
}

impl<'a> Program<'a> {
    pub fn read(source: &'a str, ir: Option<&'a Ir<'a>>, options: &'a Options) -> Read<Self> {
        let mut program = Program {
            source,
            ir,
            options,
            globals: Vec::new(),
            source_name: None,
            assembly: Vec::new(),
            idents: Vec::new(),
            has_debug_info: false,
            flags: Vec::new(),
            types: FxHashMap::default(),
            distinct_comdats: FxHashSet::default(),
            retained: FxHashSet::default(),
            block_addresses: FxHashMap::default(),
        };
        let Some(ir) = ir else { return Ok(program) };
        ir.outline().try_for_each(|line| program.read_line(line))?;
        let model = options.relocation_model.as_deref();
        let is_pic = model.map_or(program.flags.contains(&"PIC Level"), |model| model == "pic");
        let is_shared = is_pic && !program.flags.contains(&"PIE Level");
        let globals = ir.entities().map(|text| Global::read(program.cursor(text), is_shared));
        program.globals = globals.collect::<Read<_>>()?;
        program.number_block_addresses();
        if let Some(list) = program.find("llvm.used") {
            let list = Parser::new(&program, list.rest).constant()?;
            program.retained = list.expressions().filter_map(|entry| entry.label.clone()).collect();
        }
        Ok(program)
    }

    pub fn cursor(&self, text: &'a str) -> Cursor<'a> {
        Cursor::new(self.source, text)
    }

    /// `text` goes on past the end of the line.
    fn read_line(&mut self, text: &'a str) -> Read<()> {
        let mut cursor = self.cursor(text);
        let mut first = cursor.clone();
        match [cursor.next(), cursor.next(), cursor.next()] {
            [name, "=", "type"] => drop(self.types.insert(name, cursor.rest)),
            [_, "=", "comdat"] if cursor.token == "nodeduplicate" => drop(self.distinct_comdats.insert(first.text()?)),
            ["module", "asm", line] => self.assembly.push(line),
            ["source_filename", "=", name] => self.source_name = Some(names::decode(name)),
            ["!llvm.dbg.cu", ..] => self.has_debug_info = true,
            ["!llvm.ident", ..] => self.idents = self.first_strings(cursor).into_iter().map(names::decode).collect(),
            ["!llvm.module.flags", ..] => {
                self.flags = self.first_strings(cursor).iter().map(|name| name.trim_matches('"')).collect();
            }
            _ => {}
        }
        Ok(())
    }

    /// The first string, with its quotes, of each node of a list.
    fn first_strings(&self, mut list: Cursor) -> Vec<&'a str> {
        let references = std::iter::from_fn(|| Some(list.next()).filter(|token| !matches!(*token, "}" | "")));
        let nodes = references.filter_map(|reference| self.metadata(reference));
        nodes.filter_map(|node| Some(names::leading(&node[node.find('"')?..]))).collect()
    }

    /// The node that `!N` refers to.
    fn metadata(&self, reference: &str) -> Option<&'a str> {
        self.ir?.metadata(reference.strip_prefix('!')?.parse().ok()?)
    }

    /// Functions are emitted apart from each other and from the data, so the labels that they share are settled
    /// first. Mentions in the MIR count before those in the IR, as they would in llc's output.
    fn number_block_addresses(&mut self) {
        const WORD: &str = "blockaddress(@";
        let source = self.source;
        let mentions = memchr::memmem::find_iter(source.as_bytes(), WORD).filter_map(|start| {
            let function = names::leading(&source[start + WORD.len()..]);
            let rest = source[start + WORD.len() + function.len()..].strip_prefix(',')?;
            let block = rest.trim_ascii_start().strip_prefix('%')?;
            let in_mir = block.strip_prefix("ir-block.");
            let position = self.ir?.global(&names::canonical(function))?;
            Some((position, in_mir.is_none(), function, names::leading(in_mir.unwrap_or(block))))
        });
        let mut mentions: Vec<_> = mentions.collect();
        mentions.sort_by_key(|&(position, is_in_ir, ..)| (position, is_in_ir));
        let mut count = 0;
        for (.., function, block) in mentions {
            let blocks = self.block_addresses.entry(names::canonical(function)).or_default();
            blocks.entry(names::canonical(block)).or_insert_with(|| (count, count += 1).0);
        }
    }

    /// By the name as IR or MIR spells it, without the `@`.
    pub fn find(&self, spelling: &str) -> Option<&Global<'a>> {
        Some(&self.globals[self.ir?.global(&names::canonical(spelling))?])
    }

    pub fn block_label(&self, function: &str, block: &str) -> Option<Label> {
        let blocks = self.block_addresses.get(&*names::canonical(function))?;
        blocks.get(&*names::canonical(block)).copied().map(Label::Temporary)
    }

    /// All the labels of a function's IR blocks, in order.
    pub fn block_labels(&self, function: &str) -> Vec<Label> {
        let blocks = self.block_addresses.get(&*names::canonical(function));
        let mut numbers: Vec<u32> = blocks.into_iter().flat_map(|blocks| blocks.values().copied()).collect();
        numbers.sort_unstable();
        numbers.into_iter().map(Label::Temporary).collect()
    }

    pub fn is_retained(&self, global: &Global) -> bool {
        self.retained.contains(&global.label())
    }

    /// Where a constant goes if it has labels. Unless told otherwise, rac expects a dynamic linker to write
    /// addresses into it: that is right however the file is linked.
    pub fn constant_content(&self, constant: &Constant) -> Option<Content> {
        let is_static = self.options.relocation_model.as_deref() == Some("static");
        let is_relocated = !is_static && constant.expressions().any(|value| value.minus.is_none());
        constant.expressions().next().map(|_| if is_relocated { Content::Relocated } else { Content::Constant })
    }

    /// What the IR has and the output lacks, given the names of the machine functions.
    pub fn losses<'n>(&self, functions: impl Iterator<Item = &'n str>) -> Vec<String> {
        let emitted: FxHashSet<&[u8]> = functions.map(str::as_bytes).collect();
        let defined = self.globals.iter().filter(|global| global.kind == Kind::Function && !global.is_declaration);
        let absent = defined.filter(|function| !emitted.contains(&*names::decode(function.spelling)));
        let mut losses: Vec<_> = absent
            .map(|function| format!("@{} has no machine function, and is left undefined", function.spelling))
            .collect();
        if self.has_debug_info {
            losses.push("debug info is dropped: rac emits none".to_string());
        }
        if self.flags.iter().any(|flag| flag.starts_with("cf-protection-")) {
            losses.push("control-flow protection is dropped: the output is not marked as having it".to_string());
        }
        losses
    }
}
