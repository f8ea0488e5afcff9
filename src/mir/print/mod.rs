//! Printing MIR as llc does, byte for byte, and the numbered listing of LLVM's debug output.

mod body;
mod header;
mod inst;
mod listing;
mod memory;
mod operand;
mod renumber;
mod text;
mod yaml;

use std::borrow::Cow;
use std::fmt::Write;

use super::{Function, InstId, Module, Operand, Reg};
use crate::ir::names;
use crate::target::SubIdx;
use inst::Printer;
pub use listing::{Label, listing};
use renumber::Renumberer;
use text::Text;

/// The YAML document of a function. `simplify` leaves out what reading would fill in.
pub fn function(function: &Function, simplify: bool) -> Vec<u8> {
    let lines = function.inst_count() + function.vregs.len() + function.blocks.len() + 4 * function.frame.objects.len();
    let mut out = Text::with_capacity(2000 + 88 * lines);
    header::print(function, simplify, &mut out);
    body::print(function, simplify, &mut out);
    out.push("...\n");
    out.into_bytes()
}

/// A whole file, in pieces. Each of `functions` is a name and what [`function`] printed.
pub fn file<'p>(module: &'p Module, file_name: &str, functions: &[(&str, &'p [u8])]) -> Vec<Cow<'p, [u8]>> {
    let ir = ir_document(module, file_name, &functions.iter().map(|&(name, _)| name).collect::<Vec<_>>());
    let documents = functions.iter().map(|&(_, document)| document);
    let Some(mut renumberer) = Renumberer::new(module) else {
        let bytes = |piece| match piece {
            Cow::Borrowed(text) => Cow::Borrowed(str::as_bytes(text)),
            Cow::Owned(text) => Cow::Owned(String::into_bytes(text)),
        };
        return ir.into_iter().map(bytes).chain(documents.map(Cow::Borrowed)).collect();
    };
    let ir = renumberer.ir(&ir.concat());
    let documents = documents.map(|document| renumberer.function(&String::from_utf8_lossy(document)));
    [ir].into_iter().chain(documents).map(|text| text.into_bytes().into()).collect()
}

/// The document of the IR, in pieces. A file without IR gets an empty function for each of `functions`, as in llc.
fn ir_document<'a>(module: &Module<'a>, file_name: &str, functions: &[&str]) -> Vec<Cow<'a, str>> {
    let mut pieces = vec!["--- |\n".into()];
    match module.ir.as_ref().filter(|ir| ir.pieces().any(|piece| !piece.trim_ascii().is_empty())) {
        Some(ir) => pieces.extend(ir.pieces().filter(|piece| !piece.is_empty()).map(Into::into)),
        None => pieces.push(placeholder_ir(module, file_name, functions).into()),
    }
    let is_open = pieces.last().is_some_and(|last: &Cow<str>| !last.ends_with('\n'));
    pieces.push(if is_open { "\n...\n" } else { "...\n" }.into());
    pieces
}

fn placeholder_ir(module: &Module, file_name: &str, functions: &[&str]) -> String {
    let quoted = |text: &str| names::quote(text.as_bytes());
    let mut text =
        format!("  ; ModuleID = '{}'\n  source_filename = {}\n", file_name.escape_debug(), quoted(file_name));
    let _ = writeln!(
        text,
        "  target datalayout = \"{}\"\n  target triple = {}",
        module.triple.data_layout(),
        quoted(&module.triple_text)
    );
    let group = if module.choice.cpu.is_empty() { "" } else { " #0" };
    for name in functions {
        let _ = writeln!(
            text,
            "  \n  define void @{}(){group} {{\n  entry:\n    unreachable\n  }}",
            names::encode(name.as_bytes())
        );
    }
    if !group.is_empty() && !functions.is_empty() {
        let _ = writeln!(text, "  \n  attributes #0 = {{ \"target-cpu\"={} }}", quoted(&module.choice.cpu));
    }
    text
}

/// One instruction as it stands in a file, for a message. Registers that it reads come without their class.
pub fn inst(function: &Function, inst: InstId) -> String {
    let mut out = Text::default();
    Printer::for_message(function, &mut out).inst(inst);
    out.into_string()
}

/// One operand, for a message.
pub fn operand(function: &Function, operand: &Operand) -> String {
    let mut out = Text::default();
    Printer::for_message(function, &mut out).operand(operand);
    out.into_string()
}

/// `%3.sub_8bit` or `$eax`.
pub fn reg(function: &Function, reg: impl Into<Reg>, sub: SubIdx) -> String {
    let mut out = Text::default();
    Printer::for_message(function, &mut out).register(reg.into(), sub);
    out.into_string()
}
