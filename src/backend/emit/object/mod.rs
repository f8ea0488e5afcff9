//! Statements as an ELF object. An [`Assembler`] encodes one part, and `elf` puts the parts together.

mod chunk;
mod elf;
mod encode;
mod headers;
mod relocations;
mod symbols;
mod unwind;

use std::sync::LazyLock;

use super::limits::refusal;
use super::sections::Content;
use super::statement::{Attribute, Datum, Expression, Instruction, Label, Statement, Writer};
use super::x86;
use crate::mir::{Cfi, Diagnostic};
use crate::target::{Encoding, Form, Opcode, Syntax};
use chunk::{Chunk, Fixup, Mark};
pub use elf::{Settings, join};
pub use encode::Encoder;
use encode::Reading;

/// What code can reach in the small code model. No section may have more bytes in the file.
const MOST_BYTES: u64 = 1 << 31;

/// Each branch that has a displacement of one byte, with its twin that has four.
static BRANCHES: LazyLock<[[Opcode; 2]; 2]> = LazyLock::new(|| {
    [["JMP_1", "JMP_4"], ["JCC_1", "JCC_4"]].map(|pair| pair.map(|name| x86().opcode(name).expect("x86 has it")))
});

/// What a statement says of a symbol.
enum Fact {
    Attribute(Attribute),
    Size(u64),
    Between(Label, Label),
    Common { size: u64, alignment: u64 },
    Alias(Expression),
}

#[derive(Default)]
pub struct Part {
    chunks: Vec<Chunk>,
    facts: Vec<(Label, Fact)>,
    file_name: Option<Vec<u8>>,
    idents: Vec<Vec<u8>>,
    /// Whether a chunk is missing because it was too large.
    is_too_large: bool,
}

pub struct Assembler {
    /// Its chunks are not laid out yet.
    part: Part,
    encoder: Encoder,
    frame: unwind::State,
}

impl Assembler {
    pub fn new() -> Assembler {
        Assembler { part: Part::default(), encoder: Encoder::new(), frame: unwind::State::default() }
    }

    pub fn finish(mut self) -> Part {
        let chunks: Option<Vec<_>> = self.part.chunks.drain(..).map(|chunk| chunk.laid_out(MOST_BYTES)).collect();
        Part { is_too_large: chunks.is_none(), chunks: chunks.unwrap_or_default(), ..self.part }
    }

    fn chunk(&mut self) -> &mut Chunk {
        self.part.chunks.last_mut().expect("content comes after a section")
    }

    fn datum(&mut self, datum: &Datum) {
        let chunk = self.chunk();
        let (size, bits) = match *datum {
            Datum::Integer { size, bits } | Datum::Float { size, bits, .. } => (size, bits),
            Datum::Value { size, ref value } if value.label.is_none() => (size, value.offset as u64),
            Datum::Value { size, ref value } => {
                chunk.mark(Mark::Fixup(Fixup {
                    size,
                    reading: Reading::Unsigned,
                    value: value.clone(),
                    relaxable: None,
                }));
                (size, 0)
            }
            Datum::Bytes(ref bytes) => return chunk.bytes.extend(bytes),
            Datum::Fill { count, byte } => return chunk.mark(Mark::Fill { count, byte }),
        };
        chunk.bytes.extend(&bits.to_le_bytes()[..size.into()]);
    }

    /// A local common symbol is a variable of zeros.
    fn common(&mut self, symbol: &Label, size: u64, alignment: u64) {
        if !matches!(self.part.facts.last(), Some((label, Fact::Attribute(Attribute::Local))) if label == symbol) {
            return self.part.facts.push((symbol.clone(), Fact::Common { size, alignment }));
        }
        let (section, zeros) = (Content::Zeros.section(), Datum::Fill { count: size, byte: 0 });
        let statements = [
            Statement::Section(&section),
            Statement::Align(alignment),
            Statement::Label(symbol),
            Statement::Datum(&zeros),
            Statement::Size(symbol, size),
        ];
        for statement in statements {
            self.write(statement);
        }
    }
}

/// The short and the long form of a branch that has both.
fn branch_forms(instruction: &Instruction) -> Option<[Form; 2]> {
    let [_, long] = BRANCHES.iter().find(|[short, _]| *short == instruction.opcode)?;
    instruction.value(0).label.as_ref()?;
    Some([instruction.form, Encoding::of(*long)?.form(|index| instruction.arguments[index].number())?])
}

impl Writer for Assembler {
    fn write(&mut self, statement: Statement) {
        let (symbol, fact) = match statement {
            Statement::Attribute(symbol, attribute) => (symbol, Fact::Attribute(attribute)),
            Statement::Size(symbol, size) => (symbol, Fact::Size(size)),
            Statement::SizeBetween { symbol, start, end } => (symbol, Fact::Between(start.clone(), end.clone())),
            Statement::Alias(symbol, value) => (symbol, Fact::Alias(value.clone())),
            Statement::Common { symbol, size, alignment } => return self.common(symbol, size, alignment),
            Statement::File(name) => return self.part.file_name = Some(name.to_vec()),
            Statement::Ident(text) => return self.part.idents.push(text.to_vec()),
            Statement::Section(section) => return self.part.chunks.push(Chunk::new(section.clone())),
            Statement::Align(1) | Statement::Remark(_) | Statement::Blank => return,
            Statement::Align(bound) => {
                let chunk = self.chunk();
                chunk.alignment = chunk.alignment.max(bound);
                return chunk.mark(Mark::Align(bound));
            }
            Statement::Label(label) => return self.chunk().mark(Mark::Label(label.clone())),
            Statement::Datum(datum) => return self.datum(datum),
        };
        self.part.facts.push((symbol.clone(), fact));
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result<(), Diagnostic> {
        let chunk = self.part.chunks.last_mut().expect("code comes after a section");
        if let Some(forms) = branch_forms(instruction) {
            let target = instruction.value(0).clone();
            chunk.mark(Mark::Branch { target, forms: forms.map(Form::probe), is_long: false });
            return Ok(());
        }
        let start = chunk.bytes.len();
        let mut fields = self.encoder.encode(instruction, &mut chunk.bytes)?;
        fields.sort_by_key(|field| field.offset);
        for field in fields {
            let is_relative = matches!(field.reading, Reading::Relative | Reading::Branch);
            let to_end = if is_relative { chunk.bytes.len() - start - field.offset } else { 0 };
            let value = Expression { offset: field.value.offset.wrapping_sub(to_end as i64), ..field.value.clone() };
            let relaxable = match x86().opcode_name(instruction.opcode) {
                "MOV64rm" => Some(true),
                "CALL64m" | "JMP64m" => Some(false),
                _ => None,
            };
            let fixup = Fixup { size: field.size as u8, reading: field.reading, value, relaxable };
            chunk.marks.push(((start + field.offset) as u64, Mark::Fixup(fixup)));
        }
        Ok(())
    }

    fn prefix(&mut self, prefix: &Instruction) -> Result<(), Diagnostic> {
        self.instruction(prefix)
    }

    fn unwind(&mut self, directive: &Cfi) -> Result<(), Diagnostic> {
        let Some(mark) = self.frame.mark(directive) else {
            let mut text = String::new();
            let _ = directive.spell(x86(), "$", &mut text);
            return Err(refusal(format_args!("the CFI directive '{text}' in an object file")));
        };
        self.chunk().mark(mark);
        Ok(())
    }

    /// Text that is only comments, as in a barrier to the optimizer, needs no assembler.
    fn assembly(&mut self, text: &str, _: Syntax) -> Result<(), Diagnostic> {
        let has_code = text.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'));
        if has_code { Err(refusal("inline asm in an object file; it does with -filetype=asm")) } else { Ok(()) }
    }
}
