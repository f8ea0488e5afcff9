//! Reads the variables that `-D` flags define.

use std::ops::Range;

use super::numeric;
use crate::cursor::Cursor;
use crate::source::{Problem, Source, show};
use crate::variables::{Names, Value, Values};

/// The flags, laid out as a file for diagnostics to point into.
pub struct Definitions {
    pub source: Source,
    /// Each is `NAME=VALUE`, or `#` and a numeric block that defines a variable.
    spans: Vec<Range<usize>>,
}

impl Definitions {
    /// Takes the text after each `-D`. Fails with a line for each that is not `NAME=VALUE`.
    pub fn new<'a>(flags: impl Iterator<Item = &'a [u8]>) -> Result<Self, String> {
        let (mut text, mut spans, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for flag in flags {
            let missing = |part| format!("Missing {part} in command-line definition '-D{}'", show(flag));
            match memchr::memchr(b'=', flag) {
                None => errors.push(missing("equal sign")),
                Some(0) => errors.push(missing("variable name")),
                Some(equals) => {
                    text.extend(format!("Global define #{}: ", spans.len() + 1).bytes());
                    spans.push(lay_out(&mut text, flag, equals));
                }
            }
        }
        if errors.is_empty() {
            Ok(Self { source: Source::new("Global defines", text), spans })
        } else {
            Err(errors.join("\n"))
        }
    }

    pub fn evaluate<'a>(&'a self, names: &mut Names<'a>) -> Result<Values<'a>, Vec<Problem>> {
        let (mut values, mut problems) = (Values::default(), Vec::new());
        for span in &self.spans {
            let mut cursor = Cursor::within(&self.source.text, span.clone());
            let define = if cursor.eat("#") { define_number } else { define_string };
            problems.extend(define(cursor, names, &mut values).err().unwrap_or_default());
        }
        if problems.is_empty() { Ok(values) } else { Err(problems) }
    }
}

/// Finishes a line of `text` with the flag, and returns the part to parse.
fn lay_out(text: &mut Vec<u8>, flag: &[u8], equals: usize) -> Range<usize> {
    let mut start = text.len();
    text.extend(flag);
    if flag.starts_with(b"#") {
        text.extend(b" (parsed as: [[");
        start = text.len();
        text.extend(flag);
        text[start + equals] = b':';
        text.extend(b"]])");
    }
    text.push(b'\n');
    start..start + flag.len()
}

fn define_number<'a>(cursor: Cursor<'a>, names: &mut Names<'a>, values: &mut Values<'a>) -> Result<(), Vec<Problem>> {
    let block = numeric::parse_block(cursor, names, None)?;
    let missing = || Problem::new(cursor.at() + cursor.rest().len(), "missing operand in expression");
    let (variable, expression) = block.defines.zip(block.expression).ok_or_else(missing)?;
    values.set(variable, Value::Number(expression.evaluate(values)?));
    Ok(())
}

fn define_string<'a>(
    mut cursor: Cursor<'a>,
    names: &mut Names<'a>,
    values: &mut Values<'a>,
) -> Result<(), Vec<Problem>> {
    let mut name = cursor.take(cursor.find(b'=').unwrap_or_default());
    cursor.eat("=");
    let written = show(name.rest());
    let variable = names.parse(&mut name)?;
    if variable.is_pseudo() || !name.is_empty() {
        let message = format!("invalid name in string variable definition '{written}'");
        return Err(Problem::new(variable.at, message).into());
    }
    names.define_string(variable)?;
    // Of several definitions of a string, LLVM keeps the first.
    if values.get(variable).is_none() {
        values.set(variable, Value::Text(cursor.rest()));
    }
    Ok(())
}
