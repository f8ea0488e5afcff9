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

use std::sync::LazyLock;

use clap::{ArgAction, Args};

use crate::mir::{Diagnostic, Function, Ir, Module};
use crate::target::{Encoding, Syntax, Target};
use program::Program;
use sections::Section;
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
    /// Give each function a section of its own
    #[arg(long)]
    pub function_sections: bool,
    /// Give each variable a section of its own
    #[arg(long)]
    pub data_sections: bool,
    /// Keep private labels in the symbol table of an object
    #[arg(long)]
    save_temp_labels: bool,
    /// Leave out the debug info, with which llc would have to write the code
    #[arg(long)]
    pub strip_debug: bool,
    /// Refused where it would change the text
    #[arg(long, hide = true)]
    show_mc_encoding: bool,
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
    /// The name of a function, and the section of its code.
    function: Option<(String, Section)>,
}

impl<'m, 'a> Emitter<'m, 'a> {
    pub fn new(module: &'m Module<'a>, options: &'m Options, format: Format) -> Result<Self, Diagnostic> {
        static EMPTY: LazyLock<Ir> = LazyLock::new(Ir::default);
        let ir = module.ir().unwrap_or(&EMPTY);
        let models = module.choice.models.or_those_of(ir);
        limits::check_module(module, ir, models)?;
        if options.show_mc_encoding && format == Format::Text {
            return Err(limits::refusal("the comments of -show-mc-encoding"));
        }
        if !options.strip_debug && ir.list("!llvm.dbg.cu").next().is_some() {
            return Err(limits::refusal("debug info; -strip-debug leaves it out"));
        }
        Ok(Emitter { module, program: Program::read(module, ir, models, options)?, format })
    }

    /// Refuses a function that would be refused after the passes too, so that they never see it.
    pub fn admit(&self, function: &Function) -> Result<(), Diagnostic> {
        limits::check(function)
    }

    pub fn function(&self, function: &Function) -> Result<Part, Diagnostic> {
        let (number, mut section) = (self.module.number_of(function), None);
        let part = self.part(|writer| {
            section = Some(lower::function(&self.program, function, number, writer)?);
            Ok(())
        })?;
        Ok(Part { function: section.map(|section| (function.name.to_string(), section)), ..part })
    }

    /// The pieces of the file. `file_name` stands in for a source name that the IR lacks.
    pub fn finish(&self, file_name: &str, mut functions: Vec<Part>) -> Result<Vec<Vec<u8>>, Diagnostic> {
        let (names, code): (Vec<_>, Vec<_>) = functions.iter_mut().filter_map(|part| part.function.take()).unzip();
        self.program.require_bodies(names.iter().map(String::as_str))?;
        let head = self.part(|writer| lower::head(&self.program, file_name, writer))?;
        let tail = self.part(|writer| lower::tail(&self.program, &code, writer))?;
        let parts = [head].into_iter().chain(functions).chain([tail]);
        match self.format {
            Format::Text => Ok(text::join(parts.map(|part| part.text), self.program.options.syntax)),
            Format::Object => {
                let settings = object::Settings {
                    keeps_private: self.program.options.save_temp_labels,
                    is_for_freebsd: self.module.triple_text.contains("-freebsd"),
                };
                let bytes = object::join(parts.map(|part| part.object), settings);
                bytes.map(|bytes| vec![bytes])
            }
        }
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
    Encoding::target()
}
