//! A generated function: text with register operands in it.

use std::fmt;

use super::flow::Flow;
use super::machine::{Class, Lanes, Part};

pub struct Code {
    pub flow: Flow,
    /// The class of each virtual register.
    pub classes: Vec<&'static Class>,
    pub blocks: Vec<Vec<Line>>,
}

pub type Line = Vec<Piece>;

pub enum Piece {
    Text(String),
    Read(Operand),
    Write(Operand),
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub register: usize,
    pub part: Option<&'static Part>,
    pub is_undef: bool,
}

impl Operand {
    pub fn whole(register: usize) -> Operand {
        Operand { register, part: None, is_undef: false }
    }

    pub fn lanes(&self, classes: &[&Class]) -> Lanes {
        self.part.map_or(classes[self.register].lanes, |&Part(_, _, lanes)| lanes)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.classes.iter().any(|class| class.has_flag()) {
            writeln!(f, "registers:")?;
        }
        for (register, class) in self.classes.iter().enumerate() {
            if let (name, Some(flag)) = class.name_and_flag() {
                writeln!(f, "  - {{ id: {register}, class: {name}, flags: [ {flag} ] }}")?;
            }
        }
        writeln!(f, "body: |")?;
        for (block, lines) in self.blocks.iter().enumerate() {
            let successors: Vec<_> = self.flow.successors[block].iter().map(|to| format!("%bb.{to}")).collect();
            let attribute = self.flow.scripts[block].attribute;
            writeln!(f, "  bb.{block}{attribute}:\n    successors: {}", successors.join(", "))?;
            for line in lines {
                write!(f, "    ")?;
                for piece in line {
                    match piece {
                        Piece::Text(text) => write!(f, "{text}")?,
                        Piece::Read(operand) | Piece::Write(operand) => {
                            let flag = if operand.is_undef { "undef " } else { "" };
                            let part = operand.part.map_or(String::new(), |Part(index, ..)| format!(".{index}"));
                            let (class, _) = self.classes[operand.register].name_and_flag();
                            write!(f, "{flag}%{}{part}:{class}", operand.register)?;
                        }
                    }
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}
