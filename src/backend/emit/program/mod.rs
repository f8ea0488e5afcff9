//! What the embedded IR says of symbols and data. The bodies of its functions are never read.

mod constants;
mod globals;
mod numbers;
mod placement;

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::sections::Content;
use super::statement::Label;
use crate::ir::{self, Cursor, Models, Read, RelocationModel};
use crate::mir::{Ir, Module, names};
pub use constants::Constant;
pub use globals::{Global, Kind, Linkage};
pub use placement::Placement;

/// Reads types and constants.
pub type Parser<'t> = ir::Parser<'t, &'t Program<'t>>;

pub struct Program<'a> {
    pub source: &'a str,
    pub ir: &'a Ir<'a>,
    pub options: &'a Options,
    pub models: Models,
    /// The target's.
    data_layout: &'static str,
    /// In the order of the IR.
    pub globals: Vec<Global<'a>>,
    pub source_name: Option<Cow<'a, [u8]>>,
    /// The lines of `module asm`, each as it stands in the source.
    pub assembly: Vec<&'a str>,
    /// Comdats that the linker may not merge.
    distinct_comdats: FxHashSet<String>,
    /// Those of `llvm.used`.
    retained: FxHashSet<Label>,
    /// For each function, the IR blocks whose address is taken, with their labels.
    block_addresses: FxHashMap<Cow<'a, str>, FxHashMap<Cow<'a, str>, u32>>,
}

impl<'a> Program<'a> {
    pub fn read(module: &'a Module, ir: &'a Ir<'a>, models: Models, options: &'a Options) -> Read<Self> {
        let mut program = Program {
            source: module.source(),
            ir,
            options,
            models,
            data_layout: module.triple.data_layout(),
            globals: Vec::new(),
            source_name: None,
            assembly: Vec::new(),
            distinct_comdats: FxHashSet::default(),
            retained: FxHashSet::default(),
            block_addresses: FxHashMap::default(),
        };
        for line in ir.outline.iter() {
            program.read_line(line)?;
        }
        let is_shared = models.is_pic() && ir.flag("PIE Level").is_none_or(|level| level == "0");
        let globals =
            ir.entities().map(|text| Global::read(program.cursor(text), is_shared, &program.distinct_comdats));
        program.globals = globals.collect::<Read<_>>()?;
        program.number_block_addresses();
        if let Some(list) = program.find("llvm.used") {
            let list = program.parser(list.rest).constant()?;
            program.retained = list.expressions().filter_map(|entry| entry.label.clone()).collect();
        }
        Ok(program)
    }

    pub fn cursor(&self, text: &'a str) -> Cursor<'a> {
        Cursor::new(self.source, text)
    }

    pub fn parser(&'a self, text: &'a str) -> Parser<'a> {
        Parser::new(self, self.ir, self.data_layout, self.cursor(text))
    }

    /// `text` goes on past the end of the line.
    fn read_line(&mut self, text: &'a str) -> Read<()> {
        let mut cursor = self.cursor(text);
        let mut first = cursor.clone();
        match [cursor.next(), cursor.next(), cursor.next(), cursor.token] {
            [_, "=", "comdat", "any"] => {}
            [_, "=", "comdat", "nodeduplicate"] => drop(self.distinct_comdats.insert(first.text()?)),
            [_, "=", "comdat", kind] => return cursor.fail(format!("ELF has no comdats of the kind '{kind}'")),
            ["module", "asm", line, _] => self.assembly.push(line),
            ["source_filename", "=", name, _] => self.source_name = Some(names::decode(name)),
            _ => {}
        }
        Ok(())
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
            let position = self.ir.global(&names::canonical(function))?;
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
        Some(&self.globals[self.ir.global(&names::canonical(spelling))?])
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
        let is_static =
            !matches!(self.models.relocation_model, None | Some(RelocationModel::Pic | RelocationModel::DynamicNoPic));
        let is_relocated = !is_static && constant.expressions().any(|value| value.minus.is_none());
        constant.expressions().next().map(|_| if is_relocated { Content::Relocated } else { Content::Constant })
    }

    /// Refuses a function that the IR defines and that is not among the machine functions.
    pub fn require_bodies<'n>(&self, functions: impl Iterator<Item = &'n str>) -> Read<()> {
        let emitted: FxHashSet<&[u8]> = functions.map(str::as_bytes).collect();
        let mut defined = self.globals.iter().filter(|global| global.kind == Kind::Function && !global.is_declaration);
        let Some(absent) = defined.find(|it| !emitted.contains(&*names::decode(it.spelling))) else { return Ok(()) };
        let name = absent.spelling;
        self.cursor(name).fail(format!("@{name} has no machine function; declare it if another file has its code"))
    }
}
