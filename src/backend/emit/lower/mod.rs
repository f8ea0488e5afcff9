//! From functions and variables to statements, in the order and with the comments that llc gives them.

mod blocks;
mod data;
mod inline_asm;
mod instructions;
mod loaded;
mod notes;
mod operands;
mod pools;
mod shorter;

use super::program::{Global, Placement, Program};
use super::sections::{Content, Section};
use super::statement::{Attribute, Datum, Label, Statement, Writer};
use crate::ir::plain_value;
use crate::mir::{Cfi, Diagnostic, Function, names};
pub use data::{head, tail};
#[cfg(test)]
pub use {instructions::checked, shorter::shorten};

/// The lowering of one function.
struct Lowering<'l> {
    program: &'l Program<'l>,
    function: &'l Function<'l>,
    writer: &'l mut dyn Writer,
    /// Of the function among those of the file. Its labels have it.
    number: u32,
    symbol: &'l Global<'l>,
    placement: Placement<'l>,
    /// Whether it has an entry in the unwind tables.
    unwinds: bool,
    is_optimized_for_size: bool,
    /// The constant pool, by its index.
    constants: Vec<super::program::Constant>,
}

/// Returns the section of its code.
pub fn function(
    program: &Program,
    function: &Function,
    number: u32,
    writer: &mut dyn Writer,
) -> Result<Section, Diagnostic> {
    let without_ir = Global { name: (*function.name).into(), ..Global::default() };
    let symbol = program.find(&names::encode(function.name.as_bytes())).unwrap_or(&without_ir);
    let has = |attribute: &str| function.ir.attribute(attribute).is_some();
    let mut lowering = Lowering {
        program,
        function,
        writer,
        number,
        symbol,
        placement: Placement::of_function(program, symbol, function.ir.attributes())?,
        unwinds: has("uwtable") || has("personality") || !has("nounwind"),
        is_optimized_for_size: has("optsize") || has("minsize"),
        constants: Vec::new(),
    };
    lowering.writer.comment(format_args!("-- Begin function {}", function.name));
    lowering.constant_pool()?;
    let section = lowering.header()?;
    lowering.blocks()?;
    lowering.footer()?;
    lowering.jump_tables()?;
    lowering.writer.comment(format_args!("-- End function"));
    lowering.writer.write(Statement::Blank);
    Ok(section)
}

impl Lowering<'_> {
    fn switch_to(&mut self, content: Content, placement: &Placement) -> Section {
        let is_apart = self.program.options.function_sections;
        let section = placement.section_for(self.program, self.symbol, content, is_apart);
        self.writer.write(Statement::Section(&section));
        section
    }

    fn header(&mut self) -> Result<Section, Diagnostic> {
        let section = self.switch_to(Content::Code, &self.placement.clone());
        if section.is_zeros() {
            return Err(self.function.error(format!("'{}' is put where only zeros can be", self.function.name)));
        }
        let label = self.symbol.label();
        for attribute in [self.symbol.visibility, self.symbol.binding()].into_iter().flatten() {
            self.writer.write(Statement::Attribute(&label, attribute));
        }
        self.writer.write(Statement::Align(self.function.alignment.max(self.placement.alignment.unwrap_or(1))));
        self.writer.write(Statement::Attribute(&label, Attribute::Function));
        self.type_hash()?;
        self.writer.comment(format_args!("@{}", names::encode(self.function.name.as_bytes())));
        self.writer.write(Statement::Label(&label));
        if let Some(alias) = &self.symbol.local_alias {
            self.writer.write(Statement::Label(alias));
            self.writer.write(Statement::Attribute(alias, Attribute::Function));
        }
        self.unwind(&Cfi::StartProc).map_err(|message| self.function.error(message))?;
        Ok(section)
    }

    /// With `-fsanitize=function`, a caller checks the signature and the hash that stand before its callee.
    fn type_hash(&mut self) -> Result<(), Diagnostic> {
        let Some(node) = self.function.ir.attribute("!func_sanitize") else { return Ok(()) };
        let number = |operand: &str| plain_value(operand).parse::<i64>().ok();
        let words: Vec<_> = self.program.ir.operands(node).into_iter().map(number).collect();
        let [Some(signature), Some(hash)] = words[..] else {
            return Err(self.function.error("!func_sanitize must have two numbers"));
        };
        for word in [signature, hash] {
            self.writer.write(Statement::Datum(&Datum::Integer { size: 4, bits: u64::from(word as u32) }));
        }
        Ok(())
    }

    fn footer(&mut self) -> Result<(), Diagnostic> {
        let (start, end) = (&self.symbol.label(), &Label::End(self.number));
        self.writer.write(Statement::Label(end));
        for symbol in [start].into_iter().chain(&self.symbol.local_alias) {
            self.writer.write(Statement::SizeBetween { symbol, start, end });
        }
        self.unwind(&Cfi::EndProc).map_err(|message| self.function.error(message))
    }

    fn unwind(&mut self, directive: &Cfi) -> Result<(), Diagnostic> {
        if self.unwinds { self.writer.unwind(directive) } else { Ok(()) }
    }
}
