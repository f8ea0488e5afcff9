//! A file that is being edited, and the checked text that it becomes.

use std::fmt;

use super::ir::Ir;
use crate::mir::{Diagnostic, FrameIndex, Function, Module, Source, TargetChoice, print};
use crate::target::Opcode;
use crate::verify::machine;
use crate::workflow::table::counted;

#[derive(Clone)]
pub struct Draft<'a> {
    pub ir: Ir<'a>,
    pub functions: Vec<Function<'a>>,
    /// The command line names the target, so the file need not.
    pub has_target_flag: bool,
    /// Printing leaves out the parts of the IR that nothing names.
    pub prunes_ir: bool,
    /// Printing lists only those registers in `registers:` that the code does not describe in full.
    pub omits_registers: bool,
}

impl<'a> Draft<'a> {
    /// The error is ready to print.
    pub fn read(source: &'a Source, choice: &'a TargetChoice) -> Result<Draft<'a>, String> {
        let module = Module::open(source, choice).map_err(|errors| source.read_errors(&errors))?;
        let functions = module.map_any_functions(|mut function| {
            // Reading reverses the fixed objects. Undo that, or each generation of the file would swap their names.
            let count = function.frame.fixed.len() as u32;
            function.frame.fixed.reverse();
            function.map_frame_indexes(|index| match index {
                FrameIndex::Fixed(id) => FrameIndex::Fixed(count - 1 - id),
                FrameIndex::Stack(_) => index,
            });
            function
        });
        Ok(Draft {
            ir: Ir::split(module.ir_text()),
            functions: functions.map_err(|errors| source.read_errors(&errors))?,
            has_target_flag: !choice.triple.is_empty(),
            prunes_ir: false,
            omits_registers: false,
        })
    }

    pub fn print(mut self) -> String {
        let mut documents = String::new();
        for function in &self.functions {
            let text = print::function(function, true);
            let text = String::from_utf8_lossy(&text);
            documents += &if self.omits_registers { without_plain_registers(&text).into() } else { text };
        }
        if self.prunes_ir {
            self.ir.prune(&self.functions, &documents);
        }
        self.ir.document() + &documents
    }
}

fn without_plain_registers(document: &str) -> String {
    let Some((before, rest)) = document.split_once("\nregisters:\n") else { return document.to_string() };
    let list: Vec<&str> = rest.split_inclusive('\n').take_while(|line| line.starts_with(' ')).collect();
    let is_plain = |line: &str| line.starts_with("  - {") && line.ends_with("}\n") && line.matches(',').count() == 1;
    let kept: String = list.iter().copied().filter(|line| !is_plain(line)).collect();
    let after = &rest[list.iter().map(|line| line.len()).sum()..];
    format!("{before}\n{}{kept}{after}", if kept.is_empty() { "" } else { "registers:\n" })
}

/// A candidate must be less than the best file, field by field in this order. That is why the search ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    functions: usize,
    blocks: usize,
    edges: usize,
    instructions: usize,
    /// The instructions that do more than declare a register.
    operations: usize,
    /// The operands that need a value.
    reads: usize,
    bytes: usize,
}

impl Size {
    fn of(function: &Function) -> Size {
        let insts = function.all_insts();
        let is_declaration = |opcode| matches!(opcode, Opcode::IMPLICIT_DEF | Opcode::G_IMPLICIT_DEF);
        Size {
            functions: 1,
            blocks: function.layout.len(),
            edges: function.blocks.iter().map(|block| block.succs.len()).sum(),
            instructions: insts.clone().count(),
            operations: insts.clone().filter(|&inst| !is_declaration(function[inst].opcode)).count(),
            reads: insts.flat_map(|inst| function.regs(inst)).filter(|operand| operand.reads()).count(),
            bytes: 0,
        }
    }

    fn plus(self, other: Size) -> Size {
        Size {
            functions: self.functions + other.functions,
            blocks: self.blocks + other.blocks,
            edges: self.edges + other.edges,
            instructions: self.instructions + other.instructions,
            operations: self.operations + other.operations,
            reads: self.reads + other.reads,
            bytes: self.bytes + other.bytes,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [self.functions, self.blocks, self.instructions, self.bytes].into_iter();
        let words = counts.zip(["function", "block", "instruction", "byte"]).map(|(count, noun)| counted(count, noun));
        f.write_str(&words.collect::<Vec<_>>().join(", "))
    }
}

/// A file with at least one function, which the reader and the verifier accept.
pub struct Candidate {
    pub text: String,
    pub size: Size,
}

impl Candidate {
    /// The input of a reduction as rac prints it, and its size as it was. The error is ready to print.
    pub fn first(source: &Source, choice: &TargetChoice) -> Result<(Candidate, Size), String> {
        let draft = Draft::read(source, choice)?;
        if let Some(fault) = draft.functions.iter().find_map(first_fault) {
            return Err(source.error(&fault));
        }
        let printed = Candidate::check(draft.print(), choice);
        let candidate = printed.map_err(|reason| format!("{}: error: {reason}\n", source.name))?;
        let size = Size { bytes: source.text().len(), ..candidate.size };
        Ok((candidate, size))
    }

    /// The file with the function `name` alone. The error is one line.
    pub fn of_function(source: &Source, choice: &TargetChoice, name: &str) -> Result<Candidate, String> {
        let mut draft = Draft::read(source, choice)?;
        let others = draft.functions.iter().filter(|function| function.name != name).map(super::ir::name_of).collect();
        super::module::remove_functions(&mut draft, &others);
        Candidate::check(draft.print(), choice)
    }

    /// The error is one line, which names no place.
    pub(super) fn check(text: String, choice: &TargetChoice) -> Result<Candidate, String> {
        let headline = |fault: &Diagnostic| fault.message.lines().next().unwrap_or("").to_string();
        let first_headline = |faults: Vec<Diagnostic>| faults.first().map(headline).unwrap_or_default();
        let source = Source::new("", text.as_bytes())?;
        let module = Module::open(&source, choice).map_err(first_headline)?;
        let sizes =
            module.map_any_functions(|function| first_fault(&function).map_or_else(|| Ok(Size::of(&function)), Err));
        let mut size = Size { bytes: text.len(), ..Size::default() };
        for of_function in sizes.map_err(first_headline)? {
            size = size.plus(of_function.map_err(|fault| headline(&fault))?);
        }
        if size.functions == 0 { Err("there is no machine function".to_string()) } else { Ok(Candidate { text, size }) }
    }
}

fn first_fault(function: &Function) -> Option<Diagnostic> {
    machine::verify_input(function).into_iter().next()
}
