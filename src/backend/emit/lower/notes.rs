//! The sections by which a module speaks to the linker and the loader.

use crate::backend::emit::program::Program;
use crate::backend::emit::sections::{DEPENDENT_LIBRARIES, Flags, LINKER_OPTIONS, STACK_NOTE, Section};
use crate::backend::emit::statement::{Datum, Statement, Writer};
use crate::ir::plain_value;
use crate::mir::names;

pub fn write(program: &Program, writer: &mut dyn Writer) {
    let strings = |name: &str| Section { entry_size: 1, ..Section::new(name, Flags::STRINGS) };
    write_strings(program, "!llvm.linker.options", &Section::new(LINKER_OPTIONS, Flags::EXCLUDED), writer);
    write_strings(program, "!llvm.dependent-libraries", &strings(DEPENDENT_LIBRARIES), writer);
    write_strings(program, "!llvm.commandline", &strings(".GCC.command.line"), writer);
    write_protection(program, writer);
    for ident in program.ir.list("!llvm.ident").flatten() {
        writer.write(Statement::Ident(&decoded(ident)));
    }
    let stack = if builds_trampolines(program) { Flags::EXECUTABLE } else { Flags::empty() };
    writer.write(Statement::Section(&Section::new(STACK_NOTE, stack)));
}

fn decoded(string: &str) -> Vec<u8> {
    names::decode(&format!("\"{}\"", plain_value(string))).into_owned()
}

/// The strings of some named metadata, each with a zero after it.
fn write_strings(program: &Program, list: &str, section: &Section, writer: &mut dyn Writer) {
    for (position, string) in program.ir.list(list).flatten().enumerate() {
        if position == 0 {
            writer.write(Statement::Section(section));
        }
        writer.write(Statement::Datum(&Datum::Bytes([decoded(string), vec![0]].concat())));
    }
}

/// The loader turns a kind of control-flow protection on only if every object of the program has this note for it.
fn write_protection(program: &Program, writer: &mut dyn Writer) {
    const NT_GNU_PROPERTY_TYPE_0: u64 = 5;
    const GNU_PROPERTY_X86_FEATURE_1_AND: u64 = 0xc000_0002;
    let has_shadow_stack = program.ir.flag("cf-protection-return").is_some();
    let features = u64::from(program.ir.protects_branches()) | u64::from(has_shadow_stack) << 1;
    if features == 0 {
        return;
    }
    let word = |bits: u64| Datum::Value { size: 4, value: (bits as i64).into() };
    let header = [word(4), word(16), word(NT_GNU_PROPERTY_TYPE_0), Datum::Bytes(b"GNU\0".to_vec())];
    let property = [word(GNU_PROPERTY_X86_FEATURE_1_AND), word(4), word(features)];
    writer.write(Statement::Section(&Section::new(".note.gnu.property", Flags::ALLOCATED)));
    writer.write(Statement::Align(8));
    for datum in header.iter().chain(&property) {
        writer.write(Statement::Datum(datum));
    }
    writer.write(Statement::Align(8));
}

/// A trampoline for a nested function is code on the stack.
fn builds_trampolines(program: &Program) -> bool {
    let text = program.ir.text;
    memchr::memmem::find_iter(text.as_bytes(), "@llvm.init.trampoline(").any(|start| {
        let line = text[..start].rsplit('\n').next().unwrap_or("").trim_ascii_start();
        !line.starts_with("declare") && !line.starts_with(';')
    })
}
