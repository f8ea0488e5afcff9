//! Variables: what is known of their names while checks are read, and their values while matching.

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use crate::cursor::{Cursor, is_name_byte};
use crate::number::Format;
use crate::source::{Problem, show};

/// One mention of a variable.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub name: &'a [u8],
    /// Where it is mentioned.
    pub at: usize,
    /// The same for all mentions of a name, and dense.
    pub id: usize,
}

impl Variable<'_> {
    pub fn is_pseudo(&self) -> bool {
        self.name.starts_with(b"@")
    }

    pub fn undefined(&self) -> Problem {
        Problem::new(self.at, format!("undefined variable: {}", show(self.name)))
    }

    fn clash(&self, kind: &str) -> Problem {
        Problem::new(self.at, format!("{kind} variable with name '{}' already exists", show(self.name)))
    }
}

#[derive(Clone, Copy, Default)]
struct Declaration {
    defined_as_string: bool,
    /// Set by the first mention as a number, be it a use. It never changes.
    format: Option<Format>,
    /// The line of that first mention, if it was a definition in the check file.
    defining_line: Option<usize>,
}

/// The names mentioned so far.
#[derive(Default)]
pub struct Names<'a> {
    ids: FxHashMap<&'a [u8], usize>,
    /// By id.
    declarations: Vec<Declaration>,
}

impl<'a> Names<'a> {
    /// Reads a name, with the `$` of a global or the `@` of a pseudo variable.
    pub fn parse(&mut self, cursor: &mut Cursor<'a>) -> Result<Variable<'a>, Problem> {
        let (at, mut rest) = (cursor.at(), *cursor);
        let kind = if rest.eat("$") {
            "global "
        } else if rest.eat("@") {
            "pseudo "
        } else {
            ""
        };
        match rest.peek() {
            None => {
                return Err(Problem::new(rest.at(), format!("empty {kind}variable name")));
            }
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'_') => rest.take_while(is_name_byte),
            Some(_) => return Err(Problem::new(at, "invalid variable name")),
        };
        *cursor = rest;
        let name = cursor.since(at);
        let id = *self.ids.entry(name).or_insert_with(|| {
            self.declarations.push(Declaration::default());
            self.declarations.len() - 1
        });
        Ok(Variable { name, at, id })
    }

    pub fn define_string(&mut self, variable: Variable) -> Result<(), Problem> {
        let declaration = &mut self.declarations[variable.id];
        if declaration.format.is_some() {
            return Err(variable.clash("numeric"));
        }
        declaration.defined_as_string = true;
        Ok(())
    }

    /// Returns the variable's format, which is `format` unless it has had another.
    pub fn define_number(
        &mut self,
        variable: Variable,
        format: Format,
        line: Option<usize>,
    ) -> Result<Format, Problem> {
        let declaration = &mut self.declarations[variable.id];
        if declaration.defined_as_string {
            return Err(variable.clash("string"));
        }
        if declaration.format.is_none() {
            declaration.defining_line = line;
        }
        Ok(*declaration.format.get_or_insert(format))
    }

    /// Returns the variable's format.
    pub fn use_number(&mut self, variable: Variable, line: Option<usize>) -> Result<Format, Problem> {
        let declaration = &mut self.declarations[variable.id];
        if line.is_some() && declaration.defining_line == line {
            let name = show(variable.name);
            let message = format!("numeric variable '{name}' defined earlier in the same CHECK directive");
            return Err(Problem::new(variable.at, message));
        }
        Ok(*declaration.format.get_or_insert_default())
    }
}

#[derive(Clone)]
pub enum Value<'a> {
    Text(&'a [u8]),
    Number(BigInt),
}

#[derive(Clone, Default)]
pub struct Values<'a> {
    /// By id.
    values: Vec<Option<Value<'a>>>,
    /// The ids of the variables without a `$` that have a value.
    locals: Vec<usize>,
}

impl<'a> Values<'a> {
    pub fn get(&self, variable: Variable) -> Option<&Value<'a>> {
        self.values.get(variable.id)?.as_ref()
    }

    pub fn set(&mut self, variable: Variable, value: Value<'a>) {
        if variable.id >= self.values.len() {
            self.values.resize(variable.id + 1, None);
        }
        if self.values[variable.id].replace(value).is_none() && !variable.name.starts_with(b"$") {
            self.locals.push(variable.id);
        }
    }

    pub fn forget_locals(&mut self) {
        for id in self.locals.drain(..) {
            self.values[id] = None;
        }
    }
}
