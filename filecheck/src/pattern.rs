//! What a directive looks for, and how it becomes a program once its variables have values.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use crate::number::{Expression, Format};
use crate::regex::{Flavor, GroupSet, Program, Regex};
use crate::source::Problem;
use crate::variables::{Value, Values, Variable};

#[derive(Clone)]
pub enum Pattern<'a> {
    /// Plain text, which most patterns are. Empty only for the end of the input.
    Fixed(&'a [u8]),
    Composite(Rc<Composite<'a>>),
}

pub struct Composite<'a> {
    pub pieces: Box<[Piece<'a>]>,
    pub referenced: GroupSet,
}

pub enum Piece<'a> {
    Text(&'a [u8]),
    Regex(Rc<Regex>),
    Substitution(Box<Substitution<'a>>),
    /// A use of a variable that an earlier group of the same pattern defines.
    BackReference(usize),
    Group(Box<Group<'a>>),
}

pub struct Group<'a> {
    /// Counts the groups of the whole pattern, those inside its regexes included, from 1.
    pub number: usize,
    /// Never a group itself.
    pub body: Piece<'a>,
    pub defines: Option<Variable<'a>>,
    /// Set if the variable is numeric.
    pub format: Option<Format>,
}

pub enum Substitution<'a> {
    String(Variable<'a>),
    Number { written: &'a [u8], expression: Expression<'a> },
}

impl<'a> Substitution<'a> {
    pub fn written(&self) -> &'a [u8] {
        match self {
            Self::String(variable) => variable.name,
            Self::Number { written, .. } => written,
        }
    }

    pub fn value(&self, values: &Values<'a>) -> Result<Cow<'a, [u8]>, Vec<Problem>> {
        match self {
            Self::String(variable) => match values.get(*variable) {
                Some(&Value::Text(text)) => Ok(text.into()),
                _ => Err(variable.undefined().into()),
            },
            Self::Number { expression, .. } => Ok(expression.text(values)?.into_bytes().into()),
        }
    }
}

impl<'a> Pattern<'a> {
    fn pieces(&self) -> &[Piece<'a>] {
        match self {
            Self::Fixed(_) => &[],
            Self::Composite(composite) => &composite.pieces,
        }
    }

    pub fn substitutions(&self) -> impl Iterator<Item = &Substitution<'a>> {
        self.pieces().iter().filter_map(|piece| match piece.ungrouped() {
            Piece::Substitution(substitution) => Some(&**substitution),
            _ => None,
        })
    }

    /// The variables that a match defines, from left to right, each with its group.
    pub fn definitions(&self) -> impl Iterator<Item = (Variable<'a>, &Group<'a>)> {
        self.pieces().iter().filter_map(|piece| match piece {
            Piece::Group(group) => Some((group.defines?, &**group)),
            _ => None,
        })
    }

    pub fn has_variables(&self) -> bool {
        self.substitutions().next().is_some() || self.definitions().next().is_some()
    }

    /// Whether the string variables that it uses hold more than 256 MiB, counting each use.
    pub fn is_oversized(&self, values: &Values<'a>) -> bool {
        let strings = self.substitutions().filter(|substitution| matches!(substitution, Substitution::String(_)));
        strings.filter_map(|string| string.value(values).ok()).map(|text| text.len() as u64).sum::<u64>() > 1 << 28
    }

    /// Most patterns start with text, have no variables, and match right where the last one ended. This finds such a
    /// match without a program. `None` decides nothing.
    #[inline(always)]
    pub fn match_at_once(&self, input: &[u8]) -> Option<Range<usize>> {
        let (first, others) = match self {
            Self::Fixed(text) => (*text, &[][..]),
            Self::Composite(composite) => match &composite.pieces[..] {
                [Piece::Text(text), others @ ..] => (*text, others),
                _ => return None,
            },
        };
        let &opener = first.first()?;
        let start = input[..input.len().min(16)].iter().position(|&byte| byte == opener)?;
        let rest = others.iter().try_fold(input[start..].strip_prefix(first)?, |rest, piece| match piece {
            Piece::Text(text) => rest.strip_prefix(*text),
            Piece::Regex(regex) => regex.pass_greedily(rest),
            _ => None,
        })?;
        Some(start..input.len() - rest.len())
    }

    /// Replaces the contents of `program`. `unresolved` stands in for a substitution with no value.
    pub fn compile(
        &self,
        program: &mut Program,
        values: &Values<'a>,
        ignore_case: bool,
        mut unresolved: impl FnMut(&mut Program, Vec<Problem>),
    ) {
        match self {
            Self::Fixed(text) => {
                program.restart(Flavor { ignore_case, ..Flavor::default() });
                program.push_text(text);
            }
            Self::Composite(composite) => {
                let captures = self.definitions().next().is_some();
                program.restart(Flavor { ignore_case, captures, referenced: composite.referenced });
                for piece in &composite.pieces {
                    piece.compile(program, values, &mut unresolved);
                }
            }
        }
    }

    /// The pattern as one regular expression without its substitutions. Near misses are measured
    /// against this text.
    pub fn sketch(&self) -> Vec<u8> {
        let mut sketch = if let Self::Fixed(text) = self { text.to_vec() } else { Vec::new() };
        for piece in self.pieces().iter() {
            piece.sketch(&mut sketch);
        }
        sketch
    }
}

impl<'a> Piece<'a> {
    fn ungrouped(&self) -> &Self {
        if let Self::Group(group) = self { &group.body } else { self }
    }

    fn compile(
        &self,
        program: &mut Program,
        values: &Values<'a>,
        unresolved: &mut impl FnMut(&mut Program, Vec<Problem>),
    ) {
        match self {
            Self::Text(text) => program.push_text(text),
            Self::Regex(regex) => program.push_regex(regex),
            Self::Substitution(substitution) => match substitution.value(values) {
                Ok(value) => program.push_text(&value),
                Err(problems) => unresolved(program, problems),
            },
            Self::BackReference(group) => program.push_back_reference(*group),
            Self::Group(group) => program.push_group(|program| group.body.compile(program, values, unresolved)),
        }
    }

    fn sketch(&self, sketch: &mut Vec<u8>) {
        match self {
            Self::Text(text) => {
                for &byte in *text {
                    sketch.extend(br"()^$|*+?.[]\{}".contains(&byte).then_some(b'\\'));
                    sketch.push(byte);
                }
            }
            Self::Regex(regex) => sketch.extend(&regex.text),
            Self::Substitution(_) => {}
            Self::BackReference(group) => sketch.extend(format!("\\{group}").bytes()),
            Self::Group(group) => {
                sketch.push(b'(');
                group.body.sketch(sketch);
                sketch.push(b')');
            }
        }
    }
}
