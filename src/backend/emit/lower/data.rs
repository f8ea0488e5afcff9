//! All that stands outside the functions: module assembly, variables, aliases, and constructors and destructors.

use rustc_hash::FxHashMap;

use super::notes;
use crate::backend::emit::limits::refusal;
use crate::backend::emit::program::{Constant, Global, Kind, Linkage, Parser, Placement, Program};
use crate::backend::emit::sections::{Content, Flags, Group, Section};
use crate::backend::emit::statement::{Attribute, Datum, Expression, Label, Statement, Writer};
use crate::ir::{Read, Shape};
use crate::mir::{Diagnostic, names, position_in};
use crate::target::Syntax;

/// The priority of a constructor that was given none.
const LAST_PRIORITY: u64 = 65535;

pub fn head(program: &Program, file_name: &str, writer: &mut dyn Writer) -> Read<()> {
    let path = program.source_name.as_deref().unwrap_or(file_name.as_bytes());
    writer.write(Statement::File(path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)));
    let Some(first) = program.assembly.first() else { return Ok(()) };
    let lines: Vec<_> = program.assembly.iter().map(|line| names::decode(line)).collect();
    let located = |error: Diagnostic| Diagnostic::at(position_in(program.source, first), error);
    let text = String::from_utf8(lines.join(&b'\n')).map_err(|_| located("module asm is not UTF-8".into()))?;
    writer.comment(format_args!("Start of file scope inline assembly"));
    writer.write(Statement::Blank);
    writer.assembly(&text, Syntax::Att).map_err(located)?;
    writer.comment(format_args!("End of file scope inline assembly"));
    writer.write(Statement::Blank);
    Ok(())
}

/// `code` has the sections of the functions.
pub fn tail<'p>(program: &'p Program<'p>, code: &[Section], writer: &mut dyn Writer) -> Read<()> {
    let mut parser = program.parser("");
    let of_kinds = |kinds: [Kind; 2]| program.globals.iter().filter(move |global| kinds.contains(&global.kind));
    let defined = of_kinds([Kind::Variable, Kind::Constant]).filter(|global| !global.is_declaration);
    let defined = defined.filter(|global| !is_emulated(program, global));
    let mut variables = defined.map(|global| Variable::read(global, &mut parser)).collect::<Read<Vec<_>>>()?;
    variables.retain(|variable| variable.placement.section.as_deref() != Some("llvm.metadata"));
    mark_namesakes(&mut variables, code);
    for variable in &variables {
        if variable.global.linkage == Linkage::Appending {
            variable.write_list(program, writer)?;
        } else {
            variable.write(writer);
        }
    }
    for global in of_kinds([Kind::Alias, Kind::Indirect]).filter(|global| !global.is_declaration) {
        alias(global, &mut parser, writer)?;
    }
    for global in program.globals.iter().filter(|global| global.is_declaration && !global.name.starts_with("llvm.")) {
        let weak = global.is_optional.then_some(Attribute::Weak);
        for attribute in [global.visibility, weak].into_iter().flatten() {
            writer.write(Statement::Attribute(&global.label(), attribute));
        }
    }
    notes::write(program, writer);
    Ok(())
}

/// Where thread-local storage is emulated, llc has made other variables that stand for this one.
fn is_emulated(program: &Program, global: &Global) -> bool {
    let control = || [b"__emutls_v.", &*names::decode(global.spelling)].concat();
    global.is_thread_local && program.find(&names::encode(&control())).is_some()
}

struct Variable<'p> {
    global: &'p Global<'p>,
    value: Constant,
    placement: Placement<'p>,
    alignment: u64,
    section: Section,
}

impl<'p> Variable<'p> {
    fn read(global: &'p Global<'p>, parser: &mut Parser<'p>) -> Read<Variable<'p>> {
        let program = parser.context;
        let start = program.cursor(global.rest);
        parser.cursor = start.clone();
        let value = parser.constant()?;
        let attributes = program.ir.attributes_after_value(&mut parser.cursor);
        let placement = Placement::of_variable(program, global, value.ty.size, &attributes)?;
        let natural = value.ty.alignment;
        let alignment = match placement.alignment {
            Some(given) if placement.section.is_some() => given,
            Some(given) => given.max(natural),
            None => natural.max(if value.ty.size > 16 { 16 } else { 1 }),
        };
        let is_zeros = value.is_zero() && placement.section.is_none();
        let content = match global.kind {
            _ if global.is_thread_local && value.is_zero() => Content::ThreadZeros,
            _ if global.is_thread_local => Content::ThreadData,
            Kind::Constant => program.constant_content(&value).unwrap_or_else(|| match value.character_size() {
                _ if !global.has_unnamed_address => Content::Constant,
                Some(size) => Content::String(size, alignment),
                None => Content::literal(value.ty.size),
            }),
            _ if is_zeros => Content::Zeros,
            _ => Content::Data,
        };
        let section = placement.section_for(program, global, content, program.options.data_sections);
        if (section.is_zeros() || global.linkage == Linkage::Common) && !value.is_zero() {
            return start.fail(format!("@{} is put where only zeros can be", global.spelling));
        }
        Ok(Variable { global, value, placement, alignment, section })
    }

    fn write(&self, writer: &mut dyn Writer) {
        let (global, size, alignment) = (self.global, self.value.ty.size, self.alignment);
        let symbol = &global.label();
        writer.comment(format_args!("@{}", global.spelling));
        for attribute in global.visibility.into_iter().chain([Attribute::Object]) {
            writer.write(Statement::Attribute(symbol, attribute));
        }
        let is_local_zeros = global.binding().is_none() && self.section == Content::Zeros.section();
        if is_local_zeros {
            writer.write(Statement::Attribute(symbol, Attribute::Local));
        }
        if is_local_zeros || global.linkage == Linkage::Common && !global.is_thread_local {
            return writer.write(Statement::Common { symbol, size: size.max(1), alignment });
        }
        writer.write(Statement::Section(&self.section));
        if let Some(binding) = global.binding() {
            writer.write(Statement::Attribute(symbol, binding));
        }
        writer.write(Statement::Align(alignment));
        for label in [symbol].into_iter().chain(&global.local_alias) {
            writer.write(Statement::Label(label));
        }
        for datum in self.value.data.iter() {
            writer.write(Statement::Datum(datum));
        }
        writer.write(Statement::Size(symbol, size));
        writer.write(Statement::Blank);
    }

    /// An entry is a priority, a function, and a global without which it is void.
    fn write_list(&self, program: &Program, writer: &mut dyn Writer) -> Read<()> {
        let stem = match &*self.global.name {
            "llvm.global_ctors" => ".init_array",
            "llvm.global_dtors" => ".fini_array",
            "llvm.used" | "llvm.compiler.used" => return Ok(()),
            name => return program.cursor(self.global.rest).fail(refusal(format_args!("the list @{name}"))),
        };
        let fields: Vec<_> = self.value.data.iter().filter(|datum| !matches!(datum, Datum::Fill { .. })).collect();
        let mut entries = Vec::new();
        for entry in fields.chunk_by(|_, next| !matches!(next, Datum::Integer { .. })) {
            if let [Datum::Integer { bits, .. }, function @ Datum::Value { value, .. }, key @ ..] = entry {
                entries.extend(value.label.is_some().then_some((*bits, *function, key.first().copied())));
            }
        }
        entries.sort_by_key(|&(priority, ..)| priority);
        let mut current = None;
        for (priority, function, key) in entries {
            let name = if priority == LAST_PRIORITY { stem.to_string() } else { format!("{stem}.{priority}") };
            let group = match key {
                // The file that defines the key has the entry too.
                Some(Datum::Value { value: Expression { label: Some(Label::Named(name)), .. }, .. })
                    if program.find(&names::encode(name.as_bytes())).is_some_and(|key| key.is_declaration) =>
                {
                    continue;
                }
                Some(Datum::Value { value: Expression { label: Some(Label::Named(name)), .. }, .. }) => {
                    Some(Group { name: name.clone(), is_comdat: true })
                }
                _ => None,
            };
            let section = Section { group, ..Section::new(&name, Flags::ALLOCATED | Flags::WRITABLE) };
            if current.as_ref() != Some(&section) {
                writer.write(Statement::Section(current.insert(section)));
                writer.write(Statement::Align(8));
            }
            writer.write(Statement::Datum(function));
        }
        Ok(())
    }
}

/// Code, constants and variables may name one section. Each gets a section of that name with the flags that it
/// needs, and the linker joins them.
fn mark_namesakes(variables: &mut [Variable], code: &[Section]) {
    let key = |section: &Section| (section.name.clone(), section.group.clone());
    let mut first: FxHashMap<_, u32> = code.iter().map(|section| (key(section), section.variety())).collect();
    for section in variables.iter_mut().map(|variable| &mut variable.section).filter(|it| !it.has_namesake) {
        section.has_namesake = *first.entry(key(section)).or_insert(section.variety()) != section.variety();
    }
}

fn alias<'p>(global: &Global<'p>, parser: &mut Parser<'p>, writer: &mut dyn Writer) -> Read<()> {
    parser.cursor = parser.cursor.at(global.rest);
    let ty = parser.ty()?;
    parser.cursor.expect(",")?;
    let is_untyped = matches!(parser.cursor.token, "getelementptr" | "bitcast" | "inttoptr" | "addrspacecast");
    let target = if is_untyped { parser.expression(64) } else { parser.typed_expression() }?;
    let attributes = parser.context.ir.attributes_after_value(&mut parser.cursor);
    Placement::of_variable(parser.context, global, ty.size, &attributes)?;
    let kind = match (global.kind, &ty.shape) {
        (Kind::Indirect, _) => Some(Attribute::Indirect),
        (_, Shape::Function) => Some(Attribute::Function),
        _ => None,
    };
    let symbol = &global.label();
    for attribute in [global.binding(), kind, global.visibility].into_iter().flatten() {
        writer.write(Statement::Attribute(symbol, attribute));
    }
    for label in [symbol].into_iter().chain(&global.local_alias) {
        writer.write(Statement::Alias(label, &target));
    }
    // An alias has the size of what it stands for, but a private label has none to give.
    let is_private = matches!(&target.label, Some(Label::Named(name)) if name.starts_with(".L"));
    if is_private && kind.is_none() {
        writer.write(Statement::Size(symbol, ty.size));
    }
    Ok(())
}
