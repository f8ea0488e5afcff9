//! A function's constant pool and jump tables.

use super::Lowering;
use crate::backend::emit::limits::refusal;
use crate::backend::emit::sections::Content;
use crate::backend::emit::statement::{Datum, Expression, Label, Statement};
use crate::mir::Diagnostic;

impl Lowering<'_> {
    /// The entries of one section stand together.
    pub(super) fn constant_pool(&mut self) -> Result<(), Diagnostic> {
        let mut groups: Vec<(Content, Vec<(usize, u64)>)> = Vec::new();
        for (index, entry) in self.function.tables.constants.iter().enumerate() {
            let constant = self.program.parser(&entry.value).constant().map_err(|error| Diagnostic {
                offset: error.offset.or(Some(self.function.source_offset as usize)),
                message: format!("{}, in %const.{index}", error.message),
                ..error
            })?;
            let content = self.program.constant_content(&constant).unwrap_or(Content::literal(constant.ty.size));
            let member = (index, entry.alignment.unwrap_or(constant.ty.alignment));
            match groups.iter_mut().find(|group| group.0 == content) {
                Some((_, members)) => members.push(member),
                None => groups.push((content, vec![member])),
            }
            self.constants.push(constant);
        }
        for (content, members) in groups {
            self.writer.write(Statement::Section(&content.section()));
            self.writer.write(Statement::Align(members.iter().map(|member| member.1).max().unwrap_or(1)));
            let mut offset = 0_u64;
            for (index, alignment) in members {
                let (constant, count) = (&self.constants[index], offset.wrapping_neg() % alignment);
                if count > 0 {
                    self.writer.write(Statement::Datum(&Datum::Fill { count, byte: 0 }));
                }
                self.writer.write(Statement::Label(&Label::Constant(self.number, index as u32)));
                for datum in constant.data.iter() {
                    self.writer.write(Statement::Datum(datum));
                }
                offset = offset.wrapping_add(count + constant.ty.size);
            }
        }
        Ok(())
    }

    pub(super) fn jump_tables(&mut self) -> Result<(), Diagnostic> {
        let tables = &self.function.tables;
        if tables.jump_tables.iter().all(Vec::is_empty) {
            return Ok(());
        }
        let (size, is_relative) = match tables.jump_table_kind {
            "block-address" => (8, false),
            "label-difference32" => (4, true),
            "label-difference64" => (8, true),
            kind => return Err(self.function.error(refusal(format_args!("jump tables of the kind {kind}")))),
        };
        self.switch_to(Content::Constant, &self.placement.of_tables());
        self.writer.write(Statement::Align(size.into()));
        for (index, blocks) in tables.jump_tables.iter().enumerate().filter(|(_, blocks)| !blocks.is_empty()) {
            let table = Label::JumpTable(self.number, index as u32);
            self.writer.write(Statement::Label(&table));
            for &block in blocks {
                let value = Expression { minus: is_relative.then(|| table.clone()), ..self.label_of(block).into() };
                self.writer.write(Statement::Datum(&Datum::Value { size, value }));
            }
        }
        Ok(())
    }
}
