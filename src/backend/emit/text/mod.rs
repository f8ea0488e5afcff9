//! Statements as assembly text, laid out as llc lays it out.

mod directives;
mod spelling;

use std::fmt::{self, Write};
use std::ops::Range;

use super::decimal::decimal;
use super::sections::{Flags, Section};
use super::statement::{Datum, Instruction, Statement, Writer};
use crate::mir::{Cfi, Diagnostic};
use crate::target::Syntax;
pub use spelling::Spelling;

const COMMENT_COLUMN: usize = 40;

fn directive_for(syntax: Syntax) -> &'static str {
    if syntax == Syntax::Att { "\t.att_syntax\n" } else { "\t.intel_syntax noprefix\n" }
}

#[derive(Default)]
pub struct Part {
    text: String,
    /// The first section that it switches to, and where that line is. The part before may have ended in it.
    first_section: Option<(Section, Range<usize>)>,
    last_section: Option<Section>,
}

pub fn join(parts: impl Iterator<Item = Part>, syntax: Syntax) -> Vec<Vec<u8>> {
    let mut pieces = Vec::from_iter((syntax == Syntax::Intel).then(|| directive_for(syntax).into()));
    let mut current = None;
    for Part { mut text, first_section, last_section } in parts {
        if let Some((_, line)) = first_section.filter(|(section, _)| Some(section) == current.as_ref()) {
            text.drain(line);
        }
        current = last_section.or(current);
        pieces.push(text.into_bytes());
    }
    pieces
}

pub struct Printer {
    part: Part,
    syntax: Syntax,
    is_verbose: bool,
    /// For the next line. Each ends with a newline.
    comments: String,
    /// The prefixes of the next instruction.
    prefixes: String,
    /// Whether the next instruction has its explanation among the comments.
    is_explained: bool,
}

impl Printer {
    pub fn new(syntax: Syntax, is_verbose: bool) -> Printer {
        let (comments, prefixes) = Default::default();
        Printer { part: Part::default(), syntax, is_verbose, comments, prefixes, is_explained: false }
    }

    pub fn finish(self) -> Part {
        self.part
    }

    /// One line with the comments that wait for it. Intel syntax cannot name a symbol `si` or `and`, and lacks a few
    /// instructions, so such a line is in AT&T's.
    fn line(&mut self, spell: impl Fn(&mut Spelling)) {
        let start = self.part.text.len();
        let mut spelling = Spelling::new(&mut self.part.text, self.syntax);
        spell(&mut spelling);
        if spelling.is_misread {
            self.part.text.replace_range(start.., directive_for(Syntax::Att));
            spell(&mut Spelling::new(&mut self.part.text, Syntax::Att));
            self.end_line();
            self.part.text.push_str(directive_for(self.syntax));
        } else {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        let text = &mut self.part.text;
        if self.comments.is_empty() {
            return text.push('\n');
        }
        let line = &text[text.rfind('\n').map_or(0, |newline| newline + 1)..];
        // As llc counts, a tab at a multiple of eight takes no room.
        let advance = |column: usize, next| if next == '\t' { column.next_multiple_of(8) } else { column + 1 };
        let mut column = line.chars().fold(0, advance);
        for comment in self.comments.split_inclusive('\n') {
            text.extend(std::iter::repeat_n(' ', COMMENT_COLUMN.saturating_sub(std::mem::take(&mut column)).max(1)));
            text.extend(["# ", comment]);
        }
        self.comments.clear();
    }

    /// Comments pass over this line, since it may be left out.
    fn switch_to(&mut self, section: &Section) {
        if self.part.last_section.as_ref() != Some(section) {
            let start = self.part.text.len();
            Spelling::new(&mut self.part.text, self.syntax).statement(&Statement::Section(section), false);
            self.part.text.push('\n');
            self.part.first_section.get_or_insert((section.clone(), start..self.part.text.len()));
            self.part.last_section = Some(section.clone());
        }
    }
}

impl Writer for Printer {
    fn write(&mut self, statement: Statement) {
        match statement {
            Statement::Section(section) => return self.switch_to(section),
            Statement::Align(1) => return,
            Statement::Blank if !self.is_verbose => return,
            Statement::Datum(&Datum::Integer { bits, .. }) => self.comment(format_args!("{bits:#x}")),
            Statement::Datum(&Datum::Float { bits, ty, .. }) => {
                if let Some(value) = &decimal(ty, bits, 3) {
                    self.comment(format_args!("{ty} {value}"));
                }
            }
            _ => {}
        }
        let is_in_code =
            self.part.last_section.as_ref().is_some_and(|section| section.flags.contains(Flags::EXECUTABLE));
        self.line(|spelling| spelling.statement(&statement, is_in_code));
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), Diagnostic> {
        if !std::mem::take(&mut self.is_explained)
            && self.is_verbose
            && let Some(text) = spelling::explanation(instruction, self.syntax)
        {
            self.comment(format_args!("{text}"));
        }
        let prefixes = std::mem::take(&mut self.prefixes);
        self.line(|spelling| spelling.push(&prefixes).instruction(instruction));
        Ok(())
    }

    fn prefix(&mut self, prefix: &Instruction) -> Result<(), Diagnostic> {
        Spelling::new(&mut self.prefixes, self.syntax).instruction(prefix);
        self.prefixes.push('\t');
        Ok(())
    }

    fn unwind(&mut self, directive: &Cfi) -> Result<(), Diagnostic> {
        self.line(|spelling| {
            let sigil = if spelling.syntax == Syntax::Att { "%" } else { "" };
            let _ = directive.spell(super::x86(), sigil, spelling.push("\t.cfi_").text);
        });
        Ok(())
    }

    fn assembly(&mut self, text: &str, syntax: Syntax) -> Result<(), Diagnostic> {
        if !text.trim().is_empty() {
            let switch = |to: Syntax| if syntax == self.syntax { "" } else { directive_for(to) };
            self.part.text.extend([switch(syntax), "\t", text.trim(), "\n", switch(self.syntax)]);
        }
        Ok(())
    }

    fn is_verbose(&self) -> bool {
        self.is_verbose
    }

    fn comment(&mut self, text: fmt::Arguments) {
        if self.is_verbose {
            let _ = writeln!(self.comments, "{text}");
        }
    }

    fn explain(&mut self, text: &str) {
        self.is_explained = true;
        self.comment(format_args!("{text}"));
    }
}
