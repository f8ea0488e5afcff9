//! x86-64 assembly text and ELF objects, from MIR that has been through the whole pipeline.
//!
//! `program` reads what the embedded IR says of symbols and data. `lower` turns functions and variables into the
//! statements of `statement`. `text` prints those, and `object` assembles them. Each function becomes a [`Part`] on
//! its own thread, and [`Emitter::finish`] joins the parts.

mod decimal;
mod limits;
mod lower;
mod object;
mod program;
mod sections;
mod statement;
#[cfg(test)]
mod tests;
mod text;

use clap::{ArgAction, Args};

use crate::mir::{Diagnostic, Function, Module, position_in};
use crate::target::{Arch, Syntax, Target};
pub use limits::is_refusal;
use program::Program;
use statement::Writer;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Assembly and objects")]
pub struct Options {
    /// The dialect of the assembly text
    #[arg(long = "x86-asm-syntax", value_name = "SYNTAX", default_value = "att")]
    pub syntax: Syntax,
    /// Put comments in the assembly text
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    asm_verbose: bool,
    /// `static` lets constants that hold addresses be read-only from the start [default: pic]
    #[arg(long, value_name = "MODEL")]
    pub relocation_model: Option<String>,
    /// Give each function a section of its own
    #[arg(long)]
    pub function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long)]
    pub data_sections: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Object,
}

pub struct Emitter<'m, 'a> {
    module: &'m Module<'a>,
    program: Program<'m>,
    format: Format,
}

/// One function, or what comes before or after them all. The other format's half is empty.
#[derive(Default)]
pub struct Part {
    text: text::Part,
    object: object::Part,
}

impl<'m, 'a> Emitter<'m, 'a> {
    pub fn new(module: &'m Module<'a>, options: &'m Options, format: Format) -> Result<Self, Diagnostic> {
        if !module.triple.is_x86_64_elf() {
            let what = format_args!("code for {}: its one target is x86-64 with ELF", module.triple_text);
            return Err(Diagnostic {
                offset: position_in(module.source(), module.triple_text),
                message: limits::refusal(what),
            });
        }
        Ok(Emitter { module, program: Program::read(module.source(), module.ir(), options)?, format })
    }

    /// Refuses a function that would be refused after the passes too, so that they never see it.
    pub fn admit(&self, function: &Function) -> Result<(), Diagnostic> {
        limits::check(function, self.module.ir_function(&function.name).as_ref())
    }

    pub fn function(&self, function: &Function) -> Result<Part, Diagnostic> {
        let ir = self.module.ir_function(&function.name).unwrap_or_default();
        self.part(|writer| lower::function(&self.program, function, &ir, self.module.number_of(function), writer))
    }

    /// The pieces of the file. `file_name` stands in for a source name that the IR lacks.
    pub fn finish(&self, file_name: &str, functions: Vec<Part>) -> Result<Vec<Vec<u8>>, Diagnostic> {
        let head = self.part(|writer| lower::head(&self.program, file_name, writer))?;
        let tail = self.part(|writer| lower::tail(&self.program, writer))?;
        let parts = [head].into_iter().chain(functions).chain([tail]);
        match self.format {
            Format::Text => Ok(text::join(parts.map(|part| part.text), self.program.options.syntax)),
            Format::Object => object::join(parts.map(|part| part.object))
                .map(|bytes| vec![bytes])
                .map_err(|message| Diagnostic { offset: None, message }),
        }
    }

    /// What the output lacks, given the names of the machine functions.
    pub fn warnings<'n>(&self, functions: impl Iterator<Item = &'n str>) -> Vec<String> {
        self.program.losses(functions)
    }

    fn part(&self, fill: impl FnOnce(&mut dyn Writer) -> Result<(), Diagnostic>) -> Result<Part, Diagnostic> {
        Ok(match self.format {
            Format::Text => {
                let mut printer = text::Printer::new(self.program.options.syntax, self.program.options.asm_verbose);
                fill(&mut printer)?;
                Part { text: printer.finish(), ..Part::default() }
            }
            Format::Object => {
                let mut assembler = object::Assembler::new();
                fill(&mut assembler)?;
                Part { object: assembler.finish(), ..Part::default() }
            }
        })
    }
}

fn x86() -> &'static Target {
    Target::of(Arch::X86)
}
