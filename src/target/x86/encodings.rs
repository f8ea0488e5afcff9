//! How x86-64 opcodes are spelled and encoded. The records come from `tools/extractor/encoding.cpp`.
//!
//! The extractor gives each opcode *probe* operands that can be told apart, and has LLVM print and encode them.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use crate::target::table_file::{Names, include_table, slice};
use crate::target::{Opcode, Target};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct OpcodeRecord {
    forms: u32,
    operands: u16,
    comment_head: u16,
    comment_bodies: u16,
    /// Zero if the opcode has no encoding.
    form_count: u8,
    flags: u8,
    operand_count: u32,
}

const PLAIN_LOAD: u8 = 1;
const PLAIN_STORE: u8 = 2;
const COMMENT_BY_IMMEDIATE: u8 = 4;
const ONLY_ATT: u8 = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FormRecord {
    text: [[u16; 2]; 2],
    /// Where the length stands, with the bytes after it.
    bytes: u32,
}

/// What an explicit operand is to the text and the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Register,
    Immediate,
    /// Of a branch or call.
    Target,
    /// The first of base, scale, index, displacement and segment.
    Address,
    /// The rest of an address, or a use that is tied to a def.
    Implied,
    /// A register that must be the probe's.
    Fixed,
    /// A condition or a rounding mode. Each value has its form.
    Selector,
    /// An immediate whose first values have forms of their own.
    Predicate,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ProbeOperand {
    role: u16,
    /// The number of the probe's register, or its immediate.
    pub value: u16,
}

impl ProbeOperand {
    pub fn role(self) -> Role {
        use Role::*;
        [Register, Immediate, Target, Address, Implied, Fixed, Selector, Predicate][usize::from(self.role)]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

struct Tables {
    opcodes: &'static [OpcodeRecord],
    operands: &'static [ProbeOperand],
    forms: &'static [FormRecord],
    bytes: &'static [u8],
    comments: &'static [u16],
    strings: Names,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let file = include_table!("tables/encoding.bin");
    Tables {
        opcodes: file.section("opcodes"),
        operands: file.section("operands"),
        forms: file.section("forms"),
        bytes: file.section("bytes"),
        comments: file.section("comments"),
        strings: file.names("string"),
    }
});

/// An opcode that is an instruction of x86-64.
#[derive(Clone, Copy)]
pub struct Encoding(&'static OpcodeRecord);

/// One mnemonic of an opcode. Its number is below [`Form::count`].
#[derive(Clone, Copy)]
pub struct Form(pub usize);

impl Encoding {
    /// The target whose opcodes have encodings.
    pub fn target() -> &'static Target {
        static TARGET: LazyLock<&Target> = LazyLock::new(|| Target::named("x86"));
        &TARGET
    }

    pub fn of(opcode: Opcode) -> Option<Encoding> {
        Some(Encoding(&TABLES.opcodes[usize::from(opcode.0)])).filter(|encoding| encoding.0.form_count > 0)
    }

    pub fn operands(self) -> &'static [ProbeOperand] {
        slice(TABLES.operands, self.0.operands.into(), self.0.operand_count as usize)
    }

    /// The form for an instruction whose operand `n` is the immediate `immediate(n)`.
    pub fn form(self, immediate: impl Fn(usize) -> Option<i64>) -> Option<Form> {
        let count = usize::from(self.0.form_count);
        let value = |index: usize| usize::try_from(immediate(index)?).ok().filter(|&value| value < count);
        let chosen = self.operands().iter().enumerate().find_map(|(index, operand)| match operand.role() {
            Role::Selector => Some(value(index)),
            Role::Predicate => Some(value(index).or(Some(count - 1))),
            _ => None,
        });
        Some(Form(self.0.forms as usize + chosen.unwrap_or(Some(0))?))
    }

    /// Whether it only fills a register from memory, as a reload does.
    pub fn is_plain_load(self) -> bool {
        self.0.flags & PLAIN_LOAD != 0
    }

    pub fn is_plain_store(self) -> bool {
        self.0.flags & PLAIN_STORE != 0
    }

    /// Whether LLVM's own assembler refuses the Intel text, or takes it for another instruction.
    pub fn is_only_att(self) -> bool {
        self.0.flags & ONLY_ATT != 0
    }

    /// The two sides of the comment that explains a shuffle or a fused operation, given the last operand.
    /// In them, `@cA` is the last register or address, `@cB` the one before, and so on.
    pub fn comment(self, last: Option<i64>) -> Option<[&'static str; 2]> {
        let row = if self.0.flags & COMMENT_BY_IMMEDIATE != 0 { usize::from(last? as u8) } else { 0 };
        let body = (self.0.comment_head != 0).then(|| TABLES.comments[usize::from(self.0.comment_bodies) + row])?;
        (body != 0).then(|| [self.0.comment_head, body].map(|string| TABLES.strings.get(string.into())))
    }
}

impl Form {
    pub fn count() -> usize {
        TABLES.forms.len()
    }

    /// The text in two pieces. A placeholder is `@`, a kind, and `A` for operand 0, `B` for operand 1 and so on.
    /// The kinds are `r` (register), `m` (address), `t` (target), `i` (immediate) and `u` (its low byte).
    pub fn text(self, syntax: Syntax) -> [&'static str; 2] {
        TABLES.forms[self.0].text[syntax as usize].map(|string| TABLES.strings.get(string.into()))
    }

    /// The probe as LLVM encodes it.
    pub fn probe(self) -> &'static [u8] {
        let start = TABLES.forms[self.0].bytes;
        slice(TABLES.bytes, start + 1, TABLES.bytes[start as usize])
    }
}
